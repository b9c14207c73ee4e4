"""What `report` says. These structures, as they stand, are its JSON output."""

from msgspec import Struct, field

from streamheal.analysis.model import (
    BeforeAndAfter,
    EdgeCounts,
    Erasure,
    GraphHealth,
    NearMiss,
    ReferenceCounts,
    Related,
)


class Target(Struct, frozen=True):
    """The broken references to one table or column. A table that is wrong stands for its columns too."""

    reference: str
    cause: str
    healed: str | None
    enable: tuple[str, ...]
    near_misses: tuple[NearMiss, ...]
    references: int
    entities: int
    example_entity: str


class Gain(Struct, frozen=True):
    """How many more references would be rewritten with more turned on, and the commonest of them."""

    enable: tuple[str, ...]
    references: int
    before: str | None = None
    after: str | None = None


class Ranking(Struct, frozen=True):
    """The worst of `total` rows."""

    total: int
    rows: list[ReferenceCounts]


class TargetList(Struct, frozen=True):
    """The most often referenced of `total` rows."""

    total: int
    rows: list[Target]


class Fault(Struct, frozen=True):
    """One mistake of one writer, and how to fix it at the source."""

    writers: list[str]
    causes: tuple[str, ...]
    tables: int
    references: int
    before: str
    after: str
    fix: str


class Faults(Struct, frozen=True):
    """The largest of `total` rows."""

    total: int
    rows: list[Fault]


class Dashboard(Struct, frozen=True):
    """How many of the tables behind a dashboard it does not reach, and how many of those can be mended."""

    urn: str
    tables: int
    lost: int
    mendable: int
    title: str | None = None


class Dashboards(Struct, frozen=True):
    """The worst of `total` rows."""

    total: int
    rows: list[Dashboard]


class Erasures(Struct, frozen=True):
    """The largest of `total` rows, and how many edges all of them hold."""

    edges: int
    total: int
    rows: list[Erasure]


class EntityReferences(Struct, frozen=True):
    """The references to jobs, charts and dashboards that stay broken, and how many of them a plan mends."""

    unresolved: int
    mendable: int


class Neighbours(Struct, frozen=True):
    """The first few entities on each side of one name, and how many there are."""

    urn: str
    upstream: list[str]
    upstreams: int
    downstream: list[str]
    downstreams: int


class Break(Struct, frozen=True):
    """A real table, and the wrong names that have taken some of its edges."""

    edges: int
    real: Neighbours
    wrong: list[Neighbours]
    mended: Neighbours


class HeldUp(Struct, frozen=True):
    """The edges that streamheal holds up for one mistake of one writer, with the commonest case."""

    writer: str
    cause: str
    source: str | None
    """The rewrite, the pin or the rename that heals it."""
    table_edges: int
    column_edges: int
    before: str
    after: str
    example_entity: str
    fix: str


class Work(Struct, frozen=True):
    """The stored edges that no producer wrote as they stand, and the largest of `total` rows."""

    table_edges: int
    column_edges: int
    total: int
    rows: list[HeldUp]
    unused_rules: list[str]
    """Those that no stored reference needs, as its producer wrote it."""


class ReportFilter(Struct, frozen=True):
    """The globs that a report is narrowed to. An empty list leaves nothing out."""

    pipelines: tuple[str, ...] = ()
    entities: tuple[str, ...] = ()


class Owners(Struct, frozen=True):
    """The URNs of the owners that DataHub has, by the URN of an entity and by the name of a writer."""

    entities: dict[str, list[str]] = {}  # msgspec copies an empty default
    writers: dict[str, list[str]] = {}


class NewBreak(Struct, frozen=True):
    """An unresolved reference that more entities hold than did in the baseline."""

    reference: str
    before: int
    entities: int


class BaselineChange(Struct, frozen=True):
    """The figures of an earlier report, and the first few references that have broken or gone since."""

    created: str
    totals: ReferenceCounts
    table_edges: EdgeCounts | None
    unreadable_aspects: int
    new_total: int
    new: list[NewBreak]
    mended_total: int
    mended: list[str]


class LineageReport(Struct, frozen=True):
    """All that `report` says. The terminal and the page show the same."""

    version: int
    created: str
    sources: list[str]
    notes: list[str]
    datasets: int
    aspects: int
    unreadable_aspects: int
    totals: ReferenceCounts
    healable_with_more: int
    """Of the unresolved references, those that more settings would heal."""
    causes: list[ReferenceCounts]
    platforms: Ranking
    pipelines: Ranking
    entities: Ranking
    unresolved: TargetList
    healable: TargetList
    gains: list[Gain]
    table_edges: BeforeAndAfter
    column_edges: BeforeAndAfter
    writers: Faults
    dashboards: Dashboards
    breaks: list[Break]
    related: Related
    all_unresolved: dict[str, int]
    """How many entities hold each unresolved reference, whatever `--top` is. A later report compares it."""
    selection: ReportFilter
    work: Work | None
    """Only where the ledger of a live install was read."""
    today: GraphHealth
    erased: Erasures
    entity_references: EntityReferences
    has_settings: bool
    """Whether any `heal` setting was given."""
    next_command: str | None = None
    owners: Owners = field(default_factory=Owners)
    links: dict[str, str] = {}
    baseline: BaselineChange | None = None
