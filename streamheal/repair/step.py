"""The repair loop: reads the changelog, and writes what the repairer decides."""

import logging
import time
from collections import Counter
from collections.abc import Sequence

from confluent_kafka import Message, murmur2

from streamheal.catalog.records import Fact
from streamheal.errors import UnreadableError
from streamheal.kafka.compacted import to_send
from streamheal.kafka.loop import Start, Step
from streamheal.kafka.messages import event_time, place
from streamheal.kafka.sender import Sender
from streamheal.ledger.ledger import pair
from streamheal.lineage.locations import locations_in_scope
from streamheal.logs import Throttle
from streamheal.repair.decisions import Decider, Repair
from streamheal.repair.events import read_observations
from streamheal.repair.observations import Observation
from streamheal.repair.pacing import with_tries_left
from streamheal.repair.repairer import RepairBatch, Repairer
from streamheal.repair.writer import Outcome, RepairWriter, repair_config
from streamheal.runtime.replica import Replica
from streamheal.runtime.runtime import Runtime

log = logging.getLogger(__name__)

_QUIET_SECONDS = 3


class RepairStep(Step):
    """The loop's step for repair: gives changelog events to the `Repairer`, and sends what it decides."""

    def __init__(self, runtime: Runtime, catalog: Replica) -> None:
        settings = runtime.settings
        self._runtime = runtime
        self._catalog = catalog
        self._aspects = locations_in_scope(settings.heal).keys()
        self._writer = RepairWriter(
            settings, runtime.clients, runtime.codec, "repair", shadow=settings.shadow
        )
        self._decider = Decider(
            catalog.healer(in_flight=False), catalog.healer(), settings, has_gms=catalog.table.has_gms
        )
        self._partitions = 1
        self._owned: list[int] = []
        self._repairer = Repairer(
            catalog.ledger,
            catalog.table,
            self._decider,
            settings.repair.writes_per_second,
            partition_of=lambda urn: murmur2(urn.encode(), self._partitions),
        )
        self._notes: list[Fact] = []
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
        seen = [each for message in batch for each in self._read(message)]
        current = self._is_current(batch)
        if not (seen or self._notes) and not (current and self._repairer.has_work()):
            return
        self._catalog.ledger_follower.catch_up(self._runtime.health)
        work = self._work = self._repairer.process(seen, current=current)
        outcomes = self._writer.deliver(work.ledger.items(), work.repairs, sender)
        self._notes += self._decider.take_notes()  # kept until delivered, since the table notes each once
        sender.send_all(to_send(self._runtime.settings.topics.catalog, fact) for fact in self._notes)
        work.repairs = [repair for repair, outcome in outcomes if outcome == "written"]
        for repair, outcome in outcomes:
            if outcome != "written":
                self._note_unwritten(repair, outcome, work, sender)

    def _note_unwritten(self, repair: Repair, outcome: Outcome, work: RepairBatch, sender: Sender) -> None:
        work.outcomes["shadowed" if self._runtime.settings.shadow else "written"] -= 1
        if outcome != "conflict":  # that is counted when the changelog tells of the newer write
            work.outcomes["too_large" if outcome == "too_large" else "refused"] += 1
        if outcome in ("forbidden", "failed") and (stored := with_tries_left(repair.stored)) != repair.stored:
            self._writer.deliver([pair("stored", stored.subject, stored)], (), sender)

    def delivered(self) -> None:
        work, self._work, self._notes = self._work, RepairBatch(), []
        metrics = self._runtime.metrics
        for outcome, n in work.outcomes.items():
            metrics.repairs.labels(outcome).inc(n)
        for rule, n in Counter(change.rule for repair in work.repairs for change in repair.changes).items():
            metrics.repair_rewrites.labels(rule).inc(n)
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


def start_repair(runtime: Runtime, catalog: Replica) -> None:
    settings = runtime.settings
    group = f"{settings.kafka.group}-repair"
    runtime.loop(
        "repair",
        RepairStep(runtime, catalog),
        settings.topics.changelog,
        group=group,
        sender=runtime.sender(group, repair_config(settings, runtime.clients)),
        tag=catalog.ledger_follower.origin,  # a new ledger is filled from the changelog's start
    )
