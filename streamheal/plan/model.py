"""What `plan` says. These structures, as they stand, are its JSON output."""

from typing import Any

from msgspec import Struct

from streamheal.analysis.model import BeforeAndAfter

VERSION = 1
"""It changes when a member goes or changes its meaning, and not when one is added."""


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


class Undecided(Struct, frozen=True):
    """A choice that the evidence leaves to a person."""

    reason: str
    alternatives: list[Proposed]


class Tie(Struct, frozen=True):
    """One name that may stand for any of `datasets`. The list is empty where too many have its name."""

    reference: str
    datasets: list[str]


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


class Plan(Struct, frozen=True):
    """The settings that `plan` proposes, why, and what they would do."""

    version: int
    sources: list[str]
    notes: list[str]
    settings: dict[str, Any]
    secrets_left_out: list[str]
    added: list[str]
    """What is new since the given settings: rules, scopes, and the names of rewrites, pins and `never`."""
    needs: dict[str, int]
    """How many tables and columns need each rule and scope."""
    rewrites: list[Proposed]
    undecided: list[Undecided]
    ties: list[Tie]
    never_ingested: list[NeverIngested]
    dry_run: Outlook
