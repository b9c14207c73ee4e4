"""Finds the statements that move data in a script, a view's definition or a stored procedure.

sqlglot parses a whole script where it can. It does not know most procedural syntax, nor every option of a
view, and one unknown word costs it the whole script. In that case the script is cut into statements by its
tokens, and sqlglot parses each of those.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sqlglot import Dialect, Token, TokenType, exp
from sqlglot.dialects.tsql import TSQL
from sqlglot.errors import SqlglotError

_STRINGS = (TokenType.STRING, TokenType.RAW_STRING, TokenType.HEREDOC_STRING)
_WRITING_VERBS = frozenset({"INSERT", "UPDATE", "MERGE"})
_EMPTYING_VERBS = frozenset({"DELETE", "TRUNCATE"})
_RELATIONS = frozenset({"VIEW", "TABLE"})
_CREATED_KINDS = _RELATIONS | {"PROCEDURE", "PROC", "FUNCTION", "TRIGGER", "TASK", "PACKAGE", "INDEX", "TYPE"}
_BEFORE_THE_NAME = _RELATIONS | {"INTO", "OVERWRITE", "IGNORE", "IF", "NOT", "EXISTS", "ONLY"}
_TRAILING_OPTIONS = frozenset({"CHECK", "LOCAL", "CASCADED", "READ", "NO", "DATA", "UR", "CS", "RS", "RR"})
"""What may follow a WITH that comes after a query, as in WITH CHECK OPTION."""

# fmt: off
_TSQL_STATEMENTS = _WRITING_VERBS | {
    "ALTER", "BEGIN", "BREAK", "CLOSE", "COMMIT", "CONTINUE", "CREATE", "DEALLOCATE", "DECLARE", "DELETE",
    "DROP", "ELSE", "EXEC", "EXECUTE", "GO", "GOTO", "GRANT", "IF", "OPEN", "PRINT", "RAISERROR", "RETURN",
    "ROLLBACK", "SELECT", "SET", "THROW", "TRUNCATE", "USE", "WAITFOR", "WHILE",
}
"""T-SQL needs no semicolons, so each of these words ends a statement that does not expect it."""
# fmt: on
_EXPECTED_AFTER = {
    "WITH": _WRITING_VERBS | {"SELECT", "DELETE"},
    "INSERT": {"SELECT", "EXEC", "EXECUTE"},
    "UPDATE": {"SET"},
    "MERGE": _TSQL_STATEMENTS,  # T-SQL does need a semicolon after this one
    **{word: {"SELECT"} for word in ("UNION", "EXCEPT", "INTERSECT")},
}


class UnparsedStatement(NamedTuple):
    """A statement that sqlglot could not parse, and what its words still tell."""

    table: str | None
    """The table that it writes, in lower case. None for a bare query."""
    words: frozenset[str]
    """Every word and name in it, in lower case."""


def statements_in(text: str, dialect: Dialect) -> Iterator[exp.Expr | UnparsedStatement]:
    """The script's statements in order, from every branch and loop. Raises TokenError for an open quote."""
    tokens = dialect.tokenize(text)
    parsed = _parse(tokens, text, dialect)
    if parsed is not None and _has_every_statement(parsed, tokens):
        for statement in parsed:
            yield from _inside(statement, dialect)
        return
    script = _Script(list(_with_commands_opened(tokens, dialect)), isinstance(dialect, TSQL))
    for part in script.parts():
        if isinstance(part, str):
            yield from statements_in(part, dialect)
        else:
            parsed = _parse(part.tokens, text, dialect) or _parse(part.without_options(), text, dialect)
            if parsed:
                yield from parsed
            elif part.tokens[0].text.upper() not in _EMPTYING_VERBS:
                yield UnparsedStatement(part.written_table(), part.names())


def runs_other_code(text: str, dialect: Dialect) -> bool:
    """Whether the script calls a procedure, or executes SQL that it builds at run time."""
    tokens = list(_with_commands_opened(dialect.tokenize(text), dialect))
    return _Script(tokens, isinstance(dialect, TSQL)).has_call()


def _parse(tokens: list[Token], text: str, dialect: Dialect) -> list[exp.Expr] | None:
    """None unless sqlglot understands all of it."""
    for first, second in pairwise(tokens):
        if first.token_type == TokenType.L_BRACE and second.text in ("{", "%"):
            return None  # a template, which some dialects would take for a struct
    try:
        parsed = [each for each in dialect.parser().parse(tokens, text) if each]
    except SqlglotError:
        return None
    # sqlglot keeps syntax that it does not know as the text of a Command.
    return None if any(each.find(exp.Command) for each in parsed) else parsed


