"""What producers wrote: an aspect as DataHub would store it without streamheal, and who wrote each edge."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import field

from streamheal.formats import Frozen
from streamheal.lineage.edges import Edge, Edges, edges_of, with_edges
from streamheal.lineage.locations import COLUMN_DOWNSTREAMS, FINE_GRAINED, IN_PLACE
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import without_references

NO_RUN = "no-run-id-provided"
"""The runId that GMS stores for a write that has none."""
_MAX_PIPELINES = 16


class WrittenBy(Frozen, frozen=True):
    """The pipelineName, runId and lastObserved of a write."""

    pipeline: str | None = None
    run: str | None = None
    time: int = 0


def written_by(system_metadata: Mapping[str, Any]) -> WrittenBy:
    pipeline, run, time = map(system_metadata.get, ("pipelineName", "runId", "lastObserved"))
    return WrittenBy(
        pipeline if isinstance(pipeline, str) else None,
        run if isinstance(run, str) and run != NO_RUN else None,
        time if isinstance(time, int) else 0,
    )


EdgeKey = tuple[str, str]
"""An edge as it was written: its URN, and its downstream column or else the name of its list."""
WritersByEdge = dict[EdgeKey, tuple[WrittenBy, ...]]
"""Oldest first. An edge has several writers if one pipeline has patched it over another's."""
EarlierWriters = dict[str, dict[str, tuple[WrittenBy, ...]]]
"""The same in a form that JSON can hold: by the first part of the key, and then by the second."""


def joined(earlier: Iterable[WrittenBy], later: Sequence[WrittenBy]) -> tuple[WrittenBy, ...]:
    """The writers of an edge once `later` have stated it too. Each pipeline keeps its last write."""
    pipelines = [each.pipeline for each in later]
    return (*(each for each in earlier if each.pipeline not in pipelines), *later)[-_MAX_PIPELINES:]


def key_of(edge: Edge) -> EdgeKey:
    return edge.urn, edge.downstream or edge.field


def keys_of(edges: Iterable[Edge]) -> set[EdgeKey]:
    """Each downstream column has a key too, so that the writer of any reference can be looked up."""
    return {key for each in edges for key in (key_of(each), (each.downstream, COLUMN_DOWNSTREAMS)) if key[0]}


class Authors(Frozen, frozen=True):
    """Who has written one aspect. After patches or edits, its edges may be from several pipelines."""

    last: WrittenBy = WrittenBy()
    earlier: EarlierWriters = field(default_factory=dict)
    """The writers of each edge that is not the last pipeline's alone."""
    first: dict[str, WrittenBy] = field(default_factory=dict)
    """By pipeline, its first write of the aspect. It tells when a fixed recipe first wrote the real table."""
    latest: dict[str, WrittenBy] = field(default_factory=dict)
    """By pipeline, its latest write, which need not have landed last. It tells when a recipe left a stub."""

    def of_edge(self, key: EdgeKey) -> tuple[WrittenBy, ...]:
        return self.earlier.get(key[0], {}).get(key[1]) or (self.last,)

    def of(self, reference: str, pipeline: str | None = None) -> WrittenBy:
        """One writer of a reference to a table or a column: that of `pipeline`, or else the newest."""
        writers = [each for some in self.earlier.get(reference, {}).values() for each in some]
        named = (each for each in (self.last, *writers) if pipeline and each.pipeline == pipeline)
        return next(named, writers[-1] if writers else self.last)

    def pipelines(self) -> set[str | None]:
        writers = (some for edges in self.earlier.values() for some in edges.values())
        return {self.last.pipeline}.union(each.pipeline for some in writers for each in some)

    def after(self, write: WrittenBy, writers: WritersByEdge | None = None) -> "Authors":
        """The authors after a further write. An edge that `writers` does not list is that write's."""
        earlier: EarlierWriters = {}
        for (urn, place), some in sorted((writers or {}).items()):
            if any(each.pipeline != write.pipeline for each in some):
                earlier.setdefault(urn, {})[place] = some
        first, latest = dict(self.first), dict(self.latest)
        for each in (self.last, write):
            if each.pipeline and (each.pipeline in first or len(first) < _MAX_PIPELINES):
                first.setdefault(each.pipeline, each)
                latest[each.pipeline] = max(each, latest.get(each.pipeline, each), key=lambda one: one.time)
        return Authors(write, earlier, first, latest)


class Written(Frozen, frozen=True):
    """One aspect of one entity with the references that its producers wrote, and no edge of streamheal's."""

    entity: str
    aspect_name: str
    aspect: Any
    """None if no producer has written it."""
    authors: Authors = Authors()

    def writers(self) -> WritersByEdge:
        keys = keys_of(edges_of(self.aspect_name, self.aspect or {}))
        return {key: self.authors.of_edge(key) for key in keys}

    def by_writer(self, kind: Callable[[WrittenBy], Hashable] = lambda writer: writer) -> list["Written"]:
        """The aspect with only the edges of one `kind` of writer, for each kind, the earliest first."""
        name, authors = self.aspect_name, self.authors
        edges = edges_of(name, self.aspect or {}) if authors.earlier else {}
        kinds: dict[Hashable, tuple[WrittenBy, Edges]] = {}
        for edge, entry in edges.items():
            for writer in authors.of_edge(key_of(edge)):
                kinds.setdefault(kind(writer), (writer, {}))[1][edge] = entry
        parts: list[Written] = []
        for writer, own in sorted(kinds.values(), key=lambda each: (each[0] == authors.last, each[0].time)):
            if len(kinds) == 1 or name in IN_PLACE:
                return [Written(self.entity, name, self.aspect, Authors(writer))]
            aspect = without_references(name, self.aspect, {edge.slot for edge in edges.keys() - own.keys()})
            if parts:  # only the first part has the column entries that no patch can have written
                columns = {edge: entry for edge, entry in own.items() if edge.downstream}
                aspect = with_edges({**aspect, FINE_GRAINED: []}, columns)
            parts.append(Written(self.entity, name, aspect, Authors(writer)))
        return parts or [self]


def as_written(proposal: Proposal) -> Written:
    """For a whole write, or for the edges that a patch adds."""
    authors = Authors(written_by(proposal.system_metadata))
    return Written(proposal.entity, proposal.aspect_name, proposal.aspect, authors)
