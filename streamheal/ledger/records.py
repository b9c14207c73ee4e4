"""The records of the ledger topic. schemas/ledger.v3.json is generated from them.

Each kind has a key of its own, so that compaction never settles a race between the relay and repair.
"""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType, field

from streamheal.heal.edits import Edit
from streamheal.heal.origins import Provenance
from streamheal.heal.restoring import restore
from streamheal.heal.written import NO_RUN, Authors, EarlierWriters, Written, WrittenBy, written_by
from streamheal.resolve.results import Rewrite

RecordKind = Literal[
    "relayed", "stored", "scanned", "undone", "carried", "merge", "earlier", "deleted", "linked"
]
SeriesLink = tuple[int, int]
"""Names an `earlier` record: when its series began, in epoch microseconds, and its place in the series."""
WriteMark = tuple[str, int]
"""The runId and lastObserved of a write, which GMS keeps. For a lastObserved of 0 it puts its own time."""

ABSENT = "-1"
"""GMS's version of an aspect that it does not have."""


def subject(entity: str, aspect_name: str) -> str:
    """Names one aspect of one entity."""
    return f"{aspect_name}|{entity}"


def split_subject(about: str) -> tuple[str, str]:
    """The entity, and the name of the aspect."""
    aspect_name, _, entity = about.partition("|")
    return entity, aspect_name


def mark_of(system_metadata: dict[str, Any]) -> WriteMark:
    return system_metadata.get("runId") or NO_RUN, system_metadata.get("lastObserved") or 0


def version_of(system_metadata: dict[str, Any]) -> int:
    """0 if it is not told."""
    version = str(system_metadata.get("version"))
    return int(version) if version.isdecimal() and len(version) < 20 else 0


