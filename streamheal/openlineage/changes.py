"""Decides what some events change: the edges that each job gains and loses, and what each run lists."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from more_itertools import map_reduce
from msgspec.structs import replace

from streamheal.heal import Rewrite
from streamheal.heal.links import (
    INPUTS,
    JOB_LINEAGE,
    OUTPUTS,
    DraftEdge,
    JobLinks,
    Ruled,
    is_table_edge,
    spelling_of,
    tables_of,
)
from streamheal.heal.rewriter import HeldPairs
from streamheal.lineage.edges import Edge
from streamheal.names.urns import field_urn, parse_field
from streamheal.openlineage.lineage import EventLineage, JobState, RunState, run_datasets
from streamheal.resolve.results import REMOVED

DATASET_LINEAGE = "upstreamLineage"
ACTOR = "urn:li:corpuser:datahub"

_RUN_LISTS = {
    INPUTS: ("dataProcessInstanceInput", "inputs"),
    OUTPUTS: ("dataProcessInstanceOutput", "outputs"),
}


@dataclass(frozen=True)
class EarlierEvents:
    """What is known from before these events. By default nothing, as for a file."""

    runs: Mapping[str, RunState] = field(default_factory=dict)
    edges: Callable[[str], dict[DraftEdge, int]] = lambda job: {}
    """The edges that a job was given, each with the time at which it was last named."""
    undone: Callable[[str, str], HeldPairs] = lambda entity, aspect_name: ()
    """The rewrites that `undo` has taken back in one aspect of a job or a dataset."""


@dataclass(frozen=True)
class JobChange:
    """What is to be written to one job, audited, and kept for its later events."""

    job: JobState
    added: set[Edge]
    removed: set[Edge]
    rewrites: list[Rewrite]
    looping: list[Ruled]
    to_remember: dict[DraftEdge, int]
    to_forget: set[DraftEdge]


@dataclass(frozen=True)
class RunChange:
    """What these events say of one run, and by aspect the links that a rule made in it."""

    state: RunState
    rewrites: dict[str, list[Rewrite]]


@dataclass(frozen=True)
class DatasetChange:
    """The edges that dataset events add to one dataset's upstreamLineage, and the rewrites among them."""

    urn: str
    upstreams: dict[str, int]
    """The URN of each upstream dataset, with the time of the latest event that named it."""
    column_edges: set[Edge]
    rewrites: list[Rewrite]


@dataclass(frozen=True)
class EventChanges:
    """The jobs, runs and datasets of some events, ready to be written."""

    jobs: list[JobChange] = field(default_factory=list)
    runs: list[RunChange] = field(default_factory=list)
    datasets: list[DatasetChange] = field(default_factory=list)


def changes_of(
    lineage: EventLineage, past: EarlierEvents | None = None, *, prune: bool = False
) -> EventChanges:
    past, changes = past or EarlierEvents(), EventChanges()
    runs_of = map_reduce(sorted(lineage.runs), lambda urn: lineage.runs[urn].job)
    for urn, job in sorted(lineage.jobs.items()):
        known, undone, runs = past.edges(urn), past.undone(urn, JOB_LINEAGE), runs_of.get(urn, [])
        named = known | {edge: max(time, known.get(edge, 0)) for edge, time in job.edges.items()}
        dropped = _dropped(named, _cutoffs(lineage, past, runs)) if prune else set()
        superseded = _superseded(job, named)
        dropped |= superseded
        kept = [each for each in named if each not in dropped]
        links, earlier = JobLinks(kept, undone), JobLinks(known, undone)
        # What these events drop may be stored from an earlier file.
        stored, wanted = set(map(earlier.edge, {*known, *dropped})), set(map(links.edge, kept))
        current = [each for each in job.edges if each not in dropped]
        removed = stored - wanted
        gone = [Rewrite(edge[0], "", edge[1], "", REMOVED) for edge in sorted(removed) if is_table_edge(edge)]
        # Without `prune`, table edges are remembered only so that a later event cannot close a loop.
        times = {each: named[each] if prune else 0 for each in current if is_table_edge(each)}
        times |= {each: 0 for each in current if prune and not is_table_edge(each)}
        changes.jobs.append(
            JobChange(
                job,
                {*map(links.edge, current), *(wanted - stored)},
                removed,
                [*links.rewrites(current), *gone],
                list(links.looping),
                {each: time for each, time in times.items() if known.get(each) != time},
                dropped & known.keys(),
            )
        )
        changes.runs.extend(_run(lineage.runs[run], lineage.tables[run] - superseded, links) for run in runs)
    for urn, edges in sorted(lineage.datasets.items()):
        changes.datasets.append(_dataset(urn, edges, past.undone(urn, DATASET_LINEAGE)))
    return changes


