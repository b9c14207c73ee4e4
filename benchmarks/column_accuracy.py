"""Precision and recall of `columns infer`: hides declared column lineage, and infers it again.

Run it as `python -m benchmarks.column_accuracy [FOLDER]`.
docs/reference/columns.md has the method and the figures.
"""

import argparse
import math
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from streamheal.columns.graph import ColumnGraph
from streamheal.columns.infer import InferSummary, missing_links
from streamheal.columns.matcher import LEVELS, STRATEGIES
from streamheal.columns.metadata import from_files
from streamheal.columns.model import DatasetColumn
from streamheal.columns.sql.process import SqlParser
from streamheal.heal import Healer
from streamheal.settings.columns import ColumnSettings
from streamheal.wire.catalog_files import load_catalog


class LinkInFile(NamedTuple):
    """A link with its file, since each file is a catalog of its own and is judged by itself."""

    file: str
    upstream: DatasetColumn
    downstream: DatasetColumn


class Ratio(NamedTuple):
    """A share of some distinct links."""

    part: int
    whole: int

    @property
    def value(self) -> float:
        return self.part / self.whole if self.whole else math.nan

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.part}/{self.whole})"


@dataclass
class AccuracyResults:
    """The declared and the inferred links of all files."""

    files: int = 0
    declared: set[LinkInFile] = field(default_factory=set)
    reachable: set[LinkInFile] = field(default_factory=set)
    """The declared links that have a table edge, and both their columns in a schema."""
    inferred: dict[str, dict[LinkInFile, str]] = field(default_factory=lambda: defaultdict(dict))
    """For each level, the strategy of each link."""

    def right(self, level: str) -> set[LinkInFile]:
        return self.inferred[level].keys() & self.declared

    def judged(self, level: str) -> set[LinkInFile]:
        """The links into a column whose upstreams are declared."""
        columns = {(pair.file, pair.downstream) for pair in self.declared}
        return {pair for pair in self.inferred[level] if (pair.file, pair.downstream) in columns}

    def precision(self, level: str) -> Ratio:
        """A link that is right in one file and wrong in another counts once as each."""
        right = self.right(level)
        return Ratio(_distinct(right), _distinct(right) + _distinct(self.judged(level) - right))

    def recall(self, level: str) -> Ratio:
        return Ratio(_distinct(self.right(level) & self.reachable), _distinct(self.reachable))


def measure(folder: Path, *, sql: bool = True) -> AccuracyResults:
    results = AccuracyResults()
    with closing(SqlParser(ColumnSettings().sql_seconds)) as parser:
        for path in sorted(folder.rglob("*.json")):
            _measure_file(path, parser, results, sql)
    return results


def _measure_file(path: Path, parser: SqlParser, results: AccuracyResults, sql: bool) -> None:
    metadata, table = from_files([path]), load_catalog([path])
    graph = ColumnGraph(metadata, table, Healer(table), parser, ColumnSettings())
    declared = [
        LinkInFile(str(path), link.upstream, link.downstream)
        for inbound in graph.inbound.values()
        for links in inbound.declared.values()
        for link in links.values()
    ]
    results.files += 1
    results.declared.update(declared)
    results.reachable.update(pair for pair in declared if _is_reachable(graph, pair))
    for stored in metadata.lineage.values():
        stored.edges = {edge: entry for edge, entry in stored.edges.items() if not edge.downstream}
        stored.without_upstream = []
    if not sql:
        metadata.sql = {}
    for level in LEVELS:
        hidden = ColumnGraph(metadata, table, Healer(table), parser, ColumnSettings(confidence=level))
        for links in missing_links(hidden, InferSummary()).values():
            for link in links:
                results.inferred[level][LinkInFile(str(path), link.upstream, link.downstream)] = link.strategy


def _is_reachable(graph: ColumnGraph, pair: LinkInFile) -> bool:
    in_schemas = all(end.name in graph.schema(end.dataset).names for end in (pair.upstream, pair.downstream))
    return in_schemas and pair.upstream.dataset in graph.inbound[pair.downstream.dataset].owners


def _distinct(pairs: Iterable[LinkInFile]) -> int:
    """Connectors' test files repeat each other, so a link counts once however many files have it."""
    return len({(pair.upstream, pair.downstream) for pair in pairs})


def _figures(results: AccuracyResults, level: str) -> dict[str, str]:
    right = results.right(level)
    found, undeclared = _distinct(right), _distinct(results.inferred[level].keys() - right)
    ratios = {
        "Precision, into columns with a declared upstream": results.precision(level),
        "Precision, if every undeclared link is wrong": Ratio(found, found + undeclared),
        "Recall, where the table edge and both columns are in the file": results.recall(level),
        "Recall, of all declared links": Ratio(found, _distinct(results.declared)),
    }
    return {name: str(ratio) for name, ratio in ratios.items()}


def _print(results: AccuracyResults) -> None:
    print(f"{results.files} files\n\n| | {' | '.join(LEVELS)} |\n|---|---|---|---|")
    figures = [_figures(results, level) for level in LEVELS]
    for name in figures[0]:
        print(f"| {name} | {' | '.join(each[name] for each in figures)} |")
    print("\n| Strategy, at low | Inferred | Judged | Right |\n|---|---|---|---|")
    for strategy in STRATEGIES:
        own = {pair for pair, name in results.inferred["low"].items() if name == strategy.name}
        counts = map(_distinct, (own, own & results.judged("low"), own & results.declared))
        print(f"| `{strategy.name}` | {' | '.join(map(str, counts))} |")


def _print_mistakes(results: AccuracyResults, level: str) -> None:
    inferred, judged = results.inferred[level], results.judged(level)
    for pair in sorted((inferred.keys() - results.declared) | (results.reachable - inferred.keys())):
        kind = "wrong" if pair in judged else "unjudged" if pair in inferred else "missed"
        print(kind, inferred.get(pair, ""), Path(pair.file).name, *pair.upstream, *pair.downstream, sep="\t")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    corpus = os.environ.get("STREAMHEAL_CORPUS")
    parser.add_argument("folder", type=Path, nargs="?", default=Path(corpus, "datahub") if corpus else None)
    parser.add_argument("--no-sql", action="store_true", help="hide the SQL too")
    parser.add_argument("--mistakes", choices=LEVELS, help="list where a level differs from what is declared")
    arguments = parser.parse_args()
    if not arguments.folder:
        parser.error("give a folder of DataHub metadata files, or set STREAMHEAL_CORPUS")
    results = measure(arguments.folder, sql=not arguments.no_sql)
    if not results.right("high"):
        parser.error(f"{arguments.folder} has no declared column lineage that can be inferred again")
    _print(results)
    if arguments.mistakes:
        _print_mistakes(results, arguments.mistakes)


if __name__ == "__main__":
    main()
