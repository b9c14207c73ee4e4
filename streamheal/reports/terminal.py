"""Reports for a terminal. Names are never read as markup, and never cut to fit."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.style import Style
from rich.table import Table
from rich.text import Text

from streamheal.analysis.causes import describe
from streamheal.analysis.model import ReferenceCounts, Status
from streamheal.analysis.remedies import settings_text
from streamheal.names.display import counted, decoded, short, visible
from streamheal.reports import display, summary
from streamheal.reports.model import (
    BaselineChange,
    Erasures,
    Fault,
    HeldUp,
    LineageReport,
    Ranking,
    Target,
    TargetList,
    Work,
)

_WORST_FIRST = (Status.UNRESOLVED, Status.HEALABLE, Status.EXACT, Status.UNCHECKED)

_PLAIN_WIDTH = 160
_MAX_ERASED_EDGES = 5

Cells = Sequence[RenderableType]


def console_for(out: TextIO, *, shown: bool) -> Console:
    """`shown` says that `out` ends up on standard output. Only a terminal there gets colour and its width."""
    screen = Console()
    if shown and screen.is_terminal:
        return Console(file=out, force_terminal=True, width=screen.width)
    return Console(file=out, force_terminal=False, width=_PLAIN_WIDTH)


def print_report(report: LineageReport, console: Console, *, details: bool) -> None:
    """Prints the summary, the writers and the dashboards. With `details`, the other tables follow."""
    _print_summary(console, report)
    if report.baseline:
        _print_change(console, report.baseline)
    _print_faults(console, report)
    _print_erasures(console, report.erased)
    _print_dashboards(console, report)
    if report.work and report.work.unused_rules:
        console.print(Text("\nRules that no producer needs any more:", "bold"))
        for name in report.work.unused_rules:
            console.print(Text(f"  {visible(decoded(name))}"), soft_wrap=True)
    if details:
        _print_details(console, report)
    more = "" if details else " --details lists the causes and the broken references."
    console.print(Text(f"\nRead {display.basis(report)}.{more}", "dim"))


def _print_summary(console: Console, report: LineageReport) -> None:
    is_broken = report.today.table_edges.broken or report.today.column_edges.broken
    console.print(Text(f"{summary.headline(report)}.", "bold red" if is_broken else "bold"))
    for line in filter(None, [*summary.lead(report), summary.since_baseline(report)]):
        console.print(Text(line))
    for warning in display.warnings(report):
        console.print(Text(warning, "yellow"))
    if report.next_command:
        console.print(Text.assemble(("Next: ", "bold"), report.next_command), soft_wrap=True)


def _print_details(console: Console, report: LineageReport) -> None:
    totals = report.totals
    if report.work:
        _print_work(console, report, report.work)
    console.print(Text(f"\n{display.references_summary(report)}"))
    _print_causes(console, report.causes)
    _print_ranking(console, "Platform referred to", report.platforms, _plain)
    _print_ranking(console, "Pipeline", report.pipelines, _plain)
    _print_ranking(console, "Entity", report.entities, partial(_entity, report))
    _print_targets(console, "Unresolved", report.unresolved)
    _print_targets(console, "Healed by the settings", report.healable)
    gains = [
        (
            f"{gain.references:,}",
            Text(f"{settings_text(gain.enable)}\n", "bold") + _change(gain.before, gain.after),
        )
        for gain in report.gains
        if gain.before and gain.after
    ]
    print_table(console, {"Refs": True, "Would be healed with more turned on, under heal": False}, gains)
    if totals.checked and (idle := display.idle_rules(report)):
        console.print(Text(f"\nRules that are off and would heal nothing: {', '.join(idle)}"))
    if command := next(filter(None, map(display.explain_command, report.unresolved.rows)), None):
        console.print("\nTo look closer at one, with the same --catalog or --config:", highlight=False)
        console.print(Text(f"  {command}"), soft_wrap=True)


def _print_change(console: Console, change: BaselineChange) -> None:
    new = [(f"{each.entities - each.before:,}", Text(short(each.reference), "red")) for each in change.new]
    print_table(console, {"More entities": True, "New break": False}, new, change.new_total)
    mended = [(Text(short(each), "green"),) for each in change.mended]
    print_table(console, {"No longer unresolved": False}, mended, change.mended_total)


def _print_work(console: Console, report: LineageReport, work: Work) -> None:
    rows = [
        (
            f"{row.table_edges:,}",
            f"{row.column_edges:,}",
            _mistake(display.held_up_title(row), row, display.owners(report, row.writer)),
        )
        for row in work.rows
    ]
    headings = {
        "Tables": True,
        "Columns": True,
        "Edges that depend on streamheal's rewrites, and the fix at the source": False,
    }
    print_table(console, headings, rows, work.total)


def _print_erasures(console: Console, erased: Erasures) -> None:
    rows = []
    for row in erased.rows:
        text = Text(display.erasure_title(row), "bold")
        for start, end in row.edges[:_MAX_ERASED_EDGES]:
            text.append(f"\n  {short(start)} -> {short(end)}", "not bold")
        if (more := len(row.edges) - _MAX_ERASED_EDGES) > 0:
            text.append(f"\n  and {more:,} more; see --json", "not bold dim")
        rows.append((f"{len(row.edges):,}", text))
    print_table(console, {"Edges": True, "Erased by another writer": False}, rows, erased.total)
    if rows:
        console.print(Text(display.ERASURE_FIX, "dim"))


def _mistake(title: str, row: Fault | HeldUp, owners: str) -> Text:
    return Text.assemble(
        (title, "bold"),
        f"\n  {short(row.before)}",
        (f" -> {short(row.after)}", "cyan"),
        (f"\n  Fix: {visible(decoded(row.fix))}.", "dim"),
        owners and f"\n  Owners: {owners}",
    )


def _entity(report: LineageReport, urn: str, title: str | None = None) -> Text:
    """The entity's title, if it has one, and its short name. A terminal that knows links makes it a link."""
    owners = display.owners(report, urn)
    return Text.assemble(
        (visible(title) if title else short(urn), Style(link=report.links.get(urn))),
        (f"  {short(urn)}" if title else "", "dim"),
        (owners and f"  ({owners})", "dim"),
    )


