"""Finds the places that have a described table of some name, at a cost that no common name raises."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache

from streamheal.analysis.matching.changes import Place, split
from streamheal.names.urns import DATASET_PREFIX

MAX_NAMESAKES = 20
"""Past this many tables of one name, only those whose schema or database agrees are looked at."""


class Places:
    """Gives one object for each place, and remembers how it is spelled."""

    def __init__(self) -> None:
        self._by_text: dict[tuple[str, str, str], Place] = {}
        self.spelled: dict[Place, tuple[str, ...]] = {}

    def locate(self, platform: str, name: str, env: str) -> tuple[Place, str]:
        """The place of a dataset, and the last part of its name in lower case."""
        cut = _last_part(name)
        place = self._by_text.get(text := (platform, env, name[:cut]))
        if place is None:
            parts, _ = split(name)
            place = self._by_text[text] = Place(platform, env, tuple(map(str.lower, parts)))
            self.spelled[place] = min(parts, self.spelled.get(place, parts))
        return place, name[cut:].lower()


def take_apart(urn: str) -> tuple[str, str, str]:
    """The platform, name and environment of a URN that is known to be well formed."""
    platform, _, rest = urn[len(DATASET_PREFIX) : -1].partition(",")
    name, _, env = rest.rpartition(",")
    return platform, name, env


def place_key(urn: str) -> tuple[str, str, str]:
    """The `key` of its place, which is much quicker to get than the place."""
    platform, name, env = take_apart(urn)
    return platform, env, name[: _last_part(name)].lower()


def _last_part(name: str) -> int:
    if "/" in name:
        return name.rfind("/") + 1
    return (max(name.rfind("."), name.rfind(":")) if ":" in name else name.rfind(".")) + 1


class Namesakes:
    """The places of the described tables that have one of the `wanted` names."""

    def __init__(self, described: Iterable[str], wanted: Collection[str]) -> None:
        self.places = Places()
        self._by_name: dict[str, list[Place]] = defaultdict(list)
        self._urns: dict[str, list[str]] = defaultdict(list)
        self._schemas: set[tuple[str, str, str]] = set()
        for urn in described:
            platform, name, env = take_apart(urn)
            cut = _last_part(name)
            self._schemas.add((platform, env, name[:cut].lower()))
            if name[cut:].lower() in wanted:
                place, table = self.places.locate(platform, name, env)
                self._by_name[table].append(place)
                self._urns[table].append(urn)
        self._index = lru_cache(None)(self._index_of)
        self._by_place = lru_cache(None)(self._by_place_of)

    def has_schema(self, place: Place) -> bool:
        """Whether a described table is directly in this place."""
        return place.key in self._schemas

    def has_database(self, place: Place) -> bool:
        """Whether one is anywhere in the database of this place."""
        return place.database in self._databases

    @cached_property
    def _databases(self) -> set[Place]:
        firsts = {(platform, env, text.partition(".")[0]) for platform, env, text in self._schemas}
        return {Place(platform, env, split(f"{text}._")[0][:1]) for platform, env, text in firsts}

    def casings(self, place: Place, name: str) -> list[str]:
        """The described datasets that have this name in this place."""
        places = self._by_name.get(name, ())
        if len(places) == 1:
            return self._urns[name] if places[0] == place else []
        if len(places) > MAX_NAMESAKES:
            return self._by_place(name).get(place, [])
        return [self._urns[name][at] for at, each in enumerate(places) if each == place]

    def count(self, name: str) -> int:
        return len(self._by_name.get(name, ()))

    def near(self, place: Place, name: str) -> list[Place]:
        """Where the table `name` of `place` may really be."""
        if self.count(name) <= MAX_NAMESAKES:
            return self._by_name.get(name, [])
        index, parts = self._index(name), place.parts
        tails = [parts[at:] for at in range(len(parts))]
        keys = [*tails, *(("", *tail) for tail in (*tails, parts[:-1])), (*parts, "")]
        return [each for key in keys if len(found := index.get(key, ())) <= MAX_NAMESAKES for each in found]

    def is_too_common(self, place: Place, name: str) -> bool:
        """Whether so many names end as this one does that `near` leaves them out."""
        if self.count(name) <= MAX_NAMESAKES:
            return False
        return not place.parts or len(self._index(name).get(place.parts, ())) > MAX_NAMESAKES

    def _by_place_of(self, name: str) -> dict[Place, list[str]]:
        found = defaultdict(list)
        for place, urn in zip(self._by_name[name], self._urns[name], strict=True):
            found[place].append(urn)
        return found

    def _index_of(self, name: str) -> dict[tuple[str, ...], set[Place]]:
        """By the last parts of a place. An empty part first means its start, and last means any schema."""
        index = defaultdict(set)
        for place in self._by_name[name]:
            parts = place.parts
            index["", *parts].add(place)
            for at in range(len(parts)):
                index[parts[at:]].add(place)
                index[*parts[at:-1], ""].add(place)
        return index
