"""Turns one event into what it says of its job and its run, or of its dataset."""

from streamheal.heal import Healer
from streamheal.heal.links import DraftEdge, tables_of
from streamheal.openlineage.datasets import EventDatasets
from streamheal.openlineage.edges import EventEdges
from streamheal.openlineage.events import Event, EventDataset, EventJob, EventRun
from streamheal.openlineage.lineage import (
    LINKED,
    ConvertedEvent,
    DatasetEdges,
    JobState,
    RunState,
    UnusedLineage,
)
from streamheal.openlineage.naming import urns
from streamheal.openlineage.naming.linker import DatasetLinker
from streamheal.openlineage.naming.mounts import Mounts, RecentMounts
from streamheal.settings.openlineage import OpenLineageSettings

MAX_DESCRIPTION = 50_000


class Converter:
    """Turns an event into its job, its run and their linked datasets.

    It is for one thread. Only the mount points of recent runs are kept from one event to the next.
    """

    def __init__(self, healer: Healer, settings: OpenLineageSettings) -> None:
        self._linker = DatasetLinker(healer, settings)
        self._mounts = RecentMounts()

    def __call__(self, event: Event) -> ConvertedEvent:
        if event.job:
            return self._convert_job(event, event.job)
        if event.dataset and (event.dataset.lineage or event.dataset.column_lineage):
            return self._convert_dataset(event, event.dataset)
        return ConvertedEvent()

    def _convert_job(self, event: Event, given: EventJob) -> ConvertedEvent:
        job = _job(event, given)
        mounts = self._mounts.of(event.run)
        datasets = EventDatasets(self._linker, mounts, job.urn)
        edges = EventEdges(event, datasets)
        edges.read_job()
        job.edges = dict.fromkeys(edges.drafts(), event.millis)
        job.unlinked = {link.urn: link.unlinked for link in datasets.links if link.unlinked}
        if mounts:
            job.superseded = self._edges_before_mounts(event, job.urn, datasets)
        job.upstream_jobs = {_job(event, EventJob(given.namespace, name)).urn for name in edges.upstream_jobs}
        if event.run and event.run.has_extraction_errors:
            edges.unused.add(UnusedLineage.EXTRACTION_ERROR)
        if given.has_sql and not job.edges:
            edges.unused.add(UnusedLineage.SQL_ONLY)
        run = _run(event, event.run, job) if event.run else None
        return ConvertedEvent(job, run, list(datasets.links), unused=edges.unused)

    def _edges_before_mounts(self, event: Event, job: str, mounted: EventDatasets) -> set[DraftEdge]:
        """The edges to unlinked DBFS paths that the event would give if its mount points were not known.

        Spark's first event of a run names the same datasets and has no mount points, so it gave these.
        """
        datasets = EventDatasets(self._linker, Mounts(), job)
        edges = EventEdges(event, datasets)
        edges.read_job()
        paths = {link.urn for link in datasets.links if link.result != LINKED}
        paths -= {link.urn for link in mounted.links}
        return {edge for edge in edges.drafts() if any(urn in paths for _, urn in tables_of(edge))}

    def _convert_dataset(self, event: Event, dataset: EventDataset) -> ConvertedEvent:
        """Only a dataset that the catalog has gets lineage, since the write would create any other."""
        datasets = EventDatasets(self._linker, Mounts(), "")
        link = datasets.add(dataset)
        if link.result != LINKED:
            return ConvertedEvent(links=[link], unused={UnusedLineage.DATASET_NOT_LINKED})
        datasets.entity = link.urn
        edges = EventEdges(event, datasets)
        # The entity that holds an aspect is no reference in it, so `undo` could not put its spelling back.
        edges.read_dataset(dataset, link._replace(end=link.urn))
        written = DatasetEdges(link.urn, dict.fromkeys(edges.drafts(), event.millis))
        return ConvertedEvent(links=list(datasets.links), dataset=written, unused=edges.unused)


def _job(event: Event, job: EventJob) -> JobState:
    """Named as DataHub's own converter names it, so that the jobs which that made stay the same ones."""
    orchestrator = urns.orchestrator_of(event.producer)
    flow_name, _, task = _valid(job.name).partition(".")
    flow = urns.flow_urn(orchestrator, job.name.partition(".")[0] or job.name, job.namespace)
    state = JobState(urns.job_urn(flow, job.name), flow, task or flow_name, flow_name or task, orchestrator)
    if text := job.facets and job.facets.documentation and job.facets.documentation.description:
        state.description = event.millis, _valid(text[:MAX_DESCRIPTION])
    return state


def _run(event: Event, run: EventRun, job: JobState) -> RunState:
    parent, kind, time = run.parent_id, event.event_type, event.millis
    ending = kind if kind in ("COMPLETE", "ABORT", "FAIL") else None
    return RunState(
        urns.run_urn(run.run_id),
        job.urn,
        time,
        parent=urns.run_urn(parent) if parent and parent != run.run_id else None,
        started=time if kind in ("START", "RUNNING") else None,
        ended=time if ending else None,
        ending=ending,
    )


def _valid(text: str) -> str:
    """Without the half of a surrogate pair that a producer leaves when it cuts a string."""
    return text.encode(errors="replace").decode()
