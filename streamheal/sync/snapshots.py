"""Puts snapshots of GMS on the catalog topic: by command, or from the replica that leads."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from more_itertools import last

from streamheal.catalog import Table
from streamheal.errors import TryAgainError
from streamheal.gms.client import Gms
from streamheal.gms.datasets import Slice, slices
from streamheal.kafka.compacted import to_send
from streamheal.kafka.sender import Send, Sender
from streamheal.kafka.workers import session
from streamheal.runtime.following import follow_catalog, scratch_store
from streamheal.runtime.replica import Replica
from streamheal.runtime.runtime import Runtime
from streamheal.settings import Settings
from streamheal.sync.differences import Progress, snapshot
from streamheal.sync.lead import Lead, LeadLostError

log = logging.getLogger(__name__)

_MAX_PAUSE_SECONDS = 300


def sync_catalog(settings: Settings) -> Iterator[tuple[Slice, Progress]]:
    """`streamheal catalog sync`."""
    gms = Gms(settings.datahub)
    gms.version()  # fails before any topic is created
    with (
        scratch_store() as store,
        session(settings) as (clients, health, workers),
        closing(Sender(clients)) as sender,
    ):

        def write(records: Sequence[Send]) -> None:
            health.sleep(0)
            sender.send_all(records)
            sender.drain()

        table, follower = follow_catalog(settings, clients, store, health, workers)
        follower.catch_up(health)
        for part in slices(settings.heal):
            for progress in _publish(write, settings, gms, table, part):
                yield part, progress


def start_snapshots(runtime: Runtime, replica: Replica, lead: Lead) -> None:
    parts, table = slices(runtime.settings.heal), replica.table
    runtime.metrics.snapshot_time.set_function(lambda: min(_finished(table, part) for part in parts))
    runtime.workers.spawn("snapshot", lambda: _keep_fresh(runtime, replica, lead, parts))


def _keep_fresh(runtime: Runtime, replica: Replica, lead: Lead, parts: list[Slice]) -> None:
    """Takes each snapshot that is due, while this replica is the leader."""
    settings, health, table = runtime.settings, runtime.health, replica.table
    gms = Gms(settings.datahub, sleep=health.sleep)
    failures, not_before = dict.fromkeys(parts, 0), dict.fromkeys(parts, 0.0)
    while True:
        for part in parts:
            finished = _finished(table, part, with_upstreams=settings.heal.leaves_stubs)
            due = max(not_before[part], finished + settings.catalog.snapshot_interval_seconds)
            term = lead.term
            if term is None or time.time() < due:
                continue
            try:
                replica.follower.catch_up(health)
                read = last(_publish(term.write, settings, gms, table, part)).read
                replica.follower.catch_up(health)
            except LeadLostError as error:
                log.info("the snapshot of %s is left to the next leader: %s", part, error)
            except TryAgainError as error:
                runtime.metrics.snapshots.labels("failed").inc()
                pause = min(_MAX_PAUSE_SECONDS, 2 ** min(failures[part], 10))
                log.warning("the snapshot of %s failed: %s; trying again in %d s", part, error, pause)
                failures[part], not_before[part] = failures[part] + 1, time.time() + pause
            else:
                runtime.metrics.snapshots.labels("complete").inc()
                log.info("the snapshot of %s is complete: %d datasets", part, read)
                failures[part] = 0
        health.sleep(0.25)


def _publish(
    write: Callable[[Sequence[Send]], None], settings: Settings, gms: Gms, table: Table, part: Slice
) -> Iterator[Progress]:
    for progress in snapshot(gms, table, part):
        write([to_send(settings.topics.catalog, record) for record in progress.records])
        yield progress


def _finished(table: Table, part: Slice, *, with_upstreams: bool = False) -> float:
    """In epoch seconds, or 0 if no snapshot of the slice has finished since the changelog's last gap."""
    marks = filter(None, map(table.coverage.snapshots.get, (part, Slice())))
    return max((mark.finished for mark in marks if mark.upstreams or not with_upstreams), default=0) / 1000
