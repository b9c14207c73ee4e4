"""Keeps the resolved rows on disk until all are checked, and hands them back job by job."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct, msgpack

from streamheal.csv_import.header import SQL
from streamheal.heal.links import End
from streamheal.wire.scratch import scratch_database

MAX_SQL_BYTES = 4 << 20
"""For one job, whose statements travel in one record."""

_SCHEMA = """
CREATE TABLE datasets (urn TEXT, kind TEXT, name TEXT, instance TEXT);
CREATE TABLE links (job TEXT, link BLOB);
"""
_STATEMENT_FRAMING_BYTES = 64
_MOST_BYTES_PER_CHARACTER = 12
_BUCKETS = 1 << 14


class NewDataset(NamedTuple):
    """A dataset that the import creates. `kind` is its subtype in DataHub."""

    urn: str
    kind: str
    name: str
    instance: str | None


class LinkRow(Struct, frozen=True, gc=False, array_like=True):
    """What one row adds to its job. An end's column is empty where the end is a whole dataset."""

    number: int
    line: int
    name: str
    flow_name: str
    source: End
    source_column: End
    target: End
    target_column: End
    extras: dict[str, str]


class Spool:
    """Holds the checked rows in a temporary SQLite file, so that memory does not grow with them."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._encode = msgpack.Encoder().encode
        self._decode = msgpack.Decoder(LinkRow | None).decode
        # Jobs share these upper bounds on their SQL, which spare nearly every file a pass to measure it.
        self._sql_bounds = [0] * _BUCKETS
        self._sql_ends: dict[str, int] = {}

    def add_dataset(self, dataset: NewDataset) -> None:
        self._database.execute("INSERT INTO datasets VALUES (?, ?, ?, ?)", dataset)

    def add_link(self, job: str, link: LinkRow | None) -> None:
        """None stands for a row of the job that was skipped."""
        self._database.execute("INSERT INTO links VALUES (?, ?)", (job, self._encode(link)))
        if link and (sql := link.extras.get(SQL)):
            bound = len(sql) * _MOST_BYTES_PER_CHARACTER + _STATEMENT_FRAMING_BYTES
            self._sql_bounds[hash(job) % _BUCKETS] += bound

    def datasets(self) -> Iterator[NewDataset]:
        return map(NewDataset._make, self._database.execute("SELECT * FROM datasets ORDER BY rowid"))

    def jobs(self) -> Iterator[tuple[str, Iterator[LinkRow | None]]]:
        """Each job with its rows in the file's order, less any SQL past the limit. A flow's jobs adjoin."""
        found = self._database.execute("SELECT job, link FROM links ORDER BY job, rowid")
        for job, rows in groupby(found, itemgetter(0)):
            links = map(self._decode, map(itemgetter(1), rows))
            end = self._sql_ends.get(job)
            yield job, links if end is None else map(partial(_without_sql_from, end), links)

    def limit_sql(self) -> list[LinkRow]:
        """Ends each job's SQL at the row where it passes MAX_SQL_BYTES, and returns those rows."""
        if max(self._sql_bounds) <= MAX_SQL_BYTES:
            return []
        overflows = {job: link for job, links in self.jobs() if (link := _overflow(links))}
        self._sql_ends = {job: link.number for job, link in overflows.items()}
        return list(overflows.values())


@contextmanager
def open_spool() -> Iterator[Spool]:
    with scratch_database() as database:
        database.executescript(_SCHEMA)
        yield Spool(database)


def _overflow(links: Iterable[LinkRow | None]) -> LinkRow | None:
    seen, size = set(), 0
    for link in filter(None, links):
        if (sql := link.extras.get(SQL)) and sql not in seen:
            seen.add(sql)
            size += len(json.dumps(sql)) + _STATEMENT_FRAMING_BYTES
            if size > MAX_SQL_BYTES:
                return link
    return None


def _without_sql_from(number: int, link: LinkRow | None) -> LinkRow | None:
    if link and link.number >= number:
        link.extras.pop(SQL, None)
    return link
