"""What healing says of one reference."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

RESTORED, REMOVED = "original", "removed"
"""What stands for the rule, where a spelling is put back or an edge is taken away."""


class Verdict(StrEnum):
    """DataHub's `matchType`."""

    EXACT = "EXACT"
    NORMALIZED = "NORMALIZED"
    UNRESOLVED = "UNRESOLVED"


class Reason(StrEnum):
    """Why a reference is UNRESOLVED, or has no verdict."""

    NO_DATASET = "no_dataset"
    AMBIGUOUS_DATASET = "ambiguous_dataset"
    NO_COLUMN = "no_column"
    AMBIGUOUS_COLUMN = "ambiguous_column"

    OUT_OF_SCOPE = "out_of_scope"
    SAME_PLATFORM = "same_platform"
    SELF_LOOP = "self_loop"
    STUB_HAS_UPSTREAMS = "stub_has_upstreams"
    UNDONE = "undone"
    NEVER = "never"
    MALFORMED = "malformed"
    NOT_A_DATASET = "not_a_dataset"
    COLUMN_UNCHECKED = "column_unchecked"
    INCOMPLETE_TABLE = "incomplete_table"
    LOOKUP_FAILED = "lookup_failed"
    SCHEMA_LOOKUP_FAILED = "schema_lookup_failed"


class Resolution(Struct, frozen=True, gc=False):
    """The verdict on one reference, and what it should be written as."""

    reference: str
    urn: str
    """What to write. It differs from `reference` exactly when the verdict is NORMALIZED."""
    verdict: Verdict | None = None
    reason: Reason | None = None
    """Also set where the table was healed but its column could not be."""
    rule: str | None = None
    """What healed it: one rule, or several joined by `+` in a fixed order."""
    platform: str | None = None
    table: str | None = None
    """The dataset URN as the reference spells it."""
    dataset: str | None = None
    """The dataset that it means, if there is one."""
    column: bool = False
    keys: tuple[str, ...] = ()
    """The keys of the table that the result depends on."""
    unanswered: tuple[str, ...] = ()
    """Those of them that only GMS can settle."""
    stub: bool = False
    """Whether it leaves a stub. Then all references do, whatever the scope, or a path would be cut."""
    source: str | None = None
    """The rewrite or the pin that decided it, or else the rename."""
    writer: str | None = None
    """The id of that rule's limits, if it has any that the stub's notes lack."""
    old_name: str | None = None
    """The entry of `heal.renames` that it went through."""

    def withheld(self, reason: Reason) -> "Resolution":
        """The reference left as it came, with no verdict."""
        keys = () if reason is Reason.SAME_PLATFORM else self.keys
        return Resolution(
            self.reference,
            self.reference,
            None,
            reason,
            None,
            self.platform,
            self.table,
            None,
            self.column,
            keys,
        )


class Rewrite(Struct, frozen=True, gc=False, omit_defaults=True):
    """One reference that was replaced."""

    field: str
    """The list that held it, such as `upstreams` or `fineGrainedLineages.upstreams`."""
    scope: str
    """Which fine-grained entry that list belongs to; empty for any other list."""
    before: str
    after: str
    rule: str
    index: int = 0
    """Where it stood in the list."""
    merged: Any = None
    """The whole entry, if it was dropped because another one points at `after` too."""
    source: str | None = None
    """The rewrite or the pin that decided it."""
    written_by: tuple[str | None, str | None] | None = None
    """For a carried edge: the pipelineName and the runId that wrote it on the stub."""
    entries: tuple[str, ...] = ()
    """Where several entries now point at `after`: the contents of those that were spelled `before`."""
