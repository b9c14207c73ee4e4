"""Keeps a replica that has lost a partition from writing over the replica that has it now.

Each loop writes under a transactional id of its own, and names that id in the offsets that it commits.
Before its first write, a partition's new owner fences the id that it finds there, and commits its own.
The group refuses that commit to a replica that is no longer the owner. From then on the broker refuses
whatever the old owner sends, even what was already in its queue or its socket when it fell asleep.
"""

import math
import socket
import time
import uuid
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple, Self

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streamheal.errors import SettingsError, TryAgainError
from streamheal.kafka.clients import SESSION_MS, TIMEOUT_SECONDS, Clients
from streamheal.kafka.sender import Sender
from streamheal.kafka.topics import broker_config
from streamheal.names.display import counted
from streamheal.settings import Settings

UNFENCED = "without which a replica that wakes from a long pause can put old records over new ones"

_PATIENCE_SECONDS = 3 * TIMEOUT_SECONDS
_REPLICAS, _MIN_ISR = "transaction.state.log.replication.factor", "transaction.state.log.min.isr"
_REFUSED_BY_ACL = (KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED)


class Note(NamedTuple):
    """What a loop commits as the metadata of an offset."""

    tag: str = ""
    writer: str | None = None
    """The transactional id that may still be writing for this partition."""

    @classmethod
    def of(cls, committed: TopicPartition) -> Self:
        try:
            tag, _, writer = (committed.metadata or "").partition(" ")
        except UnicodeDecodeError:  # another client's, read past its end
            return cls()
        return cls(tag, writer or None)

    @property
    def terminated(self) -> str:
        """For another client to commit. confluent-kafka reads up to a NUL, which it adds to its own."""
        return f"{self}\0"

    def __str__(self) -> str:
        return f"{self.tag} {self.writer}" if self.writer else self.tag


def transactional_id(group: str) -> str:
    """A new one. It starts with the group's name, so that one prefixed ACL covers all."""
    return f"{group}-{socket.gethostname()}-{uuid.uuid4().hex[:12]}"


def must_fence(settings: Settings) -> bool:
    """Whether the service may not start without transactions.

    Under `auto` that holds where it writes proposals with no condition, since a late one would be stored.
    """
    kafka = settings.kafka
    if kafka.fencing == "required" or kafka.delivery == "exactly_once":
        return True
    return kafka.fencing == "auto" and (settings.relay.enabled or bool(settings.openlineage.topic))


class Obstacle(NamedTuple):
    """Why transactions fail, and what to change."""

    cause: str
    fix: str


def obstacle(clients: Clients) -> Obstacle | None:
    """Tries to start a transactional producer. Raises TryAgainError if the cluster is away."""
    clients.cluster()
    group = clients.settings.group
    try:
        producer = clients.producer({"transactional.id": transactional_id(group)})
    except SettingsError as error:
        return Obstacle(str(error), "Correct that setting.")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            producer.init_transactions(TIMEOUT_SECONDS)
            return None
        except KafkaException as failure:
            refusal = failure.args[0]
            if refusal.code() in _REFUSED_BY_ACL:
                return Obstacle(
                    refusal.str(), f"Grant WRITE on the transactional ids that start with {group}."
                )
            if not refusal.retriable():
                return Obstacle(refusal.str(), "Use Kafka 2.5 or newer, with transactions enabled.")
    return _coordinator_obstacle(clients)


def _coordinator_obstacle(clients: Clients) -> Obstacle:
    """No coordinator answers if the brokers are too few for the log in which Kafka keeps transactions."""
    cluster = clients.cluster()
    brokers, config = len(cluster.brokers), broker_config(clients, min(cluster.brokers))
    silence = f"no transaction coordinator has answered for {_PATIENCE_SECONDS} s"
    fitting = {_REPLICAS: min(brokers, 3), _MIN_ISR: max(1, min(brokers - 1, 2))}
    if fitting.keys() <= config.keys():
        too_high = [name for name in fitting if int(config[name]) > brokers]
        if not too_high:
            raise TryAgainError(f"{silence}, though the brokers' settings allow transactions")
        given = " and ".join(f"{name}={config[name]}" for name in too_high)
        cause = f"the cluster has {counted(brokers, 'broker')}, too few for {given}"
    else:
        too_high = list(fitting)
        cause = f"{silence}, and these credentials may not read the brokers' settings, the usual cause"
    fix = f"Set {' and '.join(f'{name}={fitting[name]}' for name in too_high)} on the brokers."
    if _MIN_ISR in too_high:  # the topic keeps the value that it was created with
        fix += (
            f" If the topic __transaction_state exists, set its min.insync.replicas={fitting[_MIN_ISR]} too."
        )
    return Obstacle(cause, fix)


def fence_last_writers(
    clients: Clients, sender: Sender, group: str, topic: str, partitions: Sequence[int]
) -> None:
    """Aborts what others left open for these partitions. Then read the offsets, and commit a `Note`."""
    sender.open()
    if sender.transactional_id is None or not partitions:
        return
    writers = {Note.of(each).writer for each in clients.committed(group, topic, partitions)}
    for writer in writers - {sender.transactional_id}:
        if writer and writer.startswith(f"{group}-"):
            with closing(Sender(clients, transactional_id=writer)) as successor:
                successor.waiting = sender.waiting
                successor.open()


def ownership_seconds(clients: Clients, sender: Sender) -> float:
    """For how long an accepted commit shows that a sender may write.

    The broker stops one that can be fenced. Any other must ask again before its session could have ended.
    """
    if sender.transactional_id:
        return math.inf
    return float(clients.settings.client.get("session.timeout.ms", SESSION_MS)) / 3000
