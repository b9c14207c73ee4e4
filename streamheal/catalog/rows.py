"""A row holds the facts about all casings of one name. This is how they merge.

For each (URN, facet, writer) the last write stands, as it does after compaction. Between writers the
newest fact wins, and a tie goes to the changelog, then the snapshot. So the result depends neither on how
the writers interleave nor on what has been compacted.
"""

import math
from collections.abc import Iterable

from msgspec import msgpack

from streamheal.catalog.records import (
    BLANK,
    FACETS,
    WRITERS,
    ExpiredFact,
    FacetValue,
    Fact,
    FactWriter,
    fact_key,
)
from streamheal.formats import Frozen
from streamheal.names.urns import DATASET_PREFIX

IN_FLIGHT_SECONDS = 3600

Slots = dict[int, tuple[int, FacetValue]]
"""The time and the value of each fact, by a small number that stands for its facet and writer."""
Row = dict[str, Slots]

_SLOT = {
    facet: {writer: f * len(WRITERS) + w for w, writer in enumerate(WRITERS)}
    for f, facet in enumerate(FACETS)
}
_MEANING = [divmod(slot, len(WRITERS)) for slot in range(len(FACETS) * len(WRITERS))]
_EXISTS, _REMOVED = ((_SLOT[facet]["changelog"], _SLOT[facet]["snapshot"]) for facet in FACETS[:2])
_UNKNOWN = -1, False
_IN_FLIGHT = WRITERS.index("in_flight")
_BLANK = [BLANK[facet] for facet in FACETS]

encode = msgpack.Encoder().encode
decode = msgpack.Decoder(Row).decode


class Dataset(Frozen, frozen=True):
    """What is known of one dataset. `columns` holds its schema's field paths, and is empty without one."""

    urn: str
    exists: bool
    removed: bool
    columns: tuple[str, ...]
    described: bool
    shard_set: bool
    upstreams: tuple[str, ...] = ()
    """A digest of each table that its upstreamLineage names."""
    detailed: bool = False
    """Whether it has a subtype, or properties beyond a name."""

    @property
    def live(self) -> bool:
        return self.exists and not self.removed

    @property
    def is_detailed(self) -> bool:
        """False for a stub, and for a dataset with only a name or a container, as dbt gives its targets."""
        return self.described and (self.detailed or bool(self.columns))


def store_key(prefix: bytes, key: str) -> bytes:
    """Where the store keeps something about a key of the table."""
    return prefix + key[len(DATASET_PREFIX) :].encode(errors="surrogatepass")


def put(row: Row, urn: str, facts: Iterable[Fact | ExpiredFact]) -> None:
    """Takes facts about `urn`, and their tombstones, in their order."""
    slots = row.setdefault(urn, {})
    for fact in facts:
        if fact.facet not in _SLOT:
            continue
        if type(fact) is Fact:
            slots[_SLOT[fact.facet][fact.writer]] = fact.time, fact.value
        else:
            slots.pop(_SLOT[fact.facet][fact.writer], None)
    if not slots:
        del row[urn]


def is_long_deleted(urn: str, slots: Slots, before: float) -> bool:
    """Whether the facts are all older than `before`, and say no more than having none would."""
    if newest(slots) >= before:
        return False
    return not merge(urn, slots, None)[0].exists


def fact_keys(urn: str, slots: Slots) -> list[str]:
    """Each before those that override it, so that deleting them in this order revives nothing."""
    in_order = sorted(slots, key=lambda slot: (slots[slot][0], -slot))
    return [
        fact_key(urn, FACETS[facet], WRITERS[writer]) for facet, writer in map(_MEANING.__getitem__, in_order)
    ]


def overlay(row: Row, other: Row) -> None:
    """Adds to `row` each fact of `other` that is newer than the one in its place."""
    for urn, slots in other.items():
        own = row.setdefault(urn, {})
        for slot, fact in slots.items():
            if slot not in own or own[slot][0] < fact[0]:
                own[slot] = fact


def merge(urn: str, slots: Slots, now: float | None) -> tuple[Dataset, float]:
    """The dataset, and when a fact in flight behind it lapses. With no `now`, none of those count."""
    values = _BLANK.copy()
    times = [-1] * len(values)
    lapses = math.inf
    for slot in sorted(slots):
        facet, writer = _MEANING[slot]
        time, value = slots[slot]
        if time <= times[facet]:
            continue
        if writer == _IN_FLIGHT:
            until = time / 1000 + IN_FLIGHT_SECONDS
            if now is None or until <= now or FACETS[facet] == "removed":
                continue
            lapses = min(lapses, until)
        times[facet], values[facet] = time, value
    return Dataset(urn, *values), lapses  # type: ignore[arg-type]  # its fields are the facets, in order


def count_live(row: Row) -> int:
    """How many datasets of the row DataHub is known to hold. It merges only the two facets that tell."""
    live = 0
    for slots in row.values():
        if _confirmed(slots, _EXISTS) and not _confirmed(slots, _REMOVED):
            live += 1
    return live


def _confirmed(slots: Slots, facet: tuple[int, int]) -> FacetValue:
    changelog, snapshot = slots.get(facet[0], _UNKNOWN), slots.get(facet[1], _UNKNOWN)
    return snapshot[1] if snapshot[0] > changelog[0] else changelog[1]


def newest(slots: Slots) -> int:
    return max((time for time, _ in slots.values()), default=0)


def facets_written(slots: Slots, writer: FactWriter, after: int) -> list[str]:
    return [facet for facet in FACETS if slots.get(_SLOT[facet][writer], _UNKNOWN)[0] > after]


def includes(row: Row, other: Row) -> bool:
    """Whether `row` has each fact of `other`, or a newer one in its place."""
    return all(
        row.get(urn, {}).get(slot, (-1,))[0] >= time
        for urn, slots in other.items()
        for slot, (time, _) in slots.items()
    )
