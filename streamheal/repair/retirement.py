"""`heal.stubs: retire` on a live DataHub: soft-deletes merged stubs, and brings back those needed again."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from more_itertools import chunked
from msgspec.structs import replace

from streamheal.catalog import Dataset
from streamheal.catalog.events import DESCRIBING, entity_facets
from streamheal.errors import UnreadableError
from streamheal.formats import Pair
from streamheal.gms.client import Entity
from streamheal.gms.datasets import SKEW_MS
from streamheal.heal import Healer, Resolution, Rewrite
from streamheal.heal.carrying import CARRIED_ASPECTS, OWN_RUN, edges_given, ends_of, stub_resolutions
from streamheal.heal.retiring import CURATED, STATUS, curated_in
from streamheal.heal.written import written_by
from streamheal.ledger.ledger import pair
from streamheal.ledger.records import Merge, Stored, subject
from streamheal.lineage.edges import edges_of
from streamheal.lineage.locations import SCHEMA
from streamheal.lineage.references import references
from streamheal.names.rules import RETIRED, label
from streamheal.names.urns import fold
from streamheal.repair.decisions import Repair
from streamheal.repair.merging import outliving
from streamheal.repair.session import BATCH, RepairedBatch, RepairSession
from streamheal.resolve.results import RESTORED

_ASPECTS = ("datasetKey", STATUS, SCHEMA, *sorted(DESCRIBING), *CARRIED_ASPECTS, *CURATED)


@dataclass
class ReviewedStubs(RepairedBatch):
    """What was done about some stubs. Its repairs are writes of `status`."""

    curated: dict[str, str] = field(default_factory=dict)
    """The real dataset of each stub that stays because people have worked on it."""


class Retirement:
    """Decides on stubs from what GMS says of them now. The healer's table must list every dataset."""

    def __init__(self, session: RepairSession, healer: Healer, passed_over: Container[str] = ()) -> None:
        """The status of the stubs in `passed_over` is not written."""
        self._passed_over = passed_over
        self._session = session
        self._ledger = session.ledger
        self._gms = session.reader.gms
        self._healer = healer

    def bring_back(self) -> Iterator[ReviewedStubs]:
        """The retired stubs that are pointed at again, are no longer merged, or have become tables."""
        removed = {
            each.urn for each in self._healer.table.datasets() if each.removed and not each.is_detailed
        }
        retired = {
            urn for urn in self._ledger.names("merge") if (merge := self._ledger.merge(urn)) and merge.retired
        }
        for urns in chunked(sorted(removed | retired), BATCH):
            yield self._bring_back(urns)

    def retire(self) -> Iterator[ReviewedStubs]:
        """The merged stubs whose edges are all on their real dataset, and that nothing else points at."""
        live = (each.urn for each in self._healer.table.datasets() if each.live and not each.is_detailed)
        merged = {urn: found for urn in live if (found := self._merged(urn)).merged_into}
        for urns in chunked(sorted(merged), BATCH):
            result, records, repairs = ReviewedStubs(), [], []
            asked_at, stubs = self._now(), self._gms.read(urns, _ASPECTS)
            reals = self._gms.read({merged[urn].urn for urn in urns}, CARRIED_ASPECTS)
            for urn, stub in stubs.items():
                into = merged[urn]
                if _is_removed(stub) or _is_detailed(stub):
                    continue
                if curated_in(stub.aspects):
                    result.curated[urn] = into.urn
                elif self._may_go(stub, reals.get(into.urn) or Entity(into.urn, {}, {}), asked_at):
                    records += self._noted(urn, into, retired=True, since=asked_at)
                    repairs.append(_soft_delete(stub, into, asked_at))
            # In shadow no stub is retired, so none may be recorded as such.
            self._deliver(records if self._session.changes_datahub else [], repairs, result)
            if repairs and self._session.writer and self._session.writer.gets_answers:
                # A connector may have described one meanwhile, and a write that failed has retired nothing.
                back = self._bring_back([each.stored.entity for each in repairs])
                result.repairs += back.repairs
                result.undone |= back.undone
            yield result

    def _bring_back(self, urns: list[str]) -> ReviewedStubs:
        result, records, repairs = ReviewedStubs(), [], []
        asked_at, found = self._now(), self._gms.read(urns, _ASPECTS)
        for urn in urns:
            stub, merge, into = found.get(urn), self._ledger.merge(urn), self._merged(urn)
            was_retired = bool(merge and merge.retired)
            is_retired = is_own_soft_delete(stub) if stub else was_retired  # the garbage collector has been
            if is_retired != was_retired:
                is_alive = stub is not None and not _is_removed(stub)
                records += self._noted(urn, into, retired=is_retired, since=asked_at if is_alive else 0)
                # It may have been collected and created again before repair has heard of either.
                lost = [name for name in CARRIED_ASPECTS if stub and is_alive and name not in stub.aspects]
                records += filter(None, (outliving(subject(urn, name), self._ledger) for name in lost))
            if is_retired and not into.is_unsettled and self._is_needed(urn, stub, into):
                repairs.append(bringing_back(stub or Entity(urn, {}, {}), asked_at))
        self._deliver(records, repairs, result)
        note_brought_back(self._session, result.repairs, asked_at)
        return result

    def _is_needed(self, urn: str, stub: Entity | None, into: Resolution) -> bool:
        if self._is_held(urn) or not into.merged_into or self._healer.settings.stubs != "retire":
            return True
        return (stub is not None and _is_detailed(stub)) or self._has_own_lineage(urn) or self._is_used(urn)

    def _has_own_lineage(self, urn: str) -> bool:
        """Whether it holds lineage of a writer whom the rule does not cover."""
        aspects = filter(None, (self._ledger.stored(subject(urn, name)) for name in CARRIED_ASPECTS))
        written = [each.written() for each in aspects if each.aspect is not None]
        meant = [each for lineage in written for each in stub_resolutions(lineage, self._healer).values()]
        return any(not (each.merged_into or each.is_unsettled) for each in meant)

    def _is_held(self, urn: str) -> bool:
        """Whether its retirement was undone. That holds whichever dataset the stub is merged into now."""
        return bool(self._ledger.undone(subject(urn, STATUS)))

    def _merged(self, urn: str) -> Resolution:
        """A stub that a limited rule merges is resolved as the writer of that rule means it."""
        merge = self._ledger.merge(urn)
        found = self._healer.merged_into(urn, None)
        if found.merged_into or merge is None:
            return found
        return self._healer.resolve(urn, pipeline=merge.pipeline, entity=merge.entity, waits=False)

    def _may_go(self, stub: Entity, real: Entity, asked_at: int) -> bool:
        if self._is_held(stub.urn):
            return False
        try:
            names = [name for name in CARRIED_ASPECTS if name in stub.aspects]
            is_carried = all(self._is_carried(stub, real, name, asked_at) for name in names)
            return is_carried and not (self._is_used(stub.urn) or self._is_named_in_ledger(stub.urn))
        except UnreadableError:
            return False

    def _is_carried(self, stub: Entity, real: Entity, name: str, asked_at: int) -> bool:
        """Whether DataHub stores each edge of the stub on the real dataset, and the ledger has a copy."""
        lineage, own = (
            self._session.reader.observe(each, name, asked_at)[2].written() for each in (stub, real)
        )
        targets = {each.merged_into for each in stub_resolutions(lineage, self._healer).values()}
        present = set(map(ends_of, edges_of(name, real.aspects.get(name, {}))))
        given = edges_given(lineage, own, self._healer, self._ledger.carried_to(subject(real.urn, name)))
        is_stored = all(ends_of(each.edge) in present for each in given)
        return targets == {real.urn} and is_stored and self._ledger.has("carried", subject(stub.urn, name))

    def _is_used(self, urn: str) -> bool:
        """What another merged stub says of it has been carried over."""
        return any(each != urn and not self._is_merged_stub(each) for each in self._gms.referrers(urn))

    def _is_named_in_ledger(self, urn: str) -> bool:
        """After a hard delete of the stub, DataHub's graph lacks the edges that aspects still have to it."""
        aspects = filter(None, map(self._ledger.stored, self._ledger.dependents(fold(urn) or "")))
        return any(
            each.entity != urn and not self._is_merged_stub(each.entity)
            for each in aspects
            if any(slot[2] == urn for slot in references(each.aspect_name, each.aspect or {}))
        )

    def _is_merged_stub(self, urn: str) -> bool:
        """False too if any of its edges is not carried over, as when that is held back."""
        real = self._merged(urn).merged_into if self._healer.resolver.is_stub(urn) else None
        if real is None or self._has_own_lineage(urn):
            return False
        holds = (hold for name in CARRIED_ASPECTS for hold in self._ledger.undone(subject(real, name)))
        return all(stub != urn for stub, _ in holds)

    def _noted(self, urn: str, into: Resolution, *, retired: bool, since: int) -> list[Pair]:
        merge = self._ledger.merge(urn) or Merge(into.urn, into.rule or "", into.source, None, urn)
        if into.merged_into:
            merge = replace(merge, target=into.urn, rule=into.rule or "", source=into.source)
        return [pair("merge", urn, replace(merge, retired=retired, since=since))]

    def _deliver(self, records: list[Pair], repairs: list[Repair], result: ReviewedStubs) -> None:
        """A stub whose status was written meanwhile is left for the next look."""
        repairs = [each for each in repairs if each.stored.entity not in self._passed_over]
        for repair, outcome in self._session.deliver(records, repairs):
            if outcome == "written":
                result.repairs.append(repair)
            elif outcome == "gone":  # a person has deleted it, which must not pass for garbage collection
                urn = repair.stored.entity
                self._session.record(self._noted(urn, self._merged(urn), retired=False, since=0))
            elif outcome != "conflict":
                result.undone[repair.stored.subject] = outcome

    def _now(self) -> int:
        return int(self._session.reader.clock() * 1000)


