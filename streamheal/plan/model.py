"""What `plan` says. These structures, as they stand, are its JSON output."""

from typing import Any

from msgspec import Struct, field

from streamheal.analysis.model import BeforeAndAfter

VERSION = 1
"""It changes when a member goes or changes its meaning, and not when one is added."""
MAX_SHOWN = 100
"""Rows of each list in the comments of a file. The JSON output has all, but a ConfigMap holds 1 MiB."""


class Proposed(Struct, frozen=True):
    """A rewrite, and the evidence for it."""

    rewrite: dict[str, Any]
    writers: list[str]
    causes: tuple[str, ...]
    basis: str | None
    tables: int
    of_tables: int
    references: int
    columns_found: int
    columns_lacking: int
    before: str
    after: str
    fix: str
    id: str
    mistakes: tuple[str, ...]
    more_rewrites: list[dict[str, Any]]
    """The others that it takes, where it covers several pipelines or several paths."""
    speaks_for: list[str] = field(name="for")
    against: list[str]
    table_edges: int
    column_edges: int
    """These two count the edges that have one of its wrong names at an end."""
    recommendation: str | None


class Undecided(Struct, frozen=True):
    """A choice that the evidence leaves to a person."""

    reason: str
    alternatives: list[Proposed]


class Tie(Struct, frozen=True):
    """One name that may stand for any of `datasets`. The list is empty where too many have its name."""

    reference: str
    datasets: list[str]
    ids: list[str]
    """One for each dataset."""


class Turned(Struct, frozen=True):
    """A given rule that today's evidence speaks against. Accepting keeps it, and rejecting removes it."""

    id: str
    rule: str
    reason: str
    tables: int
    before: str
    after: str


class NeverIngested(Struct, frozen=True):
    """The tables of one schema or folder that lineage names, and no connector has described."""

    place: str
    references: int
    datasets: list[str]


class Cut(Struct, frozen=True):
    """Two entities that a path joined before, and none joins now. Only wrong names stood between them."""

    start: str
    end: str
    through: tuple[str, ...]


class Outlook(Struct, frozen=True):
    """What a dry run of the settings gave."""

    table_edges: BeforeAndAfter
    column_edges: BeforeAndAfter
    cuts: list[Cut]
    unmatched: list[str]
    """The rewrites and pins that healed nothing."""
    unreadable_aspects: int
    healed_by: dict[str, int]
    """How many references each of the other rewrites and pins heals."""


class Plan(Struct, frozen=True):
    """The settings that `plan` proposes, why, and what they would do."""

    version: int
    sources: list[str]
    notes: list[str]
    settings: dict[str, Any]
    secrets_left_out: list[str]
    added: list[str]
    """What is new since the given settings: rules, scopes, and the names of rewrites and pins."""
    changed: dict[str, str]
    """What changes in a given rule, by its name."""
    removed: list[str]
    unneeded: list[str]
    """The given rules that no producer needs."""
    turned: list[Turned]
    new_choices: list[str]
    """The ids of the open choices that the given settings do not list as open."""
    needs: dict[str, int]
    """How many tables and columns need each rule and scope."""
    rewrites: list[Proposed]
    undecided: list[Undecided]
    ties: list[Tie]
    never_ingested: list[NeverIngested]
    dry_run: Outlook

    @property
    def differs(self) -> bool:
        """Whether there is anything new for a person to review."""
        return bool(self.added or self.changed or self.removed or self.turned or self.new_choices)
