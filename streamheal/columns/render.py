"""Writes a trace as a tree, as JSON or as Mermaid. Names are users' text, and stay text in each."""

import json
import re
from collections.abc import Callable, Iterable, Iterator

from more_itertools import map_reduce

from streamheal.columns.graph import MAX_JOB_EDGES, WIDE_JOB, ColumnGraph
from streamheal.columns.model import DECLARED, ColumnLink, DatasetColumn
from streamheal.columns.trace import Trace, TraceStep
from streamheal.names.display import visible
from streamheal.names.urns import parse_dataset

FORMAT_VERSION = 1

_LIMITS = {
    "max_depth": "the lineage goes deeper than --depth or columns.max_depth",
    "max_results": "there are more links than columns.max_results",
    "max_candidates": "a dataset has more upstream columns than columns.max_candidates",
    WIDE_JOB: f"a job's inputs times its outputs pass {MAX_JOB_EDGES:,}, so its outputs are not matched",
    "sql": "some SQL is too large or too deep, or takes longer to parse than columns.sql_seconds",
}
_MAX_REASON = 200
_NOT_PLAIN = re.compile(r"[^\w .,()/-]")


def limit_notes(limits: Iterable[str]) -> list[str]:
    return [f"cut short: {_LIMITS[limit]}" for limit in sorted(limits)]


def as_tree(trace: Trace, graph: ColumnGraph) -> str:
    children = map_reduce(trace.steps, lambda step: step.near)

    def branches(column: DatasetColumn, indent: str) -> Iterator[str]:
        for step in children.get(column, ()):
            last = step is children[column][-1]
            yield f"{indent}{'└── ' if last else '├── '}{_describe(step)}"
            if not step.repeat:
                yield from branches(step.far, indent + ("    " if last else "│   "))

    lines = [_label(trace.start), *branches(trace.start, "")]
    if not trace.steps:
        lines.append(f"no {trace.direction} columns at {graph.settings.confidence} confidence")
    return "".join(f"{visible(line)}\n" for line in (*lines, *limit_notes(trace.limits)))


def as_json(trace: Trace, graph: ColumnGraph) -> str:
    document = {
        "version": FORMAT_VERSION,
        "column": graph.urn(trace.start),
        "direction": trace.direction,
        "confidence": graph.settings.confidence,
        "truncated": bool(trace.limits),
        "limits": sorted(trace.limits),
        "links": [
            {
                "depth": step.depth,
                "upstream": graph.urn(step.link.upstream),
                "downstream": graph.urn(step.link.downstream),
                "strategy": step.link.strategy,
                "score": step.link.score,
                "tied": step.link.tied,
                "explanation": {"reason": step.link.reason, "details": step.link.details},
            }
            for step in trace.steps
        ],
    }
    return json.dumps(document, indent=2) + "\n"


def as_mermaid(trace: Trace, graph: ColumnGraph) -> str:
    columns = dict.fromkeys([trace.start, *(step.far for step in trace.steps)])
    ids = {column: f"c{number}" for number, column in enumerate(columns)}
    lines = [f'{ids[column]}["{_entities(_label(column))}"]' for column in columns]
    for step in trace.steps:
        link = step.link
        arrow = "-->" if link.strategy == DECLARED else "-.->"
        lines.append(f'{ids[link.upstream]} {arrow}|"{_verdict(link)}"| {ids[link.downstream]}')
    lines += [f'note{n}["{_entities(note)}"]' for n, note in enumerate(limit_notes(trace.limits))]
    return "flowchart LR\n" + "".join(f"    {line}\n" for line in lines)


FORMATS: dict[str, Callable[[Trace, ColumnGraph], str]] = {
    "tree": as_tree,
    "json": as_json,
    "mermaid": as_mermaid,
}


def _describe(step: TraceStep) -> str:
    reason = step.link.reason
    reason = reason if len(reason) <= _MAX_REASON else f"{reason[:_MAX_REASON]}..."
    return f"{_label(step.far)}  [{_verdict(step.link)}: {reason}]{' (seen already)' if step.repeat else ''}"


def _verdict(link: ColumnLink) -> str:
    return f"{link.strategy} {link.score:.2f}{', tied' if link.tied else ''}"


def _label(column: DatasetColumn) -> str:
    dataset = parse_dataset(column.dataset)
    if dataset is None:
        return f"{column.name} in {column.dataset}"
    return f"{column.name} in {dataset.name} ({dataset.platform}, {dataset.env})"


def _entities(text: str) -> str:
    return _NOT_PLAIN.sub(lambda match: f"#{ord(match[0])};", visible(text))
