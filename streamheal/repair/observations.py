"""Works out, each time an aspect is seen in DataHub, which spellings its references came from."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from streamheal.heal.carrying import can_be_carried
from streamheal.heal.edits import Edit, writers_after
from streamheal.heal.origins import Origins, Provenance, source, target
from streamheal.heal.restoring import restore, with_erased
from streamheal.heal.written import Authors, WrittenBy, keys_of, written_by
from streamheal.ledger.records import Attempt, RelayedWrite, Stored, mark_of, version_of
from streamheal.lineage.edges import edges_of, with_edges
from streamheal.lineage.references import Slot, digest, references
from streamheal.repair.direct_writes import after_direct_write, still_carried
from streamheal.repair.events import Observation
from streamheal.resolve.results import Rewrite

MAX_SKEW_MS = 60_000
"""How far another machine's clock may be from ours."""
_KEPT_METADATA = (
    "runId",
    "lastObserved",
    "pipelineName",
    "registryName",
    "registryVersion",
    "properties",
    "schemaVersion",
    "version",
)


def unseen(entity: str, aspect_name: str, partition: int, now: float) -> Stored:
    """Stands for an aspect that no event has told of. Any event is newer."""
    return Stored(
        entity=entity,
        aspect_name=aspect_name,
        aspect=None,
        system_metadata={},
        time=int(now * 1000),
        unmodified_since=0,
        partition=partition,
        offset=None,
        absence="unseen",
    )


def is_stale(known: Stored, seen: Observation) -> bool:
    """Whether `known` already holds this write or a later one."""
    old, new = version_of(known.system_metadata), version_of(seen.system_metadata)
    # GMS tells of a write after it has made it, so two may swap places. A rollback has a new `created`.
    if 0 < new < old and (seen.restated or 0 < seen.created <= known.unmodified_since):
        return True
    if known.offset is None:  # a read, dated by our clock: around that moment, only versions can tell
        read_at = min(known.time, known.unmodified_since)
        if old and new and old != new and abs(seen.time - read_at) <= MAX_SKEW_MS:
            return new < old
        return seen.time < read_at
    if seen.offset is not None and known.partition == seen.partition:
        return seen.offset <= known.offset and seen.time <= known.time  # offsets restart with a new topic
    return seen.time < known.time


def observe(known: Stored | None, writes: Sequence[RelayedWrite], seen: Observation) -> Stored:
    """What the ledger should hold now. `writes` are the relay's. It may raise UnreadableError."""
    known = known or unseen(seen.entity, seen.aspect_name, seen.partition, 0)
    now = replace(
        known,
        aspect=seen.aspect,
        system_metadata=_metadata(known, seen),
        time=max(seen.time, known.time),
        unmodified_since=seen.unmodified_since,
        partition=seen.partition,
        offset=seen.offset,
        absence="entity_deleted" if seen.entity_deleted else None,
        as_relayed=UNSET,
    )
    if seen.aspect is None:
        return _absent(known, now)
    present = references(seen.aspect_name, seen.aspect)
    landed = [] if seen.writer else _landed(writes, known, seen, present)
    attempt = _own_repair(known, seen, present)
    # Of two that fit, GMS had the earlier. A repair keeps the mark of the write before it, so is no repeat.
    if attempt and not (landed and known.relayed_until < landed[-1].at < attempt.at * 1e6):
        return replace(now, provenance=attempt.provenance)
    unchanged = now.version == known.version and references(known.aspect_name, known.aspect or {}) == present
    same_write = mark_of(known.system_metadata) == mark_of(now.system_metadata)
    if unchanged and not landed and (same_write or not version_of(seen.system_metadata)):
        return now  # restated: a producer's write would have its version
    if landed:
        provenance, authors = _after_relay(known, landed, writes, seen, present)
    else:
        provenance, writers = after_direct_write(known, seen, present)
        provenance = _with_combined_writes(provenance, known, writes, seen, present)
        authors = known.authors.after(written_by(now.system_metadata), writers)
    now = replace(now, provenance=provenance, earlier_writers=authors.earlier)
    if can_be_carried(seen.entity, seen.aspect_name):
        now = replace(now, first_writes=authors.first, latest_writes=authors.latest)
    if seen.writer:  # GMS stored something else than was sent, which must still count as a try
        return now
    now = replace(now, relayed_until=max(now.relayed_until, landed[-1].at if landed else 0))
    if unchanged and known.under_way:
        # GMS gave this write no new version, so it will still take a repair that was sent before.
        return replace(now, attempts=[_rebased(each, known, now, present) for each in known.under_way])
    repaired = [each for attempt in known.attempts[-1:] for each in attempt.provenance.rewrites]
    fights = any(source(each) in present for each in repaired)
    return replace(
        now,
        attempts=[replace(attempt, version=None, tries=0) for attempt in known.attempts],
        rounds=known.rounds + (known.attempts[-1].tries > 0) if fights else 0,
    )


