"""Which of the edges that DataHub holds for a job came from an import, and which from elsewhere."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from streamheal.csv_import.jobs import TRANSFORM
from streamheal.heal.links import INPUTS, JOB_LINEAGE, OUTPUTS, is_table_edge
from streamheal.lineage.edges import Edge, edges_of

ASPECTS = ("dataJobInfo", "dataJobInputOutput")
MARK = {"importedBy": "streamheal"}
"""The properties of a dataset edge that the import is known to have made."""

_FILE, _SEVERAL_FILES = "importedFrom", "several files"
_SAME_AS = {"inputDatasets": INPUTS, "outputDatasets": OUTPUTS}


class StoredJob(NamedTuple):
    """What DataHub holds for one job: whether it has dataJobInfo, and its edges by who wrote them."""

    has_info: bool
    imported: set[Edge]
    foreign: set[Edge]
    is_shared: bool
    """Whether another file adds to it. A column edge has no properties, so this is known only by job."""
    mark: dict[str, str]
    """The properties to give this file's dataset edges."""


def sort_edges(aspects: Mapping[str, Any], file: str, *, takes_over: bool) -> StoredJob:
    """`aspects` holds those of ASPECTS that the job has. With `takes_over`, no other file counts."""
    imported, foreign, files = set[Edge](), set[Edge](), {file}
    for edge, entry in edges_of(JOB_LINEAGE, aspects.get(JOB_LINEAGE, {})).items():
        if edge.field in _SAME_AS:
            foreign.add(Edge(_SAME_AS[edge.field], edge.urn))
        elif is_table_edge(edge):
            properties = entry.get("properties") or {}
            (imported if MARK.items() <= properties.items() else foreign).add(edge)
            files.add(properties.get(_FILE, file))
        elif edge.transform == TRANSFORM:
            imported.add(edge)
    is_shared = len(files) > 1 and not takes_over
    mark = {**MARK, _FILE: _SEVERAL_FILES if is_shared else file}
    return StoredJob("dataJobInfo" in aspects, imported, foreign, is_shared, mark)
