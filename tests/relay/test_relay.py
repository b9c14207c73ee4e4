import json
import os
import sys

import pytest
from confluent_kafka import murmur2
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata.schema_classes import SystemMetadataClass, UpstreamLineageClass
from datahub.specific.dataset import DatasetPatchBuilder

from tests.support import avro
from tests.support.metadata import VIEW, col, ds, healed_lineage, lineage, upstreams_of
from tests.support.world import eventually

REAL, MISCASED = ds("snowflake:DB.S.T"), ds("snowflake:db.s.t")


def read_with_confluent(world, message):
    deserialize = AvroDeserializer(SchemaRegistryClient({"url": world.registry.url}))
    return deserialize(message.value(), SerializationContext(world.topics["input"], MessageField.VALUE))


def test_what_datahubs_emitter_writes_comes_out_healed_and_readable(any_world):
    world = any_world
    world.ingest(REAL, "AMOUNT")
    aspect = UpstreamLineageClass.from_obj(lineage(MISCASED, columns=[col(MISCASED, "amount")]))
    with world.emitter() as emitter:
        run = SystemMetadataClass(lastObserved=7, runId="run-1")
        emitter.emit(MetadataChangeProposalWrapper(entityUrn=VIEW, aspect=aspect, systemMetadata=run))
    service = world.start(heal={"stamp_match_type": True}).ready()

    (message,) = world.read(at_least=1)
    assert not [call for call in world.registry.calls if world.topics["output"] in call.path]
    for proposal in (read_with_confluent(world, message), avro.unframe_with_apache(message.value())):
        healed = json.loads(proposal["aspect"]["value"])
        assert upstreams_of(healed) == [REAL]
        assert healed["upstreams"][0]["matchType"] == "NORMALIZED"
        assert healed["fineGrainedLineages"][0]["upstreams"] == [col(REAL, "AMOUNT")]
        assert (proposal["entityUrn"], proposal["systemMetadata"]["runId"]) == (VIEW, "run-1")
    eventually(lambda: service.metric("records_total", outcome="healed") == 1)
    assert service.metric("references_total", verdict="NORMALIZED", platform="snowflake") == 2
    assert service.metric("rewrites_total", kind="column", rule="case") == 1
    assert service.metric("table_datasets") == 1
    assert service.status("/healthz") == 200


def test_an_older_layout_keeps_its_key_headers_schema_id_and_tail(world):
    world.ingest(REAL)
    tail = {"systemMetadata": {"runId": "old", "version": "3"}, "headers": {"If-Version-Match": "3"}}
    sent = avro.record(VIEW, "upstreamLineage", lineage(MISCASED), schema_id=avro.OLD_PROPOSAL, **tail)
    headers = [("trace", b"\xff1"), ("trace", None)]
    world.send_all([(b"not the urn", sent)] * 20, headers=headers)
    world.start().ready()

    message = world.read(at_least=20)[0]
    assert [call.path[-5:] for call in world.registry.calls] == ["ids/0"]
    assert (message.key(), message.headers(), message.value()[:5]) == (b"not the urn", headers, bytes(5))
    for proposal in (read_with_confluent(world, message), avro.unframe_with_apache(message.value())):
        assert json.loads(proposal["aspect"]["value"]) == healed_lineage(REAL, MISCASED)
        assert {**proposal, "aspect": None} == {**avro.unframe(sent), "aspect": None}


def test_bad_input_passes_byte_for_byte_and_is_counted_by_reason(world):
    world.ingest(REAL)
    good = avro.record(VIEW, "upstreamLineage", lineage(MISCASED), systemMetadata={"runId": "r"})
    bad = [
        ("tombstone", None),
        ("foreign_framing", b""),
        ("foreign_framing", b"\3" + good[1:]),
        ("truncated", good[:150]),
        ("truncated", good[:-3]),
        ("bad_avro", good[:5] + b"\x09" + good[6:]),
        ("unknown_schema", b"\0\0\0\0\x63" + good[5:]),
        ("foreign_schema", b"\0\0\0\0\x07" + good[5:]),
        ("bad_json", avro.record(VIEW, "upstreamLineage", b'{"upstreams": [')),
        ("wrong_shape", avro.record(VIEW, "upstreamLineage", {"upstreams": "x"})),
    ] * 30
    world.registry.schemas[7] = '{"type": "record", "name": "Other", "fields": []}'
    world.send_all([(b"k", value) for _, value in bad] + [(b"k", good)])
    service = world.start().ready()

    *passed, last = world.read(at_least=len(bad) + 1)
    assert [message.value() for message in passed] == [value for _, value in bad]
    assert upstreams_of(avro.aspect_of(last.value())) == [REAL]
    eventually(lambda: service.metric("records_total", outcome="unreadable") == len(bad))
    for reason, _ in bad[:10]:
        assert service.metric("unreadable_total", reason=reason) == [each for each, _ in bad].count(reason)
    assert service.log.count("cannot read the record") == 8
    assert len(world.registry.calls) == 3


