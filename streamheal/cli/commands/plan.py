from pathlib import Path

import click

from streamheal.cli.options import Common, catalog_option, common_options, files_argument, output_option
from streamheal.errors import StreamhealError


@click.command("plan")
@files_argument()
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
@click.option("--check", is_flag=True, help="Propose nothing, and only try the given settings.")
@common_options(catalog_option, output_option)
def command(common: Common, files: tuple[Path, ...], as_json: bool, check: bool) -> None:
    """Write the settings that mend the lineage, each with its evidence. Changes nothing.

    It reads FILES, --catalog or the configured DataHub as `report` does. It ends with a dry run of its
    result, and exits with 1 if that cuts a path.
    """
    from streamheal.analysis.estate import Estate
    from streamheal.cli.lineage import open_lineage
    from streamheal.names.display import counted
    from streamheal.plan import document
    from streamheal.plan.plan import make_plan
    from streamheal.reports import display

    proposals, catalog, sources, notes, _, entities = open_lineage(common, files, merges=not check)
    estate = Estate(proposals, catalog.table, entities)
    plan = make_plan(
        estate, catalog.healer, common.settings, sources=sources, notes=notes, proposes=not check
    )
    summary = "\n".join(document.summary(plan.dry_run))
    with common.open_output() as out:
        out.write(display.as_json(plan) if as_json else f"{summary}\n" if check else document.as_yaml(plan))
    if common.output:
        click.echo(summary if check else f"{document.headline(plan)}\n{summary}", err=True)
    if cuts := plan.dry_run.cuts:
        raise StreamhealError(f"these settings would cut {counted(len(cuts), 'path')}")
