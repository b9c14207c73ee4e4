"""Works out, each time an aspect is seen in DataHub, which spellings its references came from."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from streamheal.heal import Verdict
from streamheal.heal.locations import MATCH_TYPE
from streamheal.heal.origins import Origins, Slot, digest, orphan, references, source, target
from streamheal.repair.records import Stored, Write, mark_of, subject

_SKEW_MS = 60_000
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


class Sighting(Struct, frozen=True, kw_only=True):
    """A changelog event or a read from GMS. Its members are those of `Stored`."""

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

    @property
    def subject(self) -> str:
        return subject(self.entity, self.aspect_name)


def is_stale(known: Stored, seen: Sighting) -> bool:
    if known.offset is not None and seen.offset is not None and known.partition == seen.partition:
        return seen.offset <= known.offset and seen.time <= known.time  # offsets restart with a new topic
    return seen.time < known.time


def observe(known: Stored | None, writes: Sequence[Write], seen: Sighting) -> Stored:
    """`writes` are the relay's. Raises UnreadableError if the aspect has the wrong shape."""
    now = Stored(
        entity=seen.entity,
        aspect_name=seen.aspect_name,
        aspect=seen.aspect,
        system_metadata={name: value for name in _KEPT_METADATA if (value := seen.system_metadata.get(name))},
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
    landed = [] if seen.writer else _landed(writes, known.relayed_until, seen, present)
    same_write = not landed and mark_of(known.system_metadata) == mark_of(seen.system_metadata)
    now = replace(now, attempts=known.attempts, rounds=known.rounds, shadowed=known.shadowed)
    if seen.writer == "repair" or same_write:
        edges = digest(present)
        for attempt in known.attempts:
            if attempt.digest == edges and (seen.writer == "repair" or now.version != known.version):
                return replace(now, origins=attempt.origins)
    if same_write and now.version == known.version and known.aspect == seen.aspect:
        return replace(now, origins=known.origins)  # restated
    origins = _after_relay(known, landed, present) if landed else _after_direct_write(known, seen, present)
    now = replace(now, origins=origins.worth_keeping(present))
    if seen.writer == "repair":  # GMS stored something else than was sent, which the tries must outlast
        return now
    repaired = [
        each for attempt in known.attempts[-1:] for each in attempt.origins if each.before != each.after
    ]
    fights = not seen.writer and any(source(each) in present for each in repaired)
    return replace(
        now,
        relayed_until=landed[-1].at if landed else now.relayed_until,
        attempts=[replace(attempt, version=None, tries=0) for attempt in known.attempts],
        rounds=known.rounds + (known.attempts[-1].tries > 0) if fights else 0,
    )


def _landed(writes: Sequence[Write], after: int, seen: Sighting, present: Collection[Slot]) -> list[Write]:
    """The relay's writes up to the one that was seen. GMS keeps their order, so the others came before."""
    pending = [write for write in writes if write.at > after]
    mark = mark_of(seen.system_metadata)
    fitting = [
        index
        for index, write in enumerate(pending)
        if (
            write.mark == mark
            if write.mark
            else write.at // 1000 <= seen.time + _SKEW_MS
            and all(target(each) in present for each in write.edit.added)
        )
    ]
    if seen.offset is None:  # a read shows the last of many writes, and that one may have come another way
        return pending[: fitting[-1] + 1] if fitting else [w for w in pending if w.at // 1000 <= seen.time]
    return pending[: fitting[0] + 1] if fitting else []


def _after_relay(known: Stored, landed: list[Write], present: Collection[Slot]) -> Origins:
    origins = Origins(known.origins)
    if known.aspect is not None:
        origins.complete(references(known.aspect_name, known.aspect))
    for write in landed[:-1]:
        origins = write.edit.apply(origins)
    edit = landed[-1].edit
    claimed = [slot for slot in present if origins.sources(slot) and not edit.replaces(slot)]
    origins = edit.apply(origins)
    for slot in claimed:
        if not origins.sources(slot):  # a remove missed it, since a repair moved it meanwhile
            origins.add(orphan(slot))
    return origins


def _after_direct_write(known: Stored, seen: Sighting, present: dict[Slot, Any]) -> Origins:
    """An entry that the write left as it was keeps its origin, as after a patch or an edit in the UI."""
    if known.aspect is None:
        return Origins()
    before = references(known.aspect_name, known.aspect)
    if known.aspect == seen.aspect and not any(map(_is_stamped, before.values())):
        return Origins()  # the producer has written the healed spelling itself
    return Origins(each for each in known.origins if before.get(target(each)) == present.get(target(each)))


def _is_stamped(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get(MATCH_TYPE) == Verdict.NORMALIZED
