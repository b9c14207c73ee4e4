"""Groups the names that lead nowhere, and finds each change that leads from a group to described tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from msgspec import Struct

from streamheal.analysis.inventory import Inventory
from streamheal.analysis.matching.changes import NameChange, TablePlace, between
from streamheal.analysis.matching.fits import Fit, NameGroup
from streamheal.analysis.matching.namesakes import MAX_NAMESAKES, Namesakes, Places
from streamheal.analysis.matching.views import Views
from streamheal.analysis.mentions import Mention
from streamheal.analysis.mistakes import mistakes_in, suffix_of
from streamheal.analysis.mistakes.kind import NameDifference
from streamheal.analysis.writers import Writer
from streamheal.names.platforms import rank_of_platform
from streamheal.names.rules import NAME_RULES, RULES
from streamheal.names.urns import DatasetUrn
from streamheal.resolve.casing import choose
from streamheal.resolve.column_rules import find_column
from streamheal.resolve.results import Reason

MAX_PLACES = 100
"""So many places are tried for one group: those that have most of its tables."""

NameSpellings = dict[str, tuple[str, ...]]
"""A name and all that the built-in rules make of it, each with the rules that it takes."""


class NameReading(Struct, frozen=True, gc=False):
    """A name as the built-in rules spell it, taken apart."""

    place: TablePlace
    table: str
    suffix: str
    spelled: str
    """The whole name, in the case that it came in."""
    rules: tuple[str, ...] = ()


def spellings(urn: DatasetUrn) -> NameSpellings:
    found: NameSpellings = {urn.name: ()}
    for rule_name, rule in NAME_RULES.items():
        for name, rules in list(found.items()):
            for proposed in filter(None, rule.propose(urn.platform, name)):
                found.setdefault(proposed, (*rules, rule_name))
    return found


class Fitter:
    """`names` has each URN that leads to no described table, parsed and with its spellings."""

    def __init__(
        self, inventory: Inventory, views: Views, names: Mapping[str, tuple[DatasetUrn, NameSpellings]]
    ) -> None:
        self._inventory = inventory
        self._views = views
        self.places = Places()
        readings = {name: self._readings(*known) for name, known in names.items()}
        wanted = {reading.table for found in readings.values() for reading in found}
        self.namesakes = Namesakes(inventory.described, wanted)
        self.reading = {
            name: next(filter(self._has_namesake, found), found[0]) for name, found in readings.items()
        }

    def groups(self, writer: Writer, names: Iterable[str]) -> list[NameGroup]:
        groups: dict[tuple[TablePlace, str], NameGroup] = {}
        for name in sorted(names):
            reading = self.reading[name]
            key = reading.place, reading.suffix
            group = groups.get(key) or groups.setdefault(key, NameGroup(writer, *key))
            group.tables.setdefault(reading.table, []).append(name)
        return [groups[key] for key in sorted(groups)]

    def fits(self, group: NameGroup, mentions: Mapping[str, Mention]) -> list[Fit]:
        """One for each change that known mistakes account for. `mentions` are those of the group's writer."""
        found: dict[TablePlace, set[str]] = defaultdict(set)
        for table in group.tables:
            for place in self.namesakes.near(group.place, table):
                found[place].add(table)
        common = [table for table in group.tables if self.namesakes.count(table) > MAX_NAMESAKES]
        parts, fits = group.place.parts, []
        is_doubled = any(one == other for one, other in pairwise(parts))
        for places, tables in self._with_views_joined(group, found):
            to = places[0]
            change = between(group.place, to, group.suffix, tuple(each.platform for each in places[1:]))
            are_views = to in self._views.of(group.place)
            names = NameDifference(change, len(parts) - len(change.head), is_doubled, are_views)
            if spotted := mistakes_in(names):
                fit = Fit(group, names, *spotted, to, set(), {}, len(group.tables))
                for table in sorted({*tables, *common}):
                    self._try_table(fit, table, places, mentions)
                fits += [fit] if fit.tables else []
        return fits

    def target(self, change: NameChange, places: list[TablePlace], name: str) -> str | None:
        """The dataset that a change makes of a name. None if these places lack it, or casings tie."""
        reading = self.reading[name]
        for place in places:
            casings = self.namesakes.casings(place, reading.table)
            if len(casings) == 1:
                return casings[0]
            if casings:
                kept = reading.spelled[len("".join(change.head)) : len(reading.spelled) - len(change.suffix)]
                rewritten = DatasetUrn(place.platform, self.real_head(change, places) + kept, place.env)
                return choose(str(rewritten), rewritten.key, casings)
        return None

    def real_head(self, change: NameChange, places: list[TablePlace]) -> str:
        """The parts that a change puts before a name, in the case that the catalog has."""
        spelled = self.namesakes.places.spelled
        return "".join(next(spelled[each] for each in places if each in spelled)[: len(change.to_head)])

    def _with_views_joined(
        self, group: NameGroup, found: Mapping[TablePlace, set[str]]
    ) -> Iterator[tuple[list[TablePlace], set[str]]]:
        """Two views of one table are no rivals. The writer's own platform comes first, then the metastore."""

        def preference(place: TablePlace) -> tuple[bool, tuple[int, str]]:
            return place.platform != group.place.platform, rank_of_platform(place.platform)

        seen: set[TablePlace] = set()
        for place in sorted(found, key=lambda place: (-len(found[place]), place))[:MAX_PLACES]:
            views = self._views.of(place) - {group.place}
            if not views:
                yield [place], found[place]
                continue
            alike = [each for each in views if each[1:] == place[1:]]  # only the platform differs
            places = sorted([place, *alike], key=preference)
            tables = set().union(*(found.get(each, ()) for each in places))
            is_outdone = any(
                preference(each) < preference(places[0]) and tables.issubset(found.get(each, ()))
                for each in views
            )
            if place not in seen and not is_outdone:
                yield places, tables
            seen.update(places)

    def _try_table(
        self, fit: Fit, table: str, places: list[TablePlace], mentions: Mapping[str, Mention]
    ) -> None:
        columns: set[str] = set()
        real = None
        for name in fit.group.tables[table]:
            if target := self.target(fit.change, places, name):
                real = fit.targets[name] = target
                fit.tables.add(table)
                columns.update(mentions[name].columns or ())
        if real and columns and (schema := self._inventory.schema(real)):
            lacks = sum(find_column(schema, each, RULES, real) is Reason.NO_COLUMN for each in columns)
            fit.columns[table] = len(columns) - lacks, lacks

    def _readings(self, urn: DatasetUrn, names: NameSpellings) -> list[NameReading]:
        found = []
        for name, rules in names.items():
            place, table = self.places.locate(urn.platform, name, urn.env)
            found.append(NameReading(place, table, "", name, rules))
        if len(found) > 1:
            found.sort(key=lambda each: "quotes" not in each.rules)  # quotes around a schema hide it too
        first = found[0]
        if suffix := suffix_of(first.table):
            table = first.table.removesuffix(suffix)
            found.append(NameReading(first.place, table, suffix, first.spelled, first.rules))
        return found

    def _has_namesake(self, reading: NameReading) -> bool:
        """`orders_eu` is read as `orders` only beside that table, since most names hold an underscore."""
        if reading.suffix[:1] in ("_", "-") and not reading.suffix.startswith(("__", "_airbyte")):
            return bool(self.namesakes.casings(reading.place, reading.table))
        return self.namesakes.count(reading.table) > 0
