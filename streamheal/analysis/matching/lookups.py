"""Finds the one dataset that a whole name leads to: by a folder that holds it, or as a storage path."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property

from streamheal.analysis.inventory import Inventory
from streamheal.analysis.matching.changes import take_apart
from streamheal.names.places import PATH_PLATFORMS, locate, platforms_of
from streamheal.names.platforms import METASTORE, known_platform, rank_of_platform
from streamheal.names.urns import DatasetUrn, parse_dataset

ReadLocations = Callable[[Collection[str]], Mapping[str, str]]
"""Gives the storage URL of each of these tables whose properties have one."""


def no_locations(tables: Collection[str]) -> Mapping[str, str]:
    return {}


def folders_above(urn: DatasetUrn) -> Iterator[str]:
    """The folders that hold a storage path, the nearest first. A whole bucket is none."""
    folder = urn.name.rpartition("/")[0] if urn.platform in PATH_PLATFORMS else ""
    while "/" in folder:
        yield folder
        folder = folder.rpartition("/")[0]


class NameLookups:
    """Each index is built at the first question that needs it."""

    def __init__(self, inventory: Inventory, read_locations: ReadLocations) -> None:
        self._inventory = inventory
        self._read_locations = read_locations

    def described(self, urn: DatasetUrn) -> str | None:
        """Its URN, if a connector has described exactly this dataset."""
        return str(urn) if str(urn) in self._inventory.described else None

    def stored_at(self, path: DatasetUrn) -> str | None:
        """The table whose properties give this path as its location.

        Of several views of one table it is the metastore's. None if different tables share the path.
        """
        tables = self._by_location.get(path, []) if path.platform in PATH_PLATFORMS else []
        if len({tuple(each.name.lower().split(".")[-2:]) for each in tables}) != 1:
            return None
        best = min(rank_of_platform(each.platform) for each in tables)
        first, *others = (each for each in tables if rank_of_platform(each.platform) == best)
        return None if others else str(first)

    @cached_property
    def _by_location(self) -> dict[DatasetUrn, list[DatasetUrn]]:
        tables = [
            urn for urn in self._inventory.described if known_platform(take_apart(urn)[0]).family == METASTORE
        ]
        found = defaultdict(list)
        for table, url in self._read_locations(tables).items() if tables else ():
            if urn := parse_dataset(table):
                for platform in platforms_of(url):
                    found[DatasetUrn(platform, locate(platform, url).name, urn.env)].append(urn)
        return found
