from itertools import chain
from pathlib import Path

import click

from streamheal.cli.options import FILE, Common, catalog_option, common_options, output_option
from streamheal.errors import StreamhealError


@click.command("openlineage")
@click.argument("files", type=FILE, nargs=-1, required=True, metavar="FILE...")
@click.option("--strict", is_flag=True, help="Fail, and write nothing, if any event is invalid.")
@common_options(catalog_option, output_option)
def command(common: Common, files: tuple[Path, ...], strict: bool) -> None:
    """Turn OpenLineage events into DataHub metadata, linked to the catalog.

    Each FILE holds one event, an array of events, or JSON Lines.
    """
    from streamheal.names.display import printable
    from streamheal.openlineage.changes import changes_of
    from streamheal.openlineage.converter import Converter
    from streamheal.openlineage.files import read_events
    from streamheal.openlineage.lineage import EventLineage
    from streamheal.openlineage.proposals import all_proposals
    from streamheal.openlineage.summary import ConversionSummary
    from streamheal.wire.files import write_proposals

    catalog = common.open_catalog()
    convert = Converter(catalog.healer(), common.settings.openlineage)
    lineage, summary = EventLineage(), ConversionSummary()
    for event in chain.from_iterable(map(read_events, files)):
        if isinstance(event, str):
            summary.invalid += 1
            click.echo(printable(f"skipped {event}"), err=True)
        else:
            converted = convert(event)
            lineage.add(converted)
            summary.add(converted)
            summary.facets.update(event.ignored_facets)
    changes = changes_of(lineage, prune=common.settings.openlineage.prune)
    summary.looping.update(end for job in changes.jobs for end in job.looping)
    for line in summary.lines():
        click.echo(printable(line), err=True)  # names come from events, and must not steer the terminal
    if summary.invalid and (strict or not (summary.converted or summary.ignored)):
        raise StreamhealError(f"nothing was written: {'an' if strict else 'every'} event is invalid")
    with common.open_output() as out:
        write_proposals(chain(all_proposals(changes), catalog.offline_healer().additions()), out)
