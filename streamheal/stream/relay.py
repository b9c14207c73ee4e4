"""The relay: takes a batch of proposals, heals each, and delivers them to the topic that DataHub reads."""

from collections.abc import Callable, Sequence
from itertools import chain

from confluent_kafka import Message

from streamheal.stream.forwarder import Forwarder
from streamheal.stream.live import LiveCatalog
from streamheal.stream.loop import Start, Step
from streamheal.stream.proposals import ProposalHealer, Work
from streamheal.stream.runtime import Runtime
from streamheal.stream.sender import Sender


class Relay(Step):
    def __init__(self, proposals: ProposalHealer, forwarder: Forwarder, catch_up: Callable[[], None]) -> None:
        self._catch_up = catch_up
        self._proposals = proposals
        self._forwarder = forwarder
        self._work: Work | None = None

    def start(self, starts: Sequence[Start], sender: Sender) -> None:
        if starts:  # with what their last owner learned and journaled
            self._catch_up()

    def process(self, batch: Sequence[Message], sender: Sender) -> None:
        if not batch:
            return
        work = self._work = self._proposals.heal(batch)
        if work.ledger:  # repair must be able to read the original spelling before it sees the write
            sender.send_all(work.ledger)
            sender.drain()
        sender.send_all(work.facts)
        self._forwarder.forward(batch, work, sender)
        sender.send_all(chain.from_iterable(work.audit.values()))

    def delivered(self) -> None:
        if self._work is not None:
            self._proposals.count(self._work)
            self._forwarder.delivered()
            self._work = None

    def forget(self) -> None:
        self._proposals.forget()
        self._work = None


def start_relay(runtime: Runtime, catalog: LiveCatalog) -> None:
    settings = runtime.settings
    forwarder = Forwarder(settings, runtime.clients, runtime.metrics)
    exactly_once = settings.kafka.delivery == "exactly_once"
    identity = f"{settings.kafka.group}-{runtime.state.identity}" if exactly_once else None
    sender = Sender(runtime.clients, transactional_id=identity, config=forwarder.producer_config)
    relay = Relay(catalog.proposal_healer(), forwarder, catalog.catch_up)
    runtime.loop("relay", relay, settings.topics.input, group=settings.kafka.group, sender=sender)
