"""One version of DataHub's proposal or changelog schema: reads a record's tail, and writes whole records."""

import io
import json
import re
from collections.abc import Mapping
from typing import Any

import fastavro
from msgspec import Struct

from streamheal.errors import UnreadableError
from streamheal.wire.envelope import Head, read_long

_HEAD = ["auditHeader", "entityType", "entityUrn", "entityKeyAspect", "changeType", "aspectName", "aspect"]
_LAST_OBSERVED = re.compile(b"\2\0[\x80-\xff]{0,8}[\0-\x7f]")
_MAX_TAILS, _MAX_TAIL_BYTES = 1000, 2000


class Tail(Struct, frozen=True, gc=False):
    system_metadata: dict[str, Any]
    headers: dict[str, str]
    created: int = 0
    """For a changelog event: when GMS wrote the aspect, by its own clock."""

    @property
    def pipeline(self) -> str | None:
        return self.system_metadata.get("pipelineName")

    @property
    def run(self) -> str | None:
        return self.system_metadata.get("runId")


class Layout:
    def __init__(self, schema_id: int, text: str) -> None:
        """Raises UnreadableError for any schema but DataHub's."""
        self.schema_id = schema_id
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
                "foreign_schema", f"schema {schema_id} is no Avro record: {error}"
            ) from None
        if names[: len(_HEAD)] != _HEAD:
            raise UnreadableError(
                "foreign_schema", f"schema {schema_id} is not DataHub's proposal or changelog"
            )
        self.has_headers = "headers" in names
        self._tails: dict[bytes, Tail] | None = (
            {} if _starts_with_last_observed(tail) and "created" not in names else None
        )

    def read_tail(self, record: bytes, head: Head) -> Tail:
        """The proposals of one run differ only in lastObserved, so what follows it is read once."""
        time = _LAST_OBSERVED.match(record, head.tail)
        if time is None or self._tails is None or len(record) - head.tail > _MAX_TAIL_BYTES:
            return self._decode_tail(record, head)
        rest = record[time.end() :]
        known = self._tails.get(rest)
        if known is None:
            if len(self._tails) >= _MAX_TAILS:
                self._tails.clear()
            known = self._tails[rest] = self._decode_tail(record, head)
        return Tail(
            {**known.system_metadata, "lastObserved": read_long(record, head.tail + 2)[0]}, known.headers
        )

    def _decode_tail(self, record: bytes, head: Head) -> Tail:
        try:
            tail: Any = fastavro.schemaless_reader(io.BytesIO(record[head.tail :]), self._tail)
        except Exception:  # fastavro raises many kinds
            raise UnreadableError(
                "truncated", f"the record's end does not fit schema {self.schema_id}"
            ) from None
        created = (tail.get("created") or {}).get("time", 0)
        return Tail(tail.get("systemMetadata") or {}, tail.get("headers") or {}, created)

    def write(
        self,
        entity_type: str,
        entity: str,
        aspect_name: str,
        aspect: bytes,
        *,
        change_type: str = "UPSERT",
        system_metadata: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        """A framed proposal. Members of `system_metadata` that this version lacks are left out."""
        content_type = "application/json-patch+json" if change_type == "PATCH" else "application/json"
        proposal = {
            "entityType": entity_type,
            "entityUrn": entity,
            "changeType": change_type,
            "aspectName": aspect_name,
            "aspect": {"value": aspect, "contentType": content_type},
            "systemMetadata": system_metadata,
            "headers": headers,
        }
        record = io.BytesIO()
        record.write(b"\0" + self.schema_id.to_bytes(4))
        fastavro.schemaless_writer(record, self._whole, proposal)
        return record.getvalue()


def _starts_with_last_observed(tail: Any) -> bool:
    match tail["fields"]:
        case [{"name": "systemMetadata", "type": ["null", {"fields": [first, *_]}]}, *_]:
            return bool((first["name"], first["type"]) == ("lastObserved", ["long", "null"]))
    return False
