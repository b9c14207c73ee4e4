"""Works out, each time an aspect is seen in DataHub, which spellings its references came from."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from streamheal.heal import Verdict
from streamheal.heal.origins import Origins, as_written, orphan, source, stub_of, target
from streamheal.ledger.records import Attempt, Stored, Write, mark_of, subject, version_of
from streamheal.lineage.locations import MATCH_TYPE
from streamheal.lineage.references import Slot, digest, references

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


class Observation(Struct, frozen=True, kw_only=True):
    """An aspect as a changelog event or a read from GMS shows it. Its members are those of `Stored`."""

    entity: str
    aspect_name: str
    aspect: Any
    system_metadata: dict[str, Any]
    time: int
    unmodified_since: int
    partition: int
    offset: int | None
    writer: str | None = None
    """`repair` or `undo`, if the write was streamheal's own."""
    restated: bool = False
    created: int = 0
    """When GMS says that it made the write, if it does."""

    @property
    def subject(self) -> str:
        return subject(self.entity, self.aspect_name)


def unwritten(entity: str, aspect_name: str, partition: int, now: float) -> Stored:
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


def observe(known: Stored | None, writes: Sequence[Write], seen: Observation) -> Stored:
    """`writes` are the relay's. Raises UnreadableError if the aspect has the wrong shape."""
    now = Stored(
        entity=seen.entity,
        aspect_name=seen.aspect_name,
        aspect=seen.aspect,
        system_metadata=_metadata(known, seen),
        time=max(seen.time, known.time if known else 0),
        unmodified_since=seen.unmodified_since,
        partition=seen.partition,
        offset=seen.offset,
        relayed_until=known.relayed_until if known else 0,
    )
    if seen.aspect is None:
        return now
    present = references(seen.aspect_name, seen.aspect)
    known = known or replace(now, aspect=None, system_metadata={})
    now = replace(now, attempts=known.attempts, rounds=known.rounds, shadowed=known.shadowed)
    landed = [] if seen.writer else _landed(writes, known, seen, present)
    attempt = _own_repair(known, seen, present)
    if attempt and not (landed and landed[-1].at < attempt.at * 1e6):  # of two that fit, GMS had the earlier
        return replace(now, origins=Origins(attempt.origins).worth_keeping(present))
    unchanged = now.version == known.version and known.aspect == seen.aspect
    same_write = mark_of(known.system_metadata) == mark_of(now.system_metadata)
    if unchanged and not landed and (same_write or not version_of(seen.system_metadata)):
        return replace(now, origins=known.origins)  # restated: a producer's write would have its version
    origins = (
        _after_relay(known, landed, writes, present) if landed else _after_direct_write(known, seen, present)
    )
    now = replace(now, origins=origins.worth_keeping(present))
    if seen.writer == "repair":  # GMS stored something else than was sent, which the tries must outlast
        return now
    now = replace(now, relayed_until=landed[-1].at if landed else now.relayed_until)
    if unchanged and known.under_way:
        # GMS gave this write no new version, so it will still take a repair that was sent before.
        return replace(
            now, attempts=[_carried_over(each, known, origins, present) for each in known.under_way]
        )
    repaired = [
        each for attempt in known.attempts[-1:] for each in attempt.origins if each.before != each.after
    ]
    fights = not seen.writer and any(source(each) in present for each in repaired)
    return replace(
        now,
        attempts=[replace(attempt, version=None, tries=0) for attempt in known.attempts],
        rounds=known.rounds + (known.attempts[-1].tries > 0) if fights else 0,
    )


def _metadata(known: Stored | None, seen: Observation) -> dict[str, Any]:
    told = {name: value for name in _KEPT_METADATA if (value := seen.system_metadata.get(name))}
    if known is None or known.aspect != seen.aspect or "version" in told:
        return told
    return {**(told or known.system_metadata), "version": known.version}  # the same aspect keeps its version


def _own_repair(known: Stored, seen: Observation, present: Collection[Slot]) -> Attempt | None:
    """The repair that is seen. A read has no header to tell it by, and an event may lack it."""
    if seen.writer == "repair":
        attempts = known.attempts
    elif seen.writer or mark_of(seen.system_metadata)[1] > mark_of(known.system_metadata)[1]:
        return None
    else:
        attempts = known.under_way
    edges = digest(present) if attempts else None
    found = next((attempt for attempt in attempts if attempt.digest == edges), None)
    same_run = mark_of(seen.system_metadata) == mark_of(known.system_metadata)
    if found is None and attempts and seen.offset is None and same_run:
        return attempts[-1]  # with no service to follow the changelog, an undo has taken part of it back
    return found