def is_own_soft_delete(stub: Entity) -> bool:
    return _is_removed(stub) and stub.system_metadata[STATUS].get("runId") == OWN_RUN


def bringing_back(stub: Entity, now: int) -> Repair:
    """The write that takes a retirement back. It creates the stub again if that has been hard-deleted."""
    repair = _status_write(stub, False, Rewrite("removed", "", "", stub.urn, RESTORED), now)
    return replace(repair, recreates=True)


def note_brought_back(session: RepairSession, repairs: Iterable[Repair], asked_at: int) -> None:
    """Tells the ledger that these stubs are alive. Repair then restores any lineage that they have lost."""
    merges = [(urn, session.ledger.merge(urn)) for urn in (each.stored.entity for each in repairs)]
    alive = [
        pair("merge", urn, replace(each, retired=False, since=asked_at - SKEW_MS))
        for urn, each in merges
        if each
    ]
    session.record(alive if session.changes_datahub else [])


def _is_removed(stub: Entity) -> bool:
    return stub.aspects.get(STATUS, {}).get("removed") is True


def _is_detailed(stub: Entity) -> bool:
    return Dataset(stub.urn, **entity_facets(stub.aspects)).is_detailed  # type: ignore[arg-type]


def _soft_delete(stub: Entity, merged: Resolution, now: int) -> Repair:
    writer = written_by(stub.system_metadata.get("upstreamLineage") or stub.system_metadata.get(STATUS) or {})
    rule, by = label((*merged.rules, RETIRED)), (writer.pipeline, writer.run)
    change = Rewrite("removed", "", stub.urn, merged.urn, rule, source=merged.source, written_by=by)
    return _status_write(stub, True, change, now)


def _status_write(stub: Entity, removed: bool, change: Rewrite, now: int) -> Repair:
    status = stub.aspects.get(STATUS)
    stored = Stored(
        entity=stub.urn,
        aspect_name=STATUS,
        aspect=status,
        system_metadata={"runId": OWN_RUN, "version": stub.system_metadata.get(STATUS, {}).get("version")},
        time=now,
        unmodified_since=now + SKEW_MS,
        partition=0,
        offset=None,
    )
    return Repair(stored, {**(status or {}), "removed": removed}, [change])
