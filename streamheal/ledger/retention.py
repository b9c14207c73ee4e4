"""Says which entries of the ledger have served their time: those of old runs, and of what was deleted."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from streamheal.ledger.ledger import Ledger, pair
from streamheal.ledger.links import subject_of_link
from streamheal.ledger.records import Deleted, RecordKind, split_subject

Cause = Literal["run", "deleted", "replaced"]

_RUN_PREFIX = "urn:li:dataProcessInstance:"
_BLANK_MS = 7 * 86_400_000
"""How long the entry of a deleted aspect stays, to tell that older events are stale."""
_OF_ASPECTS: tuple[RecordKind, ...] = ("undone", "carried", "relayed", "scanned", "stored")


class Expired(NamedTuple):
    """The key of an entry to delete."""

    key: bytes
    cause: Cause


@dataclass
class Expiry:
    """Looks over the ledger for expired entries. Times are in milliseconds. For one thread."""

    ledger: Ledger
    run_retention: float
    deleted_retention: float
    _unlinked: set[tuple[str, str]] = field(default_factory=set)

    def sweep(self, now: float, gap: int = 0) -> Iterator[Expired | None]:
        """Gives one item for each entry, None if it stays, so that the caller can pace itself.

        The ledger must have the deletes and re-creations of the changelog up to `now`. `gap` is when events
        were last found missing. Deliver the items in order, and soon: an entry may be written again.
        """
        since = self.ledger.retention_since
        if since is None:
            return
        for kind in _OF_ASPECTS:
            for about in self.ledger.names(kind):
                cause = self._cause(kind, about, self._deleted_at(about, since, now, gap), since, now)
                yield Expired(pair(kind, about, None)[0], cause) if cause else None
        for name in self.ledger.names("linked"):
            cause = self._cause_for_link(name, since, now, gap)
            yield Expired(pair("linked", name, None)[0], cause) if cause else None
        for entity in self.ledger.names("deleted"):
            due = self._due(entity, since, now)
            yield Expired(pair("deleted", entity, None)[0], "deleted") if due else None
        yield from self._replaced()

    def _due(self, entity: str, since: int, now: float) -> Deleted | None:
        deleted = self.ledger.deleted(entity)
        return deleted if deleted and now - max(deleted.time, since) > self.deleted_retention else None

    def _deleted_at(self, about: str, since: int, now: float, gap: int) -> int | None:
        """None too if an event that was missed may have created the entity again."""
        due = self._due(split_subject(about)[0], since, now)
        return due.time if due and not due.recreated and due.time > gap else None

    def _cause_for_link(self, name: str, since: int, now: float, gap: int) -> Cause | None:
        about, record = subject_of_link(name), self.ledger.linked(name)
        made = record.time if record else 0
        if made < (self._deleted_at(about, since, now, gap) or 0):
            return "deleted"
        is_run = split_subject(about)[0].startswith(_RUN_PREFIX)
        return "run" if is_run and now - max(made, since) > self.run_retention else None

    def _cause(
        self, kind: RecordKind, about: str, deleted: int | None, since: int, now: float
    ) -> Cause | None:
        is_run = about.partition("|")[2].startswith(_RUN_PREFIX)
        if kind != "relayed" and self._outlives_its_stub(about):
            return None
        if deleted is None and (
            kind in ("undone", "carried") or not (is_run or self.ledger.is_tracked(about))
        ):
            return None
        relayed, seen = self.ledger.last_relayed(about), self.ledger.summary(about)
        relayed_at = relayed.writes[-1].at // 1000 if relayed and relayed.writes else 0
        seen_at = seen.time if seen else 0
        is_blank = seen is not None and seen.is_blank
        if deleted is not None and max(relayed_at, 0 if is_blank else seen_at) <= deleted:
            return "deleted"
        if kind in ("undone", "carried"):
            return None
        idle = now - max(relayed_at, seen_at, since)
        if is_run and idle > self.run_retention:
            return "run"
        if is_blank and relayed_at <= seen_at and idle > _BLANK_MS and not self.ledger.stubs_of(about):
            return "deleted"
        return None

    def _outlives_its_stub(self, about: str) -> bool:
        """The lineage of a retired stub stays, since its edges are still carried after garbage collection."""
        carried = self.ledger.carried_from(about)
        merge = carried and self.ledger.merge(carried.lineage.entity)
        return carried is not None and (carried.outlived or bool(merge and merge.retired))

    def _replaced(self) -> Iterator[Expired | None]:
        """The series that nothing has linked to in two sweeps. A first record comes just before its link."""
        before, self._unlinked = self._unlinked, set()
        checked, is_linked = None, False
        for name in self.ledger.names("earlier"):
            began, _, rest = name.partition("|")
            series = began, rest.partition("|")[2]
            if series != checked:
                kind, _, about = series[1].partition("|")
                linked = self.ledger.series("carried" if kind == "carried" else "relayed", about)
                checked, is_linked = series, str(linked) == began
            if not is_linked:
                self._unlinked.add(series)
            is_due = not is_linked and series in before
            yield Expired(pair("earlier", name, None)[0], "replaced") if is_due else None
