"""Compares a report with an earlier one, so that a gate can fail on new breaks alone."""

import json
from collections import Counter
from pathlib import Path

import msgspec
from msgspec import Struct

from streamheal.analysis.model import JSON_VERSION, BeforeAndAfter, GraphHealth, ReferenceCounts
from streamheal.errors import SettingsError
from streamheal.reports.model import BaselineChange, LineageReport, NewBreak, ReportFilter


class Baseline(Struct, frozen=True):
    """The members of an earlier report that a comparison needs."""

    version: int
    created: str
    totals: ReferenceCounts
    unreadable_aspects: int
    all_unresolved: dict[str, int]
    table_edges: BeforeAndAfter
    selection: ReportFilter = ReportFilter()
    today: GraphHealth | None = None


def read_baseline(path: Path) -> Baseline:
    """Raises SettingsError, with the cause, for anything but a report that lists every break."""
    try:
        baseline = msgspec.convert(json.loads(path.read_bytes()), Baseline)
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        message = f"{path} is not what `streamheal report --json` writes: {error}. Write the baseline again"
        raise SettingsError(message) from None
    if baseline.version != JSON_VERSION:
        raise SettingsError(
            f"{path} is a report of version {baseline.version}, and this reads {JSON_VERSION}"
        )
    return baseline


def compare(report: LineageReport, baseline: Baseline, top: int | None) -> BaselineChange:
    """A break is new if more entities hold its reference than did before."""
    before, now = Counter(baseline.all_unresolved), report.all_unresolved
    new = [NewBreak(name, before[name], n) for name, n in now.items() if n > before[name]]
    new.sort(key=lambda each: (each.before - each.entities, each.reference))
    mended = sorted(before.keys() - now.keys(), key=lambda name: (-before[name], name))
    return BaselineChange(
        baseline.created,
        baseline.totals,
        baseline.today.table_edges if baseline.today else baseline.table_edges.before,
        baseline.unreadable_aspects,
        len(new),
        new[:top],
        len(mended),
        mended[:top],
    )


def doubts(baseline: Baseline, selection: ReportFilter) -> list[str]:
    """Why the two reports may differ though the lineage does not."""
    return [] if baseline.selection == selection else ["The baseline had another --pipeline or --entity."]
