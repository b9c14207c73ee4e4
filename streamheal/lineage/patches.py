"""Builds the patches that add and remove edges."""

from collections.abc import Iterator
from typing import Any

from streamheal.lineage.edges import COLUMN_DEFAULTS, Edge, Edges
from streamheal.lineage.locations import FINE_GRAINED
from streamheal.lineage.pointers import addition, pointer


def add_edge(edge: Edge, entry: Any) -> dict[str, Any]:
    """The operation that stores `entry` for this edge. The path says most of a column edge's entry."""
    if edge.field == FINE_GRAINED:
        kept = {member: entry[member] for member in COLUMN_DEFAULTS if member in entry}
        entry = {"confidenceScore": 1.0, **kept}
    return addition(entry, *edge.steps)


def remove_edge(edge: Edge) -> dict[str, Any]:
    """GMS refuses a patch that removes one path twice."""
    return {"op": "remove", "path": pointer(*edge.steps), "value": {}}


def patch_between(before: Edges, after: Edges) -> Iterator[dict[str, Any]]:
    """The operations that add the edges which only `after` has, and remove those which only `before` has."""
    yield from (add_edge(edge, entry) for edge, entry in after.items() if edge not in before)
    yield from (remove_edge(edge) for edge in before if edge not in after)
