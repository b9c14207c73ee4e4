"""Where a table is, and the change that leads from one such place to another."""

import re
from functools import lru_cache
from typing import NamedTuple

_DOTTED = re.compile(r"[^.:]*[.:]")
DEFAULT_SCHEMAS = frozenset({"public.", "dbo.", "default.", "main."})
TEMPORARY = re.compile(r"(?<=.)(?:__dbt_(?:tmp|backup)|__te?mp|_airbyte_tmp)\Z")
"""How tools name the table that they build and then swap in."""


class Place(NamedTuple):
    """A schema or folder: all of a dataset's URN but the last part of its name."""

    platform: str
    env: str
    parts: tuple[str, ...]
    """In lower case, each with the separator that follows it."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.platform, self.env, "".join(self.parts)

    @property
    def database(self) -> "Place":
        """The outermost place that holds this one."""
        return _place(self.platform, self.env, self.parts[:1])


_place = lru_cache(10_000)(Place)  # a named tuple is slow to make


def split(name: str) -> tuple[tuple[str, ...], str]:
    """The parts before the table's own name, and that name. In a path, only the first folder has dots."""
    first, slash, path = name.partition("/")
    parts = _DOTTED.findall(first)
    last = first[sum(map(len, parts)) :]
    if slash:
        *folders, last = f"{last}/{path}".split("/")
        parts += [f"{folder}/" for folder in folders]
    return tuple(parts), last


class Change(NamedTuple):
    """What one rewrite does: it replaces the leading parts of a name, and may drop a suffix."""

    platform: str
    to_platform: str
    env: str
    to_env: str
    head: tuple[str, ...]
    to_head: tuple[str, ...]
    suffix: str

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
    def causes(self) -> tuple[str, ...]:
        """Each mistake that it undoes, as a key of CAUSES."""
        return _causes(self)


@lru_cache(10_000)
def _causes(change: Change) -> tuple[str, ...]:
    name = "missing_instance" if change.adds else "extra_instance" if change.drops else "other_instance"
    found = {
        "other_platform": change.platform != change.to_platform,
        "other_environment": change.env != change.to_env,
        name: change.head != change.to_head,
        "suffix": change.suffix,
    }
    return tuple(cause for cause, applies in found.items() if applies)


@lru_cache(100_000)
def _change(*members: str | tuple[str, ...]) -> Change:
    return Change(*members)  # type: ignore[arg-type]  # one object for the many places that share it


def between(place: Place, target: Place, suffix: str) -> Change:
    head, to_head = place.parts, target.parts
    while head and to_head and head[-1] == to_head[-1]:
        head, to_head = head[:-1], to_head[:-1]
    return _change(place.platform, target.platform, place.env, target.env, head, to_head, suffix)


def is_distinctive(place: Place, change: Change) -> bool:
    """Whether the names agree in more than the table and a schema that every database has."""
    kept = place.parts if change.adds else change.to_head if change.drops else ()
    return not DEFAULT_SCHEMAS.issuperset((*kept, *place.parts[len(change.head) :]))


def _is_within(few: tuple[str, ...], many: tuple[str, ...]) -> bool:
    rest = iter(many)
    return all(part in rest for part in few)
