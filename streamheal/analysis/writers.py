"""Who wrote a reference, in terms that a rewrite can be limited to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple

from streamheal.lineage.proposal import Proposal
from streamheal.names.literals import literal_glob
from streamheal.names.platforms import BI_TOOLS
from streamheal.names.urns import DATASET_PREFIX, parse_dataset

GENERATED_RUN = re.compile(r"([\w.-]{1,100}?)-\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d.*")
"""The id that DataHub gives a run without one. It starts with the type of the source."""

_JOB = re.compile(r"urn:li:dataJob:\(urn:li:dataFlow:\(([^,]+),(.+?),([^,()]+)\),", re.DOTALL)
_OF_A_TOOL = re.compile(r"urn:li:(?:chart|dashboard):\(([^,]+),")
_NO_RUN = frozenset({"", "no-run-id-provided"})
_FIRST_PART = re.compile(r"[^./]+[./]")


class Writer(NamedTuple):
    """A pipeline or, where records name none, the entities of one flow, tool, or platform and prefix."""

    name: str
    pipeline: str = ""
    """A glob for its pipelineName."""
    entities: tuple[str, ...] = ()
    """Globs for the entities that hold its references."""
    family: str = ""
    """A glob for those of all writers of its kind, such as every Airflow flow."""
    run: str = ""
    """The runId that it was seen in. A rule cannot be limited to that, since each run has a new one."""
    is_flow: bool = False

    @property
    def recipe(self) -> str:
        """What it shares with the other writers that one configuration governs."""
        return self.pipeline or self.run or self.name


class FlowName(NamedTuple):
    """The parts of a flow's URN."""

    tool: str
    name: str
    cluster: str


RUNS = Writer("job runs", entities=("urn:li:dataProcessInstance:*",))
"""A run's URN does not say whose it is, so this stands for many writers at once."""


def is_job(urn: str) -> bool:
    return urn.startswith("urn:li:dataJob:")


def flow_of(job: str) -> FlowName:
    """Its parts are empty for a URN that is not well formed."""
    found = _JOB.match(job)
    return FlowName(*found.groups()) if found else FlowName("", "", "")


class WritersByRun:
    """Joins and parts the writers that have no pipelineName, by their runIds.

    One dbt run writes on dbt nodes and on warehouse tables, and is one writer. Two Tableau runs are two. A
    flow stays a writer of its own, because the flows of one run often have a connection each.
    """

    def __init__(self, writes: Iterable[tuple[Writer, str, str, str]]) -> None:
        """Each write is its writer as `writer_of` gives it, its runId, its connector and its entity."""
        first_entity: dict[str, str] = {}
        telling: set[str] = set()
        # What a writer's entities start with in each run. The flag sorts the connector's own first.
        seen: dict[str, dict[tuple[bool, Writer], str]] = defaultdict(dict)
        for writer, run, connector, entity in writes:
            if run not in _NO_RUN and not writer.pipeline and writer != RUNS:
                key = not writer.name.startswith(connector), writer
                if not entity.startswith(start := seen[run].setdefault(key, entity)):
                    seen[run][key] = commonprefix([start, entity])  # noqa: RUF071
                if first_entity.setdefault(run, entity) != entity:  # some scripts give each write a new runId
                    telling.add(run)
        self._flows: dict[Writer, Writer] = {}
        self._runs: dict[str, Writer] = {}
        starts = {}
        for run in sorted(telling):
            keys = sorted(seen[run])
            self._flows |= {each: each._replace(run=run) for _, each in keys if each.is_flow}
            if others := [key for key in keys if not key[1].is_flow]:
                entities = tuple(sorted({glob for _, each in others for glob in each.entities}))
                self._runs[run], starts[run] = (
                    Writer(others[0][1].name, "", entities, run=run),
                    seen[run][others[0]],
                )
        namesakes = Counter(each.name for each in self._runs.values())
        for run, writer in self._runs.items():
            if namesakes[writer.name] > 1:
                self._runs[run] = writer._replace(name=_longer_name(writer.name, starts[run]))

    def joined(self, writer: Writer, run: str | None) -> Writer:
        if writer.is_flow:
            return self._flows.get(writer, writer)
        return writer if writer.pipeline or writer == RUNS else self._runs.get(run or "", writer)


def _longer_name(name: str, start: str) -> str:
    """`dbt:dw.sales.*` in place of `dbt:dw.*`, for a run whose entities all start with that schema."""
    platform, _, prefix = start.removeprefix(DATASET_PREFIX).partition(",")
    prefix = prefix.partition(",")[0].rpartition(".")[0]
    return (
        f"{platform}:{prefix}.*{name.partition('*')[2]}"
        if start.startswith(DATASET_PREFIX) and prefix
        else name
    )


def writer_of(proposal: Proposal) -> Writer:
    """As far as this one write tells. `Estate.writer_of` knows the runs too."""
    entity = proposal.entity
    if pipeline := proposal.pipeline:
        return _pipeline(pipeline)
    if job := _JOB.match(entity):
        return _flow(*job.groups())
    if tool := _OF_A_TOOL.match(entity):
        return _tool(tool[1])
    if dataset := parse_dataset(entity):
        first = _FIRST_PART.match(dataset.name)
        if dataset.platform in BI_TOOLS:
            return _tool(dataset.platform)
        return _datasets(dataset.platform, first[0] if first else "", dataset.env)
    if proposal.entity_type == "dataProcessInstance":
        return RUNS
    return Writer(f"{proposal.entity_type} entities", "", (f"urn:li:{proposal.entity_type}:*",))


def connector_of(proposal: Proposal) -> str:
    """The type of the source that wrote it, as far as its run or its entity tells."""
    if run := GENERATED_RUN.fullmatch(proposal.run or ""):
        return run[1]
    if tool := _JOB.match(proposal.entity) or _OF_A_TOOL.match(proposal.entity):
        return tool[1]
    dataset = parse_dataset(proposal.entity)
    return dataset.platform if dataset and dataset.platform in BI_TOOLS | {"dbt"} else ""


@lru_cache(10_000)
def _pipeline(name: str) -> Writer:
    return Writer(name, literal_glob(name))


@lru_cache(10_000)
def _flow(tool: str, name: str, cluster: str) -> Writer:
    family = f"urn:li:dataJob:(urn:li:dataFlow:({tool},"
    jobs = literal_glob(f"{family}{name},{cluster}),")
    return Writer(
        f"{tool} flow {name} ({cluster})", "", (f"{jobs}*",), f"{literal_glob(family)}*", is_flow=True
    )


@lru_cache(100)
def _tool(tool: str) -> Writer:
    starts = ("urn:li:chart:(", "urn:li:dashboard:(", DATASET_PREFIX)
    return Writer(tool, "", tuple(f"{start}{literal_glob(tool)},*" for start in starts))


@lru_cache(10_000)
def _datasets(platform: str, prefix: str, env: str) -> Writer:
    start, end = literal_glob(f"{DATASET_PREFIX}{platform},"), literal_glob(f",{env})")
    name = f"{platform}:{prefix}*" + ("" if env == "PROD" else f" ({env})")
    return Writer(name, "", (f"{start}{literal_glob(prefix)}*{end}",), f"{start}*{end}")
