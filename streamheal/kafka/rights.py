"""Asks the broker what these credentials may do."""

from collections.abc import Collection, Iterable
from enum import Enum

from confluent_kafka import KafkaError, KafkaException, TopicCollection

from streamheal.kafka.clients import TIMEOUT_SECONDS, Clients, asking_broker
from streamheal.kafka.groups import describe
from streamheal.kafka.topics import is_mock

Rights = set[str] | None
"""The names of the allowed operations, such as READ. None if the broker does not say."""


def topic_rights(clients: Clients, topics: Collection[str]) -> dict[str, Rights]:
    """The topics must exist."""
    if not topics or is_mock(clients):
        return dict.fromkeys(topics)
    with clients.admin() as admin, asking_broker("ask what the credentials allow"):
        answers = admin.describe_topics(
            TopicCollection(list(topics)), include_authorized_operations=True, request_timeout=TIMEOUT_SECONDS
        )
        return {topic: _names(answer.result().authorized_operations) for topic, answer in answers.items()}


def group_rights(clients: Clients, groups: Collection[str]) -> dict[str, Rights]:
    granted: dict[str, Rights] = dict.fromkeys(groups)
    if is_mock(clients):
        return granted
    for name, answer in describe(clients, groups).items():
        with asking_broker(f"describe the group {name}"):
            try:
                granted[name] = _names(answer.result().authorized_operations)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                    raise
                granted[name] = set()
    return granted


def _names(operations: Iterable[Enum] | None) -> Rights:
    return None if operations is None else {operation.name for operation in operations}
