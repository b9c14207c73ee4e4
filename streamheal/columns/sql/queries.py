"""Follows each output of one query to the upstream columns behind it, with sqlglot's lineage."""

from collections import defaultdict
from collections.abc import Iterator, Set

from sqlglot import Dialect, exp
from sqlglot.errors import UnsupportedError
from sqlglot.lineage import Node, lineage
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import build_scope, traverse_scope
from sqlglot.schema import MappingSchema

from streamheal.columns.sql.messages import (
    ELSEWHERE,
    UNEXPANDED,
    Outputs,
    ParseRequest,
    SourceColumn,
    TableLineage,
)

_DBT_INLINED = "__dbt__cte__"  # dbt pastes an ephemeral model into its readers, as a CTE with this prefix


_FOREIGN_TABLE: Outputs = {UNEXPANDED: {ELSEWHERE}}

NamedOutput = tuple[str, set[SourceColumn] | None]
"""One output of a query, with its sources. They are None if they could not be followed."""


def name_of(table: exp.Expr) -> str:
    """A table's dotted name. T-SQL's temporary tables keep their `#`, to tell them from real ones."""
    if not isinstance(table, exp.Table):
        return ""
    if isinstance(table.this, exp.Parameter):  # a table variable
        return f"@{table.this.name.lower()}"
    is_temporary = table.this and (table.this.args.get("temporary") or table.this.args.get("global_"))
    return ("#" if is_temporary else "") + ".".join(part.name for part in table.parts)


def can_mean(written: str, dataset: str) -> bool:
    """Whether a table name in SQL can mean this dataset. Either may leave out leading parts."""
    return f".{dataset}".endswith(f".{written}") or f".{written}".endswith(f".{dataset}")


