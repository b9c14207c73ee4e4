"""The words and short names that the terminal and the page share."""

import json
import shlex
from urllib.parse import unquote

import msgspec
from msgspec.structs import astuple

from streamheal.analysis.causes import describe
from streamheal.analysis.model import Counts, Related
from streamheal.names.display import counted, decoded, short, visible
from streamheal.reports.model import Fault, HeldUp, Report, Target, Work
from streamheal.reports.owners import MAX_OWNERS

_SETTINGS = {
    "patches": "patches: heal",
    "same_platform": "same_platform: true",
    "downstream": "downstream: true",
    "stubs": "stubs: merge",
}


def subject(target: Target) -> str:
    """A table's URN in a list of columns is malformed too, and its short name would hide why."""
    return visible(target.reference) if target.cause == "malformed" else short(target.reference)


def share(part: int, whole: int) -> str:
    """Never rounds to none or to all."""
    percent = round(100 * part / whole) if whole else 0
    if part and percent == 0:
        return "<1%"
    return ">99%" if part < whole and percent == 100 else f"{percent}%"


def setting(enable: tuple[str, ...]) -> str:
    """What to turn on under `heal`."""
    rules = [name for name in enable if name not in _SETTINGS]
    added = [f"rule{'s' if len(rules) > 1 else ''} {' and '.join(rules)}"] if rules else []
    return ", ".join(added + [_SETTINGS[name] for name in enable if name in _SETTINGS])


def headline(report: Report) -> str:
    edges = report.table_edges.before
    if not edges.total:
        return _references(report.totals)
    verb = "joins" if edges.whole == 1 else "join"
    whole = f"{edges.whole:,} of {counted(edges.total, 'table edge')}"
    return f"{whole} {verb} real datasets ({share(edges.whole, edges.total)})"


def prospect(report: Report) -> str:
    """What the headline would become."""
    before, after, attainable = astuple(report.table_edges)
    if not before.broken:
        return "The others lead to what was never ingested." if before.never_ingested else ""
    text = f"With these settings {after.whole:,} would ({share(after.whole, after.total)})"
    if attainable > after.whole:
        text += f"; `streamheal plan` has evidence for {attainable:,} ({share(attainable, after.total)})"
    return f"{text}."


def _references(totals: Counts) -> str:
    if not totals.checked:
        return "No reference could be checked" if totals.unchecked else "No lineage references were found"
    checked = counted(totals.checked, "checked reference" if totals.unchecked else "reference")
    if not totals.broken:
        return f"Nothing is broken in {checked}"
    verb = "is" if totals.broken == 1 else "are"
    return f"{totals.broken:,} of {checked} {verb} broken ({share(totals.broken, totals.checked)})"


def outlook(report: Report) -> str:
    totals = report.totals
    start = f"{_references(totals)}. " if report.table_edges.before.total else ""
    if not totals.broken:
        return f"{start}{_related(report.related)}".strip()
    more = f", and {report.healable_with_more:,} more with others" if report.healable_with_more else ""
    healed = f"streamheal would heal {totals.healable:,} with these settings{more}."
    return f"{start}{healed} {_related(report.related)}".strip()


def _related(related: Related) -> str:
    totals = related.totals
    if not totals.broken:
        return ""
    more = (
        f", and {related.healable_with_more:,} more with `related: true`"
        if related.healable_with_more
        else ""
    )
    return (
        f"Outside lineage, in queries, foreign keys and the like, {_references(totals)}: "
        f"these settings would heal {totals.healable:,}{more}."
    )


def fault_title(fault: Fault) -> str:
    more = f" and {len(fault.writers) - 1:,} more" if len(fault.writers) > 1 else ""
    causes = ", ".join(describe(cause).title.lower() for cause in fault.causes)
    return f"{visible(decoded(fault.writers[0]))}{more}: {causes}, in {counted(fault.tables, 'table')}"


def work_done(work: Work) -> str:
    tables, columns = counted(work.table_edges, "table edge"), counted(work.column_edges, "column edge")
    return f"streamheal holds up {tables} and {columns}, whose producers still write other names."


def held_up_title(row: HeldUp) -> str:
    rule = f", by {row.source}" if row.source else ""
    return visible(decoded(f"{row.writer}: {describe(row.cause).title.lower()}{rule}"))


def change(report: Report) -> str:
    """Empty without a baseline."""
    if (before := report.baseline) is None:
        return ""
    figures = [f"unresolved references {before.totals.unresolved:,} -> {report.totals.unresolved:,}"]
    if before.table_edges:
        figures.append(
            f"whole table edges {before.table_edges.whole:,} -> {report.table_edges.before.whole:,}"
        )
    breaks = f"{counted(before.new_total, 'new break')}, {before.mended_total:,} gone"
    return f"Since {visible(before.created)}: {breaks}; {', '.join(figures)}."


def owners(report: Report, *names: str) -> str:
    """Of an entity, or of some writers. Empty if DataHub has none."""
    known = report.owners
    urns = [urn for name in names for urn in known.entities.get(name) or known.writers.get(name) or []]
    return ", ".join(
        visible(unquote(urn.split(":", 3)[-1])) for urn in list(dict.fromkeys(urns))[:MAX_OWNERS]
    )


def basis(report: Report) -> str:
    sources = ", ".join(report.sources) if len(report.sources) <= 3 else counted(len(report.sources), "file")
    globs = visible(", ".join((*report.selection.pipelines, *report.selection.entities)))
    return (
        f"{counted(report.aspects, 'lineage aspect')}{globs and f' of {globs}'} from {visible(sources)}, "
        f"against {counted(report.datasets, 'dataset')}"
    )


def warnings(report: Report) -> list[str]:
    unreadable = f"{counted(report.unreadable_aspects, 'aspect')} could not be read; the log says where."
    return [*map(visible, map(decoded, report.notes)), *([unreadable] if report.unreadable_aspects else [])]


def idle_rules(report: Report) -> list[str]:
    """The rules that are off, and would heal nothing even with other settings changed."""
    useful = {name for gain in report.gains if gain.references for name in gain.enable}
    return [name for gain in report.gains for name in gain.enable if name not in useful]


def explain_command(target: Target) -> str:
    """Empty for what `explain` would refuse."""
    return (
        "" if target.cause == "malformed" else f"streamheal explain {shlex.quote(visible(target.reference))}"
    )


def as_json(result: msgspec.Struct) -> str:
    """In ASCII, so that it too is safe to print."""
    return json.dumps(msgspec.to_builtins(result), indent=2) + "\n"
