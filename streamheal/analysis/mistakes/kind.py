"""What a kind of mistake consists of."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cached_property

from streamheal.analysis.matching.changes import NameChange
from streamheal.analysis.matching.lookups import NameLookups
from streamheal.analysis.matching.words import ALIAS, COPY, GENERIC, REGION_OR_NUMBER, first_of, words_in
from streamheal.names.platforms import PlatformKind, is_full_name, known_platform
from streamheal.names.urns import DatasetUrn

_PLACEHOLDERS = frozenset({".", "none.", "null.", "unknown."})
"""What a tool writes for a part that it does not know, as in `erp..orders`."""


class Risk(IntEnum):
    """How easily the written name could be right, and name another table that was never ingested.

    It decides how much evidence a rewrite needs, and whether the rewrite is limited to its writer.
    """

    SAME_TABLE = 0
    """Both names are known to be of one table."""
    NO_REAL_NAME = 1
    """No real table can have the written name."""
    SELDOM_REAL = 2
    """A mistake is more common than a real table of this name, but equal names are not enough."""
    COULD_BE_A_COPY = 3
    """A copy is as likely as a mistake, so it takes more tables and more evidence."""
    LOOKS_LIKE_A_COPY = 4
    """Only a person can decide."""


class UrnPart(Enum):
    """The part of a URN that a mistake is in, and so the part that its rewrite changes."""

    PLATFORM = auto()
    ENV = auto()
    PREFIX = auto()
    SUFFIX = auto()


@dataclass(frozen=True)
class NameDifference:
    """How a written name differs from that of a real table."""

    change: NameChange
    kept: int
    """How many parts before the table's own name are the same in both."""
    is_doubled: bool = False
    """Whether the written name has one part twice in a row."""
    are_views: bool = False
    """Whether the catalog says that both platforms show the same tables."""

    @cached_property
    def old_parts(self) -> list[str]:
        """Those that only the written name has, less any placeholders."""
        change = self.change
        return [part for part in change.head if part not in change.to_head and part not in _PLACEHOLDERS]

    @cached_property
    def new_parts(self) -> list[str]:
        """Those that only the real name has."""
        return [part for part in self.change.to_head if part not in self.change.head]

    @cached_property
    def old_words(self) -> set[str]:
        """The words that only the written name has, less those that tell no two systems apart."""
        return set(words_in(*self.old_parts)) - set(words_in(*self.new_parts)) - self._generic

    @cached_property
    def new_words(self) -> set[str]:
        """The same for the real name."""
        return set(words_in(*self.new_parts)) - set(words_in(*self.old_parts)) - self._generic

    @property
    def keeps_full_name(self) -> bool:
        """Whether database, schema and table all agree, so that at most the instance differs."""
        return is_full_name(self.change.to_platform, self.kept + 1)

    @property
    def is_topic(self) -> bool:
        return known_platform(self.change.platform).kind is PlatformKind.TOPICS

    @property
    def names_a_copy(self) -> bool:
        """Whether a word such as `legacy` or `dev` is in one name only."""
        return bool(first_of(COPY, self.old_words | self.new_words))

    @property
    def names_an_alias(self) -> bool:
        """Whether a word such as `billing` is in the written name only."""
        return bool(first_of(ALIAS, self.old_words))

    @property
    def are_two_of_a_kind(self) -> bool:
        """Whether they differ as `eu` and `us`, `acme-berlin` and `acme-paris`, or `dw_eu` and `dw` do."""
        if first_of(REGION_OR_NUMBER, self.old_words) and first_of(REGION_OR_NUMBER, self.new_words):
            return True
        old = set(words_in(*self.old_parts))
        if old.isdisjoint(words_in(*self.new_parts)):
            return False
        return bool(self.old_words or (self.new_words and old - self._generic))

    @property
    def _generic(self) -> frozenset[str]:
        return GENERIC | {self.change.platform, self.change.to_platform}


@dataclass(frozen=True)
class PartMistake:
    """One way in which writers get one part of a URN wrong, for all the tables of a schema alike."""

    title: str
    part: UrnPart
    cause: str
    """Its key in CAUSES, which holds the advice."""
    spot: Callable[[NameDifference], Risk | None]
    """Gives the risk of undoing it, or None if the names differ in another way."""
    suffix: re.Pattern[str] | None = None
    """For a mistake in the suffix: finds that suffix at the end of a table's name."""


@dataclass(frozen=True)
class WholeNameMistake:
    """A name that leads to its table one by one, by a look-up. A person confirms the result."""

    title: str
    cause: str
    reason: str
    """What speaks for the result, as a sentence."""
    find: Callable[[DatasetUrn, NameLookups], tuple[str, str] | None]
    """Gives the start of the name that stands for a real dataset, and the URN of that dataset."""
