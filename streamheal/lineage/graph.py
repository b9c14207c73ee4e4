"""The lineage that DataHub would store after some writes, and the graph that it makes."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from sys import intern

from streamheal.lineage.edges_by_slot import Edges, edges_after
from streamheal.lineage.locations import FINE_GRAINED, LOCATIONS, RELATED
from streamheal.lineage.pointers import unescape_step
from streamheal.lineage.proposal import Proposal

Edge = tuple[str, str]
"""From upstream to downstream."""
ColumnEdge = tuple[str, str, str]
"""The same for columns, and the entity that holds the edge."""
Reference = tuple[str, str]
"""The path of a list in an aspect, and a URN in that list."""
Ends = tuple[str, str, str, str]
"""The slot of an edge, and then its downstream column if it has one."""

_DOWNSTREAMS = f"{FINE_GRAINED}.downstreams"
# A run repeats the edges of its job, and is not drawn.
_IS_OUTPUT = {
    name: {each.path: each.downstream for each in locations if not each.columns}
    for name, locations in LOCATIONS.items()
    if not name.startswith("dataProcessInstance") and name not in RELATED
}
_NEVER_HEALED = {
    "dashboardInfo": ("charts", "chartEdges", "dashboards"),
    "dataJobInputOutput": ("inputDatajobs", "inputDatajobEdges"),
}
_MAX_STEPS, _MAX_VISITED = 6, 200


class StoredLineage:
    """Replays writes as DataHub applies them, and keeps only the ends of the edges."""

    def __init__(self) -> None:
        self._ends: dict[tuple[str, str], list[Ends]] = {}
        self._patched: dict[tuple[str, str], Edges] = {}  # several times as large, so only for these
        self._links: dict[str, set[str]] = {}

    def write(self, proposal: Proposal) -> list[Reference]:
        """Returns the references that the write adds. Raises UnreadableError for the wrong shape."""
        return references_in(self.apply(proposal))

    def apply(self, proposal: Proposal) -> list[Ends]:
        """As `write`, but returns the edges that the write adds."""
        about, added = (intern(proposal.entity), proposal.aspect_name), _ends_of(edges_after({}, proposal))
        if proposal.is_patch:
            earlier = {ends[:3]: {"downstreams": [ends[3]]} for ends in self._ends.pop(about, ())}
            self._patched[about] = edges_after(self._patched.get(about, earlier), proposal)
        else:
            self._ends[about] = added
            self._patched.pop(about, None)
        if proposal.aspect_name in _NEVER_HEALED:
            self._link(proposal, _NEVER_HEALED[proposal.aspect_name])
        return added

    def table_edges(self) -> Collection[Edge]:
        """Those with a dataset at one end at least, each once."""
        # Not a set, whose order is so unlike that of memory that a walk through it takes twice as long.
        return {
            (entity, urn) if is_output[path] else (urn, entity): None
            for (entity, name), ends in self._aspects()
            if (is_output := _IS_OUTPUT.get(name))
            for path, _, urn, _ in ends
            if path in is_output
        }

    def other_edges(self) -> set[Edge]:
        """From a chart to its dashboard, and from a job to the next."""
        return {(urn, entity) for entity, urns in self._links.items() for urn in urns}

    def column_edges(self) -> Iterator[ColumnEdge]:
        return (
            (urn, downstream, entity)
            for (entity, name), ends in self._aspects()
            if LOCATIONS[name][-1].fine_grained
            for _, _, urn, downstream in ends
            if downstream
        )

    def _aspects(self) -> Iterator[tuple[tuple[str, str], list[Ends]]]:
        yield from self._ends.items()
        yield from ((about, _ends_of(edges)) for about, edges in self._patched.items())

    def _link(self, proposal: Proposal, members: tuple[str, ...]) -> None:
        aspect = proposal.aspect
        if not proposal.is_patch:
            lists = [aspect.get(member) for member in members] if isinstance(aspect, dict) else []
            entries = [entry for each in lists if isinstance(each, list) for entry in each]
            urns = [entry.get("destinationUrn") if isinstance(entry, dict) else entry for entry in entries]
            self._links[proposal.entity] = {urn for urn in urns if isinstance(urn, str)}
            return
        for operation in aspect["patch"] if isinstance(aspect, dict) else aspect:
            member, _, step = operation["path"][1:].partition("/")
            if member in members and step:
                links = self._links.setdefault(proposal.entity, set())
                (links.discard if operation.get("op") == "remove" else links.add)(unescape_step(step))


def references_in(edges: list[Ends]) -> list[Reference]:
    downstreams = [(_DOWNSTREAMS, downstream) for _, _, _, downstream in edges if downstream]
    return [(path, urn) for path, _, urn, _ in edges] + downstreams


def _ends_of(edges: Edges) -> list[Ends]:
    """One copy of each URN serves the catalog and every replay."""
    return [
        (path, scope and intern(scope), intern(urn), scope and intern(entry["downstreams"][0]))
        for (path, scope, urn), entry in edges.items()
    ]


class Graph:
    """Edges by either end. `meant` renames nodes, so that several spellings of a table are one node."""

    def __init__(self, *edges: Iterable[Edge], meant: Mapping[str, str] | None = None) -> None:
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
