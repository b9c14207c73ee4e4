"""Reads the head of a proposal or a changelog event, and splices a new aspect into it.

The Avro layout is the same in every DataHub version up to the aspect. What follows it is not, so it is
kept as bytes.
"""

import re

from msgspec import Struct

from streamheal.errors import UnreadableError
from streamheal.names.urns import urn_from_key
from streamheal.wire.aspects import parse_aspect

CHANGE_TYPES = ("UPSERT", "CREATE", "UPDATE", "DELETE", "PATCH", "RESTATE", "CREATE_ENTITY")
FRAME_BYTES = 5
_TYPE = FRAME_BYTES + 1
"""Where entityType starts, in a record without an audit header."""

# No key aspect, a change type, and the length of a short name.
_USUAL_MIDDLE = re.compile(b"\0[\0\2\4\6\x08\x0a\x0c]\2[%s]" % re.escape(bytes(range(0, 128, 2))))


class Head(Struct, frozen=True, gc=False):
    schema_id: int
    entity_type: str
    entity: str
    """The URN, from the key aspect if need be. Empty if the record gives neither."""
    change_type: str
    aspect_name: str | None
    aspect: bytes | None
    start: int
    """Where the aspect's length begins."""
    end: int
    """Where the aspect's bytes end."""
    tail: int
    """Where systemMetadata begins."""


def read_head(record: bytes | None) -> Head:
    """Raises UnreadableError, and nothing else, whatever the bytes."""
    if record is None:
        raise UnreadableError("tombstone", "the record has no value")
    if record[:1] != b"\0":
        raise UnreadableError("foreign_framing", "the record does not start with byte 0 and a schema id")
    try:
        return _read_usual_head(record) or _read_head(record)
    except IndexError:
        raise UnreadableError("truncated", f"the record ends early, after {len(record)} bytes") from None
    except UnicodeDecodeError:
        raise UnreadableError("bad_avro", "a name in the record is not UTF-8") from None


def splice(record: bytes, head: Head, aspect: bytes) -> bytes:
    """`record` with another aspect, and every other byte as it was."""
    return b"".join((record[: head.start], _encode_long(len(aspect)), aspect, record[head.end :]))


def _read_usual_head(record: bytes) -> Head | None:
    """`_read_head` in a third of the time, for a whole record with short names and a URN."""
    at = _TYPE + 1 + (record[_TYPE] >> 1)
    if record[FRAME_BYTES] or record[_TYPE] & 129 or record[at : at + 1] != b"\2":
        return None
    length, urn = record[at + 1], at + 2
    if length > 127:
        length, urn = length & 127 | record[urn] << 7, urn + 1
    key = urn + (length >> 1)
    if length & 1 or length > 16383 or not _USUAL_MIDDLE.match(record, key):
        return None
    start = key + 5 + (record[key + 3] >> 1)
    if record[start - 1] != 2:
        return None
    length, aspect = read_long(record, start)
    end = aspect + length
    if length < 0 or record[end] & 129 or (tail := end + 1 + (record[end] >> 1)) > len(record):
        return None
    return Head(
        int.from_bytes(record[1:FRAME_BYTES]),
        record[_TYPE + 1 : at].decode(),
        record[urn:key].decode(),
        CHANGE_TYPES[record[key + 1] >> 1],
        record[key + 4 : start - 1].decode(),
        record[aspect:end],
        start,
        end,
        tail,
    )


def _read_head(record: bytes) -> Head:
    at = _skip_audit_header(record, FRAME_BYTES + 1) if _present(record, FRAME_BYTES) else FRAME_BYTES + 1
    raw_type, at = _bytes(record, at)
    urn, at = _optional_bytes(record, at)
    key, at = _optional_bytes(record, at)
    if key is not None:
        _, at = _bytes(record, at)  # its content type
    change, at = read_long(record, at)
    if not 0 <= change < len(CHANGE_TYPES):
        raise UnreadableError("bad_avro", f"unknown change type {change}")
    name, at = _optional_bytes(record, at)
    start = at + 1
    aspect, end = _optional_bytes(record, at)
    tail = end if aspect is None else _bytes(record, end)[1]
    entity_type = raw_type.decode()
    entity = "" if urn is None else urn.decode()
    if key and not entity:
        entity = urn_from_key(entity_type, parse_aspect(key)) or ""
    return Head(
        int.from_bytes(record[1:FRAME_BYTES]),
        entity_type,
        entity,
        CHANGE_TYPES[change],
        None if name is None else name.decode(),
        aspect,
        start,
        end,
        tail,
    )


def _skip_audit_header(record: bytes, at: int) -> int:
    _, at = read_long(record, at)  # time
    _, at = _bytes(record, at)  # server
    _, at = _optional_bytes(record, at)  # instance
    _, at = _bytes(record, at)  # appName
    at += 16  # messageId
    at = read_long(record, at + 1)[1] if _present(record, at) else at + 1  # auditVersion
    _, at = _optional_bytes(record, at)  # fabricUrn
    return _optional_bytes(record, at)[1]  # clusterConnectionString


def _present(record: bytes, at: int) -> bool:
    """Reads which branch of a union of null and one other type follows."""
    branch = record[at]
    if branch not in (0, 2):
        raise UnreadableError("bad_avro", f"byte {at} is no branch of a union")
    return branch == 2


def _optional_bytes(record: bytes, at: int) -> tuple[bytes | None, int]:
    return _bytes(record, at + 1) if _present(record, at) else (None, at + 1)


def _bytes(record: bytes, at: int) -> tuple[bytes, int]:
    length, start = read_long(record, at)
    if length < 0:
        raise UnreadableError("bad_avro", f"the length at byte {at} is negative")
    end = start + length
    if end > len(record):
        raise IndexError
    return record[start:end], end


def read_long(record: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while shift < 70:
        byte = record[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return (value >> 1) ^ -(value & 1), at
        shift += 7
    raise UnreadableError("bad_avro", f"the number before byte {at} does not end")


def _encode_long(length: int) -> bytes:
    if 64 <= length < 8192:
        return bytes((length << 1 & 0x7F | 0x80, length >> 6))
    value, encoded = length << 1, bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
