"""Reads from the ledger topic which rewrites `undo` holds back, without building the rest of the ledger."""

from contextlib import closing

from streamheal.kafka.clients import Clients
from streamheal.kafka.reader import records_from
from streamheal.ledger.migrations import LedgerDecoder
from streamheal.ledger.records import Undone
from streamheal.settings import Settings

Holds = dict[tuple[str, str], Undone]
"""By entity and aspect name."""


def read_holds(settings: Settings) -> Holds:
    """Empty if there is no ledger topic. It creates nothing. Raises TryAgainError if Kafka is away."""
    topic, holds = settings.topics.ledger, Holds()
    decode = LedgerDecoder[Undone](Undone, topic)
    with closing(Clients(settings.kafka)) as clients:
        for message in records_from(clients, topic) if topic in clients.cluster().topics else ():
            if (key := message.key() or b"").startswith(b"undone|"):
                aspect_name, _, entity = key.decode(errors="replace").partition("|")[2].partition("|")
                if (record := decode(message.value() or b"")) and (record.held or record.redoing):
                    holds[entity, aspect_name] = record
                else:
                    holds.pop((entity, aspect_name), None)
    return holds
