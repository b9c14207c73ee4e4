"""Counts the edges that join real datasets. `report`, `plan` and the service's gauges all count here."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import Generic, TypeVar

from streamheal.analysis.diagnosis import Prospect
from streamheal.analysis.estate import Estate
from streamheal.analysis.model import BeforeAndAfter, EdgeCounts
from streamheal.lineage.graph import ColumnEdge, GraphEdge, StoredLineage
from streamheal.names.rules import RULES
from streamheal.names.urns import (
    DATASET_PREFIX,
    LINKED_ENTITY_PREFIXES,
    entity_type,
    field_urn,
    parse_dataset,
    parse_field,
)
from streamheal.resolve.column_rules import find_column
from streamheal.resolve.results import Reason

AnyEdge = TypeVar("AnyEdge", GraphEdge, ColumnEdge)

_REAL = Prospect.REAL  # an enum's member is slow to look up


class IntendedEdges(Generic[AnyEdge]):
    """The edges that producers mean, each once, however many wrong names it was written under.

    Their number is the same before and after healing. An edge whose ends are both real is whole in a graph
    that holds it under the real names, and mendable in any other.
    """

    def __init__(
        self, written: Collection[AnyEdge], read: Callable[[AnyEdge], tuple[AnyEdge, Prospect]]
    ) -> None:
        """`read` gives the edge that a written edge stands for, and the prospect of its worse end."""
        self._by_prospect: list[list[AnyEdge]] = [[] for _ in Prospect]
        self._written_as: dict[AnyEdge, AnyEdge] = {}
        for edge in written:
            meant, prospect = read(edge)
            if meant != edge:
                # An edge between two names of one table is dropped when they are merged.
                if meant in written or meant in self._written_as or meant[0] == meant[1]:
                    continue
                self._written_as[meant] = edge
            self._by_prospect[prospect].append(meant)

    @property
    def attainable(self) -> int:
        return len(self._by_prospect[_REAL])

    def count(self, graph: Container[AnyEdge]) -> EdgeCounts:
        real, undecided, stale, never_ingested = self._by_prospect
        whole = sum(map(graph.__contains__, real))
        return EdgeCounts(whole, len(real) - whole, len(undecided), len(never_ingested), len(stale))

    def healed(self, written: Container[AnyEdge], graph: Container[AnyEdge]) -> int:
        """How many are whole in `graph`, though no producer wrote them under the real names."""
        return sum(edge in graph and edge not in written for edge in self._by_prospect[_REAL])

    def broken(self, graph: Container[AnyEdge]) -> Iterator[AnyEdge]:
        """Each edge that `count` calls broken, as its producer wrote it."""
        real, undecided, stale, _ = self._by_prospect
        mendable = [edge for edge in real if edge not in graph]
        for edge in chain(mendable, undecided, stale):
            yield self._written_as.get(edge, edge)

    def compare(self, before: Container[AnyEdge], after: Container[AnyEdge]) -> BeforeAndAfter:
        return BeforeAndAfter(self.count(before), self.count(after), self.attainable)


class EdgeCounter:
    """Works out what each edge of an estate stands for.

    `moves` are the names that the user's own settings heal, which count for more than the evidence.
    """

    def __init__(self, estate: Estate, moves: Mapping[str, str]) -> None:
        self._estate = estate
        self._described = estate.inventory.described
        self._rules = {*RULES} - {"column_spelling"} | estate.evidence.needs.keys()
        known = estate.evidence.meant  # a rule may only have led from one wrong name to another
        self.meant = known | {
            name: to if to in self._described else known.get(to) or known.get(name, to)
            for name, to in moves.items()
        }
        self._column = lru_cache(100_000)(self._read_column)

    def compare(
        self, edges: Collection[GraphEdge], stored: StoredLineage
    ) -> tuple[BeforeAndAfter, BeforeAndAfter]:
        """Table edges and column edges, as producers wrote them and after a dry run that stored these."""
        written, healed = dict.fromkeys(self._estate.stored.column_edges()), set(stored.column_edges())
        tables = self.table_edges(edges).compare(self._estate.edges, edges)
        return tables, self.column_edges(written, healed).compare(written, healed)

    def table_edges(self, healed: Container[GraphEdge]) -> IntendedEdges[GraphEdge]:
        """`healed` is what a dry run of the user's settings stored."""
        meant, described, prospect_of = self.meant, self._described, self._prospect

        def read(edge: GraphEdge) -> tuple[GraphEdge, Prospect]:
            start, end = edge
            if start in meant or end in meant:
                moved = meant.get(start, start), meant.get(end, end)
                if moved in healed or not self._only_real_tables_move(start, end):
                    is_left = moved not in healed and self._is_left(edge, edge)
                    start, end = edge = moved
                    if is_left:
                        return edge, max(Prospect.UNDECIDED, prospect_of(start), prospect_of(end))
            one = _REAL if start in described else prospect_of(start)
            other = _REAL if end in described else prospect_of(end)
            return edge, one if one > other else other

        return IntendedEdges(self._estate.edges, read)

    def column_edges(
        self, written: Collection[ColumnEdge], healed: Container[ColumnEdge]
    ) -> IntendedEdges[ColumnEdge]:
        def read(edge: ColumnEdge) -> tuple[ColumnEdge, Prospect]:
            (start, one, first), (end, other, second) = self._column(edge[0]), self._column(edge[1])
            moved = start, end, self.meant.get(edge[2], edge[2])
            if moved != edge and moved not in healed:
                if self._only_real_tables_move(first, second, edge[2]):
                    return edge, max(one, other)
                if self._is_left((first, second), edge[2:]):
                    return moved, max(Prospect.UNDECIDED, one, other)
            return moved, max(one, other)

        return IntendedEdges(written, read)

    def is_real(self, urn: str) -> bool:
        return urn not in self.meant and self._prospect(urn) is _REAL

    def _is_left(self, names: tuple[str, ...], holders: tuple[str, ...]) -> bool:
        """Whether one of the names is decided for other writers, but not for that of these entities."""
        left = self._estate.evidence.left_in
        return bool(left) and any(not left[name].isdisjoint(holders) for name in names if name in left)

    def _only_real_tables_move(self, *names: str) -> bool:
        """A rule that is limited to one writer can move a real table's name, which others use rightly."""
        moved = [name for name in names if name in self.meant]
        return bool(moved) and all(name in self._described for name in moved)

    def _prospect(self, urn: str) -> Prospect:
        """Of a name that stands for no other."""
        if urn.startswith(LINKED_ENTITY_PREFIXES) or urn in self._described:
            return _REAL
        if not urn.startswith(DATASET_PREFIX) and entity_type(urn) not in (None, "dataset"):
            return _REAL  # another entity that holds the edge
        return self._estate.diagnoser.of_name(urn).prospect if parse_dataset(urn) else Prospect.STALE

    def _read_column(self, urn: str) -> tuple[str, Prospect, str]:
        """The column that it stands for, the prospect of that, and its table as it was written."""
        if (field := parse_field(urn)) is None:
            return urn, Prospect.STALE, ""
        table, path = self.meant.get(field[0], field[0]), field[1]
        prospect = self._prospect(table)
        if prospect is _REAL and (schema := self._estate.inventory.schema(table)):
            found = find_column(schema, path, self._rules, table)
            if isinstance(found, Reason):
                prospect = Prospect.STALE if found is Reason.NO_COLUMN else Prospect.UNDECIDED
            else:
                path = found.path
        return field_urn(table, path), prospect, field[0]
