"""What the evidence comes to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from more_itertools import map_reduce
from msgspec import Struct

from streamheal.analysis.evidence.clue import OBJECTION, Clue
from streamheal.analysis.matching.changes import NameChange, PlaceKey
from streamheal.analysis.mistakes.kind import Risk
from streamheal.analysis.writers import Writer


@dataclass(frozen=True)
class Correction:
    """One change to the names of some writers, and the evidence for it."""

    change: NameChange
    head: str
    to_head: str
    """These two are the change's leading parts, in the case that the writer and the catalog use."""
    titles: tuple[str, ...]
    causes: tuple[str, ...]
    """These two name each mistake that it undoes: in words, and as a key of CAUSES."""
    risk: Risk
    writers: tuple[Writer, ...]
    connector: str
    clues: tuple[Clue, ...]
    leans: bool
    """Whether the evidence is enough to recommend it."""
    schemas: frozenset[tuple[str, ...]]
    """What stands between the head and the table, in the names that it explains."""
    targets: dict[str, str]
    """The real dataset, by each URN that it explains."""
    applies: int
    """To how many tables it would apply."""
    references: int
    columns_found: int = 0
    columns_lacking: int = 0
    rules: frozenset[str] = frozenset()
    """The built-in rules that it needs."""
    is_whole_name: bool = False
    """Whether `head` is a whole name or folder, and `to_head` the whole name of the dataset that it means."""
    is_move: bool = False
    """Whether the written names were right until the tables moved."""

    @property
    def tables(self) -> int:
        return len(set(self.targets.values()))

    @property
    def example(self) -> tuple[str, str]:
        return min(self.targets.items())

    @property
    def has_objection(self) -> bool:
        return any(clue.weight <= OBJECTION for clue in self.clues)


class Question(NamedTuple):
    """Names that a person must decide, and each change that could be meant."""

    reason: str
    alternatives: tuple[Correction, ...]


class Respelling(Struct, frozen=True, gc=False):
    """The described dataset that the built-in rules find for a name, and the rules that it takes."""

    urn: str
    rule: str


@dataclass
class Evidence:
    """Every name that no connector has described is in `meant`, `undecided` or `never_ingested`."""

    respelled: dict[str, Respelling] = field(default_factory=dict)
    corrections: list[Correction] = field(default_factory=list)
    """The accepted ones. Each is of one writer, but for a move."""
    questions: list[Question] = field(default_factory=list)
    possible_moves: list[Correction] = field(default_factory=list)
    """Their old names are still real tables, so no reference to one is broken."""
    ties: dict[str, list[str]] = field(default_factory=dict)
    """Names that fit several datasets equally, with some of those."""
    meant: dict[str, str] = field(default_factory=dict)
    """The dataset that a plan heals each name to. Where writers differ, the first in order of URN."""
    left_in: dict[str, set[str]] = field(default_factory=dict)
    """For a name that is healed for only some of its writers, the entities of the others."""
    undecided: set[str] = field(default_factory=set)
    never_ingested: Counter[str] = field(default_factory=Counter)
    """With the number of references to each."""
    refuted: set[str] = field(default_factory=set)
    """Names that have a namesake, and that some writer is shown to mean as they are written."""
    refuted_for: dict[Writer, set[str]] = field(default_factory=dict)
    """The same, for each such writer."""
    schemas: Counter[PlaceKey] = field(default_factory=Counter)
    """How many described tables each schema or folder of the catalog has."""
    needs: Counter[str] = field(default_factory=Counter)
    """How many names need each built-in rule, each scope, and `stubs`."""


def combine(corrections: Iterable[Correction]) -> list[Correction]:
    """Makes one of the same change by one pipeline, or by one connector. The largest come first."""
    same = map_reduce(
        corrections,
        lambda each: (each.change, each.head.lower(), each.writers[0].pipeline, each.connector, each.is_move),
    )
    return sorted(
        map(together, same.values()), key=lambda each: (-each.references, each.writers, each.change)
    )


def together(corrections: Sequence[Correction]) -> Correction:
    """Adds up corrections that make the same change."""
    if len(corrections) == 1:
        return corrections[0]
    largest_first = sorted(corrections, key=lambda each: (-each.references, each.writers))
    targets = {name: target for each in corrections for name, target in each.targets.items()}
    return replace(
        largest_first[0],
        risk=max(each.risk for each in corrections),
        writers=tuple(sorted({writer for each in corrections for writer in each.writers})),
        clues=strongest([each.clues for each in largest_first]),
        leans=any(each.leans for each in corrections),
        schemas=frozenset().union(*(each.schemas for each in corrections)),
        targets=targets,
        applies=len(set(targets.values())) + sum(each.applies - each.tables for each in corrections),
        references=sum(each.references for each in corrections),
        columns_found=sum(each.columns_found for each in corrections),
        columns_lacking=sum(each.columns_lacking for each in corrections),
        rules=frozenset().union(*(each.rules for each in corrections)),
    )


def strongest(clues: Sequence[tuple[Clue, ...]]) -> tuple[Clue, ...]:
    """Of the clues of several parts of one change: all those of the first part, and any further objection."""
    found = list(clues[0])
    for clue in (clue for each in clues[1:] for clue in each):
        if clue.weight <= OBJECTION and not any(each[:2] == clue[:2] for each in found):
            found.append(clue)
    return tuple(found)
