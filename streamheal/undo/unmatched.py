"""Finds the values of a selection that no rewrite has, which are often mistyped, and what was meant."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from rapidfuzz.distance import OSA

from streamheal.ledger.audit import Audit
from streamheal.ledger.records import HeldRewrite
from streamheal.ledger.selection import Selection
from streamheal.names.display import short, writer_name
from streamheal.names.urns import parse_dataset, parse_field

MAX_SIMILAR = 3
_SIMILARITY = 0.7

MadeRewrite = Audit | HeldRewrite


def _tables(each: MadeRewrite) -> Iterator[str]:
    return ((parse_field(urn) or (urn,))[0] for urn in (each.before, each.after) if urn)


_VALUES: dict[str, Callable[[str, MadeRewrite], Iterable[str | None]]] = {
    "datasets": lambda _, each: map(short, _tables(each)),
    "entities": lambda entity, _: [short(entity)],
    "pipelines": lambda _, each: [writer_name(each.pipeline, each.run)],
    "runs": lambda _, each: [each.run],
    "rules": lambda _, each: [*(each.rule or "").split("+"), each.source or None],
    "platforms": lambda _, each: [urn.platform for urn in map(parse_dataset, _tables(each)) if urn],
}
"""By member of Selection, what would select a rewrite in an entity."""


@dataclass
class Unmatched:
    """One value of one member of a selection, and the values that come nearest to it."""

    member: str
    value: str
    _scores: dict[str, float] = field(default_factory=dict)

    @property
    def similar(self) -> list[str]:
        return heapq.nsmallest(MAX_SIMILAR, self._scores, key=lambda name: (-self._scores[name], name))

    def compare(self, name: str) -> None:
        if (score := _similarity(self.value, name)) >= _SIMILARITY and name not in self._scores:
            self._scores[name] = score
            self._scores = {each: self._scores[each] for each in self.similar}


def has_names(selection: Selection) -> bool:
    """Whether it selects by more than time."""
    return any(getattr(selection, member) for member in _VALUES)


def unmatched(selection: Selection, rewrites: Iterable[tuple[str, MadeRewrite]]) -> list[Unmatched]:
    """Each value is tried alone. `rewrites`, each with its entity, are read until all have matched."""
    left = [
        (Selection(**{member: (value,)}), Unmatched(member, value))  # type: ignore[arg-type]
        for member in _VALUES
        for value in getattr(selection, member)
    ]
    for entity, each in rewrites:
        left = [(alone, missed) for alone, missed in left if not alone.matches(entity, each)]
        if not left:
            break
        for _, missed in left:
            for name in filter(None, _VALUES[missed.member](entity, each)):
                missed.compare(name)
    return [missed for _, missed in left]


@lru_cache(10_000)
def _similarity(value: str, name: str) -> float:
    """A name that holds the value counts too, since people leave out a platform or a database."""
    value, name = (short(value) if value.startswith("urn:") else value).lower().strip("*"), name.lower()
    whole = OSA.normalized_similarity(value, name)
    in_part = 1 if value in name else OSA.normalized_similarity(value, name[-len(value) :])
    return max(whole, 0.9 * in_part + 0.1 * whole)
