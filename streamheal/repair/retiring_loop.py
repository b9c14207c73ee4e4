"""The service's look at merged stubs, which one replica takes at its start and then at intervals."""

import logging
import time
from contextlib import closing
from itertools import chain

from streamheal.errors import TryAgainError
from streamheal.gms.client import Gms
from streamheal.heal import Healer
from streamheal.kafka.loop import Loop
from streamheal.kafka.sender import Sender, give_up_eventually
from streamheal.repair.pacing import RateLimiter
from streamheal.repair.reading import AspectReader
from streamheal.repair.retirement import Retirement
from streamheal.repair.session import RepairSession
from streamheal.repair.topics import repair_config
from streamheal.repair.writer import topic_writer
from streamheal.runtime.replica import Replica
from streamheal.runtime.runtime import Runtime

log = logging.getLogger(__name__)

_SOON_SECONDS = 1
_RETRY_SECONDS = 60


def start_retirement(runtime: Runtime, replica: Replica, materializer: Loop) -> None:
    """Also where the settings no longer retire, since the stubs that were retired may have to come back."""
    settings = runtime.settings
    if settings.heal.stubs == "retire" and not settings.datahub.server:
        log.warning(
            "stubs are merged but not retired: only GMS can say what points at one, so set datahub.server"
        )
    elif settings.datahub.server and (settings.heal.stubs == "retire" or replica.ledger.has_merges):
        runtime.workers.spawn("retirement", lambda: _keep_looking(runtime, replica, materializer))


def _keep_looking(runtime: Runtime, replica: Replica, materializer: Loop) -> None:
    """It is the job of whichever replica materializes the changelog's first partition."""
    interval, healer = runtime.settings.repair.retire_interval_seconds, replica.healer(in_flight=False)
    due, retires_from = 0.0, time.monotonic() + interval  # by then repair has taken in the backlog
    shadowed: set[str] = set()
    while True:
        runtime.health.sleep(min(_SOON_SECONDS, interval))
        if time.monotonic() < due or 0 not in materializer.partitions:
            continue
        retires = healer.settings.stubs == "retire" and time.monotonic() >= retires_from
        try:
            _look(runtime, replica, healer, shadowed, retires=retires)
            due = time.monotonic() + interval
        except TryAgainError as error:
            log.warning("could not look at merged stubs: %s; trying again later", error)
            due = time.monotonic() + min(interval, _RETRY_SECONDS)


def _look(runtime: Runtime, replica: Replica, healer: Healer, shadowed: set[str], *, retires: bool) -> None:
    """`shadowed` holds the stubs whose retirement shadow has audited, which it does only once."""
    settings, clients, health = runtime.settings, runtime.clients, runtime.health

    def waiting(seconds: float) -> None:
        health.sleep(0)
        give_up_eventually(seconds)

    replica.catch_up()
    with closing(Sender(clients, config=repair_config(settings, clients))) as sender:
        sender.waiting = waiting
        reader = AspectReader(
            replica.ledger, Gms(settings.datahub, sleep=health.sleep), replica.catch_up, lambda urn: 0
        )
        writer = topic_writer(
            settings, clients, lambda: runtime.codec, sender, "repair", shadow=settings.shadow
        )
        session = RepairSession(reader, writer, RateLimiter(settings.repair.writes_per_second), health.sleep)
        retirement, curated = Retirement(session, healer, shadowed), 0
        for review in chain(retirement.bring_back(), retirement.retire() if retires else ()):
            curated += len(review.curated)
            shadowed.update(each.stored.entity for each in review.repairs if settings.shadow)
            health.sleep(0)
    if retires:
        runtime.metrics.curated_stubs.set(curated)
