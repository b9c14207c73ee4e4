"""The proposals for a dataset, a flow and a job.

None of them replaces what another writer has stored, but for a job's SQL, which DataHub cannot patch.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from more_itertools import constrained_batches

from streamheal.csv_import.jobs import Transformation
from streamheal.csv_import.options import PIPELINE
from streamheal.csv_import.spool import NewDataset
from streamheal.csv_import.stored import StoredJob
from streamheal.heal.links import add_to_job
from streamheal.lineage.edges import Edge
from streamheal.lineage.patches import remove_edge
from streamheal.lineage.pointers import addition
from streamheal.lineage.proposal import Proposal
from streamheal.names.urns import parse_dataset
from streamheal.wire.aspects import json_size

_PATCH_OPERATIONS = 1000
_PATCH_BYTES = 1 << 20
_SYSTEM_METADATA = {"pipelineName": PIPELINE}


def dataset_proposals(dataset: NewDataset, *, full: bool) -> Iterator[Proposal]:
    urn = parse_dataset(dataset.urn)
    assert urn is not None
    platform = f"urn:li:dataPlatform:{urn.platform}"
    if full and dataset.instance:  # before the key, at which GMS would write one that names no instance
        instance = f"urn:li:dataPlatformInstance:({platform},{dataset.instance})"
        yield _if_absent(dataset.urn, "dataPlatformInstance", {"platform": platform, "instance": instance})
    key = {"platform": platform, "name": urn.name, "origin": urn.env}
    yield Proposal(dataset.urn, "datasetKey", key, "UPSERT", _SYSTEM_METADATA)
    if full:
        yield _if_absent(dataset.urn, "datasetProperties", {"name": dataset.name})
        yield _if_absent(dataset.urn, "subTypes", {"typeNames": [dataset.kind]})
        yield _if_absent(dataset.urn, "status", {"removed": False})


def flow_proposal(job: Transformation) -> Proposal:
    return _if_absent(job.flow, "dataFlowInfo", {"name": job.flow_name})


def job_proposals(job: Transformation, stored: StoredJob | None, stale: Iterable[Edge]) -> Iterator[Proposal]:
    """`stored` is None where DataHub was not asked. Then no edge is marked, since it may be another's too."""
    info = [addition(job.name, "name"), addition(job.flow, "flowUrn")]
    if stored is None or not stored.has_info:
        info.append(addition({"string": "COMMAND"}, "type"))  # required, and the SDK's own default
    if job.description:
        info.append(addition(job.description, "description"))
    info += [addition(value, "customProperties", name) for name, value in job.properties.items()]
    yield from _patches(job.urn, "dataJobInfo", info)

    foreign = stored.foreign if stored else ()
    adds = (add_to_job(edge, stored.mark if stored else None) for edge in job.edges if edge not in foreign)
    yield from _patches(job.urn, "dataJobInputOutput", chain(adds, map(remove_edge, stale)))

    if job.statements:
        transforms = [{"queryStatement": {"value": sql, "language": "SQL"}} for sql in job.statements]
        yield Proposal(job.urn, "dataTransformLogic", {"transforms": transforms}, "UPSERT", _SYSTEM_METADATA)


def _patches(urn: str, name: str, operations: Iterable[dict[str, Any]]) -> Iterator[Proposal]:
    for some in constrained_batches(operations, _PATCH_BYTES, _PATCH_OPERATIONS, json_size, strict=False):
        yield Proposal(urn, name, list(some), "PATCH", _SYSTEM_METADATA)


def _if_absent(urn: str, name: str, aspect: object) -> Proposal:
    """With this header, GMS drops the proposal quietly if the aspect is there."""
    return Proposal(urn, name, aspect, "CREATE", _SYSTEM_METADATA, headers={"If-None-Match": "*"})
