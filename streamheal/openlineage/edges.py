"""Reads the edges that one event states in `inputs`, `outputs` and its lineage facets."""

import re
from collections.abc import Iterable

from streamheal.heal.links import INPUT_FIELDS, INPUTS, OUTPUTS, DraftEdge, column_edge
from streamheal.openlineage.datasets import EventDatasets
from streamheal.openlineage.events import (
    DATASET,
    JOB,
    ColumnLineage,
    DatasetLineage,
    Event,
    EventDataset,
    FieldTransformation,
    InputField,
    LineageEntry,
    LineageInput,
)
from streamheal.openlineage.lineage import LINKED, DatasetLink, UnusedLineage

_TRANSFORM_WORD = re.compile(r"[A-Z_]{1,32}(:[A-Z_]{1,32})?")


class EventEdges:
    """Collects the edges of the job that an event is about, or of its dataset if it has no job.

    Whatever the event states and these edges cannot hold is noted in `unused`.
    """

    def __init__(self, event: Event, datasets: EventDatasets) -> None:
        self.upstream_jobs: set[str] = set()
        """The names of the jobs that feed the event's job. They are in its namespace."""
        self.unused: set[UnusedLineage] = set()
        self._event = event
        self._datasets = datasets
        self._inputs: dict[DatasetLink, None] = {}
        self._outputs: dict[DatasetLink, None] = {}
        self._columns: list[DraftEdge] = []
        self._column_sources: dict[tuple[str, str], DatasetLink] = {}
        """The datasets that the columnLineage facet names, by their namespace and name."""
        self._stated_inputs: dict[str, set[str]] = {}
        """For each output that a lineage facet describes, the URNs of the inputs that it gives."""
        self._fed_by_job: set[str] = set()
        """The outputs that have the event's own job for a source, and so all of its inputs."""
        self._has_fields: set[str] = set()
        """The outputs whose columns a lineage facet describes."""

    def drafts(self) -> list[DraftEdge]:
        inputs, outputs = (link.end for link in self._inputs), (link.end for link in self._outputs)
        return [*((INPUTS, end) for end in inputs), *((OUTPUTS, end) for end in outputs), *self._columns]

    def read_job(self) -> None:
        event = self._event
        for dataset in event.inputs or ():
            self._inputs[self._datasets.add(dataset, is_input=True)] = None
            if dataset.lineage or dataset.column_lineage:
                self.unused.add(UnusedLineage.ON_INPUT)
        outputs = [(dataset, self._datasets.add(dataset)) for dataset in event.outputs or ()]
        self._outputs.update((link, None) for _, link in outputs)
        for entry in event.lineage_entries:
            self._read_entry(entry)
        self._read_outputs(outputs)
        for job in event.run.upstream_jobs if event.run else ():
            self._add_upstream_job(job.namespace, job.name)
        read = {link.urn for link in self._inputs}
        paired = [stated for output, stated in self._stated_inputs.items() if output not in self._fed_by_job]
        if len(self._outputs) > 1 and any(read - stated for stated in paired):
            self.unused.add(UnusedLineage.TABLE_PAIRS)

    def read_dataset(self, dataset: EventDataset, link: DatasetLink) -> None:
        self._outputs[link] = None
        self._read_outputs([(dataset, link)])

    def _read_outputs(self, outputs: list[tuple[EventDataset, DatasetLink]]) -> None:
        for dataset, link in outputs:
            if dataset.lineage:
                self._read_lineage(dataset.lineage, link)
        for dataset, link in outputs:
            if dataset.column_lineage and link.urn not in self._has_fields:  # the newer facet supersedes it
                self._read_column_lineage(dataset.column_lineage, link)
        listed = {link.urn for link in (*self._inputs, *self._outputs)}
        for spelling, link in self._column_sources.items():
            is_new = link.urn not in listed and not self._datasets.is_listed(*spelling)
            # Beside listed inputs, a name that does not link may well be one of them in another spelling.
            if is_new and (link.result == LINKED or not self._event.inputs):
                self._inputs[link] = None

    def _read_entry(self, entry: LineageEntry) -> None:
        if entry.type == DATASET and entry.namespace and entry.name:
            output = self._datasets.find(entry.namespace, entry.name, is_source=False)
            self._outputs[output] = None
            self._read_lineage(entry, output)
        elif entry.type != JOB:
            self.unused.add(UnusedLineage.UNKNOWN_ENTITY)
        elif self._is_own_job(entry.namespace, entry.name):
            for source in entry.inputs or ():
                self._read_table_source(source, None)
        else:
            self.unused.add(UnusedLineage.OTHER_JOB)

    def _read_lineage(self, facet: DatasetLineage, output: DatasetLink) -> None:
        self._stated_inputs.setdefault(output.urn, set())
        for source in facet.inputs or ():
            self._read_table_source(source, output)
        for name, field in (facet.fields or {}).items():
            self._has_fields.add(output.urn)
            for source in field.inputs or ():
                link = self._read_source(source, output)
                if link and link.urn != output.urn:  # a column made from another of its table is no self-loop
                    self._inputs[link] = None
                if link and name and source.field:
                    self._add_column_edge(
                        _transform(source.transformations), output, name, link, source.field
                    )

    def _read_table_source(self, source: LineageInput, output: DatasetLink | None) -> None:
        if link := self._read_source(source, output):
            self._inputs[link] = None
            if source.field:
                self._add_input_field(link, source.field)

    def _read_source(self, source: LineageInput, output: DatasetLink | None) -> DatasetLink | None:
        """The dataset that feeds `output`, or the job itself if that is None. None for any other source."""
        if source.type == DATASET and source.namespace and source.name:
            link = self._datasets.find(source.namespace, source.name)
            if output:
                self._stated_inputs[output.urn].add(link.urn)
            return link
        if source.type != JOB:
            self.unused.add(UnusedLineage.UNKNOWN_ENTITY)
        elif output is None:
            self._add_upstream_job(source.namespace, source.name)
        elif self._is_own_job(source.namespace, source.name):
            self._fed_by_job.add(output.urn)
        else:
            self.unused.add(UnusedLineage.OTHER_JOB)
        return None

    def _read_column_lineage(self, facet: ColumnLineage, output: DatasetLink) -> None:
        for name, field in (facet.fields or {}).items():
            for source in field.input_fields or ():
                if name and source.field:
                    transform = _transform(source.transformations, field.transformation_type)
                    self._add_column_edge(transform, output, name, self._column_source(source), source.field)
        for source in facet.dataset or ():
            if source.field:
                self._add_input_field(self._column_source(source), source.field)

    def _column_source(self, source: InputField) -> DatasetLink:
        link = self._datasets.find(source.namespace, source.name)
        self._column_sources[source.namespace, source.name] = link
        return link

    def _add_column_edge(
        self, transform: str, output: DatasetLink, name: str, source: DatasetLink, source_name: str
    ) -> None:
        column = self._datasets.column
        self._columns.append(column_edge(transform, column(output, name), column(source, source_name)))

    def _add_input_field(self, link: DatasetLink, name: str) -> None:
        """DataHub has no edge from a column to a whole dataset, but it lists the columns that a job reads."""
        if self._event.job:
            self._columns.append((INPUT_FIELDS, self._datasets.column(link, name)))

    def _add_upstream_job(self, namespace: str | None, name: str | None) -> None:
        """A job's URN holds its orchestrator, which the event tells only for its own namespace."""
        if self._is_own_job(namespace, name):
            return
        if name and self._event.job and namespace == self._event.job.namespace:
            self.upstream_jobs.add(name)
        else:
            self.unused.add(UnusedLineage.OTHER_JOB)

    def _is_own_job(self, namespace: str | None, name: str | None) -> bool:
        job = self._event.job
        return job is not None and (namespace, name) in ((None, None), (job.namespace, job.name))


def _transform(transformations: Iterable[FieldTransformation] | None, default: str | None = None) -> str:
    """The transformOperation of a column edge.

    It is part of the key of a patch, so it is built from the standard's words and never from free text.
    """
    kinds = [":".join(filter(None, (each.type, each.subtype))) for each in transformations or ()]
    words = {kind.upper() for kind in kinds or [default or ""]}
    return ",".join(sorted(filter(_TRANSFORM_WORD.fullmatch, words))[:16]) or "NONE"
