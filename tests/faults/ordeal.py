"""Feeds numbered records through a group of replicas, with a fault in the middle of each burst."""

import json
import signal
import time
from contextlib import closing
from functools import cache

from confluent_kafka import Consumer, TopicPartition

from tests.faults.verifier import committed_records, judge
from tests.support import avro
from tests.support.metadata import ds, lineage
from tests.support.world import eventually

KEYS = 97
REAL, BROKEN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T")
FAULTS = ("kill", "terminate", "join", "leave", "broker_crash", "registry_outage", "gms_outage")
_BLANK = b"#000000000#"


@cache
def _template(key, kind, healed):
    entity = ds(f"looker:v{key}")
    reference = (REAL if healed else BROKEN) if kind == 0 else ds("mysql:Only.GMS.Knows")
    name, aspect = ("upstreamLineage", lineage(reference)) if kind < 2 else ("globalTags", {"tags": []})
    text = json.dumps(aspect, separators=(",", ":")).encode()
    return entity.encode(), avro.record(entity, name, text, systemMetadata={"runId": _BLANK.decode()})


class Ordeal:
    def __init__(self, world, kafka, gms, delivery, burst):
        self.world, self.kafka, self.gms, self.burst = world, kafka, gms, burst
        self.settings = {
            "kafka": {
                "delivery": delivery,
                "batch_size": max(50, burst // 40),
                "client": {"transaction.timeout.ms": 15_000},
            },
            "datahub": {"server": gms.url},
            "heal": {"upstream_platforms": [{"platform": "snowflake"}], "stamp_match_type": False},
        }
        self.replicas = {}
        self.sent = 0
        self.mid_batch = 0
        gms.model.ingest(REAL)
        world.create("output", 3)
        first = self.start("first").ready()
        eventually(lambda: first.metric("table_complete"))

    def record(self, number, healed=True):
        """Each burst has a schema id of its own, so that the registry is needed all along."""
        key, value = _template(number % KEYS, number % 10, healed)
        return key, b"\0" + (100 + number // self.burst).to_bytes(4) + value[5:].replace(
            _BLANK, b"#%09d#" % number
        )

    def start(self, name, command=None):
        self.replicas[name] = self.world.start(
            command, **self.settings, state_dir=str(self.world.folder / name)
        )
        return self.replicas[name]

    def feed(self):
        self.world.registry.schemas[100 + self.sent // self.burst] = avro.SCHEMAS[avro.PROPOSAL]
        pairs = [self.record(number, healed=False) for number in range(self.sent, self.sent + self.burst)]
        self.sent += self.burst
        # The replicas are held for a moment, so that the fault finds them with the whole burst to do.
        self._signal(signal.SIGSTOP)
        try:
            self.world.send_all(pairs)
        finally:
            self._signal(signal.SIGCONT)

    def get_busy(self):
        with closing(Consumer({**self.world.client, "group.id": "probe"})) as probe:

            def written():
                topic = self.world.topics["output"]
                return sum(
                    probe.get_watermark_offsets(TopicPartition(topic, n), timeout=30)[1] for n in range(3)
                )

            before = written()
            self.feed()
            deadline = time.monotonic() + 60
            while written() == before:
                assert time.monotonic() < deadline, "nothing is being relayed"

    def strike(self, fault, rng):
        name = rng.choice(sorted(self.replicas))
        if fault == "leave" and len(self.replicas) == 1:
            self.start(f"replica-{self.sent}").ready()
        if fault in ("registry_outage", "gms_outage"):
            return self._outage(self.world.registry if fault == "registry_outage" else self.gms, rng)
        if fault == "join":
            self.start(f"replica-{self.sent}").ready()
        self.get_busy()
        if fault == "kill":
            self.replicas[name].kill()
            self.mid_batch += self.world.committed() < self.sent
            self.start(name).ready()
        elif fault in ("terminate", "leave"):
            assert self.replicas.pop(name).stop() == 0
            if fault == "terminate":
                self.start(name).ready()
        elif fault == "broker_crash":
            self.kafka.crash()
            time.sleep(1)
            assert {replica.status("/healthz") for replica in self.replicas.values()} == {200}
            self.kafka.restart()
        return None

    def wait(self):
        def done():
            for name, replica in list(self.replicas.items()):
                if replica.process.poll() is not None:  # as its supervisor would
                    assert "fenced" in replica.log, replica.log
                    self.start(name)
            return self.world.committed() >= self.sent

        eventually(done, 180)

    def verdict(self):
        records = committed_records(self.world.client, self.world.topics["output"], range(3))
        return judge(records, self.sent, self.record)

    def _outage(self, server, rng):
        how = rng.choice([(503, {}), "hang up"])
        server.fault = lambda call: how
        self.feed()
        time.sleep(1.5)
        assert {replica.status("/healthz") for replica in self.replicas.values()} == {200}
        server.fault = lambda call: None

    def _signal(self, number):
        for replica in self.replicas.values():
            replica.process.send_signal(number)
