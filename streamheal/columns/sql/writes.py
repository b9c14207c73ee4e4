"""Turns each kind of statement into the queries that it runs and the tables that it writes them to."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from streamheal.columns.sql.queries import name_of


class TableWrite(NamedTuple):
    """A query, and the table that its statement writes the result to."""

    table: str | None
    """None for a bare query."""
    query: exp.Query
    columns: list[str] | None = None
    """The columns that the outputs go to by position. Empty means all of the table's; None means by name."""


def writes_of(statement: exp.Expr) -> Iterator[TableWrite]:
    """Nothing for a statement that moves no data, such as DELETE or DROP."""
    if isinstance(statement, exp.Query):
        into = statement.find(exp.Into)  # in a union it belongs to the first branch
        yield TableWrite(name_of(into.pop().this) if into else None, statement)
    elif isinstance(statement, exp.Create):
        yield from _create(statement)
    elif isinstance(statement, exp.Alter) and statement.kind == "VIEW":
        table, listed = _table_and_columns(statement.this)
        queries = [action for action in statement.actions if isinstance(action, exp.Query)]
        yield from (TableWrite(table, query, listed or None) for query in queries)
    elif isinstance(statement, exp.Insert):
        yield from _insert(statement, statement, None)
    elif isinstance(statement, exp.MultitableInserts):
        for insert in statement.find_all(exp.Insert):
            yield from _insert(statement, insert, statement.args["source"])
    elif isinstance(statement, exp.Update):
        yield from _update(statement)
    elif isinstance(statement, exp.Merge):
        for when in statement.find_all(exp.When):
            yield from _merge_branch(statement, when.args["then"])


def declared_columns(statement: exp.Expr) -> dict[str, list[str]]:
    """The columns of a table that the statement creates, in the order that later inserts rely on."""
    if not isinstance(statement, exp.Create) or statement.kind != "TABLE":
        return {}
    table, listed = _table_and_columns(statement.this)
    return {table: listed} if listed else {}


class CreatedTable(NamedTuple):
    """A table that a statement creates, in place of any earlier one of that name."""

    name: str
    is_temporary: bool


def created_table(statement: exp.Expr) -> CreatedTable | None:
    if isinstance(statement, exp.Create) and not statement.args.get("exists"):
        is_temporary = statement.find(exp.TemporaryProperty) is not None
        return CreatedTable(_table_and_columns(statement.this)[0], is_temporary)
    if isinstance(statement, exp.Query) and (into := statement.find(exp.Into)):
        return CreatedTable(name_of(into.this), bool(into.args.get("temporary")))
    return None


def emptied_tables(statement: exp.Expr) -> list[str]:
    """The tables that lose all their rows by the statement."""
    if isinstance(statement, exp.TruncateTable) and not statement.args.get("partition"):
        return [name_of(table) for table in statement.expressions]
    if isinstance(statement, exp.Insert) and statement.args.get("overwrite"):
        is_partial = statement.find(exp.Partition) is not None
        return [] if is_partial else [_table_and_columns(statement.this)[0]]
    if isinstance(statement, exp.Delete) and not statement.find(exp.Where, exp.Join, exp.Limit):
        return [name_of(table) for table in statement.find_all(exp.Table)]
    return []


def _create(statement: exp.Create) -> Iterator[TableWrite]:
    table, listed = _table_and_columns(statement.this)
    if destination := statement.find(exp.ToTableProperty):  # a materialized view of ClickHouse
        table, listed = name_of(destination.this), []
    if isinstance(statement.expression, exp.Query):
        yield TableWrite(table, _with_ctes(statement.expression, statement), listed or None)
    elif clone := statement.args.get("clone"):
        yield TableWrite(table, exp.select("*").from_(clone.this))


def _insert(statement: exp.Expr, insert: exp.Insert, source: exp.Expr | None) -> Iterator[TableWrite]:
    """`source` is what all the inserts of an INSERT ALL, or of Hive's FROM ... INSERT, read."""
    table, listed = _table_and_columns(insert.this)
    rows = insert.expression
    if isinstance(rows, exp.Values):
        rows = exp.select(*rows.expressions[0].expressions)
    if source is not None:
        source = (
            source.subquery("source") if isinstance(source, exp.Select | exp.SetOperation) else source.copy()
        )
        rows = (rows or exp.select("*")).from_(source)
    if isinstance(rows, exp.Query):
        yield TableWrite(table, _with_ctes(rows, statement), None if insert.args.get("by_name") else listed)


def _update(statement: exp.Update) -> Iterator[TableWrite]:
    target, from_ = statement.this, statement.args.get("from_")
    source = from_.this if from_ else target  # MySQL joins the sources to the target
    tables = {each.alias_or_name: each for each in source.find_all(exp.Table)}
    if from_ and not target.db and not target.alias:  # T-SQL names the target by its alias in FROM
        target = tables.get(target.name, target)
    for column, value in _assignments(statement):
        table = target if from_ else tables.get(column.table, target)
        yield TableWrite(
            name_of(table), _with_ctes(exp.select(value).from_(source.copy()), statement), [column.name]
        )


def _merge_branch(statement: exp.Merge, action: exp.Expr) -> Iterator[TableWrite]:
    columns: list[str] | None
    if isinstance(action, exp.Insert) and action.expression:
        columns = [each.name for each in action.this.expressions] if action.this else []
        values = action.expression.expressions
    elif pairs := list(_assignments(action)):
        columns, values = [column.name for column, _ in pairs], [value for _, value in pairs]
    elif isinstance(action, exp.Insert | exp.Update):  # INSERT ROW, INSERT * and UPDATE SET *
        columns, values = None, [exp.Star()]
    else:
        return
    query = exp.select(*values).from_(statement.args["using"].copy())
    yield TableWrite(name_of(statement.this), _with_ctes(query, statement), columns)


def _assignments(action: exp.Expr) -> Iterator[tuple[exp.Column, exp.Expr]]:
    """Each column that a SET assigns, with its value."""
    for assignment in action.expressions:
        if not isinstance(assignment, exp.EQ):
            continue
        left, right = assignment.this.unnest(), assignment.expression
        pairs = [(left, right)]
        if isinstance(left, exp.Tuple):  # SET (a, b) = (SELECT x, y ...), or = (x, y)
            row = right.unnest()
            values = row.expressions
            if isinstance(row, exp.Select):
                values = [row.select(each, append=False).subquery() for each in values]
            pairs = list(zip(left.expressions, values, strict=False))
        yield from ((column, value) for column, value in pairs if isinstance(column, exp.Column))


def _table_and_columns(target: exp.Expr) -> tuple[str, list[str]]:
    if not isinstance(target, exp.Schema):
        return name_of(target), target.alias_column_names
    listed = [
        each for each in target.expressions if isinstance(each, exp.Identifier | exp.ColumnDef | exp.Column)
    ]
    return name_of(target.this), [each.name for each in listed]


def _with_ctes(query: exp.Query, statement: exp.Expr) -> exp.Query:
    """A copy of `query` that also has the CTEs which stand before its statement."""
    bare = query.unnest().copy()
    assert isinstance(bare, exp.Query)
    if before := statement.args.get("with_"):
        ctes = before.copy()
        ctes.set("expressions", [*ctes.expressions, *bare.ctes])
        bare.set("with_", ctes)
    return bare
