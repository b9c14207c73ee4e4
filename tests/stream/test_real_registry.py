"""The service with a real schema registry. See "A real registry" in docs/reference/testing.md."""

import os

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata.schema_classes import UpstreamClass, UpstreamLineageClass

from streamheal.errors import UnreadableError
from streamheal.settings import Settings
from streamheal.settings.kafka import KafkaSettings
from streamheal.wire.framings import codec_for
from tests.support.metadata import VIEW, ds

URL = os.environ.get("STREAMHEAL_TEST_REGISTRY")
pytestmark = pytest.mark.skipif(not URL, reason="set STREAMHEAL_TEST_REGISTRY to a registry's address")


def test_what_datahubs_emitter_registers_is_healed_and_read_back_through_the_registry(world):
    world.ingest(real := ds("snowflake:db.s.t"))
    world.start(kafka={"schema_registry_url": URL}).ready()
    emitter = world.emitter(URL)
    aspect = UpstreamLineageClass([UpstreamClass(ds("snowflake:DB.S.T"), "TRANSFORMED")])
    emitter.emit(MetadataChangeProposalWrapper(entityUrn=VIEW, aspect=aspect))
    emitter.flush()
    (message,) = world.read(at_least=1)
    proposal = AvroDeserializer(SchemaRegistryClient({"url": URL}))(message.value())
    assert real.encode() in proposal["aspect"]["value"]


def test_an_id_that_the_registry_lacks_is_no_outage():
    with pytest.raises(UnreadableError, match="no schema 987654"):
        codec_for(Settings(kafka=KafkaSettings(schema_registry_url=URL))).layout(987654)


def test_the_schema_to_write_with_is_found_or_registered():
    registry = codec_for(Settings(kafka=KafkaSettings(schema_registry_url=URL)))
    assert registry.proposal_layout().schema_id == registry.proposal_layout().schema_id