class RelayedWrite(Struct, frozen=True, gc=False, omit_defaults=True):
    """One proposal that the relay passed on, `at` epoch microseconds, or several that are combined."""

    at: int
    mark: WriteMark
    edit: Edit
    pipeline: str | None = None
    since: int | None = None
    """If it combines several writes: the `at` of the first. The other members are those of the last."""
    earlier_writers: EarlierWriters = {}  # msgspec copies an empty default
    """If it combines the writes of several pipelines: the member `earlier` of its `authors`."""

    @property
    def authors(self) -> Authors:
        run, observed = self.mark
        last = WrittenBy(self.pipeline, None if run == NO_RUN else run, observed or self.at // 1000)
        return Authors(last, self.earlier_writers)


class Relayed(Struct, frozen=True, gc=False, tag_field="kind", tag="relayed"):
    """What the relay has done to an aspect, oldest first, less what repair has already taken in."""

    writes: list[RelayedWrite]
    earlier: SeriesLink | UnsetType = UNSET
    """The record that has the writes before these."""
    v: Literal[3] = 3


class Attempt(Struct, frozen=True):
    """A repair that is recorded before it is sent. `digest` names the edges that it writes."""

    digest: str
    provenance: Provenance
    version: str | None
    """The version on which it is conditional. Null once another write has overtaken it."""
    at: float
    tries: int


class SeenAspect(Struct, frozen=True, kw_only=True):
    """An aspect as a changelog event or a read from GMS shows it."""

    entity: str
    aspect_name: str
    aspect: Any
    """Null if DataHub does not have it."""
    system_metadata: dict[str, Any]
    time: int
    """When it was seen, in epoch milliseconds."""
    unmodified_since: int
    """A time by GMS's own clock, if known, that is no earlier than the write."""
    partition: int
    offset: int | None
    """Of the changelog event. Null if it was read from GMS."""

    @property
    def subject(self) -> str:
        return subject(self.entity, self.aspect_name)


class Stored(SeenAspect, frozen=True, kw_only=True, tag_field="kind", tag="stored"):
    """An aspect as DataHub last held it, and what repair has made of it."""

    absence: Literal["unseen", "entity_deleted"] | None = None
    """Why `aspect` is null, where that is because nothing has told of it or the whole entity was deleted."""
    provenance: Provenance = Provenance()
    earlier_writers: EarlierWriters = field(default_factory=dict)
    first_writes: dict[str, WrittenBy] = field(default_factory=dict)
    latest_writes: dict[str, WrittenBy] = field(default_factory=dict)
    """These three are the members `earlier`, `first` and `latest` of its `authors`."""
    relayed_until: int = 0
    """The `at` of the relay's last write that `provenance` includes."""
    keys: list[str] = field(default_factory=list)
    """The case-folded URNs that its references depend on."""
    waiting: bool = False
    attempts: list[Attempt] = field(default_factory=list)
    rounds: int = 0
    """How many repairs in a row a producer has overwritten with the old spelling."""
    shadowed: str | None = None
    """The digest of the repair that was last audited in shadow."""
    as_relayed: int | UnsetType = UNSET
    """Stays the same for as long as the origins change only as the relay's patches said that they would."""
    v: Literal[3] = 3

    @property
    def version(self) -> str:
        return ABSENT if self.aspect is None else str(self.system_metadata.get("version") or 1)

    @property
    def under_way(self) -> list[Attempt]:
        """The repairs that GMS may yet take. It takes the first that reaches it."""
        return [attempt for attempt in self.attempts if attempt.version == self.version]

    @property
    def authors(self) -> Authors:
        return Authors(
            written_by(self.system_metadata), self.earlier_writers, self.first_writes, self.latest_writes
        )

    def written(self) -> Written:
        """What its producers wrote: the aspect as DataHub would store it without streamheal."""
        aspect = restore(self.aspect_name, self.aspect, self.provenance)
        return Written(self.entity, self.aspect_name, aspect, self.authors)


class HeldRewrite(Struct, frozen=True, gc=False, omit_defaults=True):
    """A rewrite that is held back, and what is known of it. Times are epoch milliseconds."""

    before: str
    after: str
    rule: str | None = None
    source: str | None = None
    pipeline: str | None = None
    run: str | None = None
    time: int | None = None
    undone_at: int | None = None


class Undone(Struct, frozen=True, tag_field="kind", tag="undone"):
    """The rewrites that were taken back in one aspect, by `undo` or by a person in DataHub's UI."""

    held: list[HeldRewrite]
    """They are not made again until `redo`. A rewrite has one entry for each pipeline that wrote it."""
    redoing: list[HeldRewrite] = field(default_factory=list)
    """A `redo` has lifted these holds, and has yet to heal the aspect. If it stops, the next one goes on."""
    v: Literal[3] = 3

    @property
    def pairs(self) -> frozenset[tuple[str, str]]:
        return frozenset((each.before, each.after) for each in self.held)


class Carried(Struct, frozen=True, tag_field="kind", tag="carried"):
    """One aspect of a merged stub, and the real datasets that its edges are carried over to."""

    lineage: Written
    targets: list[str]
    """Several only where the rules of the stub's writers lead to different datasets."""
    outlived: bool = False
    """Whether DataHub's garbage collector has deleted the aspect, so that this is its only copy."""
    is_table: bool = False
    """Whether it is no stub, but a table that has moved or was renamed. No delete takes its edges away."""
    v: Literal[3] = 3


class Merge(Struct, frozen=True, tag_field="kind", tag="merge"):
    """A stub was merged into `target`. References to its name keep leaving it after it is deleted."""

    target: str
    rule: str
    source: str | None
    pipeline: str | None
    entity: str
    """The writer and the entity whose reference left it, since the rule may be limited to those."""
    retired: bool = False
    """Whether the soft delete of the stub is streamheal's own, so that the stub still owns its edges."""
    since: int = 0
    """When it was retired, or else when it was last seen alive after that. In epoch milliseconds."""
    v: Literal[3] = 3


class Linked(Struct, frozen=True, tag_field="kind", tag="linked"):
    """The names that `openlineage` or `import` was given for one stored reference, at `time` (epoch ms)."""

    links: list[Rewrite]
    time: int
    v: Literal[3] = 3


class Deleted(Struct, frozen=True, tag_field="kind", tag="deleted"):
    """An entity was hard-deleted at `time` (epoch milliseconds), or `recreated` then after a delete."""

    time: int
    recreated: bool = False
    v: Literal[3] = 3


class Retention(Struct, frozen=True, tag_field="kind", tag="retention"):
    """When a release that expires entries first ran, in epoch milliseconds. No entry counts as older."""

    since: int
    v: Literal[3] = 3


LedgerRecord = Relayed | Stored | Undone | Carried | Merge | Linked | Deleted | Retention
