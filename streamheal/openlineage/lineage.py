"""What events say of jobs and runs, in DataHub's names. It adds up in any order, and with repeats."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct

from streamheal.heal.links import DraftEdge, End, is_table_edge, urn_of

MAX_RUN_DATASETS = 500
"""On each side of a run, whose lists are written whole. A job's lineage has no such limit."""

LINKED = "linked"

Ending = Literal["COMPLETE", "ABORT", "FAIL"]
_GRAVITY = (None, "COMPLETE", "ABORT", "FAIL")

Value = TypeVar("Value")


class UnusedLineage(StrEnum):
    """Why some of the lineage that an event states is not written. The value is a metric's label."""

    OTHER_JOB = "other_job"
    TABLE_PAIRS = "table_pairs"
    UNKNOWN_ENTITY = "unknown_entity"
    ON_INPUT = "on_input"
    DATASET_NOT_LINKED = "dataset_not_linked"
    SQL_ONLY = "sql_only"
    EXTRACTION_ERROR = "extraction_error"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    UnusedLineage.OTHER_JOB: "an edge belongs to another job, or comes from a job in another namespace",
    UnusedLineage.TABLE_PAIRS: "it pairs inputs with outputs, but DataHub joins all of a job's datasets",
    UnusedLineage.UNKNOWN_ENTITY: "its lineage facet names something that is neither a dataset nor a job",
    UnusedLineage.ON_INPUT: "an input has a lineage or columnLineage facet, which is read only on outputs",
    UnusedLineage.DATASET_NOT_LINKED: "the dataset whose upstreams it gives is not linked",
    UnusedLineage.SQL_ONLY: "it has SQL but names no dataset, and the SQL is not parsed",
    UnusedLineage.EXTRACTION_ERROR: "its producer reports that it could not extract all of the lineage",
}


class DatasetLink(NamedTuple):
    """The URN that one of an event's datasets was linked to, or why it was not."""

    label: str
    """How the event named it, without credentials."""
    end: End
    result: str
    """LINKED, or why not. It comes from a bounded set."""
    unlinked: str | None = None
    """The other URN that it had before the catalog had it, if that is a mere spelling of this one."""

    @property
    def urn(self) -> str:
        return urn_of(self.end)


@dataclass(slots=True)
class JobState:
    """What events have said of one job: its names, and the datasets and columns that it joins."""

    urn: str
    flow: str
    name: str
    flow_name: str
    orchestrator: str
    description: tuple[int, str] | None = None
    """With its time, since the newest wins."""
    edges: dict[DraftEdge, int] = field(default_factory=dict)
    """Each with the time of the latest event that named it."""
    upstream_jobs: set[str] = field(default_factory=set)
    superseded: set[DraftEdge] = field(default_factory=set)
    """The edges to DBFS paths that mount points have since turned into storage paths."""
    unlinked: dict[str, str] = field(default_factory=dict)
    """By a linked dataset's URN, the other URN that an earlier event may have given it."""


class DatasetEdges(NamedTuple):
    """The upstreams that a dataset event gives its dataset, as the edges of a job with that one output."""

    urn: str
    edges: dict[DraftEdge, int]
    """Each with the time of the event."""


class RunState(Struct, frozen=True, omit_defaults=True):
    """What events have said of one run. Times are in epoch milliseconds."""

    urn: str
    job: str
    first: int
    """The time of its earliest event."""
    parent: str | None = None
    started: int | None = None
    """The time of its earliest START or RUNNING."""
    shown: int | None = None
    """The latest time at which DataHub may have been told that it is running."""
    ended: int | None = None
    ending: Ending | None = None
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()

    def plus(self, other: "RunState") -> "RunState":
        """Commutative, associative and idempotent. Of two endings the graver one stands."""
        return RunState(
            self.urn,
            min(self.job, other.job),
            min(self.first, other.first),
            min(_known(self.parent, other.parent), default=None),
            min(_known(self.started, other.started), default=None),
            max(_known(self.shown, other.shown), default=None),
            max(_known(self.ended, other.ended), default=None),
            max(self.ending, other.ending, key=_GRAVITY.index),
            run_datasets(self.inputs + other.inputs),
            run_datasets(self.outputs + other.outputs),
        )


class ConvertedEvent(NamedTuple):
    """One event in DataHub's names. A job event has no run, and a dataset event has no job either."""

    job: JobState | None = None
    run: RunState | None = None
    """Without its inputs and outputs, which are those of `job`."""
    links: Sequence[DatasetLink] = ()
    dataset: DatasetEdges | None = None
    unused: Set[UnusedLineage] = frozenset()

    @property
    def is_ignored(self) -> bool:
        """Whether nothing is written for it."""
        return self.job is None and self.dataset is None


@dataclass(slots=True)
class EventLineage:
    """The jobs, runs and datasets of some events, added up, by URN."""

    jobs: dict[str, JobState] = field(default_factory=dict)
    runs: dict[str, RunState] = field(default_factory=dict)
    tables: dict[str, set[DraftEdge]] = field(default_factory=dict)
    """The inputs and outputs of each run."""
    datasets: dict[str, dict[DraftEdge, int]] = field(default_factory=dict)

    def add(self, converted: ConvertedEvent) -> None:
        if converted.dataset:
            _keep_latest(self.datasets.setdefault(converted.dataset.urn, {}), converted.dataset.edges)
        if (new := converted.job) is None:
            return
        if run := converted.run:
            self.runs[run.urn] = self.runs.get(run.urn, run).plus(run)
            self.tables.setdefault(run.urn, set()).update(filter(is_table_edge, new.edges))
        job = self.jobs.setdefault(new.urn, new)
        job.description = max(filter(None, (job.description, new.description)), default=None)
        job.upstream_jobs |= new.upstream_jobs
        job.superseded |= new.superseded
        job.unlinked |= new.unlinked
        _keep_latest(job.edges, new.edges)


def _keep_latest(edges: dict[DraftEdge, int], more: dict[DraftEdge, int]) -> None:
    edges.update({edge: max(time, edges.get(edge, time)) for edge, time in more.items()})


def run_datasets(urns: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(urns))[:MAX_RUN_DATASETS])


def _known(*values: Value | None) -> list[Value]:
    return [value for value in values if value is not None]
