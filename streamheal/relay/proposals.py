"""Heals proposals from bytes to bytes. It knows nothing of how they are fetched or delivered."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from cachetools import FIFOCache

from streamheal.catalog.events import IN_FLIGHT_ASPECTS
from streamheal.errors import StreamhealError, UnreadableError
from streamheal.formats import Pair, encode
from streamheal.heal import Healer
from streamheal.heal.flow import Outcome
from streamheal.kafka.compacted import pairs_to_send, to_send
from streamheal.kafka.messages import Record, place
from streamheal.kafka.sender import Send
from streamheal.ledger.audit import audit
from streamheal.ledger.journal import Journal
from streamheal.lineage.proposal import Proposal
from streamheal.logs import Throttle
from streamheal.metrics import Metrics
from streamheal.relay.batch import HealedBatch, LargeWrite, count
from streamheal.relay.cache import ResultCache
from streamheal.relay.lookahead import LookAhead
from streamheal.relay.repeats import RepeatFilter
from streamheal.settings import Settings
from streamheal.wire.codec import Codec

log = logging.getLogger(__name__)

IsLarge = Callable[[Any, bytes], bool]
"""Whether the broker might refuse a record with this value."""
_LARGE_IN_FLIGHT = 256


class ProposalHealer:
    """Decodes the records that need it, puts them through the healing flow, and encodes what is to be sent.

    For one thread. Raises TryAgainError while the registry is away; bad input never raises.
    """

    def __init__(
        self,
        settings: Settings,
        healer: Healer,
        journal: Journal,
        look_ahead: LookAhead | None,
        codec: Codec,
        metrics: Metrics,
    ) -> None:
        self._topics = settings.topics
        self._shadow = settings.shadow
        self._healer = healer
        self._journal = journal
        self._look_ahead = look_ahead
        self._codec = codec
        self._metrics = metrics
        self._throttle = Throttle(log)
        self._repeats = RepeatFilter(healer.table)
        self._cache = ResultCache(healer, journal, codec, int(settings.relay.cache_megabytes * 1e6))
        # The filters pass over some damage outside lineage, which matters only where damage is set aside.
        self._filters = settings.relay.unreadable == "forward"
        self._entries_before = FIFOCache[str, Pair](_LARGE_IN_FLIGHT)  # by the place of a large write
        self._now = 0

    def heal(self, records: Sequence[Record], is_large: IsLarge = lambda record, value: False) -> HealedBatch:
        """If the result is not delivered, call `forget` before the records come again.

        It stops after a lineage write that `is_large`, since what follows depends on how that one goes out.
        """
        batch = HealedBatch([record.value() for record in records])
        if self._look_ahead:
            self._look_ahead.expect(batch.values)
        self._now = int(time.time() * 1000)
        for index in self._wanted(batch.values):
            record = records[index]
            try:
                self._heal_one(index, record, batch, is_large)
            except UnreadableError as error:
                batch.outcomes[index], batch.unreadable[index] = "unreadable", error.reason
                self._throttle.warn(error.reason, "cannot read the record in %s: %s", place(record), error)
            except StreamhealError:
                raise
            except Exception as error:  # a fault in healing must not stop the catalog's writes
                batch.outcomes[index] = "unchanged"
                batch.healed.pop(index, None)
                self._metrics.exceptions.inc()
                self._throttle.warn("exception", "failed to heal the record in %s: %r", place(record), error)
            if batch.large:
                del batch.values[index + 1 :]
                break
        return batch

    def count(self, done: Sequence[HealedBatch]) -> None:
        """Call once the records are delivered, so that those which come again are not counted twice."""
        count(done, self._metrics)
        for batch in done:
            if batch.large:
                self._entries_before.pop(batch.large.place, None)

    def forget(self) -> None:
        self._healer.table.unlearn()
        self._journal.forget()

    def _heal_one(self, index: int, record: Record, batch: HealedBatch, is_large: IsLarge) -> None:
        head = self._codec.decode(batch.values[index])
        value = batch.values[index] or b""
        teaches = head.aspect_name in IN_FLIGHT_ASPECTS and head.entity_type == "dataset"
        has_content = head.aspect is not None or head.change_type == "DELETE"
        if not (has_content and (teaches or head.aspect_name in self._healer.locations)):
            self._codec.tail(head)  # only to find damage
            return

        proposal, outcome, aspect = self._cache.examine(head)
        if outcome.facts:
            batch.facts += [to_send(self._topics.catalog, fact) for fact in outcome.facts]
        if outcome.action == "patch_skipped":
            self._throttle.warn(
                "patch", "a patch of %s passed unhealed (heal.patches is skip)", head.aspect_name
            )
        healed = trail = None
        if aspect is not None:  # first: nothing may fail once the ledger has it
            if not self._shadow:
                healed = self._codec.replace_aspect(value, head, aspect)
            trail = self._audit(record, proposal, outcome)
        if outcome.edit:
            if is_large(record, healed or value):
                batch.large = self._large_write(place(record), proposal)
            try:
                batch.ledger += self._to_ledger(self._journal.note(proposal, outcome.edit))
            except OverflowError:  # it goes out as it came, which ends the origins of earlier writes too
                batch.ledger += self._to_ledger(self._journal.note_unhealed(proposal))
                raise
        batch.tally(index, proposal.aspect_name, outcome)
        if healed:
            batch.healed[index] = healed
        if trail is not None:
            batch.audit[index] = trail

    def _large_write(self, where: str, proposal: Proposal) -> LargeWrite:
        # From the first attempt: the ledger's local copy keeps what an aborted transaction wrote.
        before = self._entries_before.setdefault(where, self._journal.entry(proposal))

        def unhealed() -> list[Send]:
            records = self._journal.go_back(before)
            with suppress(OverflowError):
                records += self._journal.note_unhealed(proposal)
            return self._to_ledger(records)

        return LargeWrite(where, unhealed, lambda: self._to_ledger(self._journal.go_back(before)))

    def _to_ledger(self, records: list[Pair]) -> list[Send]:
        return pairs_to_send(self._topics.ledger, records) if records else []

    def _wanted(self, values: Sequence[bytes | None]) -> Iterable[int]:
        if not self._filters:
            return range(len(values))
        return self._codec.select(values, self._healer.locations, IN_FLIGHT_ASPECTS, self._repeats.is_repeat)

    def _audit(self, record: Record, proposal: Proposal, outcome: Outcome) -> list[Send]:
        changes = [*outcome.healed.rewrites, *outcome.carried, *outcome.redirected] if outcome.healed else []
        if not changes:
            return []
        origin, key = (record.topic(), record.partition(), record.offset()), proposal.entity.encode()
        entity, name, metadata = proposal.entity, proposal.aspect_name, proposal.system_metadata
        records = audit(entity, name, changes, "relay", self._shadow, metadata, origin, self._now)
        return [Send(self._topics.audit, encode(each), key) for each in records]
