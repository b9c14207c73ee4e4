"""Which of the edges that DataHub holds for a job came from an import, and which from elsewhere."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from streamheal.csv_import.jobs import TRANSFORM
from streamheal.heal.links import INPUTS, OUTPUTS, Edge, column_edge
from streamheal.lineage.locations import FINE_GRAINED

ASPECTS = ("dataJobInfo", "dataJobInputOutput")
MARK = {"importedBy": "streamheal"}
"""The properties of a dataset edge that the import is known to have made."""

_PLAIN_LISTS = {INPUTS: "inputDatasets", OUTPUTS: "outputDatasets"}


class Stored(NamedTuple):
    """What DataHub holds for one job: whether it has dataJobInfo, and its edges by who wrote them."""

    has_info: bool
    imported: set[Edge]
    foreign: set[Edge]


def sort_edges(aspects: Mapping[str, Any]) -> Stored:
    """`aspects` holds those of ASPECTS that the job has."""
    stored = Stored("dataJobInfo" in aspects, set(), set())
    lineage = aspects.get("dataJobInputOutput", {})
    for field, plain in _PLAIN_LISTS.items():
        stored.foreign.update((field, urn) for urn in lineage.get(plain) or ())
        for edge in lineage.get(field) or ():
            marked = MARK.items() <= (edge.get("properties") or {}).items()
            (stored.imported if marked else stored.foreign).add((field, edge["destinationUrn"]))
    for entry in lineage.get(FINE_GRAINED) or ():
        if entry.get("transformOperation") == TRANSFORM:
            stored.imported.update(
                column_edge(TRANSFORM, downstream, upstream)
                for upstream in entry.get("upstreams") or ()
                for downstream in entry.get("downstreams") or ()
            )
    return stored
