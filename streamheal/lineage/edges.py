"""The edges of an aspect, and what a write or a patch does to them in GMS."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from streamheal.lineage.locations import FINE_GRAINED, IN_PLACE, LOCATIONS, NONE, list_in, scope_of
from streamheal.lineage.operations import COLUMN_UPSTREAMS, Operation, operations_of, read_operation
from streamheal.lineage.pointers import unescape_step
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import Slot, references


class Edge(NamedTuple):
    """One edge of an aspect, identified by the same parts that identify it in the path of a patch."""

    field: str
    """The list that holds it, such as `upstreams`, `outputDatasetEdges` or `fineGrainedLineages`."""
    urn: str
    """The entity at its far end. In column lineage, the upstream column."""
    downstream: str = ""
    """The downstream column. Only an edge of `fineGrainedLineages` has this and the next two."""
    transform: str = NONE
    query: str = NONE

    @property
    def steps(self) -> tuple[str, ...]:
        """The steps of its path in a patch, unescaped."""
        if self.field == FINE_GRAINED:
            return FINE_GRAINED, self.transform, self.downstream, self.query, self.urn
        return self.field, self.urn

    @property
    def slot(self) -> Slot:
        """The reference that names its far end."""
        if self.field != FINE_GRAINED:
            return self.field, "", self.urn
        key = {"transformOperation": self.transform, "downstreams": [self.downstream], "query": self.query}
        return COLUMN_UPSTREAMS, scope_of(key), self.urn


Edges = dict[Edge, Any]
"""Each edge with its entry. A column edge has an entry of its own, with one upstream and one downstream."""


def edges_of(aspect_name: str, aspect: Any) -> Edges:
    """The edges of a whole aspect, in its order. Raises UnreadableError if it has the wrong shape."""
    if aspect_name in IN_PLACE:
        return {Edge(field, urn): urn for field, _, urn in references(aspect_name, aspect)}
    edges: Edges = {}
    for location in LOCATIONS[aspect_name]:
        if not location.fine_grained:
            for entry in list_in(aspect, location.name):
                if isinstance(urn := location.reference(entry), str):
                    edges[Edge(location.name, urn)] = entry
        elif not location.downstream:
            for entry in list_in(aspect, FINE_GRAINED):
                edges.update(_column_edges(entry))
    return edges


def apply_write(edges: Edges, write: Proposal) -> Edges:
    """The edges that GMS stores once it has taken a whole write, a patch or a delete of the aspect.

    It may modify `edges`. Raises UnreadableError if the write has the wrong shape.
    """
    name = write.aspect_name
    if not write.is_patch:
        return {} if write.change_type == "DELETE" else edges_of(name, write.aspect)
    if name in IN_PLACE:
        return edges
    for given in operations_of(write.aspect):
        operation = read_operation(name, given)
        if operation is None:
            edges = _without_column_key(edges, given)
        elif not operation.parts:
            edges = {edge: entry for edge, entry in edges.items() if edge.field != operation.field}
            edges.update(edges_of(name, operation.as_aspect()))
        elif operation.adds:
            edges.update(edges_of(name, _added_by(operation)))
        else:
            edges.pop(_edge_of(operation), None)
    return edges


def with_edges(aspect: dict[str, Any], edges: Edges) -> dict[str, Any]:
    """A copy of `aspect` with the entries of `edges` after its own."""
    added: dict[str, list[Any]] = {}
    for edge, entry in edges.items():
        added.setdefault(edge.field, []).append(entry)
    return {**aspect, **{field: list_in(aspect, field) + entries for field, entries in added.items()}}


def _column_edges(entry: Any) -> Iterator[tuple[Edge, Any]]:
    downstreams, upstreams = list_in(entry, "downstreams"), list_in(entry, "upstreams")
    transform, query = (str(entry.get(member) or NONE) for member in ("transformOperation", "query"))
    is_one_edge = len(downstreams) == len(upstreams) == 1
    for downstream in downstreams:
        for upstream in upstreams:
            if isinstance(upstream, str) and isinstance(downstream, str):
                own = (
                    entry if is_one_edge else {**entry, "upstreams": [upstream], "downstreams": [downstream]}
                )
                yield Edge(FINE_GRAINED, upstream, downstream, transform, query), own


def _edge_of(operation: Operation) -> Edge:
    if operation.location:
        return Edge(operation.field, operation.urn)
    return next(_column_edges(operation.column_entry(*operation.own)))[0]


def _added_by(operation: Operation) -> dict[str, Any]:
    """The smallest aspect that holds what an add stores. GMS fills in the rest of a column edge's entry."""
    if operation.location:
        return operation.as_aspect()
    entry = operation.column_entry(*operation.own)
    if entry["query"].strip() in ("", NONE):
        del entry["query"]
    defaults = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "confidenceScore": 1.0}
    value = given if isinstance(given := operation.given.get("value"), dict) else {}
    return {
        FINE_GRAINED: [entry | {member: value.get(member, default) for member, default in defaults.items()}]
    }


def _without_column_key(edges: Edges, operation: dict[str, Any]) -> Edges:
    """Applies a remove of a transform, or of a downstream column or a query under it, with all their edges."""
    steps = tuple(map(unescape_step, operation["path"].split("/")[1:]))
    if operation.get("op") != "remove" or steps[:1] != (FINE_GRAINED,):
        return edges
    return {edge: entry for edge, entry in edges.items() if edge.steps[: len(steps)] != steps}
