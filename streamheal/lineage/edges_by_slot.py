"""An aspect as a set of edges, each with the entry that says it, and what a write does to that set."""

from typing import Any

from streamheal.lineage.locations import FINE_GRAINED, IN_PLACE, LOCATIONS, list_in, scope_of
from streamheal.lineage.operations import COLUMN_UPSTREAMS, operations_of, read_operation
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import Slot, references

Edges = dict[Slot, Any]
"""A column edge has a fine-grained entry of its own, with one upstream and one downstream."""


def edges_of(name: str, aspect: Any) -> Edges:
    """Raises UnreadableError for the wrong shape."""
    if name in IN_PLACE:
        return references(name, aspect)
    edges: Edges = {}
    for location in LOCATIONS[name]:
        for entry in () if location.fine_grained else list_in(aspect, location.name):
            if isinstance(urn := location.reference(entry), str):
                edges[location.path, "", urn] = entry
    for entry in list_in(aspect, FINE_GRAINED) if LOCATIONS[name][-1].fine_grained else ():
        for downstream in list_in(entry, "downstreams"):
            for upstream in list_in(entry, "upstreams"):
                if isinstance(upstream, str) and isinstance(downstream, str):
                    one = {**entry, "upstreams": [upstream], "downstreams": [downstream]}
                    edges[COLUMN_UPSTREAMS, scope_of(one), upstream] = one
    return edges


def edges_after(edges: Edges, proposal: Proposal) -> Edges:
    """What DataHub stores once it has taken a write. It may modify `edges`, and raise UnreadableError."""
    name = proposal.aspect_name
    if not proposal.is_patch:
        return {} if proposal.change_type == "DELETE" else edges_of(name, proposal.aspect)
    if name in IN_PLACE:
        return edges
    for operation in filter(None, [read_operation(name, each) for each in operations_of(proposal.aspect)]):
        if not operation.parts:
            edges = {slot: entry for slot, entry in edges.items() if list_of(slot) != operation.field}
        if operation.adds:
            edges.update(edges_of(name, operation.as_aspect()))
        elif operation.parts:
            edges.pop(operation.slot(operation.urn, operation.downstream), None)
    return edges


def with_edges(aspect: dict[str, Any], edges: Edges) -> dict[str, Any]:
    """A copy of `aspect` with the entries of `edges` after its own."""
    added: dict[str, list[Any]] = {}
    for slot, entry in edges.items():
        added.setdefault(list_of(slot), []).append(entry)
    return {**aspect, **{name: list_in(aspect, name) + entries for name, entries in added.items()}}


def list_of(slot: Slot) -> str:
    """The member of the aspect that holds the edge."""
    return slot[0].partition(".")[0]
