"""What the analysis finds. These structures are part of the JSON outputs."""

from enum import StrEnum

from msgspec import Struct

JSON_VERSION = 1
"""Of `report` and `explain`. It changes when a member goes or changes its meaning, not when one is added."""


class Status(StrEnum):
    """The state of one reference."""

    EXACT = "exact"
    HEALABLE = "healable"
    """Broken as written, and healed under the settings as they are."""
    UNRESOLVED = "unresolved"
    """Broken as written, and still broken under the settings as they are."""
    UNCHECKED = "unchecked"

    @property
    def colour(self) -> str:
        """Its style in a terminal."""
        return {"exact": "green", "healable": "cyan", "unresolved": "red", "unchecked": "dim"}[self]


class NearMiss(Struct, frozen=True):
    """Something that the reference may have meant. It is a suggestion, and is never written."""

    kind: str
    urn: str


class Remedy(Struct, frozen=True):
    """What a reference would become with more turned on: rules, scopes or `stubs`."""

    enable: tuple[str, ...]
    urn: str
    rule: str


class ReferenceCounts(Struct, frozen=True):
    """References by status, for everything or for one platform, pipeline, cause or entity."""

    name: str
    exact: int
    healable: int
    unresolved: int
    unchecked: int

    @property
    def broken(self) -> int:
        return self.healable + self.unresolved

    @property
    def checked(self) -> int:
        return self.exact + self.broken

    @property
    def total(self) -> int:
        return self.checked + self.unchecked


class EdgeCounts(Struct, frozen=True):
    """Edges by the state of their worse end. Those that stand for the same real edge count once."""

    whole: int
    """Both ends are real."""
    mendable: int
    """An end is a wrong name, and the evidence tells the right one, so healing makes the edge whole."""
    undecided: int
    """Something real fits an end, but the evidence does not decide."""
    never_ingested: int
    """Nothing in the catalog fits an end."""
    stale: int = 0
    """An end is a soft-deleted dataset, a column that its table lacks, or no valid URN."""

    @property
    def broken(self) -> int:
        return self.mendable + self.undecided + self.stale

    @property
    def total(self) -> int:
        return self.whole + self.broken + self.never_ingested


class BeforeAndAfter(Struct, frozen=True):
    """Edges as their producers wrote them, and as some settings would leave them."""

    before: EdgeCounts
    after: EdgeCounts
    attainable: int
    """How many would be whole with every name mended that the evidence explains."""

    @property
    def mended(self) -> int:
        """How many edges the settings make whole."""
        return max(self.after.whole - self.before.whole, 0)


class GraphHealth(Struct, frozen=True):
    """The edges that producers mean, by their state in the graph that is stored today."""

    table_edges: EdgeCounts
    column_edges: EdgeCounts
    healed_table_edges: int
    """How many of the whole table edges depend on a rewrite of streamheal's."""
    healed_column_edges: int
    broken_by_writer: dict[str, int]
    """The broken table edges of each writer, the most first."""


class Erasure(Struct, frozen=True):
    """The edges that `writer` stated in one aspect, and a whole write by `erased_by` took away."""

    entity: str
    aspect: str
    writer: str
    erased_by: str
    edges: list[tuple[str, str]]
    """Each from upstream to downstream."""


class Related(Struct, frozen=True):
    """The references that are no lineage edges, such as foreign keys. No other count includes them."""

    totals: ReferenceCounts
    healable_with_more: int
    """Of the unresolved ones, those that `related` would heal, with `patches` for those in a patch."""
