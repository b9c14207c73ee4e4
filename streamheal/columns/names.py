"""Compares one name with the columns of one upstream, through indexes, so that width costs little."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

from more_itertools import map_reduce
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from streamheal.names.fields import spelling_key

MAX_NAME = 256
"""A longer name matches only exactly, or through parsed SQL."""

_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_SEPARATORS = re.compile(r"[. -]")

Words = tuple[str, ...]
NameMatch = tuple[str, str]
"""A column's name, and why it matches."""


def words(name: str) -> Words:
    return tuple(word.lower() for word in _BOUNDARY.split(name) if word)


def _suffixes(name: str) -> Iterator[Words]:
    """The endings that can stand for the name: two words or more, or all that follows a layer's `__`."""
    whole = words(name)
    yield from (whole[start:] for start in range(1, len(whole) - 1))
    if len(whole) > 1 and words(name.rpartition("__")[2]) == whole[-1:]:
        yield whole[-1:]


def _stems(name: str) -> Iterator[Words]:
    """The last word, to which the others are a prefix, and each run of words that is itself a prefix."""
    whole = words(name)
    if len(whole) > 1:
        yield whole[-1:]
    yield from (whole[:end] for end in range(1, len(whole)))


def _flat(name: str) -> str:
    return spelling_key(_SEPARATORS.sub("_", name))


def _field(name: str) -> str:
    return _flat(name.rpartition(".")[2]) if "." in name else ""


class ColumnIndex:
    """The columns of one upstream dataset, to be searched by name.

    Each method gives the columns that match equally well, so that more than one is a tie.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = [name for name in names if len(name) <= MAX_NAME]
        self._by = cache(self._index)
        self._by_part = cache(self._index_parts)

    def spelled(self, name: str) -> list[str]:
        """The columns that have this name when case is ignored."""
        return self._by(str.lower).get(name.lower(), [])

    def suffix(self, name: str) -> list[NameMatch]:
        return self._contained(name, _suffixes, "one name ends with the other")

    def prefix(self, name: str) -> list[NameMatch]:
        return self._contained(name, _stems, "one name is the other with words added")

    def normalized(self, name: str) -> list[NameMatch]:
        if same := self.spelled(name) or self._by(_flat).get(_flat(name)):
            return [(each, "the same name but for case and separators") for each in same]
        # A field meets a plain column only: `billing.city` is not `shipping.city`.
        nested = self._by(_field).get(_flat(name), [])
        if "." in name:
            nested = [each for each in self._by(_flat).get(_field(name), ()) if "." not in each]
        return [(each, "a field of a struct has the column's name") for each in nested]

    def levenshtein(self, name: str, threshold: float, min_length: int) -> list[NameMatch]:
        if len(name) < min_length:
            return []
        scored = process.extract(
            name.lower(),
            self._by(str.lower).keys(),
            scorer=Levenshtein.normalized_similarity,
            score_cutoff=threshold - 1e-6,
            limit=50,
        )
        scored = [each for each in scored if len(each[0]) >= min_length]
        return [
            (each, f"the names are {similarity:.2f} alike")
            for lower, similarity, _ in scored
            if similarity == scored[0][1]
            for each in self._by(str.lower)[lower]
        ]

    def _contained(self, name: str, parts: Callable[[str], Iterable[Words]], reason: str) -> list[NameMatch]:
        """The columns that `name` is a part of, or else those that are its longest part."""
        found = self._by_part(parts).get(words(name))
        for part in sorted(parts(name), key=len, reverse=True):
            found = found or self._by(words).get(part)
        return [(each, reason) for each in found or ()]

    def _index(self, key: Callable[[str], Any]) -> dict[Any, list[str]]:
        return map_reduce(filter(key, self._names), key)

    def _index_parts(self, parts: Callable[[str], Iterable[Words]]) -> dict[Words, list[str]]:
        pairs = ((part, name) for name in self._names for part in set(parts(name)))
        return map_reduce(pairs, itemgetter(0), itemgetter(1))