def upstream_entry(urn: str, time: int) -> dict[str, object]:
    """An entry of `upstreams` in upstreamLineage."""
    return {"auditStamp": {"time": time, "actor": ACTOR}, "dataset": urn, "type": "TRANSFORMED"}


def _dataset(urn: str, edges: Mapping[DraftEdge, int], undone: HeldPairs) -> DatasetChange:
    links = JobLinks(edges, undone)
    decided = {links.edge(draft): edges[draft] for draft in sorted(edges, key=edges.__getitem__)}
    rewrites = [
        replace(each, field="upstreams", merged=each.merged and upstream_entry(each.before, 0))
        if each.field == INPUTS
        else each
        for each in links.rewrites(edges)
    ]
    upstreams = {edge.urn: time for edge, time in decided.items() if edge.field == INPUTS}
    return DatasetChange(urn, upstreams, {edge for edge in decided if edge.downstream}, rewrites)


def _cutoffs(lineage: EventLineage, past: EarlierEvents, runs: Collection[str]) -> dict[str, int]:
    """For inputs and for outputs: when the latest run began that has completed, and has named any."""
    cutoffs = dict.fromkeys(_RUN_LISTS, 0)
    for urn in runs:
        run = past.runs.get(urn, lineage.runs[urn]).plus(lineage.runs[urn])
        sides = {edge[0] for edge in lineage.tables[urn]}
        for side, earlier in ((INPUTS, run.inputs), (OUTPUTS, run.outputs)):
            if run.ending == "COMPLETE" and (earlier or side in sides):
                cutoffs[side] = max(cutoffs[side], run.first)
    return cutoffs


def _dropped(named: Mapping[DraftEdge, int], cutoffs: Mapping[str, int]) -> set[DraftEdge]:
    """The tables that no event has named since the cutoff, and the edges of their columns."""
    tables = {edge: time < cutoffs[str(edge[0])] for edge, time in named.items() if is_table_edge(edge)}
    gone, staying = (
        {tables_of(edge)[0] for edge in tables if tables[edge] == stale} for stale in (True, False)
    )
    gone -= staying
    return {edge for edge in named if tables.get(edge, not gone.isdisjoint(tables_of(edge)))}


def _superseded(job: JobState, named: Collection[DraftEdge]) -> set[DraftEdge]:
    """The job's edges to DBFS paths and unlinked names that now have a dataset, and their column edges."""
    late = {
        (side, urn): (side, job.unlinked[urn])
        for side, urn in (tables_of(edge)[0] for edge in job.edges if is_table_edge(edge))
        if (side, job.unlinked.get(urn, "")) in named
    }
    tables = {tables_of(edge)[0] for edge in job.superseded if is_table_edge(edge) and edge in named}
    tables.update(late.values())
    if not tables:
        return set()
    # Without `prune`, column edges are not remembered, so those of earlier batches are not in `named`.
    earlier = (*named, *job.superseded, *(_as_unlinked(edge, late) for edge in job.edges))
    return {edge for edge in earlier if not tables.isdisjoint(tables_of(edge))}


def _as_unlinked(edge: DraftEdge, late: Mapping[tuple[str, str], tuple[str, str]]) -> DraftEdge:
    """A column's edge as it was written while the tables in `late` did not link."""
    parts = list(edge)
    for place, table in zip((2, 4) if len(edge) > 2 else (1,), tables_of(edge), strict=True):
        if table in late and (column := parse_field(spelling_of(edge[place]))):
            parts[place] = field_urn(late[table][1], column[1])
    return tuple(parts)


def _run(run: RunState, tables: Collection[DraftEdge], links: JobLinks) -> RunChange:
    """Its datasets are spelled as those of its job."""
    by_side = map_reduce(map(links.edge, tables), lambda edge: edge.field, lambda edge: edge.urn)
    state = replace(
        run, inputs=run_datasets(by_side.get(INPUTS, ())), outputs=run_datasets(by_side.get(OUTPUTS, ()))
    )
    rewrites = map_reduce(
        links.rewrites(tables),
        lambda each: _RUN_LISTS[each.field][0],
        lambda each: replace(each, field=_RUN_LISTS[each.field][1], merged=each.merged and each.before),
    )
    return RunChange(state, dict(rewrites))
