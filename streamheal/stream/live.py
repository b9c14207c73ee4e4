"""The table of a running replica: followed, fed from the changelog, and caught up before anyone uses it."""

import logging

from streamheal.heal import Healer
from streamheal.stream.materializer import Materializer
from streamheal.stream.proposals import ProposalHealer
from streamheal.stream.replica import follow_catalog
from streamheal.stream.runtime import Runtime

log = logging.getLogger(__name__)


class LiveCatalog:
    def __init__(self, runtime: Runtime) -> None:
        """Blocks until the table has caught up with the changelog as it stands now."""
        self._runtime = runtime
        settings, clients, health = runtime.settings, runtime.clients, runtime.health
        changelog = settings.topics.changelog
        group = f"{settings.kafka.group}-catalog"
        ends = health.insist(
            lambda: {n: clients.watermarks(changelog, n)[1] for n in clients.partitions(changelog)}
        )
        store = runtime.state.store("catalog")
        self.table, self.follower = health.insist(
            lambda: follow_catalog(settings, clients, store, health, runtime.workers)
        )
        self._report()
        self._read_to_end()
        # Offsets carry the catalog topic's origin, so a new topic is filled from the changelog's start.
        step = Materializer(settings.topics, clients, self.table, runtime.metrics)
        self.materializer = runtime.loop(
            "materializer", step, changelog, group=group, tag=self.follower.origin
        )
        while behind := health.insist(lambda: self._behind(group, ends)):
            health.waiting_for = f"reading {changelog}: {behind} partitions to go"
            health.sleep(0.05)
        self._read_to_end()
        log.info("the table has caught up: %d datasets", self.table.size)

    def healer(self, *, in_flight: bool = True) -> Healer:
        """A healer for one thread."""
        return Healer(self.table, self._runtime.settings.heal, in_flight=in_flight)

    def proposal_healer(self) -> ProposalHealer:
        """What a relay needs, for one thread."""
        return ProposalHealer(self.healer(), self._runtime.registry, self._runtime.metrics)

    def _read_to_end(self) -> None:
        health = self._runtime.health
        health.waiting_for = f"reading {self.follower.topic}"
        health.insist(lambda: self.follower.catch_up(health))

    def _behind(self, group: str, ends: dict[int, int]) -> int:
        committed = self._runtime.clients.committed(
            group, self._runtime.settings.topics.changelog, list(ends)
        )
        return sum(
            each.metadata != self.follower.origin or each.offset < ends[each.partition] for each in committed
        )

    def _report(self) -> None:
        metrics = self._runtime.metrics
        metrics.table_size.set_function(lambda: self.table.size)
        metrics.table_synced.set_function(lambda: self.follower.synced)
        metrics.table_complete.set_function(lambda: self.table.coverage.whole)
