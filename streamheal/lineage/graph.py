"""The lineage that DataHub would store after some writes, and the graph that it makes."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from sys import intern

from streamheal.lineage.edges import Edge, Edges, apply_write, new_edge
from streamheal.lineage.locations import (
    COLUMN_DOWNSTREAMS,
    COLUMN_UPSTREAMS,
    ENTITY_FIELDS,
    FINE_GRAINED,
    LOCATIONS,
    RELATED,
)
from streamheal.lineage.proposal import Proposal

GraphEdge = tuple[str, str]
"""The URNs of an upstream and of its downstream."""
ColumnEdge = tuple[str, str, str]
"""The same for columns, and the entity that holds the edge."""

# A run repeats the edges of its job, and is not drawn.
_IS_OUTPUT = {
    name: {each.path: each.downstream for each in locations if not (each.columns or each.entities)}
    for name, locations in LOCATIONS.items()
    if not name.startswith("dataProcessInstance") and name not in RELATED
}
_MAX_STEPS, _MAX_VISITED = 6, 200


class StoredLineage:
    """Replays writes as DataHub applies them. It keeps the edges of a whole write without their entries."""

    def __init__(self) -> None:
        self._aspects: dict[tuple[str, str], tuple[Edge, ...] | Edges] = {}

    def apply(self, proposal: Proposal) -> tuple[Edge, ...]:
        """Returns the edges that the write adds. Raises UnreadableError if it has the wrong shape."""
        key = intern(proposal.entity), intern(proposal.aspect_name)
        added = _interned(apply_write({}, proposal))
        if proposal.is_patch:
            earlier = self._aspects.get(key, ())
            edges = earlier if isinstance(earlier, dict) else dict.fromkeys(earlier)
            self._aspects[key] = apply_write(edges, proposal)
        else:
            self._aspects[key] = added
        return added

    def table_edges(self) -> Collection[GraphEdge]:
        """The edges with a dataset at one end at least, each once."""
        # Not a set, whose order is so unlike that of memory that a walk through it takes twice as long.
        return {
            (entity, edge.urn) if is_output[edge.field] else (edge.urn, entity): None
            for (entity, name), edges in self._aspects.items()
            if (is_output := _IS_OUTPUT.get(name))
            for edge in edges
            if edge.field in is_output
        }

    def other_edges(self) -> set[GraphEdge]:
        """From a chart to its dashboard, and from a job to the next."""
        return {
            (edge.urn, entity)
            for (entity, name), edges in self._aspects.items()
            if name in ("dataJobInputOutput", "dashboardInfo")
            for edge in edges
            if edge.field in ENTITY_FIELDS
        }

    def column_edges(self) -> Iterator[ColumnEdge]:
        return (
            (edge.urn, edge.downstream, entity)
            for (entity, name), edges in self._aspects.items()
            if LOCATIONS[name][-1].fine_grained
            for edge in edges
            if edge.downstream
        )


def references_in(edges: Iterable[Edge]) -> Iterator[tuple[str, str]]:
    """Each dataset or column that the edges name: the path of its location, and its URN."""
    for edge in edges:
        if edge.field == FINE_GRAINED:
            yield COLUMN_UPSTREAMS, edge.urn
            yield COLUMN_DOWNSTREAMS, edge.downstream
        elif edge.field not in ENTITY_FIELDS:
            yield edge.field, edge.urn


def _interned(edges: Edges) -> tuple[Edge, ...]:
    """One copy of each URN serves the catalog and every replay."""
    return tuple(
        [new_edge((field, intern(urn), intern(to), how, query)) for field, urn, to, how, query in edges]
    )


class Graph:
    """Edges by either end. `meant` renames nodes, so that several spellings of a table are one node."""

    def __init__(self, *edges: Iterable[GraphEdge], meant: Mapping[str, str] | None = None) -> None:
        self._edges = edges
        self._meant = meant or {}

    @cached_property
    def downstream(self) -> dict[str, list[str]]:
        return self._by_end(0)

    @cached_property
    def upstream(self) -> dict[str, list[str]]:
        return self._by_end(1)

    def are_adjacent(self, one: str, other: str) -> bool:
        """Whether an edge or a single job leads from either to the other."""
        return self._feeds(one, other) or self._feeds(other, one)

    def are_joined(self, one: str, other: str) -> bool:
        """Whether a short path does."""
        return self._is_near(one, other) or self._is_near(other, one)

    def unreached(self, start: str, ends: Iterable[str]) -> set[str]:
        """Those of `ends` to which no path leads from `start`."""
        left, seen, queue = set(ends), {start}, deque([start])
        while queue and left:
            for node in self.downstream.get(queue.popleft(), ()):
                left.discard(node)
                if node not in seen:
                    seen.add(node)
                    queue.append(node)
        return left

    def _feeds(self, start: str, end: str) -> bool:
        if not (sources := self.upstream.get(end)) or not (readers := self.downstream.get(start)):
            return False
        jobs = {node for node in sources if node.startswith("urn:li:dataJob:")}
        return start in sources or (bool(jobs) and not jobs.isdisjoint(readers))

    def _is_near(self, start: str, end: str) -> bool:
        if end not in self.upstream:
            return start == end
        front, seen = {end}, {end}
        for _ in range(_MAX_STEPS):
            front = {node for each in front for node in self.upstream.get(each, ())} - seen
            seen |= front
            if start in front or not front or len(seen) > _MAX_VISITED:
                break
        return start in seen

    def _by_end(self, end: int) -> dict[str, list[str]]:
        found, meant = defaultdict(list), self._meant.get
        for edges in self._edges:
            for edge in edges:
                near, far = edge[end], edge[1 - end]
                found[meant(near, near)].append(meant(far, far))
        found.default_factory = None
        return found
