"""Turns a batch's many questions for GMS into one."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from streamheal.errors import UnreadableError
from streamheal.gms.lookup import Lookup
from streamheal.heal import Healer
from streamheal.heal.flow import examine
from streamheal.lineage.locations import SCHEMA
from streamheal.wire.aspects import may_have_foreign_keys
from streamheal.wire.codec import Codec

SLICE = 500
"""The most records that the relay heals at once. A full slice means that more are waiting."""


class LookAhead:
    """Stands between a healer and GMS. At a batch's first question, it asks those of all its records.

    While records are waiting and GMS is slow, it asks nothing, so a slow GMS takes at most about a fifth of
    the relay's time. References that need an answer then pass as they came.
    """

    def __init__(self, lookup: Lookup, offline: Healer, codec: Codec, seconds: float) -> None:
        """`offline` is a healer that asks nobody. After `seconds`, a batch gets no more answers."""
        self._lookup = lookup
        self._offline = offline
        self._codec = codec
        self._seconds = seconds
        self.expect(())

    def expect(self, batch: Sequence[bytes | None]) -> None:
        self._batch = batch
        self._asked: set[str] = set()
        self._deadline: float | None = None

    def __call__(self, keys: Collection[str]) -> None:
        wanted = set(keys) - self._asked
        if not wanted:
            return
        if len(self._batch) >= SLICE and self._lookup.is_slow:
            self._asked |= wanted
            self._lookup.skip(wanted)
            return
        if self._deadline is None and self._lookup.is_available:
            for record in filter(None, self._batch):
                with suppress(UnreadableError):  # it is counted when its turn comes
                    wanted |= self._questions_of(record) - self._asked
            self._deadline = time.monotonic() + self._seconds
        if self._deadline is None or time.monotonic() < self._deadline:
            self._asked |= wanted
            self._lookup(wanted)

    def _questions_of(self, record: bytes) -> set[str]:
        head = self._codec.decode(record)
        is_plain = head.aspect_name == SCHEMA and not may_have_foreign_keys(head.record)
        if is_plain or head.aspect_name not in self._offline.locations:
            return set()
        proposal = self._codec.proposal(head)
        healed = examine(proposal, self._offline, learns=False).healed
        return healed.unanswered if healed else set()
