"""Counts the edges that join real datasets."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from streamheal.analysis.estate import Estate
from streamheal.analysis.model import BeforeAndAfter, EdgeCounts
from streamheal.lineage.graph import ColumnEdge, GraphEdge, StoredLineage
from streamheal.names.rules import RULES
from streamheal.names.urns import field_urn, parse_field
from streamheal.resolve.column_rules import find_column
from streamheal.resolve.results import Reason

_REAL, _MISSING, _UNDECIDED = range(3)
_States = tuple[list[int], list[int]]
"""How many edges are stored in each state, and the state of each that is stored only under a wrong name."""


class EdgeCounter:
    """Edges that stand for the same real edge count once, so that merging a stub does not change the total.

    `moves` are the names that the user's own settings heal, which count for more than the evidence.
    """

    def __init__(self, estate: Estate, moves: Mapping[str, str]) -> None:
        self._estate = estate
        self._inventory = estate.inventory
        self._undecided = estate.evidence.undecided
        self._rules = {*RULES} - {"column_spelling"} | estate.evidence.needs.keys()
        known = estate.evidence.meant  # a rule may only have led from one wrong name to another
        self.meant = known | {
            name: to if to in self._inventory.described else known.get(to) or known.get(name, to)
            for name, to in moves.items()
        }
        self._column = lru_cache(100_000)(self._read_column)

    def compare(
        self, edges: Collection[GraphEdge], stored: StoredLineage
    ) -> tuple[BeforeAndAfter, BeforeAndAfter]:
        """Table edges and column edges, in the estate and after a dry run that stored these."""
        tables = self._tables(self._estate.edges), self._tables(edges)
        columns = self._columns(self._estate.stored.column_edges()), self._columns(stored.column_edges())
        return _compared(*tables), _compared(*columns)

    def _tables(self, edges: Collection[GraphEdge]) -> _States:
        meant, described, present, absent = self.meant, self._inventory.described, [0, 0, 0], {}
        for start, end in edges:
            is_stored = start not in meant and end not in meant
            if not is_stored:
                image = meant.get(start, start), meant.get(end, end)
                is_stored = image == (start, end)
                start, end = image
                if not is_stored and (image in edges or start == end):
                    continue
            one = _REAL if start in described else self._state(start)
            other = _REAL if end in described else self._state(end)
            if is_stored:
                present[one if one > other else other] += 1
            else:
                absent[image] = max(one, other)
        return present, list(absent.values())

    def _columns(self, stored: Iterable[ColumnEdge]) -> _States:
        edges, present, absent = dict.fromkeys(stored), [0, 0, 0], {}
        for edge in edges:
            (start, one), (end, other) = self._column(edge[0]), self._column(edge[1])
            if (image := (start, end, self.meant.get(edge[2], edge[2]))) == edge:
                present[max(one, other)] += 1
            elif image not in edges and start != end:
                absent[image] = max(one, other)
        return present, list(absent.values())

    def is_real(self, urn: str) -> bool:
        return urn not in self.meant and self._state(urn) == _REAL

    def _state(self, urn: str) -> int:
        """Of a name that stands for no other."""
        if urn in self._inventory.described:
            return _REAL
        if urn in self._undecided:
            return _UNDECIDED
        is_other_entity = urn.startswith("urn:li:") and not urn.startswith("urn:li:dataset:")
        return _REAL if is_other_entity or self._inventory.stubs.get(urn) else _MISSING

    def _read_column(self, urn: str) -> tuple[str, int]:
        """The column that it stands for, and the state of that."""
        if (field := parse_field(urn)) is None:
            return urn, _MISSING
        table, path = self.meant.get(field[0], field[0]), field[1]
        state = self._state(table)
        if state == _REAL and (schema := self._inventory.schema(table)):
            found = find_column(schema, path, self._rules, table)
            if isinstance(found, Reason):
                state = _MISSING if found is Reason.NO_COLUMN else _UNDECIDED
            else:
                path = found.path
        return field_urn(table, path), state


def _compared(before: _States, after: _States) -> BeforeAndAfter:
    was, now = (
        EdgeCounts(present[_REAL], len(absent), present[_UNDECIDED], present[_MISSING])
        for present, absent in (before, after)
    )
    return BeforeAndAfter(was, now, now.whole + after[1].count(_REAL))
