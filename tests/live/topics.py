"""A live DataHub's Kafka topics, read and written with the schemas that its own registry serves."""

import io
import json
import threading
from contextlib import closing

import fastavro
from confluent_kafka import Consumer, TopicPartition

from tests.support.world import PATIENCE

PROPOSALS = "MetadataChangeProposal_v1"
FAILED_PROPOSALS = "FailedMetadataChangeProposal_v1"
CHANGELOG = "MetadataChangeLog_Versioned_v1"
INDEXER = "generic-mae-consumer-job-client"
REGISTRY = "/schema-registry/api/"


class RegistryCodec:
    """Avro in Confluent's framing, by GMS's built-in schema registry."""

    def __init__(self, api):
        self._api, self._schemas = api, {}
        self._proposal_id = api.ask(f"{REGISTRY}subjects/{PROPOSALS}-value/versions/latest")["id"]

    def encode(self, proposal):
        """From a proposal in Rest.li's JSON."""
        aspect = proposal["aspect"] | {"value": proposal["aspect"]["value"].encode()}
        record = io.BytesIO()
        fastavro.schemaless_writer(record, self._schema(self._proposal_id), proposal | {"aspect": aspect})
        return b"\0" + self._proposal_id.to_bytes(4) + record.getvalue()

    def decode(self, value):
        return fastavro.schemaless_reader(io.BytesIO(value[5:]), self._schema(int.from_bytes(value[1:5])))

    def _schema(self, schema_id):
        if schema_id not in self._schemas:
            text = self._api.ask(f"{REGISTRY}schemas/ids/{schema_id}")["schema"]
            self._schemas[schema_id] = fastavro.parse_schema(json.loads(text))
        return self._schemas[schema_id]


def end_offsets(consumer, topic):
    numbers = consumer.list_topics(topic, timeout=PATIENCE).topics[topic].partitions
    assert numbers, f"the broker has no topic {topic}"
    ends = {n: consumer.get_watermark_offsets(TopicPartition(topic, n), PATIENCE)[1] for n in numbers}
    return [TopicPartition(topic, number, offset) for number, offset in ends.items()]


class Tail:
    """Follows a topic from its present end, in a thread. It commits nothing and joins no group.

    `records` gathers the records whose key `wanted` accepts, and `on_record` is called with each.
    """

    def __init__(self, client, topic, wanted, on_record=lambda record: None):
        self.records, self.on_record = [], on_record
        self._topic, self._wanted = topic, wanted
        config = {"group.id": "streamheal-test-tail", "enable.auto.commit": False, "fetch.wait.max.ms": 500}
        # A consumer serves one thread at a time, so the caller's thread has its own for asking the ends.
        self._consumer, self._ends = Consumer(client | config), Consumer(client | config)
        starts = end_offsets(self._ends, topic)
        self._positions = {each.partition: each.offset for each in starts}
        self._consumer.assign(starts)
        self._progress, self._stop = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def caught_up(self):
        """`records`, once it has all that the topic held at the time of the call."""
        ends = end_offsets(self._ends, self._topic)
        with self._progress:
            assert self._progress.wait_for(
                lambda: all(self._positions[end.partition] >= end.offset for end in ends), PATIENCE
            ), f"{self._topic} was not read to its end"
            return list(self.records)

    def close(self):
        self._stop.set()
        self._thread.join()
        self._ends.close()

    def _follow(self):
        with closing(self._consumer):
            while not self._stop.is_set():
                records = [each for each in self._consumer.consume(1000, 0.1) if not each.error()]
                with self._progress:
                    for record in records:
                        if self._wanted((record.key() or b"").decode(errors="replace")):
                            self.records.append(record)
                            self.on_record(record)
                        self._positions[record.partition()] = record.offset() + 1
                    self._progress.notify_all()