class ScriptTables:
    """The tables that a script can read: the upstreams, and those that its earlier statements wrote."""

    def __init__(self, request: ParseRequest, dialect: Dialect) -> None:
        self.declared: dict[str, list[str]] = {}
        """The columns of each table that the script has created with a list of them."""
        self.temporary: set[str] = set()
        """The temporary tables that the script has created. Each hides any real table of its name."""
        self._request = request
        self._dialect = dialect
        self._staged: dict[str, TableLineage] = {}
        self._staged_and_read: set[str] = set()
        self._by_last_part: dict[str, list[int]] = defaultdict(list)
        for position, upstream in enumerate(request.upstreams):
            self._by_last_part[upstream.name.rpartition(".")[2]].append(position)

    def stage(self, table: str, lineage: TableLineage) -> TableLineage:
        """Notes a write to a table that later statements may read, and returns all that the table holds."""
        empty: Outputs = {column: set() for column in self.declared.get(table, ())}
        staged = self._staged.setdefault(table, TableLineage(empty))
        staged.add(lineage)
        return staged

    def empty(self, table: str, *, keeps_columns: bool) -> None:
        """Forgets the sources of a work table that the script has used, and now empties or creates anew.

        A table that nothing has read yet keeps them, because two branches of an IF may each create it.
        """
        if table not in self._staged_and_read:
            return
        self._staged_and_read.remove(table)
        columns = self._staged.pop(table).outputs
        if keeps_columns:
            self._staged[table] = TableLineage({name: set() for name in columns if name != UNEXPANDED})

    def is_target(self, table: str) -> bool:
        """Whether a table name means the dataset that was asked about."""
        return table not in self.temporary and can_mean(table, self._request.target.name)

    def columns_of(self, table: str) -> list[str]:
        """The columns that an INSERT without a list of them fills, in order. Empty if they are not known."""
        if table in self.declared:
            return self.declared[table]
        if self.is_target(table):
            return self._request.target.columns
        return list(self._staged.get(table, TableLineage()).outputs)

    def unfollowed(self, words: Set[str]) -> TableLineage:
        """For a statement that could not be followed: it may read each table that one of its words names."""
        reads = {position for word in words for position in self._by_last_part.get(word, ())}
        for name, staged in self._staged.items():
            if name.rpartition(".")[2].lstrip("#@") in words:
                reads |= staged.reads
                self._staged_and_read.add(name)
        return TableLineage({UNEXPANDED: None}, reads)

    def follow(self, query: exp.Query) -> tuple[list[NamedOutput], set[int]]:
        """The query's outputs in order, and the upstreams that it reads.

        It changes `query`, and raises what sqlglot raises for a query that it cannot follow.
        """
        if query.find(exp.DML):
            raise UnsupportedError("a CTE that writes a table")
        tables = self._bind(query)
        bound = {label: table.outputs for label, table in tables.items()}
        _drop_filters(query)
        _skip_unknown_branches(query, bound)
        columns: dict[str, object] = {
            label: dict.fromkeys((path.partition(".")[0] for path in paths), "unknown")
            for label, paths in bound.items()
            if paths and UNEXPANDED not in paths
        }
        schema = MappingSchema(columns, dialect=self._dialect, normalize=False)
        qualified = qualify(
            query,
            dialect=self._dialect,
            schema=schema,
            validate_qualify_columns=False,
            allow_partial_qualification=True,
        )
        if any(map(_reorders_columns, qualified.find_all(exp.SetOperation))):
            raise UnsupportedError("UNION BY NAME, whose columns sqlglot's lineage pairs by position")
        outputs = _labelled(qualified)
        scope = build_scope(qualified)
        nodes = lineage(
            None, qualified, schema, dialect=self._dialect, scope=scope, trim_selects=False, copy=False
        )
        reads = {position for table in tables.values() for position in table.reads}
        return [(name, _sources(nodes[label], bound)) for name, label in outputs], reads

    def _bind(self, query: exp.Query) -> dict[str, TableLineage]:
        """Gives each table a label of one part, so that names of any depth fit one schema."""
        labels: dict[str, str] = {}
        found = {}
        for scope in traverse_scope(query):
            for table in scope.tables:
                name = name_of(table)
                inlined = name.removeprefix(_DBT_INLINED)
                if name not in scope.cte_sources or (inlined != name and self.upstream(inlined) is not None):
                    found[id(table)] = table, inlined
        for table, name in found.values():
            if isinstance(table.this, exp.Identifier | exp.Dot | exp.Parameter):
                if table.alias_column_names:
                    raise UnsupportedError("an alias that renames the columns of a table")
                if not table.alias:
                    table.set("alias", exp.TableAlias(this=exp.to_identifier(table.name)))
                table.set("this", exp.to_identifier(labels.setdefault(name, f"streamheal_{len(labels)}")))
                table.set("db", None)
                table.set("catalog", None)
        for column in query.find_all(exp.Column):
            if len(column.parts) > 2 and ".".join(part.name for part in column.parts[:-1]) in labels:
                column.set("db", None)
                column.set("catalog", None)
        return {label: self._table(name) for name, label in labels.items()}

    def _table(self, name: str) -> TableLineage:
        if (position := self.upstream(name)) is not None:
            paths = self._request.upstreams[position].paths
            return TableLineage({path: {(position, path)} for path in paths}, {position})
        if self.is_target(name):
            return TableLineage()
        if name not in self._staged:
            return TableLineage(_FOREIGN_TABLE)
        self._staged_and_read.add(name)
        return self._staged[name]

    def upstream(self, name: str) -> int | None:
        """The position of the upstream that a table name means, or None.

        Of several, one on the dataset's platform wins, and then one in its schema. A tie is refused.
        """
        if name in self.temporary:
            return None
        upstreams, target = self._request.upstreams, self._request.target
        ranks = defaultdict(list)
        for position in self._by_last_part.get(name.rpartition(".")[2], ()):
            if can_mean(name, (upstream := upstreams[position]).name):
                beside = upstream.name.rpartition(".")[0] == target.name.rpartition(".")[0]
                ranks[upstream.platform == target.platform, beside].append(position)
        best = ranks[max(ranks)] if ranks else []
        return best[0] if len(best) == 1 else None


