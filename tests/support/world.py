"""One test's own topics and registry on a broker, and the service as a child process."""

import os
import subprocess
import sys
import time
import uuid
from contextlib import closing, suppress

import requests
import yaml
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from datahub.emitter.kafka_emitter import DatahubKafkaEmitter, KafkaEmitterConfig
from prometheus_client.parser import text_string_to_metric_families

from scripts.local_kafka import free_port
from streamheal.settings import Settings
from tests.support import avro
from tests.support.metadata import schema

DATAHUB_LIMIT = {"max.message.bytes": "5242880"}
PATIENCE = 60


def eventually(check, seconds=PATIENCE):
    """The first true result of `check`. It asks ever less often, so as not to slow what it waits for."""
    started = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - started
        assert waited < seconds, f"still not true after {seconds} s"
        time.sleep(min(0.03 + waited / 10, 0.3))
    return result


def merged(base, override):
    both = lambda key: isinstance(base.get(key), dict) and isinstance(override[key], dict)  # noqa: E731
    return {
        **base,
        **{key: merged(base[key], override[key]) if both(key) else override[key] for key in override},
    }


class Service:
    """`streamheal run`, or another `command` that takes --config and serves the same routes."""

    def __init__(self, config, port, command=None):
        self.config = config
        self.url = f"http://127.0.0.1:{port}"
        self._log = config.with_suffix(".log")
        command = command or [sys.executable, "-m", "streamheal", "run"]
        with self._log.open("w") as log:
            arguments, env = [*command, "--config", str(config)], {**os.environ, "PYTHONFAULTHANDLER": "1"}
            self.process = subprocess.Popen(arguments, stdout=log, stderr=log, env=env)

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        return requests.get(self.url + path, timeout=10)

    def status(self, path):
        with suppress(requests.ConnectionError):
            return self.get(path).status_code

    def ready(self):
        def check():
            assert self.process.poll() is None, self.log
            return self.status("/readyz") == 200

        eventually(check)
        return self

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        lines = self.get("/metrics").text.splitlines(keepends=True)
        text = "".join(line for line in lines if line.startswith(f"streamheal_{name}"))
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == f"streamheal_{name}" and labels.items() <= s.labels.items()
        )

    def stop(self):
        self.process.terminate()
        return self.exit_code()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def exit_code(self):
        return self.process.wait(PATIENCE)


