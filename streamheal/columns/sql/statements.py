"""Follows a script's statements in order, and finds what they write to one dataset."""

import logging
from collections.abc import Iterator

from sqlglot import Dialect, exp
from sqlglot.dialects import DIALECT_MODULE_NAMES

from streamheal.columns.sql.messages import UNEXPANDED, Outputs, ParseRequest, ParseResult, TableLineage
from streamheal.columns.sql.queries import NamedOutput, ScriptTables
from streamheal.columns.sql.scripts import UnparsedStatement, runs_other_code, statements_in
from streamheal.columns.sql.templates import fill_in_template
from streamheal.columns.sql.writes import (
    TableWrite,
    created_table,
    declared_columns,
    emptied_tables,
    writes_of,
)

_DIALECTS = {
    **dict.fromkeys(("mssql", "synapse", "fabric-onelake"), "tsql"),
    **dict.fromkeys(("mariadb", "tidb"), "mysql"),
    **dict.fromkeys(("timescaledb", "cockroachdb", "greenplum", "vertica"), "postgres"),
    "glue": "athena",
    "presto-on-hive": "presto",
    "delta-lake": "databricks",
}
"""For the platforms whose name is not that of a dialect of sqlglot."""

# Its warnings quote the SQL, which may hold a secret.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)


def answer(request: ParseRequest) -> ParseResult:
    """Tries the dialects in turn, and keeps the first that follows the most columns."""
    text, results = fill_in_template(request.text), []
    for name in _dialects(request):
        try:
            result = _follow(text, request, Dialect.get_or_raise(f"{name}, normalization_strategy=lowercase"))
        except RecursionError:
            raise
        except Exception:  # on odd input sqlglot raises more than its own errors
            continue
        if result.written.is_whole:
            return result
        results.append(result)
    return max(results, key=_followed_columns, default=ParseResult.unknown())


def _dialects(request: ParseRequest) -> list[str]:
    """That of the dataset's platform, those of its upstreams, and then the generic one."""
    platforms = [each.platform for each in (request.target, *request.upstreams)]
    known = [name for each in platforms if (name := _DIALECTS.get(each, each)) in DIALECT_MODULE_NAMES]
    with_backticks = ["mysql"] if "`" in request.text else []
    return list(dict.fromkeys([*known, "", *with_backticks]))


def _followed_columns(result: ParseResult) -> int:
    return sum(sources is not None for sources in result.written.outputs.values())


def _follow(text: str, request: ParseRequest, dialect: Dialect) -> ParseResult:
    tables = ScriptTables(request, dialect)
    written, last, mentioned = TableLineage(), TableLineage(), set[int]()
    for table, lineage in _each_write(text, tables, dialect):
        mentioned |= lineage.reads
        if table and tables.is_target(table):
            written.add(lineage)
        elif table and (position := tables.upstream(table)) is not None:
            mentioned.add(position)
        else:
            last = tables.stage(table, lineage) if table else lineage
    if request.exclusive and not written.outputs:
        # A view may have been renamed, and a table is often built under another name and then swapped in.
        written = last
        if runs_other_code(text, dialect):  # that code may be what fills the dataset
            written = TableLineage({UNEXPANDED: None})
    if written.outputs and not written.is_whole and not written.reads:
        mentioned.clear()  # the dataset is filled from variables, which a cursor on any table may have set
    has_sql = bool(written.outputs or dialect.tokenize(text))  # some views hold only a comment
    return ParseResult(written, mentioned - written.reads, has_sql)


def _each_write(
    text: str, tables: ScriptTables, dialect: Dialect
) -> Iterator[tuple[str | None, TableLineage]]:
    """The table that each write goes to, if any, and where its columns come from."""
    for statement in statements_in(text, dialect):
        if isinstance(statement, UnparsedStatement):
            yield statement.table, tables.unfollowed(statement.words)
            continue
        for identifier in statement.find_all(exp.Identifier):
            identifier.set("this", identifier.name.lower())
        tables.declared |= declared_columns(statement)
        created = created_table(statement)
        # A statement reads its sources before it replaces its table, which may be one of them.
        writes = [(write.table, _lineage_of(write, tables)) for write in writes_of(statement)]
        for table in emptied_tables(statement):
            tables.empty(table, keeps_columns=True)
        if created:
            tables.empty(created.name, keeps_columns=False)
            if created.is_temporary:
                tables.temporary.add(created.name)
        yield from writes


def _lineage_of(write: TableWrite, tables: ScriptTables) -> TableLineage:
    words = {each.name for each in write.query.find_all(exp.Identifier)}
    columns = tables.columns_of(write.table) if write.table and write.columns == [] else write.columns
    try:
        outputs, reads = tables.follow(write.query)
    except RecursionError:
        raise
    except Exception:  # one query that sqlglot cannot follow must not cost the other statements
        return tables.unfollowed(words)
    return TableLineage(_by_column(outputs, columns, is_listed=bool(write.columns)), reads, set(reads))


def _by_column(outputs: list[NamedOutput], columns: list[str] | None, *, is_listed: bool) -> Outputs:
    """Gives each output its column, by position in `columns` or else by its own name."""
    names = [name for name, _ in outputs]
    if columns and len(columns) == len(outputs) and UNEXPANDED not in names:
        return {column: sources for column, (_, sources) in zip(columns, outputs, strict=True)}
    # An INSERT may leave out an identity or a partition column. Its outputs' names then have to agree.
    if columns and (is_listed or not set(names) <= set(columns)):
        return {UNEXPANDED: None}
    by_name: Outputs = {}
    for name, sources in outputs:
        # A `*` over a join can give two different columns one name.
        by_name[name] = sources if by_name.get(name, sources) == sources else None
    return by_name
