"""Gives the commands that work offline their catalog: from files, from GMS, or from the catalog topic."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from streamheal.catalog import Table
from streamheal.errors import SettingsError
from streamheal.heal import Healer
from streamheal.heal.healer import Ask
from streamheal.heal.offline import OfflineHealer, StoredMetadata
from streamheal.resolve.merges import Merges
from streamheal.settings import HealSettings, Settings
from streamheal.wire.catalog_files import FileMetadata, load_catalog


@dataclass(frozen=True)
class Catalog:
    """A command's table of datasets, and what it needs to make healers on it."""

    table: Table
    settings: HealSettings
    ask: Ask | None = None
    has_match_type: bool = False
    stored: StoredMetadata | None = None
    """None where the lineage of stubs cannot be read, so that references stay on those that have any."""
    _left_stubs: set[str] = field(default_factory=set)

    def healer(self, settings: HealSettings | None = None, merges: Merges | None = None) -> Healer:
        """A healer with the configured settings, or with others. `merges` is the ledger of a live install."""
        merges = merges or Merges(reads_lineage=self.stored is not None)
        healer = Healer(self.table, settings or self.settings, ask=self.ask, merges=merges)
        healer.marks = True
        healer.left_stubs = self._left_stubs
        if healer.settings.stamp_match_type == "auto":
            healer.stamp = self.has_match_type
        return healer

    def offline_healer(self) -> OfflineHealer:
        """Its `additions` carry the lineage of each stub that any of this catalog's healers has left."""
        return OfflineHealer(self.healer(), self.stored)


def open_catalog(settings: Settings, files: Sequence[Path], *, whole: bool = False) -> Catalog:
    """With `whole`, the table lists every dataset. Otherwise GMS may be asked name by name."""
    if files:
        stored = FileMetadata(files) if all(path.is_file() for path in files) else None
        return Catalog(load_catalog(files), settings.heal, stored=stored)
    if settings.datahub.server:
        return _from_gms(settings, whole)
    if not settings.has_kafka:
        raise SettingsError(
            "there is no catalog: give --catalog FILE, or set datahub.server or kafka.bootstrap"
        )
    from streamheal.runtime.following import read_catalog

    return Catalog(read_catalog(settings), settings.heal)


def _from_gms(settings: Settings, whole: bool) -> Catalog:
    from streamheal.gms.client import Gms
    from streamheal.gms.datasets import load_datasets
    from streamheal.gms.lineage import GmsMetadata
    from streamheal.gms.lookup import Lookup

    gms, table = Gms(settings.datahub), Table(has_gms=True)
    has_match_type = gms.has_match_type()
    if whole or not gms.aliases_ready():
        load_datasets(gms, table)
    # A command can wait for as long as any other call, which the stream cannot.
    patient = settings.datahub.model_copy(update={"lookup_seconds": settings.datahub.timeout_seconds})
    return Catalog(table, settings.heal, Lookup(patient, table), has_match_type, GmsMetadata(gms))
