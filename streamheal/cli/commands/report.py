from pathlib import Path

import click

from streamheal.cli.options import FILE, Common, catalog_option, common_options, files_argument, output_option
from streamheal.errors import StreamhealError


@click.command("report")
@files_argument()
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
@click.option("--html", "as_html", is_flag=True, help="Write one self-contained page.")
@click.option("--details", is_flag=True, help="Also list causes, platforms, entities and single references.")
@click.option(
    "--fail-on-unresolved",
    is_flag=True,
    help="Exit with 1 if a reference would stay broken, or something could not be read or looked up.",
)
@click.option(
    "--top",
    type=click.IntRange(0, 10**9),
    metavar="N",
    help="Rows in each list; 0 for all. The default is 10, or 100 with --json or --html.",
)
@click.option("--runs", is_flag=True, help="From DataHub, read the lineage of job runs too.")
@click.option(
    "--pipeline",
    "pipelines",
    metavar="GLOB",
    multiple=True,
    help="Only what these writers wrote; repeatable.",
)
@click.option(
    "--entity",
    "entities",
    metavar="GLOB",
    multiple=True,
    help="Only the lineage of these entities; repeatable.",
)
@click.option(
    "--baseline",
    type=FILE,
    help="An earlier report in JSON. Shows the change, and --fail-on-unresolved fails only on new breaks.",
)
@common_options(catalog_option, output_option)
def command(
    common: Common,
    files: tuple[Path, ...],
    as_json: bool,
    as_html: bool,
    details: bool,
    fail_on_unresolved: bool,
    top: int | None,
    runs: bool,
    pipelines: tuple[str, ...],
    entities: tuple[str, ...],
    baseline: Path | None,
) -> None:
    """Show what lineage is broken, why, and what would heal it. Changes nothing.

    It checks the lineage in FILES, which are DataHub metadata files. Without them it checks the lineage
    in the --catalog files, or else in the configured DataHub. There it also shows what streamheal has
    healed so far, if there is a ledger.
    """
    from msgspec.structs import replace

    from streamheal.cli.lineage import open_lineage
    from streamheal.explain.subject import spelled_out
    from streamheal.ops.checks.rules import missing_targets
    from streamheal.reports import display, summary
    from streamheal.reports.baseline import compare, doubts, read_baseline
    from streamheal.reports.model import ReportFilter
    from streamheal.reports.owners import links_of
    from streamheal.reports.page import as_page
    from streamheal.reports.report import build_report, objections
    from streamheal.reports.terminal import console_for, print_report

    if as_json and as_html:
        raise click.UsageError("choose one of --json and --html")
    earlier = read_baseline(baseline) if baseline else None
    lineage = open_lineage(common, files, runs=runs)
    catalog, notes = lineage.catalog, lineage.notes
    top = (100 if as_json or as_html else 10) if top is None else top or None
    selection = ReportFilter(pipelines, tuple(map(spelled_out, entities)))
    report = build_report(
        lineage.read(),
        lineage.reader,
        catalog.healer,
        sources=lineage.sources,
        notes=notes,
        top=top,
        selection=selection,
        read_owners=lineage.owners,
    )
    notes += missing_targets(catalog.settings, catalog.healer)  # now, since FILES add to the catalog
    if earlier:
        notes += doubts(earlier, selection)
    report = replace(report, notes=notes, baseline=compare(report, earlier, top) if earlier else None)
    is_live = not (files or common.catalog_files)
    report = replace(report, next_command=summary.next_command(report, _inputs(common), is_live=is_live))
    if frontend_url := common.settings.datahub.frontend_url:
        report = replace(report, links=links_of(report, frontend_url))
    with common.open_output() as out:
        if as_json or as_html:
            out.write(display.as_json(report) if as_json else as_page(report))
        else:
            print_report(report, console_for(out, shown=common.output is None), details=details)
    if common.output:
        click.echo(summary.headline(report), err=True)
    if fail_on_unresolved and (found := objections(report)):
        raise StreamhealError(", ".join(found))


def _inputs(common: Common) -> list[str]:
    """The arguments that named the lineage, the catalog and the settings, with folders as they were typed."""
    typed = click.get_current_context().meta
    options = [("--catalog", path) for path in typed["typed catalog_files"]]
    options += [("--config", common.config)] if common.config else []
    return [*map(str, typed["typed files"]), *(str(word) for option in options for word in option)]
