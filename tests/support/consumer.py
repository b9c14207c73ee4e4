"""Reads proposals as DataHub's consumer does: in its group, from the latest offset where it has none."""

import time
from contextlib import closing, contextmanager

from confluent_kafka import Consumer

from tests.support import avro
from tests.support.world import PATIENCE, eventually


class DataHubConsumer:
    """`applied` holds the `n` of each aspect that it has read."""

    def __init__(self, world):
        self.group = f"{world.group}-datahub"
        self.settings = {"datahub": {"consumer_group": self.group}}
        self.applied = []
        self._world = world

    @contextmanager
    def running(self, role, reset="latest"):
        """A member of the group that has its partitions, and reads none of them."""
        config = {"group.id": self.group, "enable.auto.commit": False, "auto.offset.reset": reset}
        with closing(Consumer({**self._world.client, **config, "fetch.wait.max.ms": 20})) as consumer:

            def assigned(_, partitions):
                consumer.assign(partitions)
                consumer.pause(partitions)

            consumer.subscribe([self._world.topics[role]], on_assign=assigned)
            eventually(lambda: consumer.poll(0.05) is None and consumer.assignment())
            yield consumer

    def apply(self, role, until, reset="latest"):
        """Reads until it has applied so many in all, commits, and leaves the group."""
        deadline = time.monotonic() + PATIENCE
        with self.running(role, reset) as consumer:
            consumer.resume(consumer.assignment())
            while len(self.applied) < until:
                assert time.monotonic() < deadline, f"applied {len(self.applied)} of {until}"
                batch = consumer.consume(until - len(self.applied), 0.1)
                self.applied += [avro.aspect_of(message.value())["n"] for message in batch]
            consumer.commit(asynchronous=False)
