"""Tries changes on the names that one writer uses in one place, and notes how well each fits."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import starmap

from msgspec import Struct

from streamheal.analysis.inventory import Inventory
from streamheal.analysis.matching.changes import TEMPORARY, Change, Place, between, is_distinctive
from streamheal.analysis.matching.namesakes import MAX_NAMESAKES, Namesakes, Places
from streamheal.analysis.matching.risks import Risk, risk_of
from streamheal.analysis.mentions import Mention
from streamheal.analysis.writers import Writer
from streamheal.lineage.graph import Graph
from streamheal.names import platforms
from streamheal.names.rules import NAME_RULES, RULES
from streamheal.names.urns import DatasetUrn
from streamheal.resolve.casing import choose
from streamheal.resolve.column_rules import find_column
from streamheal.resolve.results import Reason

_SUFFIX = re.compile(r"(?<=[^\W_])(?:__.+|[$@].+|[_-][^_-]+)\Z", re.DOTALL)
_MAX_TRACED = 20
"""Tables of one fit whose paths in the graph are followed."""


class Reading(Struct, frozen=True, gc=False):
    """A name as the rules spell it, taken apart."""

    place: Place
    table: str
    suffix: str
    spelled: str
    """The whole name, in the case that it came in."""
    rules: tuple[str, ...] = ()


@dataclass(slots=True, eq=False)
class Group:
    """The names that one writer uses in one place, and that lead to no described table."""

    writer: Writer
    place: Place
    suffix: str
    tables: dict[str, list[str]] = field(default_factory=dict)
    """By a table's own name in lower case, the URNs that spell it."""
    tied: dict[str, list["Fit"]] = field(default_factory=dict)
    """The tables that the winning change has no better claim to than another."""


