"""Reads the audit, from its topic or from the state folder."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from confluent_kafka import KafkaException, TopicPartition
from msgspec import UNSET
from msgspec.structs import replace

from streamheal.formats import Decoder, encode
from streamheal.kafka.clients import TIMEOUT_SECONDS, Clients, asking_broker
from streamheal.kafka.reader import records_from
from streamheal.ledger.audit import Audit
from streamheal.ledger.local import open_local_ledger

_MARGIN_MS = 3_600_000
"""How far Kafka's timestamp may be from a record's own time: it is sent later, and clocks differ."""


def read_audit(
    clients: Clients, topic: str, since: int | None = None, until: int | None = None
) -> Iterator[Audit]:
    """One partition after another. It also gives some records on either side of the span.

    A repair that was audited and then refused is left out, together with the records that say so.
    """
    for partition, offset in _starts(clients, topic, since).items():
        yield from _not_withdrawn(partial(_values, clients, topic, partition, offset, until), topic)


def read_local_audit(state_dir: Path) -> Iterator[Audit]:
    """As `read_audit`, for all records of an install without Kafka."""
    with open_local_ledger(state_dir) as local:
        local.refuse_if_handed_over()
        yield from _not_withdrawn(
            lambda: (value for page in local.audit_pages() for *_, value in page), str(local.path)
        )


def _not_withdrawn(values: Callable[[], Iterable[bytes]], source: str) -> Iterator[Audit]:
    """Reads `values` twice, since a withdrawal comes after the record that it is about."""
    decode = Decoder[Audit](Audit, source)
    marked = (decode(value) for value in values() if b'"withdrawn"' in value)
    withdrawn = {encode(replace(each, withdrawn=UNSET)) for each in marked if each and each.withdrawn}
    for value in values():
        if value not in withdrawn and (record := decode(value)) and not record.withdrawn:
            yield record


def _values(clients: Clients, topic: str, partition: int, offset: int, until: int | None) -> Iterator[bytes]:
    for message in records_from(clients, topic, {partition: offset}):
        if until is not None and message.timestamp()[1] > until + _MARGIN_MS:
            return
        yield message.value() or b""


def _starts(clients: Clients, topic: str, since: int | None) -> dict[int, int]:
    """By partition, where to begin. One that has nothing so new is left out."""
    if since is None or since <= _MARGIN_MS:
        return {partition: first for partition, (first, _) in clients.ranges(topic).items()}
    asked = [TopicPartition(topic, partition, since - _MARGIN_MS) for partition in clients.partitions(topic)]
    with closing(clients.reader()) as reader, asking_broker(f"search {topic} by time"):
        found = reader.offsets_for_times(asked, TIMEOUT_SECONDS)
        for each in found:
            if each.error:  # it must not pass for "nothing so new"
                raise KafkaException(each.error)
    return {each.partition: each.offset for each in found if each.offset >= 0}
