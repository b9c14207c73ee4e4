"""What `explain` says beyond a reference's verdict. These structures, as they stand, are its JSON output."""

from enum import StrEnum

from msgspec import Struct

from streamheal.analysis.model import NearMiss, Remedy, Status
from streamheal.heal import Reason, Verdict


class ConsideredName(Struct, frozen=True):
    """A dataset or column that the resolver considered."""

    urn: str
    chosen: bool


class Explanation(Struct, frozen=True):
    """All that `explain` says of one reference."""

    version: int
    reference: str
    status: Status
    verdict: Verdict | None
    urn: str
    rule: str | None
    reason: Reason | None
    cause: str | None
    candidates: list[ConsideredName]
    near_misses: tuple[NearMiss, ...]
    remedies: list[Remedy]
    source: str | None
    """The rewrite or the pin that decided it."""


class RuleResult(StrEnum):
    """What came of one of the user's own rules."""

    USED = "used"
    NO_DATASET = "no_dataset"
    """What it proposes does not exist."""
    OTHER_WRITER = "other_writer"
    """It is limited to another pipeline or entity."""
    TIE = "tie"
    NEVER = "never"
    OUTRANKED = "outranked"
    """An earlier step decided."""


class TriedRule(Struct, frozen=True):
    """A pin, path expression, rewrite or rename that bears on a reference, and the name that it proposes."""

    source: str
    urn: str
    result: RuleResult


class Hold(Struct, frozen=True):
    """An aspect in which `undo` holds a reference back from becoming `urn`."""

    entity: str
    aspect: str
    urn: str


class DeadEnd(Struct, frozen=True):
    """Why DataHub's lineage stops at a node, or goes to the wrong one."""

    cause: str
    title: str
    fix: str
    means: str | None = None
    """The real dataset that the name stands for."""
    writer: str | None = None
    near_misses: tuple[NearMiss, ...] = ()
    tried: tuple[TriedRule, ...] = ()


class HealedEdge(Struct, frozen=True):
    """The edge to a node stands only because streamheal healed it."""

    original: str
    """The name that its producer wrote. For a carried edge, the stub on which it was written."""
    rule: str | None
    source: str | None
    """The rewrite, the pin or the rename that decided it."""
    is_carried: bool = False


class Node(Struct):
    """One entity or name in the tree. Above a wrong name, the tree goes on from the dataset that it means."""

    urn: str
    title: str | None = None
    dead_end: DeadEnd | None = None
    is_alias: bool = False
    """Whether it is no upstream of its parent, but a wrong name under which the parent's lineage is kept."""
    is_repeated: bool = False
    """Whether its upstreams stand elsewhere in the tree."""
    is_cut: bool = False
    """Whether a limit left some of its upstreams out."""
    healed: HealedEdge | None = None
    upstreams: list["Node"] = []  # msgspec copies an empty default


class ExplainResult(Struct, frozen=True):
    """All that `explain` says. In JSON, the members of `verdict` stand beside the others."""

    reference: str
    verdict: Explanation | None
    """Only a dataset or a column has one."""
    tried: tuple[TriedRule, ...]
    held: list[Hold]
    tree: Node | None
    notes: list[str]
