"""AWS Glue's framing, against AWS's own Java classes and a stand-in for the registry."""

import json
import subprocess
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scripts import maven
from streamheal.errors import TryAgainError, UnreadableError
from streamheal.lineage.proposal import Proposal
from streamheal.settings import Settings
from streamheal.wire.framings import codec_for
from tests.support import avro
from tests.support.aws import GLUE, SECRET_KEY, from_glue, to_glue, version_id
from tests.support.brokers import unavailable
from tests.support.metadata import VIEW, ds, healed_lineage, lineage
from tests.support.world import eventually

REAL, BROKEN, LINEAGE = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T"), "upstreamLineage"
SENT = avro.record(VIEW, LINEAGE, lineage(BROKEN), systemMetadata={"runId": "run"}, headers={"a": "b"})
COMPRESSED = to_glue(SENT, compressed=True)


@pytest.fixture
def registry(glue_registry):
    return glue_registry


@pytest.fixture
def codec(registry):
    return codec_for(Settings(kafka={"glue": GLUE}))


def aws_java(*arguments):
    try:
        jars = maven.jars("glue", ["software.amazon.glue:schema-registry-serde:1.1.25"])  # as in DataHub
    except maven.Unavailable as error:
        unavailable(str(error))
    command = [
        "java",
        "-XX:TieredStopAtLevel=1",
        "-cp",
        jars / "*",
        Path(__file__).with_name("GlueSerde.java"),
    ]
    result = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


@pytest.mark.parametrize("compression", ["NONE", "ZLIB"])
def test_it_reads_what_aws_frames_and_aws_reads_what_it_changes_and_writes(codec, compression):
    version = version_id(avro.PROPOSAL)
    record = bytes.fromhex(aws_java("frame", compression, version, SENT[5:].hex())[0])
    assert from_glue(record) == SENT, "the tests' own framing is AWS's"
    head = codec.decode(record)
    assert (codec.proposal(head).aspect, codec.tail(head).headers) == (lineage(BROKEN), {"a": "b"})

    changed = codec.replace_aspect(record, head, json.dumps(lineage(REAL)).encode())
    new = codec.encode(Proposal(VIEW, "status", {"removed": False}))
    status = avro.record(VIEW, "status", b'{"removed":false}')
    assert changed[:18] == record[:18]
    assert aws_java("unframe", changed.hex(), new.hex()) == [
        f"{version} {SENT.replace(BROKEN.encode(), REAL.encode())[5:].hex()}",
        f"{version} {status[5:].hex()}",
    ]


def test_records_without_lineage_are_passed_over_once_their_schema_is_known(codec):
    records = [to_glue(avro.record(VIEW, "status", {})), to_glue(SENT), COMPRESSED, SENT]
    assert list(codec.select(records, [LINEAGE], [])) == [0, 1, 2, 3]
    codec.tail(codec.decode(records[0]))
    assert list(codec.select(records, [LINEAGE], [])) == [1, 2, 3]


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (SENT, "foreign_framing"),
        (b"\3\1" + COMPRESSED[2:], "foreign_framing"),
        (to_glue(SENT)[:10], "truncated"),
        (COMPRESSED[:-3], "truncated"),
        (COMPRESSED[:18] + b"not zlib", "bad_avro"),
        (COMPRESSED[:18] + zlib.compress(bytes(33 << 20)), "bad_avro"),
        (b"\3\0" + bytes(16) + SENT[5:], "unknown_schema"),
    ],
    ids=[
        "Confluent's",
        "another compression",
        "cut frame",
        "cut zlib",
        "no zlib",
        "33 MiB",
        "unknown version",
    ],
)
def test_a_record_that_cannot_be_read_says_why(codec, record, reason):
    with pytest.raises(UnreadableError) as raised:
        codec.proposal(codec.decode(record))
    assert raised.value.reason == reason


@given(st.sampled_from([to_glue(SENT), COMPRESSED]), st.integers(0, 200), st.binary(max_size=4))
def test_damage_raises_nothing_but_unreadable(codec, record, at, junk):
    try:
        head = codec.decode(record[:at] + junk + record[at + 1 :])
    except UnreadableError:
        return
    assert head.record.startswith(b"\3\0")


@pytest.mark.parametrize(
    "answer", [(400, {"__type": "AccessDeniedException"}), (500, {}), (200, {}), (200, "a page"), "hang up"]
)
def test_an_outage_or_a_refusal_is_waited_for_and_not_remembered(codec, registry, answer):
    head, registry.fault = codec.decode(COMPRESSED), lambda call: answer
    with pytest.raises(TryAgainError, match="the Glue registry datahub in eu-west-1"):
        codec.tail(head)
    registry.fault = lambda call: None
    assert codec.tail(head).headers == {"a": "b"}


def test_credentials_that_come_late_are_found(codec, monkeypatch):
    with monkeypatch.context() as without, pytest.raises(TryAgainError, match="NoCredentialsError"):
        without.delenv("AWS_ACCESS_KEY_ID")
        codec.proposal_layout()
    assert codec.proposal_layout().has_headers


def test_it_writes_with_the_newest_version_that_glue_accepted(codec, registry):
    registry.refused.add("MetadataChangeProposal_v1")
    assert codec.proposal_layout().schema_id == version_id(avro.PROPOSAL).int


def test_the_service_relays_and_notices_a_refusal_and_check_reads_the_topics(world, streamheal):
    world.create("failed")
    event = avro.record(REAL, "datasetProperties", {}, schema_id=avro.CHANGELOG)
    world.send(to_glue(event, compressed=True), REAL, "changelog")
    sent = [to_glue(SENT), COMPRESSED, to_glue(avro.record(VIEW, "status", {}), compressed=True)]
    world.send_all((VIEW, each) for each in sent)
    service = world.start(kafka={"glue": GLUE}, log={"level": "debug"}).ready()
    plain, compressed, untouched = (each.value() for each in world.read(at_least=3))
    assert (
        avro.aspect_of(from_glue(plain))
        == avro.aspect_of(from_glue(compressed))
        == healed_lineage(REAL, BROKEN)
    )
    assert (plain[:2], compressed[:2], untouched) == (b"\3\0", b"\3\5", sent[2])

    world.send(to_glue(avro.failed(from_glue(plain), "invalid")), VIEW, "failed")
    eventually(lambda: service.metric("refused_proposals_total") == 1)
    assert SECRET_KEY not in service.log
    findings = json.loads(streamheal("check", "--json", "--config", service.config).stdout)["findings"]
    assert [each["status"] for each in findings if each["check"] in ("registry", "framing")] == ["ok"] * 3
