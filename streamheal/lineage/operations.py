"""The operations of a lineage patch, each read as the smallest aspect that says the same."""

from dataclasses import dataclass
from typing import Any

from streamheal.errors import UnreadableError
from streamheal.lineage.edges import Edge, column_entry, operations_of
from streamheal.lineage.locations import FINE_GRAINED, LOCATIONS, Location
from streamheal.lineage.pointers import escape_step, split_path, unescape_step
from streamheal.lineage.references import Slot

Ends = tuple[str, str]
"""An edge's URN and, in column lineage, its downstream."""


@dataclass(frozen=True, slots=True)
class Operation:
    """An add or a remove of one edge, of a part of one, or of a whole list."""

    given: dict[str, Any]
    field: str
    parts: list[str]
    """The path from the field to the edge, still escaped. Empty for the whole list."""
    location: Location | None
    """None for column lineage."""
    below: tuple[str, ...] = ()
    """The path inside the edge, as in `/upstreams/<urn>/type`."""

    @property
    def adds(self) -> bool:
        return bool(self.given["op"] != "remove")

    @property
    def urn(self) -> str:
        return unescape_step(self.parts[-1])

    @property
    def downstream(self) -> str:
        return unescape_step(self.parts[-3]) if self.location is None else ""

    @property
    def own(self) -> Ends:
        """The edge as the producer spelled it."""
        return self.urn, self.downstream

    @property
    def member(self) -> str | None:
        """The member that holds the URN, where the edges are records."""
        member = self.location.member if self.location else None
        return None if member == "string" else member

    def edge(self, urn: str, downstream: str) -> Edge:
        """Its edge, with these ends."""
        return Edge.at((self.field, *map(unescape_step, self.parts)))._replace(urn=urn, downstream=downstream)

    def slot(self, urn: str, downstream: str) -> Slot:
        return (self.field, "", urn) if self.location else self.edge(urn, downstream).slot

    def path(self, urn: str, downstream: str) -> str:
        """The path of the edge, with these ends."""
        parts = [*self.parts[:-1], escape_step(urn)]
        if self.location is None:
            parts[-3] = escape_step(downstream)
        return "/".join(["", self.field, *parts])

    def as_aspect(self) -> dict[str, Any]:
        """What it adds. For a part of an edge, the bare edge."""
        value = self.given.get("value")
        if not self.parts or not (self.adds or self.below):
            return {self.field: value if self.adds else []}
        if self.location is None:
            return {self.field: [column_entry(self.edge(*self.own), {})]}
        if self.member:  # GMS takes the URN from the path where the value lacks it
            return {self.field: [{**({} if self.below else self.given["value"]), self.member: self.urn}]}
        return {self.field: [value if _names(value, self.location) else self.urn]}

    def ends(self, aspect: dict[str, Any]) -> Ends:
        """The ends of what `as_aspect` gave, once it is healed."""
        (entry,) = aspect[self.field]
        if self.location is None:
            return entry["upstreams"][0], entry["downstreams"][0]
        return self.location.reference(entry), ""

    def from_aspect(self, aspect: dict[str, Any]) -> dict[str, Any]:
        """This add as it would give `aspect`. The path is the key and the value is stored, so both change."""
        if not self.parts:
            return {**self.given, "value": aspect[self.field]}
        moved = {**self.given, "path": self.path(*self.ends(aspect))}
        if self.location and (self.member or _names(self.given.get("value"), self.location)):
            moved["value"] = aspect[self.field][0]
        return moved

    def at(self, urn: str, downstream: str) -> dict[str, Any]:
        """The same operation, on the edge with these ends."""
        if (urn, downstream) == self.own:
            return self.given
        moved = {**self.given, "path": "/".join([self.path(urn, downstream), *self.below])}
        return {**moved, "value": urn} if self.below == (self.member,) else moved

    def removal(self, urn: str, downstream: str) -> dict[str, Any]:
        return {"op": "remove", "path": self.path(urn, downstream), "value": {}}

    def move(self, aspect: dict[str, Any]) -> list[dict[str, Any]]:
        """Operations that turn the stored edge into the healed `aspect`'s, and keep the rest of it."""
        path, (entry,) = self.path(*self.ends(aspect)), aspect[self.field]
        members = [each for each in entry.items() if each[0] != "properties"] if self.member else []
        return [
            {"op": "move", "from": self.path(*self.own), "path": path},
            *({"op": "add", "path": f"{path}/{name}", "value": value} for name, value in members),
        ]


def read_operations(name: str, payload: Any) -> tuple[list[Operation | None], set[str]]:
    """Each operation, or None for one that is not understood, and the fields that those others touch."""
    given = operations_of(payload)
    operations = [_read(name, each) for each in given]
    others = {
        path.partition("/")[2].partition("/")[0]
        for raw, operation in zip(given, operations, strict=True)
        for path in (raw["path"], raw.get("from"))
        if operation is None and isinstance(path, str)
    }
    keys = payload.get("arrayPrimaryKeys") if isinstance(payload, dict) else None
    for operation in operations if isinstance(keys, dict) and keys else ():
        if operation and operation.parts and not (operation.location and _is_keyed_by_urn(operation, keys)):
            others.add(operation.field)
    return operations, others


def _is_keyed_by_urn(operation: Operation, keys: Any) -> bool:
    return bool(keys.get(operation.field) == ([operation.member] if operation.member else []))


def _read(name: str, given: Any) -> Operation | None:
    """None for an operation on anything else, and for an add whose path and value disagree."""
    if not (isinstance(given, dict) and isinstance(path := given.get("path"), str)):
        raise UnreadableError("wrong_shape", "an operation of the patch has no path")
    if given.get("op") not in ("add", "replace", "remove") or not path.startswith("/") or path.endswith("/"):
        return None
    field, *parts = split_path(path)
    locations = LOCATIONS[name]
    if field == FINE_GRAINED and any(each.fine_grained for each in locations):
        is_edge = len(parts) >= 4 and parts[1].startswith("urn:") and parts[3].startswith("urn:")
        return Operation(given, field, parts[:4], None, tuple(parts[4:])) if is_edge or not parts else None
    location = next((each for each in locations if each.path == field), None)
    if location is None or (parts and not parts[0].startswith("urn:")):
        return None
    operation = Operation(given, field, parts[:1], location, tuple(parts[1:]))
    return operation if not parts or _agrees_with_itself(operation, location) else None


def _agrees_with_itself(operation: Operation, location: Location) -> bool:
    """Whether its value is of the kind that the path calls for, and names no other URN than the path."""
    value, member = operation.given.get("value"), operation.member
    if operation.below:
        return member is not None and (
            operation.below != (member,) or not operation.adds or value == operation.urn
        )
    if not operation.adds:
        return True
    return (member is None or isinstance(value, dict)) and _names(value, location) in (None, operation.urn)


def _names(value: Any, location: Location) -> Any:
    """The URN in an add's value. Some values hold none, and the path alone counts."""
    if isinstance(value, dict):
        return value.get(location.member)
    return value if location.member in (None, "string") else None
