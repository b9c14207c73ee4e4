"""Parses a script, and finds what its statements write to the dataset in question."""

import logging
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from sqlglot import Dialect, TokenType, exp
from sqlglot.dialects import DIALECT_MODULE_NAMES

from streamheal.columns.sql.messages import UNEXPANDED, Outputs, ParseRequest, ParseResult, Relation
from streamheal.columns.sql.queries import Tables, name_of, names

_DIALECTS = {"mssql": "tsql", "glue": "athena", "mariadb": "mysql", "presto-on-hive": "presto"}

# Its warnings quote the SQL, which may hold a secret.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)


class _Write(NamedTuple):
    """A query, and the table that its statement writes the result to."""

    table: str | None
    """None for a bare query."""
    query: exp.Query
    columns: list[str] | None = None
    """What the outputs are called, where that goes by position. Empty stands for the table's own."""


def answer(question: ParseRequest) -> ParseResult:
    """Tries the dialect of the dataset's platform, then those of its upstreams, then the generic one."""
    platforms = [each.platform for each in (question.target, *question.upstreams)]
    dialects = [name for each in platforms if (name := _DIALECTS.get(each, each)) in DIALECT_MODULE_NAMES]
    for name in dict.fromkeys([*dialects, ""]):
        try:
            found = _answer(question, Dialect.get_or_raise(f"{name}, normalization_strategy=lowercase"))
        except RecursionError:
            raise
        except Exception:  # on odd input sqlglot raises more than its own errors
            continue
        if found.outputs:
            return found
    return ParseResult({}, set())


def _answer(question: ParseRequest, dialect: Dialect) -> ParseResult:
    tables = Tables(question, dialect)
    written: Outputs = {}
    last: Outputs = {}
    for statement in _parse(question.text, dialect):
        for write in _writes(statement):
            is_target = write.table is not None and names(write.table, question.target.name)
            last = _outputs(write, tables, question.target if is_target else None)
            if is_target:
                _merge(written, last)
            elif write.table:
                _merge(tables.staged.setdefault(write.table, {}), last)
    # A view may have been renamed, and a table is often built under another name and then swapped in.
    return ParseResult(written or (last if question.exclusive else {}), tables.named)


def _parse(text: str, dialect: Dialect) -> Iterator[exp.Expr]:
    tokens = dialect.tokenize(text)
    if any(a.token_type == b.token_type == TokenType.L_BRACE for a, b in pairwise(tokens)):
        return  # a template, which some dialects would take for a struct
    for statement in filter(None, dialect.parser().parse(tokens, text)):
        for identifier in statement.find_all(exp.Identifier):
            identifier.set("this", identifier.name.lower())
        yield statement


def _writes(statement: exp.Expr) -> Iterator[_Write]:
    if isinstance(statement, exp.Query):
        into = statement.args.get("into")
        yield _Write(name_of(into.pop().this) if into else None, statement)
    elif isinstance(statement, exp.Create | exp.Insert) and isinstance(statement.expression, exp.Query):
        table, query = statement.this, _with_ctes(statement.expression.unnest(), statement)
        if isinstance(table, exp.Schema):
            listed = [
                each.name for each in table.expressions if isinstance(each, exp.Identifier | exp.ColumnDef)
            ]
            yield _Write(name_of(table.this), query, listed or None)
        else:
            by_position = isinstance(statement, exp.Insert) and not statement.args.get("by_name")
            yield _Write(name_of(table), query, [] if by_position else None)
    elif isinstance(statement, exp.Update):
        yield from _assignments(statement, statement, statement.args.get("from_"))
    elif isinstance(statement, exp.Merge):
        for when in statement.find_all(exp.When):
            yield from _assignments(
                statement, when.args["then"], exp.From(this=statement.args["using"].copy())
            )


def _assignments(statement: exp.Expr, action: exp.Expr, source: exp.From | None) -> Iterator[_Write]:
    """An UPDATE, or one branch of a MERGE, as the query that selects what it assigns."""
    if isinstance(action, exp.Insert) and isinstance(action.this, exp.Tuple) and action.expression:
        pairs = list(zip(action.this.expressions, action.expression.expressions, strict=False))
    else:
        pairs = [(each.this, each.expression) for each in action.expressions if isinstance(each, exp.EQ)]
    if pairs and source:
        query = exp.select(*(exp.alias_(value, column.name.lower()) for column, value in pairs))
        query.set("from_", source)
        yield _Write(name_of(statement.this), _with_ctes(query, statement))


def _with_ctes(query: exp.Expr, statement: exp.Expr) -> exp.Query:
    assert isinstance(query, exp.Query)
    query = query.copy()
    if (ctes := statement.args.get("with_")) and not query.ctes:
        query.set("with_", ctes.copy())
    return query


def _outputs(write: _Write, tables: Tables, target: Relation | None) -> Outputs:
    outputs = tables.outputs(write.query)
    columns = target.columns if write.columns == [] and target else write.columns or []
    if len(columns) == len(outputs) and all(name != UNEXPANDED for name, _ in outputs):
        return {column: sources for column, (_, sources) in zip(columns, outputs, strict=True)}
    return {UNEXPANDED: None} if write.columns else dict(outputs)


def _merge(outputs: Outputs, more: Outputs) -> None:
    for name, sources in more.items():
        known = outputs.get(name)
        outputs[name] = sources if known is None else known | (sources or set())
