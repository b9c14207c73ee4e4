"""`streamheal repair scan`: repair for all the lineage that GMS already holds."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from more_itertools import chunked

from streamheal.catalog.events import Facets, facts
from streamheal.gms.client import PROBE_DATASET
from streamheal.gms.lineage import holders_of, scan_lineage, warn_skipped
from streamheal.heal import Healer
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.records import split_subject, subject
from streamheal.lineage.locations import locations_in_scope
from streamheal.repair.bookmark import ScanBookmark
from streamheal.repair.decisions import Decider
from streamheal.repair.retirement import Retirement, ReviewedStubs
from streamheal.repair.session import BATCH, RepairedBatch, RepairSession
from streamheal.settings import HealSettings

_CATALOG_READS = 3


@dataclass
class ScannedPage:
    """The result of a scan for one page of one type of entity."""

    batch: RepairedBatch
    kind: str = ""
    total: int = 0
    """How many entities of that type there are."""
    entities: int = 0


@dataclass
class Scan:
    """One scan. With a `bookmark`, it goes on where the last one stopped, and notes how far it has come."""

    session: RepairSession
    make_healer: Callable[[Ledger], Healer]
    """Reads the whole catalog afresh, and gives a healer on it that knows the ledger's merges."""
    bookmark: ScanBookmark | None = None
    shadow: bool = False
    undone: dict[str, str] = field(default_factory=dict)
    """Once it has ended: by subject, why a repair that is due was not made."""

    def __iter__(self) -> Iterator[ScannedPage]:
        session = self.session
        # A bad token must not pass for an entity type that this DataHub lacks.
        session.reader.gms.read([PROBE_DATASET], ["datasetKey"])
        self._read_catalog()
        healer = self._decider.healer
        has_stubs = healer.merges_stubs or session.ledger.has_merges
        done: set[str] = set()
        if has_stubs:
            yield from self._changing_status(Retirement(session, healer).bring_back())
            carried = {split_subject(about)[0] for about in session.ledger.names("carried")}
            done.update(
                session.carry(carried | healer.mergeable() if healer.merges_stubs else carried, self._decider)
            )
            yield from self._repair(sorted(done))
        yield from self._pages(aspects_to_repair(healer.settings, session.ledger), done)
        for _ in range(_CATALOG_READS - 1):
            if newer := [about for about, why in self.undone.items() if why in ("deferred", "conflict")]:
                self._read_catalog()
                yield from (
                    ScannedPage(replace(page.batch, aspects=0, waiting=0)) for page in self._repair(newer)
                )
        if healer.settings.stubs == "retire":
            yield from self._changing_status(Retirement(session, self._decider.healer).retire())

    def _read_catalog(self) -> None:
        self._catalog_time = self.session.reader.clock()
        self._decider = Decider(
            self.session.ledger, self.make_healer(self.session.ledger), shadow=self.shadow
        )

    def _pages(self, aspects: Collection[str], done: set[str]) -> Iterator[ScannedPage]:
        session, bookmark, holders = self.session, self.bookmark, holders_of(aspects)
        reached = {kind: bookmark.reached(kind) if bookmark else "" for kind in holders}
        unfinished = {kind: names for kind, names in holders.items() if reached[kind] is not None}
        for page in scan_lineage(session.reader.gms, unfinished, warn_skipped):
            kind = page.entity_type
            entities = [each for each in page.entities if each.urn > (reached[kind] or "")]
            wanted = [
                (each, name)
                for each in entities
                for name in each.aspects
                if subject(each.urn, name) not in done
            ]
            stored = session.take_in(session.reader.observe_all(wanted, page.date), self._decider)
            batch = self._noted(session.repair(stored, self._decider, self._catalog_time))
            yield ScannedPage(batch, kind, page.total, len(entities))
            # A scan that is resumed must come back to whatever this one has left undone.
            if bookmark and not self.undone and (page.is_last or entities):
                bookmark.move(kind, None if page.is_last else entities[-1].urn)

    def _repair(self, subjects: list[str]) -> Iterator[ScannedPage]:
        for some in chunked(subjects, BATCH):
            for about in some:
                self.undone.pop(about, None)
            stored = self.session.read(some, self._decider)
            yield ScannedPage(self._noted(self.session.repair(stored, self._decider, self._catalog_time)))

    def _changing_status(self, reviews: Iterable[ReviewedStubs]) -> Iterator[ScannedPage]:
        """The scan's own copy of the catalog learns which stubs are back."""
        for review in reviews:
            now = int(self.session.reader.clock() * 1000)
            for each in review.repairs if not self.shadow else ():
                status: Facets = {"exists": True, "removed": each.aspect["removed"]}
                self._decider.healer.table.apply(facts(each.stored.entity, status, "snapshot", now))
            yield ScannedPage(self._noted(review))

    def _noted(self, batch: RepairedBatch) -> RepairedBatch:
        self.undone |= batch.undone
        return batch


def aspects_to_repair(settings: HealSettings, ledger: Ledger) -> Collection[str]:
    """Those that the settings heal. Once stubs have been merged, also those that have to go back to them."""
    merging = settings.model_copy(update={"stubs": "merge"}) if ledger.has_merges else settings
    return locations_in_scope(merging).keys()
