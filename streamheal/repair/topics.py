"""Where repair keeps its records, on topics or in the state folder, and the topic for `repair.via: kafka`."""

import logging
from collections.abc import Iterable
from typing import Protocol

from cachetools.func import ttl_cache

from streamheal.errors import StreamhealError
from streamheal.formats import Pair, encode
from streamheal.kafka.clients import Clients
from streamheal.kafka.compacted import pairs_to_send
from streamheal.kafka.publisher import ProposalEncoder
from streamheal.kafka.sender import Send, Sender
from streamheal.kafka.topics import audit_config, ensure_topic, size_limit
from streamheal.ledger.audit import Audit
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.local import LocalLedger
from streamheal.lineage.proposal import Proposal
from streamheal.logs import Throttle
from streamheal.settings import Settings
from streamheal.wire.codec import Codec
from streamheal.wire.conditional import BATCH_WARNING

log = logging.getLogger(__name__)

_FRESH_SECONDS = 60
_RECORD_OVERHEAD = 200


class RecordKeeper(Protocol):
    """Keeps the ledger's and the audit's records safe."""

    def keep(self, ledger: Iterable[Pair], audit: Iterable[Audit]) -> None:
        """Returns once they would survive a crash."""

    def waiting(self) -> None:
        """Called again and again during a long wait. It may raise to end the wait."""


class TopicKeeper:
    """A `RecordKeeper` on streamheal's topics. For one thread."""

    def __init__(self, settings: Settings, clients: Clients, sender: Sender) -> None:
        self._topics = settings.topics
        self._sender = sender
        ensure_topic(clients, self._topics, self._topics.audit, audit_config(self._topics))

    def keep(self, ledger: Iterable[Pair], audit: Iterable[Audit]) -> None:
        self._sender.send_all(pairs_to_send(self._topics.ledger, ledger))
        self._sender.send_all(Send(self._topics.audit, encode(each), each.entity.encode()) for each in audit)
        self._sender.keep()

    def waiting(self) -> None:
        self._sender.waiting(0)


class LocalKeeper:
    """A `RecordKeeper` on the ledger file of an install without Kafka. It also keeps `copy` up to date."""

    def __init__(self, local: LocalLedger, copy: Ledger) -> None:
        self._local = local
        self._copy = copy

    def keep(self, ledger: Iterable[Pair], audit: Iterable[Audit]) -> None:
        records = list(ledger)
        self._local.keep(records, audit)
        self._copy.apply(records)

    def waiting(self) -> None:
        """A command has no group to stay in."""


class OutputTopic:
    """Sends conditional writes to the topic that DataHub reads. For one thread."""

    def __init__(self, settings: Settings, clients: Clients, codec: Codec, sender: Sender) -> None:
        self._topic = settings.topics.output
        self._codec = codec
        self._encoder = ProposalEncoder(codec, self._topic)
        self._size_limit = ttl_cache(1, _FRESH_SECONDS)(lambda: size_limit(clients, self._topic))
        self._throttle = Throttle(log)
        self.send_all = sender.send_all
        self.drain = sender.drain
        clients.partitions(self._topic)  # DataHub reads it, so it is not for repair to create
        log.warning("writes to stored lineage go by Kafka, so %s", BATCH_WARNING)

    def encode(self, proposal: Proposal) -> Send | None:
        """None if the topic would refuse it. Raises TryAgainError while the registry is away."""
        if not self._codec.writing_layout().has_headers:
            raise StreamhealError(
                "this DataHub's proposals have no headers, so it cannot take a conditional write"
            )
        write = self._encoder.encode(proposal)
        if len(write.value or b"") + len(write.key or b"") + _RECORD_OVERHEAD <= self._size_limit():
            return write
        message = "the repair of %s is too large for %s: raise its max.message.bytes"
        self._throttle.warn("size", message, proposal.entity, self._topic)
        return None


def repair_config(settings: Settings, clients: Clients) -> dict[str, int]:
    """A producer's settings. The broker's size limit applies to a whole batch of records."""
    if settings.repairs_by_rest:
        return {"batch.size": 100_000}
    return {"batch.size": min(100_000, size_limit(clients, settings.topics.output) // 2)}
