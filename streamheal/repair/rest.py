"""Conditional writes by synchronous REST, which DataHub's batch consumer never sees."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from itertools import count
from typing import Literal, TypeVar

from streamheal.errors import TryAgainError
from streamheal.gms.client import ConditionError, Entity, ForbiddenError, Gms, RefusedError
from streamheal.kafka.health import backoff_seconds
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import references
from streamheal.logs import Throttle
from streamheal.settings.service import DataHubSettings

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Answer = Literal["written", "conflict", "forbidden", "refused", "failed"]
"""GMS has `refused` what it will never take. What has `failed`, as with a 429 or a 500, it may take later."""

_TRIES = 3
_STEP_SECONDS = 0.1


class RestWriter:
    """Sends one proposal to a request, and says what GMS made of it. For one thread.

    It calls `waiting` ten times a second while GMS is slow or away, which is how a loop stays alive and in
    its group. If `patient`, it waits out an outage. If not, it raises TryAgainError after a few tries.
    """

    def __init__(self, settings: DataHubSettings, *, patient: bool) -> None:
        self.waiting: Callable[[], None] = lambda: None
        self._gms = Gms(settings, retries=0)
        self._patient = patient
        self._away = False
        self._interruption: TryAgainError | None = None
        self._throttle = Throttle(log, seconds=30)

    def wait_for_gms(self, proposal: Proposal) -> None:
        """Returns once an outage that was seen is over. Call it before an attempt goes on record."""
        if self._away:
            self._is_stored(proposal)
        self.raise_interruption()

    def raise_interruption(self) -> None:
        """Raises what `waiting` raised during a request. That was put off, so that a write gets its audit."""
        error, self._interruption = self._interruption, None
        if error:
            raise error

    def write(self, proposal: Proposal) -> Answer:
        for tries in range(1, _TRIES + 1):
            try:
                self._call(partial(self._gms.write_one, proposal))
            except ForbiddenError:
                return "forbidden"
            except ConditionError:  # after a try with no answer, the newer write may be that very one
                return "written" if tries > 1 and self._is_stored(proposal) else "conflict"
            except TryAgainError as error:
                self._throttle.warn("write", "could not write %s: %s", proposal.entity, error)
                if isinstance(error, RefusedError):
                    return "refused"
                self._pause(backoff_seconds(tries))
                if self._is_stored(proposal):
                    return "written"
            else:
                return "written"
        return "failed"  # GMS can read, so the fault may lie with this write, which must not stop the others

    def _is_stored(self, proposal: Proposal) -> bool:
        """Whether GMS holds this very write. It asks until GMS's database answers."""
        urn, name = proposal.entity, proposal.aspect_name
        for failures in count():
            try:
                found = self._call(partial(self._gms.read, [urn], [name]))
                break
            except RefusedError:
                found = {}
                break
            except TryAgainError as error:
                self._away = True
                if not self._patient and failures >= _TRIES:
                    raise
                self._throttle.warn("away", "repairs wait: %s", error)
                self._pause(backoff_seconds(failures))
                self.raise_interruption()
        self._away = False
        return urn in found and _holds(found[urn], proposal)

    def _call(self, request: Callable[[], Result]) -> Result:
        answer = Future[Result]()

        def run() -> None:
            try:
                answer.set_result(request())
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=run, name="gms-write", daemon=True).start()  # a stop must not wait for it
        while True:
            self._keep_alive()
            if wait([answer], _STEP_SECONDS).done:
                return answer.result()

    def _pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self._keep_alive()
            time.sleep(_STEP_SECONDS)

    def _keep_alive(self) -> None:
        try:
            self.waiting()
        except TryAgainError as error:
            self._interruption = error


def _holds(entity: Entity, proposal: Proposal) -> bool:
    """A producer may have written the same edges, but not with the same lastObserved."""
    name, observed = proposal.aspect_name, proposal.system_metadata.get("lastObserved")
    return (
        observed in (None, entity.system_metadata[name].get("lastObserved"))
        and references(name, entity.aspects[name]).keys() == references(name, proposal.aspect).keys()
    )
