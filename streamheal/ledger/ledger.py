"""The local copy of the ledger topic, with an index from the table's keys to the aspects that use them."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any, TypeVar, get_args

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from streamheal.catalog.changes import ChangeFeed
from streamheal.catalog.store import MAX_KEY, MemoryStore, Store
from streamheal.formats import MAX_RECORD_BYTES, Decoder, Pair, encode
from streamheal.heal.carrying import StubLineage
from streamheal.heal.origins import FROM_STUB
from streamheal.ledger.records import (
    Carried,
    Deleted,
    LedgerRecord,
    Link,
    RecordKind,
    Relayed,
    Retention,
    Stored,
    Undone,
    Write,
)
from streamheal.ledger.records import subject as subject_of
from streamheal.lineage.edges_by_slot import Edges, edges_of, with_edges

LAYOUT = 2
"""The version of what the ledger keeps in its store. A store of another version is rebuilt."""

KINDS: tuple[RecordKind, ...] = get_args(RecordKind)
RETENTION_KEY = b"retention|"

_INDEX, _TRACKED, _WAITING, _STUBS, _TARGETS = b"#key", b"#tracked", b"#waiting", b"#stubs", b"#target"
_SIZES, _BASIS, _LONG_KEY = b"#sizes", b"#basis", b"#long"
_CARRIED = b"carried|"
_KIND_OF = {kind.encode(): kind for kind in KINDS}
_HELD_KINDS = ("relayed", "carried", "earlier")
_NOTHING: frozenset[tuple[str, str]] = frozenset()

Linked = TypeVar("Linked", Relayed, Carried)


class Summary(msgspec.Struct, frozen=True, gc=False):
    """What can be asked of a `Stored` without building its aspect."""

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


def pair(part: RecordKind, subject: str, record: LedgerRecord | None) -> Pair:
    """The record gets format version 2 only if a reader of version 1 would misread it."""
    key = f"{part}|{subject}".encode()
    if record is None:
        return key, None
    if (
        isinstance(record, (Relayed, Stored))
        and (version := 2 if _needs_version_2(record) else 1) != record.v
    ):
        record = replace(record, v=version)
    return key, encode(record)


def _needs_version_2(record: Relayed | Stored) -> bool:
    if isinstance(record, Stored):
        groups = [record.origins, *(each.origins for each in record.attempts)]
    elif record.earlier:
        return True
    else:
        groups = [group for each in record.writes for group in (each.edit.added, each.edit.dropped)]
    for group in groups:
        for each in group:
            # A URN sorts after the prefix, and comparing is quicker than `startswith`.
            if each.entries or (each.before < "urn:" and each.before.startswith(FROM_STUB)):
                return True
    return False


def carried_pair(subject: str, lineage: StubLineage | None) -> Pair:
    return pair("carried", subject, Carried(lineage) if lineage else None)


def earlier_name(kind: RecordKind, subject: str, link: Link) -> str:
    """What follows `earlier|` in the key of a record that a later one of its subject builds on."""
    return f"{link[0]}|{link[1]}|{kind}|{subject}"


class Ledger:
    """Each aspect's original spellings, repairs and undos. Any thread may read, and only one may `apply`."""

    def __init__(
        self, store: Store | None = None, topic: str = "the ledger", size_limit: int = MAX_RECORD_BYTES
    ) -> None:
        self._size_limit = min(size_limit, MAX_RECORD_BYTES)  # the topic's, and the producer's
        self._store = MemoryStore() if store is None else store
        self._relayed = Decoder[Relayed](Relayed, topic)
        self._stored = Decoder[Stored](Stored, topic)
        self._summary = Decoder[Summary](Summary, topic)
        self._undone = Decoder[Undone](Undone, topic)
        self._carried = Decoder[Carried](Carried, topic)
        self._deleted = Decoder[Deleted](Deleted, topic)
        self._retention = Decoder[Retention](Retention, topic)
        self._held_stubs: dict[str, set[str]] = {}  # the index of what is held, by target
        self._held: dict[bytes, bytes | None] = {}
        self._lock = threading.Lock()
        self.scans = ChangeFeed()
        """The subjects that `repair scan` has written, or whose carried edges have changed."""
        self.waiting = int(self._store.get(_WAITING) or 0)
        entries, self.size = msgspec.json.decode(self._store.get(_SIZES) or b"[{},0]")
        """The bytes of all keys and values, as the topic has them once it is compacted."""
        self.entries = Counter[str](entries)
        """How many there are of each kind."""
        # A relay that runs alone never has the other kinds, and need not look for them.
        self._kinds = {*_HELD_KINDS, *+self.entries}

    def fits(self, record: Pair) -> bool:
        """Whether the ledger topic takes it, with room to spare for its framing."""
        return len(record[0]) + len(record[1] or b"") < self._size_limit * 31 // 32

    def writes(self, subject: str, after: int = 0) -> list[Write]:
        """The relay's writes that are later than `after`, oldest first."""
        writes: list[Write] = []
        for record in self._series("relayed", subject, self._relayed):
            later = [each for each in reversed(record.writes) if each.at > after]
            writes += later
            if len(later) < len(record.writes):
                break
        return writes[::-1]

    def last_relayed(self, subject: str) -> Relayed | None:
        """The newest record alone, without those that it builds on."""
        return next(self._series("relayed", subject, self._relayed), None)

    def stored(self, subject: str) -> Stored | None:
        """The newer of what the service and a scan have seen."""
        raw = self._seen(subject)
        return self._stored(raw) if raw else None

    def summary(self, subject: str) -> Summary | None:
        """Of what `stored` gives."""
        raw = self._seen(subject)
        return self._summary(raw) if raw else None

    def seen_bytes(self, subject: str) -> int:
        """The size of the record that `stored` reads."""
        return len(self._seen(subject) or b"")

    def basis(self, subject: str) -> bytes | None:
        """Changes whenever `stored` does, unless it only takes in the relay's patches."""
        if len(self._kinds) == len(_HELD_KINDS):
            return None
        return self._store.get(_BASIS + _hash(subject)) or self._seen(subject)

    def undone(self, subject: str) -> frozenset[tuple[str, str]]:
        raw = self.raw("undone", subject)
        return frozenset(record.pairs) if raw and (record := self._undone(raw)) else _NOTHING

    def carried_from(self, subject: str) -> StubLineage | None:
        """What is carried over from this aspect of a stub."""
        series = list(self._series("carried", subject, self._carried))
        if len(series) < 2:
            return series[0].lineage if series else None
        last = series[0].lineage
        edges: Edges = {}
        for record in reversed(series):
            for slot in record.removed or ():
                edges.pop(slot, None)
            edges.update(edges_of(last.aspect_name, record.lineage.aspect))
        bare: dict[str, Any] = {
            name: [] if isinstance(value, list) else value for name, value in last.aspect.items()
        }
        return replace(last, aspect=with_edges(bare, edges))

    def last_carried(self, subject: str) -> Carried | None:
        """The newest record alone, without those that it builds on."""
        return next(self._series("carried", subject, self._carried), None)

    def carried_to(self, subject: str) -> list[StubLineage]:
        """What is carried over to this aspect of a real dataset."""
        found = map(self.carried_from, self.stubs_of(subject))
        return [each for each in found if each and _target(each) == subject]

    def stubs_of(self, subject: str) -> list[str]:
        """The subjects that are carried over to this one, and maybe some that have just ceased to be."""
        with self._lock:
            stubs = set(self._held_stubs.get(subject, ()))
        stubs.update(stub.decode() for stub in self._store.values(_STUBS + _hash(subject)))
        return sorted(stubs)

    def deleted(self, entity: str) -> Deleted | None:
        """From a hard delete until the entity's entries have been dropped."""
        raw = self.raw("deleted", entity)
        return self._deleted(raw) if raw else None

    @property
    def retention_since(self) -> int | None:
        raw = self._store.get(RETENTION_KEY)
        return record.since if raw and (record := self._retention(raw)) else None

    def has(self, part: RecordKind, subject: str) -> bool:
        return self.raw(part, subject) is not None

    def raw(self, part: RecordKind, subject: str) -> bytes | None:
        if part not in self._kinds:
            return None
        key = f"{part}|{subject}".encode()
        held = self._held.get(key, b"")  # first: it is dropped only after the store has it
        return self._store.get(key) if held == b"" else held

    def is_tracked(self, subject: str) -> bool:
        """Whether repair or a scan has seen it."""
        return len(self._kinds) > len(_HELD_KINDS) and (
            self.has("stored", subject) or self.has("scanned", subject)
        )

    def dependents(self, key: str) -> Iterator[str]:
        """The subjects whose references depend on a key of the table."""
        return (subject.decode() for subject in self._store.values(_INDEX + _hash(key)))

    def subjects(self) -> Iterator[str]:
        """Every subject that repair has seen, or that a stub's lineage is carried over to."""
        for subject in self._store.values(_TRACKED):
            yield subject.decode()
        for subject in sorted(set(self._store.values(_TARGETS))):
            if not self._store.get(_TRACKED + _hash(subject)):
                yield subject.decode()

    def names(self, kind: RecordKind) -> Iterator[str]:
        """What follows the kind in the key of each of its entries."""
        prefix = f"{kind}|".encode()
        short = (key for key in self._store.keys(prefix) if len(key) < MAX_KEY)
        for keys in (short, self._store.values(_LONG_KEY + prefix)):
            yield from (key[len(prefix) :].decode(errors="replace") for key in keys)

    def hold(self, record: Pair) -> None:
        """Believes a record that the relay is sending, until the topic brings it back."""
        with self._lock:
            self._held[record[0]] = record[1]
            if record[0].startswith(_CARRIED) and (lineage := self._lineage(record[1])):
                self._held_stubs.setdefault(_target(lineage), set()).add(record[0][len(_CARRIED) :].decode())

    def release(self) -> None:
        """Stops believing what was held."""
        with self._lock:
            self._held, self._held_stubs = {}, {}

    def apply(self, pairs: Iterable[Pair]) -> None:
        """Takes records in the order of the ledger topic."""
        records = dict(pairs)
        changes = records.copy()
        scanned = [key[8:] for key in records if key.startswith(b"scanned|")]
        waiting = self.waiting
        for subject in {*scanned, *(key[7:] for key in records if key.startswith(b"stored|"))}:
            waiting += self._index(subject, changes)
        targets = [
            each for key in records if key.startswith(_CARRIED) for each in self._index_stub(key, changes)
        ]
        changes[_WAITING] = b"%d" % waiting
        entries, size = self._measure(records, changes)
        self._kinds = self._kinds | set(+entries)  # before the store has them
        self._store.write(changes)
        self.waiting, self.entries, self.size = waiting, entries, size
        self._kinds = {*_HELD_KINDS, *+entries}
        with self._lock:
            for key in self._held.keys() & records.keys():
                if self._held[key] == records[key]:
                    del self._held[key]
            if self._held_stubs and not any(key.startswith(_CARRIED) for key in self._held):
                self._held_stubs = {}
        self.scans.publish([*(subject.decode() for subject in scanned), *targets])

    def _measure(
        self, records: dict[bytes, bytes | None], changes: dict[bytes, bytes | None]
    ) -> tuple[Counter[str], int]:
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

    def _index_stub(self, key: bytes, changes: dict[bytes, bytes | None]) -> set[str]:
        """Adds the changes to the index of stubs by target, and gives the targets."""
        stub, targets = key[len(_CARRIED) :], set()
        for raw, listed in ((self._store.get(key), None), (changes[key], stub)):
            if lineage := self._lineage(raw):
                targets.add(about := _target(lineage))
                changes[_STUBS + _hash(about) + _hash(stub)] = listed
                changes[_TARGETS + _hash(stub)] = listed and about.encode()
        return targets

    def _lineage(self, raw: bytes | None) -> StubLineage | None:
        return record.lineage if raw and (record := self._carried(raw)) else None

    def _index(self, subject: bytes, changes: dict[bytes, bytes | None]) -> int:
        """Adds the index's changes, and gives the change in the number of waiting aspects."""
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

    def _series(self, kind: RecordKind, subject: str, decode: Decoder[Linked]) -> Iterator[Linked]:
        """A subject's newest record, and then each that it builds on."""
        raw, place = self.raw(kind, subject), None
        while raw and (record := decode(raw)):
            yield record
            link = record.earlier
            if link is UNSET or (place is not None and link[1] >= place):
                return
            raw, place = self.raw("earlier", earlier_name(kind, subject, link)), link[1]


def _target(lineage: StubLineage) -> str:
    return subject_of(lineage.target, lineage.aspect_name)


def _hash(text: str | bytes) -> bytes:
    return blake2b(text if isinstance(text, bytes) else text.encode(), digest_size=12).digest()
