"""Gives `report` and `plan` their lineage and their catalog: from files, or from the configured DataHub."""

import atexit
import gc
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from streamheal.analysis.entities import EntityCatalog
from streamheal.analysis.estate import Estate
from streamheal.analysis.matching.lookups import ReadLocations, no_locations
from streamheal.analysis.ownership import FileOwners, ReadOwners, owners_in_gms
from streamheal.analysis.reading import EstateReader, datahub_reader
from streamheal.analysis.sources import entities_in_gms, from_files
from streamheal.analysis.table_locations import locations_in_files, locations_in_gms
from streamheal.cli.catalogs import Catalog
from streamheal.cli.ledger import open_live_install
from streamheal.cli.options import Common
from streamheal.errors import SettingsError
from streamheal.gms.client import Gms
from streamheal.settings import HealSettings
from streamheal.wire.files import read_proposals


class OpenedLineage(NamedTuple):
    """Lineage that is still to be read, and the catalog to check it against."""

    reader: EstateReader
    catalog: Catalog
    sources: list[str]
    notes: list[str]
    """It grows while the lineage is read."""
    owners: ReadOwners
    """To be called once it is."""

    def read(self) -> Estate:
        estate = self.reader.read()
        if self.reader.lacks_ledger:
            self.notes.append(
                "DataHub holds references that streamheal has healed. Without the ledger they pass for what "
                "producers wrote, so give this command the settings of the service."
            )
        return estate


def open_lineage(
    common: Common,
    files: Sequence[Path],
    *,
    runs: bool = False,
    merges: bool = False,
    needs_ledger: bool = False,
) -> OpenedLineage:
    """That of `files`, or else of the --catalog files, or else what DataHub has stored.

    With `merges`, the catalog learns of the stubs that `files` make, as it would under `heal.stubs: merge`.
    With `needs_ledger`, a ledger that cannot be read is an error, and not a note.
    """
    datahub, catalog_files = common.settings.datahub, common.catalog_files
    paths = files or catalog_files
    if not (paths or datahub.server):
        raise SettingsError(
            "there is no lineage to read: name metadata files with --catalog, or set datahub.server"
        )
    if not files and not all(path.is_file() for path in catalog_files):
        raise click.UsageError("without FILES each --catalog is read twice, so it cannot be a pipe")
    if datahub.server and not catalog_files:
        click.echo("Reading the catalog from DataHub...", err=True)
    # Millions of objects stay to the end, and looking for cycles among them takes a quarter of the time.
    click.get_current_context().call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(1_000_000, 1000)
    atexit.register(gc.freeze)  # or the interpreter searches and frees them all before it ends
    catalog = common.open_catalog(whole=True)
    notes: list[str] = []
    if paths:
        stubs = "merge" if merges else catalog.settings.stubs
        owners, learner = FileOwners(), catalog.healer(HealSettings(stubs=stubs)) if files else None
        entities = _entities_beside_files(common) if files else EntityCatalog()
        proposals = from_files(paths, learner, notes, owners, entities)
        reader = EstateReader(proposals, catalog.healer(), entities, table_locations(common))
        return OpenedLineage(reader, catalog, [click.format_filename(path) for path in paths], notes, owners)
    gms, install = Gms(datahub), open_live_install(common, notes, required=needs_ledger)
    reader = datahub_reader(gms, catalog.healer(), install, notes, runs=runs)
    return OpenedLineage(reader, catalog, [gms.name], notes, partial(owners_in_gms, gms))


def table_locations(common: Common) -> ReadLocations:
    """Reads the storage paths of tables from wherever the catalog comes from. The catalog topic has none."""
    if common.catalog_files:
        return partial(locations_in_files, common.catalog_files)
    datahub = common.settings.datahub
    return partial(locations_in_gms, Gms(datahub)) if datahub.server else no_locations


def _entities_beside_files(common: Common) -> EntityCatalog:
    """A pipe cannot be read again, and the catalog topic holds only datasets."""
    paths, datahub = common.catalog_files, common.settings.datahub
    if paths and all(path.is_file() for path in paths):
        return EntityCatalog(partial(read_proposals, paths))
    if datahub.server and not paths:
        return EntityCatalog(partial(entities_in_gms, Gms(datahub)))
    return EntityCatalog(is_complete=False)
