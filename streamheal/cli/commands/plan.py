from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamheal.cli.options import Common, catalog_option, common_options, files_argument, output_option
from streamheal.errors import StreamhealError

if TYPE_CHECKING:
    from streamheal.plan.model import Plan

CHANGED = 3
"""The exit code of `--diff --exit-code` when there is a change."""


@click.command("plan")
@files_argument()
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
@click.option("--check", is_flag=True, help="Propose nothing, and only try the given settings.")
@click.option(
    "--diff", is_flag=True, help="Print only the change against --config. -o gets the whole new file."
)
@click.option("--exit-code", is_flag=True, help=f"With --diff, exit with {CHANGED} if there is a change.")
@click.option(
    "--accept",
    metavar="ID",
    multiple=True,
    help="Accept a choice, or all that are `recommended`; repeatable.",
)
@click.option("--reject", metavar="ID", multiple=True, help="Reject a choice or a proposed rule; repeatable.")
@common_options(catalog_option, output_option)
def command(
    common: Common,
    files: tuple[Path, ...],
    as_json: bool,
    check: bool,
    diff: bool,
    exit_code: bool,
    accept: tuple[str, ...],
    reject: tuple[str, ...],
) -> None:
    """Write the settings that mend the lineage, each with its evidence. Changes nothing in DataHub.

    It reads FILES, --catalog or the configured DataHub as `report` does. It ends with a dry run of its
    result, and exits with 1 if that cuts a path.
    """
    from streamheal.cli.lineage import open_lineage
    from streamheal.names.display import counted
    from streamheal.plan.plan import make_plan

    if check and (diff or accept or reject):
        raise click.UsageError("--check proposes nothing, so it cannot go with --diff, --accept or --reject")
    if exit_code and not diff:
        raise click.UsageError("--exit-code needs --diff")
    lineage = open_lineage(common, files, merges=not check, needs_ledger=True)
    estate = lineage.read()
    plan = make_plan(
        estate,
        lineage.catalog.healer,
        common.settings,
        sources=lineage.sources,
        notes=lineage.notes,
        proposes=not check,
        prunes=diff and not lineage.reader.lacks_ledger,  # or every rule that does its work would go
        accept=accept,
        reject=reject,
    )
    if diff:
        _write_diff(common, plan, as_json=as_json)
    else:
        _write_plan(common, plan, as_json=as_json, check=check)
    if exit_code and plan.differs:
        click.get_current_context().exit(CHANGED)
    if cuts := plan.dry_run.cuts:
        raise StreamhealError(f"these settings would cut {counted(len(cuts), 'path')}")


def _write_plan(common: Common, plan: "Plan", *, as_json: bool, check: bool) -> None:
    from streamheal.plan import wording
    from streamheal.reports import display

    summary = "\n".join(wording.summary(plan.dry_run))
    if as_json:
        text = display.as_json(plan)
    else:
        text = f"{summary}\n" if check else _new_file(common, plan, diff=False)
    with common.open_output() as out:
        out.write(text)
    if common.output:
        click.echo(summary if check else f"{wording.headline(plan)}\n{summary}", err=True)


def _write_diff(common: Common, plan: "Plan", *, as_json: bool) -> None:
    from streamheal.names.display import printable
    from streamheal.plan import wording
    from streamheal.reports import display

    if common.output:
        text = _new_file(common, plan, diff=True)
        with common.open_output() as out:
            out.write(text)
    lines = "".join(f"{printable(line)}\n" for line in wording.diff_lines(plan))
    click.echo(display.as_json(plan) if as_json else lines, nl=False, err=str(common.output) == "-")


def _new_file(common: Common, plan: "Plan", *, diff: bool) -> str:
    from streamheal.plan.document import as_yaml, read_config

    config, output = common.config, common.output
    is_in_place = bool(config and output and output.exists() and output.samefile(config))
    return as_yaml(plan, common.settings, read_config(config), is_diff=diff, is_in_place=is_in_place)
