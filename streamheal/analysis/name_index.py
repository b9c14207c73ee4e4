"""Finds the datasets that a name would match if one part of its URN were different."""

import re
import sqlite3
from collections.abc import Iterator

from streamheal.analysis.model import NearMiss
from streamheal.catalog import Table
from streamheal.names.urns import DatasetUrn, parse_dataset
from streamheal.wire.scratch import storable

MAX_OF_A_KIND = 3

_AFTER_PREFIX = re.compile(r"[^./]+\.(.+)", re.DOTALL)
_HERE = "platform = :platform AND env = :env"

# The likeliest kind comes first. Each is a range of one index, so none costs more in a larger catalog.
_KINDS = {
    "soft_deleted": f"by_name WHERE name = :name AND removed = 1 AND {_HERE}",
    "other_environment": "by_name WHERE name = :name AND removed = 0 "
    "AND platform = :platform AND env != :env",
    "missing_instance": f"by_tail WHERE tail = :name AND removed = 0 AND {_HERE}",
    "extra_instance": f"by_name WHERE name = :tail AND removed = 0 AND {_HERE}",
    "other_platform": "by_name WHERE name = :name AND removed = 0 AND platform != :platform AND env = :env",
    "other_instance": f"by_tail WHERE tail = :long_tail AND removed = 0 AND {_HERE} AND name != :name",
}


class NameIndex:
    """The catalog's names, indexed by their parts, for finding near misses.

    It scans the table once, at the first question, and does not see later changes.
    """

    def __init__(self, table: Table, database: sqlite3.Connection) -> None:
        self._table = table
        self._database = database
        self._platforms: set[str] | None = None

    def near(self, urn: DatasetUrn) -> tuple[NearMiss, ...]:
        self.platforms()
        name, tail, platform, env = _parts(urn)
        # A bare table name in another schema is another table, so that is no near miss.
        long_tail = tail if tail and ("." in tail or "/" in tail) else None
        given = {"name": name, "tail": tail, "long_tail": long_tail, "platform": platform, "env": env}
        return tuple(
            NearMiss(kind, found)
            for kind, where in _KINDS.items()
            for (found,) in self._database.execute(
                f"SELECT urn FROM names INDEXED BY {where} LIMIT {MAX_OF_A_KIND}", given
            )
        )

    def platforms(self) -> set[str]:
        """Those that have a live dataset."""
        if self._platforms is None:
            self._platforms = set()
            run = self._database.execute
            run("CREATE TABLE names (name, tail, platform, env, removed, urn)")
            rows = self._rows(self._platforms)
            self._database.executemany("INSERT INTO names VALUES (?, ?, ?, ?, ?, ?)", rows)
            run("CREATE INDEX by_name ON names (name, removed, platform, env)")
            run("CREATE INDEX by_tail ON names (tail, removed, platform, env)")
        return self._platforms

    def _rows(self, platforms: set[str]) -> Iterator[tuple[object, ...]]:
        for dataset in self._table.datasets():
            if urn := parse_dataset(dataset.urn):
                if dataset.live:
                    platforms.add(urn.platform)
                yield *_parts(urn), dataset.removed, storable(dataset.urn)


def _parts(urn: DatasetUrn) -> tuple[str, str | None, str, str]:
    """The folded name, the same without what may be a platform instance, the platform and the environment."""
    name = storable(urn.name.lower())
    tail = _AFTER_PREFIX.fullmatch(name)
    return name, tail[1] if tail else None, storable(urn.platform), storable(urn.env)
