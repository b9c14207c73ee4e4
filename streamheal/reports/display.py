"""The words and short names that the terminal and the page share below their opening sentences."""

import json
import shlex
from urllib.parse import unquote

import msgspec

from streamheal.analysis.causes import describe
from streamheal.analysis.model import Erasure, ReferenceCounts
from streamheal.names.display import counted, decoded, short, visible
from streamheal.reports.model import Fault, HeldUp, LineageReport, Target
from streamheal.reports.owners import MAX_OWNERS


def subject(target: Target) -> str:
    """A table's URN in a list of columns is malformed too, and its short name would hide why."""
    return visible(target.reference) if target.cause == "malformed" else short(target.reference)


def share(part: int, whole: int) -> str:
    """Never rounds to none or to all."""
    percent = round(100 * part / whole) if whole else 0
    if part and percent == 0:
        return "<1%"
    return ">99%" if part < whole and percent == 100 else f"{percent}%"


def references_sentence(totals: ReferenceCounts) -> str:
    if not totals.checked:
        return "No reference could be checked" if totals.unchecked else "No lineage references were found"
    checked = counted(totals.checked, "checked reference" if totals.unchecked else "reference")
    if not totals.broken:
        return f"Nothing is broken in {checked}"
    verb = "is" if totals.broken == 1 else "are"
    return f"{totals.broken:,} of {checked} {verb} broken ({share(totals.broken, totals.checked)})"


def references_summary(report: LineageReport) -> str:
    """How many single references are broken, and how many of them the settings heal."""
    settings = "your settings" if report.has_settings else "the default settings"
    totals, related = report.totals, report.related
    sentences = [f"{references_sentence(totals)}."]
    if totals.broken:
        more = f", and {report.healable_with_more:,} more with others" if report.healable_with_more else ""
        sentences.append(f"streamheal heals {totals.healable:,} with {settings}{more}.")
    if related.totals.broken:
        more = f", and {n:,} more with `related: true`" if (n := related.healable_with_more) else ""
        sentences.append(
            f"Outside lineage, in queries, foreign keys and the like, {references_sentence(related.totals)}: "
            f"{settings} heal {related.totals.healable:,}{more}."
        )
    return " ".join(sentences)


def erasure_title(erasure: Erasure) -> str:
    erased = f"{erasure.erased_by} erased what {erasure.writer} wrote"
    return f"{visible(erased)} in {erasure.aspect} of {short(erasure.entity)}"


ERASURE_FIX = (
    "Fix: let both writers send patches, with `incremental_lineage: true` where the connector has it, "
    "or let only one write this lineage."
)


def fault_title(fault: Fault) -> str:
    more = f" and {len(fault.writers) - 1:,} more" if len(fault.writers) > 1 else ""
    causes = ", ".join(describe(cause).title.lower() for cause in fault.causes)
    return f"{visible(decoded(fault.writers[0]))}{more}: {causes}, in {counted(fault.tables, 'table')}"


def held_up_title(row: HeldUp) -> str:
    rule = f", by {row.source}" if row.source else ""
    return visible(decoded(f"{row.writer}: {describe(row.cause).title.lower()}{rule}"))


def owners(report: LineageReport, *names: str) -> str:
    """Of an entity, or of some writers. Empty if DataHub has none."""
    known = report.owners
    urns = [urn for name in names for urn in known.entities.get(name) or known.writers.get(name) or []]
    return ", ".join(
        visible(unquote(urn.split(":", 3)[-1])) for urn in list(dict.fromkeys(urns))[:MAX_OWNERS]
    )


def basis(report: LineageReport) -> str:
    sources = ", ".join(report.sources) if len(report.sources) <= 3 else counted(len(report.sources), "file")
    globs = visible(", ".join((*report.selection.pipelines, *report.selection.entities)))
    return (
        f"{counted(report.aspects, 'lineage aspect')}{globs and f' of {globs}'} from {visible(sources)}, "
        f"against {counted(report.datasets, 'dataset')}"
    )


def warnings(report: LineageReport) -> list[str]:
    unreadable = f"{counted(report.unreadable_aspects, 'aspect')} could not be read; the log says where."
    return [*map(visible, map(decoded, report.notes)), *([unreadable] if report.unreadable_aspects else [])]


def idle_rules(report: LineageReport) -> list[str]:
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
