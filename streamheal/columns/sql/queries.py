"""Follows each output of one query to the upstream columns behind it, with sqlglot's lineage."""

from collections import defaultdict
from collections.abc import Iterator

from sqlglot import Dialect, exp
from sqlglot.lineage import Node, lineage
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import build_scope, traverse_scope
from sqlglot.schema import MappingSchema

from streamheal.columns.sql.messages import UNEXPANDED, Outputs, ParseRequest, SourceColumn

_DBT_INLINED = "__dbt__cte__"  # dbt pastes an ephemeral model into its readers, as a CTE with this prefix


def name_of(table: exp.Expr) -> str:
    return ".".join(part.name for part in table.parts) if isinstance(table, exp.Table) else ""


def names(written: str, dataset: str) -> bool:
    """Whether a table name in SQL can mean this dataset. Either may leave out leading parts."""
    return f".{dataset}".endswith(f".{written}") or f".{written}".endswith(f".{dataset}")


class Tables:
    """The tables that a script can read: the upstreams, and those that its earlier statements wrote."""

    def __init__(self, question: ParseRequest, dialect: Dialect) -> None:
        self.staged: dict[str, Outputs] = {}
        self.named: set[int] = set()
        self._question = question
        self._dialect = dialect
        self._by_last_part: dict[str, list[int]] = defaultdict(list)
        for position, upstream in enumerate(question.upstreams):
            self._by_last_part[upstream.name.rpartition(".")[2]].append(position)

    def outputs(self, query: exp.Query) -> list[tuple[str, set[SourceColumn] | None]]:
        """The name and the sources of each output, in order."""
        bound = self._bind(query)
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
        outputs = _labelled(qualified)
        scope = build_scope(qualified)
        nodes = lineage(
            None, qualified, schema, dialect=self._dialect, scope=scope, trim_selects=False, copy=False
        )
        return [(name, _sources(nodes[label], bound)) for name, label in outputs]

    def _bind(self, query: exp.Query) -> dict[str, Outputs]:
        """Gives each table a label of one part, so that names of any depth fit one schema."""
        labels: dict[str, str] = {}
        found = {}
        for scope in traverse_scope(query):
            for table in scope.tables:
                name = name_of(table)
                inlined = name.removeprefix(_DBT_INLINED)
                if name not in scope.cte_sources or (inlined != name and self._upstream(inlined) is not None):
                    found[id(table)] = table, inlined
        for table, name in found.values():
            if isinstance(table.this, exp.Identifier | exp.Dot):
                if not table.alias:
                    table.set("alias", exp.TableAlias(this=exp.to_identifier(table.name)))
                table.set("this", exp.to_identifier(labels.setdefault(name, f"streamheal_{len(labels)}")))
                table.set("db", None)
                table.set("catalog", None)
        for column in query.find_all(exp.Column):
            if len(column.parts) > 2 and ".".join(part.name for part in column.parts[:-1]) in labels:
                column.set("db", None)
                column.set("catalog", None)
        return {label: self._paths(name) for name, label in labels.items()}

    def _paths(self, name: str) -> Outputs:
        position = self._upstream(name)
        if position is None:
            return self.staged.get(name, {})
        self.named.add(position)
        return {path: {(position, path)} for path in self._question.upstreams[position].paths}

    def _upstream(self, name: str) -> int | None:
        """Of several that fit, the one on the dataset's platform, then in its schema. A tie is refused."""
        upstreams, target = self._question.upstreams, self._question.target
        ranks = defaultdict(list)
        for position in self._by_last_part.get(name.rpartition(".")[2], ()):
            if names(name, (upstream := upstreams[position]).name):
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
            and all(each == {} for each in tables)
        ):
            first = union
            while isinstance(first, exp.SetOperation):
                first = first.this.unnest()
            union.set("expression", first.copy())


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
    """None if the output may come from a `*` that could not be expanded, and from nothing else."""
    found: set[SourceColumn] = set()
    unsure = False
    pending, seen = [(root, "")], set()
    while pending:
        node, field = pending.pop()
        if (id(node), field) in seen:
            continue
        seen.add((id(node), field))
        if node.name == UNEXPANDED or node.expression.is_star:
            unsure = True
        elif isinstance(node.expression, exp.Table):
            paths, column = bound.get(node.expression.name, {}), exp.to_column(node.name).name
            unsure |= paths.get(column, paths.get(UNEXPANDED, ())) is None
            path = column + field
            while path and path not in paths:  # the schema may not list a struct's fields
                path = path.rpartition(".")[0]
            found |= paths.get(path) or set()
        else:
            pending += _children(node, field)
    return None if unsure and not found else found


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
