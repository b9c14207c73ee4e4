"""Follows one column through the graph, breadth first."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from typing import Literal, NamedTuple

from more_itertools import map_reduce

from streamheal.columns.graph import WIDE_JOB, ColumnGraph
from streamheal.columns.model import ColumnLink, DatasetColumn
from streamheal.errors import StreamhealError

Direction = Literal["upstream", "downstream"]


class TraceStep(NamedTuple):
    """One link of a trace, from a column already reached (`near`) to the next (`far`)."""

    depth: int
    near: DatasetColumn
    far: DatasetColumn
    link: ColumnLink
    repeat: bool
    """Whether `far` was reached before, by a cycle or another way. It is followed only once."""


@dataclass
class Trace:
    """The result of `columns trace`: every link that was followed from one column."""

    start: DatasetColumn
    direction: Direction
    steps: list[TraceStep] = field(default_factory=list)
    limits: set[str] = field(default_factory=set)
    """The limits that cut it short."""


def trace(graph: ColumnGraph, reference: str, direction: Direction) -> Trace:
    result = Trace(_start(graph, reference), direction)
    links = _Links(graph)
    for step in _walk(links, result.start, direction):
        if step.depth > graph.settings.max_depth or len(result.steps) >= graph.settings.max_results:
            result.limits.add("max_depth" if step.depth > graph.settings.max_depth else "max_results")
            break
        result.steps.append(step)
    result.limits |= links.limits
    return result


class _Links:
    """Gives the links of a column: the declared ones if it has any, and its matches otherwise."""

    def __init__(self, graph: ColumnGraph) -> None:
        self.limits: set[str] = set()
        self._graph = graph
        self._matcher = cache(graph.matcher)
        self._by_upstream = cache(self._index)

    def into(self, column: DatasetColumn) -> list[ColumnLink]:
        declared = self._graph.inbound[column.dataset].declared.get(column.name)
        if declared is not None:
            return [declared[upstream] for upstream in sorted(declared)]
        if column.name not in self._graph.schema(column.dataset).names:
            return []
        matcher = self._matcher(column.dataset)
        links = matcher.match(column.name)
        self.limits |= {WIDE_JOB} if column.dataset in self._graph.wide_outputs else matcher.limits
        return links

    def out_of(self, column: DatasetColumn) -> Iterator[ColumnLink]:
        """The same links as `into` gives, so that the two directions agree."""
        if column.dataset in self._graph.wide_inputs:
            self.limits.add(WIDE_JOB)
        for reader in sorted(self._graph.readers[column.dataset]):
            yield from self._by_upstream(reader).get(column, ())

    def _index(self, reader: str) -> dict[DatasetColumn, list[ColumnLink]]:
        names = {**self._graph.schema(reader).names, **self._graph.inbound[reader].declared}
        links = (link for name in names for link in self.into(DatasetColumn(reader, name)))
        return map_reduce(links, lambda link: link.upstream)


def _walk(links: _Links, start: DatasetColumn, direction: Direction) -> Iterator[TraceStep]:
    queue, seen = [(start, 1)], {start}
    for near, depth in queue:
        for link in links.into(near) if direction == "upstream" else links.out_of(near):
            far = link.upstream if direction == "upstream" else link.downstream
            yield TraceStep(depth, near, far, link, far in seen)
            if far not in seen:
                seen.add(far)
                queue.append((far, depth + 1))


def _start(graph: ColumnGraph, reference: str) -> DatasetColumn:
    """The column must be in a schema, or in declared lineage."""
    column = graph.column(reference)
    if column is None:
        raise StreamhealError(f"{reference!r} is not a field URN")
    known = [*graph.schema(column.dataset).names, *graph.inbound[column.dataset].declared]
    for reader in graph.readers[column.dataset]:
        for links in graph.inbound[reader].declared.values():
            known += [upstream.name for upstream in links if upstream.dataset == column.dataset]
    if column.name in known:
        return column
    if not known:
        raise StreamhealError(f"the catalog has no schema and no column lineage for {column.dataset!r}")
    nearest = get_close_matches(column.name, known, n=1, cutoff=0)[0]
    raise StreamhealError(f"{column.dataset!r} has no column {column.name!r}; the nearest is {nearest!r}")
