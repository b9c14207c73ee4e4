"""When repair may write. Each policy takes the time as an argument."""

import heapq
import math
from collections import OrderedDict
from collections.abc import Iterable

from msgspec.structs import replace

from streamheal.ledger.records import RelayedWrite, Stored

MAX_TRIES = 5
"""For one repair, until someone else writes the aspect."""
MAX_UNDER_WAY = 8
"""Different repairs of one version. Any of them may land, so the origins of each are kept."""
_RETRY_SECONDS = 10
_FEW_STUBS, _SECONDS_PER_STUB = 10, 0.05
_PATCH_SECONDS = 1800
"""After which a patch that the changelog has not told of counts as refused."""


def not_before(stored: Stored, edges: str, cap: float) -> float:
    """When the repair with the digest `edges` may be sent. `cap` is the longest pause, and 0 means none."""
    if not stored.attempts:
        return 0
    if sum(attempt.digest != edges for attempt in stored.under_way) >= MAX_UNDER_WAY:
        return math.inf
    last = stored.attempts[-1]
    if last.digest == edges and last.tries >= MAX_TRIES and cap:
        return math.inf
    if last.digest == edges and last.version == stored.version:  # sent, and not seen again
        return last.at + min(cap, _RETRY_SECONDS * 2.0 ** (last.tries - 1))
    if stored.rounds and last.version is None:  # a producer keeps writing the old spelling
        return last.at + min(cap, 2.0 ** min(stored.rounds - 1, 20))
    return 0


def held_until(stored: Stored, writes: Iterable[RelayedWrite]) -> float:
    """Until when a repair waits for the relay's patches that DataHub has yet to apply.

    By REST it would overtake them, and could merge an edge into one that such a patch then removes.
    """
    pending = [write.at for write in writes if write.at > stored.relayed_until and write.edit.removes]
    return max(pending) / 1e6 + _PATCH_SECONDS if pending else 0


def pause_between_looks(stubs: int) -> float:
    """In seconds. A look at a dataset reads all its stubs, so a flood of new ones is taken in bulk."""
    return stubs * _SECONDS_PER_STUB if stubs > _FEW_STUBS else 0


def with_tries_left(stored: Stored) -> Stored:
    """For a repair that GMS could not take for now, which is tried again for as long as that lasts."""
    *others, last = stored.attempts
    return replace(stored, attempts=[*others, replace(last, tries=min(last.tries, MAX_TRIES - 2))])


class RateLimiter:
    """A token bucket that allows `rate` writes a second, and one second's worth at once."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._size = self._tokens = max(1.0, rate)
        self._filled = -math.inf

    @property
    def burst(self) -> int:
        """How many writes it allows at once."""
        return int(self._size)

    def allows(self, now: float) -> bool:
        self._tokens = min(self._size, self._tokens + max(0, now - self._filled) * self._rate)
        self._filled = now
        return self._tokens >= 1

    def take(self) -> None:
        self._tokens -= 1


class DueQueue:
    """A queue of ledger subjects, each at most once. One that is added for later waits until its time."""

    def __init__(self) -> None:
        self._due: OrderedDict[str, None] = OrderedDict()
        self._later: list[tuple[float, str]] = []
        self._times: dict[str, float] = {}

    def __len__(self) -> int:
        return len(self._due) + len(self._times)

    def add(self, subjects: Iterable[str]) -> None:
        self._due.update(dict.fromkeys(subjects))

    def add_at(self, subject: str, time: float) -> None:
        if time < self._times.get(subject, math.inf):
            self._times[subject] = time
            heapq.heappush(self._later, (time, subject))

    def is_due(self, now: float) -> bool:
        while self._later and self._later[0][0] <= now:
            time, subject = heapq.heappop(self._later)
            if self._times.get(subject) == time:
                del self._times[subject]
                self._due[subject] = None
        return bool(self._due)

    def pop(self) -> str:
        return self._due.popitem(last=False)[0]
