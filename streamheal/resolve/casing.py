"""Chooses among spellings that differ only by case, for tables and for columns."""

import re
from collections.abc import Sequence
from functools import cached_property

from streamheal.names.fields import V2_PREFIX, plain_path, respell, spelling_key
from streamheal.names.urns import escape

_NOT_PLAIN = re.compile("[\\[,()\u241f]")


def choose(spelling: str, folded: str, stored: Sequence[str]) -> str | None:
    """The exact one, else the only one, else the one in lower case. Any other tie is refused."""
    if spelling in stored:
        return spelling
    if len(stored) == 1:
        return stored[0]
    return folded if folded in stored else None


class Columns:
    """A schema, indexed once for any number of references."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        plain = dict(zip(map(str.lower, paths), paths, strict=True))
        is_plain = len(plain) == len(paths) and not _NOT_PLAIN.search("".join(paths))
        self.plain = plain if is_plain else {}
        """Each path by its lower case, if no two share one and none is in v2 notation or needs escaping."""

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in dict.fromkeys(plain_path(escape(path)) for path in self._paths):
            if name:
                names.setdefault(name.lower(), []).append(name)
        return names

    @cached_property
    def _v2_paths(self) -> dict[tuple[str, str], list[str]]:
        paths: dict[tuple[str, str], list[str]] = {}
        for path in map(escape, self._paths):
            if (name := plain_path(path)) != path:
                paths.setdefault((name, path.lower()), []).append(path)
        return paths

    def casings(self, path: str) -> Sequence[str]:
        """The plain names that `path` matches when case is ignored."""
        return self._names.get(plain_path(escape(path)).lower(), ())

    def spellings(self, path: str) -> Sequence[str]:
        """The plain names that `path` matches when case and underscores are ignored."""
        return self._spellings.get(spelling_key(plain_path(escape(path))), ())

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for casings in self._names.values():
            for name in casings:
                spellings.setdefault(spelling_key(name), []).append(name)
        return spellings

    def match(self, path: str) -> str | None:
        """`path` as the schema spells it, in the notation that it came in."""
        escaped = escape(path)
        given = plain_path(escaped)
        folded = given.lower()
        name = choose(given, folded, self._names.get(folded, ()))
        if name is None:
            return None
        if escaped.startswith(V2_PREFIX):
            # The annotations may be miscased too, as when a whole path was put in lower case.
            whole = self._v2_paths.get((name, escaped.lower()), ())
            if whole and escaped not in whole:
                return whole[0]
        return path if name == given else respell(escaped, name)
