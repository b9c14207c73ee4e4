"""Reads the one estate that `report`, `plan`, `explain` and the service's gauges all judge."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, starmap

from more_itertools import chunked
from msgspec.structs import astuple

from streamheal.analysis.as_written import (
    Install,
    producers_writes,
    rules_that_carry_deleted_tables,
    shows_healing,
)
from streamheal.analysis.entities import EntityCatalog
from streamheal.analysis.estate import Estate
from streamheal.analysis.matching.lookups import ReadLocations, no_locations
from streamheal.analysis.sources import from_gms
from streamheal.analysis.superseded import LINEAGE, SupersededWrites
from streamheal.analysis.table_locations import locations_in_gms
from streamheal.errors import UnreadableError
from streamheal.gms.client import Gms
from streamheal.heal import Healer
from streamheal.heal.rewriter import HeldPairs
from streamheal.heal.written import Authors
from streamheal.ledger.records import subject
from streamheal.lineage.graph import StoredLineage
from streamheal.lineage.proposal import Proposal
from streamheal.wire.scratch import ScratchList

_BATCH = 100


@dataclass
class EstateReader:
    """Gives the estate as its producers wrote it, less what their later runs have replaced."""

    lineage: Iterable[Proposal]
    """The writes of some files, or the aspects that `gms` has stored. It is read once."""
    healer: Healer
    """With the user's settings, on the catalog that the lineage is checked against."""
    entities: EntityCatalog | None = None
    locations: ReadLocations = no_locations
    gms: Gms | None = None
    install: Install | None = None
    today: StoredLineage | None = field(default=None, init=False)
    """After `read`: the graph that DataHub holds, where the ledger says how that differs from the estate."""
    lacks_ledger: bool = field(default=False, init=False)
    """After `read`: whether DataHub holds healed references, though there is no ledger to undo them by."""
    _stored: ScratchList = field(default_factory=ScratchList, init=False)

    def read(self) -> Estate:
        writes = self._keep(self.lineage) if self.gms else self.lineage
        if self.install:
            self.today = StoredLineage()
            writes = producers_writes(writes, self.install, self.healer.table)
        superseded = SupersededWrites()
        estate = self._estate_of(superseded.watch(writes))
        if superseded.find(estate, self.healer, self._authors_of):
            return self.narrowed(estate, superseded.stands)
        return estate

    def narrowed(self, estate: Estate, keeps: Callable[[Proposal], bool]) -> Estate:
        """An estate of only some of the writes of another."""
        return self._estate_of(filter(keeps, estate.all_writes()))

    def stored(self) -> Iterator[Proposal]:
        """After `read`: the aspects as DataHub has stored them. Files have none."""
        return starmap(Proposal, chain.from_iterable(self._stored))

    def undone(self, write: Proposal) -> HeldPairs:
        """The rewrites that an undo holds back in this aspect."""
        return self.install.ledger.undone(subject(write.entity, write.aspect_name)) if self.install else ()

    def _estate_of(self, writes: Iterable[Proposal]) -> Estate:
        estate = Estate(writes, self.healer.table, self.entities, self.locations)
        if self.install:
            estate.rules_in_use = rules_that_carry_deleted_tables(self.install.ledger, self.healer.table)
        return estate

    def _keep(self, stored: Iterable[Proposal]) -> Iterator[Proposal]:
        for batch in chunked(stored, _BATCH):
            self._stored.append(list(map(astuple, batch)))
            for write in batch:
                if self.today is None:
                    self.lacks_ledger = self.lacks_ledger or shows_healing(write)
                else:
                    with suppress(UnreadableError):  # the dry run says where
                        self.today.apply(write)
            yield from batch

    def _authors_of(self, dataset: str) -> Authors | None:
        known = self.install.ledger.stored(subject(dataset, LINEAGE)) if self.install else None
        return known.authors if known else None


def datahub_reader(
    gms: Gms, healer: Healer, install: Install | None, notes: list[str], *, runs: bool = False
) -> EstateReader:
    """For the lineage that DataHub has stored. `notes` is told what could not be read."""
    entities = EntityCatalog()
    stored = from_gms(gms, notes, runs=runs, entities=entities)
    return EstateReader(stored, healer, entities, partial(locations_in_gms, gms), gms, install)
