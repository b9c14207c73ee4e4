"""What the analysis finds. These structures are part of the JSON outputs."""

from enum import StrEnum

from msgspec import Struct


class Status(StrEnum):
    """The state of one reference."""

    EXACT = "exact"
    HEALABLE = "healable"
    """Broken as written, and healed under the settings as they are."""
    UNRESOLVED = "unresolved"
    """Broken as written, and still broken under the settings as they are."""
    UNCHECKED = "unchecked"


class NearMiss(Struct, frozen=True):
    """Something that the reference may have meant. It is a suggestion, and is never written."""

    kind: str
    urn: str


class Remedy(Struct, frozen=True):
    """What a reference would become with more turned on: rules, scopes or `stubs`."""

    enable: tuple[str, ...]
    urn: str
    rule: str


class Counts(Struct, frozen=True):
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
    """Edges by state. Those that stand for the same real edge count once."""

    whole: int
    """Both ends are real."""
    mendable: int
    """An end is a wrong name, and the evidence tells the right one."""
    undecided: int
    """An end may be a wrong name."""
    never_ingested: int
    """An end is in no connector's output, by any name."""

    @property
    def broken(self) -> int:
        return self.mendable + self.undecided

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
        return max(self.before.broken - self.after.broken, 0)


class Related(Struct, frozen=True):
    """The references that are no lineage edges, such as foreign keys. No other count includes them."""

    totals: Counts
    healable_with_more: int
    """Of the unresolved ones, those that `related` would heal, with `patches` for those in a patch."""