def _absent(known: Stored, now: Stored) -> Stored:
    if known.aspect is None and now.absence is None:  # a repair that creates it may be under way
        return replace(now, system_metadata=known.system_metadata)
    first_writes = known.authors.after(WrittenBy()).first if known.first_writes else {}
    return replace(
        now,
        provenance=Provenance(),
        earlier_writers={},
        first_writes=first_writes,
        latest_writes={},
        attempts=[],
        rounds=0,
        shadowed=None,
    )


def _metadata(known: Stored, seen: Observation) -> dict[str, Any]:
    told = {name: value for name in _KEPT_METADATA if (value := seen.system_metadata.get(name))}
    if seen.offset is None and known.aspect is not None and mark_of(told) == mark_of(known.system_metadata):
        # GMS stores the pipelineName of an aspect's first writer, where an event has that of its own write.
        told = {**told, "pipelineName": known.system_metadata.get("pipelineName")}
        told = {name: value for name, value in told.items() if value}
    if seen.aspect is None or known.aspect != seen.aspect or "version" in told:
        return told
    return {**(told or known.system_metadata), "version": known.version}  # the same aspect keeps its version


def _own_repair(known: Stored, seen: Observation, present: Collection[Slot]) -> Attempt | None:
    """The repair that is seen. A read has no header to tell it by, and an event may lack it."""
    if seen.writer:
        attempts = known.attempts
    elif mark_of(seen.system_metadata)[1] > mark_of(known.system_metadata)[1]:
        return None
    else:
        attempts = known.under_way
    edges = digest(present) if attempts else None
    return next((attempt for attempt in attempts if attempt.digest == edges), None)


def _rebased(attempt: Attempt, known: Stored, now: Stored, present: Collection[Slot]) -> Attempt:
    """A repair under way, once the same stored edges have other spellings. Each follows its edge."""
    old, new = (
        Origins(each.provenance).complete(set(present) - each.provenance.unowned) for each in (known, now)
    )
    if all(old.written_as(slot).keys() == new.written_as(slot).keys() for slot in present):
        return replace(attempt, tries=0)
    planned, moved = Origins(attempt.provenance), Origins()
    for slot in present:
        field, scope, _ = slot
        places = [
            to for urn in old.written_as(slot) for to in planned.stored_as((field, scope, urn)) or [urn]
        ]
        for place, (urn, rewrite) in product(places, new.written_as(slot).items()):
            rule = rewrite or Rewrite(field, scope, urn, place, "")
            moved.add(
                (field, scope, urn), place, replace(rule, after=place, merged=None) if urn != place else None
            )
    spellings = moved.provenance()
    provenance = replace(attempt.provenance, rewrites=spellings.rewrites, as_written=spellings.as_written)
    return replace(attempt, provenance=provenance, tries=0)


