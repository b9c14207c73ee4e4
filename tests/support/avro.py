"""Writes and reads DataHub's records with fastavro and Apache avro, not with streamheal's own code."""

import copy
import io
import json
from functools import cache

import avro.io
import avro.schema
import fastavro
from datahub.metadata.schemas import _load_schema

OLD_PROPOSAL, PROPOSAL, FAILED_PROPOSAL, CHANGELOG = 0, 16, 17, 18


def _before_1_3(text):
    """systemMetadata as it was before it gained schemaVersion and the two audit stamps."""
    schema = json.loads(text)
    record = next(field for field in schema["fields"] if field["name"] == "systemMetadata")["type"][1]
    newer = ("schemaVersion", "aspectCreated", "aspectModified")
    record["fields"] = [field for field in record["fields"] if field["name"] not in newer]
    return json.dumps(schema)


def _failed(text):
    """FailedMetadataChangeProposal, which acryl-datahub does not ship. It wraps a proposal."""
    proposal = json.loads(text)
    header = proposal["fields"][0]
    defined = header["type"][1]
    proposal["fields"][0] = {**header, "type": ["null", f"{defined['namespace']}.{defined['name']}"]}
    fields = [
        header,
        {"name": "metadataChangeProposal", "type": proposal},
        {"name": "error", "type": "string"},
    ]
    return json.dumps({"type": "record", "name": "FailedMetadataChangeProposal", "fields": fields})


SCHEMAS = {
    FAILED_PROPOSAL: _failed(_load_schema("MetadataChangeProposal")),
    PROPOSAL: _load_schema("MetadataChangeProposal"),
    OLD_PROPOSAL: _before_1_3(_load_schema("MetadataChangeProposal")),
    CHANGELOG: _load_schema("MetadataChangeLog"),
}


@cache
def _parsed(schema_id):
    return fastavro.parse_schema(json.loads(SCHEMAS[schema_id]))


@cache
def _apache_reader(schema_id):
    return avro.io.DatumReader(avro.schema.parse(SCHEMAS[schema_id]))


def frame(fields, schema_id=PROPOSAL):
    record = io.BytesIO()
    fastavro.schemaless_writer(record, _parsed(schema_id), fields)
    return b"\0" + schema_id.to_bytes(4) + record.getvalue()


def generic_aspect(aspect):
    value = aspect if isinstance(aspect, bytes) else json.dumps(aspect).encode()
    return {"value": value, "contentType": "application/json"}


def record(urn, name, aspect, change_type="UPSERT", *, schema_id=PROPOSAL, **fields):
    """A proposal, or with `schema_id=CHANGELOG` an event. `aspect` is JSON, or bytes to send as they are."""
    head = {
        "entityType": urn.split(":")[2],
        "entityUrn": urn,
        "changeType": change_type,
        "aspectName": name,
        "aspect": None if aspect is None else generic_aspect(aspect),
    }
    return frame({**head, **copy.deepcopy(fields)}, schema_id)


def failed(proposal, error, *, as_trace=True):
    """The record that DataHub's consumer writes when it cannot store the record `proposal`."""
    trace = [{"message": error, "exceptionClass": "ValidationException", "stackTrace": ["Thread.run"]}]
    fields = {"metadataChangeProposal": unframe(proposal), "error": json.dumps(trace) if as_trace else error}
    return frame(fields, FAILED_PROPOSAL)


def unframe(value):
    return fastavro.schemaless_reader(io.BytesIO(value[5:]), _parsed(int.from_bytes(value[1:5])))


def unframe_with_apache(value):
    return _apache_reader(int.from_bytes(value[1:5])).read(avro.io.BinaryDecoder(io.BytesIO(value[5:])))


def aspect_of(value):
    return json.loads(unframe(value)["aspect"]["value"])
