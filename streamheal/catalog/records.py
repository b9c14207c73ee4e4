"""The records of the catalog topic. schemas/catalog.v1.json is generated from them."""

from typing import Literal, get_args

from msgspec import UNSET, Struct, UnsetType

Facet = Literal["exists", "removed", "columns", "described", "shard_set", "upstreams", "detailed", "notes"]
"""Only release 0.2 wrote `notes`, and they are passed over."""
FactWriter = Literal["changelog", "snapshot", "in_flight"]
FacetValue = bool | tuple[str, ...]

_EVER_WRITTEN: tuple[Facet, ...] = get_args(Facet)
FACETS = _EVER_WRITTEN[:-1]
WRITERS: tuple[FactWriter, ...] = get_args(FactWriter)
BLANK: dict[Facet, FacetValue] = {
    "exists": False,
    "removed": False,
    "columns": (),
    "described": False,
    "shard_set": False,
    "upstreams": (),
    "detailed": False,
}
"""Each facet of a dataset that nothing is known of, or that was deleted."""


class Fact(Struct, frozen=True, gc=False, tag_field="kind", tag="fact"):
    """One facet of one dataset, as one kind of writer saw it at `time` (epoch milliseconds)."""

    urn: str
    facet: Facet
    writer: FactWriter
    time: int
    value: FacetValue
    v: Literal[1] = 1

    @property
    def key(self) -> str:
        return fact_key(self.urn, self.facet, self.writer)


class ExpiredFact(Struct, frozen=True, gc=False):
    """The tombstone of a fact."""

    urn: str
    facet: Facet
    writer: FactWriter


def fact_key(urn: str, facet: Facet, writer: FactWriter) -> str:
    return f"fact|{facet}|{writer}|{urn}"


def expired_fact(key: bytes) -> ExpiredFact | None:
    """For the key of a tombstone. None if it is not that of a fact."""
    match key.decode(errors="replace").split("|", 3):
        case ["fact", facet, writer, urn] if facet in _EVER_WRITTEN and writer in WRITERS:
            return ExpiredFact(urn, facet, writer)
    return None


class ChangelogMark(Struct, frozen=True, tag_field="kind", tag="changelog"):
    """A changelog partition is being read. `gap` is when events were last found missing, or 0."""

    partition: int
    partitions: int
    gap: int
    v: Literal[1] = 1

    @property
    def key(self) -> str:
        return f"changelog|{self.partition}"


class SnapshotMark(Struct, frozen=True, tag_field="kind", tag="snapshot"):
    """A slice was read to its end, making up for the gaps up to `covers`. A null means every value."""

    platform: str | None
    env: str | None
    covers: int
    finished: int
    datasets: int
    v: Literal[1] = 1
    upstreams: Literal[True] | UnsetType = UNSET
    """Set if it recorded which upstreams each dataset has. Those of release 0.1 did not."""

    @property
    def key(self) -> str:
        return f"snapshot|{self.platform or '*'}|{self.env or '*'}"


CoverageMark = ChangelogMark | SnapshotMark
CatalogRecord = Fact | ChangelogMark | SnapshotMark
