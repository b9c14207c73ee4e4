"""The lineage that one dataset or job holds, and whether a patch can add to it without harm."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from streamheal.errors import UnreadableError
from streamheal.lineage.edges import COLUMN_DEFAULTS, Edges, apply_write
from streamheal.lineage.locations import FINE_GRAINED, LOCATIONS, NONE, list_in, scope_of
from streamheal.lineage.operations import read_operations
from streamheal.lineage.proposal import Proposal

LINEAGE_ASPECTS = ("upstreamLineage", "dataJobInputOutput")
TABLE_LISTS = {
    each.name: each
    for name in LINEAGE_ASPECTS
    for each in LOCATIONS[name]
    if not (each.columns or each.entities)
}

_KEPT_BY_A_PATCH = {*COLUMN_DEFAULTS, "upstreams", "downstreams", "transformOperation", "query"}


@dataclass
class EntityLineage:
    """The table and column lineage that one dataset or job holds in DataHub."""

    edges: Edges = field(default_factory=dict)
    """Of the entries of a whole write, only `query` and `confidenceScore` are kept."""
    without_upstream: list[str] = field(default_factory=list)
    """The columns that are declared to have no upstream."""
    survives_patch: bool = True
    """GMS rebuilds the aspect's lists for any patch. False if it would lose something, or refuse."""

    def apply(self, write: Proposal) -> None:
        """Takes a whole write or a patch. Raises UnreadableError if it has the wrong shape."""
        self.edges = apply_write(self.edges, write)
        if write.is_patch:
            for operation in read_operations(write.aspect_name, write.aspect)[0]:
                if operation and not operation.parts:
                    self._check(operation.as_aspect())
            return
        self.edges = {edge: _small(_query(entry), score_of(entry)) for edge, entry in self.edges.items()}
        self.without_upstream, self.survives_patch = [], True
        self._check(write.aspect)

    def queries(self) -> list[str]:
        named = dict.fromkeys(map(_query, self.edges.values()))
        return [query for query in named if query.startswith("urn:li:query:")]

    def _check(self, aspect: Any) -> None:
        """Notes what the edges do not say of these whole lists."""
        for name, location in TABLE_LISTS.items():
            distinct: dict[str, Any] = {}
            for entry in list_in(aspect, name):
                self.survives_patch &= distinct.setdefault(str(location.reference(entry)), entry) == entry
        scores: dict[str, float] = {}
        for entry in list_in(aspect, FINE_GRAINED):
            upstreams, downstreams = list_in(entry, "upstreams"), list_in(entry, "downstreams")
            if not all(isinstance(urn, str) for urn in (*upstreams, *downstreams)):
                message = f"an entry of {FINE_GRAINED} holds something other than URNs"
                raise UnreadableError("wrong_shape", message)
            self.without_upstream += () if upstreams else downstreams
            members = {name for name, value in entry.items() if value is not None}
            self.survives_patch &= len(downstreams) == 1 and bool(upstreams) and members <= _KEPT_BY_A_PATCH
            # Entries that share a key become one, with the lowest score.
            self.survives_patch &= scores.setdefault(scope_of(entry), score_of(entry)) == score_of(entry)


def score_of(entry: Any) -> float:
    score = entry.get("confidenceScore") if isinstance(entry, dict) else None
    return float(score) if isinstance(score, int | float) and 0 <= score <= 1 else 1.0


def _query(entry: Any) -> str:
    return str(entry.get("query")) if isinstance(entry, dict) and "query" in entry else NONE


@lru_cache(1000)
def _small(query: str, score: float) -> dict[str, Any]:
    """An entry that many edges share, to save memory."""
    return {"query": query, "confidenceScore": score}
