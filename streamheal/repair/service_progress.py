"""Lets a command wait until the service's repair has taken in the changelog.

A read from GMS shows only the last of an aspect's writes, and names its first writer. The changelog tells of
each write and its writer, so the ledger should have an event before it has a read that shows that write.
"""

import logging
import time
from collections.abc import Callable

from streamheal.errors import TryAgainError
from streamheal.kafka.clients import Clients
from streamheal.kafka.groups import members, offsets_of
from streamheal.settings import Settings

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_STALL_SECONDS = 30


def repair_group(settings: Settings) -> str:
    return f"{settings.kafka.group}-repair"


class ServiceProgress:
    """Follows the offsets of repair's consumer group. Where no replica runs repair, it never waits."""

    def __init__(self, settings: Settings, clients: Clients, sleep: Callable[[float], None]) -> None:
        self._group, self._topic = repair_group(settings), settings.topics.changelog
        self._clients = clients
        self._sleep = sleep
        try:
            self._is_running = bool(members(clients, [self._group])[self._group])
        except TryAgainError as error:
            log.debug("taking repair to be stopped: %s", error)
            self._is_running = False

    def wait(self) -> None:
        """Returns once repair has committed all that the changelog holds now, or has stopped moving."""
        if not self._is_running:
            return
        ranges = self._clients.ranges(self._topic)
        least, moved_at = None, 0.0
        while True:
            offsets = offsets_of(self._clients, self._group, self._topic)
            lag = sum(max(0, end - offsets.get(number, start)) for number, (start, end) in ranges.items())
            if not lag:
                return
            if least is None or lag < least:
                least, moved_at = lag, time.monotonic()
            elif time.monotonic() - moved_at > _STALL_SECONDS:
                log.warning(
                    "repair has stopped %d events behind in %s; going on without it", lag, self._topic
                )
                self._is_running = False
                return
            self._sleep(_POLL_SECONDS)
