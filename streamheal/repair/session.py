"""Repair as a command runs it: read from GMS, decide, write, and read again until the two agree."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial

from confluent_kafka import murmur2
from more_itertools import chunked
from msgspec.structs import replace

from streamheal.formats import Pair
from streamheal.gms.client import Gms
from streamheal.heal.carrying import CARRIED_ASPECTS
from streamheal.kafka.sender import Sender
from streamheal.kafka.workers import session
from streamheal.ledger.audit import Actor
from streamheal.ledger.ledger import Ledger, pair
from streamheal.ledger.local import open_local_ledger
from streamheal.ledger.records import Stored, mark_of, subject
from streamheal.repair.decisions import Decider, Decision, Repair
from streamheal.repair.merging import holds_after_ui_edit, review_stub
from streamheal.repair.observations import MAX_SKEW_MS
from streamheal.repair.pacing import RateLimiter
from streamheal.repair.reading import AspectReader, Seen
from streamheal.repair.rest import RestWriter
from streamheal.repair.service_progress import ServiceProgress
from streamheal.repair.topics import LocalKeeper, repair_config
from streamheal.repair.writer import (
    AUDITED_TOGETHER,
    RepairResult,
    RepairWriter,
    require_a_way_to_write,
    topic_writer,
)
from streamheal.runtime.following import follow_ledger, scratch_store
from streamheal.runtime.handover import take_over
from streamheal.runtime.state import refuse_a_second_ledger
from streamheal.settings import Settings
from streamheal.wire.framings import codec_for

log = logging.getLogger(__name__)

BATCH = 200
"""How many aspects are read from GMS at once."""
_TRIES = 4
_WORTH_ANOTHER_TRY = ("conflict", "throttled", "unanswered")

LEFT_UNDONE = {
    "deferred": "written by others meanwhile",
    "conflict": "written by others meanwhile",
    "waiting": "waiting for DataHub to apply earlier writes",
    "throttled": "throttled by GMS",
    "unanswered": "not answered by GMS",
    "refused": "refused by GMS",
    "too_large": "too large",
}
"""Each cause for which a repair may not be made, in words."""


@dataclass
class RepairedBatch:
    """What became of some aspects."""

    aspects: int = 0
    waiting: int = 0
    """How many have a reference that is unresolved."""
    repairs: list[Repair] = field(default_factory=list)
    """Those that were made, or in a dry run would be."""
    undone: dict[str, str] = field(default_factory=dict)
    """By subject, why a repair that is due was not made: a key of LEFT_UNDONE."""

    def add_results(self, results: Iterable[tuple[Repair, RepairResult]]) -> None:
        for repair, outcome in results:
            if outcome == "written":
                self.repairs.append(repair)
            elif outcome != "gone":
                self.undone[repair.stored.subject] = outcome


def causes(undone: Iterable[str]) -> str:
    """For a message, such as `2 refused by GMS, 1 too large`."""
    return ", ".join(f"{n:,} {why}" for why, n in Counter(LEFT_UNDONE[each] for each in undone).most_common())


@dataclass
class RepairSession:
    """A command's view of GMS and the ledger, and its rate-limited writer, which a dry run lacks."""

    reader: AspectReader
    writer: RepairWriter | None
    limiter: RateLimiter
    sleep: Callable[[float], None] = time.sleep
    has_ledger: bool = True
    """False where streamheal has never written, so that a dry run starts from an empty one."""
    _tried: set[str] = field(default_factory=set)

    @property
    def ledger(self) -> Ledger:
        return self.reader.ledger

    @property
    def changes_datahub(self) -> bool:
        """False in shadow. A dry run acts as if it did, on its own copy of the ledger."""
        return self.writer is None or not self.writer.is_shadow

    def record(self, records: Sequence[Pair]) -> None:
        """Returns once the ledger has them. In a dry run, only this command's copy of it does."""
        if records:
            self.deliver(records, ())

    def deliver(
        self, records: Sequence[Pair], repairs: Sequence[Repair]
    ) -> list[tuple[Repair, RepairResult]]:
        """Blocks for the rate limit, the broker and GMS. In a dry run, each repair counts as written."""
        if self.writer is None:
            self.ledger.apply(records)
            return [(repair, "written") for repair in repairs]
        results = []
        for some in list(chunked(repairs, min(AUDITED_TOGETHER, self.limiter.burst))) or [[]]:
            for _ in some:
                while not self.limiter.allows(self.reader.clock()):
                    self.sleep(0.005)
                self.limiter.take()
            results += self.writer.deliver(records, some)
            records = ()
        self.reader.catch_up()
        return results

    def read(self, subjects: Iterable[str], decider: Decider) -> list[Stored]:
        return self.take_in(self.reader.read(subjects), decider)

    def take_in(self, observed: Sequence[Seen], decider: Decider) -> list[Stored]:
        """Records what people have removed in the UI since the ledger last saw these aspects."""
        edits = (
            holds_after_ui_edit(known, seen, self.ledger, decider.healer)
            for known, seen, _ in observed
            if known
        )
        self.record(list(filter(None, edits)))
        return [stored for _, _, stored in observed]

    def carry(self, stubs: Iterable[str], decider: Decider) -> list[str]:
        """Puts the lineage of those that are merged in the ledger. Gives the subjects that it is carried to.

        Repair those before any reference leaves the stubs, so that a command which is cut short cuts no path.
        """
        targets: set[str] = set()
        for some in chunked(sorted(stubs), BATCH):
            subjects = [subject(urn, name) for urn in some for name in CARRIED_ASPECTS]
            before = list(map(self.ledger.carried_from, subjects))
            records: list[Pair] = []
            for stored in self.read(subjects, decider):
                records += review_stub(stored, self.ledger, decider.healer).records
                # References wait on a stub until the ledger has its lineage, even if none of that is carried.
                if stored.aspect is not None and not self.ledger.is_tracked(stored.subject):
                    records += filter(self.ledger.fits, [pair("scanned", stored.subject, stored)])
            self.record(records)
            for each in filter(None, [*before, *map(self.ledger.carried_from, subjects)]):
                targets.update(subject(urn, each.lineage.aspect_name) for urn in each.targets)
                targets.update(
                    [subject(each.lineage.entity, each.lineage.aspect_name)] if each.outlived else []
                )
        return sorted(targets)

    def repair(
        self, aspects: Sequence[Stored], decider: Decider, catalog_time: float = math.inf
    ) -> RepairedBatch:
        """`catalog_time` is when the decider's catalog was read. What was written since is `deferred`."""
        result = RepairedBatch(len(aspects))
        for tries in range(_TRIES + 1):
            decisions = [self._decide(each, decider, catalog_time, tries < _TRIES) for each in aspects]
            result.waiting += 0 if tries else sum(each.stored.waiting for each in decisions)
            again = self._deliver_decisions(decisions, result)
            if not (again and self.writer and self.writer.gets_answers):
                break
            # Those that were written too, so that the ledger has them as they are stored now.
            aspects = self.read(again, decider)
        return result

    def _decide(self, stored: Stored, decider: Decider, catalog_time: float, may_write: bool) -> Decision:
        now = self.reader.clock()
        # An aspect that is newer than the catalog may name a dataset that the catalog lacks.
        times = (
            [stored.relayed_until / 1e6, mark_of(stored.system_metadata)[1] / 1e3] if stored.aspect else []
        )
        times += [] if stored.subject in self._tried else [attempt.at for attempt in stored.attempts]
        is_newer = any(catalog_time <= each <= now + MAX_SKEW_MS / 1e3 for each in times)
        # A scan lists a repair even if shadow has audited it before.
        return decider.decide(replace(stored, shadowed=None), now, may_write=may_write and not is_newer)

    def _deliver_decisions(self, decisions: Sequence[Decision], result: RepairedBatch) -> list[str]:
        """Adds to `result`, and gives the subjects that are worth reading again."""
        records, repairs = [], []
        for each in decisions:
            about, record = each.stored.subject, pair("scanned", each.stored.subject, each.stored)
            last_cause = result.undone.pop(about, None)
            if not self.ledger.fits(record):
                log.warning("%s of %s is too large to repair", each.stored.aspect_name, each.stored.entity)
                result.undone.update({about: "too_large"} if each.is_due else {})
                continue
            records += each.records
            if self.writer and (each.repair or each.stored.keys or self.ledger.is_tracked(about)):
                records.append(record)
            if each.repair:
                repairs.append(each.repair)
            elif each.is_due:
                result.undone[about] = "waiting" if each.outcome != "deferred" else last_cause or "deferred"
        self._tried.update(each.stored.subject for each in repairs)
        result.add_results(results := self.deliver(records, repairs))
        return [
            each.stored.subject for each, outcome in results if outcome in ("written", *_WORTH_ANOTHER_TRY)
        ]


