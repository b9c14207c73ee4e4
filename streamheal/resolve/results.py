"""What healing says of one reference."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

from streamheal.names.rules import MERGING, label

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


_UNSETTLED = (Reason.INCOMPLETE_TABLE, Reason.LOOKUP_FAILED, Reason.SCHEMA_LOOKUP_FAILED)


class Resolution(Struct, frozen=True, gc=False):
    """The verdict on one reference, and what it should be written as."""

    reference: str
    urn: str
    """What to write. It differs from `reference` exactly when the verdict is NORMALIZED."""
    verdict: Verdict | None = None
    reason: Reason | None = None
    """Also set where the table was healed but its column could not be."""
    rules: tuple[str, ...] = ()
    """The rules that healed it."""
    platform: str | None = None
    table: str | None = None
    """The dataset URN as the reference spells it."""
    dataset: str | None = None
    """The dataset that it means, if there is one."""
    column: bool = False
    keys: tuple[str, ...] = ()
    """The case-folded URNs whose datasets the result depends on."""
    unanswered: tuple[str, ...] = ()
    """Those of `keys` that only GMS can settle."""
    left: tuple[str, ...] = ()
    """The stubs and old names that the reference leaves.

    Such a reference moves whatever the scope of healing is, since one that stayed would cut a path.
    """
    source: str | None = None
    """The rewrite or the pin that decided it, or else the rename."""
    old_name: str | None = None
    """The entry of `heal.renames` that it went through."""

    @property
    def rule(self) -> str | None:
        """What healed it: one rule, or several joined by `+` in a fixed order."""
        return label(self.rules) if self.rules else None

    @property
    def is_unsettled(self) -> bool:
        """Whether the catalog cannot say yet what the reference means."""
        return self.reason in _UNSETTLED

    @property
    def merged_into(self) -> str | None:
        """The dataset that takes over the lineage of the dataset `reference`, if that one is merged."""
        return self.urn if self.reference in self.left and not MERGING.isdisjoint(self.rules) else None

    def withheld(self, reason: Reason) -> "Resolution":
        """The reference left as it came, with no verdict."""
        keys = () if reason is Reason.SAME_PLATFORM else self.keys
        reference = self.reference
        return Resolution(
            reference, reference, None, reason, (), self.platform, self.table, None, self.column, keys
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
    """The pipelineName and the runId that wrote `before`, if not those of the aspect's last write."""
    entries: tuple[str, ...] = ()
    """Where several entries now point at `after`: the contents of those that were spelled `before`."""
    pipeline: str | None = None
    """The pipeline whose reference it is, if that meets a rule's limit. Another may mean something else."""
