import json

import pytest
from datahub.metadata.urns import Urn
from hypothesis import given, settings
from hypothesis import strategies as st

from streamheal.errors import UnreadableError
from streamheal.wire.aspects import dump_aspect, parse_aspect
from streamheal.wire.envelope import CHANGE_TYPES, record_filter
from tests.support import avro
from tests.support.codec import CODEC
from tests.support.metadata import CHART, JOB, VIEW

text = st.text(max_size=20) | st.integers(50, 9000).map("é".__mul__)
payload = st.binary(max_size=70) | st.sampled_from([63, 64, 8191, 8192, 1 << 20]).map(bytes)
generic = st.fixed_dictionaries({"value": payload, "contentType": text})
optional = lambda strategy: st.none() | strategy  # noqa: E731
audit_header = st.fixed_dictionaries(
    {
        "time": st.integers(-(2**63), 2**63 - 1),
        "server": text,
        "instance": optional(text),
        "appName": text,
        "messageId": st.binary(min_size=16, max_size=16),
        "auditVersion": optional(st.integers(-(2**31), 2**31 - 1)),
        "fabricUrn": optional(text),
        "clusterConnectionString": optional(text),
    }
)
proposals = st.fixed_dictionaries(
    {
        "auditHeader": optional(audit_header),
        "entityType": text,
        "entityUrn": text.filter(bool),
        "entityKeyAspect": optional(generic),
        "changeType": st.sampled_from(CHANGE_TYPES),
        "aspectName": optional(text),
        "aspect": generic,
        "systemMetadata": optional(st.fixed_dictionaries({"runId": text, "pipelineName": optional(text)})),
        "headers": optional(st.dictionaries(text, text, max_size=2)),
    }
)
schema_ids = st.sampled_from([avro.OLD_PROPOSAL, avro.PROPOSAL, avro.CHANGELOG])


@given(proposals, schema_ids, payload)
@settings(max_examples=300)
def test_the_splice_equals_a_full_decode_and_encode(proposal, schema_id, aspect):
    record = avro.frame(proposal, schema_id)
    decoded = avro.unframe(record)
    decoded["aspect"]["value"] = aspect
    assert CODEC.replace_aspect(record, CODEC.decode(record), aspect) == avro.frame(decoded, schema_id)


@given(proposals, schema_ids, st.booleans())
@settings(max_examples=200)
def test_head_and_tail_are_what_apache_avro_reads(proposal, schema_id, usual):
    if usual:
        proposal |= {"auditHeader": None, "entityKeyAspect": None}
    record = avro.frame(proposal, schema_id)
    head, decoded = CODEC.decode(record), avro.unframe_with_apache(record)
    tail = CODEC.tail(head)
    assert (head.schema_id, head.entity, head.aspect) == (
        schema_id,
        decoded["entityUrn"],
        decoded["aspect"]["value"],
    )
    assert (head.change_type, head.aspect_name) == (decoded["changeType"], decoded["aspectName"])
    system_metadata = decoded["systemMetadata"] or {}
    assert all(
        tail.system_metadata.get(name) == system_metadata.get(name) for name in ("runId", "pipelineName")
    )
    assert tail.headers == (decoded["headers"] or {})


@given(proposals, st.booleans(), st.sampled_from(["dataset", "chart"]), st.sampled_from([VIEW, CHART, None]))
@settings(max_examples=300)
def test_the_filter_never_misses_a_wanted_aspect(proposal, usual, kind, urn):
    proposal |= {"auditHeader": None, "entityType": kind, "entityUrn": urn, "aspectName": "wanted"}
    record = avro.frame({**proposal, "entityKeyAspect": None} if usual else proposal)
    assert list(record_filter(CODEC.frame, [avro.PROPOSAL], ["wanted"], [])([record])) == [0]


@pytest.mark.parametrize("size", [100, 10_000, 2_000_000])
def test_the_filter_passes_over_usual_records_that_are_not_wanted(size):
    record = avro.record(VIEW, "status", "x" * size)
    cut, unknown = record[: len(record) - 30 - size // 3], avro.record(VIEW, "status", {}, schema_id=0)
    described = [avro.record(urn, "subTypes", "x" * size) for urn in (VIEW, CHART)]
    wanted = record_filter(CODEC.frame, [avro.PROPOSAL], ["stat"], ["subTypes"])
    assert list(wanted([record, cut, None, b"", unknown, *described])) == [1, 2, 3, 4, 5]


def test_tails_that_differ_only_in_their_time_are_each_read_right():
    for time in (0, 1, -5, 1_760_000_000_123, 2**63 - 1):
        record = avro.record(VIEW, "status", {}, systemMetadata={"runId": "r", "lastObserved": time})
        tail = CODEC.tail(CODEC.decode(record))
        assert tail.system_metadata == avro.unframe(record)["systemMetadata"]


def test_a_record_cut_anywhere_is_unreadable():
    record = avro.record(VIEW, "status", {}, systemMetadata={"runId": "r"}, headers={"a": "b"})
    for length in range(len(record)):
        with pytest.raises(UnreadableError):
            CODEC.tail(CODEC.decode(record[:length]))


@pytest.mark.parametrize("urn", [VIEW, CHART, JOB, "urn:li:dataProcessInstance:1", "urn:li:mlFeature:(a,b)"])
def test_an_entity_may_be_named_by_its_key_aspect_alone(urn):
    key = dict(reversed(Urn.from_string(urn).to_key_aspect().to_obj().items()))
    generic_key = {"value": json.dumps(key).encode(), "contentType": "application/json"}
    assert (
        CODEC.decode(avro.record(urn, "status", {}, entityUrn=None, entityKeyAspect=generic_key)).entity
        == urn
    )


def test_json_values_come_out_as_they_went_in():
    text = (
        '{"z":1e999,"big":123456789012345678901234567890,"a":[0.10000000000000000555,1.0,null,"é"]}'.encode()
    )
    assert dump_aspect(parse_aspect(text)) == text


@pytest.mark.parametrize("text", [b"", b"{", b'"\xff"', b"[" * 100_000, b'"\\ud800"'])
def test_broken_json_is_unreadable(text):
    with pytest.raises(UnreadableError):
        parse_aspect(text)
