"""Reads from the ledger which rewrites `undo` holds back, without building the rest of the ledger."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain

from streamheal.formats import Pair
from streamheal.kafka.clients import Clients
from streamheal.kafka.reader import records_from
from streamheal.ledger.local import open_local_ledger
from streamheal.ledger.migrations import LedgerDecoder
from streamheal.ledger.records import Undone
from streamheal.settings import Settings

Holds = dict[tuple[str, str], Undone]
"""By entity and aspect name."""


def read_holds(settings: Settings) -> Holds:
    """Empty if there is no ledger topic. It creates nothing. Raises TryAgainError if Kafka is away."""
    decode, holds = LedgerDecoder[Undone](Undone, settings.topics.ledger), Holds()
    for key, value in read_entries(settings, b"undone|"):
        aspect_name, _, entity = key.decode(errors="replace").partition("|")[2].partition("|")
        if (record := decode(value)) and (record.held or record.redoing):
            holds[entity, aspect_name] = record
        else:
            holds.pop((entity, aspect_name), None)
    return holds


def read_entries(settings: Settings, *prefixes: bytes) -> Iterator[Pair]:
    """The ledger's records whose keys start with one of these. The last of each key stands."""
    if not settings.has_kafka:
        with open_local_ledger(settings.state_dir) as local:
            local.refuse_if_handed_over()
            yield from chain.from_iterable(page for each in prefixes for page in local.ledger_pages(each))
        return
    topic = settings.topics.ledger
    with closing(Clients(settings.kafka)) as clients:
        for message in records_from(clients, topic) if topic in clients.cluster().topics else ():
            if (key := message.key() or b"").startswith(prefixes):
                yield key, message.value()
