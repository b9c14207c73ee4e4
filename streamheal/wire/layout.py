"""One version of DataHub's proposal or changelog schema: reads a record's tail, and writes whole records."""

import io
import json
import re
from functools import lru_cache
from typing import Any

import fastavro

from streamheal.errors import UnreadableError
from streamheal.formats import Frozen
from streamheal.lineage.proposal import Proposal
from streamheal.wire.aspects import dump_aspect, parse_aspect
from streamheal.wire.envelope import Frame, Head, read_long

_HEAD = ["auditHeader", "entityType", "entityUrn", "entityKeyAspect", "changeType", "aspectName", "aspect"]
_LAST_OBSERVED = re.compile(b"\2\0[\x80-\xff]{0,8}[\0-\x7f]")
_MAX_TAILS, _MAX_TAIL_BYTES = 1000, 2000


class Tail(Frozen, frozen=True):
    """The fields of a record that follow its aspect."""

    system_metadata: dict[str, Any]
    headers: dict[str, str]
    created: int = 0
    """For a changelog event: when GMS wrote the aspect, by its own clock."""


class Layout:
    """The Avro schema behind one schema id, ready to read and write records."""

    def __init__(self, frame: Frame, schema_id: int, text: str) -> None:
        """Raises UnreadableError for any schema but DataHub's."""
        self.schema_id = schema_id
        self._frame = frame.prefix + schema_id.to_bytes(frame.id_bytes)
        try:
            schema = json.loads(text)
            self._whole = fastavro.parse_schema(schema)
            names = [field["name"] for field in schema["fields"]]
            # The tail refers to types that the head defines, so the two are parsed with one set of names.
            named: dict[str, Any] = {}
            fastavro.parse_schema({**schema, "fields": schema["fields"][: len(_HEAD)]}, named)
            tail = {**schema, "name": "Tail", "fields": schema["fields"][len(_HEAD) :]}
            self._tail = fastavro.parse_schema(tail, named)
        except Exception as error:  # fastavro raises many kinds
            raise UnreadableError(
                "foreign_schema", f"the record's schema is no Avro record: {error}"
            ) from None
        if names[: len(_HEAD)] != _HEAD:
            raise UnreadableError(
                "foreign_schema", "the record's schema is not DataHub's proposal or changelog"
            )
        self.has_headers = "headers" in names
        self._is_cached = _starts_with_last_observed(tail) and "created" not in names
        self._cached_tail = lru_cache(_MAX_TAILS)(self._decode_tail)

    def read(self, head: Head) -> Proposal:
        """Raises UnreadableError if the record is cut, or its aspect is not JSON."""
        metadata = self.read_tail(head).system_metadata
        aspect = None if head.aspect is None or head.change_type == "DELETE" else parse_aspect(head.aspect)
        return Proposal(head.entity, head.aspect_name or "", aspect, head.change_type, metadata)

    def read_tail(self, head: Head) -> Tail:
        """The proposals of one run differ only in lastObserved, so what follows it is read once."""
        record = head.record
        time = _LAST_OBSERVED.match(record, head.tail)
        if time is None or not self._is_cached or len(record) - head.tail > _MAX_TAIL_BYTES:
            return self._decode_tail(record[head.tail :])
        known = self._cached_tail(b"\2\0\0" + record[time.end() :])
        return Tail(
            {**known.system_metadata, "lastObserved": read_long(record, head.tail + 2)[0]}, known.headers
        )

    def _decode_tail(self, raw: bytes) -> Tail:
        try:
            tail: Any = fastavro.schemaless_reader(io.BytesIO(raw), self._tail)
        except Exception:  # fastavro raises many kinds
            raise UnreadableError("truncated", "the record's end does not fit its schema") from None
        created = (tail.get("created") or {}).get("time", 0)
        return Tail(tail.get("systemMetadata") or {}, tail.get("headers") or {}, created)

    def write(self, proposal: Proposal) -> bytes:
        """A framed record. Members of the systemMetadata that this version lacks are left out."""
        content_type = "application/json-patch+json" if proposal.is_patch else "application/json"
        fields = {
            "entityType": proposal.entity_type,
            "entityUrn": proposal.entity,
            "changeType": proposal.change_type,
            "aspectName": proposal.aspect_name,
            "aspect": {"value": dump_aspect(proposal.aspect), "contentType": content_type},
            "systemMetadata": proposal.system_metadata or None,
            "headers": proposal.headers or None,
        }
        record = io.BytesIO()
        record.write(self._frame)
        fastavro.schemaless_writer(record, self._whole, fields)
        return record.getvalue()


def _starts_with_last_observed(tail: Any) -> bool:
    match tail["fields"]:
        case [{"name": "systemMetadata", "type": ["null", {"fields": [first, *_]}]}, *_]:
            return bool((first["name"], first["type"]) == ("lastObserved", ["long", "null"]))
    return False