def _carried_over(attempt: Attempt, known: Stored, origins: Origins, present: Collection[Slot]) -> Attempt:
    """The repair as it stands if the same edges now have `origins`: each follows its edge when that moves."""
    old, new = Origins(known.origins).complete(present), origins.complete(present)
    if {(source(each), each.after) for each in old} == {(source(each), each.after) for each in new}:
        return replace(attempt, tries=0)
    planned = Origins(attempt.origins)
    moved = Origins(
        replace(each, after=place, merged=None)
        for was in old
        if was.before
        for place in [each.after for each in planned.targets(source(was))] or [was.before]
        for each in new.sources(target(was))
    )
    return replace(attempt, origins=list(moved), tries=0)


def _fits(write: Write, seen: Observation, present: Collection[Slot]) -> bool:
    """A producer may give every write one mark, or no time, so the edges must be there too."""
    run, observed = mark_of(seen.system_metadata)
    in_time = write.mark[1] == observed if write.mark[1] else write.at // 1000 <= seen.time + MAX_SKEW_MS
    marked = (write.mark[0] == run and in_time) or not observed
    return marked and all(target(each) in present for each in write.edit.added)


def _landed(
    writes: Sequence[Write], known: Stored, seen: Observation, present: Collection[Slot]
) -> list[Write]:
    """The relay's writes up to the one that was seen. GMS keeps their order, so the others came before."""
    pending = [write for write in writes if write.at > known.relayed_until]
    fitting = [index for index, write in enumerate(pending) if _fits(write, seen, present)]
    if seen.offset is None:  # a read shows the last of many writes, and that one may have come another way
        return pending[: fitting[-1] + 1] if fitting else [w for w in pending if w.at // 1000 <= seen.time]
    # The batch consumer tells only of the last of several writes, but counts a version for each change.
    versions = version_of(seen.system_metadata) - version_of(known.system_metadata)
    last = next((index for index in fitting if index + 1 >= versions), fitting[0] if fitting else -1)
    return pending[: last + 1]


def _after_relay(
    known: Stored, landed: list[Write], writes: Sequence[Write], present: Collection[Slot]
) -> Origins:
    origins = Origins(known.origins)
    if known.aspect is not None:
        before = references(known.aspect_name, known.aspect)
        origins.complete(before)
        for attempt in known.under_way:  # an edge that only a repair explains: its event was lost
            for each in attempt.origins:
                if target(each) in present and target(each) not in before:
                    origins.add(each)
    for write in landed[:-1]:
        origins = write.edit.apply(origins)
    edit = landed[-1].edit
    claimed = [slot for slot in present if origins.sources(slot) and not edit.replaces(slot)]
    origins = edit.apply(origins)
    # A later write may have been in the same batch, and have put the edge back.
    coming = {target(each) for write in writes if write.at > landed[-1].at for each in write.edit.added}
    for slot in claimed:
        if (
            not origins.sources(slot) and slot not in coming
        ):  # a remove missed it, since a repair moved it meanwhile
            origins.add(orphan(slot))
    return origins


def _after_direct_write(known: Stored, seen: Observation, present: dict[Slot, Any]) -> Origins:
    """An entry that the write left as it was keeps its origin, as after a patch or an edit in the UI."""
    if known.aspect is None:
        return Origins()
    before = references(known.aspect_name, known.aspect)
    if known.aspect == seen.aspect and not any(map(_is_stamped, before.values())):
        # The producer has written the healed spelling itself. A carried edge also outlasts an idle patch.
        carried = [each for each in known.origins if stub_of(each)]
        shared = {target(each) for each in known.origins if not stub_of(each)}.intersection(
            map(target, carried)
        )
        return Origins([*carried, *map(as_written, sorted(shared))])
    return Origins(each for each in known.origins if before.get(target(each)) == present.get(target(each)))


def _is_stamped(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get(MATCH_TYPE) == Verdict.NORMALIZED
