"""Conditional writes by synchronous REST, which DataHub's batch consumer never sees."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Literal, NamedTuple

from streamheal.errors import TryAgainError
from streamheal.gms.client import ConditionError, Entity, ForbiddenError, Gms, RefusedError, ThrottledError
from streamheal.kafka.health import backoff_seconds
from streamheal.lineage.locations import LOCATIONS, SIBLINGS
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import references
from streamheal.logs import Throttle

log = logging.getLogger(__name__)

WriteResult = Literal["written", "conflict", "gone", "forbidden", "refused", "throttled", "unanswered"]
"""GMS has `refused` what it will never take. What is `unanswered`, as with a 500, it may yet have taken."""

CONNECTIONS = 8
"""Each waits for its answer before it sends again, so the writes slow down when GMS does."""
_TRIES = 3
_STEP_SECONDS = 0.1


class RestWrite(NamedTuple):
    """A conditional write, and whether its entity has to be looked up first."""

    proposal: Proposal
    needs_entity: bool
    """GMS has no condition for that, and the first aspect of a deleted entity creates it again."""
    deletes: bool = False
    """Whether to delete the aspect afterwards. Empty `siblings` go anyway: they keep DataHub from pairing."""


class RestWriter:
    """Sends one proposal to a request, several requests at a time, and says what GMS made of each.

    For one thread. It calls `waiting` ten times a second while GMS is slow or away, which is how a loop stays
    alive and in its group. If `patient`, it waits out an outage. If not, it gives up after a few tries.
    """

    def __init__(self, connect: Callable[[], Gms], waiting: Callable[[], None], *, patient: bool) -> None:
        """`connect` makes a client that does not retry by itself."""
        self._clients = [connect() for _ in range(CONNECTIONS)]
        self._waiting = waiting
        self._patient = patient
        self._not_before = 0.0  # by time.monotonic(), as GMS has asked in Retry-After
        self._interruption: TryAgainError | None = None
        self._throttle = Throttle(log, seconds=30)

    def raise_interruption(self) -> None:
        """Raises what `waiting` raised during the writes. That was put off until their answers were in."""
        error, self._interruption = self._interruption, None
        if error:
            raise error

    def write_all(self, writes: Sequence[RestWrite]) -> list[WriteResult]:
        """The writes must be of different aspects."""
        results: dict[int, WriteResult] = dict.fromkeys(
            range(len(writes)), "throttled"
        )  # which means not sent
        for tries in range(1, _TRIES + 1):
            to_send = [index for index, result in results.items() if result in ("throttled", "unanswered")]
            if not to_send or self._interruption:
                break
            self._pause_until(self._not_before)
            self._run(partial(self._write, writes, results), to_send)
            if unanswered := [index for index in to_send if results[index] == "unanswered"]:
                self._pause_until(time.monotonic() + backoff_seconds(tries))
                self._find_out(writes, results, unanswered)
        return list(results.values())

    def _write(
        self, writes: Sequence[RestWrite], results: dict[int, WriteResult], gms: Gms, index: int
    ) -> None:
        if time.monotonic() < self._not_before:
            return
        result = self._attempt(gms, writes[index])
        # After a try with no answer, the newer write that a conflict tells of may be that very one.
        if result == "written" or results[index] != "unanswered":
            results[index] = result

    def _attempt(self, gms: Gms, write: RestWrite) -> WriteResult:
        proposal = write.proposal
        try:
            if write.needs_entity and not gms.read([proposal.entity], [f"{proposal.entity_type}Key"]):
                return "gone"
            gms.write_one(proposal)
        except ForbiddenError:
            return "forbidden"
        except ConditionError:
            return "conflict"
        except TryAgainError as error:
            self._throttle.warn("write", "could not write %s: %s", proposal.entity, error)
            if isinstance(error, ThrottledError):
                self._not_before = max(self._not_before, time.monotonic() + error.seconds)
                return "throttled"
            return "refused" if isinstance(error, RefusedError) else "unanswered"
        if write.deletes or (proposal.aspect_name == SIBLINGS and not proposal.aspect[SIBLINGS]):
            result = self._delete_if_empty(gms, proposal.entity, proposal.aspect_name)
            return result if write.deletes else "written"
        return "written"

    def _delete_if_empty(self, gms: Gms, entity: str, name: str) -> WriteResult:
        """A delete has no condition, so this reads first. GMS answers a read sooner than a write."""
        try:
            found = gms.read([entity], [name]).get(entity)
            if found and references(name, found.aspects[name]):
                return "conflict"
            gms.delete_aspect(entity, name)
        except TryAgainError as error:
            self._throttle.warn("delete", "could not delete the empty %s of %s: %s", name, entity, error)
            return "refused"
        return "written"

    def _find_out(
        self, writes: Sequence[RestWrite], results: dict[int, WriteResult], unanswered: list[int]
    ) -> None:
        """Reads whether GMS has taken these writes. It asks until GMS's database answers."""
        unread = set(unanswered)

        def read(gms: Gms, index: int) -> None:
            proposal = writes[index].proposal
            try:
                with suppress(RefusedError):
                    found = gms.read([proposal.entity], [proposal.aspect_name]).get(proposal.entity)
                    results[index] = "written" if found and _holds(found, proposal) else "unanswered"
                unread.discard(index)
            except TryAgainError as error:
                self._throttle.warn("away", "repairs wait: %s", error)

        for failures in count():
            self._pause_until(self._not_before)
            self._run(read, sorted(unread))
            if not unread or self._interruption:
                return
            if not self._patient and failures >= _TRIES:
                self._interruption = TryAgainError(f"{self._clients[0].name} has stopped answering")
                return
            self._pause_until(time.monotonic() + backoff_seconds(failures))

    def _run(self, task: Callable[[Gms, int], None], indexes: Sequence[int]) -> None:
        """The threads are daemons, since a stop must not wait for GMS."""
        queue, errors = deque(indexes), list[Exception]()

        def work(gms: Gms) -> None:
            try:
                while not errors and (index := _next(queue)) is not None:
                    task(gms, index)
            except Exception as error:
                errors.append(error)

        threads = [
            threading.Thread(target=work, args=[gms], daemon=True) for gms in self._clients[: len(queue)]
        ]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                while thread.is_alive():
                    self._keep_alive()
                    thread.join(_STEP_SECONDS)
        finally:
            queue.clear()
        if errors:
            raise errors[0]

    def _pause_until(self, moment: float) -> None:
        while time.monotonic() < moment and not self._interruption:
            self._keep_alive()
            time.sleep(_STEP_SECONDS)

    def _keep_alive(self) -> None:
        try:
            self._waiting()
        except TryAgainError as error:
            self._interruption = error


def _next(queue: deque[int]) -> int | None:
    with suppress(IndexError):
        return queue.popleft()
    return None


def _holds(entity: Entity, proposal: Proposal) -> bool:
    """A producer may have written the same edges, but not with the same lastObserved."""
    name, observed = proposal.aspect_name, proposal.system_metadata.get("lastObserved")
    stored = entity.aspects[name]
    is_same = stored == proposal.aspect or (
        name in LOCATIONS and references(name, stored).keys() == references(name, proposal.aspect).keys()
    )
    return is_same and observed in (None, entity.system_metadata[name].get("lastObserved"))
