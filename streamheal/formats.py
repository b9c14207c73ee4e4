"""Encodes and decodes the records of streamheal's own topics. Each value is JSON with a version, `v`."""

from collections.abc import Sequence
from typing import Generic, Literal, TypeVar

import msgspec

from streamheal.errors import StreamhealError

VERSION = 3
"""The newest that this release reads."""
MAX_RECORD_BYTES = 32 << 20
"""The limit of the clients and of streamheal's own topics. DataHub's records reach 5 MiB."""

Record = TypeVar("Record")
Pair = tuple[bytes, bytes | None]
"""The key and the value of a record on a compacted topic. No value deletes the key."""

encode = msgspec.json.Encoder().encode


class Frozen(msgspec.Struct, frozen=True, gc=False):
    """The base of plain data in the modules that may be compiled, since mypyc drops a class's keywords."""


class Origin(msgspec.Struct, tag_field="kind", tag="origin"):
    """The first record of a compacted topic. Its key, `origin|` and a random name, names the topic's life."""

    v: Literal[1] = 1


class _Versioned(msgspec.Struct):
    """The one member that every format version has."""

    v: int


class Decoder(Generic[Record]):
    """Reads the values of one of streamheal's own topics as one type of record."""

    def __init__(self, kind: object, topic: str) -> None:
        self._decode = msgspec.json.Decoder(kind, float_hook=msgspec.Raw).decode
        self._topic = topic

    def __call__(self, value: bytes) -> Record | None:
        """None for what streamheal did not write. A newer format stops it, rather than be half read."""
        try:
            record: Record = self._decode(value)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self._refuse_newer(value)
            return None
        return record

    def all(self, values: Sequence[bytes | None]) -> list[Record] | None:
        """With no Python code between one and the next. None if any is a tombstone, or is not read."""
        try:
            return list(map(self._decode, values))  # type: ignore[arg-type]
        except (msgspec.DecodeError, UnicodeError, RecursionError, TypeError):
            return None

    def _refuse_newer(self, value: bytes) -> None:
        try:
            version = msgspec.json.decode(value, type=_Versioned).v
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return
        if version > VERSION:
            raise StreamhealError(
                f"{self._topic} holds format version {version}, and this release reads up to {VERSION}: "
                "run the newer release that wrote it"
            )
