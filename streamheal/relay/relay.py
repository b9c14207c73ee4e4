"""The relay: takes a batch of proposals, heals each, and delivers them to the topic that DataHub reads."""

from collections.abc import Sequence
from itertools import chain

from confluent_kafka import Message

from streamheal.kafka.loop import Start, Step
from streamheal.kafka.sender import Sender
from streamheal.ledger.journal import Journal
from streamheal.relay.batch import HealedBatch
from streamheal.relay.forwarder import Forwarder
from streamheal.relay.lookahead import SLICE, LookAhead
from streamheal.relay.proposals import ProposalHealer
from streamheal.runtime.replica import Replica
from streamheal.runtime.runtime import Runtime


class Relay(Step):
    """Heals each batch, and sends its ledger entries, its records and its audit trail, in that order."""

    commit_seconds, backlog_commit_seconds = 0.1, 1.0

    def __init__(self, runtime: Runtime, replica: Replica, forwarder: Forwarder) -> None:
        settings, codec = runtime.settings, runtime.codec
        lookup, seconds = replica.lookup(), settings.datahub.lookup_seconds
        look_ahead = LookAhead(lookup, replica.healer(ask=None), codec, seconds) if lookup else None
        healer = replica.healer(ask=look_ahead)
        journal = Journal(replica.ledger, healer, repair=replica.repairs, shadow=settings.shadow)
        self._proposals = ProposalHealer(settings, healer, journal, look_ahead, codec, runtime.metrics)
        self._forwarder = forwarder
        self._catch_up = replica.catch_up
        self._has_repair = replica.repairs
        self._done: list[HealedBatch] = []

    def start(self, starts: Sequence[Start], sender: Sender) -> None:
        if starts:  # with what their last owner learned and journaled
            self._catch_up()

    def process(self, batch: Sequence[Message], sender: Sender) -> None:
        done = []
        with self._forwarder.minding_the_limit(sender):
            start = 0
            # In slices, so that the broker takes one while the next is healed.
            while start < len(batch):
                if start:  # each slice may have waited for GMS
                    sender.waiting(0)
                healed = self._proposals.heal(batch[start : start + SLICE], self._forwarder.is_large)
                records = batch[start : start + len(healed.values)]
                sender.send_all(healed.ledger)
                # Repair must find the original spelling when it sees the write.
                if healed.ledger and self._has_repair:
                    sender.drain()
                self._forwarder.forward(records, healed, sender)
                sender.send_all(chain(healed.facts, *healed.audit.values()))
                start += len(records)
                healed.drop_records()
                done.append(healed)
        self._done += done

    def drain(self, sender: Sender) -> None:
        with self._forwarder.minding_the_limit(sender):
            sender.drain()

    def delivered(self) -> None:
        if self._done:
            self._proposals.count(self._done)
            self._forwarder.delivered()
            self._done = []

    def forget(self) -> None:
        self._proposals.forget()
        self._forwarder.forget()
        self._done = []


def start_relay(runtime: Runtime, replica: Replica) -> None:
    settings = runtime.settings
    forwarder = Forwarder(settings, runtime.clients, runtime.metrics)
    atomic = settings.kafka.delivery == "exactly_once"
    sender = runtime.sender(settings.kafka.group, forwarder.producer_config, atomic=atomic)
    relay = Relay(runtime, replica, forwarder)
    runtime.loop("relay", relay, settings.topics.input, group=settings.kafka.group, sender=sender)
