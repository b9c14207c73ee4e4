"""The table and the ledger of a running replica: followed, and caught up before anyone uses them."""

import logging
from dataclasses import dataclass, field
from typing import Literal

from streamheal.catalog import Table
from streamheal.errors import TryAgainError
from streamheal.gms.client import Gms
from streamheal.gms.datasets import slices
from streamheal.gms.lookup import Lookup
from streamheal.heal import Healer
from streamheal.heal.healer import Ask
from streamheal.kafka.follower import Follower
from streamheal.ledger.ledger import Ledger
from streamheal.logs import Throttle
from streamheal.runtime.following import follow_catalog, follow_ledger
from streamheal.runtime.runtime import Runtime

log = logging.getLogger(__name__)


@dataclass
class Replica:
    """This process's copies of the table and the ledger, kept current by followers. It makes the healers."""

    _runtime: Runtime
    table: Table
    follower: Follower
    ledger: Ledger
    ledger_follower: Follower
    repairs: bool = False
    """Whether repair runs: as the settings ask, or to take back the merges of earlier settings."""
    _has_match_type: bool = False
    _healers: list[Healer] = field(default_factory=list)
    _throttle: Throttle = field(default_factory=lambda: Throttle(log))

    def catch_up(self) -> None:
        """Blocks until both local copies have all that their topics have now."""
        self.follower.catch_up(self._runtime.health)
        self.ledger_follower.catch_up(self._runtime.health)

    def check_match_type(self) -> bool:
        """Under `stamp_match_type: auto`, asks GMS whether it has the field. False if it does not answer."""
        settings = self._runtime.settings
        if settings.heal.stamp_match_type != "auto" or not settings.datahub.server:
            return True
        quick = settings.datahub.model_copy(update={"timeout_seconds": settings.datahub.lookup_seconds})
        try:
            self._has_match_type = Gms(quick, retries=0).has_match_type()
        except TryAgainError as error:
            self._throttle.warn("version", "cannot tell whether matchType is safe to stamp: %s", error)
            return False
        for healer in self._healers:
            healer.stamp = self._has_match_type
        return True

    def healer(self, *, ask: Ask | Literal["gms"] | None = "gms", in_flight: bool = True) -> Healer:
        """A healer for one thread. Unless given another `ask`, or None, it has a `lookup()` of its own."""
        settings = self._runtime.settings
        ask = self.lookup() if ask == "gms" else ask
        healer = Healer(
            self.table,
            settings.heal,
            ask=ask,
            in_flight=in_flight,
            merges=self.ledger,
        )
        healer.stamp |= self._has_match_type
        healer.marks = True
        self._healers.append(healer)
        return healer

    def lookup(self) -> Lookup | None:
        """Asks GMS about names, for one thread. None without `datahub.server`."""
        datahub, lookups = self._runtime.settings.datahub, self._runtime.metrics.lookups
        if not datahub.server:
            return None
        return Lookup(datahub, self.table, lambda result, n: lookups.labels(result).inc(n))

    def wait_until_current(self) -> None:
        """As `catch_up`, at the start: it outlasts an outage, and /readyz says what it waits for.

        It waits for no transaction, since only the loops that start later can abort that of a dead replica.
        """
        health = self._runtime.health
        health.waiting_for = f"reading {self.follower.topic} and {self.ledger_follower.topic}"
        health.keep_trying(lambda: self.follower.catch_up(health))
        health.keep_trying(lambda: self.ledger_follower.catch_up_to_open_transaction(health))


def open_replica(runtime: Runtime) -> Replica:
    """Starts to follow the catalog and ledger topics, and blocks until both are read to their ends."""
    settings, clients, health, workers = runtime.settings, runtime.clients, runtime.health, runtime.workers
    table_store, ledger_store = runtime.state.store("catalog"), runtime.state.store("ledger")
    table, follower = health.keep_trying(
        lambda: follow_catalog(settings, clients, table_store, health, workers)
    )
    # A relay that read an aborted entry would not redirect a remove a second time. Repair mends that, and
    # needs each entry as early as DataHub can apply its write.
    committed_only = not settings.runs_repair
    ledger, ledger_follower = health.keep_trying(
        lambda: follow_ledger(settings, clients, ledger_store, health, workers, committed_only=committed_only)
    )
    metrics, parts = runtime.metrics, slices(settings.heal)
    metrics.table_size.set_function(lambda: table.size)
    metrics.table_synced.set_function(lambda: follower.synced)
    metrics.table_complete.set_function(
        lambda: (
            not table.behind
            and (table.coverage.whole or all(part in table.coverage.snapshots for part in parts))
        )
    )
    metrics.repair_waiting.set_function(lambda: ledger.waiting)
    replica = Replica(runtime, table, follower, ledger, ledger_follower)
    replica.wait_until_current()
    replica.repairs = settings.runs_repair or (ledger.has_merges and settings.can_repair)
    replica.check_match_type()
    return replica
