from typing import TYPE_CHECKING

import click

from streamheal.cli.options import Common, common_options, output_option
from streamheal.cli.selectors import SELECTORS, explain_no_audit_record, explain_no_match, selection_options

if TYPE_CHECKING:
    from streamheal.ledger.selection import Selection


@click.command("undo")
@selection_options
@click.option("--all", "everything", is_flag=True, help="Everything that streamheal has changed in DataHub.")
@click.option("--apply", is_flag=True, help="Take them back. Without it, they are only listed.")
@click.option("--list", "lists", is_flag=True, help="Show what earlier undos hold back.")
@click.option("--json", "as_json", is_flag=True, help="With --list, print JSON lines in place of a table.")
@common_options(output_option)
def command(
    common: Common, selection: "Selection", everything: bool, apply: bool, lists: bool, as_json: bool
) -> None:
    """Take back the rewrites that meet every condition given, and hold them back until `redo`."""
    from streamheal.ledger.selection import Selection

    if lists and apply:
        raise click.UsageError("--list changes nothing; to lift what it shows, use `streamheal redo`")
    if lists:
        _list(common, selection, as_json)
    elif everything == (selection != Selection()):
        raise click.UsageError(f"say what to undo: either --all, or {SELECTORS}")
    else:
        _undo(common, selection, apply, everything)


def _undo(common: Common, selection: "Selection", apply: bool, everything: bool) -> None:
    from streamheal.cli.changes import DRY_RUN, echo_ledger_place, echo_notes, list_changes
    from streamheal.errors import StreamhealError
    from streamheal.names.display import counted
    from streamheal.repair.session import causes, open_session
    from streamheal.undo.choosing import add_latent_rewrites, choose
    from streamheal.undo.history import whole_audit
    from streamheal.undo.undo import clean_up, undo

    echo_ledger_place(common.settings)
    settings, changed, references, failed = common.settings, 0, 0, dict[str, str]()
    with open_session(settings, "undo", apply=apply) as session, common.open_output() as out:
        chosen = choose(selection, session.ledger, whole_audit(settings, selection.since))
        aspects, stamps = len(chosen.by_subject), settings.heal.stamp_match_type
        ledger = session.ledger
        add_latent_rewrites(chosen, selection, ledger, lambda: common.open_catalog().healer(merges=ledger))
        cleaned, left = 0, dict[str, str]()
        if stamps == "auto":
            stamps = bool(aspects or everything) and session.reader.gms.has_match_type()
        for batch in undo(session, chosen, stamps=stamps):
            changed += len(batch.repairs)
            references += list_changes(batch.repairs, out)
            failed |= batch.undone
        for batch in clean_up(session, stamps=stamps) if everything and not failed else ():
            cleaned += len(batch.repairs)
            left |= batch.undone
    click.echo(
        f"aspects with such rewrites: {aspects}, {'undone' if apply else 'would be undone'}: {changed} "
        f"({counted(references, 'reference')}), "
        f"changed or deleted since: {max(0, aspects - changed - len(failed))}",
        err=True,
    )
    echo_notes(
        (not aspects and chosen.in_shadow, "Such rewrites were made only in shadow, which changed nothing."),
        (not (aspects or chosen.in_shadow), "No rewrite matches, in the ledger or in the audit."),
        (
            chosen.cuts_paths,
            "Other edges that left the same stub or old name stay on the real dataset, so a path through "
            "it is cut: `undo --dataset OLD_URN` takes back all of them.",
        ),
        (cleaned, f"Aspects with a matchType stamp to remove, or left empty and to delete: {cleaned:,}."),
        (left, f"Some stamped or empty aspects are left: {causes(left.values())}."),
        (aspects and settings.shadow, "Undo writes to DataHub although shadow is true."),
        (
            aspects and apply,
            "These rewrites are held back until `streamheal redo`. New references are still healed.",
        ),
        (not apply, DRY_RUN),
    )
    if not (aspects or chosen.in_shadow):
        explain_no_audit_record(settings, selection)
    if failed:
        raise StreamhealError(f"{len(failed)} of them still stand: {causes(failed.values())}")


def _list(common: Common, selection: "Selection", as_json: bool) -> None:
    from msgspec.structs import asdict

    from streamheal.cli.changes import echo_ledger_place, echo_notes, undecided_note, write_json_lines
    from streamheal.cli.rewrite_tables import print_holds
    from streamheal.names.display import counted
    from streamheal.reports.terminal import console_for
    from streamheal.runtime.holds import read_holds
    from streamheal.undo.history import whole_audit
    from streamheal.undo.holds import select_holds

    echo_ledger_place(common.settings)
    holds = select_holds(read_holds(common.settings), selection, whole_audit(common.settings))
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
        explain_no_match(selection, holds.every, "hold")
