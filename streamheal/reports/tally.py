"""Adds findings up. They are kept in a scratch database, so memory does not grow with them."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import json

from streamheal.analysis.model import NearMiss, ReferenceCounts, Status
from streamheal.analysis.survey import ReferenceFinding
from streamheal.reports.model import Gain, Ranking, Target, TargetList
from streamheal.wire.scratch import storable

_BATCH = 5000
_BROKEN = Status.HEALABLE, Status.UNRESOLVED
_SUMS = ", ".join(f"coalesce(sum(n * (status = '{status}')), 0) AS {status}" for status in Status)
_WORST_FIRST = "ORDER BY unresolved DESC, healable DESC, exact + unchecked DESC, 1"
_NONE = dict.fromkeys(Status, 0)
_TABLES: dict[str, tuple[str, ...]] = {
    "counts": ("pipeline", "status", "platform", "cause", "n"),
    "entities": ("entity", *Status),
    **dict.fromkeys(_BROKEN, ("entity", "reference", "cause", "healed", "enable", "near", "n")),
    "gains": ("enable", "reference", "healed", "n"),
}


class Tally:
    """Counts findings by cause, platform, pipeline and entity. With `top`, each list has that many rows."""

    def __init__(self, database: sqlite3.Connection, top: int | None) -> None:
        self._database = database
        self._top = -1 if top is None else top
        self._counts: dict[tuple[str, Status, str, str], int] = defaultdict(int)
        self._waiting: dict[str, list[tuple[object, ...]]] = {table: [] for table in _TABLES}
        for table, columns in _TABLES.items():
            database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")

    def add(self, entity: str, pipeline: str, findings: Iterable[ReferenceFinding]) -> None:
        entity, waiting, by_status = storable(entity), self._waiting, _NONE.copy()
        same: dict[ReferenceFinding, int] = {}
        for each in findings:
            same[each] = same.get(each, 0) + 1
        for each, n in same.items():
            status, remedies = each.status, each.remedies
            self._counts[pipeline, status, each.platform, each.cause] += n
            by_status[status] += n
            if not (remedies or status in _BROKEN):
                continue
            reference, healed = storable(each.reference), storable(each.healed)
            for enable in remedies:
                waiting["gains"].append((" ".join(enable), reference, healed, n))
            if status in _BROKEN:
                first = " ".join(remedies[0]) if remedies else ""
                near = json.encode(each.near_misses).decode() if each.near_misses else ""
                waiting[status].append((entity, reference, each.cause, healed, first, near, n))
        waiting["entities"].append((entity, *by_status.values()))
        if len(waiting["entities"]) + len(waiting["healable"]) + len(waiting["unresolved"]) >= _BATCH:
            self._write()

    def totals(self) -> ReferenceCounts:
        return ReferenceCounts(*self._rows(f"SELECT 'all', {_SUMS} FROM counts")[0])

    def healable_with_more(self) -> int:
        return self._rows("SELECT sum(n) FROM unresolved WHERE enable != ''")[0][0] or 0

    def causes(self) -> list[ReferenceCounts]:
        query = f"SELECT cause, {_SUMS} FROM counts WHERE cause != '' GROUP BY cause {_WORST_FIRST}"
        return sorted((ReferenceCounts(*row) for row in self._rows(query)), key=lambda cause: -cause.broken)

    def ranking(self, by: Literal["platform", "pipeline", "entity"]) -> Ranking:
        """Entities are listed only if they have a broken reference."""
        query = f"SELECT {by}, {_SUMS} FROM counts GROUP BY {by}"
        if by == "entity":
            sums = ", ".join(f"sum({status}) AS {status}" for status in Status)
            query = f"SELECT entity, {sums} FROM entities GROUP BY entity HAVING sum(healable + unresolved)"
        total, rows = self._worst(query, _WORST_FIRST)
        return Ranking(total, [ReferenceCounts(*row) for row in rows])

    def targets(self, status: Status) -> TargetList:
        """For a status of broken references."""
        total, rows = self._worst(
            "SELECT reference, cause, healed, enable, near, "
            "sum(n) AS uses, count(DISTINCT entity), min(entity) "
            f"FROM {status} GROUP BY reference, cause, healed, enable, near",
            "ORDER BY uses DESC, 1, 2, 3, 4, 5",
        )
        return TargetList(total, [_target(*row) for row in rows])

    def all_unresolved(self) -> dict[str, int]:
        """By reference, how many entities hold it. All runs of jobs count as one, since each is new."""
        holder = "CASE WHEN entity LIKE 'urn:li:dataProcessInstance:%' THEN '' ELSE entity END"
        query = f"SELECT reference, count(DISTINCT {holder}) FROM unresolved GROUP BY reference"
        return dict(self._rows(query))

    def gains(self, rules_off: Iterable[str]) -> list[Gain]:
        """The greatest first. Each rule that is off is there, even if it would heal nothing."""
        # Beside max(), SQLite gives the other columns of the row that holds the maximum.
        rows = self._rows(
            "SELECT enable, sum(uses) AS total, reference, healed, max(uses) FROM "
            "(SELECT *, sum(n) AS uses FROM gains GROUP BY enable, reference, healed) "
            "GROUP BY enable ORDER BY total DESC, enable"
        )
        gains = [Gain(tuple(enable.split()), n, before, after) for enable, n, before, after, _ in rows]
        useful = {gain.enable for gain in gains}
        return gains + [Gain((rule,), 0) for rule in rules_off if (rule,) not in useful]

    def _worst(self, query: str, order: str) -> tuple[int, list[Any]]:
        self._rows(f"CREATE TABLE ranked AS {query}")
        [(total,)] = self._rows("SELECT count(*) FROM ranked")
        rows = self._rows(f"SELECT * FROM ranked {order} LIMIT {self._top}")
        self._rows("DROP TABLE ranked")
        return total, rows

    def _rows(self, query: str) -> list[Any]:
        self._write()
        return self._database.execute(query).fetchall()

    def _write(self) -> None:
        for (pipeline, status, platform, cause), n in self._counts.items():
            self._waiting["counts"].append((storable(pipeline), str(status), storable(platform), cause, n))
        self._counts.clear()
        for table, rows in self._waiting.items():
            marks = ", ".join("?" * len(_TABLES[table]))
            self._database.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
            rows.clear()


def _target(
    reference: str, cause: str, healed: str, enable: str, near: str, uses: int, entities: int, example: str
) -> Target:
    near_misses = json.decode(near or "[]", type=tuple[NearMiss, ...])
    return Target(
        reference, cause, healed or None, tuple(enable.split()), near_misses, uses, entities, example
    )
