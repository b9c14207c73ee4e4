"""Turns one event into what it says of its job and its run."""

import re
from collections.abc import Iterator

from streamheal.heal import Healer
from streamheal.heal.links import INPUT_FIELDS, INPUTS, OUTPUTS, Draft, End, column_edge
from streamheal.openlineage.events import (
    ColumnLineage,
    Event,
    EventDataset,
    EventJob,
    EventRun,
    InputField,
    OutputField,
)
from streamheal.openlineage.lineage import LINKED, ConvertedEvent, DatasetLink, JobState, RunState
from streamheal.openlineage.naming import urns
from streamheal.openlineage.naming.identities import Identity, identities, plain_identity
from streamheal.openlineage.naming.linker import DatasetLinker
from streamheal.openlineage.naming.shapes import parts
from streamheal.settings.openlineage import OpenLineageSettings

MAX_DESCRIPTION = 50_000

_KIND = re.compile(r"[A-Z_]{1,32}(:[A-Z_]{1,32})?")


class Converter:
    """Turns an event into its job, its run and their linked datasets.

    It is for one thread, and keeps nothing from one event to the next.
    """

    def __init__(self, healer: Healer, settings: OpenLineageSettings) -> None:
        self._linker = DatasetLinker(healer, settings)

    def __call__(self, event: Event) -> ConvertedEvent:
        if event.job is None:
            return ConvertedEvent(None, None, [])
        job = _job(event, event.job)
        datasets = _Datasets(self._linker, job.urn)
        inputs = [datasets.add(dataset) for dataset in event.inputs or ()]
        outputs = [(dataset, datasets.add(dataset)) for dataset in event.outputs or ()]
        columns = [edge for dataset, link in outputs for edge in _columns(dataset, link, datasets)]
        # Beside listed inputs, a name that does not link may well be one of them in another spelling.
        inputs += [link for link in datasets.unlisted if link.result == LINKED or not event.inputs]
        tables = [*((INPUTS, link.end) for link in inputs), *((OUTPUTS, link.end) for _, link in outputs)]
        job.edges = dict.fromkeys([*tables, *columns], event.millis)
        return ConvertedEvent(job, _run(event, event.run, job) if event.run else None, list(datasets.links))


def _columns(output: EventDataset, link: DatasetLink, datasets: "_Datasets") -> Iterator[Draft]:
    facet = (output.facets and output.facets.column_lineage) or ColumnLineage()
    for name, field in (facet.fields or {}).items():
        downstream = datasets.column(link, name) if name else ""
        for source in field.input_fields or ():
            if downstream and source.field:
                yield column_edge(_transform(field, source), downstream, datasets.upstream(source))
    # DataHub has no edge from a column to a whole dataset, but it lists the columns that a job reads.
    yield from ((INPUT_FIELDS, datasets.upstream(source)) for source in facet.dataset or () if source.field)


class _Datasets:
    """The datasets of one event. Column lineage names them without their facets, and not always alike."""

    def __init__(self, linker: DatasetLinker, job: str) -> None:
        self._linker = linker
        self._job = job
        self.links: dict[DatasetLink, None] = {}
        self.unlisted: list[DatasetLink] = []
        """Those that only column lineage names."""
        self._listed: set[str] = set()
        self._spellings: dict[tuple[str, str], DatasetLink] = {}
        self._known: dict[str, dict[Identity, DatasetLink]] = {}  # by the end of the name

    def add(self, dataset: EventDataset) -> DatasetLink:
        link = self._link(identities(dataset))
        self._listed.add(link.urn)
        symlinks = [(table.namespace, table.name) for table in dataset.tables]
        for spelling in ((dataset.namespace, dataset.name), *symlinks):
            self._spellings.setdefault(spelling, link)
            known = plain_identity(*spelling)
            self._known.setdefault(_end(known), {}).setdefault(known, link)
        return link

    def upstream(self, source: InputField) -> End:
        return self.column(self._find(source.namespace, source.name), source.field)

    def _find(self, namespace: str, name: str) -> DatasetLink:
        """The one input or output that it can mean, or else the dataset of that name."""
        if (namespace, name) not in self._spellings:
            wanted = plain_identity(namespace, name)
            meant = {
                link for known, link in self._known.get(_end(wanted), {}).items() if _may_be(wanted, known)
            }
            link = self._spellings[namespace, name] = (
                next(iter(meant)) if len(meant) == 1 else self._link([wanted])
            )
            if not meant and link.urn not in self._listed:
                self.unlisted.append(link)
        return self._spellings[namespace, name]

    def column(self, link: DatasetLink, name: str) -> End:
        return self._linker.column(link, name, self._job)

    def _link(self, candidates: list[Identity]) -> DatasetLink:
        link = self._linker.link(candidates, self._job)
        self.links[link] = None
        return link


def _end(identity: Identity) -> str:
    return parts(identity.name.lower())[-1] if identity.platform.is_qualified else identity.name


def _may_be(wanted: Identity, known: Identity) -> bool:
    """Whether they differ only in how the namespace is spelled, or in qualifiers that `wanted` leaves out."""
    mine, theirs = wanted.namespaces[0], known.namespaces[0]
    if (
        mine.platform != theirs.platform
        or mine.path != theirs.path
        or (mine.hosts and mine.hosts != theirs.hosts)
    ):
        return False
    if wanted.url or not wanted.platform.is_qualified:
        return wanted.name == known.name
    short = parts(wanted.name.lower())
    return wanted.database in (None, known.database) and parts(known.name.lower())[-len(short) :] == short


def _transform(field: OutputField, source: InputField) -> str:
    """Part of the key of a patch, so it is built from the standard's words, never from free text."""
    kinds = [":".join(filter(None, (each.type, each.subtype))) for each in source.transformations or ()]
    words = {kind.upper() for kind in kinds or [field.transformation_type or ""]}
    return ",".join(sorted(filter(_KIND.fullmatch, words))[:16]) or "NONE"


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
    facet = run.facets and (run.facets.parent or run.facets.parent_run)
    parent = facet and facet.run and facet.run.run_id
    kind, time = event.event_type, event.millis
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