def _drop_filters(query: exp.Query) -> None:
    """They feed no output, and a name in them that no schema has would fail the whole query."""
    for node in list(query.find_all(exp.Select, exp.Join)):
        for clause in ("on", "where", "group", "having", "qualify", "order"):
            node.set(clause, None)


def _skip_unknown_branches(query: exp.Query, bound: dict[str, Outputs]) -> None:
    """In a union, a `*` over tables without a schema would hide what the other branches say.

    The first branch takes its place, which keeps the union's shape and adds no source.
    """
    for union in list(query.find_all(exp.Union)):
        branch = union.expression.unnest()
        tables = [bound.get(table.name) for table in branch.find_all(exp.Table)]
        if (
            isinstance(branch, exp.Select)
            and branch.is_star
            and tables
            and all(each in ({}, _FOREIGN_TABLE) for each in tables)
        ):
            first = union
            while isinstance(first, exp.SetOperation):
                first = first.this.unnest()
            union.set("expression", first.copy())


def _reorders_columns(union: exp.SetOperation) -> bool:
    return bool(union.args.get("by_name")) and union.left.named_selects != union.right.named_selects


def _labelled(query: exp.Query) -> list[tuple[str, str]]:
    """The name of each output, and a label that is its alone. Under an INSERT, two may share a name."""
    taken = set()
    outputs = []
    for position, select in enumerate(query.selects):
        name = select.alias_or_name
        if name in taken and not select.is_star:
            select.set("alias", exp.to_identifier(f"streamheal_{position}"))
        taken.add(name)
        outputs.append((name, select.alias_or_name))
    return outputs


def _sources(root: Node, bound: dict[str, Outputs]) -> set[SourceColumn] | None:
    """None if no source was found, and some part of the output could not be followed to a table.

    That is so for a `*` that could not be expanded, a table function, a variable, and a name that
    sqlglot could not place.
    """
    found: set[SourceColumn] = set()
    unsure = False
    pending, seen = [(root, "")], set()
    while pending:
        node, field = pending.pop()
        if (id(node), field) in seen:
            continue
        seen.add((id(node), field))
        if node.name == UNEXPANDED or node.expression.is_star or _is_dead_end(node, bound):
            unsure = True
        elif isinstance(node.expression, exp.Table):
            paths, column = bound.get(node.expression.name, {}), exp.to_column(node.name).name
            unsure |= paths.get(column, paths.get(UNEXPANDED, ())) is None
            path = column + field
            while path and path not in paths:  # the schema may not list a struct's fields
                path = path.rpartition(".")[0]
            found |= paths.get(path or UNEXPANDED) or set()
        else:
            pending += _children(node, field)
    return None if unsure and found <= {ELSEWHERE} else found


def _is_dead_end(node: Node, bound: dict[str, Outputs]) -> bool:
    if isinstance(node.expression, exp.Table):
        return node.expression.name not in bound
    if isinstance(node.expression, exp.Select):
        return True  # for a name that a subquery lacks, sqlglot gives the subquery with all its columns
    if isinstance(node.source, exp.UDTF):
        # sqlglot gives each output of a LATERAL or an UNNEST all the columns that go into any of them.
        has_several = len(node.downstream) > 1 and len(node.source.alias_column_names) > 1
        return has_several or (
            isinstance(node.source, exp.Lateral) and isinstance(node.source.this, exp.Query)
        )
    return not node.downstream and node.expression.find(exp.Placeholder, exp.Parameter) is not None


def _children(node: Node, field: str) -> Iterator[tuple[Node, str]]:
    """Each input of `node`, with the field that is read from it, such as `.address.city`."""
    read: dict[str, set[str]] = defaultdict(set)
    for column in node.expression.find_all(exp.Column):
        reach: exp.Expr = column
        own = ""
        while isinstance(reach.parent, exp.Dot) and isinstance(reach.parent.expression, exp.Identifier):
            reach = reach.parent
            own += f".{reach.name}"
        own += field if reach is node.expression.unalias() else ""
        for spelling in (column.sql(comments=False), f"{column.table}.{column.name}"):
            read[spelling].add(own)
    for child in node.downstream:
        yield from ((child, each) for each in read.get(child.name, {""}))