@contextmanager
def open_session(
    settings: Settings, by: Actor, *, apply: bool, shadow: bool = False
) -> Iterator[RepairSession]:
    """Without `apply`, nothing is written and no topic is created. It always reads from GMS."""
    if settings.datahub.server is None:
        require_a_way_to_write(settings, "this command")
    gms = Gms(settings.datahub)
    if settings.repairs_by_rest and not settings.has_kafka:
        with _local_session(settings, gms, by, apply=apply, shadow=shadow) as local:
            yield local
        return
    with scratch_store() as store, session(settings) as (clients, health, workers), ExitStack() as stack:
        topics, writer = clients.cluster().topics, None
        if apply:
            sender = stack.enter_context(closing(Sender(clients, config=repair_config(settings, clients))))
            writer = topic_writer(settings, clients, lambda: codec_for(settings), sender, by, shadow=shadow)
        catch_up: Callable[[], None] = lambda: None  # noqa: E731
        if has_ledger := apply or settings.topics.ledger in topics:
            ledger, follower = follow_ledger(settings, clients, store, health, workers)
            catch_up = partial(follower.catch_up, health)
        else:
            ledger = Ledger(store)
        catch_up()
        if apply:
            take_over(settings, clients, ledger, catch_up)
        changelog = topics.get(settings.topics.changelog)
        partitions = len(changelog.partitions) if changelog else 1
        reader = AspectReader(ledger, gms, catch_up, lambda urn: murmur2(urn.encode(), partitions))
        if changelog:
            reader.wait_for_service = ServiceProgress(settings, clients, health.sleep).wait
        yield RepairSession(
            reader, writer, RateLimiter(settings.repair.writes_per_second), health.sleep, has_ledger
        )


@contextmanager
def _local_session(
    settings: Settings, gms: Gms, by: Actor, *, apply: bool, shadow: bool
) -> Iterator[RepairSession]:
    """A session on the ledger file, which has no other writer to catch up with."""
    folder = settings.state_dir
    if apply:
        refuse_a_second_ledger(folder)
    with scratch_store() as store, open_local_ledger(folder, writing=apply) as local:
        local.refuse_if_handed_over()
        ledger, writer = Ledger(store, str(local.path)), None
        for page in local.ledger_pages():
            ledger.apply(page)
        if apply:
            keeper = LocalKeeper(local, ledger)
            rest = RestWriter(partial(Gms, settings.datahub, retries=0), keeper.waiting, patient=False)
            writer = RepairWriter(keeper, None if shadow else rest, by, settings.topics.changelog)
        reader = AspectReader(ledger, gms, lambda: None, lambda urn: 0)
        limiter = RateLimiter(settings.repair.writes_per_second)
        yield RepairSession(reader, writer, limiter, has_ledger=local.path.exists())
