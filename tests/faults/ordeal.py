"""Feeds numbered records through a group of replicas, with a fault in the middle of each burst."""

import json
import signal
import time
from contextlib import contextmanager, suppress
from functools import lru_cache

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from tests.faults import cluster
from tests.faults.verifier import judge, read_records
from tests.support import avro
from tests.support.metadata import ds, lineage
from tests.support.world import PATIENCE, eventually

KEYS = 97
MOST_REPLICAS = 3
REAL, BROKEN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T")
_BLANK = "#000000000#"
_ENTITY = "looker:v0000_00"


@lru_cache
def _shape(kind, healed):
    reference = (REAL if healed else BROKEN) if kind == 0 else ds("mysql:Only.GMS.Knows")
    name, aspect = ("upstreamLineage", lineage(reference)) if kind < 2 else ("globalTags", {"tags": []})
    if kind == 0 and healed:
        aspect["upstreams"][0]["properties"] = {"originalUrn": BROKEN}
    text = json.dumps(aspect, separators=(",", ":")).encode()
    return avro.record(ds(_ENTITY), name, text, systemMetadata={"runId": _BLANK})[5:]


@lru_cache(maxsize=200_000)
def _template(burst, key, kind, healed):
    """Each burst has keys of its own, so that no later one hides a stale record.

    It has a schema id of its own too, so that the registry is needed all along.
    """
    entity = f"looker:v{burst:04}_{key:02}"
    value = (
        b"\0" + (100 + burst).to_bytes(4) + _shape(kind, healed).replace(_ENTITY.encode(), entity.encode())
    )
    return ds(entity).encode(), *value.split(_BLANK.encode())