def _has_every_statement(parsed: list[exp.Expr], tokens: list[Token]) -> bool:
    """In a block, sqlglot skips without an error what follows the first statement up to a semicolon."""
    verbs = (TokenType.SELECT, TokenType.INSERT, TokenType.UPDATE, TokenType.MERGE)
    nodes = [node for each in parsed for node in each.find_all(exp.Select, exp.Insert, exp.Update, exp.Merge)]
    return len(nodes) >= sum(token.token_type in verbs for token in tokens)


def _inside(node: exp.Expr, dialect: Dialect) -> Iterator[exp.Expr | UnparsedStatement]:
    """The statement itself, or the statements in the body of a procedure, a branch or a loop."""
    if isinstance(node, exp.Heredoc | exp.RawString) or node.is_string:
        yield from statements_in(node.name, dialect)
    elif isinstance(node, exp.Return) and node.this:
        yield from _inside(node.this, dialect)
    elif isinstance(node, exp.Block):
        for statement in node.expressions:
            yield from _inside(statement, dialect)
    elif isinstance(node, exp.Create) and node.kind in ("PROCEDURE", "PROC", "FUNCTION") and node.expression:
        yield from _inside(node.expression, dialect)
    elif blocks := [child for child in node.iter_expressions() if isinstance(child, exp.Block)]:
        for block in blocks:
            yield from _inside(block, dialect)
    else:
        yield node


def _with_commands_opened(tokens: list[Token], dialect: Dialect) -> Iterator[Token]:
    """The tokenizer makes one string of all that follows a command such as T-SQL's END, up to a semicolon."""
    commands, in_command = dialect.tokenizer_class.COMMANDS, False
    for index, token in enumerate(tokens):
        if in_command and token.token_type == TokenType.STRING:
            yield from _with_commands_opened(dialect.tokenize(token.text), dialect)
        elif (
            token.token_type == TokenType.REPLACE
            and token.token_type in commands
            and _is_first(tokens, index)
        ):
            yield Token(TokenType.INSERT, "INSERT")  # MySQL's REPLACE moves data as an INSERT does
        else:
            yield token
        in_command = token.token_type in commands and _is_first(tokens, index)


def _is_first(tokens: Sequence[Token], index: int) -> bool:
    return index == 0 or tokens[index - 1].token_type in (TokenType.SEMICOLON, TokenType.BEGIN)


