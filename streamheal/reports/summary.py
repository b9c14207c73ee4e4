"""A report's opening: how much is broken, how much a plan mends, and what to run next."""

import shlex
from collections.abc import Sequence

from streamheal.analysis.causes import NEVER_INGESTED
from streamheal.analysis.model import EdgeCounts
from streamheal.names.display import counted, visible
from streamheal.reports.display import references_sentence, share
from streamheal.reports.model import LineageReport


def headline(report: LineageReport) -> str:
    """How much is broken today, in one sentence without a full stop."""
    tables, columns = report.today.table_edges, report.today.column_edges
    if not (tables.total or columns.total):
        return references_sentence(report.totals)
    if not (tables.broken or columns.broken):
        verb = "joins" if tables.whole == 1 else "join"
        text = f"{tables.whole:,} of {counted(tables.total, 'table edge')} {verb} real datasets"
        is_sound = not (report.erased.edges or report.entity_references.unresolved or _unresolved(report))
        return f"{text}, and none is broken" if is_sound else text
    verb = "is" if tables.broken == 1 else "are"
    text = f"{tables.broken:,} of {counted(tables.total, 'table edge')} {verb} broken"
    text += f" ({share(tables.broken, tables.total)})" if tables.broken else ""
    return (
        f"{text}, and {columns.broken:,} of {counted(columns.total, 'column edge')}"
        if columns.total
        else text
    )


def lead(report: LineageReport) -> list[str]:
    """The sentences that follow the headline."""
    sentences = (_mending, _left_over, _outside_edges, _entity_references, _erased, _healed_so_far)
    return [line for sentence in sentences for line in sentence(report).splitlines()]


def next_command(report: LineageReport, sources: Sequence[str], *, is_live: bool) -> str | None:
    """The command that takes the user a step further. `sources` are the arguments that name the inputs."""
    today, counts = report.today, (report.table_edges, report.column_edges)
    by_settings = _gain(report, today.table_edges, today.column_edges)
    has_more = any(each.attainable > each.after.whole or each.after.undecided for each in counts)
    if has_more or report.entity_references.mendable or (any(by_settings) and not report.has_settings):
        words = ["plan", *sources, "-o", "plan.yaml"]
    elif any(by_settings) and is_live:
        words = ["repair", "scan", *sources]
    elif any(by_settings):
        return None  # `heal` takes each file that is to be healed, which only the user knows
    elif worst := next((row for row in report.unresolved.rows if row.cause != "malformed"), None):
        options = sources[
            next((at for at, word in enumerate(sources) if word.startswith("--")), len(sources)) :
        ]
        words = ["explain", worst.reference, *options]
    else:
        return None
    return f"streamheal {shlex.join(map(visible, words))}"


def _gain(report: LineageReport, tables: EdgeCounts, columns: EdgeCounts) -> tuple[int, int]:
    """How many more table edges and column edges than these would be whole under the settings."""
    return (
        max(report.table_edges.after.whole - tables.whole, 0),
        max(report.column_edges.after.whole - columns.whole, 0),
    )


def _edges(tables: int, columns: int) -> str:
    counts = [counted(n, f"{kind} edge") for n, kind in ((tables, "table"), (columns, "column")) if n]
    return " and ".join(counts)


def _mending(report: LineageReport) -> str:
    tables, columns = report.today.table_edges, report.today.column_edges
    by_settings = _gain(report, tables, columns) if report.has_settings else (0, 0)
    by_plan = tables.mendable, columns.mendable
    sentences = [f"Your settings mend {_edges(*by_settings)}."] if any(by_settings) else []
    if any(plan > settings for plan, settings in zip(by_plan, by_settings, strict=True)):
        sentences.append(f"A plan mends {_edges(*by_plan)}{' in all' if sentences else ''}.")
    return " ".join(sentences)


def _left_over(report: LineageReport) -> str:
    tables, columns = report.today.table_edges, report.today.column_edges
    kinds = {
        "Left for you to decide": (tables.undecided, columns.undecided),
        "To a deleted table, a missing column or an invalid URN": (tables.stale, columns.stale),
        "Not counted as broken, since an end was never ingested": (tables.never_ingested, 0),
    }
    return "\n".join(f"{title}: {_edges(*counts)}." for title, counts in kinds.items() if any(counts))


def _unresolved(report: LineageReport) -> int:
    """The unresolved references to datasets and columns, but for those that were never ingested."""
    unresolved = sum(each.unresolved for each in report.causes if each.name not in NEVER_INGESTED)
    return max(unresolved - report.entity_references.unresolved, 0)


def _outside_edges(report: LineageReport) -> str:
    """A reference can be broken where no edge is, as a chart's input field or a run's input can."""
    tables, columns, n = report.today.table_edges, report.today.column_edges, _unresolved(report)
    if tables.broken or columns.broken or not (n and tables.total):
        return ""
    return f"{counted(n, 'reference')} {'is' if n == 1 else 'are'} broken all the same; --details lists them."


def _entity_references(report: LineageReport) -> str:
    if not (n := report.entity_references.unresolved):
        return ""
    text = f"{counted(n, 'reference')} to a job, a chart or a dashboard {'is' if n == 1 else 'are'} broken"
    mendable = report.entity_references.mendable
    return f"{text}, and a plan mends {mendable:,}." if mendable else f"{text}."


def _erased(report: LineageReport) -> str:
    n = report.erased.edges
    return f"{counted(n, 'edge')} {'was' if n == 1 else 'were'} erased by another writer." if n else ""


def _healed_so_far(report: LineageReport) -> str:
    healed = report.today.healed_table_edges, report.today.healed_column_edges
    return f"Whole only through streamheal's rewrites: {_edges(*healed)}." if any(healed) else ""


def since_baseline(report: LineageReport) -> str:
    """Empty without a baseline."""
    if (before := report.baseline) is None:
        return ""
    figures = [f"unresolved references {before.totals.unresolved:,} -> {report.totals.unresolved:,}"]
    if before.table_edges:
        figures.append(
            f"whole table edges {before.table_edges.whole:,} -> {report.today.table_edges.whole:,}"
        )
    breaks = f"{counted(before.new_total, 'new break')}, {before.mended_total:,} gone"
    return f"Since {visible(before.created)}: {breaks}; {', '.join(figures)}."
