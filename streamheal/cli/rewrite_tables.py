"""The tables of `history` and `undo --list`. What a producer wrote is never read as markup or control."""

from collections.abc import Iterable
from datetime import UTC, datetime

from rich.console import Console
from rich.text import Text

from streamheal.ledger.audit import Audit
from streamheal.ledger.records import HeldRewrite
from streamheal.names.display import short, visible, writer_name
from streamheal.names.rules import CARRIED, RETIRED
from streamheal.reports.terminal import print_table
from streamheal.undo.summary import SummaryRow


def print_history(records: Iterable[Audit], console: Console) -> None:
    rows = [(_when(each.time), Text(each.by), *_rewrite(each.entity, each)) for each in records]
    print_table(console, dict.fromkeys(("Time (UTC)", "By", "Pipeline", "Rule", "Rewrite"), False), rows)


def print_holds(holds: Iterable[tuple[str, HeldRewrite]], console: Console) -> None:
    rows = [(_when(each.undone_at), *_rewrite(entity, each)) for entity, each in holds]
    print_table(console, dict.fromkeys(("Undone (UTC)", "Pipeline", "Rule", "Held back"), False), rows)


def print_summary(summary: Iterable[SummaryRow], console: Console) -> None:
    rows = [
        (
            *(Text(f"{n:,}") for n in (row.references, row.entities, row.rewrites)),
            Text(visible(row.pipeline)),
            _rule(row.rule, row.source),
            Text(_when(row.last)),
        )
        for row in summary
    ]
    numbers = dict.fromkeys(("Refs", "Entities", "Rewrites"), True)
    print_table(console, numbers | dict.fromkeys(("Pipeline", "Rule", "Last (UTC)"), False), rows)


def _rewrite(entity: str, each: Audit | HeldRewrite) -> tuple[Text, Text, Text]:
    change = Text.assemble((short(entity), "bold"))
    rules = (each.rule or "").split("+")
    if RETIRED in rules:
        change.append(f"\n  soft-deleted for {short(each.after)}", "red")
    elif not each.before:
        change.append("\n  no longer soft-deleted", "cyan")
    elif CARRIED in rules:
        change.append(f"\n  + {short(each.after)}", "cyan").append(f"\n    from {short(each.before)}")
    elif not each.after:
        change.append(f"\n  - {short(each.before)}", "red")
    else:
        change.append(f"\n  {short(each.before)}").append(f"\n    -> {short(each.after)}", "cyan")
    writer = Text(visible(writer_name(each.pipeline, each.run)))
    return writer, _rule(each.rule, each.source or None), change


def _rule(rule: str | None, source: str | None) -> Text:
    """A pin is named by the URN that it matches."""
    if source and source.endswith("]") and "[urn:li:" in source:
        setting, _, urn = source[:-1].partition("[")
        source = f"{setting}[{short(urn)}]"
    return Text.assemble(visible(rule or "-"), (f"\n{visible(source)}" if source else "", "dim"))


def _when(time: int | None) -> str:
    return "-" if time is None else f"{datetime.fromtimestamp(time / 1000, UTC):%Y-%m-%d %H:%M:%S}"
