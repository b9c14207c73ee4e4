"""What must hold of the parsers for any input. `make fuzz` runs each under atheris."""

import re
from contextlib import suppress

from streamheal.catalog.events import IN_FLIGHT_ASPECTS
from streamheal.errors import UnreadableError
from streamheal.lineage.locations import LOCATIONS
from streamheal.names.fields import plain_path, respell
from streamheal.names.urns import entity_type, field_urn, fold, parse_dataset, parse_field
from streamheal.wire import envelope as wire
from streamheal.wire.aspects import field_paths, parse_aspect
from tests.support import avro
from tests.support.codec import CODEC
from tests.support.metadata import CHART, JOB, VIEW, col, ds, lineage, schema

LAYOUT = CODEC.layout(avro.PROPOSAL)
WANTED = wire.record_filter(CODEC.frame, [avro.PROPOSAL], LOCATIONS, IN_FLIGHT_ASPECTS)
_CONTROL = re.compile("[\0-\x1f]")


def envelope(data):
    wanted = list(WANTED([data]))
    try:
        head = CODEC.decode(data)
    except UnreadableError:
        return
    if head.aspect is None:
        return
    is_sound = head.entity.startswith("urn:li:") and not _CONTROL.search(head.entity + head.entity_type)
    if is_sound and head.aspect_name in LOCATIONS and head.change_type != "DELETE":
        assert wanted, "the filter misses no lineage"
    spliced = CODEC.replace_aspect(data, head, b"{}" * 40)
    assert CODEC.decode(spliced).aspect == b"{}" * 40
    assert spliced.endswith(data[head.end :])
    with suppress(UnreadableError):
        assert repr(LAYOUT.read_tail(head)) == repr(LAYOUT._decode_tail(data[head.tail :]))
    field_paths(head.aspect)
    with suppress(UnreadableError):
        parse_aspect(head.aspect)


def urns(data):
    text = data.decode(errors="surrogateescape")
    entity_type(text)
    dataset = parse_dataset(text)
    assert fold(text) == (dataset.key if dataset else None)
    if dataset:
        assert str(dataset) == text
        dataset.key.encode()
    if field := parse_field(text):
        assert field_urn(*field) == text
        respell(field[1], plain_path(field[1]).upper())


_RUN = {"runId": "run", "lastObserved": 1_760_000_000_000, "properties": {"a": "b"}}
_AUDIT = {"time": 1, "server": "s", "appName": "a", "messageId": bytes(16)}
_KEY = {"value": b'{"dashboardTool":"a","chartId":"b"}', "contentType": "application/json"}
SEEDS = {
    envelope: [
        avro.record(VIEW, "upstreamLineage", lineage(ds("s3:a")), systemMetadata=_RUN, headers={"a": "b"}),
        avro.record(VIEW, "schemaMetadata", schema("a"), systemMetadata=_RUN),
        avro.record(VIEW, "status", {}, auditHeader=_AUDIT),
        avro.record(CHART, "chartInfo", [], "PATCH", entityUrn=None, entityKeyAspect=_KEY),
        avro.record(CHART, "chartInfo", {}, entityKeyAspect=_KEY),
    ],
    urns: [
        urn.encode()
        for urn in (
            VIEW,
            JOB,
            ds("s3:a(b,c)/É"),
            col(CHART, "a"),
            col(VIEW, "[version=2.0].[type=a.b].c.[type=d].e"),
        )
    ],
}
