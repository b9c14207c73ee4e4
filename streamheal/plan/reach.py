"""Decides how far a rule reaches: to which writers, and to which names.

A name that no real table can have, and that fits one place only, is wrong whoever writes it. Its rule is for
all writers and the whole database. Any other rule is limited to its writers. A rule is narrowed further only
where it would otherwise heal a name that the evidence does not explain.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from streamheal.analysis.estate import Estate
from streamheal.analysis.matching.changes import (
    DEFAULT_SCHEMAS,
    NameChange,
    PlaceKey,
    locate,
    place_of,
    split,
    take_apart,
)
from streamheal.analysis.matching.model import Correction
from streamheal.analysis.mistakes.kind import Risk
from streamheal.analysis.writers import RUNS, Writer
from streamheal.names.platforms import NAME_PARTS, are_one_product
from streamheal.names.quoting import unquote
from streamheal.names.urns import DatasetUrn

_Parts = tuple[str, ...]


class RuleReach(NamedTuple):
    """The references that one rule applies to."""

    is_limited: bool
    starts: tuple[str, ...]
    """What may follow the change's head in a name. One empty text stands for anything."""
    exclude: frozenset[str] = frozenset()
    """The URNs that it would heal without evidence."""

    def selector(self, change: NameChange) -> Callable[[PlaceKey], bool]:
        """Gives a function that tells whether the rule applies to the names in a place."""
        starts = tuple("".join(change.head) + start.lower() for start in self.starts)
        return lambda place: place[:2] == (change.platform, change.env) and place[2].startswith(starts)


class ReachFinder:
    """Looks at the catalog's schemas, and at the other names that writers use."""

    def __init__(self, estate: Estate) -> None:
        self._estate = estate
        self._heads = cache(self._heads_of)

    def is_wrong_for_everyone(self, correction: Correction) -> bool:
        if correction.risk > Risk.NO_REAL_NAME:
            return False
        return all(self._fits_one_place(correction.change, schema) for schema in correction.schemas)

    def widest(
        self, corrections: Collection[Correction], total: Correction, *, is_limited: bool
    ) -> RuleReach:
        """Of the reaches that cover these corrections, the widest among those that must exclude least."""
        explained: dict[Writer, set[str]] = defaultdict(set)
        for each in corrections:
            for writer in each.writers:
                explained[writer].update(each.targets)
        reaches = [
            self._with_exclusions(RuleReach(limited, starts), total, explained)
            for limited in ([True] if is_limited else [False, True])
            for starts in dict.fromkeys([self._whole_databases(total, limited), _starts(total.schemas)])
        ]
        return min(reaches, key=lambda each: (len(each.exclude & total.targets.keys()), len(each.exclude)))

    def _whole_databases(self, correction: Correction, is_limited: bool) -> tuple[str, ...]:
        change = correction.change
        is_same_place = change.head == change.to_head and not change.changes_env
        if is_same_place and are_one_product(change.platform, change.to_platform):
            return ("",)  # a misspelt platform or a suffix is wrong in any database
        databases = {schema[: _parts_of_database(change, schema)] for schema in correction.schemas}
        if () not in databases:
            return _starts(databases)
        schemas = (
            (first, *("",) * (kept - 1))
            for kept in {len(schema) for schema in correction.schemas} - {0}
            for first, heads in self._heads(change.to_platform, change.to_env, kept).items()
            if change.to_head in heads
        )
        if is_limited or all(self._fits_one_place(change, schema) for schema in schemas):
            return ("",)
        return _starts({schema[:1] for schema in correction.schemas})

    def _fits_one_place(self, change: NameChange, schema: _Parts) -> bool:
        """Whether no other instance or database could be the missing one."""
        if len(change.to_head) <= len(change.head) and "." not in change.head:
            return True
        first = schema[0].lower() if schema else ""
        if not change.head and first in {"", *DEFAULT_SCHEMAS}:
            return False  # every database has such a schema, even one that was never ingested
        heads = self._heads(change.to_platform, change.to_env, len(schema)).get(first, set())
        written = set(change.head).intersection(change.to_head)
        return not any(head != change.to_head and written.issubset(head) for head in heads)

    def _heads_of(self, platform: str, env: str, kept: int) -> dict[str, set[_Parts]]:
        """Cuts each schema before its last `kept` parts. By the first part after the cut, what is before."""
        found = defaultdict(set)
        for key in self._estate.evidence.schemas:
            if key[:2] == (platform, env) and (cut := len(parts := place_of(key).parts) - kept) >= 0:
                found[parts[cut] if kept else ""].add(parts[:cut])
        return found

    def _with_exclusions(
        self, reach: RuleReach, total: Correction, explained: dict[Writer, set[str]]
    ) -> RuleReach:
        change, exclude, selects = total.change, set[str](), reach.selector(total.change)
        for place, by_writer in self._open_names[change.platform, change.env].items():
            for writer, names in by_writer.items() if selects(place) else ():
                if writer in explained or not reach.is_limited:
                    own = explained.get(writer, set())
                    exclude.update(
                        name for name in names if name not in own and self._would_heal(change, name)
                    )
        return reach._replace(exclude=frozenset(exclude))

    def _would_heal(self, change: NameChange, urn: str) -> bool:
        name = unquote(take_apart(urn)[1]).lower()
        new = "".join(change.to_head) + name[len("".join(change.head)) :].removesuffix(change.suffix)
        return name.endswith(change.suffix) and any(
            self._estate.inventory.casings(DatasetUrn(platform, new, change.to_env).key)
            for platform in (change.to_platform, *change.fallbacks)
        )

    @cached_property
    def _open_names(self) -> dict[tuple[str, str], dict[PlaceKey, dict[Writer, list[str]]]]:
        """The names that no built-in rule heals, by platform and environment, by place, and by writer."""
        found: dict[tuple[str, str], dict[PlaceKey, dict[Writer, list[str]]]] = defaultdict(dict)
        for writer, name in self._unhealed():
            platform, text, env = take_apart(name)
            place = locate(str(DatasetUrn(platform, unquote(text), env)))[0]
            found[platform, env].setdefault(place, {}).setdefault(writer, []).append(name)
        return found

    def _unhealed(self) -> Iterator[tuple[Writer, str]]:
        evidence = self._estate.evidence
        for writer, names in self._estate.mentions.doubtful.items():
            if writer != RUNS:
                yield from ((writer, name) for name in names if name not in evidence.respelled)


def _parts_of_database(change: NameChange, schema: _Parts) -> int:
    """How many of the parts after the change's head it takes to name the real database or bucket."""
    if change.to_platform not in NAME_PARTS:
        return next((at + 1 for at, part in enumerate(schema) if part.endswith("/")), 1)
    return max(len(schema) - NAME_PARTS[change.to_platform] + 2, 0)


def _starts(schemas: Collection[_Parts]) -> tuple[str, ...]:
    """One spelling of each, less those that a shorter one covers."""
    spelled = {"".join(schema).lower(): "".join(schema) for schema in sorted(schemas, reverse=True)}
    return tuple(
        spelled[start]
        for start in sorted(spelled)
        if not any(
            "".join(parts[:n]) in spelled for parts in [split(f"{start}_")[0]] for n in range(len(parts))
        )
    )
