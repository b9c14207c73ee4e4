"""Which of the edges that DataHub holds for a job came from an import, and which from elsewhere."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from streamheal.csv_import.jobs import TRANSFORM
from streamheal.heal.links import INPUTS, JOB_LINEAGE, OUTPUTS, is_table_edge
from streamheal.lineage.edges import Edge, edges_of

ASPECTS = ("dataJobInfo", "dataJobInputOutput")
MARK = {"importedBy": "streamheal"}
"""The properties of a dataset edge that the import is known to have made."""

_SAME_AS = {"inputDatasets": INPUTS, "outputDatasets": OUTPUTS}


class StoredJob(NamedTuple):
    """What DataHub holds for one job: whether it has dataJobInfo, and its edges by who wrote them."""

    has_info: bool
    imported: set[Edge]
    foreign: set[Edge]


def sort_edges(aspects: Mapping[str, Any]) -> StoredJob:
    """`aspects` holds those of ASPECTS that the job has."""
    stored = StoredJob("dataJobInfo" in aspects, set(), set())
    for edge, entry in edges_of(JOB_LINEAGE, aspects.get(JOB_LINEAGE, {})).items():
        if edge.field in _SAME_AS:
            stored.foreign.add(Edge(_SAME_AS[edge.field], edge.urn))
        elif is_table_edge(edge):
            marked = MARK.items() <= (entry.get("properties") or {}).items()
            (stored.imported if marked else stored.foreign).add(edge)
        elif edge.transform == TRANSFORM:
            stored.imported.add(edge)
    return stored
