"""The CPU time of healing two nights, with no broker: `python -m benchmarks.cache [RECORDS]`.

The sides take each slice of records in turn, so that other work on the machine slows them all alike.
"""

import logging
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from more_itertools import sliced

from benchmarks import workload
from benchmarks.aspects import HEAL, InputRecord
from benchmarks.timing import check, settle, show
from benchmarks.workload import Proposal, Workload, is_right
from streamheal.catalog import Table
from streamheal.heal import Healer
from streamheal.ledger.journal import Journal
from streamheal.ledger.ledger import Ledger
from streamheal.metrics import Metrics
from streamheal.relay.lookahead import SLICE
from streamheal.relay.proposals import ProposalHealer
from streamheal.settings import Settings
from streamheal.wire.framings import codec_for
from tests.support import avro
from tests.support.registry import BuiltInRegistry


class _Side:
    """The relay's healer, with its table and its ledger in memory."""

    def __init__(self, given: Workload, settings: Settings) -> None:
        table, self._ledger = Table(assume_complete=True), Ledger()
        table.apply(workload.catalog_facts(given.catalog.items()))
        healer, codec = Healer(table, settings.heal, merges=self._ledger), codec_for(settings)
        healer.marks = True
        codec.layout(avro.PROPOSAL)
        journal = Journal(self._ledger, healer, repair=settings.runs_repair, shadow=False)
        self._relay = ProposalHealer(settings, healer, journal, None, codec, Metrics())

    def seconds(self, proposals: Sequence[Proposal]) -> float:
        records = [InputRecord(each.value) for each in proposals]
        started = time.process_time()
        batch = self._relay.heal(records)
        self._relay.count([batch])
        self._ledger.apply((each.key, each.value) for each in batch.ledger)
        seconds = time.process_time() - started
        outputs = [batch.healed.get(index, value) for index, value in enumerate(batch.values)]
        check(len(outputs) == len(proposals) and all(map(is_right, proposals, outputs)), "streamheal")
        return seconds


def cache(repeats: int, folder: Path | None, records: int = 200_000) -> None:
    """Healing alone, on a night with no repeats and on a night that repeats it"""
    given, plan = workload.mixed(records), {**HEAL, **workload.large_plan()}
    with BuiltInRegistry() as registry:
        kafka = {"schema_registry_url": registry.url}
        sides = {
            f"{name}, {megabytes} MB of cache": _Side(
                given,
                Settings.model_validate(
                    {"kafka": kafka, "heal": heal, "relay": {"cache_megabytes": megabytes}}
                ),
            )
            for name, heal in (("defaults", HEAL), ("large plan", plan))
            for megabytes in (0, 128)
        }
        for night in (1, 2):
            proposals, seconds = list(workload.on_night(given.proposals, night)), Counter[str]()
            settle()
            for some in sliced(proposals, SLICE):
                seconds.update({name: side.seconds(some) for name, side in sides.items()})
            for name in sides:
                show(f"night {night}, {name}", f"{seconds[name] / records * 1e6:.1f} µs a record")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    cache(1, None, *map(int, sys.argv[1:]))
