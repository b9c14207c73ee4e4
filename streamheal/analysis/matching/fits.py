"""A change that is tried on the names that one writer uses in one place."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from streamheal.analysis.evidence.clue import Clue
from streamheal.analysis.matching.changes import DEFAULT_SCHEMAS, NameChange, TablePlace
from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk
from streamheal.analysis.writers import Writer


@dataclass(slots=True, eq=False)
class NameGroup:
    """The names that one writer uses in one place, and that lead to no described table."""

    writer: Writer
    place: TablePlace
    suffix: str
    tables: dict[str, list[str]] = field(default_factory=dict)
    """By a table's own name in lower case, the URNs that spell it."""


@dataclass(slots=True, eq=False)
class Fit:
    """One change, tried on one group of names."""

    group: NameGroup
    names: NameDifference
    mistakes: tuple[PartMistake, ...]
    risk: Risk
    to: TablePlace
    tables: set[str]
    """The tables of the group that exist where the change leads."""
    targets: dict[str, str]
    """The real dataset, by each URN of those tables."""
    applies: int
    """How many tables it would have to explain."""
    columns: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By table, how many of the columns referred to the real schema has, and how many it lacks."""
    rivals: tuple["Fit", ...] = ()
    """The other fits that explain the group equally well."""
    clues: tuple[Clue, ...] = ()

    @property
    def change(self) -> NameChange:
        return self.names.change

    @property
    def score(self) -> int:
        return sum(clue.weight for clue in self.clues)

    @property
    def contradicted(self) -> set[str]:
        """The tables that lack half of the columns referred to, or more."""
        return {table for table, (has, lacks) in self.columns.items() if lacks >= has}

    @property
    def support(self) -> int:
        """How many tables it explains, less those that their columns contradict."""
        return len(self.tables) - len(self.contradicted) if self.columns else len(self.tables)

    @property
    def explains_half(self) -> bool:
        return 2 * self.support >= self.applies

    @property
    def explains_all(self) -> bool:
        return self.support == self.applies

    @property
    def is_distinctive(self) -> bool:
        """Whether the names agree in more than the table and a schema that every database has."""
        change, parts = self.change, self.group.place.parts
        shared = [part for part in change.head if part in change.to_head]
        return not DEFAULT_SCHEMAS.issuperset((*shared, *parts[len(change.head) :]))

    @property
    def cost(self) -> int:
        """How unlikely it is that a writer makes these mistakes. Of two rivals, the cheaper needs less."""
        risk = max(self.risk, Risk.COULD_BE_A_COPY) if self.change.replaces else self.risk
        return len(self.mistakes) + 2 * max(risk - Risk.SELDOM_REAL, 0)

    def leave_out(self, tables: Iterable[str]) -> None:
        for table in self.tables.intersection(tables):
            self.tables.remove(table)
            self.columns.pop(table, None)
            for name in self.group.tables[table]:
                self.targets.pop(name, None)
