"""Creates the topics that streamheal writes, and reads their settings."""

import logging
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import product

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ConfigResource, NewTopic  # type: ignore[attr-defined]
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from streamheal.errors import StreamhealError, TryAgainError
from streamheal.formats import Origin, encode
from streamheal.kafka.clients import TIMEOUT_SECONDS, Clients, asking_broker
from streamheal.kafka.reader import records_from
from streamheal.kafka.sender import Sender
from streamheal.settings.kafka import Topics

log = logging.getLogger(__name__)

ORIGIN_KEY = b"origin|"
DAY_MS = 86_400_000
_KAFKA_DEFAULT_BYTES = 1_000_000

COMPACTED = {"cleanup.policy": "compact", "delete.retention.ms": str(7 * DAY_MS)}
KEPT_FOREVER = {"retention.ms": "-1"}

# Hosted Kafka has ceilings, and no way to ask for them. 5 MiB is what DataHub gives its own topics.
_SMALLER_LIMITS = (20 << 20, 8 << 20, 5 << 20, 2 << 20)
_REFUSALS = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG)


@dataclass(frozen=True)
class Creation:
    """The settings with which the broker accepted a new topic, and why it refused the configured ones."""

    config: Mapping[str, str]
    refusal: str | None = None

    @property
    def sizes(self) -> str:
        given = [
            f"{key}={self.config[key]}"
            for key in ("max.message.bytes", "segment.bytes")
            if key in self.config
        ]
        return " and ".join(given) or "the broker's default sizes"


def audit_config(topics: Topics) -> dict[str, str]:
    return {"retention.ms": str(int(topics.audit_retention_days * DAY_MS))}


def ensure_topic(
    clients: Clients, topics: Topics, name: str, config: Mapping[str, str] | None = None, partitions: int = 1
) -> None:
    """Creates the topic if it is missing, and waits for its leaders. One that exists is never altered."""
    if name in clients.cluster().topics:
        return
    if is_mock(clients):
        with clients.admin() as admin, asking_broker(f"create the topic {name}"):
            admin.list_topics(name, timeout=TIMEOUT_SECONDS)
    elif made := create_topic(clients, topics, name, config or {}, partitions):
        if made.refusal:
            log.warning(
                "created the topic %s with %s, since the broker said: %s", name, made.sizes, made.refusal
            )
        else:
            log.info("created the topic %s", name)
    with suppress(TryAgainError):  # its first use then says what is wrong
        ends_once_led(clients, name)


@retry(
    retry=retry_if_exception_type(TryAgainError),
    stop=stop_after_delay(2 * TIMEOUT_SECONDS),
    wait=wait_fixed(0.1),
    reraise=True,
)
def ends_once_led(clients: Clients, name: str) -> dict[int, int]:
    """The end of each partition. A new topic is unknown to the brokers, or has no leader, for a moment."""
    return clients.ends(name)


def create_topic(
    clients: Clients,
    topics: Topics,
    name: str,
    config: Mapping[str, str],
    partitions: int = 1,
    *,
    validate_only: bool = False,
) -> Creation | None:
    """Adds the configured sizes to `config`, or the largest that the broker takes. Only sizes are given up.

    None if the topic exists, or the broker is the mock. Raises TryAgainError if it cannot be created.
    """
    if is_mock(clients):
        return None
    replicas = topics.replication_factor or min(3, len(clients.cluster().brokers))
    refusals: list[KafkaError] = []
    with clients.admin() as admin, asking_broker(f"create the topic {name}"):
        for attempt in _with_sizes(topics, config):
            topic = NewTopic(name, partitions, replicas, config=attempt)
            asked = admin.create_topics([topic], request_timeout=TIMEOUT_SECONDS, validate_only=validate_only)
            try:
                asked[name].result()
            except KafkaException as error:
                if error.args[0].code() == KafkaError.TOPIC_ALREADY_EXISTS:
                    return None
                if error.args[0].code() not in _REFUSALS:
                    raise
                refusals.append(error.args[0])
            else:
                return Creation(attempt, refusals[0].str() if refusals else None)
        raise KafkaException(refusals[-1])  # that attempt had no sizes, so it names the real obstacle


def _with_sizes(topics: Topics, config: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """From the configured sizes down to the broker's own. Large records matter more than small segments."""
    largest = topics.max_message_bytes
    sizes = [largest, *(size for size in _SMALLER_LIMITS if size < largest)]
    limits = [{"max.message.bytes": str(size)} for size in sizes]
    # The open segment is never compacted, and a cold start reads it all.
    segments = (
        [{"segment.bytes": str(topics.segment_bytes)}] if config.get("cleanup.policy") == "compact" else []
    )
    for limit, segment in product([*limits, {}], [*segments, {}]):
        yield {**config, **limit, **segment}


def topic_config(clients: Clients, name: str) -> dict[str, str]:
    """Empty where the broker or the credentials do not allow the question."""
    return _config(clients, ConfigResource(ConfigResource.Type.TOPIC, name), name)


def broker_config(clients: Clients, broker: int) -> dict[str, str]:
    """As `topic_config`."""
    return _config(clients, ConfigResource(ConfigResource.Type.BROKER, str(broker)), f"broker {broker}")


def _config(clients: Clients, resource: ConfigResource, name: str) -> dict[str, str]:
    if is_mock(clients):
        return {}
    with clients.admin() as admin, asking_broker(f"read the settings of {name}"):
        try:
            entries = admin.describe_configs([resource], request_timeout=TIMEOUT_SECONDS)[resource].result()
        except KafkaException as error:
            if error.args[0].code() in (
                KafkaError.CLUSTER_AUTHORIZATION_FAILED,
                KafkaError.TOPIC_AUTHORIZATION_FAILED,
                KafkaError._UNSUPPORTED_FEATURE,
            ):
                return {}
            raise
    return {key: entry.value for key, entry in entries.items()}


def size_limit(clients: Clients, name: str, if_unknown: int = _KAFKA_DEFAULT_BYTES) -> int:
    return int(topic_config(clients, name).get("max.message.bytes", if_unknown))


def batch_config(limit: int) -> dict[str, int]:
    """A producer's settings for a topic with this size limit, which applies to a whole batch of records."""
    return {"batch.size": min(_KAFKA_DEFAULT_BYTES, limit * 3 // 4)}


def origin(clients: Clients, name: str) -> str:
    """Names this life of a compacted topic, so that nothing from an earlier one is taken for its own.

    The name is the key of the topic's first record. It is random, so compaction never removes it.
    """
    if clients.watermarks(name)[1] == 0:
        with closing(Sender(clients)) as sender:
            sender.send(name, encode(Origin()), ORIGIN_KEY + uuid.uuid4().hex.encode(), partition=0)
            sender.drain()
    first = next(records_from(clients, name, {0: clients.watermarks(name)[0]}), None)
    key = b"" if first is None else first.key() or b""
    if not key.startswith(ORIGIN_KEY):
        raise StreamhealError(
            f"the topic {name} has lost its first records, or is not streamheal's. It needs "
            "cleanup.policy=compact. Delete it, and streamheal will make it again"
        )
    return key.removeprefix(ORIGIN_KEY).decode()


def is_mock(clients: Clients) -> bool:
    """librdkafka's embedded broker has no admin API, and creates a topic when asked about it."""
    return (clients.cluster().cluster_id or "").startswith("mockCluster")
