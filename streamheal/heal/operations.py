"""The operations of a lineage patch, each read as the smallest aspect that says the same."""

from dataclasses import dataclass
from typing import Any

from streamheal.errors import UnreadableError
from streamheal.heal.locations import FINE_GRAINED, LOCATIONS, Location, scope_of
from streamheal.heal.origins import Slot
from streamheal.names.pointers import escape_step, unescape_step

COLUMN_UPSTREAMS = f"{FINE_GRAINED}.upstreams"


@dataclass(frozen=True, slots=True)
class Operation:
    """An add or a remove of one edge, or of a whole list."""

    given: dict[str, Any]
    field: str
    parts: list[str]
    """The path below the field, still escaped. Empty for the whole list."""
    location: Location | None
    """None for column lineage."""

    @property
    def adds(self) -> bool:
        return bool(self.given["op"] != "remove")

    @property
    def urn(self) -> str:
        return unescape_step(self.parts[-1])

    @property
    def downstream(self) -> str:
        return unescape_step(self.parts[-3]) if self.location is None else ""

    def slot(self, urn: str, downstream: str) -> Slot:
        """Where the edge would be, with these ends."""
        if self.location is None:
            return COLUMN_UPSTREAMS, scope_of(self._column_entry(urn, downstream)), urn
        return self.field, "", urn

    def as_aspect(self) -> dict[str, Any]:
        """What it adds."""
        value = self.given.get("value")
        if not (self.parts and self.adds):
            return {self.field: value if self.adds else []}
        if self.location is None:
            return {self.field: [self._column_entry(self.urn, self.downstream)]}
        return {self.field: [value if _names(value, self.location) else self.urn]}

    def ends(self, aspect: dict[str, Any]) -> tuple[str, str]:
        """The URN and the downstream of what `as_aspect` gave, once it is healed."""
        (entry,) = aspect[self.field]
        if self.location is None:
            return entry["upstreams"][0], entry["downstreams"][0]
        return self.location.reference(entry), ""

    def from_aspect(self, aspect: dict[str, Any]) -> dict[str, Any]:
        """This add as it would give `aspect`. The path is the key and the value is stored, so both change."""
        if not self.parts:
            return {**self.given, "value": aspect[self.field]}
        moved = {**self.given, "path": self._path(*self.ends(aspect))}
        if self.location and _names(self.given.get("value"), self.location):
            moved["value"] = aspect[self.field][0]
        return moved

    def removal(self, urn: str, downstream: str) -> dict[str, Any]:
        return {"op": "remove", "path": self._path(urn, downstream), "value": {}}

    def _path(self, urn: str, downstream: str) -> str:
        parts = [*self.parts[:-1], escape_step(urn)]
        if self.location is None:
            parts[-3] = escape_step(downstream)
        return "/".join(["", self.field, *parts])

    def _column_entry(self, urn: str, downstream: str) -> dict[str, Any]:
        # Java leaves the transform unescaped, so the path is read from its end.
        return {
            "transformOperation": unescape_step("/".join(self.parts[:-3])),
            "downstreams": [downstream],
            "query": unescape_step(self.parts[-2]),
            "upstreams": [urn],
        }


def operations_of(payload: Any) -> list[Any]:
    """Of either form of payload: an array, or an object with `patch`."""
    operations = payload.get("patch") if isinstance(payload, dict) else payload
    if not isinstance(operations, list):
        raise UnreadableError("wrong_shape", "a patch is an array of operations, or an object that holds one")
    return operations


def read_operation(name: str, given: Any) -> Operation | None:
    """None for an operation on anything else, and for an add whose path and value disagree."""
    if not (isinstance(given, dict) and isinstance(path := given.get("path"), str)):
        raise UnreadableError("wrong_shape", "an operation of the patch has no path")
    if given.get("op") not in ("add", "replace", "remove") or not path.startswith("/"):
        return None
    field, *parts = path[1:].split("/")
    locations = LOCATIONS[name]
    if field == FINE_GRAINED and locations[-1].fine_grained:
        is_edge = len(parts) > 3 and parts[-1].startswith("urn:") and parts[-3].startswith("urn:")
        return Operation(given, field, parts, None) if is_edge or not parts else None
    location = next((each for each in locations if each.path == field), None)
    if location is None or len(parts) > 1 or (parts and not parts[0].startswith("urn:")):
        return None
    operation = Operation(given, field, parts, location)
    if parts and operation.adds:
        named = _names(given.get("value"), location)
        if named != operation.urn and (named or location.member not in (None, "string")):
            return None
    return operation


def _names(value: Any, location: Location) -> Any:
    """The URN in an add's value. Some values hold none, and the path alone counts."""
    if isinstance(value, dict):
        return value.get(location.member)
    return value if location.member in (None, "string") else None
