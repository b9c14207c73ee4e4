"""Where a table is, and the change that leads from one such place to another."""

import re
from functools import lru_cache
from typing import NamedTuple

from streamheal.names.platforms import NAME_PARTS
from streamheal.names.urns import DATASET_PREFIX

DEFAULT_SCHEMAS = frozenset({"public.", "dbo.", "default.", "main."})

_DOTTED = re.compile(r"[^.:]*[.:]")

PlaceKey = tuple[str, str, str]
"""The platform, the environment and the joined parts of a place. It is much quicker to get than the place."""


class TablePlace(NamedTuple):
    """A schema or folder: all of a dataset's URN but the last part of its name."""

    platform: str
    env: str
    parts: tuple[str, ...]
    """In lower case, each with the separator that follows it."""

    @property
    def key(self) -> PlaceKey:
        return self.platform, self.env, "".join(self.parts)

    @property
    def outermost(self) -> "TablePlace":
        """The instance, database or bucket that holds this place."""
        return _place(self.platform, self.env, self.parts[:1])

    @property
    def database(self) -> "TablePlace":
        """The database that holds this schema, with its instance. Some platforms have no level between."""
        if self.platform not in NAME_PARTS:
            return self.outermost
        return _place(self.platform, self.env, self.parts[:-1]) if NAME_PARTS[self.platform] > 2 else self


_place = lru_cache(10_000)(TablePlace)  # a named tuple is slow to make


def split(name: str) -> tuple[tuple[str, ...], str]:
    """The parts before the table's own name, and that name. In a path, only the first folder has dots."""
    first, slash, path = name.partition("/")
    parts = _DOTTED.findall(first)
    last = first[sum(map(len, parts)) :]
    if slash:
        *folders, last = f"{last}/{path}".split("/")
        parts += [f"{folder}/" for folder in folders]
    return tuple(parts), last


def take_apart(urn: str) -> tuple[str, str, str]:
    """The platform, name and environment of a dataset URN that is known to be well formed."""
    platform, _, rest = urn[len(DATASET_PREFIX) : -1].partition(",")
    name, _, env = rest.rpartition(",")
    return platform, name, env


def start_of_table(name: str) -> int:
    """The index at which the last part of a name starts."""
    if "/" in name:
        return name.rfind("/") + 1
    if ":" in name:
        return max(name.rfind("."), name.rfind(":")) + 1
    return name.rfind(".") + 1


def locate(urn: str) -> tuple[PlaceKey, str]:
    """The place of a well-formed dataset URN, and the last part of its name in lower case."""
    platform, name, env = take_apart(urn)
    start = start_of_table(name)
    return (platform, env, name[:start].lower()), name[start:].lower()


@lru_cache(100_000)
def place_of(key: PlaceKey) -> TablePlace:
    return TablePlace(key[0], key[1], split(f"{key[2]}_")[0])


class NameChange(NamedTuple):
    """What one rewrite does. It replaces the leading parts of a name, its `head`, and may drop a suffix."""

    platform: str
    to_platform: str
    env: str
    to_env: str
    head: tuple[str, ...] = ()
    to_head: tuple[str, ...] = ()
    suffix: str = ""
    fallbacks: tuple[str, ...] = ()
    """Platforms that show the same tables as `to_platform`, and are tried where that lacks a table."""

    @property
    def adds(self) -> bool:
        return len(self.head) < len(self.to_head) and _is_within(self.head, self.to_head)

    @property
    def drops(self) -> bool:
        return len(self.head) > len(self.to_head) and _is_within(self.to_head, self.head)

    @property
    def replaces(self) -> bool:
        return self.head != self.to_head and not (self.adds or self.drops)

    @property
    def changes_env(self) -> bool:
        return self.env != self.to_env

    def applied_to(self, place: TablePlace) -> list[TablePlace]:
        """Where it looks for the tables of a place that starts with its head, in order."""
        parts = self.to_head + place.parts[len(self.head) :]
        return [TablePlace(each, self.to_env, parts) for each in (self.to_platform, *self.fallbacks)]


_change = lru_cache(100_000)(NameChange)  # one object for the many places that share it


def between(
    place: TablePlace, target: TablePlace, suffix: str = "", fallbacks: tuple[str, ...] = ()
) -> NameChange:
    """The smallest change that leads from `place` to `target`."""
    head, to_head = place.parts, target.parts
    while head and to_head and head[-1] == to_head[-1]:
        head, to_head = head[:-1], to_head[:-1]
    return _change(place.platform, target.platform, place.env, target.env, head, to_head, suffix, fallbacks)


def _is_within(few: tuple[str, ...], many: tuple[str, ...]) -> bool:
    rest = iter(many)
    return all(part in rest for part in few)
