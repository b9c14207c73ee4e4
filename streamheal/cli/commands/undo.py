from collections import Counter
from typing import TYPE_CHECKING

import click

from streamheal.cli.options import Common, common_options, output_option
from streamheal.cli.selectors import SELECTORS, explain_no_audit_record, explain_no_match, selection_options

if TYPE_CHECKING:
    from streamheal.ledger.selection import Selection

_FAILURES = {"too_large": "too large for the output topic", "conflict": "written again and again meanwhile"}


@click.command("undo")
@selection_options
@click.option("--apply", is_flag=True, help="Take them back. Without it, they are only listed.")
@click.option("--list", "lists", is_flag=True, help="Show what earlier undos hold back.")
@click.option("--json", "as_json", is_flag=True, help="With --list, print JSON lines in place of a table.")
@common_options(output_option)
def command(common: Common, selection: "Selection", apply: bool, lists: bool, as_json: bool) -> None:
    """Take back the rewrites that meet every condition given, and hold them back until `redo`."""
    from streamheal.ledger.selection import Selection

    if lists and apply:
        raise click.UsageError("--list changes nothing; to lift what it shows, use `streamheal redo`")
    if lists:
        _list(common, selection, as_json)
    elif selection == Selection():
        raise click.UsageError(f"say what to undo: {SELECTORS}")
    else:
        _undo(common, selection, apply)


def _undo(common: Common, selection: "Selection", apply: bool) -> None:
    from streamheal.cli.changes import DRY_RUN, echo_notes, list_changes
    from streamheal.errors import StreamhealError
    from streamheal.gms.client import Gms
    from streamheal.names.display import counted
    from streamheal.undo.undo import choose, has_merges, undo

    settings, gms = common.settings, Gms(common.settings.datahub)
    chosen, in_shadow = choose(settings, selection)
    changed = references = 0
    failures = Counter[str]()
    with common.open_output() as out:
        for batch in undo(settings, gms, chosen, apply=apply):
            changed += len(batch.repairs)
            references += list_changes(batch.repairs, out)
            failures.update(outcome for _, outcome in batch.failures)
    click.echo(
        f"aspects with such rewrites: {len(chosen)}, {'undone' if apply else 'would be undone'}: {changed} "
        f"({counted(references, 'reference')}), "
        f"changed or deleted since: {len(chosen) - changed - failures.total()}",
        err=True,
    )
    days = settings.topics.audit_retention_days
    echo_notes(
        (not chosen and in_shadow, "Such rewrites were made only in shadow, which changed nothing."),
        (not (chosen or in_shadow), f"No audit record matches. They are kept for {days:g} days."),
        (
            (selection.pipelines or selection.runs or selection.entities) and has_merges(chosen),
            "Some of these merged a stub or a renamed table. If other writers' edges stay on the real "
            "dataset, the path through it is cut: `undo --dataset OLD_URN` takes back every writer's.",
        ),
        (chosen and settings.shadow, "Undo writes to DataHub although shadow is true."),
        (
            chosen and apply,
            "These rewrites are held back until `streamheal redo`. New references are still healed.",
        ),
        (not apply, DRY_RUN),
    )
    if not (chosen or in_shadow):
        explain_no_audit_record(settings, selection)
    if failures:
        causes = ", ".join(f"{n} {_FAILURES.get(why, 'refused by GMS')}" for why, n in failures.items())
        raise StreamhealError(f"{failures.total()} of them still stand: {causes}")


def _list(common: Common, selection: "Selection", as_json: bool) -> None:
    from msgspec.structs import asdict

    from streamheal.cli.changes import echo_notes, undecided_note, write_json_lines
    from streamheal.cli.rewrite_tables import print_holds
    from streamheal.names.display import counted
    from streamheal.reports.terminal import console_for
    from streamheal.undo.holds import select_holds

    holds = select_holds(common.settings, selection, lambda: common.open_catalog().healer())
    with common.open_output() as out:
        if as_json:
            lines = ({"entity": entity, "aspect": name, **asdict(each)} for (entity, name), each in holds)
            write_json_lines(lines, out)
        else:
            console = console_for(out, shown=common.output is None)
            print_holds(((entity, each) for (entity, _), each in holds), console)
    of_all = f" of {holds.total:,}" if len(holds) < holds.total else ""
    echo_notes(
        (holds.total, f"{counted(len(holds), 'rewrite')}{of_all} held back; `streamheal redo` lifts a hold."),
        (not holds.total, "Nothing is held back."),
        (holds.undecided, undecided_note(holds.undecided)),
    )
    if holds.none_is_meant:
        explain_no_match(selection, holds.all_held(), "hold")
