"""The edges of an aspect, and what a write or a patch does to them in GMS."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from streamheal.errors import UnreadableError
from streamheal.lineage.locations import (
    COLUMN_UPSTREAMS,
    FINE_GRAINED,
    IN_PLACE,
    LOCATIONS,
    NONE,
    Location,
    list_in,
    scope_of,
)
from streamheal.lineage.pointers import split_path, unescape_step
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import Slot, references

MAX_COLUMN_PAIRS = 1_000_000
_MAX_STEPS = 32  # no aspect is nested as deeply, so a longer path is cut there
COLUMN_DEFAULTS = {"confidenceScore": 1.0, "upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
"""The members that a patch can set for a column edge, with the values that GMS gives them otherwise."""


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

    @staticmethod
    def at(steps: tuple[str, ...]) -> "Edge":
        """The edge whose path begins with these steps."""
        if steps[0] != FINE_GRAINED:
            return Edge(steps[0], steps[1])
        _, transform, downstream, query, upstream = steps[:5]
        return Edge(FINE_GRAINED, upstream, downstream, transform, query if query.strip() else NONE)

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


new_edge: Callable[[tuple[str, ...]], Edge] = partial(tuple.__new__, Edge)
"""Makes an edge of all five of its parts, without the cost of a call in Python."""
Edges = dict[Edge, Any]
"""Each edge with its entry. A column edge has an entry of its own, with one upstream and one downstream."""


_Steps = tuple[str, ...]


def edges_of(aspect_name: str, aspect: Any) -> Edges:
    """The edges of a whole aspect, in its order. Raises UnreadableError if it has the wrong shape."""
    if aspect_name in IN_PLACE:
        return {Edge(field, urn): urn for field, _, urn in references(aspect_name, aspect)}
    edges: Edges = {}
    for location in LOCATIONS[aspect_name]:
        if not (location.fine_grained and location.downstream):
            _read_list(edges, location, aspect)
    return edges


def apply_write(edges: Edges, write: Proposal) -> Edges:
    """The edges that GMS stores once it has taken a whole write, a patch or a delete of the aspect.

    It does not predict whether GMS refuses the write. It may modify `edges`, but never an entry.
    Raises UnreadableError if the write has the wrong shape.
    """
    name = write.aspect_name
    if not write.is_patch:
        return {} if write.change_type == "DELETE" else edges_of(name, write.aspect)
    if name in IN_PLACE:
        return edges
    if name == "chartInfo":  # GMS files all of a chart's `inputs` under one key, so only the last survives
        for edge in _edges_under(edges, ("inputs",))[:-1]:
            del edges[edge]
    patch = _Patcher(edges, LOCATIONS[name])
    for operation in operations_of(write.aspect):
        patch.apply(operation)
    return patch.result()


def operations_of(payload: Any) -> list[Any]:
    """Of either form of payload: an array, or an object with `patch`."""
    operations = payload.get("patch") if isinstance(payload, dict) else payload
    if not isinstance(operations, list):
        raise UnreadableError("wrong_shape", "a patch is an array of operations, or an object that holds one")
    return operations


def with_edges(aspect: dict[str, Any], edges: Edges) -> dict[str, Any]:
    """A copy of `aspect` with the entries of `edges` after its own."""
    added: dict[str, list[Any]] = {}
    for edge, entry in edges.items():
        added.setdefault(edge.field, []).append(entry)
    return {**aspect, **{field: list_in(aspect, field) + entries for field, entries in added.items()}}


def column_entry(edge: Edge, given: Mapping[str, Any]) -> dict[str, Any]:
    """The entry of `fineGrainedLineages` that GMS stores when a patch adds this edge with this value."""
    entry = {member: given.get(member, default) for member, default in COLUMN_DEFAULTS.items()}
    entry.update(upstreams=[edge.urn], downstreams=[edge.downstream], transformOperation=edge.transform)
    return entry if edge.query == NONE else {**entry, "query": edge.query}


class _Patcher:
    """Applies operations as GMS does: a path finds an entry, and the entry says which URN is stored."""

    def __init__(self, edges: Edges, locations: tuple[Location, ...]) -> None:
        self._edges = edges
        self._lists = {FINE_GRAINED if each.fine_grained else each.name: each for each in locations}
        self._written: dict[Edge, None] = {}

    def apply(self, operation: Any) -> None:
        steps, verb = _steps_of(operation, "path"), operation.get("op")
        if verb in ("add", "replace"):
            self._add(steps, operation.get("value"))
        elif verb == "remove":
            self._remove(steps)
        elif verb in ("move", "copy"):
            source = _steps_of(operation, "from")
            taken = {edge: self._value_at(edge) for edge in _edges_under(self._edges, source)}
            if verb == "move":
                self._remove(source)
            if len(source) == len(steps) and (taken or not _edge_at(source)):
                self._remove(steps)
                for edge, value in taken.items():
                    self._add((*steps, *edge.steps[len(steps) :]), value)

    def result(self) -> Edges:
        entries = {edge: self._edges.pop(edge) for edge in self._written if edge in self._edges}
        for edge, value in entries.items():
            location = self._lists[edge.field]
            entry = _entry_for(location, edge, value)
            stored = edge if location.fine_grained else Edge(edge.field, str(location.reference(entry)))
            if stored.urn.startswith("urn:"):
                self._edges[stored] = entry
        return self._edges

    def _value_at(self, edge: Edge) -> Any:
        """A caller may have dropped an entry to save memory. It held the URN, at least."""
        if edge in self._edges and self._edges[edge] is None:
            return _entry_for(self._lists[edge.field], edge, None)
        return self._edges.get(edge)

    def _add(self, steps: _Steps, value: Any) -> None:
        if (location := self._lists.get(steps[0])) is None:
            return
        if edge := _edge_at(steps):
            if inside := steps[len(edge.steps) :]:
                value = _with_member(self._value_at(edge), inside, value)
            self._edges[edge], self._written[edge] = value, None
            return
        self._remove(steps)
        if isinstance(value, dict):
            for step, inner in value.items():
                self._add((*steps, step), inner)
        elif len(steps) == 1:
            _read_list(self._edges, location, {steps[0]: value})
        else:
            raise UnreadableError("wrong_shape", f"a path under {FINE_GRAINED} has fewer than four steps")

    def _remove(self, steps: _Steps) -> None:
        if (edge := _edge_at(steps)) is None:
            for each in _edges_under(self._edges, steps):
                del self._edges[each]
        elif edge in self._edges and len(steps) > len(edge.steps):
            self._add(steps, None)
        elif edge in self._edges and self._lists[edge.field].member != "string":
            del self._edges[edge]  # a remove never matches one of a chart's `inputs`


def _read_list(edges: Edges, location: Location, aspect: Any) -> None:
    """Adds to `edges` those of one list of the aspect."""
    if not location.fine_grained:
        for entry in list_in(aspect, location.name):
            if isinstance(urn := location.reference(entry), str):
                edges[new_edge((location.name, urn, "", NONE, NONE))] = entry
        return
    pairs = 0
    for entry in list_in(aspect, FINE_GRAINED):
        downstreams, upstreams = list_in(entry, "downstreams"), list_in(entry, "upstreams")
        if (pairs := pairs + len(downstreams) * len(upstreams)) > MAX_COLUMN_PAIRS:
            message = f"{FINE_GRAINED} links more than {MAX_COLUMN_PAIRS:,} pairs of columns"
            raise UnreadableError("wrong_shape", message)
        transform, query = entry.get("transformOperation"), entry.get("query")
        key = transform if isinstance(transform, str) else NONE, str(query or NONE)
        for downstream in downstreams:
            for upstream in upstreams:
                if isinstance(upstream, str) and isinstance(downstream, str):
                    own = {**entry, "upstreams": [upstream], "downstreams": [downstream]}
                    edges[new_edge((FINE_GRAINED, upstream, downstream, *key))] = own


def _steps_of(operation: Any, member: str) -> _Steps:
    if not (isinstance(operation, dict) and isinstance(path := operation.get(member), str)):
        raise UnreadableError("wrong_shape", f"an operation of the patch has no {member}")
    return tuple(map(unescape_step, split_path(path)[:_MAX_STEPS]))


def _edge_at(steps: _Steps) -> Edge | None:
    """The edge that a path leads to or into. None for a whole list, and for a group of column edges."""
    return Edge.at(steps) if len(steps) >= (5 if steps[0] == FINE_GRAINED else 2) else None


def _edges_under(edges: Edges, steps: _Steps) -> list[Edge]:
    if edge := _edge_at(steps):
        return [edge] if edge in edges and len(steps) == len(edge.steps) else []
    return [edge for edge in edges if edge.steps[: len(steps)] == steps]


def _entry_for(location: Location, edge: Edge, value: Any) -> Any:
    """The entry that GMS makes of the value at an edge's path. The path gives what the value lacks."""
    given = value if isinstance(value, dict) else {}
    if location.fine_grained:
        return column_entry(edge, given)
    if location.member is None or (location.member == "string" and not given):
        return value if isinstance(value, str) else edge.urn
    return {location.member: edge.urn, **given}


def _with_member(entry: Any, path: _Steps, value: Any) -> dict[str, Any]:
    """A copy of `entry` with `value` at that path, or without that member if `value` is None."""
    copy = dict(entry) if isinstance(entry, dict) else {}
    copy[path[0]] = _with_member(copy.get(path[0]), path[1:], value) if path[1:] else value
    return {name: member for name, member in copy.items() if member is not None}
