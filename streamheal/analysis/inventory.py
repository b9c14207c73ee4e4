"""The catalog as a report needs it: every name at hand, and schemas on request."""

from functools import lru_cache
from sys import intern

from streamheal.analysis.matching.changes import locate, place_of
from streamheal.catalog import Table
from streamheal.names.urns import fold
from streamheal.resolve.casing import Columns


class Inventory:
    """Reads the table once, and does not see later changes."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.described: dict[str, None] = {}  # quicker to walk through than a set
        self.stubs: dict[str, bool] = {}
        """The live datasets that no connector has described, and whether each is real if it is no other."""
        self.removed: list[str] = []
        bare: list[str] = []
        for dataset in table.datasets():
            if dataset.removed:
                self.removed.append(dataset.urn)
            elif dataset.described:
                self.described[intern(dataset.urn)] = None
                if not dataset.is_detailed:
                    bare.append(dataset.urn)
            else:
                self.stubs[dataset.urn] = bool(dataset.columns)
        self._doubt(bare)
        self.schema = lru_cache(2000)(self._schema)

    def casings(self, key: str) -> list[str]:
        """The described datasets under a key of the table."""
        return [dataset.urn for dataset in self.table.find(key).datasets if dataset.urn in self.described]

    def _doubt(self, bare: list[str]) -> None:
        """dbt gives its stubs a name and a container, so that they pass for described tables.

        They count as stubs in each database where one of them has a namesake that is described more fully.
        """
        if not 0 < len(bare) < len(self.described):
            return
        detailed = {locate(urn)[1] for urn in self.described.keys() - set(bare)}
        located = {urn: locate(urn) for urn in bare}
        doubted = {place_of(place).database for place, table in located.values() if table in detailed}
        for urn, (place, _) in located.items():
            if place_of(place).database in doubted:
                del self.described[urn]
                self.stubs[urn] = True

    def _schema(self, urn: str) -> Columns | None:
        datasets = self.table.find(fold(urn) or "").datasets
        return next((Columns(each.columns) for each in datasets if each.urn == urn and each.columns), None)
