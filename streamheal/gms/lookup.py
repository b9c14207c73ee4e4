"""Asks GMS about names that the table cannot settle alone."""

import logging
import time
from collections.abc import Callable, Collection

from streamheal.catalog import Table
from streamheal.catalog.events import SNAPSHOT_ASPECTS
from streamheal.catalog.records import Fact
from streamheal.errors import TryAgainError
from streamheal.gms.client import Gms
from streamheal.gms.datasets import asked_at, facts_of
from streamheal.logs import Throttle
from streamheal.names.urns import fold
from streamheal.settings.service import DataHubSettings

log = logging.getLogger(__name__)

_BATCH = 100
_MARKER_SECONDS = 60
_MAX_OPEN_SECONDS = 60
_REST_FACTOR = 4
"""After a slow round, GMS counts as slow for this many times as long as the round took."""


class Breaker:
    """A circuit breaker: it stops calls after a failure, for twice as long each time in a row."""

    def __init__(self) -> None:
        self._failures = 0
        self._open_until = 0.0

    def allows(self, now: float) -> bool:
        return now >= self._open_until

    def failed(self, now: float) -> None:
        self._open_until = now + min(_MAX_OPEN_SECONDS, 2 ** min(self._failures, 10))
        self._failures += 1

    def succeeded(self) -> None:
        self._failures = 0


class Lookup:
    """Asks GMS about names, for one thread. The table gets the answers that come in time. Never raises."""

    def __init__(
        self,
        settings: DataHubSettings,
        table: Table,
        count: Callable[[str, int], None] = lambda result, n: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._gms = Gms(settings, retries=0)
        self._seconds = settings.lookup_seconds
        self._table = table
        self._count = count
        self._clock = clock
        self._breaker = Breaker()
        self._aliases_ready = False
        self._marker_due = 0.0
        self._slow_until = 0.0
        self._throttle = Throttle(log)

    @property
    def is_slow(self) -> bool:
        """Whether GMS has lately needed over half of `datahub.lookup_seconds` for one batch of names."""
        return self._clock() < self._slow_until

    @property
    def is_available(self) -> bool:
        """False while it is known that a question would not be sent."""
        now = self._clock()
        return self._breaker.allows(now) and (self._aliases_ready or now >= self._marker_due)

    def __call__(self, keys: Collection[str]) -> None:
        waiting = sorted(keys)
        if not self._breaker.allows(self._clock()):
            self._count("breaker_open", len(waiting))
            return
        self._gms.deadline = time.monotonic() + self._seconds
        started, longest = self._clock(), 0.0
        asked = started
        try:
            if not self._may_search():
                self._count("aliases_not_ready", len(waiting))
                return
            while waiting:
                self._answer(waiting[:_BATCH])
                longest, asked = max(longest, self._clock() - asked), self._clock()
                self._count("answered", len(waiting[:_BATCH]))
                del waiting[:_BATCH]
                self._breaker.succeeded()
        except TryAgainError as error:
            self._breaker.failed(self._clock())
            self._count("failed", len(waiting))
            self._throttle.warn("failed", "%s; references that need it get no verdict", error)
        finally:
            now = self._clock()
            if max(longest, now - asked) > self._seconds / 2:
                self._slow_until = now + _REST_FACTOR * (now - started)

    def skip(self, keys: Collection[str]) -> None:
        """Counts names that are not asked about because GMS is slow."""
        self._count("skipped", len(keys))
        self._throttle.warn("slow", "GMS is slow and records are waiting, so some references get no verdict")

    def _may_search(self) -> bool:
        if not self._aliases_ready and self._clock() >= self._marker_due:
            self._aliases_ready = self._gms.aliases_ready()
            self._marker_due = self._clock() + _MARKER_SECONDS
            if not self._aliases_ready:
                self._throttle.warn(
                    "aliases",
                    "DataHub's alias backfill has not succeeded, so only names in a finished snapshot heal",
                )
        return self._aliases_ready

    def _answer(self, keys: list[str]) -> None:
        date = asked_at()
        found: dict[str | None, list[Fact]] = {key: [] for key in keys}
        urns = [urn for urn in self._gms.casings(keys) if fold(urn) in found]
        for entity in self._gms.read(urns, SNAPSHOT_ASPECTS).values():
            found.setdefault(fold(entity.urn), []).extend(facts_of(entity, date))
        for key in keys:
            self._table.answer(key, found[key])
