"""The case-folded table of the catalog."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import cast

from cachetools import FIFOCache
from msgspec import Struct, json

from streamheal.catalog import rows
from streamheal.catalog.changes import ChangeFeed
from streamheal.catalog.coverage import Coverage
from streamheal.catalog.events import Facets, facts
from streamheal.catalog.normal_forms import NormalFormIndex
from streamheal.catalog.records import CatalogRecord, CoverageMark, ExpiredFact, Fact
from streamheal.catalog.rows import Dataset, Row, store_key
from streamheal.catalog.store import MemoryStore, Store
from streamheal.names.urns import fold, parse_dataset

LAYOUT = 3
"""The version of what the table keeps in its store. A store of another version is rebuilt."""

ANSWER_SECONDS = 300
_MAX_ANSWERS = 50_000

_ROW = b"r"
_MARKS = b"marks"
_SIZE = b"size"
_urn_of = attrgetter("urn")


class Entry(Struct, frozen=True, gc=False):
    """The live datasets under one key. Unless `complete`, DataHub may hold more."""

    datasets: tuple[Dataset, ...]
    complete: bool
    expires: float
    """When this stops being true even though nothing changes, in epoch seconds."""
    deleted_stubs: tuple[Dataset, ...] = ()
    """Those that are soft-deleted, and that no connector has described."""


class Table:
    """DataHub's datasets by their case-folded URNs. Any thread may read, and only one may `apply`."""

    def __init__(
        self,
        store: Store | None = None,
        *,
        assume_complete: bool = False,
        has_gms: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._store = MemoryStore() if store is None else store
        self._assume_complete = assume_complete
        self.has_gms = has_gms
        self.behind = False
        """True while it does not follow the changelog. Any dataset may then be missing."""
        self.clock = clock
        self.changes = ChangeFeed()
        self.size = int(self._store.get(_SIZE) or 0)
        self.coverage = self._cover(json.decode(self._store.get(_MARKS) or b"[]", type=list[CoverageMark]))
        self._lock = threading.Lock()
        self._learned: dict[str, Row] = {}  # facts in flight that the topic has not brought back yet
        self._odd = NormalFormIndex(self._store)
        self._answers = FIFOCache[str, tuple[float, Row]](_MAX_ANSWERS)  # what GMS said, and until when

    def find(self, key: str, *, in_flight: bool = True) -> Entry:
        """`key` is a dataset URN with its name in lower case."""
        now = self.clock()
        complete = self.coverage.whole or self.covers(key)
        row = self._row_with_learned(key) if in_flight else self._row(key)
        expires = math.inf
        if not complete and (answer := self._answer(key)) and now < answer[0]:
            complete, expires = True, answer[0]
            rows.overlay(row, answer[1])
        live: list[Dataset] = []
        deleted: tuple[Dataset, ...] = ()
        for urn, slots in row.items():
            dataset, lapses = rows.merge(urn, slots, now if in_flight else None)
            if lapses < expires:
                expires = lapses
            if dataset.exists and not dataset.removed:
                live.append(dataset)
            elif dataset.exists and not dataset.is_detailed:
                deleted += (dataset,)
        if len(live) > 1:
            live.sort(key=lambda dataset: dataset.urn)
        return Entry(tuple(live), complete, expires, deleted)

    def covers(self, key: str) -> bool:
        """Whether the table holds every dataset of the platform and environment of `key`."""
        coverage = self.coverage
        if coverage.whole:
            return True
        dataset = parse_dataset(key)
        return dataset is not None and coverage.covers(dataset.platform, dataset.env)

    def keys_with_normal_form(self, key: str, *, in_flight: bool = True) -> list[str]:
        """The other keys that have `key` for their normal form, as `b//t/` has `b/t`, live or not.

        A change to one of them is published under `key` too. GMS cannot be asked for them.
        """
        return self._odd.get(key, in_flight=in_flight)

    def confirmed(self, urn: str) -> tuple[Dataset, int]:
        """What the changelog and the snapshots say of exactly `urn`, and the time of its newest fact."""
        slots = self._row(fold(urn) or "").get(urn, {})
        return rows.merge(urn, slots, None)[0], rows.newest(slots)

    def snapshot_facets(self, urn: str, *, after: int) -> list[str]:
        """The facets of exactly `urn` of which a snapshot has given a fact dated after `after`."""
        return rows.facets_written(self._row(fold(urn) or "").get(urn, {}), "snapshot", after)

    def settled(self, urn: str) -> Dataset | None:
        """What is known of exactly `urn`, unless a fact in flight has a part in it."""
        key = fold(urn)
        slots = self._row_with_learned(key).get(urn) if key else None
        if slots is None:
            return None
        dataset, lapses = rows.merge(urn, slots, self.clock())
        return dataset if lapses == math.inf else None

    def datasets(self, platform: str | None = None) -> Iterator[Dataset]:
        """Scans every confirmed dataset, soft-deleted ones too."""
        for raw in self._store.values(_ROW + (f"{platform},".encode() if platform else b"")):
            for urn, slots in rows.decode(raw).items():
                dataset, _ = rows.merge(urn, slots, None)
                if dataset.exists:
                    yield dataset

    def long_deleted(self, before: float) -> Iterator[str]:
        """Scans for the datasets that DataHub does not have, and that have no fact as new as `before`."""
        for raw in self._store.values(_ROW):
            yield from (
                urn for urn, slots in rows.decode(raw).items() if rows.is_long_deleted(urn, slots, before)
            )

    def expired_keys(self, urn: str, before: float) -> list[bytes]:
        """The keys of its facts if it is still one of `long_deleted`, in the order to delete them in."""
        slots = self._row_with_learned(fold(urn) or "").get(urn, {})
        keys = rows.fact_keys(urn, slots) if rows.is_long_deleted(urn, slots, before) else []
        return [key.encode() for key in keys]

    def apply(self, records: Iterable[CatalogRecord | ExpiredFact]) -> None:
        """Takes records in the order of the catalog topic."""
        given = list(records)
        marks: list[CoverageMark] = []
        if not {Fact, ExpiredFact}.issuperset(map(type, given)):
            marks = [each for each in given if isinstance(each, CoverageMark)]
            given = [each for each in given if not isinstance(each, CoverageMark)]
        by_dataset = groupby(cast(list[Fact | ExpiredFact], given), _urn_of)  # as one event gives them
        news = [(key, urn, list(together)) for urn, together in by_dataset if (key := fold(urn))]
        places = {key: store_key(_ROW, key) for key, _, _ in news}
        stored = zip(places, self._store.get_all(places.values()), strict=True)
        changed: dict[str, Row] = {key: rows.decode(raw) if raw else {} for key, raw in stored}
        size = self.size - sum(map(rows.count_live, filter(None, changed.values())))
        for key, urn, together in news:
            rows.put(changed[key], urn, together)
        size += sum(map(rows.count_live, changed.values()))
        coverage = self._cover([*self.coverage.marks.values(), *marks]) if marks else self.coverage
        writes = {places[key]: rows.encode(row) if row else None for key, row in changed.items()}
        normal = self._odd.index(changed, writes)
        writes[_SIZE] = b"%d" % size
        if marks:
            writes[_MARKS] = json.encode(list(coverage.marks.values()))
        self._store.write(writes)
        self.size = size
        self._settle(changed)
        self.changes.publish([*changed, *normal])
        self._switch_to(coverage)

    def learn(self, urn: str, facets: Facets) -> list[Fact]:
        """Believes a proposal at once. Returns the facts that were news, for the other replicas."""
        key = fold(urn)
        if key is None:
            return []
        now = self.clock()
        row = self._row_with_learned(key)
        # What is about to lapse counts as unknown, so that a proposal which comes again renews it.
        known, _ = rows.merge(urn, row.get(urn, {}), now + rows.IN_FLIGHT_SECONDS / 2)
        current, _ = rows.merge(urn, row.get(urn, {}), now)
        news = {
            facet: value
            for facet, value in facets.items()
            if getattr(known, facet) != value or getattr(current, facet) != value
        }
        if not news:
            return []
        learned = facts(urn, news, "in_flight", max(int(now * 1000), rows.newest(row.get(urn, {})) + 1))
        with self._lock:
            pending = {urn: dict(slots) for urn, slots in self._learned.get(key, {}).items()}
            rows.put(pending, urn, learned)
            self._learned[key] = pending
            normal = self._odd.learn(key)
        self.changes.publish((key, *normal))
        return learned

    def unlearn(self) -> None:
        """Forgets what was learned from proposals that were not delivered after all."""
        with self._lock:
            keys, self._learned = [*self._learned, *self._odd.unlearn()], {}
        self.changes.publish(keys)

    def set_behind(self, behind: bool) -> None:
        if behind != self.behind:
            self.behind = behind
            self.changes.publish_all()

    def answer(self, key: str, found: Iterable[Fact]) -> None:
        """Keeps, for a while, all that GMS holds under `key`. A newer event still wins over it."""
        row: Row = {}
        for fact in found:
            rows.put(row, fact.urn, [fact])
        with self._lock:
            self._answers[key] = self.clock() + ANSWER_SECONDS, row
        self.changes.publish((key,))

    def _answer(self, key: str) -> tuple[float, Row] | None:
        with self._lock:
            return self._answers.get(key)

    def _row(self, key: str) -> Row:
        raw = self._store.get(store_key(_ROW, key))
        return rows.decode(raw) if raw else {}

    def _row_with_learned(self, key: str) -> Row:
        learned = self._learned.get(key)  # first: it is dropped only after the store has it
        row = self._row(key)
        if learned:
            rows.overlay(row, learned)
        return row

    def _settle(self, stored: dict[str, Row]) -> None:
        with self._lock:
            for key in self._learned.keys() & stored.keys():
                if rows.includes(stored[key], self._learned[key]):
                    del self._learned[key]
                    self._odd.settle(key)

    def _cover(self, marks: Iterable[CoverageMark]) -> Coverage:
        return Coverage(marks, assume_complete=self._assume_complete, has_gms=self.has_gms)

    def _switch_to(self, coverage: Coverage) -> None:
        old, self.coverage = self.coverage, coverage
        if (old.whole, old.gap, old.snapshots.keys()) != (
            coverage.whole,
            coverage.gap,
            coverage.snapshots.keys(),
        ):
            with self._lock:
                self._answers.clear()
            self.changes.publish_all()
