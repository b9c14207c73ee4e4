"""What the evidence comes to."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import Struct

from streamheal.analysis.matching.changes import Change
from streamheal.analysis.matching.weighing import Basis, Doubt
from streamheal.analysis.writers import Writer


@dataclass(frozen=True)
class Correction:
    """One change to the names of some writers, and the evidence for it."""

    change: Change
    head: str
    to_head: str
    """These two are the change's leading parts, in the case that the writer and the catalog use."""
    writers: tuple[Writer, ...]
    connector: str
    basis: Basis | None
    """None while it is undecided."""
    schemas: frozenset[tuple[str, ...]]
    """What stands between the head and the table, in the names that it explains."""
    targets: dict[str, str]
    """The real dataset, by each URN that it explains."""
    applies: int
    """To how many tables it would apply."""
    references: int
    columns_found: int
    columns_lacking: int
    rules: frozenset[str]
    """The built-in rules that it needs."""

    @property
    def tables(self) -> int:
        return len(set(self.targets.values()))

    @property
    def example(self) -> tuple[str, str]:
        return min(self.targets.items())


class Question(NamedTuple):
    """Names that a person must decide, and each change that could be meant."""

    doubt: Doubt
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
    questions: list[Question] = field(default_factory=list)
    ties: dict[str, list[str]] = field(default_factory=dict)
    """Names that fit several datasets equally, with some of those."""
    meant: dict[str, str] = field(default_factory=dict)
    undecided: set[str] = field(default_factory=set)
    never_ingested: Counter[str] = field(default_factory=Counter)
    """With the number of references to each."""
    disputed: set[str] = field(default_factory=set)
    """Names by which writers mean different things. Such a stub stays: all leave it together, or none."""
    needs: Counter[str] = field(default_factory=Counter)
    """How many names need each built-in rule, each scope, and `stubs`."""


def combine(corrections: Iterable[Correction]) -> list[Correction]:
    """Makes one of the same change by writers without a pipelineName. The largest come first."""
    same: dict[object, list[Correction]] = defaultdict(list)
    for each in corrections:
        same[each.change, each.writers[0].pipeline, each.connector].append(each)
    return sorted(
        map(_together, same.values()), key=lambda each: (-each.references, each.writers, each.change)
    )


def _together(corrections: list[Correction]) -> Correction:
    first = corrections[0]
    if len(corrections) == 1:
        return first
    targets = {name: target for each in corrections for name, target in each.targets.items()}
    unexplained = sum(each.applies - each.tables for each in corrections)
    return replace(
        first,
        writers=tuple(sorted({writer for each in corrections for writer in each.writers})),
        basis=next((basis for basis in Basis if any(each.basis is basis for each in corrections)), None),
        schemas=frozenset().union(*(each.schemas for each in corrections)),
        targets=targets,
        applies=len(set(targets.values())) + unexplained,
        references=sum(each.references for each in corrections),
        columns_found=sum(each.columns_found for each in corrections),
        columns_lacking=sum(each.columns_lacking for each in corrections),
        rules=frozenset().union(*(each.rules for each in corrections)),
    )
