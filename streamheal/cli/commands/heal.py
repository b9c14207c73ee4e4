from pathlib import Path

import click

from streamheal.cli.options import Common, catalog_option, common_options, files_argument, output_option
from streamheal.cli.stubs import list_curated, migrations_option


@click.command("heal")
@files_argument(required=True)
@migrations_option
@common_options(catalog_option, output_option)
def command(common: Common, files: tuple[Path, ...], migrations: Path | None) -> None:
    """Heal DataHub metadata files, or a folder of them.

    The same items come out, in order, and after them any writes that merging stubs calls for.
    """
    from streamheal.wire.files import write_metadata
    from streamheal.wire.healed_files import HealCounts, heal_files

    # A whole write of a real dataset would erase what its stubs have given it, so all stubs must be known.
    heal = common.settings.heal
    catalog, summary = (
        common.open_catalog(whole=heal.stubs != "keep" or bool(heal.renames) or heal.has_always),
        HealCounts(),
    )
    offline = catalog.offline_healer()
    with common.open_output() as out:
        write_metadata(heal_files(files, offline, summary), out)
    list_curated(offline.curated, migrations)
    if warning := catalog.settings.unreferenced(summary.platforms):
        click.echo(f"warning: {warning}", err=True)
    click.echo(summary, err=True)
