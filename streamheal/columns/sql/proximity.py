"""Finds the names that stand near a column's name, in SQL that parsing could not answer for."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from more_itertools import map_reduce

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|\{\#.*?(?:\#\}|\Z)  # comments
    |"(?P<double>[\w ]{1,256})"|`(?P<back>[\w ]{1,256})`
    |(?P<bare>\w+(?![\w(])|[(),;])|\w+  # the last is a function's name""",
    re.DOTALL | re.VERBOSE,
)
_CLAUSES = frozenset(
    {";", "select", "from", "join", "on", "where", "set", "group", "order", "having", "union"}
)
_MAX_MENTIONS = 20


class _Token(NamedTuple):
    """A name or a punctuation mark, and where it stands in the SQL."""

    text: str
    start: int
    end: int


class SqlWords:
    """The names in some SQL, in lower case. A name in a string counts, since macros take columns so."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._tokens = [
            _Token(match[match.lastgroup].lower(), *match.span())
            for text in texts
            for match in _TOKEN.finditer(f";{text}")
            if match.lastgroup
        ]
        self._places = map_reduce(range(len(self._tokens)), lambda place: self._tokens[place].text)

    def near(self, name: str, characters: int) -> list[tuple[int, str]]:
        """The other names in the same expression, with their distance, nearest first.

        Where `name` follows AS, that defines it, and only what comes before counts.
        """
        places = self._places.get(name.lower(), [])
        defining = [place for place in places if self._tokens[place - 1].text == "as"]
        return sorted(
            found
            for place in (defining or places)[:_MAX_MENTIONS]
            for step in ((-1,) if defining else (-1, 1))
            for found in self._walk(place, step, characters)
        )

    def _walk(self, place: int, step: int, characters: int) -> Iterator[tuple[int, str]]:
        origin, depth = self._tokens[place], 0
        for index in range(place + step, len(self._tokens) if step > 0 else -1, step):
            token = self._tokens[index]
            distance = token.start - origin.end if step > 0 else origin.start - token.end
            depth += {"(": step, ")": -step}.get(token.text, 0)
            if distance > characters or token.text == ";" or depth < 0:
                return
            if depth == 0 and (token.text == "," or token.text in _CLAUSES):
                return
            yield distance, token.text
