"""A database in a temporary file, for what grows with the input and so must not be kept in memory."""

import json
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import msgspec

from streamheal.errors import StreamhealError
from streamheal.wire.files import ascii_json

_decode = msgspec.json.Decoder(float_hook=float).decode


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    with _needing_room(), closing(_connect(cache_kib=32 * 1024)) as database:
        yield database


class ScratchList:
    """JSON values that can be read back in order, any number of times. NaN and infinity may become null."""

    def __init__(self) -> None:
        self._database = _connect(cache_kib=256)
        self._database.execute("CREATE TABLE list (json)")
        weakref.finalize(self, self._database.close)

    def append(self, value: Any) -> None:
        try:
            stored: bytes | str = msgspec.json.encode(value)
        except UnicodeEncodeError:  # half of a surrogate pair, which only the slower `json` takes
            stored = ascii_json(value)
        with _needing_room():
            self._database.execute("INSERT INTO list VALUES (?)", [stored])

    def __iter__(self) -> Iterator[Any]:
        for (stored,) in self._database.execute("SELECT json FROM list ORDER BY rowid"):
            yield _decode(stored) if isinstance(stored, bytes) else json.loads(stored)


def _connect(cache_kib: int) -> sqlite3.Connection:
    """SQLite makes the file only once its cache is full, and removes it however the process ends."""
    database = sqlite3.connect("", check_same_thread=False)
    database.executescript(f"PRAGMA cache_size = -{cache_kib}; PRAGMA journal_mode = OFF")
    return database


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        message = f"cannot use a temporary file: {error}; set TMPDIR to a folder with room"
        raise StreamhealError(message) from error


def storable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot. Such a half is written as its escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
