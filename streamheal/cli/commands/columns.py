from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from streamheal.cli.options import Common, common_options, files_option, output_option

if TYPE_CHECKING:
    from streamheal.columns.graph import ColumnGraph
    from streamheal.columns.trace import Direction

_catalog_option = files_option(
    help="A DataHub metadata file with schemas and lineage; repeatable. Without it, the configured DataHub "
    "is read.",
)
_confidence_option = click.option(
    "--confidence",
    type=click.Choice(["high", "medium", "low"]),
    help="high: exact and SQL alias. medium: also SQL proximity and normalized. low: also suffix, prefix and "
    "Levenshtein. Default: columns.confidence, which is medium.",
)


@click.group("columns")
def command() -> None:
    """Follow a column, or propose missing column lineage."""


@command.command("trace")
@click.argument("field_urn")
@click.option(
    "--direction", type=click.Choice(["upstream", "downstream"]), default="upstream", show_default=True
)
@click.option(
    "--depth",
    "max_depth",
    type=click.IntRange(min=1),
    help="Edges to follow. Default: columns.max_depth; at most 100.",
)
@click.option(
    "--format", "style", type=click.Choice(["tree", "json", "mermaid"]), default="tree", show_default=True
)
@_confidence_option
@common_options(_catalog_option, output_option)
def follow(common: Common, field_urn: str, direction: "Direction", style: str, **flags: object) -> None:
    """Follow a column through declared lineage, and by matching where there is none."""
    from streamheal.columns.render import FORMATS, limit_notes
    from streamheal.columns.trace import trace
    from streamheal.names.urns import parse_field

    if parse_field(field_urn := field_urn.strip()) is None:
        raise click.BadParameter("expected urn:li:schemaField:(DATASET_URN,COLUMN)", param_hint="FIELD_URN")
    with _open_graph(common, **flags) as graph:
        result = trace(graph, field_urn, direction)
    with common.open_output() as out:
        out.write(FORMATS[style](result, graph))
    if common.output or style != "tree":
        for note in limit_notes(result.limits):
            click.echo(note, err=True)


@command.command("infer")
@_confidence_option
@common_options(_catalog_option, output_option)
def infer_command(common: Common, confidence: str | None) -> None:
    """Write proposals that add column lineage to the table edges that have none."""
    from streamheal.columns.infer import InferSummary, proposals
    from streamheal.wire.files import write_proposals

    summary = InferSummary()
    with _open_graph(common, confidence=confidence) as graph, common.open_output() as out:
        write_proposals(proposals(graph, summary), out)
    click.echo(summary, err=True)


@contextmanager
def _open_graph(common: Common, **flags: object) -> Iterator["ColumnGraph"]:
    """A flag that was given overrides the `columns` setting of its name."""
    from streamheal.columns.graph import ColumnGraph
    from streamheal.columns.metadata import from_files, from_gms
    from streamheal.columns.sql.process import SqlParser
    from streamheal.errors import SettingsError
    from streamheal.gms.client import Gms

    settings, files = common.settings, common.catalog_files
    if not files and not settings.datahub.server:
        raise SettingsError("give --catalog FILE or set datahub.server: the catalog topic holds no lineage")
    given = {name: value for name, value in flags.items() if value is not None}
    columns = settings.columns.model_validate({**settings.columns.model_dump(), **given})
    catalog = common.open_catalog(whole=True)
    stamp = settings.heal.stamp_match_type
    stamped = bool(settings.datahub.server) if stamp == "auto" else stamp
    metadata = from_files(files, stamped=stamped) if files else from_gms(Gms(settings.datahub))
    with closing(SqlParser(columns.sql_seconds)) as parser:
        yield ColumnGraph(metadata, catalog.table, catalog.healer(), parser, columns)
