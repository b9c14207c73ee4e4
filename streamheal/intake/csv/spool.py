"""Keeps the resolved rows on disk until all are checked, and hands them back job by job."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import groupby, starmap
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct, msgpack

from streamheal.errors import StreamhealError
from streamheal.intake.csv.header import SQL
from streamheal.intake.csv.sheet import Row

MAX_SQL_BYTES = 4 << 20
"""For one job, whose statements travel in one record."""

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -32000;
CREATE TABLE datasets (urn TEXT, kind TEXT, name TEXT, instance TEXT);
CREATE TABLE links (job TEXT, number INTEGER, link BLOB);
CREATE TABLE statements (job TEXT, number INTEGER, line INTEGER, digest INTEGER, size INTEGER);
"""
_OVERFLOWS = """
WITH firsts AS (SELECT job, min(number) AS number, line, size FROM statements GROUP BY job, digest),
sums AS (SELECT job, number, line, sum(size) OVER (PARTITION BY job ORDER BY number) AS total FROM firsts)
SELECT min(number), line, job FROM sums WHERE total > ? GROUP BY job ORDER BY 1
"""
_STATEMENT_FRAMING_BYTES = 64
_BUFFERED_BYTES = 1 << 20


class NewDataset(NamedTuple):
    urn: str
    kind: str
    name: str
    instance: str | None


class Overflow(NamedTuple):
    number: int
    line: int
    job: str


class Link(Struct, frozen=True, gc=False, array_like=True):
    """What one row adds to its job. An end's column is empty where the end is a whole dataset."""

    name: str
    flow_name: str
    source: str
    source_column: str
    target: str
    target_column: str
    extras: dict[str, str]


class Spool:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._encode = msgpack.Encoder().encode
        self._decode = msgpack.Decoder(Link | None).decode
        self._links: list[tuple[str, int, bytes]] = []
        self._statements: list[tuple[str, int, int, int, int]] = []
        self._buffered = 0
        self._sql_ends: dict[str, int] = {}

    def add_dataset(self, dataset: NewDataset) -> None:
        self._database.execute("INSERT INTO datasets VALUES (?, ?, ?, ?)", dataset)

    def add_link(self, job: str, row: Row, link: Link | None) -> None:
        """None stands for a row of the job that was skipped."""
        encoded = self._encode(link)
        self._links.append((job, row.number, encoded))
        if link and (sql := link.extras.get(SQL)):
            size = len(json.dumps(sql)) + _STATEMENT_FRAMING_BYTES
            self._statements.append((job, row.number, row.line, hash(sql), size))
        self._buffered += len(job) + len(encoded)
        if self._buffered > _BUFFERED_BYTES:
            self._flush()

    def limit_sql(self) -> list[Overflow]:
        """Leaves out each job's SQL from the row at which it passes MAX_SQL_BYTES, and returns those rows."""
        self._flush()
        overflows = list(map(Overflow._make, self._database.execute(_OVERFLOWS, (MAX_SQL_BYTES,))))
        self._sql_ends = {overflow.job: overflow.number for overflow in overflows}
        return overflows

    def datasets(self) -> Iterator[NewDataset]:
        return map(NewDataset._make, self._database.execute("SELECT * FROM datasets ORDER BY rowid"))

    def jobs(self) -> Iterator[tuple[str, Iterator[Link | None]]]:
        """Each job with its rows in the file's order. The jobs of a flow come together."""
        self._flush()
        found = self._database.execute("SELECT job, number, link FROM links ORDER BY job, number")
        for job, rows in groupby(found, itemgetter(0)):
            yield job, starmap(self._link, rows)

    def _link(self, job: str, number: int, encoded: bytes) -> Link | None:
        link: Link | None = self._decode(encoded)
        if link and job in self._sql_ends and number >= self._sql_ends[job]:
            link.extras.pop(SQL, None)
        return link

    def _flush(self) -> None:
        self._database.executemany("INSERT INTO links VALUES (?, ?, ?)", self._links)
        self._database.executemany("INSERT INTO statements VALUES (?, ?, ?, ?, ?)", self._statements)
        self._links, self._statements, self._buffered = [], [], 0


@contextmanager
def open_spool() -> Iterator[Spool]:
    try:
        # With no name, SQLite makes a file in the temporary folder that goes when the process does.
        with closing(sqlite3.connect("")) as database:
            database.executescript(_SCHEMA)
            yield Spool(database)
    except sqlite3.OperationalError as error:
        raise StreamhealError(f"cannot keep the rows in the temporary folder (TMPDIR): {error}") from None
