"""Looks at consumer groups from outside, and moves those that have no members."""

from collections.abc import Collection, Mapping
from concurrent.futures import Future, wait
from contextlib import closing

from confluent_kafka import TopicPartition
from confluent_kafka.admin import ConsumerGroupDescription  # type: ignore[attr-defined]

from streamheal.errors import TryAgainError
from streamheal.kafka.clients import TIMEOUT_SECONDS, Clients, asking_broker

Offsets = dict[int, int]
"""By partition."""

_LONGEST_TIMEOUT_SECONDS = 3600


def offsets_of(clients: Clients, group: str, topic: str) -> Offsets:
    """Leaves out the partitions where the group has committed nothing."""
    committed = clients.committed(group, topic, clients.partitions(topic))
    return {each.partition: each.offset for each in committed if each.offset >= 0}


def all_groups(clients: Clients) -> list[str]:
    """Those that these credentials may see."""
    with clients.admin() as admin, asking_broker("list the consumer groups"):
        listed = admin.list_consumer_groups(request_timeout=TIMEOUT_SECONDS).result()
    return [group.group_id for group in listed.valid]


def describe(clients: Clients, groups: Collection[str]) -> dict[str, Future[ConsumerGroupDescription]]:
    """The broker's answer for each group, which may be an error. Raises TryAgainError if one is late.

    librdkafka aborts the process if its own time-out ends while it looks for a group's coordinator. So it is
    given one that never ends first.
    """
    with clients.admin() as admin:
        answers = admin.describe_consumer_groups(
            list(groups), include_authorized_operations=True, request_timeout=_LONGEST_TIMEOUT_SECONDS
        )
        wait(answers.values(), TIMEOUT_SECONDS)
        if late := [group for group, answer in answers.items() if not answer.done()]:
            raise TryAgainError(f"could not describe the group {late[0]}: its coordinator did not answer")
    return answers


def members(clients: Clients, groups: Collection[str]) -> dict[str, list[set[str]]]:
    """For each group, the topics that each of its members reads now."""
    found = {}
    for group, answer in describe(clients, groups).items():
        with asking_broker(f"describe the group {group}"):
            found[group] = [
                {each.topic for each in member.assignment.topic_partitions} if member.assignment else set()
                for member in answer.result().members
            ]
    return found


def commit(clients: Clients, group: str, topic: str, offsets: Mapping[int, int]) -> None:
    """The broker refuses this while the group has a member."""
    wanted = [TopicPartition(topic, number, offset) for number, offset in offsets.items()]
    with closing(clients.consumer(group)) as consumer, asking_broker(f"set the offsets of the group {group}"):
        for each in consumer.commit(offsets=wanted, asynchronous=False):
            if each.error:
                raise TryAgainError(f"could not set the offsets of the group {group}: {each.error.str()}")
