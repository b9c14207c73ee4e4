"""Reads the ledger's records, and turns those of format versions 1 and 2 into version 3 as it does."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from streamheal.formats import VERSION, Decoder, encode
from streamheal.lineage.edges import Edges, column_entry, edges_of, with_edges
from streamheal.lineage.locations import FINE_GRAINED

Record = TypeVar("Record")
Json = dict[str, Any]
ReadEarlier = Callable[[list[int]], bytes | None]
"""Gives the record that an `earlier` link names."""

_FROM_STUB = "stub:"


class LedgerDecoder(Generic[Record]):
    """Reads one kind of record, whichever version wrote it. None for what streamheal did not write."""

    def __init__(self, kind: object, topic: str) -> None:
        self._current = Decoder[Record](kind, topic)
        self._any = Decoder[Json](Json, topic)

    def __call__(self, value: bytes | None, read_earlier: ReadEarlier = lambda link: None) -> Record | None:
        if not value:
            return None
        if (record := self._current(value)) is not None:
            return record
        old = self._any(value)
        if not old or old.get("v") not in (1, 2):
            return None
        try:
            if old["kind"] == "carried":
                old = _carried(self._series(old, read_earlier))
            return self._current(encode(_MIGRATIONS.get(old["kind"], dict)(old) | {"v": VERSION}))
        except (KeyError, TypeError, AttributeError):
            return None

    def _series(self, newest: Json, read_earlier: ReadEarlier) -> list[Json]:
        """Oldest first. Version 2 kept the lineage of a long stub as a series of patches."""
        series = [newest]
        while (link := series[-1].get("earlier")) and (record := self._any(read_earlier(link) or b"null")):
            if record.get("earlier") and record["earlier"][1] >= link[1]:
                break
            series.append(record)
        return series[::-1]


def _provenance(origins: list[Json], entity: str = "") -> Json:
    """The old formats listed every origin as a rewrite, and told the kinds apart by `before`."""
    found: dict[str, list[Any]] = {name: [] for name in ("rewrites", "as_written", "carried", "abandoned")}
    replaced = {}
    owned = {_slot(each) for each in origins if each["before"] and not each["before"].startswith(_FROM_STUB)}
    for each in origins:
        before, stub = each["before"], each["before"].removeprefix(_FROM_STUB)
        if before != stub:
            if each.get("merged") is not None:
                replaced[stub] = {**each, "before": stub, "after": entity}
            if _slot(each) not in owned:
                writer = dict(zip(("pipeline", "run"), each.get("written_by") or (), strict=False))
                found["carried"].append({**each, "slot": _slot(each), "stub": stub, "writer": writer})
        elif before in ("", each["after"]):
            found["as_written" if before else "abandoned"].append(_slot(each))
        else:
            found["rewrites"].append(each)
    return {**found, "replaced": list(replaced.values())}


def _slot(origin: Json) -> tuple[str, str, str]:
    return origin["field"], origin["scope"], origin["after"]


def _relayed(record: Json) -> Json:
    writes = []
    for write in record["writes"]:
        edit = write["edit"]
        # With repair off, the relay kept only the sum of an aspect's writes, as one that only adds.
        is_combined = not (edit.get("whole") or edit.get("cleared") or edit.get("removed"))
        added = _provenance(edit.get("added", []))
        writes.append({**write, "edit": {**edit, "added": added}, "since": 0 if is_combined else None})
    return {**record, "writes": writes}


def _stored(record: Json) -> Json:
    entity = record["entity"]
    attempts = [{**each, "provenance": _provenance(each["origins"], entity)} for each in record["attempts"]]
    return {**record, "provenance": _provenance(record["origins"], entity), "attempts": attempts}


def _undone(record: Json) -> Json:
    details = record.get("details", [])
    known = {(each["before"], each["after"]) for each in details}
    bare = [
        {"before": before, "after": after}
        for before, after in record["pairs"]
        if (before, after) not in known
    ]
    return {**record, "held": [*details, *bare]}


def _carried(series: list[Json]) -> Json:
    last = series[-1]["lineage"]
    name, edges = last["aspect_name"], Edges()
    for record in series:
        removed = set(map(tuple, record.get("removed", ())))
        edges = {edge: entry for edge, entry in edges.items() if edge.slot not in removed}
        edges.update(edges_of(name, record["lineage"]["aspect"]))
    # The relay of 0.2 kept a patched column edge without the members that GMS requires of a whole write.
    edges = {
        edge: column_entry(edge, entry) if edge.field == FINE_GRAINED else entry
        for edge, entry in edges.items()
    }
    bare: Json = {
        member: [] if isinstance(value, list) else value for member, value in last["aspect"].items()
    }
    lineage = {
        "entity": last["stub"],
        "aspect_name": name,
        "aspect": with_edges(bare, edges),
        "authors": {"last": {"pipeline": last["pipeline"], "run": last["run"]}},
    }
    return {"kind": "carried", "lineage": lineage, "targets": [last["target"]]}


_MIGRATIONS: dict[str, Callable[[Json], Json]] = {"relayed": _relayed, "stored": _stored, "undone": _undone}
