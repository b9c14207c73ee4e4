"""Repair in the service: takes in changelog events and changes of the catalog, and says what to write."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

from cachetools import LRUCache
from msgspec import UNSET
from msgspec.structs import replace

from streamheal.errors import UnreadableError
from streamheal.heal import Reason, Resolution
from streamheal.heal.origins import Provenance
from streamheal.ledger.journal import standing_origins
from streamheal.ledger.ledger import pair
from streamheal.ledger.records import RelayedWrite, Stored, split_subject, subject
from streamheal.logs import Throttle
from streamheal.repair.decisions import Decider, Decision, Repair
from streamheal.repair.events import Observation
from streamheal.repair.merging import (
    OF_EXISTENCE,
    after_hard_delete,
    after_status,
    holds_after_ui_edit,
)
from streamheal.repair.observations import is_stale, observe, unseen
from streamheal.repair.pacing import DueQueue, RateLimiter, pause_between_looks

log = logging.getLogger(__name__)

_REVIEW_SECONDS = 0.25


@dataclass
class RepairBatch:
    """What one call of `Repairer.process` decided. Send `ledger` and wait for it, then send `repairs`."""

    ledger: dict[bytes, bytes | None] = field(default_factory=dict)
    repairs: list[Repair] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    resolutions: list[Resolution] = field(default_factory=list)
    """Of what others have just written."""
    unknown: set[str] = field(default_factory=set)
    """The subjects to read from GMS: the lineage of stubs that is older than the changelog."""


class Repairer:
    """Finds the stored aspects that an event or a change of the catalog bears on, and decides on each.

    It sends nothing, and is for one thread. The ledger must hold one batch's records before the next begins.
    """

    def __init__(
        self,
        decider: Decider,
        rate: float,
        clock: Callable[[], float] = time.time,
        partition_of: Callable[[str], int] = lambda urn: 0,
    ) -> None:
        """`partition_of` says where in the changelog GMS puts an entity's events."""
        self._partition_of = partition_of
        self._decider = decider
        self._ledger = ledger = decider.ledger
        self._feeds = decider.healer.table.changes, ledger.merge_changes, ledger.due
        self._limiter = RateLimiter(rate)
        self._clock = clock
        self._throttle = Throttle(log)
        self.own(())

    def own(self, partitions: Collection[int]) -> None:
        """Starts afresh for the aspects of these changelog partitions, with a look at each of them."""
        self._partitions = frozenset(partitions)
        self._to_review, self._rate_limited = DueQueue(), DueQueue()
        self._resting = LRUCache[str, float](
            10_000
        )  # until when, by the subject of a dataset with many stubs
        self._versions = [feed.version for feed in self._feeds]
        self._sweep: Iterator[str] | None = self._ledger.subjects() if partitions else None

    @property
    def queued(self) -> int:
        return len(self._to_review) + len(self._rate_limited)

    def has_work(self) -> bool:
        now = self._clock()
        return bool(self._partitions) and (
            self._versions != [feed.version for feed in self._feeds]
            or self._sweep is not None
            or self._to_review.is_due(now)
            or (self._rate_limited.is_due(now) and self._limiter.allows(now))
        )

    def process(self, observations: Iterable[Observation], *, current: bool = True) -> RepairBatch:
        """Unless `current`, newer events are known to follow, so nothing is repaired yet."""
        batch, states = RepairBatch(), dict[str, Stored]()
        if current:  # before anything is resolved: a later change is found in the next batch's index
            self._note_changes()
        foreign = set()
        for seen in observations:
            if seen.aspect_name in OF_EXISTENCE:
                self._observe_status(seen, batch)
            elif self._observe(seen, states, batch) and not seen.writer:
                foreign.add(seen.subject)
        for about, stored in states.items():
            if current and self._resting.get(about, 0) <= self._clock():
                decision = self._review(stored, batch, changed=True)
                batch.resolutions += decision.resolutions if about in foreign else ()
            else:
                self._store(stored, batch)
                self._to_review.add([about])
        if current:
            self._review_due(batch, set(states))
        return batch

    def _observe(self, seen: Observation, states: dict[str, Stored], batch: RepairBatch) -> bool:
        about, ledger = seen.subject, self._ledger
        known = states.get(about) or ledger.stored(about)
        if known and is_stale(known, seen):
            # An event comes again after an aborted transaction, whose entry compaction will drop.
            if about not in states and known.offset == seen.offset:
                batch.ledger.update([pair("stored", about, known)])
            return False
        if not known and seen.aspect is None and not (ledger.has("carried", about) or ledger.stubs_of(about)):
            return False
        try:
            writes = ledger.recent_writes(about, known.relayed_until if known else 0)
            states[about] = _mark_as_relayed(known, writes, observe(known, writes, seen))
            holds = holds_after_ui_edit(known, seen, ledger, self._decider.healer) if known else None
        except UnreadableError as error:
            self._throttle.warn("shape", "cannot repair %s of %s: %s", seen.aspect_name, seen.entity, error)
            states[about], holds = observe(known, (), replace(seen, aspect=None)), None
        for record in filter(None, [holds, after_hard_delete(known, seen, ledger)]):
            ledger.cache(record)  # the next event and this batch's decision must see it
            batch.ledger.update([record])
        if known and known.attempts and not seen.writer and known.attempts[-1].version == known.version:
            batch.outcomes["conflict"] += states[about].version != known.version
        return True

    def _observe_status(self, seen: Observation, batch: RepairBatch) -> None:
        merge = self._ledger.merge(seen.entity)
        if merge and (changed := after_status(merge, seen)) != merge:
            self._ledger.cache(record := pair("merge", seen.entity, changed))
            batch.ledger.update([record])

    def _note_changes(self) -> None:
        news = [feed.since(version) for feed, version in zip(self._feeds, self._versions, strict=True)]
        self._versions = [version for version, _ in news]
        datasets, stubs, subjects = (changed for _, changed in news)
        if None in (datasets, stubs, subjects):
            self._sweep = self._ledger.subjects()
        for key in {*(datasets or ()), *((stubs or ()) if self._decider.healer.merges_stubs else ())}:
            self._to_review.add(self._ledger.dependents(key))
        self._to_review.add(subjects or ())

    def _review_due(self, batch: RepairBatch, done: set[str]) -> None:
        """What the ledger says of a subject in `done` is out of date until the next batch."""
        deadline, postponed = time.monotonic() + _REVIEW_SECONDS, []
        while time.monotonic() < deadline and (about := self._next()):
            if (until := self._resting.get(about, 0)) > self._clock():
                self._to_review.add_at(about, until)
            elif about in done:
                postponed.append(about)
            elif (
                stored := self._ledger.stored(about) or self._unseen(about)
            ) and stored.partition in self._partitions:
                done.add(about)
                self._review(stored, batch, changed=False)
        self._to_review.add(postponed)

    def _unseen(self, about: str) -> Stored | None:
        """An aspect that no event has told of, if lineage is carried from it or to it."""
        if not (self._ledger.has("carried", about) or self._ledger.stubs_of(about)):
            return None
        entity, name = split_subject(about)
        return unseen(entity, name, self._partition_of(entity), self._clock())

    def _next(self) -> str | None:
        now = self._clock()
        if self._to_review.is_due(now):
            return self._to_review.pop()
        if self._rate_limited.is_due(now) and self._limiter.allows(now):
            return self._rate_limited.pop()
        about = next(self._sweep, None) if self._sweep else None
        if about is None:
            self._sweep = None
        return about

    def _review(self, stored: Stored, batch: RepairBatch, *, changed: bool) -> Decision:
        about, now = stored.subject, self._clock()
        decision = self._decider.decide(stored, now, may_write=self._limiter.allows(now))
        for record in decision.records:
            if record[0] in batch.ledger:  # it takes the place of one that is cached
                self._ledger.cache(record)
        batch.ledger.update(decision.records)
        batch.unknown.update(
            subject(stub, "upstreamLineage")
            for each in decision.resolutions
            if each.reason is Reason.STUB_HAS_UPSTREAMS
            for stub in each.left
        )
        if pause := pause_between_looks(decision.stubs):
            self._resting[about] = now + pause
        if (changed or decision.stored != stored) and not self._store(decision.stored, batch):
            return decision
        self._to_review.add_at(about, decision.again)
        if decision.outcome == "deferred":
            self._rate_limited.add([about])
        elif decision.outcome and (changed or decision.repair):
            batch.outcomes[decision.outcome] += 1
        if decision.outcome == "written":
            self._limiter.take()
        if decision.repair:
            batch.repairs.append(decision.repair)
        return decision

    def _store(self, stored: Stored, batch: RepairBatch) -> bool:
        """False for an aspect that the ledger cannot hold, and that is therefore left alone."""
        record = pair("stored", stored.subject, stored)
        kept = self._ledger.fits(record)
        if not kept:
            self._throttle.warn("size", "%s of %s is too large to repair", stored.aspect_name, stored.entity)
            batch.outcomes["too_large"] += 1
            blank = replace(stored, aspect=None, provenance=Provenance(), attempts=[], keys=[], waiting=False)
            record = pair("stored", stored.subject, replace(blank, as_relayed=UNSET, absence="unseen"))
        batch.ledger[record[0]] = record[1]
        return kept


def _mark_as_relayed(known: Stored | None, writes: Iterable[RelayedWrite], now: Stored) -> Stored:
    """Says so if the relay's patches explain all that has changed. The relay then need not read `now`."""
    since = known.relayed_until if known else 0
    landed = [each.edit for each in writes if since < each.at <= now.relayed_until]
    if known is None or not landed or any(edit.whole for edit in landed):
        return now
    expected = standing_origins(known)
    for edit in landed:
        edit.apply(expected)
    is_foreseen = expected.pairs() == standing_origins(now).pairs()
    return replace(now, as_relayed=known.as_relayed or now.relayed_until) if is_foreseen else now