def _plain(name: str) -> Text:
    return Text(visible(name))


def _print_faults(console: Console, report: LineageReport) -> None:
    faults = report.writers
    rows = [
        (
            f"{each.references:,}",
            _mistake(display.fault_title(each), each, display.owners(report, *each.writers)),
        )
        for each in faults.rows
    ]
    print_table(console, {"References": True, "Writer, and the fix at the source": False}, rows, faults.total)


def _print_dashboards(console: Console, report: LineageReport) -> None:
    dashboards = report.dashboards
    rows = [
        (f"{each.lost:,} of {each.tables:,}", f"{each.mendable:,}", _entity(report, each.urn, each.title))
        for each in dashboards.rows
    ]
    print_table(
        console,
        {"Upstream tables missing": True, "Mendable": True, "Dashboard": False},
        rows,
        dashboards.total,
    )


def _print_causes(console: Console, causes: Iterable[ReferenceCounts]) -> None:
    statuses = [status for status in _WORST_FIRST if status is not Status.EXACT]
    rows = []
    for counts in causes:
        title, advice = describe(counts.name)
        words = Group(Text(title), Padding(Text(advice, "dim"), (0, 0, 0, 2))) if advice else Text(title)
        rows.append((*_numbers(counts, statuses), words))
    print_table(console, {**{status.title(): True for status in statuses}, "Cause": False}, rows)


def _print_ranking(console: Console, title: str, ranking: Ranking, name: Callable[[str], Text]) -> None:
    rows = [(*_numbers(counts, _WORST_FIRST), name(counts.name)) for counts in ranking.rows]
    headings = {**{status.title(): True for status in _WORST_FIRST}, title: False}
    print_table(console, headings, rows, ranking.total)


def _print_targets(console: Console, title: str, targets: TargetList) -> None:
    rows = [(f"{target.references:,}", _target(target)) for target in targets.rows]
    print_table(console, {"Refs": True, title: False}, rows, targets.total)


def _target(target: Target) -> Text:
    text = Text(display.subject(target))
    if target.healed:
        text = _change(target.reference, target.healed)
    if target.enable:
        text.append(f"  (with {settings_text(target.enable)})", "dim")
    for miss in target.near_misses:
        text.append(f"\n  near {short(miss.urn)}", "yellow")
        text.append(f"  ({describe(miss.kind).title.lower()})", "dim")
    if not target.healed and not target.near_misses:
        text.append(f"\n  {describe(target.cause).title}", "dim")
    return text


def _change(before: str, after: str) -> Text:
    return Text.assemble(short(before), (f"\n  -> {short(after)}", "cyan"))


def _numbers(counts: ReferenceCounts, statuses: Iterable[Status]) -> list[Text]:
    return [
        Text(f"{n:,}", status.colour) if (n := getattr(counts, status)) else Text("-", "dim")
        for status in statuses
    ]


def print_table(console: Console, is_number: dict[str, bool], rows: Sequence[Cells], total: int = 0) -> None:
    if not rows:
        return
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading, number in is_number.items():
        table.add_column(heading, justify="right" if number else "left", no_wrap=number, overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print()
    for segments in console.render_lines(table, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()  # a table pads its last column
        console.print(line, soft_wrap=True)
    if total > len(rows):
        console.print(Text(f"and {counted(total - len(rows), 'more row')}; see --top", "dim"))
