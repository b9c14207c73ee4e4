"""Columns, the schemas that hold them, and the links between them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from streamheal.names.fields import plain_path
from streamheal.names.urns import escape, field_urn
from streamheal.resolve.casing import choose

DECLARED = "declared"


class DatasetColumn(NamedTuple):
    """One column of one dataset."""

    dataset: str
    name: str
    """The field path in plain notation, not escaped."""


class DatasetSchema:
    """The columns of one dataset, in order, by their plain names. It is empty where none is known."""

    def __init__(self, dataset: str, paths: Iterable[str]) -> None:
        self.dataset = dataset
        self.names: dict[str, str] = {}
        """The stored path of each name."""
        self._casings: dict[str, dict[str, str]] = {}
        for path in paths:
            if name := plain_path(path):
                self.names.setdefault(name, path)
                self._casings.setdefault(escape(name).lower(), {})[escape(name)] = name

    def find(self, spelling: str) -> str | None:
        """The name that `spelling` means, whatever its case, notation or escaping. A tie is refused."""
        given = plain_path(escape(spelling))
        casings = self._casings.get(given.lower(), {})
        return casings.get(choose(given, given.lower(), list(casings)) or "")

    def urn(self, name: str) -> str:
        return field_urn(self.dataset, escape(self.names.get(name, name)))


class Sql(NamedTuple):
    """The text of a view, a query or a job's transformation."""

    text: str
    exclusive: bool = True
    """Whether it writes one dataset only. If not, only statements that name the dataset count for it."""


@dataclass(frozen=True, slots=True)
class ColumnLink:
    """One column feeding another, and why that is believed."""

    upstream: DatasetColumn
    downstream: DatasetColumn
    strategy: str
    score: float
    reason: str
    tied: bool = False
    """Whether another column matches as well, so that this one is a suggestion only."""

    @property
    def details(self) -> dict[str, str]:
        """Where the field is, if a match reaches into a struct."""
        for path in (self.upstream.name, self.downstream.name):
            struct_column, _, field = path.partition(".")
            if field and self.strategy != DECLARED:
                return {"struct_column": struct_column, "field": field, "field_path": path}
        return {}