def test_a_patch_passes_untouched_with_a_count_and_a_warning(world):
    world.ingest(REAL)
    upstream = UpstreamLineageClass.from_obj(lineage(MISCASED)).upstreams[0]
    with world.emitter() as emitter:
        for _ in range(3):
            emitter.emit(DatasetPatchBuilder(VIEW).add_upstream_lineage(upstream).build()[0])
    service = world.start().ready()

    assert [m.value() for m in world.read(at_least=3)] == [m.value() for m in world.read("input")]
    eventually(lambda: service.metric("patch_skipped_total", aspect="upstreamLineage") == 3)
    assert service.log.count("passed unhealed") == 1


def test_records_with_nothing_to_heal_leave_as_they_came(world):
    world.ingest(REAL)
    spaced = json.dumps(lineage(REAL), indent=3).encode()
    sent = [
        world.propose(VIEW, "status", {"removed": False}),
        world.propose(VIEW, "upstreamLineage", spaced),
        world.propose(VIEW, "upstreamLineage", None, "DELETE"),
        world.propose(
            VIEW, "upstreamLineage", lineage(MISCASED), systemMetadata={"pipelineName": "legacy-7"}
        ),
        world.propose(VIEW, "upstreamLineage", lineage(MISCASED), systemMetadata={"runId": "legacy-8"}),
    ]
    service = world.start(heal={"skip_pipelines": ["legacy-*"]}).ready()

    assert [message.value() for message in world.read(at_least=5)] == sent
    eventually(lambda: service.metric("records_total") == 5)
    assert service.metric("records_total", outcome="skipped") == 2


def test_a_record_of_almost_5_mib_is_healed(world):
    world.ingest(REAL)
    world.create("output", 2)
    padding = os.urandom(2_600_000).hex()
    world.propose(VIEW, "upstreamLineage", {**lineage(MISCASED), "padding": padding})
    world.start().ready()

    assert avro.aspect_of(world.read(at_least=1)[0].value()) == {
        **healed_lineage(REAL, MISCASED),
        "padding": padding,
    }


def test_order_holds_for_each_key_and_for_keyless_records(world):
    world.create("output", 3)
    keys = [b"a", b"b", b"c", b"", None]
    sent = [(keys[n % 5], avro.record(VIEW, "status", {"n": n})) for n in range(3000)]
    world.send_all(sent, partition=1)
    world.start(kafka={"batch_size": 70}).ready()

    out = world.read(at_least=len(sent))
    for key in keys:
        with_key = [message for message in out if message.key() == key]
        assert [message.value() for message in with_key] == [value for k, value in sent if k == key]
        assert {message.partition() for message in with_key} == {1 if key is None else murmur2(key, 3)}


TERMINATED_IN_ITS_TENTH_BATCH = """
import itertools, os, signal, time
from streamheal.cli.main import main
from streamheal.relay.relay import Relay

process, batches = Relay.process, itertools.count(1)

def process_and_signal(self, batch, sender):
    process(self, batch, sender)
    if batch and next(batches) == 10:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.5)  # for the main thread to take it

Relay.process = process_and_signal
main()
"""


@pytest.mark.parametrize("delivery", ["at_least_once", "exactly_once"])
def test_sigterm_drains_so_that_a_restart_repeats_nothing(world, delivery):
    sent = [(b"%d" % (n % 7), avro.record(VIEW, "status", {"n": n})) for n in range(20_000)]
    world.send_all(sent)
    command = [sys.executable, "-c", TERMINATED_IN_ITS_TENTH_BATCH, "run"]
    assert world.start(command, kafka={"batch_size": 50, "delivery": delivery}).exit_code() == 0
    assert 0 < world.committed() == len(world.read()) < len(sent)
    service = world.start(kafka={"delivery": delivery}).ready()
    assert sorted(message.value() for message in world.read(at_least=len(sent))) == sorted(v for _, v in sent)
    eventually(lambda: world.committed() == len(sent) and service.metric("lag_records", loop="relay") == 0)
