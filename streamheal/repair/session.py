"""What `repair scan` and `undo` share: they read lineage from GMS, and write as the service does."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass

from confluent_kafka import murmur2
from msgspec.structs import replace

from streamheal.catalog.records import Fact
from streamheal.formats import Pair
from streamheal.gms.client import Entity
from streamheal.kafka.clients import Clients
from streamheal.kafka.compacted import to_send
from streamheal.kafka.follower import Follower
from streamheal.kafka.health import Health
from streamheal.kafka.sender import Sender
from streamheal.kafka.workers import session
from streamheal.ledger.audit import Actor
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.records import Stored, subject, version_of
from streamheal.repair.decisions import Repair
from streamheal.repair.observations import Observation, observe, unwritten
from streamheal.repair.pacing import RateLimiter
from streamheal.repair.writer import Outcome, RepairWriter, repair_config
from streamheal.runtime.following import follow_ledger, scratch_store
from streamheal.settings import Settings
from streamheal.wire.framings import codec_for


@dataclass
class RepairSession:
    """A command's copy of the ledger, and its rate-limited writer, which a dry run lacks."""

    clients: Clients
    ledger: Ledger
    _follower: Follower | None
    _health: Health
    _partitions: int
    _catalog_topic: str
    _limiter: RateLimiter
    _output: tuple[RepairWriter, Sender] | None

    def catch_up(self) -> None:
        """Call after a read from GMS: the ledger then has every write that the read can show."""
        if self._follower:
            self._follower.catch_up(self._health)

    def observe(self, entity: Entity, name: str, asked_at: int) -> Stored:
        """Raises UnreadableError if the aspect has the wrong shape."""
        about = subject(entity.urn, name)
        known = self.ledger.stored(about)
        seen = Observation(
            entity=entity.urn,
            aspect_name=name,
            aspect=entity.aspects[name],
            system_metadata=entity.system_metadata[name],
            time=asked_at,
            unmodified_since=int(time.time() * 1000),
            # Where GMS puts the entity's events, and so which replica looks after it.
            partition=known.partition if known else murmur2(entity.urn.encode(), self._partitions),
            offset=None,
        )
        if known is None:
            return observe(None, self.ledger.writes(about), seen)
        overtaken = known.time >= asked_at and (
            version_of(known.system_metadata) > max(1, version_of(seen.system_metadata))
        )
        stored = known if overtaken else observe(known, self.ledger.writes(about), seen)
        return replace(stored, time=max(asked_at, known.time + 1))  # the newer one counts

    def unwritten(self, entity: str, name: str) -> Stored:
        """An aspect that GMS does not have."""
        return unwritten(entity, name, murmur2(entity.encode(), self._partitions), time.time())

    def deliver(
        self, ledger: Sequence[Pair], repairs: Sequence[Repair], notes: Sequence[Fact] = ()
    ) -> list[tuple[Repair, Outcome]]:
        """Blocks for the rate limit, the broker and GMS. In a dry run, each repair counts as written."""
        if self._output is None:
            return [(repair, "written") for repair in repairs]
        writer, sender = self._output
        writer.deliver(ledger, (), sender)
        outcomes = []
        for repair in repairs:
            while not self._limiter.allows(time.time()):
                self._health.sleep(0.005)
            self._limiter.take()
            outcomes += writer.deliver((), [repair], sender)
        if notes and self._catalog_topic in self.clients.cluster().topics:
            sender.send_all(to_send(self._catalog_topic, fact) for fact in notes)
        sender.drain()
        return outcomes


@contextmanager
def open_session(
    settings: Settings, by: Actor, *, apply: bool, shadow: bool = False
) -> Iterator[RepairSession]:
    """Without `apply`, nothing is written and no topic is created."""
    with scratch_store() as store, session(settings) as (clients, health, workers):
        ledger, follower, output = Ledger(), None, None
        if apply:
            writer = RepairWriter(settings, clients, codec_for(settings), by, shadow=shadow)
            output = writer, Sender(clients, config=repair_config(settings, clients))
        if apply or settings.topics.ledger in clients.cluster().topics:
            ledger, follower = follow_ledger(settings, clients, store, health, workers)
        changelog = clients.cluster().topics.get(settings.topics.changelog)
        partitions = len(changelog.partitions) if changelog else 1
        limiter = RateLimiter(settings.repair.writes_per_second)
        opened = RepairSession(
            clients, ledger, follower, health, partitions, settings.topics.catalog, limiter, output
        )
        opened.catch_up()
        with closing(output[1]) if output else nullcontext():
            yield opened
