"""Caches resolutions until the catalog changes under them."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from hashlib import sha256
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from streamheal.catalog import Dataset, Entry, Table
from streamheal.names.urns import DatasetUrn, fold
from streamheal.resolve.casing import Columns
from streamheal.resolve.merges import Merges
from streamheal.resolve.results import Resolution

MAX_REMEMBERED = 100_000
"""References and columns together. Past it the memo starts again, which bounds its memory."""


class Memo:
    """The resolver's cache, which drops a result once a fact behind it changes. For one thread."""

    # Plain dicts: a look-up is the hottest line of the relay, and no cache library drops by dependency.
    def __init__(self, table: Table, merges: Merges, *, in_flight: bool) -> None:
        self._table = table
        self._merges = merges
        self._in_flight = in_flight
        self._feeds = table.changes, merges.merge_changes
        self._versions = [feed.version for feed in self._feeds]
        self._expires = math.inf
        self._weight = 0
        self.generation = 0
        """Goes up whenever `refresh` may have dropped something."""
        self.tables: dict[Hashable, dict[str, Resolution]] = defaultdict(dict)
        self.columns: dict[Hashable, dict[str, Resolution]] = defaultdict(dict)
        """Both by context, then by reference."""
        self.schemas: dict[str, Columns] = {}
        self._entries: dict[str, Entry] = {}
        self._odd_keys: dict[str, list[str]] = {}
        self._digests: dict[str, bytes] = {}
        self._without_digest: set[str] = set()  # where a result has depended on a soft-deleted table
        self._dependents: dict[str, list[tuple[dict[str, Any], str]]] = {}

    def refresh(self) -> None:
        """Drops whatever a change to the table, or the passing of time, has made doubtful. Call it often."""
        for index, feed in enumerate(self._feeds):
            if feed.version != self._versions[index]:
                self._versions[index], changed = feed.since(self._versions[index])
                self._drop(changed)
        if self._weight > MAX_REMEMBERED or self._table.clock() >= self._expires:
            self._clear()

    def find(self, key: str) -> Entry:
        entry = self._entries.get(key)
        if entry is None:
            entry = self._entries[key] = self._with_merged_stubs(
                key, self._table.find(key, in_flight=self._in_flight)
            )
            if entry.expires < self._expires:
                self._expires = entry.expires
            self._weight += 1 + len(key) // 256
            for dataset in entry.datasets:
                self._weight += (len(dataset.columns) + len(dataset.upstreams)) // 4
        return entry

    def dataset(self, urn: str) -> Dataset | None:
        """The live dataset with exactly this URN."""
        return next((each for each in self.find(fold(urn) or "").datasets if each.urn == urn), None)

    def soft_deleted_table(self, urn: DatasetUrn) -> str | None:
        """The soft-deleted table that has this name, as it is or all in one letter case."""
        for name in (urn.name, urn.name.lower(), urn.name.upper()):
            dataset = self._table.confirmed(str(urn._replace(name=name)))[0]
            if dataset.exists and dataset.removed and dataset.described:
                self._without_digest.add(urn.key)
                return dataset.urn
        return None

    def keys_with_normal_form(self, key: str) -> list[str]:
        keys = self._odd_keys.get(key)
        if keys is None:
            keys = self._odd_keys[key] = self._table.keys_with_normal_form(key, in_flight=self._in_flight)
        return keys

    def digest(self, key: str) -> bytes | None:
        """Stands for all that a resolution can have read under `key`. None unless the table covers it."""
        if key in self._without_digest:
            return None
        digest = self._digests.get(key)
        if digest is None and self._table.covers(key):
            entry = self.find(key)
            read = entry.datasets, entry.deleted_stubs, entry.complete, self.keys_with_normal_form(key)
            digest = self._digests[key] = sha256(msgpack.encode(read)).digest()
        return digest

    def depends(self, remembered: dict[str, Any], name: str, keys: Iterable[str]) -> None:
        """Notes that `name` goes from `remembered` when one of `keys` changes."""
        self._weight += 1 + len(name) // 256
        for key in keys:
            self._dependents.setdefault(key, []).append((remembered, name))

    def _with_merged_stubs(self, key: str, entry: Entry) -> Entry:
        """A merge outlives its stub, so a merged stub that was hard-deleted counts as soft-deleted."""
        for urn in self._merges.merged_stubs(key):
            if all(each.urn != urn for each in entry.datasets + entry.deleted_stubs):
                gone = Dataset(urn, False, False, (), False, False)
                entry = replace(entry, deleted_stubs=(*entry.deleted_stubs, gone))
        return entry

    def _drop(self, keys: Iterable[str] | None) -> None:
        """None stands for every key."""
        self.generation += 1
        if keys is None:
            self._clear()
        for key in keys or ():
            self._entries.pop(key, None)
            self._odd_keys.pop(key, None)
            self._digests.pop(key, None)
            for remembered, name in self._dependents.pop(key, ()):
                remembered.pop(name, None)

    def _clear(self) -> None:
        for remembered in (self.tables, self.columns, self.schemas, self._entries, self._dependents):
            remembered.clear()
        self._odd_keys.clear()
        self._digests.clear()
        self.generation += 1
        self._expires, self._weight = math.inf, 0