class World:
    def __init__(self, broker, registry, folder, partitions=2):
        self.broker, self.registry, self.folder = broker, registry, folder
        self.group = f"test-{uuid.uuid4().hex[:10]}"
        self.topics = {role: f"{self.group}-{role}" for role in ("input", "output", "changelog")}
        self.topics |= {role: f"{self.group}-{role}" for role in ("catalog", "ledger", "audit")}
        self.client = {"bootstrap.servers": broker.bootstrap, "log_level": 0}
        self.admin = AdminClient(self.client)
        self.producer = Producer({**self.client, "message.max.bytes": 1 << 24, "enable.idempotence": True})
        self.services = []
        self.create("input", partitions)
        self.create("changelog", partitions)
        registry.topics[self.topics["input"]] = avro.PROPOSAL

    def close(self):
        for service in self.services:
            service.kill()
        for service in self.services[-10:]:
            print(f"--- {service.config.name}\n{service.log[-6000:]}")

    def delete_topics(self):
        """Every client lists all topics, so those that are left would slow each later test."""
        own = [
            name for name in self.admin.list_topics(timeout=PATIENCE).topics if name.startswith(self.group)
        ]
        for deletion in self.admin.delete_topics(own).values() if own else ():
            deletion.result()

    def create(self, role, partitions=1, config=DATAHUB_LIMIT):
        name = self.topics.setdefault(role, f"{self.group}-{role}")
        if self.broker.why_mock:
            self.admin.list_topics(name, timeout=PATIENCE)
            return name

        def created():  # a broker that has just started, or just deleted the topic, refuses for a moment
            self.admin.list_topics(timeout=PATIENCE)  # or it may wait for a controller that it never asks for
            topic = NewTopic(name, partitions, config=config)
            error = self.admin.create_topics([topic], request_timeout=5)[name].exception()
            return not error or self.partitions(role)  # a request that timed out may still have worked

        eventually(created)
        eventually(lambda: self.partitions(role))
        return name

    def partitions(self, role):
        topic = self.admin.list_topics(timeout=PATIENCE).topics.get(self.topics[role])
        ready = topic and all(partition.leader >= 0 for partition in topic.partitions.values())
        return sorted(topic.partitions) if ready else []

    def raw_settings(self, **overrides):
        base = {
            "kafka": {
                "bootstrap": self.broker.bootstrap,
                "schema_registry_url": self.registry.url,
                "group": self.group,
                "client": {"session.timeout.ms": 4000, "heartbeat.interval.ms": 300},
            },
            "topics": dict(self.topics),
            "state_dir": str(self.folder / "state"),
            "http": {"port": free_port()},
        }
        return merged(base, overrides)

    def settings(self, **overrides):
        return Settings.model_validate(self.raw_settings(**overrides))

    def config(self, **overrides):
        path = self.folder / f"{uuid.uuid4().hex[:6]}.yaml"
        path.write_text(yaml.safe_dump(self.raw_settings(**overrides)))
        return path

    def start(self, command=None, **overrides):
        """Call `.ready()` on the result to wait for it."""
        config = self.config(**overrides)
        self.services.append(Service(config, yaml.safe_load(config.read_text())["http"]["port"], command))
        return self.services[-1]

    def emitter(self, registry_url=None, role="input"):
        connection = {
            "bootstrap": self.broker.bootstrap,
            "schema_registry_url": registry_url or self.registry.url,
            "producer_config": {"log_level": 0},  # it outlives the broker
        }
        routes = {"MetadataChangeProposal": self.topics[role]}
        return DatahubKafkaEmitter(KafkaEmitterConfig(connection=connection, topic_routes=routes))

    def send(self, value, key=None, role="input", **options):
        self.send_all([(key, value)], role, **options)

    def send_all(self, pairs, role="input", **options):
        failures = []
        for key, value in pairs:
            while len(self.producer) > 50_000:
                self.producer.poll(0.05)
            report = lambda error, _: error and failures.append(error)  # noqa: E731
            self.producer.produce(self.topics[role], value, key, on_delivery=report, **options)
        assert self.producer.flush(PATIENCE) == 0
        assert not failures

    def propose(self, urn, name, aspect, change_type="UPSERT", **fields):
        value = avro.record(urn, name, aspect, change_type, **fields)
        self.send(value, urn)
        return value

    def happen(self, urn, name="datasetProperties", aspect=None, change_type="UPSERT", timestamp=0, **fields):
        """Writes one changelog event."""
        aspect = {} if aspect is None and change_type != "DELETE" else aspect
        value = avro.record(urn, name, aspect, change_type, schema_id=avro.CHANGELOG, **fields)
        self.send(value, urn, "changelog", timestamp=timestamp)

    def ingest(self, urn, *columns):
        self.happen(urn, "schemaMetadata", schema(*columns))

    def read(self, role="output", at_least=0):
        """The whole topic, once it has that many committed records."""
        partitions = eventually(lambda: self.partitions(role))
        config = {**self.client, "group.id": "reader", "enable.partition.eof": True, "fetch.wait.max.ms": 20}
        messages, finished = [], set()
        deadline = time.monotonic() + PATIENCE
        with closing(
            Consumer({**config, "enable.auto.commit": False, "fetch.queue.backoff.ms": 10})
        ) as reader:
            reader.assign(
                [TopicPartition(self.topics[role], number, OFFSET_BEGINNING) for number in partitions]
            )
            while len(finished) < len(partitions) or len(messages) < at_least:
                assert time.monotonic() < deadline, f"{role} has {len(messages)} of {at_least} records"
                for message in reader.consume(10_000, 0.03):
                    if message.error() is None:
                        messages.append(message)
                        finished.discard(message.partition())
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        finished.add(message.partition())
        return messages

    def committed(self, role="input", group=None):
        """The sum of a group's offsets."""
        with closing(Consumer({**self.client, "group.id": group or self.group})) as consumer:
            partitions = [TopicPartition(self.topics[role], number) for number in self.partitions(role)]
            return sum(max(0, each.offset) for each in consumer.committed(partitions, timeout=PATIENCE))

    def expire(self, role):
        """Drops all of a topic's records, as retention would."""
        ends = [TopicPartition(self.topics[role], number, -1) for number in self.partitions(role)]
        for result in self.admin.delete_records(ends).values():
            result.result()

    def delete(self, role):
        self.admin.delete_topics([self.topics[role]])[self.topics[role]].result()
        eventually(lambda: not self.partitions(role))
