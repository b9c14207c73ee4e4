"""Makes Kafka clients from the settings, and asks the broker small questions."""

import logging
import pkgutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ClusterMetadata  # type: ignore[attr-defined]

from streamheal.errors import SettingsError, TryAgainError
from streamheal.formats import MAX_RECORD_BYTES
from streamheal.kafka.msk_iam import login_config
from streamheal.logs import Throttle
from streamheal.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 5
"""The longest that any one call waits for the broker."""

_QUICK_SECONDS = 1
SESSION_MS = 10_000
FETCH_BYTES = 64 << 10
"""librdkafka unpacks a whole fetch at once, and zstd can make a repetitive record 3,000 times smaller."""

_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",  # each reader chooses its start, and must notice a gap
    "session.timeout.ms": SESSION_MS,
    "heartbeat.interval.ms": 1000,
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
    "queued.max.messages.kbytes": 16 << 10,
    "fetch.max.bytes": FETCH_BYTES,  # a larger batch still comes, alone
    "message.max.bytes": FETCH_BYTES,  # it limits only requests, but may not be above fetch.max.bytes
}
_UNCOMMITTED = {"isolation.level": "read_uncommitted"}
_PRODUCER = {
    "enable.idempotence": True,
    "allow.auto.create.topics": False,  # it would get the broker's defaults, and not be compacted
    "partitioner": "murmur2_random",
    "message.max.bytes": MAX_RECORD_BYTES,
    "queue.buffering.max.kbytes": 64 << 10,
    "linger.ms": 50,  # it delays nothing, since every batch ends with a flush
}

Client = TypeVar("Client", Consumer, Producer, AdminClient)


@contextmanager
def asking_broker(what: str) -> Iterator[None]:
    """Turns the client's errors into TryAgainError. `what` completes "could not ..."."""
    try:
        yield
    except KafkaException as error:
        cause = error.args[0].str() if isinstance(error.args[0], KafkaError) else error
        raise TryAgainError(f"could not {what}: {cause}") from None


