"""Keeps a local store level with a compacted topic."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import filterfalse

import msgspec
from confluent_kafka import KafkaError, Message, TopicPartition

from streamheal.catalog.store import Store
from streamheal.errors import StreamhealError, TryAgainError
from streamheal.formats import Pair
from streamheal.kafka.clients import TIMEOUT_SECONDS, Clients
from streamheal.kafka.compression import LARGE_BYTES
from streamheal.kafka.health import Health, StoppingError
from streamheal.kafka.messages import take
from streamheal.kafka.topics import ORIGIN_KEY, origin, topic_config
from streamheal.logs import Throttle

log = logging.getLogger(__name__)

Apply = Callable[[Sequence[Message]], None]
"""Takes records in the topic's order. The topic's origin may be among them."""

_BOOKMARK = b"\0bookmark"
_BATCH = 5000
"""A larger batch is slower, since it falls out of the processor's cache between the steps."""
_GATHER_SECONDS = 0.1
_KAFKA_DEFAULT_RETENTION_MS = 86_400_000


def pairs_of(records: Sequence[Message]) -> list[Pair]:
    """The keys and values of all but the topic's origin."""
    pairs = ((record.key() or b"", record.value()) for record in records)
    return [pair for pair in pairs if not pair[0].startswith(ORIGIN_KEY)]


class _Bookmark(msgspec.Struct):
    """How much of which topic the store holds. It is kept in the store itself."""

    source: str
    """The layout of the store, the cluster, the topic and its origin."""
    offset: int
    synced: float
    """When the store last held the whole topic."""


class Follower:
    """Replays a compacted topic into a local store, and then keeps applying what is written to it.

    It reads aborted records too, so that an open transaction does not hold up the rest. With
    `committed_only` it waits for each transaction's end instead.
    """

    def __init__(
        self, clients: Clients, topic: str, store: Store, layout: int, *, committed_only: bool = False
    ) -> None:
        """Clears a store that is of another layout or topic, or old enough to have missed a tombstone."""
        self.topic = topic
        self.origin = origin(clients, topic)
        self._clients = clients
        self._store = store
        self._committed_only = committed_only
        self._moved = threading.Condition()
        self._hurry = threading.Event()
        self._throttle = Throttle(log, seconds=30)
        config = topic_config(clients, topic)
        if config.get("cleanup.policy", "compact") != "compact":
            log.warning("%s will lose records when they expire: set its cleanup.policy to compact", topic)
        source = f"{layout}/{clients.cluster().cluster_id}/{topic}/{self.origin}"
        retention = int(config.get("delete.retention.ms", _KAFKA_DEFAULT_RETENTION_MS)) / 1000
        self._bookmark = self._resume(source, retention) or _Bookmark(source, 0, time.time())

    @property
    def synced(self) -> float:
        return self._bookmark.synced

    @property
    def offset(self) -> int:
        """The first that the store lacks."""
        return self._bookmark.offset

    def run(self, apply: Apply, health: Health) -> None:
        with closing(self._clients.reader(committed_only=self._committed_only)) as reader:
            reader.assign([TopicPartition(self.topic, 0, self._bookmark.offset)])
            checked = time.monotonic()
            while not health.stop.is_set():
                health.beat()
                if messages := take(reader, 0.1, _BATCH, self._clients.settings.batch_bytes):
                    self._take(messages, apply)
                    # Many small writes would take turns with the relay's thread.
                    if len(messages) < _BATCH // 2 and sum(map(len, messages)) < LARGE_BYTES:
                        self._hurry.wait(_GATHER_SECONDS)
                        self._hurry.clear()
                elif time.monotonic() - checked > 10:
                    self._confirm_idle()
                    checked = time.monotonic()

    def catch_up(self, health: Health, patience: float = TIMEOUT_SECONDS) -> None:
        """Blocks until the store has all that the topic has now, or for `patience` with no progress."""
        self._reach(self._clients.watermarks(self.topic)[1], health, patience)

    def catch_up_to_open_transaction(self, health: Health) -> None:
        """As `catch_up`, but it does not wait for a transaction, which a dead replica may have left open."""
        end = self._clients.watermarks(self.topic, committed_only=self._committed_only)[1]
        self._reach(end, health, TIMEOUT_SECONDS)

    def _reach(self, end: int, health: Health, patience: float) -> None:
        reached, since = self._bookmark.offset, time.monotonic()
        while reached < end:
            health.beat()
            self._hurry.set()
            if health.stop.is_set():
                raise StoppingError
            with self._moved:
                if self._moved.wait_for(lambda at=reached: self._bookmark.offset > at, 0.25):  # type: ignore[misc]
                    reached, since = self._bookmark.offset, time.monotonic()
            if time.monotonic() - since > patience:
                raise TryAgainError(f"reading {self.topic}: at offset {reached} of {end}")

    def _resume(self, source: str, retention: float) -> _Bookmark | None:
        raw = self._store.get(_BOOKMARK)
        if raw is not None:
            bookmark = msgspec.json.decode(raw, type=_Bookmark)
            if bookmark.source != source or bookmark.offset > self._clients.watermarks(self.topic)[1]:
                log.warning(
                    "the local copy of %s is of another cluster, topic or release; rebuilding it", self.topic
                )
            elif time.time() - bookmark.synced > retention:
                log.warning(
                    "the local copy of %s is older than delete.retention.ms; rebuilding it", self.topic
                )
            else:
                return bookmark
        self._store.clear()
        return None

    def _take(self, messages: list[Message], apply: Apply) -> None:
        records = list(filterfalse(Message.error, messages))
        offset = (records[-1].offset() or 0) + 1 if records else self._bookmark.offset
        synced = self._bookmark.synced
        for message in messages if len(records) < len(messages) else ():
            if (error := message.error()) is None:
                continue
            if error.code() == KafkaError._PARTITION_EOF:  # the only way past a closing transaction marker
                offset, synced = max(offset, message.offset() or 0), time.time()
            elif error.fatal() or error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise StreamhealError(
                    f"{self.topic} was deleted or cut short; a restart rebuilds the local copy"
                )
            else:
                self._throttle.warn("read", "could not read %s: %s", self.topic, error.str())
        if records:
            apply(records)
        self._move(offset, synced)

    def _confirm_idle(self) -> None:
        """Silence may also mean that the broker is away."""
        try:
            if self._clients.watermarks(self.topic)[1] == self._bookmark.offset:
                self._move(self._bookmark.offset, time.time())
        except TryAgainError as error:
            self._throttle.warn("idle", "%s", error)

    def _move(self, offset: int, synced: float) -> None:
        # After the records, so that a crash between the two only repeats some.
        bookmark = _Bookmark(self._bookmark.source, offset, synced)
        self._store.write({_BOOKMARK: msgspec.json.encode(bookmark)})
        with self._moved:
            self._bookmark = bookmark
            self._moved.notify_all()
