"""The local copies of the compacted topics, as the service and the commands both keep them."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Message

from streamheal.catalog import Table
from streamheal.catalog.disk import DiskStore
from streamheal.catalog.records import CatalogRecord, ExpiredFact, expired_fact
from streamheal.catalog.store import MemoryStore, Store
from streamheal.catalog.table import LAYOUT
from streamheal.formats import Decoder, Pair
from streamheal.kafka.clients import Clients
from streamheal.kafka.follower import Follower, pairs_of
from streamheal.kafka.health import Health
from streamheal.kafka.topics import COMPACTED, ensure_topic, size_limit
from streamheal.kafka.workers import Workers, session
from streamheal.ledger.ledger import LAYOUT as LEDGER_LAYOUT
from streamheal.ledger.ledger import Ledger
from streamheal.logs import Throttle
from streamheal.settings import Settings

log = logging.getLogger(__name__)


def follow_catalog(
    settings: Settings, clients: Clients, store: Store, health: Health, workers: Workers
) -> tuple[Table, Follower]:
    """Creates the topic if need be and starts to follow it. The table is not yet caught up."""
    topic = settings.topics.catalog
    ensure_topic(clients, settings.topics, topic, COMPACTED)
    follower = Follower(clients, topic, store, LAYOUT)
    table = Table(
        store, assume_complete=settings.catalog.assume_complete, has_gms=settings.datahub.server is not None
    )
    decode = Decoder[CatalogRecord](CatalogRecord, topic)
    throttle = Throttle(log)

    def apply(records: Sequence[Message]) -> None:
        table.apply(decode.all(list(map(Message.value, records))) or one_by_one(pairs_of(records)))

    def one_by_one(pairs: Sequence[Pair]) -> list[CatalogRecord | ExpiredFact]:
        read = (expired_fact(key) if value is None else decode(value) for key, value in pairs)
        records = [record for record in read if record is not None]
        if len(records) < len(pairs):
            throttle.warn("foreign", "%s holds records that are not streamheal's; they are ignored", topic)
        return records

    workers.spawn("catalog", lambda: follower.run(apply, health))
    return table, follower


def follow_ledger(
    settings: Settings,
    clients: Clients,
    store: Store,
    health: Health,
    workers: Workers,
    *,
    committed_only: bool = False,
) -> tuple[Ledger, Follower]:
    """As `follow_catalog`."""
    topic = settings.topics.ledger
    ensure_topic(clients, settings.topics, topic, COMPACTED)
    follower = Follower(clients, topic, store, LEDGER_LAYOUT, committed_only=committed_only)
    ledger = Ledger(store, topic, size_limit(clients, topic, settings.topics.max_message_bytes))
    workers.spawn("ledger", lambda: follower.run(lambda records: ledger.apply(pairs_of(records)), health))
    return ledger, follower


@contextmanager
def scratch_store() -> Iterator[Store]:
    """For a command, which must not touch a replica's state folder. Enter it before the session."""
    with tempfile.TemporaryDirectory(prefix="streamheal-") as folder:
        yield DiskStore(Path(folder, "store"))


def read_catalog(settings: Settings) -> Table:
    """The catalog topic as it stands, in memory. It creates nothing, and needs no state folder."""
    with session(settings) as (clients, health, workers):
        clients.partitions(settings.topics.catalog)
        table, follower = follow_catalog(settings, clients, MemoryStore(), health, workers)
        follower.catch_up(health)
    return table
