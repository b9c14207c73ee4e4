"""The ledger and the audit of an install without Kafka: one SQLite file in the state folder.

Unlike the rest of that folder, the file is data and not a cache, so nothing here rebuilds or deletes it.
It holds the same keys and values as the two topics would. docs/reference/formats.md describes its tables.
"""

import fcntl
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from streamheal.errors import SettingsError, StreamhealError
from streamheal.formats import Pair, encode
from streamheal.ledger.audit import Audit

FILE_VERSION = 1

_SCHEMA = f"""
CREATE TABLE ledger (key BLOB PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE audit (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, entity TEXT NOT NULL, value BLOB NOT NULL);
CREATE TABLE handover (topic TEXT NOT NULL, audit_id INTEGER NOT NULL, finished INTEGER NOT NULL);
PRAGMA user_version = {FILE_VERSION};
"""
_PAGE = 1000
_BUSY_SECONDS = 60

AuditRow = tuple[int, int, str, bytes]
"""An audit record's id, its time, its entity, and the record itself."""


def ledger_file(state_dir: Path) -> Path:
    return state_dir / "ledger.sqlite"


class LocalLedger:
    """An open ledger file, for one thread. It reads a page at a time, so that it keeps no writer waiting."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database = database
        self.path = path

    def keep(self, ledger: Iterable[Pair], audit: Iterable[Audit]) -> None:
        """Stores all of the records or none, and returns once they are on the disk."""
        with self._database as database:
            for key, value in ledger:
                if value is None:
                    database.execute("DELETE FROM ledger WHERE key = ?", (key,))
                else:
                    database.execute("REPLACE INTO ledger VALUES (?, ?)", (key, value))
            rows = ((each.time, each.entity, encode(each)) for each in audit)
            database.executemany("INSERT INTO audit (time, entity, value) VALUES (?, ?, ?)", rows)

    def ledger_pages(self, prefix: bytes = b"") -> Iterator[list[tuple[bytes, bytes]]]:
        """The entries whose keys start with `prefix`, in the order of their keys."""
        query, start = "SELECT key, value FROM ledger WHERE key >= ? AND key < ? ORDER BY key LIMIT ?", prefix
        while page := self._database.execute(query, (start, prefix + b"\xff", _PAGE)).fetchall():
            yield page
            start = page[-1][0] + b"\0"

    def audit_pages(self, after_id: int = 0) -> Iterator[list[AuditRow]]:
        """The audit's records, in the order in which they were written."""
        query = "SELECT id, time, entity, value FROM audit WHERE id > ? ORDER BY id LIMIT ?"
        while page := self._database.execute(query, (after_id, _PAGE)).fetchall():
            yield page
            after_id = page[-1][0]

    def handover(self) -> tuple[str, int, bool] | None:
        """Once the move to Kafka has begun: the topic, the last audit id sent, and whether it is done."""
        row = self._database.execute("SELECT topic, audit_id, finished FROM handover").fetchone()
        return None if row is None else (row[0], row[1], bool(row[2]))

    def note_handover(self, topic: str, audit_id: int, *, finished: bool) -> None:
        with self._database as database:
            database.execute("DELETE FROM handover")
            database.execute("INSERT INTO handover VALUES (?, ?, ?)", (topic, audit_id, finished))

    def verify(self) -> None:
        """Reads the whole file, and raises if it is damaged."""
        (result,) = self._database.execute("PRAGMA quick_check(1)").fetchone()
        if result != "ok":
            raise sqlite3.DatabaseError(result)

    def refuse_if_handed_over(self) -> None:
        """Raises SettingsError if the file is out of date, because the ledger has moved to Kafka."""
        if handover := self.handover():
            raise SettingsError(
                f"the ledger in {self.path} has moved to the topic {handover[0]}: set kafka.bootstrap"
            )


@contextmanager
def open_local_ledger(state_dir: Path, *, writing: bool = False) -> Iterator[LocalLedger]:
    """With `writing`, it creates the file if need be, and keeps other writers out until it is closed.

    Without it nothing is created, and a missing file reads as an empty one.
    """
    path = ledger_file(state_dir)
    with ExitStack() as stack:
        if writing:
            stack.enter_context(_locked(path))
        try:
            if writing and not path.exists():
                _create(path)
            database = stack.enter_context(closing(_connect(path)))
            yield LocalLedger(database, path)
        except sqlite3.Error as error:
            raise StreamhealError(
                f"cannot use the ledger in {path}: {error}. The file is left as it is; "
                "if it is damaged, restore it from a backup"
            ) from None


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The system frees the lock however the process ends."""
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context(path.with_suffix(".lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StreamhealError(f"another streamheal is writing {path}: wait until it has ended") from None
        except OSError as error:
            raise StreamhealError(f"cannot use {path.parent} as state_dir: {error.strerror}") from None
        yield


def _create(path: Path) -> None:
    """Builds the file under another name, so that an empty or half-made ledger always means damage."""
    new = path.with_suffix(".new")
    new.unlink(missing_ok=True)
    with closing(sqlite3.connect(new)) as database:
        database.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
    new.rename(path)


def _connect(path: Path) -> sqlite3.Connection:
    if not path.exists():
        empty = sqlite3.connect(":memory:")
        empty.executescript(_SCHEMA)
        return empty
    database = sqlite3.connect(path, timeout=_BUSY_SECONDS)
    with ExitStack() as on_failure:
        on_failure.callback(database.close)
        database.execute("PRAGMA synchronous = EXTRA")  # with a rollback journal, which works on any volume
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FILE_VERSION:
            raise StreamhealError(
                f"{path} has format version {version}, and this release reads up to {FILE_VERSION}: "
                "run the newer release that wrote it"
            )
        if version < 1:
            raise sqlite3.DatabaseError("it is empty, or not streamheal's")
        on_failure.pop_all()
    return database
