"""The proposals for a job, for a run, and for the dataset of a dataset event.

Jobs and datasets are written only by patches, which keep the edges that other writers and people gave them.
"""

from collections.abc import Iterator
from typing import Any

from more_itertools import constrained_batches

from streamheal.heal.links import JOB_LINEAGE, add_to_job, is_table_edge
from streamheal.lineage.edges import Edge
from streamheal.lineage.patches import add_edge, remove_edge
from streamheal.lineage.pointers import addition
from streamheal.lineage.proposal import Proposal
from streamheal.openlineage.changes import (
    ACTOR,
    DATASET_LINEAGE,
    DatasetChange,
    EventChanges,
    JobChange,
    upstream_entry,
)
from streamheal.openlineage.lineage import RunState

SYSTEM_METADATA = {"runId": "streamheal-openlineage"}

_RUN_PREFIX = "urn:li:dataProcessInstance:"
_PATCH_BYTES = 200_000  # of paths; with the values, a patch stays under Kafka's default limit


def job_proposals(change: JobChange) -> Iterator[Proposal]:
    job = change.job
    yield _proposal(job.flow, "dataFlowInfo", [addition(job.flow_name, "name")], "PATCH")
    info = [
        addition(job.name, "name"),
        addition({"string": job.orchestrator}, "type"),
        addition(job.flow, "flowUrn"),
    ]
    if job.description:
        info.append(addition(job.description[1], "description"))
    yield _proposal(job.urn, "dataJobInfo", info, "PATCH")
    changes = [(edge, add_to_job(edge)) for edge in sorted(change.added)]
    changes += [(edge, remove_edge(edge)) for edge in sorted(change.removed)]
    # Table and column edges go in separate patches, since an older GMS refuses a patch with column lineage.
    for of_tables in (True, False):
        operations = [operation for edge, operation in changes if is_table_edge(edge) == of_tables]
        yield from _patches(job.urn, JOB_LINEAGE, operations)
    jobs = [add_to_job(Edge("inputDatajobEdges", urn)) for urn in sorted(job.upstream_jobs)]
    yield from _patches(job.urn, JOB_LINEAGE, jobs)


def dataset_proposals(change: DatasetChange) -> Iterator[Proposal]:
    tables = [
        add_edge(Edge("upstreams", urn), upstream_entry(urn, time))
        for urn, time in sorted(change.upstreams.items())
    ]
    yield from _patches(change.urn, DATASET_LINEAGE, tables)
    yield from _patches(
        change.urn, DATASET_LINEAGE, [add_edge(edge, {}) for edge in sorted(change.column_edges)]
    )


def all_proposals(changes: EventChanges) -> Iterator[Proposal]:
    """For events that are all at hand, as those of a file are."""
    for change in changes.jobs:
        yield from job_proposals(change)
    for run in changes.runs:
        yield from run_proposals(run.state)
    for dataset in changes.datasets:
        yield from dataset_proposals(dataset)


def run_proposals(run: RunState, *, with_start: bool = True) -> Iterator[Proposal]:
    """The whole run. Leave out the start where DataHub may already have the ending."""
    properties = {
        "name": run.urn.removeprefix(_RUN_PREFIX),
        "created": {"time": run.first, "actor": ACTOR},
        "customProperties": {},
    }
    yield _proposal(run.urn, "dataProcessInstanceProperties", properties)
    parent = {"parentInstance": run.parent} if run.parent else {}
    relationships = {"parentTemplate": run.job, **parent, "upstreamInstances": []}
    yield _proposal(run.urn, "dataProcessInstanceRelationships", relationships)
    if run.inputs:
        yield _proposal(run.urn, "dataProcessInstanceInput", {"inputs": list(run.inputs)})
    if run.outputs:
        yield _proposal(run.urn, "dataProcessInstanceOutput", {"outputs": list(run.outputs)})
    if run.started is not None and with_start:
        started = {"timestampMillis": run.started, "status": "STARTED"}
        yield _proposal(run.urn, "dataProcessInstanceRunEvent", started)
    if run.ended is not None:
        yield _proposal(run.urn, "dataProcessInstanceRunEvent", _ending(run, run.ended))


def _proposal(entity: str, aspect_name: str, aspect: Any, change_type: str = "UPSERT") -> Proposal:
    return Proposal(entity, aspect_name, aspect, change_type, SYSTEM_METADATA)


def _patches(entity: str, aspect_name: str, operations: list[dict[str, Any]]) -> Iterator[Proposal]:
    for patch in constrained_batches(operations, _PATCH_BYTES, get_len=_path_bytes, strict=False):
        yield _proposal(entity, aspect_name, list(patch), "PATCH")


def _ending(run: RunState, ended: int) -> dict[str, Any]:
    # DataHub shows the status with the latest time, and the clocks behind a run's events may disagree.
    running = [time + 1 for time in (run.started, run.shown) if time is not None]
    result = {"type": "SUCCESS" if run.ending == "COMPLETE" else "FAILURE", "nativeResultType": run.ending}
    ending = {"timestampMillis": max([ended, *running]), "status": "COMPLETE", "result": result}
    if run.started is not None and run.started <= ended:
        ending["durationMillis"] = ended - run.started
    return ending


def _path_bytes(operation: dict[str, Any]) -> int:
    return len(operation["path"].encode())
