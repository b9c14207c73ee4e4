"""The real service on a Kafka broker that lives inside this process."""

import io
import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import fastavro
from confluent_kafka import Message, Producer
from datahub.emitter.kafka_emitter import DatahubKafkaEmitter, KafkaEmitterConfig
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata.schema_classes import MetadataChangeLogClass, MetadataChangeProposalClass

from streamheal.cli.demo.registry import DemoRegistry
from streamheal.errors import StreamhealError, TryAgainError
from streamheal.kafka.reader import records_from
from streamheal.ops.http import serve_http
from streamheal.runtime.runtime import Runtime, open_runtime
from streamheal.settings import HealSettings, Settings
from streamheal.settings.service import HttpSettings
from streamheal.stream.service import serve

_PATIENCE_SECONDS = 60

AnyProposal = MetadataChangeProposalWrapper | MetadataChangeProposalClass


@contextmanager
def running(heal: HealSettings, stored: Iterable[MetadataChangeProposalWrapper]) -> Iterator[Runtime]:
    """`stored` is what DataHub has taken already, and so is on its changelog."""
    os.environ["no_proxy"] = "*"  # the registry is on loopback, which no proxy reaches
    embedded = Producer({"test.mock.num.brokers": 1, "logger": logging.getLogger("streamheal.demo")})
    broker = next(iter(embedded.list_topics(timeout=10).brokers.values()))
    with (
        tempfile.TemporaryDirectory() as state,
        serve_http(HttpSettings(port=0), {}, {"/": DemoRegistry()}) as port,
    ):
        kafka = {"bootstrap": str(broker).split("/")[0], "schema_registry_url": f"http://127.0.0.1:{port}"}
        settings = Settings.model_validate(
            {"kafka": kafka, "state_dir": state, "http": {"port": 0}, "heal": heal}
        )
        with open_runtime(settings) as runtime:
            embedded.list_topics(settings.topics.input, timeout=10)  # which creates it
            _write_changelog(embedded, settings.topics.changelog, stored)
            runtime.workers.spawn("service", lambda: serve(runtime))
            yield runtime


def _write_changelog(producer: Producer, topic: str, stored: Iterable[MetadataChangeProposalWrapper]) -> None:
    schema = fastavro.parse_schema(MetadataChangeLogClass.RECORD_SCHEMA.to_json())
    for each in stored:
        event = MetadataChangeLogClass(
            "dataset",
            "UPSERT",
            entityUrn=each.entityUrn,
            aspectName=each.aspectName,
            aspect=each.make_mcp().aspect,
        )
        record = io.BytesIO()
        fastavro.schemaless_writer(record, schema, event.to_obj(tuples=True))
        producer.produce(topic, bytes(5) + record.getvalue(), event.entityUrn)
    producer.flush(10)


def emit(settings: Settings, proposals: Iterable[AnyProposal]) -> None:
    connection = {
        "bootstrap": settings.kafka.bootstrap,
        "schema_registry_url": settings.kafka.schema_registry_url,
        # Closing the emitter leaves its producers connected, and they would complain when the broker goes.
        "producer_config": {"log_level": 0},
    }
    with DatahubKafkaEmitter(KafkaEmitterConfig.model_validate({"connection": connection})) as emitter:
        for proposal in proposals:
            emitter.emit(proposal)


def read(runtime: Runtime, topic: str, is_complete: Callable[[list[bytes]], bool]) -> list[bytes]:
    """The topic's records, once they are complete."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    records: list[bytes] = []
    while not is_complete(records):
        if time.monotonic() > deadline:
            raise StreamhealError(f"only {len(records)} records reached {topic}")
        runtime.health.sleep(0.1)
        with suppress(TryAgainError):  # the topic may not be there yet
            records = list(filter(None, map(Message.value, records_from(runtime.clients, topic))))
    return records
