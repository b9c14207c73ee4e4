"""Reads the records of the failed-proposal topic. Each holds a proposal, and why DataHub refused it."""

import io
import json
from functools import lru_cache
from typing import Any

import fastavro
import msgspec

from streamheal.errors import TryAgainError, UnreadableError
from streamheal.wire.codec import Codec
from streamheal.wire.envelope import read_frame


class FailedProposal(msgspec.Struct, frozen=True):
    """A proposal that DataHub's consumer could not store."""

    entity: str
    aspect_name: str
    aspect: bytes
    """As it was sent. It need not be JSON."""
    system_metadata: dict[str, Any]
    headers: dict[str, str]
    error: str
    """GMS's messages, without their stack traces."""


class _JavaException(msgspec.Struct):
    """The one member that is kept of each exception that GMS lists as a record's error."""

    message: str


class FailedProposalReader:
    """Decodes whole records, since they are few. It raises the same errors as its codec."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._schema = lru_cache(16)(self._fetch_schema)

    def read(self, record: bytes | None) -> FailedProposal:
        unpacked = self._codec.unpack(record or b"")
        schema_id, start = read_frame(unpacked, self._codec.frame)
        try:
            fields: Any = fastavro.schemaless_reader(io.BytesIO(unpacked[start:]), self._schema(schema_id))
            proposal = fields["metadataChangeProposal"]
            return FailedProposal(
                proposal["entityUrn"] or "",
                proposal["aspectName"] or "",
                proposal["aspect"]["value"] if proposal["aspect"] else b"",
                proposal["systemMetadata"] or {},
                proposal.get("headers") or {},
                _messages(fields["error"]),
            )
        except (TryAgainError, UnreadableError):
            raise
        except Exception:  # fastavro raises many kinds
            raise UnreadableError("bad_avro", "the record is not a failed proposal") from None

    def _fetch_schema(self, schema_id: int) -> Any:
        return fastavro.parse_schema(json.loads(self._codec.fetch_schema(schema_id)))


def _messages(error: str) -> str:
    """A newer GMS writes a JSON list of exceptions, and an older one a stack trace."""
    try:
        exceptions = msgspec.json.decode(error, type=list[_JavaException])
    except (msgspec.DecodeError, RecursionError):
        return error
    return "; ".join(each.message for each in exceptions) or error
