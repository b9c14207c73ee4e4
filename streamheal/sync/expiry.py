"""Keeps the ledger and the table from growing for ever: looks them over now and then, and deletes."""

import logging
import time
from functools import partial

from more_itertools import chunked

from streamheal.errors import TryAgainError
from streamheal.formats import Pair, encode
from streamheal.kafka.compacted import pairs_to_send
from streamheal.ledger.ledger import KINDS, RETENTION_KEY
from streamheal.ledger.records import Retention
from streamheal.ledger.retention import Expiry
from streamheal.runtime.replica import Replica
from streamheal.runtime.runtime import Runtime
from streamheal.sync.deletes import Deletes
from streamheal.sync.lead import Lead, Term
from streamheal.sync.materializer import partitions_behind

log = logging.getLogger(__name__)

_HOUR = 3600
_FIRST_SECONDS = 300
"""After a start the backlog comes first."""
_TABLE_SECONDS = 12 * _HOUR
_ENTRIES_AT_ONCE = 1000
_FRESH_SECONDS = 3


def start_expiry(runtime: Runtime, replica: Replica, lead: Lead, deletes: Deletes) -> None:
    metrics, ledger = runtime.metrics, replica.ledger
    metrics.ledger_bytes.set_function(lambda: ledger.size)
    for kind in KINDS:
        metrics.ledger_entries.labels(kind).set_function(partial(lambda each: ledger.entries[each], kind))
    runtime.workers.spawn("expiry", lambda: _keep_expiring(runtime, replica, lead, deletes))


def _keep_expiring(runtime: Runtime, replica: Replica, lead: Lead, deletes: Deletes) -> None:
    """Every replica expires the facts of its own partitions. Only the leader expires the ledger."""
    settings = runtime.settings.ledger
    runs, deleted = settings.run_retention_days * 24 * _HOUR, settings.deleted_retention_hours * _HOUR
    expiry, interval = Expiry(replica.ledger, runs * 1000, deleted * 1000), min(_HOUR, runs / 2, deleted)
    started, table_due = time.time(), 0.0
    pause = min(interval, _FIRST_SECONDS)
    while True:
        runtime.health.sleep(pause)
        now, pause, term = time.time(), interval, lead.term
        try:
            _wait_for_changelog(runtime, replica)
            if now >= table_due:
                deletes.look_for_expired()
                table_due = now + _TABLE_SECONDS
            if term:
                _sweep(runtime, replica, term, expiry, started, now)
        except TryAgainError as error:
            log.warning("could not delete the ledger's expired entries: %s; trying again later", error)


def _wait_for_changelog(runtime: Runtime, replica: Replica) -> None:
    """Until the local copies have all that it says now, since what looks deleted may have come back."""
    ends = runtime.clients.ends(runtime.settings.topics.changelog)
    while partitions_behind(runtime, replica, ends):
        runtime.health.sleep(0.5)
    replica.catch_up()


def _sweep(
    runtime: Runtime, replica: Replica, term: Term, expiry: Expiry, started: float, now: float
) -> None:
    def deliver(records: list[Pair]) -> None:
        term.write(pairs_to_send(runtime.settings.topics.ledger, records))

    if replica.ledger.retention_since is None:
        deliver([(RETENTION_KEY, encode(Retention(int(started * 1000))))])
        replica.ledger_follower.catch_up(runtime.health)
    caught_up = time.monotonic()
    for looked_at in chunked(expiry.sweep(now * 1000, replica.table.coverage.gap), _ENTRIES_AT_ONCE):
        expired = [each for each in looked_at if each]
        deliver([(each.key, None) for each in expired])
        for each in expired:
            runtime.metrics.ledger_expired.labels(each.cause).inc()
        # So that the next are judged as they are now. To wait after each handful would halve the pace.
        if time.monotonic() - caught_up > _FRESH_SECONDS:
            replica.ledger_follower.catch_up_to_open_transaction(runtime.health)
            caught_up = time.monotonic()
