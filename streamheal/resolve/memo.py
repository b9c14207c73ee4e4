"""Remembers results for exactly as long as the facts behind them stand."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

from streamheal.catalog import Dataset, Entry, Table
from streamheal.names.urns import fold
from streamheal.resolve.casing import Columns
from streamheal.resolve.results import Resolution

MAX_REMEMBERED = 100_000
"""References and columns together. Past it the memo starts again, which bounds its memory."""


class Memo:
    """The resolver's cache, which drops a result once a fact behind it changes. For one thread."""

    # Plain dicts: a look-up is the hottest line of the relay, and no cache library drops by dependency.
    def __init__(self, table: Table, *, in_flight: bool) -> None:
        self._table = table
        self._in_flight = in_flight
        self._version = table.changes.version
        self._expires = math.inf
        self._weight = 0
        self.tables: dict[Hashable, dict[str, Resolution]] = defaultdict(dict)
        self.columns: dict[Hashable, dict[str, Resolution]] = defaultdict(dict)
        """Both by context, then by reference."""
        self.schemas: dict[str, Columns] = {}
        self._entries: dict[str, Entry] = {}
        self._dependents: dict[str, list[tuple[dict[str, Any], str]]] = {}

    def refresh(self) -> None:
        """Drops whatever a change to the table, or the passing of time, has made doubtful. Call it often."""
        changed: Iterable[str] | None = ()
        if self._table.changes.version != self._version:
            self._version, changed = self._table.changes.since(self._version)
        if changed is None or self._weight > MAX_REMEMBERED or self._table.clock() >= self._expires:
            self._clear()
            return
        for key in changed:
            self._entries.pop(key, None)
            for remembered, name in self._dependents.pop(key, ()):
                remembered.pop(name, None)

    def find(self, key: str) -> Entry:
        entry = self._entries.get(key)
        if entry is None:
            entry = self._entries[key] = self._table.find(key, in_flight=self._in_flight)
            if entry.expires < self._expires:
                self._expires = entry.expires
            self._weight += 1 + len(key) // 256
            for dataset in entry.datasets:
                self._weight += (len(dataset.columns) + len(dataset.upstreams)) // 4
        return entry

    def dataset(self, urn: str) -> Dataset | None:
        """The live dataset with exactly this URN."""
        return next((each for each in self.find(fold(urn) or "").datasets if each.urn == urn), None)

    def keys_with_normal_form(self, key: str) -> list[str]:
        return self._table.keys_with_normal_form(key, in_flight=self._in_flight)

    def depends(self, remembered: dict[str, Any], name: str, keys: Iterable[str]) -> None:
        """Notes that `name` goes from `remembered` when one of `keys` changes."""
        self._weight += 1 + len(name) // 256
        for key in keys:
            self._dependents.setdefault(key, []).append((remembered, name))

    def _clear(self) -> None:
        for remembered in (self.tables, self.columns, self.schemas, self._entries, self._dependents):
            remembered.clear()
        self._expires, self._weight = math.inf, 0
