"""Turns a batch's many questions for GMS into one."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from streamheal.errors import UnreadableError
from streamheal.heal import Healer
from streamheal.heal.flow import examine
from streamheal.heal.healer import Ask
from streamheal.lineage.locations import SCHEMA
from streamheal.wire.aspects import may_have_foreign_keys
from streamheal.wire.codec import Codec


class LookAhead:
    """Stands between a healer and GMS. At a batch's first question, it asks those of all its records."""

    def __init__(self, ask: Ask, offline: Healer, codec: Codec, seconds: float) -> None:
        """`offline` is a healer that asks nobody. After `seconds`, a batch gets no more answers."""
        self._ask = ask
        self._offline = offline
        self._codec = codec
        self._seconds = seconds
        self.expect(())

    def expect(self, batch: Sequence[bytes | None]) -> None:
        self._batch = batch
        self._asked: set[str] = set()
        self._deadline: float | None = None

    def __call__(self, keys: Collection[str]) -> None:
        wanted = set(keys)
        if self._deadline is None:
            for record in filter(None, self._batch):
                with suppress(UnreadableError):  # it is counted when its turn comes
                    wanted |= self._questions_of(record)
            self._deadline = time.monotonic() + self._seconds
        wanted -= self._asked
        if wanted and time.monotonic() < self._deadline:
            self._asked |= wanted
            self._ask(wanted)

    def _questions_of(self, record: bytes) -> set[str]:
        head = self._codec.decode(record)
        is_plain = head.aspect_name == SCHEMA and not may_have_foreign_keys(head.record)
        if is_plain or head.aspect_name not in self._offline.locations:
            return set()
        proposal = self._codec.proposal(head)
        healed = examine(proposal, self._offline, learns=False).healed
        return healed.unanswered if healed else set()