class Clients:
    """Makes every consumer and producer, and looks up topics and offsets.

    Safe to share between threads. No call waits longer than TIMEOUT_SECONDS for one answer.
    """

    def __init__(self, settings: KafkaSettings) -> None:
        if not settings.bootstrap and "bootstrap.servers" not in settings.client:
            raise SettingsError("this needs Kafka: set kafka.bootstrap")
        self.settings = settings
        self._library_log = _LibraryLog()
        self._probes: dict[tuple[str, bool], Consumer] = {}
        self._lock = threading.Lock()

    def consumer(self, group: str, overrides: Mapping[str, Any] | None = None) -> Consumer:
        forced = {"group.id": group, **(overrides or {})}
        if "fetch.max.bytes" not in self.settings.client:  # then the user's is meant for the producers
            forced["message.max.bytes"] = FETCH_BYTES
        return self._make(Consumer, _CONSUMER, forced)

    def reader(self, *, committed_only: bool = False) -> Consumer:
        """A consumer for `assign`, which joins no group and commits nothing."""
        return self.consumer(f"{self.settings.group}-reader", {} if committed_only else _UNCOMMITTED)

    def producer(
        self, defaults: Mapping[str, Any] | None = None, overrides: Mapping[str, Any] | None = None
    ) -> Producer:
        config = {**_PRODUCER, **(defaults or {})}
        if "transactional.id" in config and "transaction.timeout.ms" not in self.settings.client:
            # Only a request's time-out makes the client look for a new transaction coordinator.
            config["socket.timeout.ms"] = TIMEOUT_SECONDS * 1000
        return self._make(Producer, config, overrides or {})

    def admin_client(self) -> AdminClient:
        return self._make(AdminClient, {}, {})

    @contextmanager
    def admin(self) -> Iterator[AdminClient]:
        admin = self.admin_client()
        try:
            yield admin
        finally:
            admin.poll(0)  # hands over its log lines

    def cluster(self) -> ClusterMetadata:
        """Lists all topics, since asking for one by name can create it."""
        with self._probe() as probe, asking_broker(f"reach Kafka at {self.settings.bootstrap}"):
            cluster: ClusterMetadata = probe.list_topics(timeout=TIMEOUT_SECONDS)
        return cluster

    def partitions(self, topic: str) -> list[int]:
        found = self.cluster().topics.get(topic)
        if found is None or not found.partitions:
            raise TryAgainError(f"the topic {topic} does not exist, or these credentials cannot see it")
        return sorted(found.partitions)

    def watermarks(self, topic: str, partition: int = 0, *, committed_only: bool = False) -> tuple[int, int]:
        """The first offset and the one after the last. `committed_only` stops at an open transaction."""
        place = TopicPartition(topic, partition)
        with self._probe("", committed_only) as probe, asking_broker(f"read the offsets of {topic}"):
            with suppress(KafkaException):
                return probe.get_watermark_offsets(place, timeout=_QUICK_SECONDS)
            # The client keeps asking a leader that has died, until it is told to look for the new one.
            probe.list_topics(timeout=TIMEOUT_SECONDS)
            return probe.get_watermark_offsets(place, timeout=TIMEOUT_SECONDS)

    def ranges(self, topic: str) -> dict[int, tuple[int, int]]:
        return {number: self.watermarks(topic, number) for number in self.partitions(topic)}

    def ends(self, topic: str) -> dict[int, int]:
        return {number: high for number, (_, high) in self.ranges(topic).items()}

    def committed(self, group: str, topic: str, partitions: Sequence[int]) -> list[TopicPartition]:
        """A group's offsets, without joining it or awaiting a transaction. Negative where it has none."""
        with self._probe(group) as probe, asking_broker(f"read the offsets of the group {group}"):
            return committed_offsets(probe, topic, partitions)

    def close(self) -> None:
        with self._lock:
            while self._probes:
                self._probes.popitem()[1].close()

    @contextmanager
    def _probe(self, group: str = "", committed_only: bool = False) -> Iterator[Consumer]:
        with self._lock:
            if (key := (group, committed_only)) not in self._probes:
                self._probes[key] = (
                    self.consumer(group, _UNCOMMITTED)
                    if group
                    else self.reader(committed_only=committed_only)
                )
            try:
                yield self._probes[key]
            finally:
                self._probes[key].poll(0)  # hands over its log lines

    def _make(self, kind: type[Client], defaults: Mapping[str, Any], forced: Mapping[str, Any]) -> Client:
        config = {
            "bootstrap.servers": self.settings.bootstrap,
            "client.id": "streamheal",
            "reconnect.backoff.max.ms": 2000,
            **(login_config(self.settings.msk_iam.region) if self.settings.msk_iam else {}),
            **defaults,
            **self.settings.client,
            **forced,
            "logger": self._library_log,
        }
        if name := self.settings.oauth_callback:
            try:
                config["oauth_cb"] = pkgutil.resolve_name(name)
            except (ImportError, AttributeError) as error:
                raise SettingsError(f"kafka.oauth_callback: {error}") from None
        try:
            return kind(config)
        except KafkaException as error:
            raise SettingsError(f"kafka.client: {error.args[0].str()}") from None


def committed_offsets(consumer: Consumer, topic: str, partitions: Sequence[int]) -> list[TopicPartition]:
    if not partitions:
        return []
    found = consumer.committed([TopicPartition(topic, number) for number in partitions], TIMEOUT_SECONDS)
    for partition in found:
        if partition.error:  # it must not pass for "no offset", which would start from the beginning
            raise KafkaException(partition.error)
    return found


class _LibraryLog:
    """Takes librdkafka's log lines, which repeat for as long as an outage lasts."""

    def __init__(self) -> None:
        self._throttle = Throttle(log, seconds=30)

    def log(self, level: int, _template: str, facility: str, _client: str, text: str) -> None:
        # kafka.client serves consumers and producers alike, so each finds settings meant for the other.
        if level < logging.WARNING or facility == "CONFWARN":
            log.debug("%s: %s", facility, text)
        else:
            self._throttle.warn(facility, "%s: %s", facility, text)
