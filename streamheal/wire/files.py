"""DataHub metadata files: proposals in both spellings, and legacy snapshots."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from streamheal.errors import StreamhealError
from streamheal.names.urns import urn_from_key
from streamheal.wire.aspects import dump_aspect
from streamheal.wire.jsonfile import is_too_deep, read_items

_LEADING_CAPITALS = re.compile(r"^(ML|.)")


@dataclass(slots=True)
class Proposal:
    """One aspect of an item. Setting `aspect` changes the item."""

    entity: str
    change_type: str
    aspect_name: str | None
    system_metadata: dict[str, Any]
    _holder: dict[str, Any]
    _member: str

    @property
    def aspect(self) -> Any:
        """Parsed JSON, or None where there is none or it is broken."""
        return self._holder.get(self._member)

    @aspect.setter
    def aspect(self, aspect: Any) -> None:
        self._holder[self._member] = aspect

    @property
    def pipeline(self) -> str | None:
        return _text(self.system_metadata.get("pipelineName"))

    @property
    def run(self) -> str | None:
        return _text(self.system_metadata.get("runId"))


@dataclass(frozen=True, slots=True)
class Item:
    """One item of a file, with its aspect under `aspect.json` whichever way the file spelled it."""

    json: dict[str, Any]
    place: str
    proposals: list[Proposal]


def read_metadata(path: Path) -> Iterator[Item]:
    for item, place in read_items(path):
        if not isinstance(item, dict):
            raise StreamhealError(f"{place}: expected a proposal or a snapshot, which is a JSON object")
        if "proposedSnapshot" in item:
            yield Item(item, place, _snapshot(item, place))
        elif "entityUrn" in item or "entityKeyAspect" in item:
            yield Item(item, place, [_proposal(item)])
        elif "bucket" in item:  # legacy usage statistics, which DataHub's own reader still accepts
            yield Item(item, place, [])
        else:
            raise StreamhealError(
                f"{place}: not DataHub metadata: it has neither entityUrn nor proposedSnapshot"
            )


def write_metadata(items: Iterable[dict[str, Any]], out: TextIO, *, compact: bool = False) -> None:
    """Writes one JSON array, in ASCII, as DataHub's file sink does. `compact` is one item on each line."""
    separator = "[\n"
    for item in items:
        out.write(separator)
        out.write(_line(item) if compact else json.dumps(item, indent=4))
        separator = ",\n"
    out.write("[]\n" if separator == "[\n" else "\n]\n")


def _line(item: dict[str, Any]) -> str:
    text = dump_aspect(item).decode()  # several times faster than `json`, but it does not escape
    return text if text.isascii() else json.dumps(item, separators=(",", ":"))


def _proposal(item: dict[str, Any]) -> Proposal:
    if (aspect := _generic_aspect(item.get("aspect"))) is not None:
        item["aspect"] = {"json": aspect}
    entity = _text(item.get("entityUrn"))
    if entity is None:
        entity = urn_from_key(str(item.get("entityType")), _generic_aspect(item.get("entityKeyAspect")))
    return Proposal(
        entity or "",
        _text(item.get("changeType")) or "UPSERT",
        _text(item.get("aspectName")),
        _object(item.get("systemMetadata")),
        _object(item.get("aspect")),
        "json",
    )


def _generic_aspect(generic: Any) -> Any:
    """The content of `{json}` or of `{value, contentType}`. None if it cannot be read."""
    generic = _object(generic)
    try:
        if "json" in generic:
            return generic["json"]
        content = json.loads(generic["value"])
        return None if is_too_deep(content, generic["value"]) else content
    except (KeyError, TypeError, ValueError, RecursionError):
        return None


def _snapshot(item: dict[str, Any], place: str) -> list[Proposal]:
    snapshot = _object(next(iter(_object(item["proposedSnapshot"]).values()), None))
    entity, aspects = _text(snapshot.get("urn")), snapshot.get("aspects")
    if entity is None or not isinstance(aspects, list):
        raise StreamhealError(f"{place}: proposedSnapshot must hold one snapshot with urn and aspects")
    system_metadata = _object(item.get("systemMetadata"))
    return [
        Proposal(entity, "UPSERT", _aspect_name(class_name), system_metadata, union, class_name)
        for union in aspects
        for class_name in _object(union)
    ] or [Proposal(entity, "UPSERT", None, system_metadata, {}, "")]


def _aspect_name(class_name: str) -> str:
    """`upstreamLineage` for `com.linkedin.pegasus2avro.dataset.UpstreamLineage`."""
    return _LEADING_CAPITALS.sub(lambda match: match[0].lower(), class_name.rpartition(".")[2])


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None
