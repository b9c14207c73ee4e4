"""Reads the head of a proposal or a changelog event, and splices a new aspect into it.

The Avro layout is the same in every DataHub version up to the aspect. What follows it is not, so it is
kept as bytes. It is read by hand because no Avro library tells where in a record a field lies.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from streamheal.errors import UnreadableError
from streamheal.formats import Frozen
from streamheal.lineage.locations import SCHEMA
from streamheal.names.urns import urn_from_key
from streamheal.wire.aspects import may_have_foreign_keys, parse_aspect

CHANGE_TYPES = ("UPSERT", "CREATE", "UPDATE", "DELETE", "PATCH", "RESTATE", "CREATE_ENTITY")

IsRepeat = Callable[[bytes, bytes, bytes, int], bool]
"""Takes a URN, an aspect's name, the record and its `Head.start`. True if the aspect would teach nothing."""

_CHANGE_BY_BYTE = {2 * number: name for number, name in enumerate(CHANGE_TYPES)}

_LENGTH = rb"[\x80-\xff]{0,4}+[\x01-\x7f]"
_URN = rb"urn:li:[^\x00]++"
_NO_KEY_THEN_CHANGE = rb"\x00[\x00\x02\x04\x08\x0a\x0c]"  # any but a delete
_ENDS_WHOLE = rb".*+(?<=\x00)"  # a record that is cut in its aspect does not end in a null


class Frame(Frozen, frozen=True):
    """What precedes the Avro of an uncompressed record: some fixed bytes, and then the id of its schema."""

    prefix: bytes
    id_bytes: int
    description: str
    """It completes "the record does not start with ..."."""


class Head(Frozen, frozen=True):
    """The fields of a record up to its aspect, and where in the record the aspect lies."""

    record: bytes
    """Uncompressed, with its frame."""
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


def never_a_repeat(urn: bytes, aspect_name: bytes, record: bytes, start: int) -> bool:
    return False


def record_filter(
    frame: Frame,
    schema_ids: Iterable[int],
    aspects: Collection[str],
    dataset_aspects: Collection[str],
    is_repeat: IsRepeat = never_a_repeat,
) -> Callable[[Sequence[bytes | None]], Iterator[int]]:
    """Makes a function that gives the places of the records whose heads are worth reading.

    Those are `aspects` of any entity, `dataset_aspects` of datasets unless `is_repeat`, other schema ids, and
    whatever looks unusual. It takes a quarter of the time of `read_head`, and rests on two facts: Avro writes
    an absent field as byte 0 and a present one as byte 2, and neither a URN nor JSON holds such a byte.

    Where schemas are among both, one with a foreign key is never a repeat.
    """
    frames = [frame.prefix + number.to_bytes(frame.id_bytes) for number in schema_ids]
    no_audit_header = _any_of(frames) + rb"\x00"
    entity = rb"(?>\x0edataset\x02%s(%s)|[\x01-\x7f][a-zA-Z]++\x02%s%s)" % (_LENGTH, _URN, _LENGTH, _URN)
    names = _any_of(map(str.encode, dataset_aspects)), _any_of(map(str.encode, aspects))
    name = rb"\x02[\x01-\x7f](?>(?(1)(%s)\x02|(?!))|(?!%s\x02)\w++\x02)" % names
    usual = re.compile(
        no_audit_header + entity + _NO_KEY_THEN_CHANGE + name + _ENDS_WHOLE, re.DOTALL
    ).fullmatch

    def is_plain_repeat(urn: bytes, aspect_name: bytes, record: bytes, start: int) -> bool:
        return not may_have_foreign_keys(record) and is_repeat(urn, aspect_name, record, start)

    passes = is_plain_repeat if SCHEMA in aspects else is_repeat
    return lambda records: (
        index
        for index, found in enumerate(map(usual, [each or b"" for each in records]))
        if found is None
        or (found.lastindex == 2 and not passes(found[1], found[2], found.string, found.end(2) + 1))
    )


def _any_of(choices: Iterable[bytes]) -> bytes:
    return b"(?:%s)" % (b"|".join(map(re.escape, choices)) or b"(?!)")


def read_frame(record: bytes, frame: Frame) -> tuple[int, int]:
    """The id of the record's schema, and where its Avro begins."""
    if not record.startswith(frame.prefix):
        raise UnreadableError("foreign_framing", f"the record does not start with {frame.description}")
    end = len(frame.prefix) + frame.id_bytes
    return int.from_bytes(record[len(frame.prefix) : end]), end


def read_head(record: bytes, frame: Frame) -> Head:
    """Raises UnreadableError, and nothing else, whatever the bytes."""
    schema_id, at = read_frame(record, frame)
    try:
        return _read_head(record, schema_id, at)
    except IndexError:
        raise UnreadableError("truncated", f"the record ends early, after {len(record)} bytes") from None
    except UnicodeDecodeError:
        raise UnreadableError("bad_avro", "a name in the record is not UTF-8") from None


def aspect_at(record: bytes, start: int) -> bytes:
    """The aspect whose length begins at `start`. Empty if the record is damaged there."""
    try:
        return _bytes(record, start)[0]
    except (IndexError, UnreadableError):
        return b""


def splice(head: Head, aspect: bytes) -> bytes:
    """The head's record with another aspect, and every other byte as it was."""
    return b"".join((head.record[: head.start], _encode_long(len(aspect)), aspect, head.record[head.end :]))


def _read_head(record: bytes, schema_id: int, at: int) -> Head:
    at = _skip_audit_header(record, at + 1) if _present(record, at) else at + 1
    raw_type, at = _bytes(record, at)
    urn, at = _optional_bytes(record, at)
    key, at = _optional_bytes(record, at)
    if key is not None:
        _, at = _bytes(record, at)  # its content type
    if (change_type := _CHANGE_BY_BYTE.get(record[at])) is None:
        raise UnreadableError("bad_avro", f"unknown change type {read_long(record, at)[0]}")
    name, at = _optional_bytes(record, at + 1)
    aspect, end = _optional_bytes(record, at)
    tail = end if aspect is None else _bytes(record, end)[1]
    entity_type, entity = raw_type.decode(), urn.decode() if urn else ""
    if key and not entity:
        entity = urn_from_key(entity_type, parse_aspect(key)) or ""
    aspect_name = None if name is None else name.decode()
    return Head(record, schema_id, entity_type, entity, change_type, aspect_name, aspect, at + 1, end, tail)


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
    return _bytes(record, at + 1) if record[at] == 2 or _present(record, at) else (None, at + 1)


def _bytes(record: bytes, at: int) -> tuple[bytes, int]:
    length, start = record[at], at + 1
    if length > 127:  # nearly all lengths take one byte or two
        length, start = length & 127 | record[start] << 7, at + 2
    if length & 1:
        raise UnreadableError("bad_avro", f"the length at byte {at} is negative")
    length, start = (length >> 1, start) if length < 16384 else read_long(record, at)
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
