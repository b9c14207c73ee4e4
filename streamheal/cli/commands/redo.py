from typing import TYPE_CHECKING

import click

from streamheal.cli.options import Common, common_options, output_option
from streamheal.cli.selectors import SELECTORS, explain_no_match, selection_options

if TYPE_CHECKING:
    from streamheal.ledger.selection import Selection


@click.command("redo")
@selection_options
@click.option("--all", "everything", is_flag=True, help="All that is held back.")
@click.option(
    "--apply", is_flag=True, help="Lift the holds and heal. Without it, the changes are only listed."
)
@common_options(output_option)
def command(common: Common, selection: "Selection", everything: bool, apply: bool) -> None:
    """Make undone rewrites again: those that meet every condition given."""
    from streamheal.cli.changes import DRY_RUN, echo_ledger_place, echo_notes, list_changes, undecided_note
    from streamheal.errors import StreamhealError
    from streamheal.heal.retiring import STATUS
    from streamheal.ledger.selection import Selection
    from streamheal.names.display import counted
    from streamheal.repair.decisions import Decider
    from streamheal.repair.session import causes, open_session
    from streamheal.runtime.holds import read_holds
    from streamheal.undo.history import whole_audit
    from streamheal.undo.holds import select_holds
    from streamheal.undo.redo import redo

    if everything == (selection != Selection()):
        raise click.UsageError(f"say what to redo: either --all, or {SELECTORS}")
    echo_ledger_place(common.settings)
    settings = common.settings
    lifted, aspects, references, too_soon, failed = 0, 0, 0, 0, dict[str, str]()
    opened = open_session(settings, "redo", apply=apply, shadow=settings.shadow)
    with opened as session, common.open_output() as out:
        holds = select_holds(read_holds(settings), selection, whole_audit(settings), redoing=True)
        if holds:
            healer = common.open_catalog().healer(merges=session.ledger)
            for batch in redo(session, holds, Decider(session.ledger, healer, shadow=settings.shadow)):
                lifted += batch.lifted
                aspects += len(batch.repairs)
                references += list_changes(batch.repairs, out)
                too_soon += batch.too_soon
                failed |= batch.undone
    stubs = sum(name == STATUS for _, name in holds.chosen)
    heals = apply and not settings.shadow
    click.echo(
        f"held back: {holds.total}, {'lifted' if apply else 'would be lifted'}: {lifted}, "
        f"{'healed' if heals else 'would be healed'} again: {counted(references, 'reference')} "
        f"in {counted(aspects, 'aspect')}",
        err=True,
    )
    echo_notes(
        (not holds.total, "Nothing is held back."),
        (holds.undecided, undecided_note(holds.undecided)),
        (stubs, f"{counted(stubs, 'stub')} may be retired again, by the service or by `repair scan`."),
        (references + stubs < lifted and not failed, "The others have changed since, or no longer heal."),
        (settings.shadow and lifted, "shadow is true, so redo lifts holds but changes no lineage."),
        (not apply, DRY_RUN),
    )
    if holds.none_is_meant:
        explain_no_match(selection, holds.every, "hold")
    if apply and too_soon:
        raise StreamhealError(
            f"DataHub has yet to take the undo of {counted(too_soon, 'rewrite')}: run redo again in a minute"
        )
    if heals and failed:
        raise StreamhealError(
            f"{counted(len(failed), 'aspect')} could not be healed: {causes(failed.values())}. Run redo again"
        )
