from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import click

from streamheal.cli.options import Common, catalog_option, common_options, output_option

if TYPE_CHECKING:
    from streamheal.analysis.as_written import Install
    from streamheal.analysis.estate import Estate
    from streamheal.cli.catalogs import Catalog
    from streamheal.explain.answer import Inquiry
    from streamheal.explain.lineage import LineageReader
    from streamheal.explain.model import ExplainResult


@click.command("explain")
@click.argument("subject", metavar="URN|LINK|NAME")
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
@click.option("--pipeline", metavar="NAME", help="Apply the rewrites of this pipeline too.")
@click.option("--entity", metavar="URN", default="", help="The same for the entity that holds the reference.")
@click.option(
    "--depth",
    type=click.IntRange(0, 100),
    default=10,
    show_default=True,
    help="How many steps to walk upstream; 0 for none.",
)
@click.option(
    "--scan/--no-scan",
    default=None,
    help="Read the whole catalog and its lineage, to learn what wrong names mean. By default files are "
    "read whole, and DataHub only if a name is left unexplained.",
)
@common_options(catalog_option, output_option)
def command(
    common: Common,
    subject: str,
    as_json: bool,
    pipeline: str | None,
    entity: str,
    depth: int,
    scan: bool | None,
) -> None:
    """Show where an entity's upstream lineage ends, and why.

    Give any entity's URN, a link from DataHub's UI, or a table's name. For a dataset or a column it also
    shows the candidates, the rule and the verdict.
    """
    from streamheal.explain import output
    from streamheal.explain.answer import Inquiry
    from streamheal.explain.subject import reference_named, urn_in
    from streamheal.reports.terminal import console_for

    subject, entity = subject.strip(), entity.strip()
    urn, holder = urn_in(subject), entity and urn_in(entity)
    catalog = common.open_catalog(whole=None in (urn, holder) or bool(scan))
    holder = reference_named(entity, catalog.table) if holder is None else holder
    question = Inquiry(urn or reference_named(subject, catalog.table), pipeline, holder, depth)
    found = _answer(common, catalog, question, scan)
    with common.open_output() as out:
        if as_json:
            out.write(output.as_json(found))
        else:
            output.print_answer(found, console_for(out, shown=common.output is None))


def _answer(common: Common, catalog: "Catalog", question: "Inquiry", scan: bool | None) -> "ExplainResult":
    """DataHub is asked entity by entity first, and read whole only if that would tell more."""
    from streamheal.cli.ledger import from_ledger, open_live_install
    from streamheal.explain.answer import AnswerSources, answer, has_unexplained_name, lacks_near_misses
    from streamheal.runtime.holds import read_holds

    notes: list[str] = []
    lineage, by_name = _lineage(common, question), catalog.ask is not None
    holds = cache(lambda: from_ledger(common, read_holds, notes) or {})
    install = cache(lambda: open_live_install(common, notes) if by_name else None)
    is_whole = not by_name or catalog.table.coverage.whole
    sources = AnswerSources(
        catalog.table, catalog.healer, lineage, holds, install, is_whole and scan is not False
    )
    if lineage and (scan or (scan is None and not by_name)):
        sources = replace(sources, estate=_estate(common, catalog, install(), notes))
    found = answer(question, common.settings, sources)
    if by_name and scan is None and (has_unexplained_name(found) or lacks_near_misses(found)):
        click.echo("Reading the whole catalog and its lineage; --no-scan skips this.", err=True)
        catalog = catalog if is_whole else common.open_catalog(whole=True)
        estate = _estate(common, catalog, install(), notes)
        sources = AnswerSources(catalog.table, catalog.healer, lineage, holds, install, True, estate)
        found = answer(question, common.settings, sources)
    found.notes.extend(notes)
    return found


def _lineage(common: Common, question: "Inquiry") -> "LineageReader | None":
    from streamheal.explain.lineage import FileLineage, GmsLineage
    from streamheal.gms.client import Gms
    from streamheal.wire.files import read_proposals

    files, datahub = common.catalog_files, common.settings.datahub
    if question.depth and files and all(path.is_file() for path in files):
        return FileLineage(read_proposals(files))
    if question.depth and datahub.server and not files:
        return GmsLineage(Gms(datahub))
    if question.is_reference:
        return None
    raise click.UsageError(
        "to walk upstream, set datahub.server or give --catalog files, which cannot be pipes, and a --depth"
    )


def _estate(common: Common, catalog: "Catalog", install: "Install | None", notes: list[str]) -> "Estate":
    from streamheal.analysis.entities import EntityCatalog
    from streamheal.analysis.reading import EstateReader, datahub_reader
    from streamheal.analysis.sources import from_files
    from streamheal.cli.lineage import table_locations
    from streamheal.gms.client import Gms

    if not common.catalog_files:
        return datahub_reader(Gms(common.settings.datahub), catalog.healer(), install, notes).read()
    entities = EntityCatalog()
    writes = from_files(common.catalog_files, None, [], entities=entities)
    return EstateReader(writes, catalog.healer(), entities, table_locations(common)).read()
