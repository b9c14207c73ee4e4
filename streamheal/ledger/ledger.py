"""The local copy of the ledger topic, with indexes from datasets to the aspects that depend on them."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import get_args

import msgspec
from msgspec import UNSET

from streamheal.catalog.changes import ChangeFeed
from streamheal.catalog.store import MAX_KEY, MemoryStore, Store
from streamheal.formats import MAX_RECORD_BYTES, Decoder, Pair, encode
from streamheal.heal.carrying import CARRIED_ASPECTS
from streamheal.heal.written import Written
from streamheal.ledger.migrations import LedgerDecoder
from streamheal.ledger.records import (
    Carried,
    Deleted,
    LedgerRecord,
    Linked,
    Merge,
    RecordKind,
    Relayed,
    RelayedWrite,
    Retention,
    SeriesLink,
    Stored,
    Undone,
    split_subject,
)
from streamheal.ledger.records import subject as subject_of
from streamheal.names.urns import fold
from streamheal.resolve.merges import Merges

LAYOUT = 3
"""The version of what the ledger keeps in its store. A store of another version is rebuilt."""

KINDS: tuple[RecordKind, ...] = get_args(RecordKind)
RETENTION_KEY = b"retention|"

_INDEX, _TRACKED, _WAITING, _STUBS, _MERGED = b"#key", b"#tracked", b"#waiting", b"#stubs", b"#merged"
_SIZES, _BASIS, _LONG_KEY = b"#sizes", b"#basis", b"#long"
_KIND_OF = {kind.encode(): kind for kind in KINDS}
_RELAYS_KINDS = ("relayed", "earlier")
_NO_HOLDS: frozenset[tuple[str, str]] = frozenset()

_Changes = dict[bytes, bytes | None]


class StoredSummary(msgspec.Struct, frozen=True, gc=False):
    """What can be asked of a `Stored`, of any version, without decoding its aspect."""

    time: int
    keys: list[str]
    waiting: bool
    v: int
    aspect: msgspec.Raw
    attempts: msgspec.Raw
    as_relayed: int | None = None

    @property
    def is_blank(self) -> bool:
        return self.aspect == msgspec.Raw(b"null")


class _Linking(msgspec.Struct):
    """The member by which a record continues a series."""

    earlier: SeriesLink | None = None


def pair(kind: RecordKind, name: str, record: LedgerRecord | None) -> Pair:
    """The key and the value for the topic. `name` is a subject, or for `merge` and `deleted` an entity."""
    return f"{kind}|{name}".encode(), None if record is None else encode(record)


def earlier_name(kind: str, subject: str, link: SeriesLink) -> str:
    """What follows `earlier|` in the key of a record that a later one of its subject builds on."""
    return f"{link[0]}|{link[1]}|{kind}|{subject}"


class Ledger(Merges):
    """Each aspect's original spellings, repairs and holds, and the merged stubs.

    Any thread may use it.
    """

    def __init__(
        self, store: Store | None = None, topic: str = "the ledger", size_limit: int = MAX_RECORD_BYTES
    ) -> None:
        super().__init__()
        self._size_limit = min(size_limit, MAX_RECORD_BYTES)  # the topic's, and the producer's
        self._store = MemoryStore() if store is None else store
        self._summary = Decoder[StoredSummary](StoredSummary, topic)
        self._linking = Decoder[_Linking](_Linking, topic)
        self._relayed = LedgerDecoder[Relayed](Relayed, topic)
        self._stored = LedgerDecoder[Stored](Stored, topic)
        self._undone = LedgerDecoder[Undone](Undone, topic)
        self._carried = LedgerDecoder[Carried](Carried, topic)
        self._merge = LedgerDecoder[Merge](Merge, topic)
        self._linked = LedgerDecoder[Linked](Linked, topic)
        self._deleted = LedgerDecoder[Deleted](Deleted, topic)
        self._retention = LedgerDecoder[Retention](Retention, topic)
        self._unacknowledged: _Changes = {}
        self._lock, self._applying = threading.Lock(), threading.Lock()
        self.due = ChangeFeed()
        """The subjects that need another look: a command has written them, or their stubs have changed."""
        self.waiting = int(self._store.get(_WAITING) or 0)
        entries, self.size = msgspec.json.decode(self._store.get(_SIZES) or b"[{},0]")
        """The bytes of all keys and values, as the topic has them once it is compacted."""
        self.entries = Counter[str](entries)
        """How many there are of each kind."""
        # A relay that runs alone never has the other kinds, and need not look for them.
        self._kinds = {*_RELAYS_KINDS, *+self.entries}

    @property
    def has_merges(self) -> bool:
        """Whether a stub was ever merged, so that DataHub may hold edges that were moved or carried."""
        return "merge" in self._kinds or "carried" in self._kinds

    def fits(self, record: Pair) -> bool:
        """Whether the ledger topic takes it, with room to spare for its framing."""
        return len(record[0]) + len(record[1] or b"") < self._size_limit * 31 // 32

    def writes(self, subject: str, after: int = 0) -> list[RelayedWrite]:
        """The relay's writes that are later than `after`, oldest first."""
        writes: list[RelayedWrite] = []
        record, place = self.last_relayed(subject), None
        while record:
            later = [each for each in reversed(record.writes) if each.at > after]
            writes += later
            link = record.earlier
            if len(later) < len(record.writes) or link is UNSET or (place is not None and link[1] >= place):
                break
            record, place = (
                self._relayed(self.raw("earlier", earlier_name("relayed", subject, link))),
                link[1],
            )
        return writes[::-1]

    def recent_writes(self, subject: str, after: int) -> list[RelayedWrite]:
        """As `writes`, with the earlier ones that the newest record still has, which may land again."""
        record = self.last_relayed(subject)
        if record and record.earlier is not UNSET and record.writes and record.writes[0].at > after:
            return self.writes(subject, after)
        return record.writes if record else []

    def last_relayed(self, subject: str) -> Relayed | None:
        """The newest record alone, without those that it builds on."""
        return self._relayed(self.raw("relayed", subject))

    def series(self, kind: RecordKind, subject: str) -> int | None:
        """When the series began that the subject's newest record of this kind continues, if it does."""
        record = self._linking(self.raw(kind, subject) or b"{}")
        return record.earlier[0] if record and record.earlier else None

    def stored(self, subject: str) -> Stored | None:
        """The newer of what the service and a command have seen."""
        return self._stored(self._seen(subject))

    def summary(self, subject: str) -> StoredSummary | None:
        """Of what `stored` gives."""
        raw = self._seen(subject)
        return self._summary(raw) if raw else None

    def seen_bytes(self, subject: str) -> int:
        """The size of the record that `stored` reads."""
        return len(self._seen(subject) or b"")

    def basis(self, subject: str) -> bytes | None:
        """Changes whenever `stored` does, unless it only takes in the relay's patches."""
        if len(self._kinds) == len(_RELAYS_KINDS):
            return None
        return self._store.get(_BASIS + _hash(subject)) or self._seen(subject)

    def holds(self, subject: str) -> Undone | None:
        return self._undone(self.raw("undone", subject))

    def undone(self, subject: str) -> frozenset[tuple[str, str]]:
        """The rewrites that are held back in this aspect, as (before, after)."""
        record = self.holds(subject) if "undone" in self._kinds else None
        return record.pairs if record else _NO_HOLDS

    def carried_from(self, subject: str) -> Carried | None:
        """What is carried over from this aspect of a stub."""
        return self._carried(
            self.raw("carried", subject),
            lambda link: self.raw("earlier", earlier_name("carried", subject, (link[0], link[1]))),
        )

    def carried_to(self, subject: str) -> list[Written]:
        """The lineage of the stubs that are merged into this aspect of a real dataset."""
        return [each.lineage for each in map(self.carried_from, self.stubs_of(subject)) if each]

    def stubs_of(self, subject: str) -> list[str]:
        """The subjects that are carried over to this one."""
        if "carried" not in self._kinds:
            return []
        return [stub.decode() for stub in self._store.values(_STUBS + _hash(subject))]

    def merge(self, stub: str) -> Merge | None:
        return self._merge(self.raw("merge", stub))

    def merged_stubs(self, key: str) -> Iterable[str]:
        listed = self._store.get(_MERGED + _hash(key)) if "merge" in self._kinds else None
        return msgspec.json.decode(listed, type=list[str]) if listed else ()

    def knows_lineage(self, stub: str) -> bool:
        about = subject_of(stub, "upstreamLineage")
        return self.is_tracked(about) or self.has("carried", about)

    def linked(self, name: str) -> Linked | None:
        return self._linked(self.raw("linked", name))

    def deleted(self, entity: str) -> Deleted | None:
        """From a hard delete until the entity's entries have been dropped."""
        return self._deleted(self.raw("deleted", entity))

    @property
    def retention_since(self) -> int | None:
        record = self._retention(self._store.get(RETENTION_KEY))
        return record.since if record else None

    def has(self, kind: RecordKind, name: str) -> bool:
        return self.raw(kind, name) is not None

    def raw(self, kind: RecordKind, name: str) -> bytes | None:
        if kind not in self._kinds:
            return None
        key = f"{kind}|{name}".encode()
        cached = self._unacknowledged.get(key, b"")  # first: it is dropped only after the store has it
        return self._store.get(key) if cached == b"" else cached

    def is_tracked(self, subject: str) -> bool:
        """Whether repair or a command has seen it."""
        return self.has("stored", subject) or self.has("scanned", subject)

    def dependents(self, key: str) -> Iterator[str]:
        """The subjects whose references depend on a case-folded URN."""
        return (subject.decode() for subject in self._store.values(_INDEX + _hash(key)))

    def subjects(self) -> Iterator[str]:
        """Every subject that repair has seen, or that lineage is carried from or to."""
        for subject in self._store.values(_TRACKED):
            yield subject.decode()
        others = {
            each
            for stub in self.names("carried")
            for each in (stub, *self._targets(self.raw("carried", stub)))
        }
        yield from sorted(each for each in others if not self.is_tracked(each))

    def names(self, kind: RecordKind) -> Iterator[str]:
        """What follows the kind in the key of each of its entries."""
        prefix = f"{kind}|".encode()
        short = (key for key in self._store.keys(prefix) if len(key) < MAX_KEY)
        for keys in (short, self._store.values(_LONG_KEY + prefix)):
            yield from (key[len(prefix) :].decode(errors="replace") for key in keys)

    def cache(self, record: Pair) -> None:
        """Caches a record that the relay is sending, until the topic brings it back."""
        with self._lock:
            self._unacknowledged[record[0]] = record[1]

    def clear_cache(self) -> None:
        with self._lock:
            self._unacknowledged = {}

    def apply(self, pairs: Iterable[Pair]) -> None:
        """Takes records in the order of the ledger topic."""
        with self._applying:
            self._apply(dict(pairs))

    def _apply(self, records: _Changes) -> None:
        changes = records.copy()
        waiting, due, datasets = self.waiting, [], []
        seen: set[bytes] = set()
        for key in records:
            if key.startswith(b"relayed|"):
                continue
            kind, _, name = key.partition(b"|")
            if kind in (b"stored", b"scanned") and name not in seen:
                seen.add(name)
                if name.startswith(b"upstreamLineage|") and not self._store.get(_TRACKED + _hash(name)):
                    datasets.append(split_subject(name.decode())[0])
                waiting += self._index_stored(name, changes)
            if kind == b"scanned":
                due.append(name.decode())
            elif kind == b"carried":
                due += self._index_carried(name, self._store.get(key), changes[key], changes)
            elif kind == b"merge":
                datasets.append(stub := name.decode())
                due += [subject_of(stub, aspect_name) for aspect_name in CARRIED_ASPECTS]
                self._index_merge(stub, changes[key] is not None, changes)
        changes[_WAITING] = b"%d" % waiting
        entries, size = self._measure(records, changes)
        self._kinds = self._kinds | set(+entries)  # before the store has them
        self._store.write(changes)
        self.waiting, self.entries, self.size = waiting, entries, size
        self._kinds = {*_RELAYS_KINDS, *+entries}
        with self._lock:
            for key in self._unacknowledged.keys() & records.keys():
                if self._unacknowledged[key] == records[key]:
                    del self._unacknowledged[key]
        self.merge_changes.publish([key for key in map(fold, datasets) if key])
        self.due.publish(due)

    def _measure(self, records: _Changes, changes: _Changes) -> tuple[Counter[str], int]:
        """Gives `entries` and `size` as they will be. Adds them to the changes, with any long key."""
        entries, size = self.entries.copy(), self.size
        for (key, value), old in zip(records.items(), self._store.get_all(records), strict=True):
            if kind := _KIND_OF.get(key.partition(b"|")[0]):
                added = (value is not None) - (old is not None)
                entries[kind] += added
                size += added * len(key) + len(value or b"") - len(old or b"")
                if len(key) >= MAX_KEY:
                    changes[_LONG_KEY + f"{kind}|".encode() + _hash(key)] = None if value is None else key
        changes[_SIZES] = encode((entries, size))
        return entries, size

    def _index_carried(
        self, stub: bytes, old: bytes | None, new: bytes | None, changes: _Changes
    ) -> list[str]:
        """Updates the index of stubs by target. Gives the targets that it had and has."""
        before, after = self._targets(old), self._targets(new)
        for target in (*before, *after):
            changes[_STUBS + _hash(target) + _hash(stub)] = stub if target in after else None
        return [*before, *after]

    def _targets(self, carried: bytes | None) -> list[str]:
        record = self._carried(carried)
        return [subject_of(urn, record.lineage.aspect_name) for urn in record.targets] if record else []

    def _index_merge(self, stub: str, is_merged: bool, changes: _Changes) -> None:
        key = _MERGED + _hash(fold(stub) or "")
        listed = changes[key] if key in changes else self._store.get(key)
        stubs = {*msgspec.json.decode(listed or b"[]", type=list[str]), stub} - (
            set() if is_merged else {stub}
        )
        changes[key] = encode(sorted(stubs)) if stubs else None

    def _index_stored(self, subject: bytes, changes: _Changes) -> int:
        """Updates the index of dependents, and gives the change in the number of waiting aspects."""
        keys = b"stored|" + subject, b"scanned|" + subject
        before = [self._store.get(key) for key in keys]
        after = [changes.get(key, raw) for key, raw in zip(keys, before, strict=True)]
        old, new = (self._summary(raw) if (raw := self._newer(*both)) else None for both in (before, after))
        old_keys, new_keys = set(old.keys if old else ()), set(new.keys if new else ())
        name = _hash(subject)
        for key in old_keys ^ new_keys:
            changes[_INDEX + _hash(key) + name] = subject if key in new_keys else None
        changes[_TRACKED + name] = subject if new else None
        if new and new.as_relayed:
            changes[_BASIS + name] = b"%d" % new.as_relayed + _hash(bytes(new.attempts))
        elif old and old.as_relayed:
            changes[_BASIS + name] = None
        return bool(new and new.waiting) - bool(old and old.waiting)

    def _newer(self, stored: bytes | None, scanned: bytes | None) -> bytes | None:
        if not (stored and scanned):
            return stored or scanned
        own, other = self._summary(stored), self._summary(scanned)
        return scanned if other and not (own and own.time >= other.time) else stored

    def _seen(self, subject: str) -> bytes | None:
        return self._newer(self.raw("stored", subject), self.raw("scanned", subject))


def _hash(text: str | bytes) -> bytes:
    return blake2b(text if isinstance(text, bytes) else text.encode(), digest_size=12).digest()