class Ordeal:
    """The replicas, their supervisor and the producer. Each fault is a method, and takes a random source."""

    def __init__(self, world, kafka, gms, burst, session_seconds=4, **kafka_settings):
        self.world, self.kafka, self.gms, self.burst = world, kafka, gms, burst
        client = {"session.timeout.ms": int(session_seconds * 1000), "heartbeat.interval.ms": 200}
        self.settings = {
            "kafka": {"batch_size": min(5000, max(50, burst // 40)), "client": client, **kafka_settings},
            "datahub": {"server": gms.url, "lookup_seconds": 0.5},
            "heal": {"upstream_platforms": [{"platform": "snowflake"}], "stamp_match_type": False},
        }
        self.replicas = {}
        self.sent = 0
        self.mid_burst = 0
        """How many kills and pauses left work for another to finish."""
        self._failures = []
        self._held = []
        self._producer = Producer(
            {
                **world.client,
                "enable.idempotence": True,
                "compression.type": "lz4",
                "linger.ms": 100,
                "queue.buffering.max.messages": 0,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._failures.append(error),
            }
        )
        self._probe = Consumer(
            {**world.client, "group.id": world.group, "isolation.level": "read_uncommitted"}
        )
        gms.model.ingest(REAL)
        world.create("output", 3)
        self._await_table(self.start("first"))

    def close(self):
        self._probe.close()

    def record(self, number, healed=True):
        key, before, after = _template(number // self.burst, number % KEYS, min(number % 10, 2), healed)
        return key, b"%s#%09d#%s" % (before, number, after)

    def start(self, name, command=None):
        state = str(self.world.folder / name)
        self.replicas[name] = self.world.start(command, **self.settings, state_dir=state)
        return self.replicas[name]

    def feed(self):
        self.world.registry.schemas[100 + self.sent // self.burst] = avro.SCHEMAS[avro.PROPOSAL]
        pairs = [self.record(number, healed=False) for number in range(self.sent, self.sent + self.burst)]
        self.sent += self.burst
        # The replicas are held for a moment, so that the fault finds them with the whole burst to do.
        with self._holding(self.replicas.values()):
            for key, value in pairs:
                self._producer.produce(self.world.topics["input"], value, key)
            assert self._producer.flush(PATIENCE) == 0
        assert not self._failures

    def wait(self):
        """Until the burst is through. A replica that has ended by itself fails the test."""

        def done():
            for replica in self.replicas.values():
                assert replica.process.poll() is None, f"exit {replica.process.returncode}: {replica.log}"
            return self._committed() >= self.sent

        eventually(done, 180)

    def verdict(self, isolation="read_committed"):
        records = read_records(self.world.client, self.world.topics["output"], range(3), isolation)
        return judge(records, self.sent, self.record)

    def kill(self, rng):
        name = rng.choice(sorted(self.replicas))
        self._get_busy()
        self.replicas[name].kill()
        self.mid_burst += self._committed() < self.sent
        self.start(name).ready()

    def terminate(self, rng):
        name = rng.choice(sorted(self.replicas))
        self._get_busy()
        assert self.replicas[name].stop() == 0
        self.start(name).ready()

    def join(self, rng):
        if len(self.replicas) == MOST_REPLICAS:
            assert self.replicas.pop(rng.choice(sorted(self.replicas))).stop() == 0
        self._add_replica()
        self._get_busy()

    def leave(self, rng):
        self._have_two()
        self._get_busy()
        assert self.replicas.pop(rng.choice(sorted(self.replicas))).stop() == 0

    def pause(self, rng):
        """One replica sleeps in the middle of its work, until the others have finished the burst."""
        self._have_two()
        sleeper = self.replicas[rng.choice(sorted(self.replicas))]
        with self._holding(each for each in self.replicas.values() if each is not sleeper):
            self._get_busy()
            time.sleep(rng.uniform(0, 0.01))
            sleeper.process.send_signal(signal.SIGSTOP)
        self.mid_burst += self._committed() < self.sent
        eventually(lambda: cluster.members(self.world) == len(self.replicas) - 1)
        self.wait()
        sleeper.process.send_signal(signal.SIGCONT)
        self._await_group()

    def topic_deleted(self, rng):
        """Each replica must end and say why, and its restart makes the topic again."""
        role = rng.choice(["catalog", "ledger", "audit"])
        topic = self.world.topics[role]
        # A healed record cannot be foretold while the table is empty.
        if role != "catalog":
            self._get_busy()
        self.world.admin.delete_topics([topic])[topic].result()
        for replica in self.replicas.values():
            assert replica.exit_code() == 1 and f"{topic} was deleted" in replica.log, replica.log
        for replica in [self.start(name) for name in list(self.replicas)]:
            self._await_table(replica)
        if role == "catalog":
            self._get_busy()

    def registry_outage(self, rng):
        self._outage(self.world.registry, rng)

    def gms_outage(self, rng):
        self._outage(self.gms, rng)

    def broker_crash(self, rng):
        """Of the only broker."""
        self._get_busy()
        self.kafka.crash()
        time.sleep(1)
        self._assert_alive()
        self.kafka.restart()

    def leader_crash(self, rng):
        self._fail_over(cluster.leader, rng)

    def group_coordinator_crash(self, rng):
        self._fail_over(cluster.group_coordinator, rng)

    def transaction_coordinator_crash(self, rng):
        self._fail_over(cluster.transaction_coordinator, rng)

    def _fail_over(self, find, rng):
        """The other two brokers must carry the burst before the third comes back."""
        eventually(lambda: cluster.in_sync(self.world), 180)
        self._await_group()
        node = find(self.world, rng)
        self._get_busy()
        self.kafka.crash(node)
        self.wait()
        self._assert_alive()
        self.kafka.restart()

    def _outage(self, server, rng):
        how = rng.choice([(503, {}), "hang up"])
        server.fault = lambda call: how
        self.feed()
        time.sleep(1.5)
        self._assert_alive()
        server.fault = lambda call: None

    def _get_busy(self):
        """Feeds a burst, and returns as soon as the first of it comes out."""

        def written():
            with suppress(KafkaException):
                return sum(self._probe.get_watermark_offsets(each, timeout=1)[1] for each in partitions) + 1
            self._probe.list_topics(timeout=PATIENCE)  # a leader has changed
            return 0

        partitions = [TopicPartition(self.world.topics["output"], n) for n in range(3)]
        before = eventually(written)
        self.feed()
        deadline = time.monotonic() + PATIENCE
        while written() <= before + 3:  # the last burst's transaction may yet leave its markers
            assert time.monotonic() < deadline, "nothing is being relayed"
            time.sleep(0.002)

    def _committed(self):
        partitions = [TopicPartition(self.world.topics["input"], n) for n in range(4)]
        with suppress(KafkaException):  # the coordinator is away
            return sum(max(0, each.offset) for each in self._probe.committed(partitions, timeout=2))
        return 0

    def _add_replica(self):
        """On a state folder that another has left, if there is one."""
        self.start(next(name for name in ("first", "second", "third") if name not in self.replicas)).ready()

    def _have_two(self):
        if len(self.replicas) == 1:
            self._add_replica()
        self._await_group()

    def _await_group(self):
        eventually(lambda: cluster.members(self.world) == len(self.replicas))

    def _await_table(self, replica):
        replica.ready()
        eventually(lambda: replica.metric("table_complete"))

    def _assert_alive(self):
        assert {replica.status("/healthz") for replica in self.replicas.values()} == {200}

    @contextmanager
    def _holding(self, replicas):
        held = [replica for replica in replicas if replica not in self._held]
        self._held = [*self._held, *held]
        for replica in held:
            replica.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._held = [replica for replica in self._held if replica not in held]
            for replica in held:
                replica.process.send_signal(signal.SIGCONT)
