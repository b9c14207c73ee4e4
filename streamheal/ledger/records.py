"""The records of the ledger topic. schemas/ledger.v2.json is generated from them.

Each kind has one writer and a key of its own, so that compaction never settles a race between two.
Only expiry deletes what another has written, once that has long been left alone.
"""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType, field

from streamheal.heal import Rewrite
from streamheal.heal.carrying import StubLineage
from streamheal.heal.edits import Edit
from streamheal.lineage.references import Slot

RecordKind = Literal["relayed", "stored", "scanned", "undone", "carried", "earlier", "deleted"]
Link = tuple[int, int]
"""Names an `earlier` record: when its series began, in epoch microseconds, and its place in the series."""
Mark = tuple[str, int]
"""The runId and lastObserved of a write, which GMS keeps. For a lastObserved of 0 it puts its own time."""

_NO_RUN = "no-run-id-provided"  # what GMS puts for none


def subject(entity: str, aspect_name: str) -> str:
    """Names one aspect of one entity."""
    return f"{aspect_name}|{entity}"


def mark_of(system_metadata: dict[str, Any]) -> Mark:
    return system_metadata.get("runId") or _NO_RUN, system_metadata.get("lastObserved") or 0


def version_of(system_metadata: dict[str, Any]) -> int:
    """0 if it is not told."""
    version = str(system_metadata.get("version"))
    return int(version) if version.isdecimal() and len(version) < 20 else 0


class Write(Struct, frozen=True, gc=False):
    """One proposal that the relay passed on, `at` epoch microseconds."""

    at: int
    mark: Mark
    edit: Edit


class Relayed(Struct, frozen=True, gc=False, tag_field="kind", tag="relayed"):
    """What the relay has done to an aspect, oldest first, less what repair has already taken in."""

    writes: list[Write]
    v: Literal[1, 2] = 1
    earlier: Link | UnsetType = UNSET
    """The record that has the writes before these."""


class Attempt(Struct, frozen=True):
    """A repair that was sent at `version`. `digest` names the edges that it writes."""

    digest: str
    origins: list[Rewrite]
    version: str | None
    """Null once another write has overtaken it."""
    at: float
    tries: int


class Stored(Struct, frozen=True, kw_only=True, tag_field="kind", tag="stored"):
    """An aspect as DataHub last held it, and what repair has made of it. `aspect` is null after a delete."""

    entity: str
    aspect_name: str
    aspect: Any
    system_metadata: dict[str, Any]
    time: int
    """When it was seen, in epoch milliseconds."""
    unmodified_since: int
    """A time by GMS's own clock, if known, that is no earlier than the write."""
    partition: int
    offset: int | None
    """Of the changelog event. Null if it was read from GMS."""
    origins: list[Rewrite] = field(default_factory=list)
    relayed_until: int = 0
    """The `at` of the relay's last write that `origins` includes."""
    keys: list[str] = field(default_factory=list)
    """The keys of the table that its references depend on."""
    waiting: bool = False
    attempts: list[Attempt] = field(default_factory=list)
    rounds: int = 0
    """How many repairs in a row a producer has overwritten with the old spelling."""
    shadowed: str | None = None
    """The digest of the repair that was last audited in shadow."""
    v: Literal[1, 2] = 1
    as_relayed: int | UnsetType = UNSET
    """Stays the same for as long as the origins change only as the relay's patches said that they would."""

    @property
    def subject(self) -> str:
        return subject(self.entity, self.aspect_name)

    @property
    def version(self) -> str:
        return str(self.system_metadata.get("version") or 1)

    @property
    def under_way(self) -> list[Attempt]:
        """The repairs that GMS may yet take. It takes the first that reaches it."""
        return [attempt for attempt in self.attempts if attempt.version == self.version]


class HeldRewrite(Struct, frozen=True, gc=False, omit_defaults=True):
    """What the audit topic said of an undone rewrite. Times are epoch milliseconds. Null is not known."""

    before: str
    after: str
    rule: str | None = None
    source: str | None = None
    pipeline: str | None = None
    run: str | None = None
    time: int | None = None
    undone_at: int | None = None


class Undone(Struct, frozen=True, tag_field="kind", tag="undone"):
    """Rewrites that were taken back, as (before, after). They are held back until `redo`."""

    pairs: list[tuple[str, str]]
    v: Literal[1] = 1
    details: list[HeldRewrite] | UnsetType = UNSET
    """They outlast the audit records. A pair may have several, or none."""


class Carried(Struct, frozen=True, tag_field="kind", tag="carried"):
    """The lineage of a merged stub. Repair writes it, or the relay where repair is off."""

    lineage: StubLineage
    v: Literal[2] = 2
    earlier: Link | UnsetType = UNSET
    """If set, `lineage` has only the edges that a patch added to those of that record."""
    removed: list[Slot] | UnsetType = UNSET
    """The edges that the patch took away."""


class Deleted(Struct, frozen=True, tag_field="kind", tag="deleted"):
    """An entity was hard-deleted at `time` (epoch milliseconds), or `recreated` then after a delete."""

    time: int
    recreated: bool = False
    v: Literal[2] = 2


class Retention(Struct, frozen=True, tag_field="kind", tag="retention"):
    """When a release that expires entries first ran, in epoch milliseconds. No entry counts as older."""

    since: int
    v: Literal[2] = 2


LedgerRecord = Relayed | Stored | Undone | Carried | Deleted | Retention
