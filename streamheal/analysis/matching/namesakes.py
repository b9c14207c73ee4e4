"""Finds the places that have a described table of some name, at a cost that no common name raises."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from streamheal.analysis.matching.changes import (
    PlaceKey,
    TablePlace,
    place_of,
    split,
    start_of_table,
    take_apart,
)

MAX_NAMESAKES = 20
"""Past this many tables of one name, only those whose schema or database agrees are looked at."""


class Places:
    """Gives one object for each place, and remembers how it is spelled."""

    def __init__(self) -> None:
        self._by_text: dict[tuple[str, str, str], TablePlace] = {}
        self.spelled: dict[TablePlace, tuple[str, ...]] = {}

    def locate(self, platform: str, name: str, env: str) -> tuple[TablePlace, str]:
        """The place of a dataset, and the last part of its name in lower case."""
        cut = start_of_table(name)
        place = self._by_text.get(text := (platform, env, name[:cut]))
        if place is None:
            parts, _ = split(name)
            place = self._by_text[text] = TablePlace(platform, env, tuple(map(str.lower, parts)))
            self.spelled[place] = min(parts, self.spelled.get(place, parts))
        return place, name[cut:].lower()


class Namesakes:
    """The places of the described tables that have one of the `wanted` names."""

    def __init__(self, described: Iterable[str], wanted: Collection[str]) -> None:
        self.places = Places()
        self._by_name: dict[str, list[TablePlace]] = defaultdict(list)
        self._urns: dict[str, list[str]] = defaultdict(list)
        self.schemas: Counter[PlaceKey] = Counter()
        """How many described tables each place has, whatever their names."""
        for urn in described:
            platform, name, env = take_apart(urn)
            cut = start_of_table(name)
            self.schemas[platform, env, name[:cut].lower()] += 1
            if name[cut:].lower() in wanted:
                place, table = self.places.locate(platform, name, env)
                self._by_name[table].append(place)
                self._urns[table].append(urn)
        common = [name for name, places in self._by_name.items() if len(places) > MAX_NAMESAKES]
        self._index = {name: self._index_of(name) for name in common}
        self._by_place = {name: self._by_place_of(name) for name in common}

    def has_schema(self, place: TablePlace) -> bool:
        """Whether a described table is directly in this place."""
        return place.key in self.schemas

    def has_database(self, place: TablePlace) -> bool:
        """Whether a described table is anywhere in the database of this place."""
        return place.database in self._databases

    @cached_property
    def _databases(self) -> set[TablePlace]:
        return {place_of(key).database for key in self.schemas}

    def casings(self, place: TablePlace, name: str) -> list[str]:
        """The described datasets that have this name in this place."""
        places = self._by_name.get(name, ())
        if len(places) == 1:
            return self._urns[name] if places[0] == place else []
        if len(places) > MAX_NAMESAKES:
            return self._by_place[name].get(place, [])
        return [self._urns[name][at] for at, each in enumerate(places) if each == place]

    def count(self, name: str) -> int:
        return len(self._by_name.get(name, ()))

    def near(self, place: TablePlace, name: str) -> list[TablePlace]:
        """Where the table `name` of `place` may really be."""
        if self.count(name) <= MAX_NAMESAKES:
            return self._by_name.get(name, [])
        index, parts = self._index[name], place.parts
        tails = [parts[at:] for at in range(len(parts))]
        keys = [*tails, *(("", *tail) for tail in (*tails, parts[:-1])), (*parts, "")]
        return [each for key in keys if len(found := index.get(key, ())) <= MAX_NAMESAKES for each in found]

    def is_too_common(self, place: TablePlace, name: str) -> bool:
        """Whether so many names end as this one does that `near` leaves them out."""
        if self.count(name) <= MAX_NAMESAKES:
            return False
        return not place.parts or len(self._index[name].get(place.parts, ())) > MAX_NAMESAKES

    def _by_place_of(self, name: str) -> dict[TablePlace, list[str]]:
        found = defaultdict(list)
        for place, urn in zip(self._by_name[name], self._urns[name], strict=True):
            found[place].append(urn)
        return found

    def _index_of(self, name: str) -> dict[tuple[str, ...], set[TablePlace]]:
        """By the last parts of a place. An empty part first means its start, and last means any schema."""
        index = defaultdict(set)
        for place in self._by_name[name]:
            parts = place.parts
            index["", *parts].add(place)
            for at in range(len(parts)):
                index[parts[at:]].add(place)
                index[*parts[at:-1], ""].add(place)
        return index
