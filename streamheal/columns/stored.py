"""The lineage that one dataset or job holds, built from its whole aspect and from patches."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streamheal.errors import UnreadableError
from streamheal.lineage.locations import FINE_GRAINED, LOCATIONS, Location, list_in
from streamheal.lineage.operations import operations_of
from streamheal.lineage.pointers import unescape_step

LINEAGE_ASPECTS = ("upstreamLineage", "dataJobInputOutput")
NONE = "NONE"

_TABLE_LISTS = {
    location.name: location
    for name in LINEAGE_ASPECTS
    for location in LOCATIONS[name]
    if not location.columns
}
_LISTS = (*_TABLE_LISTS, FINE_GRAINED)
_SIDES = {"upstreamType", "upstreams", "downstreamType", "downstreams"}
_KEPT_BY_A_PATCH = _SIDES | {"transformOperation", "confidenceScore", "query"}
_MAX_PAIRS = 1_000_000


class Declared(NamedTuple):
    """A column link as patches key it. `upstream` is empty for a column that is declared to have none."""

    transform: str
    downstream: str
    query: str
    upstream: str


@dataclass
class Stored:
    """The table and column lineage that one dataset or job holds in DataHub.

    `replace` and `patch` raise UnreadableError for JSON of the wrong shape.
    """

    tables: dict[tuple[Location, str], str | None] = field(default_factory=dict)
    """The query behind each table reference, if it names one."""
    links: dict[Declared, float] = field(default_factory=dict)
    survives_patch: bool = True
    """GMS rebuilds the aspect's lists for any patch. False if it would lose something, or refuse."""

    def replace(self, aspect: Any) -> None:
        self.tables, self.links, self.survives_patch = {}, {}, True
        for name in _LISTS:
            self._set_list(name, list_in(aspect, name))

    def patch(self, payload: Any) -> None:
        for operation in operations_of(payload):
            if not isinstance(operation, dict) or not isinstance(operation.get("path"), str):
                raise UnreadableError("wrong_shape", "an operation of the patch has no path")
            steps = operation["path"].removeprefix("/").split("/")
            name, *key = map(unescape_step, steps)
            adds, value = operation.get("op") != "remove", operation.get("value")
            if not key:
                self._set_list(name, list_in({name: value}, name) if adds and name in _LISTS else [])
            elif name == FINE_GRAINED:
                self._patch_link(key, value, adds)
            elif (location := _TABLE_LISTS.get(name)) and len(key) == 1:
                self.tables.pop((location, key[0]), None)
                if adds:
                    self.tables[location, key[0]] = _text(value, "query")

    def queries(self) -> list[str]:
        named = (*self.tables.values(), *(link.query for link in self.links))
        return [query for query in dict.fromkeys(named) if query and query.startswith("urn:li:query:")]

    def _patch_link(self, key: list[str], value: Any, adds: bool) -> None:
        if len(key) >= 4:
            link = Declared("/".join(key[:-3]), *key[-3:])  # Java leaves the transform unescaped
            self.links.pop(link, None)
            if adds:
                self.links[link] = _score(value)
        elif adds:
            raise UnreadableError("wrong_shape", f"a path under {FINE_GRAINED} has fewer than four steps")
        else:
            self.links = {link: score for link, score in self.links.items() if list(link[: len(key)]) != key}

    def _set_list(self, name: str, entries: list[Any]) -> None:
        if name == FINE_GRAINED:
            self.links = {}
            scores: dict[tuple[str, ...], float] = {}
            for entry in entries:
                self._add_links(entry)
            # Entries that share a key become one, with the lowest score.
            for link, score in self.links.items():
                self.survives_patch &= scores.setdefault(link[:3], score) == score
        elif location := _TABLE_LISTS.get(name):
            self.tables = {key: query for key, query in self.tables.items() if key[0] is not location}
            distinct: dict[str, Any] = {}
            for entry in entries:
                if isinstance(urn := location.reference(entry), str):
                    self.survives_patch &= distinct.setdefault(urn, entry) == entry
                    self.tables[location, urn] = _text(entry, "query") or self.tables.get((location, urn))

    def _add_links(self, entry: Any) -> None:
        upstreams, downstreams = list_in(entry, "upstreams"), list_in(entry, "downstreams")
        if not all(isinstance(urn, str) for urn in (*upstreams, *downstreams)):
            raise UnreadableError(
                "wrong_shape", f"an entry of {FINE_GRAINED} holds something other than URNs"
            )
        if len(upstreams) * len(downstreams) + len(self.links) > _MAX_PAIRS:
            raise UnreadableError(
                "wrong_shape", f"{FINE_GRAINED} links more than {_MAX_PAIRS:,} pairs of columns"
            )
        members = {name for name, value in entry.items() if value is not None}
        self.survives_patch &= len(downstreams) == 1 and bool(upstreams) and members <= _KEPT_BY_A_PATCH
        transform, query = _text(entry, "transformOperation") or NONE, _text(entry, "query") or NONE
        for downstream in downstreams:
            for upstream in upstreams or [""]:
                self.links[Declared(transform, downstream, query, upstream)] = _score(entry)


def _text(holder: Any, name: str) -> str | None:
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if isinstance(value, str) else None


def _score(holder: Any) -> float:
    score = holder.get("confidenceScore") if isinstance(holder, dict) else None
    return float(score) if isinstance(score, int | float) and 0 <= score <= 1 else 1.0