class _Script:
    """The tokens of a script, or of one statement, seen as the words that stand outside all parentheses."""

    def __init__(self, tokens: list[Token], is_tsql: bool) -> None:
        self.tokens = tokens
        self._is_tsql = is_tsql
        self._words = list(_outer_words(tokens))

    def parts(self) -> Iterator["_Script | str"]:
        """Each statement that moves data, and the text of each body that is written as a string."""
        start = 0
        while start < len(self.tokens):
            if self._starts_statement(start):
                end = self._end_of(start)
                yield _Script(self.tokens[start:end], self._is_tsql)
                start = end
                continue
            is_body = self._word(start - 1) in ("AS", "DO", "IMMEDIATE") and self._word(start + 1) != "||"
            if is_body and self.tokens[start].token_type in _STRINGS:
                yield self.tokens[start].text
            start += 1

    def has_call(self) -> bool:
        for index, word in enumerate(self._words):
            if word == "CALL" and self._word(index - 1) in ("", ";", "BEGIN", "THEN", "ELSE", "DO", "LOOP"):
                return True
            if word in ("EXEC", "EXECUTE") and self._word(index + 1) != "AS":  # EXECUTE AS names a user
                return True
        return False

    def without_options(self) -> list[Token]:
        """The statement without table hints and trailing options. A definition gets a plain header."""
        kept = self._plain_header() if self._word(0) in ("CREATE", "ALTER") else []
        index = self._query_start() if kept else 0
        while index < len(self.tokens):
            following = self._word(index + 1) if self._word(index) == "WITH" else ""
            if following in _TRAILING_OPTIONS and self._word(index + 2) not in ("AS", "("):
                break
            if following == "(":
                index = self._group_end(index + 1)
            else:
                kept.append(self.tokens[index])
                index += 1
        return kept

    def _plain_header(self) -> list[Token]:
        """CREATE VIEW, the name and the list of columns."""
        start, end = self._name_span()
        if self._word(end) == "(":
            end = self._group_end(end)
        return [Token(TokenType.CREATE, "CREATE"), Token(TokenType.VIEW, "VIEW"), *self.tokens[start:end]]

    def _query_start(self) -> int:
        """Where the AS of a CREATE stands, or the end if it has no query."""
        for index, word in enumerate(self._words):
            if word == "AS" and self._word(index + 1) in ("SELECT", "WITH", "("):
                return index
        return len(self._words)

    def _group_end(self, opening: int) -> int:
        closings = (index for index in range(opening, len(self._words)) if self._words[index] == ")")
        return next(closings, len(self._words)) + 1

    def written_table(self) -> str | None:
        start, end = self._name_span()
        return "".join(token.text for token in self.tokens[start:end]).lower() or None

    def names(self) -> frozenset[str]:
        return frozenset(part for token in self.tokens for part in token.text.lower().split("."))

    def _word(self, index: int) -> str:
        return self._words[index] if 0 <= index < len(self._words) else ""

    def _starts_statement(self, index: int) -> bool:
        word, following = self._word(index), self._word(index + 1)
        if word in ("CREATE", "ALTER"):
            kinds = (
                each for each in self._words[index : index + 50] if each in _CREATED_KINDS or each == ";"
            )
            return next(kinds, "") in (_RELATIONS if word == "CREATE" else {"VIEW"})
        if word == "WITH":
            is_cte = self._word(index + 2) == "(" or (self._word(index + 2), self._word(index + 3)) == (
                "AS",
                "(",
            )
            return is_cte or following == "RECURSIVE" or self._word(index - 1) in (";", "}") or index == 0
        if word == "(":
            return index == 0
        # A trigger's header names these verbs too, as in AFTER INSERT OR UPDATE ON t.
        if word in _EMPTYING_VERBS and self._word(index - 1) in ("ON", "OR", ",", "AFTER", "FOR", "OF"):
            return False
        is_verb = word in _WRITING_VERBS or word in _EMPTYING_VERBS
        return word == "SELECT" or (is_verb and following not in ("ON", "OR", "OF", "AS", ",", "("))

    def _end_of(self, start: int) -> int:
        expected, open_cases = _EXPECTED_AFTER.get(self._word(start), set()), 0
        for index in range(start + 1, len(self.tokens)):
            word, follows_as = self._words[index], self._words[index - 1] == "AS"
            if word == ";":
                return index
            if word == "CASE" or open_cases:
                open_cases += (word == "CASE") - (word == "END")
            elif word in ("END", "LOOP") and not follows_as:
                return index
            elif not self._is_tsql or expected is _TSQL_STATEMENTS:
                continue
            elif word in _TSQL_STATEMENTS and word not in expected and not follows_as:
                return index
            elif word in (*_TSQL_STATEMENTS, "VALUES", "UNION", "EXCEPT", "INTERSECT") or (
                word == "WITH" and follows_as
            ):
                expected = _EXPECTED_AFTER.get(word, set())
        return len(self.tokens)

    def _name_span(self) -> tuple[int, int]:
        """Where the name of the written table starts and ends. The span is empty for a bare query."""
        marks = _RELATIONS if self._word(0) in ("CREATE", "ALTER") else _WRITING_VERBS | {"INTO"}
        start = next((index + 1 for index, word in enumerate(self._words) if word in marks), None)
        if start is None:
            return 0, 0
        while self._word(start) in _BEFORE_THE_NAME:
            start += 1
        end = start + 1
        while self._word(end) in (".", "-") or self._word(end - 1) in (".", "-", "#", "@"):
            end += 1
        return start, end


def _outer_words(tokens: Sequence[Token]) -> Iterator[str]:
    """Each token in upper case. It is empty inside parentheses, and where it cannot be a keyword."""
    depth, previous = 0, ""
    for token in tokens:
        kind = token.token_type
        if kind == TokenType.SEMICOLON:
            depth = 0
        depth = max(0, depth - (kind == TokenType.R_PAREN))
        is_name = previous in (".", "@", "#") and token.text.isidentifier()
        is_plain = depth == 0 and not is_name and kind != TokenType.IDENTIFIER and kind not in _STRINGS
        yield token.text.upper() if is_plain else ""
        depth += kind == TokenType.L_PAREN
        previous = "" if kind in _STRINGS else token.text
