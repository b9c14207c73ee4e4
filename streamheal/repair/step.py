"""The repair loop: reads the changelog, and writes what the repairer decides."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from confluent_kafka import Message, murmur2

from streamheal.errors import TryAgainError, UnreadableError
from streamheal.gms.client import Gms
from streamheal.kafka.loop import Start, Step
from streamheal.kafka.messages import event_time, place
from streamheal.kafka.sender import Sender
from streamheal.ledger.ledger import pair
from streamheal.logs import Throttle
from streamheal.names.rules import CARRIED, rules_in
from streamheal.repair.decisions import Decider, Repair
from streamheal.repair.events import Observation, read_observations
from streamheal.repair.merging import OF_EXISTENCE
from streamheal.repair.pacing import with_tries_left
from streamheal.repair.reading import AspectReader
from streamheal.repair.repairer import RepairBatch, Repairer
from streamheal.repair.scan import aspects_to_repair
from streamheal.repair.service_progress import repair_group
from streamheal.repair.topics import repair_config
from streamheal.repair.writer import RepairResult, topic_writer
from streamheal.runtime.replica import Replica
from streamheal.runtime.runtime import Runtime

log = logging.getLogger(__name__)

_QUIET_SECONDS = 3
_READ_AT_ONCE = 200
_READ_AGAIN_SECONDS = 30


class RepairStep(Step):
    """The loop's step for repair: gives changelog events to the `Repairer`, and sends what it decides."""

    def __init__(self, runtime: Runtime, replica: Replica, sender: Sender) -> None:
        settings, ledger = runtime.settings, replica.ledger
        self._runtime = runtime
        self._replica = replica
        self._aspects = set(aspects_to_repair(settings.heal, ledger))
        self._aspects.update(OF_EXISTENCE if settings.heal.merges_stubs or ledger.has_merges else [])
        self._writer = topic_writer(
            settings, runtime.clients, lambda: runtime.codec, sender, "repair", shadow=settings.shadow
        )
        decider = Decider(
            ledger,
            replica.healer(in_flight=False),
            scope="all" if settings.repair.enabled else "stubs",
            shadow=settings.shadow,
            max_backoff=settings.repair.max_backoff_seconds,
            optimistic=replica.healer(),
        )
        self._partitions = 1
        self._owned: list[int] = []
        self._repairer = Repairer(decider, settings.repair.writes_per_second, partition_of=self._partition_of)
        self._reader = None
        if settings.datahub.server:
            self._reader = AspectReader(
                ledger, Gms(settings.datahub, retries=0), self._catch_up, self._partition_of
            )
        self._to_read: dict[str, tuple[float, int | None]] = {}
        """By subject, when to read it from GMS, and the offset of its last event when that was decided."""
        self._ends: dict[int, int] = {}  # of the partitions that are still being replayed
        self._heard = 0.0
        self._work = RepairBatch()
        self._throttle = Throttle(log)
        runtime.metrics.repair_queue.set_function(lambda: self._repairer.queued)

    def start(self, starts: Sequence[Start], sender: Sender) -> None:
        self._partitions = len(self._runtime.clients.partitions(self._runtime.settings.topics.changelog))
        owned = [start.partition for start in starts]
        if owned != self._owned:  # the loop also starts again after a slow batch, which keeps its queue
            self._owned = owned
            self._repairer.own(owned)
        self._ends = {start.partition: start.end for start in starts if start.offset < start.end}
        self._heard = time.monotonic()
        if any(start.why == "gap" for start in starts):
            log.warning("repair has missed changelog events: run `streamheal repair scan --apply`")

    def process(self, batch: Sequence[Message], sender: Sender) -> None:
        ledger = self._replica.ledger
        seen = [each for message in batch for each in self._read(message)]
        seen = [
            each for each in seen if each.aspect_name not in OF_EXISTENCE or ledger.has("merge", each.entity)
        ]
        current = self._is_current(batch)
        if seen or (current and self._repairer.has_work()):
            self._catch_up()
            self._deliver(self._repairer.process(seen, current=current))
        if self._to_read and self._reader and current:
            self._read_from_gms(self._reader)

    def _deliver(self, work: RepairBatch) -> None:
        self._work = work
        results = self._writer.deliver(work.ledger.items(), work.repairs)
        work.repairs = [repair for repair, result in results if result == "written"]
        for about in work.unknown:
            self._read_soon(about)
        for repair, result in results:
            if result != "written":
                self._note_unwritten(repair, result, work)

    def _note_unwritten(self, repair: Repair, result: RepairResult, work: RepairBatch) -> None:
        stored = repair.stored
        work.outcomes["written"] -= 1
        if result not in (
            "conflict",
            "gone",
        ):  # a conflict is counted when the changelog tells of the newer write
            work.outcomes["too_large" if result == "too_large" else "refused"] += 1
        if result == "conflict" and (stored.aspect is None or stored.attempts[-1].tries > 1):
            self._read_soon(stored.subject)  # the changelog may never tell of that write
        if result in ("forbidden", "throttled", "unanswered") and with_tries_left(stored) != stored:
            self._writer.deliver([pair("stored", stored.subject, with_tries_left(stored))], ())

    def _read_soon(self, about: str) -> None:
        """Not at once, since an event may be on its way, which tells more of a write than a read does."""
        self._to_read.setdefault(about, (time.monotonic() + _QUIET_SECONDS, self._last_event(about)))

    def _read_from_gms(self, reader: AspectReader) -> None:
        """For aspects that are older than the changelog. Their own replica then finds them in the ledger."""
        now = time.monotonic()
        due = list(islice((about for about, (at, _) in self._to_read.items() if at <= now), _READ_AT_ONCE))
        if not due:
            return
        self._catch_up()
        subjects = [about for about in due if self._last_event(about) == self._to_read[about][1]]
        try:
            records = [pair("scanned", stored.subject, stored) for _, _, stored in reader.read(subjects)]
        except TryAgainError as error:
            self._throttle.warn("read", "could not read stored lineage: %s; trying again later", error)
            later = now + _READ_AGAIN_SECONDS
            self._to_read = {about: (later, seen) for about, (_, seen) in self._to_read.items()}
            return
        self._writer.deliver(filter(self._replica.ledger.fits, records), ())
        for about in due:
            del self._to_read[about]

    def _last_event(self, about: str) -> int | None:
        stored = self._replica.ledger.stored(about)
        return stored.offset if stored else None

    def _catch_up(self) -> None:
        self._replica.ledger_follower.catch_up(self._runtime.health)

    def _partition_of(self, entity: str) -> int:
        return murmur2(entity.encode(), self._partitions)

    def delivered(self) -> None:
        work, self._work = self._work, RepairBatch()
        metrics = self._runtime.metrics
        for outcome, n in work.outcomes.items():
            metrics.repairs.labels(outcome).inc(n)
        for rule, n in Counter(change.rule for repair in work.repairs for change in repair.changes).items():
            metrics.repair_rewrites.labels(rule).inc(n)
            metrics.carried.inc(n if CARRIED in rules_in(rule) else 0)
        if not self._runtime.settings.relay.enabled:  # or they would be counted twice
            metrics.count_references(work.resolutions, relayed=False)

    def forget(self) -> None:
        self._work = RepairBatch()
        self._owned = []
        self._repairer.own(())

    def _is_current(self, batch: Sequence[Message]) -> bool:
        """While old events are replayed, a repair would only be refused for its version."""
        if batch:
            self._heard = time.monotonic()
        for message in batch if self._ends else ():
            if (message.offset() or 0) + 1 >= self._ends.get(message.partition() or 0, 0):
                self._ends.pop(message.partition() or 0, None)
        if time.monotonic() - self._heard > _QUIET_SECONDS:  # the last offset may hold no record
            self._ends = {}
        return not self._ends

    def _read(self, message: Message) -> list[Observation]:
        try:
            return read_observations(
                message.value(),
                self._aspects,
                self._runtime.codec,
                time=event_time(message),
                partition=message.partition() or 0,
                offset=message.offset() or 0,
            )
        except UnreadableError as error:
            self._throttle.warn(error.reason, "repair cannot read the event in %s: %s", place(message), error)
            return []


def start_repair(runtime: Runtime, replica: Replica) -> None:
    settings = runtime.settings
    group = repair_group(settings)
    sender = runtime.sender(group, repair_config(settings, runtime.clients))
    step = RepairStep(runtime, replica, sender)
    # With the tag, a new ledger is filled from the changelog's start.
    runtime.loop(
        "repair",
        step,
        settings.topics.changelog,
        group=group,
        sender=sender,
        tag=replica.ledger_follower.origin,
    )
