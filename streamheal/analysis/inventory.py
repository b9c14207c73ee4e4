"""The catalog as a report needs it: every name at hand, and schemas on request."""

from functools import lru_cache
from sys import intern

from streamheal.catalog import Table
from streamheal.names.urns import fold
from streamheal.resolve.casing import Columns


class Inventory:
    """Reads the table once, and does not see later changes."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.described: dict[str, None] = {}  # quicker to walk through than a set
        self.stubs: dict[str, bool] = {}
        """The live datasets that no connector has described, and whether each has a schema."""
        self.removed: list[str] = []
        for dataset in table.datasets():
            if dataset.removed:
                self.removed.append(dataset.urn)
            elif dataset.described:
                self.described[intern(dataset.urn)] = None
            else:
                self.stubs[dataset.urn] = bool(dataset.columns)
        self.schema = lru_cache(2000)(self._schema)

    def casings(self, key: str) -> list[str]:
        """The described datasets under a key of the table."""
        return [dataset.urn for dataset in self.table.find(key).datasets if dataset.described]

    def _schema(self, urn: str) -> Columns | None:
        datasets = self.table.find(fold(urn) or "").datasets
        return next((Columns(each.columns) for each in datasets if each.urn == urn and each.columns), None)
