from typing import TYPE_CHECKING

import click

from streamheal.cli.options import Common, common_options, output_option
from streamheal.cli.selectors import explain_no_audit_record, selection_options

if TYPE_CHECKING:
    from streamheal.ledger.selection import Selection
    from streamheal.undo.history import AuditSearch


@click.command("history")
@selection_options
@click.option("--shadow", is_flag=True, help="What shadow mode would have done, in place of what was done.")
@click.option("--summary", is_flag=True, help="Count them by pipeline and rule.")
@click.option("--json", "as_json", is_flag=True, help="Print every record, or row of counts, as a JSON line.")
@click.option(
    "--top", type=click.IntRange(0), default=50, help="Rewrites in the table: the newest 50, or 0 for all."
)
@common_options(output_option)
def command(
    common: Common, selection: "Selection", shadow: bool, summary: bool, as_json: bool, top: int
) -> None:
    """Show what was rewritten, when and why: the audit records that meet every condition given."""
    from streamheal.cli.changes import echo_ledger_place, write_json_lines
    from streamheal.cli.rewrite_tables import print_history, print_summary
    from streamheal.reports.terminal import console_for
    from streamheal.undo.history import AuditSearch, newest
    from streamheal.undo.summary import summarise

    echo_ledger_place(common.settings)
    search = AuditSearch(common.settings, selection, shadow)
    with common.open_output() as out:
        console = console_for(out, shown=common.output is None)
        if as_json:
            write_json_lines(summarise(search) if summary else search, out)
        elif summary:
            print_summary(summarise(search), console)
        else:
            print_history(newest(search, top), console)
    click.echo(_footer(search, 0 if as_json or summary else top), err=True)
    if not (search.found or search.in_other_mode):
        explain_no_audit_record(common.settings, selection)


def _footer(search: "AuditSearch", top: int) -> str:
    from streamheal.names.display import counted

    text = counted(search.found, "rewrite") + (" in shadow, which changed nothing." if search.shadow else ".")
    if 0 < top < search.found:
        text += f" These are the newest {top:,}; see --top and --summary."
    if search.in_other_mode:
        mode = "made for real: leave out --shadow" if search.shadow else "in shadow: add --shadow"
        text += f" Another {search.in_other_mode:,} {mode}."
    elif not search.found and search.settings.has_kafka:
        text += f" Audit records are kept for {search.settings.topics.audit_retention_days:g} days."
    return text