@dataclass(slots=True, eq=False)
class Fit:
    """One change, tried on one group."""

    group: Group
    change: Change
    risk: Risk
    to: Place
    tables: set[str]
    """Those of the group that exist in the other place."""
    applies: int
    """How many tables it would have to explain."""
    columns: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By table, how many of the columns referred to its schema has, and how many it lacks."""
    is_odd_one_out: bool = False
    """Whether it explains a single table, among others that lead elsewhere."""

    @property
    def contradicted(self) -> set[str]:
        return {table for table, (has, lacks) in self.columns.items() if lacks >= has}

    @property
    def confirmed(self) -> int:
        return sum(not lacks for _, lacks in self.columns.values())

    @property
    def support(self) -> int:
        return len(self.tables) - len(self.contradicted) if self.columns else len(self.tables)

    @property
    def explains_half(self) -> bool:
        return 2 * self.support >= self.applies

    @property
    def is_distinctive(self) -> bool:
        return is_distinctive(self.group.place, self.change)

    @property
    def is_within_schema(self) -> bool:
        return len(self.change.head) < len(self.group.place.parts)

    @property
    def keeps_full_name(self) -> bool:
        """Whether database, schema and table all agree, so that at most the instance differs."""
        kept = len(self.group.place.parts) - len(self.change.head)
        return platforms.is_full_name(self.change.to_platform, kept + 1)

    def leave_out(self, tables: Iterable[str]) -> None:
        for table in list(tables):
            self.tables.discard(table)
            self.columns.pop(table, None)


def spellings(urn: DatasetUrn) -> dict[str, tuple[str, ...]]:
    """The name, then all that the built-in rules make of it, each with the rules that it takes."""
    found: dict[str, tuple[str, ...]] = {urn.name: ()}
    for rule, (propose, _, _) in NAME_RULES.items():
        for name, rules in list(found.items()):
            for proposed in filter(None, propose(urn.platform, name)):
                found.setdefault(proposed, (*rules, rule))
    return found


class Fitter:
    """Finds every change that leads from a group's names to described tables."""

    def __init__(
        self,
        inventory: Inventory,
        graph: Graph,
        names: Mapping[str, tuple[DatasetUrn, dict[str, tuple[str, ...]]]],
    ) -> None:
        self._inventory = inventory
        self._graph = graph
        self.places = Places()
        readings = {name: self._readings(*known) for name, known in names.items()}
        wanted = {reading.table for found in readings.values() for reading in found}
        self.namesakes = Namesakes(inventory.described if wanted else (), wanted)
        self.reading = {
            name: next(filter(self._has_namesake, found), found[0]) for name, found in readings.items()
        }

    def groups(self, writer: Writer, names: Iterable[str]) -> list[Group]:
        groups: dict[tuple[Place, str], Group] = {}
        for name in sorted(names):
            reading = self.reading[name]
            key = reading.place, reading.suffix
            group = groups.get(key) or groups.setdefault(key, Group(writer, *key))
            group.tables.setdefault(reading.table, []).append(name)
        return [groups[key] for key in sorted(groups)]

    def fits(self, group: Group, mentions: Mapping[str, Mention]) -> list[Fit]:
        found: dict[Place, set[str]] = defaultdict(set)
        for table in group.tables:
            for place in self.namesakes.near(group.place, table):
                found[place].add(table)
        common = [table for table in group.tables if self.namesakes.count(table) > MAX_NAMESAKES]
        fits, is_ingested = [], bool(found) and self.namesakes.has_database(group.place)
        for place in sorted(found, key=lambda place: (-len(found[place]), place))[: 5 * MAX_NAMESAKES]:
            change = between(group.place, place, group.suffix)
            risk = risk_of(change, len(group.place.parts) - len(change.head), is_ingested=is_ingested)
            if risk is not Risk.NEVER and change.causes and not self._is_in_own_env(change, place):
                tables = found[place] | {table for table in common if self.namesakes.casings(place, table)}
                fit = Fit(group, change, risk, place, tables, len(group.tables))
                if risk is Risk.SPELLING or self._leave_out_loops(fit):
                    self._compare_columns(fit, mentions)
                    fits.append(fit)
        return fits

    def target(self, fit: Fit, name: str) -> str | None:
        """The dataset that the change makes of a name. None where casings tie."""
        reading, change = self.reading[name], fit.change
        casings = self.namesakes.casings(fit.to, reading.table)
        if len(casings) == 1:
            return casings[0]
        head = "".join(self.namesakes.places.spelled[fit.to][: len(change.to_head)])
        kept = reading.spelled[len("".join(change.head)) : len(reading.spelled) - len(change.suffix)]
        rewritten = DatasetUrn(fit.to.platform, head + kept, fit.to.env)
        return choose(str(rewritten), rewritten.key, casings)

    def _readings(self, urn: DatasetUrn, names: dict[str, tuple[str, ...]]) -> list[Reading]:
        found = []
        for name, rules in names.items():
            place, table = self.places.locate(urn.platform, name, urn.env)
            found.append(Reading(place, table, "", name, rules))
        if len(found) > 1:
            found.sort(key=lambda each: "quotes" not in each.rules)  # quotes around a schema hide it too
        first = found[0]
        if suffix := TEMPORARY.search(first.table) or _SUFFIX.search(first.table):
            table = first.table[: suffix.start()]
            found.append(Reading(first.place, table, suffix[0], first.spelled, first.rules))
        return found

    def _has_namesake(self, reading: Reading) -> bool:
        """`orders_eu` is read as `orders` only beside that table, since most names hold an underscore."""
        if reading.suffix[:1] in ("_", "-") and not reading.suffix.startswith(("__", "_airbyte")):
            return bool(self.namesakes.casings(reading.place, reading.table))
        return self.namesakes.count(reading.table) > 0

    def _is_in_own_env(self, change: Change, to: Place) -> bool:
        """Whether the rest of a change leads to a schema that the writer's environment has too."""
        is_one_of_several = change.env != change.to_env and len(change.causes) > 1
        return is_one_of_several and self.namesakes.has_schema(to._replace(env=change.env))

    def _compare_columns(self, fit: Fit, mentions: Mapping[str, Mention]) -> None:
        for table in fit.tables:
            names = fit.group.tables[table]
            columns = {column for name in names for column in mentions[name].columns or ()}
            real = self.target(fit, names[0]) if columns else None
            if real and (schema := self._inventory.schema(real)):
                lacks = sum(find_column(schema, each, RULES, real) is Reason.NO_COLUMN for each in columns)
                fit.columns[table] = len(columns) - lacks, lacks

    def _leave_out_loops(self, fit: Fit) -> bool:
        """A table that is made from another is not that table. False if that holds for half of the fit."""
        apart = traced = 0
        for at, table in enumerate(sorted(fit.tables)):
            pairs = [(name, self.target(fit, name) or "") for name in fit.group.tables[table]]
            if any(starmap(self._graph.are_adjacent, pairs)):
                fit.tables.remove(table)
                apart, traced = apart + 1, traced + 1
            elif at < _MAX_TRACED:
                apart, traced = apart + any(starmap(self._graph.are_joined, pairs)), traced + 1
        return 2 * apart < traced
