"""The faults of test_faults.py in AWS Glue's framing, with repair at work beside the relay.

They take minutes, so they run only with STREAMHEAL_TEST_GLUE=all.
"""

import os
from contextlib import closing

import pytest

from tests.faults.ordeal import BROKEN, REAL, Ordeal
from tests.faults.test_faults import FAILOVERS, OF_REPLICAS, OF_THE_REST, crashable, endure
from tests.support.aws import GLUE, to_glue
from tests.support.brokers import Broker
from tests.support.metadata import ds, lineage, upstreams_of
from tests.support.world import World, eventually

CASES = [(1, "at_least_once"), (1, "exactly_once"), (3, "at_least_once"), (3, "exactly_once")]
STORED_PER_BURST = 10


class GlueOrdeal(Ordeal):
    """With each burst, DataHub also stores some broken lineage that did not pass the relay."""

    def __init__(self, world, kafka, gms, delivery):
        self.stored = []
        gms.model.on_event = self._announce
        self.world = world
        super().__init__(world, kafka, gms, 4000, delivery=delivery, glue=GLUE)

    def start(self, name, command=None):
        self.settings["repair"] = {"enabled": True, "via": "rest", "max_backoff_seconds": 2}
        return super().start(name, command)

    def record(self, number, healed=True):
        key, value = super().record(number, healed)
        return key, to_glue(value)

    def feed(self):
        for _ in range(STORED_PER_BURST):
            self.stored.append(ds(f"tableau:w{len(self.stored)}"))
            self.gms.model.write(self.stored[-1], "upstreamLineage", lineage(BROKEN))
        super().feed()

    def unrepaired(self):
        with self.gms.model.lock:
            aspects = {urn: self.gms.model.aspect(urn, "upstreamLineage") for urn in self.stored}
        return [urn for urn, aspect in aspects.items() if upstreams_of(aspect) != [REAL]]

    def _announce(self, urn, record, timestamp):
        event = to_glue(record, compressed=len(self.stored) % 2 == 1)
        self.world.send(event, urn, "changelog", timestamp=timestamp)


@pytest.mark.timeout(900)
@pytest.mark.skipif(
    not os.environ.get("STREAMHEAL_TEST_GLUE"), reason="takes minutes: set STREAMHEAL_TEST_GLUE"
)
@pytest.mark.parametrize(("brokers", "delivery"), CASES)
def test_no_fault_loses_or_reorders_a_record_or_leaves_lineage_unrepaired(
    glue_registry, gms, tmp_path, brokers, delivery
):
    faults = [*OF_REPLICAS, *OF_THE_REST, Ordeal.broker_crash] if brokers == 1 else FAILOVERS
    with (
        crashable(tmp_path / "kafka", brokers) as kafka,
        closing(World(Broker(kafka.bootstrap), glue_registry, tmp_path, partitions=4)) as world,
        closing(GlueOrdeal(world, kafka, gms, delivery)) as ordeal,
    ):
        endure(ordeal, delivery, faults)
        assert len(ordeal.stored) >= STORED_PER_BURST * len(faults)
        eventually(lambda: not ordeal.unrepaired(), 120)
