"""Encodes and decodes the records of streamheal's own topics. Each value is JSON with a version, `v`."""

from typing import Generic, Protocol, TypeVar

import msgspec

from streamheal.errors import StreamhealError
from streamheal.stream.sender import Send

VERSION = 1

Record = TypeVar("Record")

encode = msgspec.json.Encoder().encode


class Keyed(Protocol):
    @property
    def key(self) -> str: ...


class _Versioned(msgspec.Struct):
    v: int


def to_send(topic: str, record: Keyed) -> Send:
    """For a compacted topic. All goes to partition 0, so that a mark follows the facts it speaks for."""
    return Send(topic, encode(record), record.key.encode(), 0)


class Decoder(Generic[Record]):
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