def _fits(write: RelayedWrite, seen: Observation, present: Collection[Slot]) -> bool:
    """A producer may give every write one mark, or no time, so the edges must be there too."""
    run, observed = mark_of(seen.system_metadata)
    in_time = write.mark[1] == observed if write.mark[1] else write.at // 1000 <= seen.time + MAX_SKEW_MS
    marked = (write.mark[0] == run and in_time) or not observed
    return marked and all(slot in present for slot in _added_by([write]))


def _landed(
    writes: Sequence[RelayedWrite], known: Stored, seen: Observation, present: Collection[Slot]
) -> list[RelayedWrite]:
    """The relay's writes up to the one that was seen. GMS keeps their order, so the others came before."""
    pending = [write for write in writes if write.at > known.relayed_until]
    fitting = [index for index, write in enumerate(pending) if _fits(write, seen, present)]
    is_news = version_of(seen.system_metadata) != version_of(known.system_metadata) or (
        mark_of(seen.system_metadata) != mark_of(known.system_metadata)
    )
    if not fitting and not is_news:
        return []
    if not fitting and (repeated := _repeated(writes, seen, present)):
        return [repeated]
    if seen.offset is None:  # a read shows the last of many writes, and that one may have come another way
        return pending[: fitting[-1] + 1] if fitting else [w for w in pending if w.at // 1000 <= seen.time]
    # The batch consumer tells only of the last of several writes, but counts a version for each change.
    versions = version_of(seen.system_metadata) - version_of(known.system_metadata)
    last = next((index for index in fitting if index + 1 >= versions), fitting[0] if fitting else -1)
    # A write that was delivered twice may have only this one event. A second would be `_repeated`.
    if fitting and _is_one_write([pending[index] for index in fitting], writes):
        last = fitting[-1]
    return pending[: last + 1]


def _is_one_write(fitting: Sequence[RelayedWrite], writes: Sequence[RelayedWrite]) -> bool:
    """Whether these are copies of a write that its mark identifies. A producer may give all one mark."""
    first = fitting[0]
    namesakes = [*fitting, *(each for each in writes if each.mark == first.mark)]
    return bool(first.mark[1]) and all(each.edit == first.edit for each in namesakes)


def _repeated(
    writes: Sequence[RelayedWrite], seen: Observation, present: Collection[Slot]
) -> RelayedWrite | None:
    """A write that has landed a second time, as when a batch is delivered twice."""
    mark = mark_of(seen.system_metadata)
    fitting = [each for each in writes if each.mark == mark and _fits(each, seen, present)]
    return fitting[-1] if fitting and seen.offset is not None and _is_one_write(fitting, writes) else None


def _added_by(writes: Iterable[RelayedWrite]) -> Iterator[Slot]:
    for write in writes:
        yield from map(target, write.edit.added.rewrites)
        yield from write.edit.added.as_written


def _after_relay(
    known: Stored,
    landed: list[RelayedWrite],
    writes: Sequence[RelayedWrite],
    seen: Observation,
    present: dict[Slot, Any],
) -> tuple[Provenance, Authors]:
    """The relay has said what each of its writes does, so nothing has to be guessed."""
    was = known.provenance
    stated = with_erased(known.aspect or {}, was)
    before = references(known.aspect_name, stated)
    origins = Origins(was).complete(before.keys() - was.unowned)
    carried, replaced, abandoned = list(was.carried), was.replaced, set(was.abandoned)
    for attempt in known.under_way:  # an edge that only a repair explains: its event was lost
        unexplained = [each for each in attempt.provenance.rewrites if target(each) not in before]
        origins.extend(Provenance([each for each in unexplained if target(each) in present]))
        carried += attempt.provenance.carried
    for write in landed:
        edit = write.edit
        # A remove misses an edge that a repair has moved meanwhile, and that edge is then nobody's.
        abandoned = {slot for slot in abandoned | _named_by(edit, origins) if not edit.replaces(slot)}
        origins = edit.apply(origins)
        carried = [each for each in carried if not edit.replaces(each.slot)] + edit.added.carried
        replaced = [
            each for each in replaced if not (edit.replaces(source(each)) or source(each) in edit.removed)
        ]
        replaced += [replace(each, after=known.entity) for each in edit.added.replaced]
    # A later write may have been in the same batch, and have put such an edge back.
    coming = set(_added_by(write for write in writes if write.at > landed[-1].at))
    unowned = {slot for slot in present if not origins.written_as(slot)}
    erased = _erased(known, stated, landed, origins, present)
    provenance = replace(
        origins.provenance({*present, *references(known.aspect_name, erased)}),
        erased=erased,
        carried=still_carried((each for each in carried if each.slot in unowned), before, present),
        replaced=[each for each in replaced if source(each) not in present],
        abandoned=sorted((abandoned & unowned) - coming),
    )
    return provenance, _authors_after(known, landed, seen, provenance)


def _erased(
    known: Stored, stated: Any, landed: list[RelayedWrite], origins: Origins, present: Collection[Slot]
) -> dict[str, list[Any]]:
    """The relay may send a remove to an edge that a producer has meanwhile come to state past the relay."""
    name = known.aspect_name
    at_risk = {slot for write in landed for slot in write.edit.redirected}
    at_risk.update(references(name, known.provenance.erased))
    slots = {slot for slot in at_risk if slot not in present and origins.written_as(slot)}
    edges = edges_of(name, stated) if slots else {}
    return with_edges({}, {edge: entry for edge, entry in edges.items() if edge.slot in slots})


def _named_by(edit: Edit, origins: Origins) -> set[Slot]:
    """The stored references that stand for the spellings which an edit removes."""
    spellings = [*edit.removed, *(slot for edge in edit.removed_columns for slot in origins.places_of(edge))]
    return {(slot[0], slot[1], urn) for slot in spellings for urn in origins.stored_as(slot)}


def _authors_after(
    known: Stored, landed: list[RelayedWrite], seen: Observation, provenance: Provenance
) -> Authors:
    authors, last = known.authors, written_by(seen.system_metadata)
    pipelines = {pipeline for each in landed for pipeline in each.authors.pipelines()}
    is_alone = pipelines == {last.pipeline} and (landed[-1].edit.whole or authors.pipelines() == pipelines)
    for write in landed[:-1]:
        authors = authors.after(write.authors.last)
    if is_alone:
        return authors.after(last)
    writers = writers_after(known.written().writers(), ((each.edit, each.authors) for each in landed))
    # The relay lists only those edges of a whole write that a later patch may be healed onto.
    unlisted = next((each.authors.last for each in reversed(landed) if each.edit.whole), last)
    edges = edges_of(known.aspect_name, restore(known.aspect_name, seen.aspect, provenance))
    return authors.after(last, {key: writers.get(key, (unlisted,)) for key in keys_of(edges)})


def _with_combined_writes(
    provenance: Provenance,
    known: Stored,
    writes: Sequence[RelayedWrite],
    seen: Observation,
    present: Collection[Slot],
) -> Provenance:
    """An event may be that of a write which the ledger has combined with later ones, and so no longer names.

    What it stores for the first time is then taken to be the relay's.
    """
    combined = [
        rewrite
        for write in writes
        if write.at > known.relayed_until and write.since is not None and write.since // 1000 <= seen.time
        for rewrite in write.edit.added.rewrites
    ]
    if not combined:
        return provenance
    before, healed = (
        references(known.aspect_name, known.aspect or {}),
        set(map(target, known.provenance.rewrites)),
    )
    stated, origins = before.keys() - healed, Origins(provenance)
    origins.extend(Provenance([each for each in combined if target(each) not in stated]))
    return replace(provenance, rewrites=origins.provenance(present).rewrites)
