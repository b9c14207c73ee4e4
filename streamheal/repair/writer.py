"""Delivers repairs: first the ledger, then the writes with their audit records."""

import logging
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Literal

from cachetools.func import ttl_cache

from streamheal.errors import StreamhealError
from streamheal.formats import Pair, encode
from streamheal.kafka.clients import Clients
from streamheal.kafka.compacted import pairs_to_send
from streamheal.kafka.publisher import ProposalEncoder
from streamheal.kafka.sender import Send, Sender
from streamheal.kafka.topics import audit_config, ensure_topic, size_limit
from streamheal.ledger.audit import Actor, audit
from streamheal.lineage.proposal import Proposal
from streamheal.logs import Throttle
from streamheal.repair.decisions import Repair
from streamheal.repair.rest import Answer, RestWriter
from streamheal.settings import Settings
from streamheal.wire.codec import Codec
from streamheal.wire.conditional import BATCH_WARNING, conditional

log = logging.getLogger(__name__)

Outcome = Answer | Literal["too_large"]

_FRESH_SECONDS = 60
_RECORD_OVERHEAD = 200


class RepairWriter:
    """Sends repairs as conditional writes, with their ledger and audit records. For one thread."""

    def __init__(
        self, settings: Settings, clients: Clients, codec: Codec, by: Actor, *, shadow: bool
    ) -> None:
        self._topics = settings.topics
        self._codec = codec
        self._encoder = ProposalEncoder(codec, self._topics.output)
        self._size_limit = ttl_cache(1, _FRESH_SECONDS)(lambda: size_limit(clients, self._topics.output))
        self._by: Actor = by
        self._shadow = shadow
        self._falls_back = settings.repair.via == "auto"
        self._rest = None
        if settings.repairs_by_rest and not shadow:
            self._rest = RestWriter(settings.datahub, patient=by == "repair")
        elif not shadow:
            log.warning("writes to stored lineage go by Kafka, so %s", BATCH_WARNING)
        self._unkept_audit: list[Send] = []  # of a write that GMS has taken
        self._throttle = Throttle(log)
        clients.partitions(self._topics.output)  # DataHub reads it, so it is not for repair to create
        ensure_topic(clients, self._topics, self._topics.audit, audit_config(self._topics))

    def deliver(
        self, ledger: Iterable[Pair], repairs: Sequence[Repair], sender: Sender
    ) -> list[tuple[Repair, Outcome]]:
        """Gives what became of each repair. By Kafka, and in shadow, `written` means no more than sent."""
        self._keep_audit(sender)
        # Before the ledger, so that no attempt is on record while the registry or GMS is known to be away.
        if repairs and not self._codec.writing_layout().has_headers:
            raise StreamhealError(
                "this DataHub's proposals have no headers, so it cannot take a conditional write"
            )
        if repairs and self._rest:
            self._rest.waiting = partial(sender.waiting, 0)
            self._rest.wait_for_gms(self._proposal(repairs[0]))
        sender.send_all(pairs_to_send(self._topics.ledger, ledger))
        if self._rest is None:
            return list(zip(repairs, self._by_kafka(repairs, sender), strict=True))
        sender.keep()
        return [(repair, self._by_rest(self._rest, repair, sender)) for repair in repairs]

    def _by_rest(self, rest: RestWriter, repair: Repair, sender: Sender) -> Outcome:
        outcome: Outcome = rest.write(self._proposal(repair))
        if outcome == "written":
            self._unkept_audit = self._audit(repair)
            self._keep_audit(sender)
        elif outcome == "forbidden":
            denied = f"datahub.token may not edit {repair.stored.entity}"
            if self._falls_back:
                self._throttle.warn("forbidden", "%s; the write goes by Kafka, so %s", denied, BATCH_WARNING)
                # An earlier try may have failed by REST, and then has no audit record.
                (outcome,) = self._by_kafka([repair], sender, audits_retries=True)
            elif self._by == "repair":
                self._throttle.warn("forbidden", "%s: give it the Edit Entity privilege", denied)
            else:
                raise StreamhealError(f"{denied}: give it the Edit Entity privilege")
        rest.raise_interruption()
        return outcome

    def _by_kafka(
        self, repairs: Sequence[Repair], sender: Sender, *, audits_retries: bool = False
    ) -> list[Outcome]:
        """The audit is kept with the attempt, before the write: DataHub may apply an aborted one."""
        writes = [self._encode(repair) for repair in repairs]
        audits_retries = audits_retries or self._by == "undo" or self._shadow
        for repair, write in zip(repairs, writes, strict=True):
            if write is not None and (audits_retries or repair.stored.attempts[-1].tries <= 1):
                sender.send_all(self._audit(repair))
        sender.keep()
        if not self._shadow:
            sender.send_all(write for write in writes if write is not None)
        return ["too_large" if write is None else "written" for write in writes]

    def _encode(self, repair: Repair) -> Send | None:
        """None if the output topic would refuse it."""
        write = self._encoder.encode(self._proposal(repair))
        if len(write.value or b"") + len(write.key or b"") + _RECORD_OVERHEAD <= self._size_limit():
            return write
        message = "the repair of %s is too large for %s: raise its max.message.bytes"
        self._throttle.warn("size", message, repair.stored.entity, self._topics.output)
        return None

    def _proposal(self, repair: Repair) -> Proposal:
        stored, writer = repair.stored, "undo" if self._by == "undo" else "repair"
        write = Proposal(stored.entity, stored.aspect_name, repair.aspect, "UPSERT", stored.system_metadata)
        return conditional(write, stored.unmodified_since, writer)

    def _keep_audit(self, sender: Sender) -> None:
        """The write is not made again, so its audit records are sent until the broker has kept them."""
        if self._unkept_audit:
            sender.send_all(self._unkept_audit)
            sender.keep()
            self._unkept_audit = []

    def _audit(self, repair: Repair) -> list[Send]:
        stored = repair.stored
        event = self._topics.changelog, stored.partition, stored.offset
        place, now = (None, None, None) if stored.offset is None else event, int(time.time() * 1000)
        about = stored.entity, stored.aspect_name
        records = audit(*about, repair.changes, self._by, self._shadow, stored.system_metadata, place, now)
        return [Send(self._topics.audit, encode(each), stored.entity.encode()) for each in records]


def repair_config(settings: Settings, clients: Clients) -> dict[str, int]:
    """A producer's settings. The broker's size limit applies to a whole batch of records."""
    return {"batch.size": min(100_000, size_limit(clients, settings.topics.output) // 2)}
