"""The edges of a job whose writer resolves one reference at a time, as `openlineage` and `import` do.

Only all of a job's edges together show that a rule would make it feed itself, so each end that a rule
changed keeps its spelling until the job is written.
"""

from collections.abc import Collection, Iterable
from typing import Any

from msgspec import Struct

from streamheal.heal.loops import job_loops
from streamheal.heal.rewriter import HeldPairs
from streamheal.lineage.edges import Edge
from streamheal.lineage.locations import COLUMN_DOWNSTREAMS, COLUMN_UPSTREAMS, FINE_GRAINED, NONE, scope_of
from streamheal.lineage.patches import add_edge
from streamheal.names.rules import CHANGING_THE_TABLE, rules_in
from streamheal.names.urns import parse_field
from streamheal.resolve.results import Resolution, Rewrite

JOB_LINEAGE = "dataJobInputOutput"
INPUTS, OUTPUTS = "inputDatasetEdges", "outputDatasetEdges"
INPUT_FIELDS, OUTPUT_FIELDS = "inputDatasetFields", "outputDatasetFields"


class Ruled(Struct, frozen=True, gc=False, array_like=True):
    """A dataset or a column that a rule gave another URN than it was written with."""

    written: str
    urn: str
    rule: str
    source: str | None = None
    """The rewrite or the pin that decided it."""


End = str | Ruled
DraftEdge = tuple[End, ...]
"""An edge as the parts of its path in a patch, with the spellings of its ends."""


def end_of(found: Resolution, written: str | None = None) -> End:
    written = written or found.reference
    return found.urn if found.urn == written else Ruled(written, found.urn, found.rule or "", found.source)


def urn_of(end: End) -> str:
    return end if isinstance(end, str) else end.urn


def spelling_of(end: End) -> str:
    return end if isinstance(end, str) else end.written


def column_edge(transform: str, downstream: End, upstream: End) -> DraftEdge:
    return FINE_GRAINED, transform, downstream, NONE, upstream


def is_table_edge(edge: DraftEdge) -> bool:
    return edge[0] in (INPUTS, OUTPUTS)


def add_to_job(edge: Edge, properties: dict[str, str] | None = None) -> dict[str, Any]:
    """The operation that adds the edge to a job. Only a table edge can have properties."""
    entry = {"destinationUrn": edge.urn, **({"properties": properties} if properties else {})}
    return add_edge(edge, edge.urn if edge.field in (INPUT_FIELDS, OUTPUT_FIELDS) else entry)


def tables_of(draft: DraftEdge) -> list[tuple[str, str]]:
    """The table edges on which an edge stands, each as its list and the table's URN."""
    if draft[0] == FINE_GRAINED:
        return [(OUTPUTS, _table(urn_of(draft[2]))), (INPUTS, _table(urn_of(draft[4])))]
    return [(INPUTS if draft[0] in (INPUTS, INPUT_FIELDS) else OUTPUTS, _table(urn_of(draft[1])))]


class JobLinks:
    """Decides which of one job's ends follow their rule, and which stay as they are written.

    One stays if the rule would make the job or a column feed itself, or if that link has been undone.
    """

    def __init__(self, drafts: Iterable[DraftEdge], undone: HeldPairs = ()) -> None:
        tables = [(str(each[0]), each[1]) for each in drafts if is_table_edge(each)]
        rewrites = [
            _rewrite(field, "", end)
            for field, end in tables
            if isinstance(end, Ruled) and (end.written, end.urn) not in undone
        ]
        aspects = ({field: [{"destinationUrn": spelling_of(end)}]} for field, end in tables)
        self._loops = job_loops(JOB_LINEAGE, aspects, rewrites) if rewrites else frozenset()
        self._undone = undone
        self.looping: dict[Ruled, None] = {}
        """The ends so far that stayed as they are written because of a self-loop."""

    def edge(self, draft: DraftEdge) -> Edge:
        return Edge.at(tuple(map(urn_of, self._decided(draft))))

    def rewrites(self, drafts: Collection[DraftEdge]) -> list[Rewrite]:
        """What the rules made of these edges. `merged` is set where one is also named as it is stored."""
        ends: dict[tuple[str, str, End], None] = {}
        for draft in map(self._decided, drafts):
            if draft[0] != FINE_GRAINED:
                ends[str(draft[0]), "", draft[1]] = None
                continue
            _, transform, downstream, _, upstream = draft
            scope = scope_of({"transformOperation": transform, "downstreams": [urn_of(downstream)]})
            ends[COLUMN_DOWNSTREAMS, scope, downstream] = None
            ends[COLUMN_UPSTREAMS, scope, upstream] = None
        return [
            _rewrite(field, scope, end, merged=(field, scope, end.urn) in ends)
            for field, scope, end in ends
            if isinstance(end, Ruled)
        ]

    def _decided(self, draft: DraftEdge) -> DraftEdge:
        if draft[0] != FINE_GRAINED:
            return draft[0], self._end(draft[1], draft[0] in (OUTPUTS, OUTPUT_FIELDS))
        down, up = self._end(draft[2], True), self._end(draft[4], False)
        if urn_of(down) == urn_of(up) and _name(down) != _name(up):
            down, up = (self._stay(down), up) if _name(down) != urn_of(down) else (down, self._stay(up))
        return column_edge(str(draft[1]), down, up)

    def _end(self, end: End, is_output: bool) -> End:
        if isinstance(end, str) or not (self._undone or self._loops):
            return end
        if (end.written, end.urn) in self._undone:
            return end.written
        table = _table(end.written)
        return self._stay(end) if table != _table(end.urn) and (is_output, table) in self._loops else end

    def _stay(self, end: End) -> str:
        if isinstance(end, Ruled):
            self.looping[end] = None
        return spelling_of(end)


def _table(urn: str) -> str:
    return column[0] if (column := parse_field(urn)) else urn


def _rewrite(field: str, scope: str, end: Ruled, *, merged: bool = False) -> Rewrite:
    entry = {"destinationUrn": end.written} if field in (INPUTS, OUTPUTS) else end.written
    return Rewrite(field, scope, end.written, end.urn, end.rule, 0, entry if merged else None, end.source)


def _name(end: End) -> str:
    """What the end names, once its spelling alone is corrected."""
    return (
        end.written if isinstance(end, Ruled) and CHANGING_THE_TABLE & {*rules_in(end.rule)} else urn_of(end)
    )
