"""DataHub metadata files: proposals in both spellings, and legacy snapshots."""

import json
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from msgspec import Struct

from streamheal.errors import StreamhealError
from streamheal.lineage.proposal import Proposal
from streamheal.names.urns import urn_from_key
from streamheal.wire.aspects import dump_aspect
from streamheal.wire.avro_unions import unwrap_aspect, unwrap_member
from streamheal.wire.jsonfile import IS_A_RECIPE, is_too_deep, read_items

_NUMBER = uuid.uuid4().hex
_MARKED_NUMBER = re.compile(f'"{_NUMBER}([^"]*)"')
_KINDS = ("proposedSnapshot", "entityUrn", "entityKeyAspect", "bucket")
_LEADING_CAPITALS = re.compile(r"^(ML|.)")


_Member = tuple[dict[str, Any], str]
"""A JSON object, and the name of one of its members."""


class Item(Struct, frozen=True, gc=False):
    """One item of a file, with its aspect under `aspect.json` whichever way the file spelled it."""

    json: dict[str, Any]
    place: str
    proposals: list[Proposal]
    """A legacy snapshot holds several."""
    _aspects: list[_Member]

    def replace_aspect(self, index: int, aspect: Any) -> None:
        """Changes `json` where it holds the aspect of that proposal."""
        holder, member = self._aspects[index]
        holder[member] = aspect


def is_metadata(item: Any) -> bool:
    return isinstance(item, dict) and not item.keys().isdisjoint(_KINDS)


def read_metadata(path: Path, number: Callable[[str], Any] = float) -> Iterator[Item]:
    """With `msgspec.Raw` as `number`, `write_metadata` writes each number as it was read."""
    return (parse_item(item, place, number) for item, place in read_items(path, number))


def parse_item(item: Any, place: str, number: Callable[[str], Any]) -> Item:
    if not isinstance(item, dict):
        raise StreamhealError(f"{place}: expected a proposal or a snapshot, which is a JSON object")
    if "proposedSnapshot" in item:
        return _snapshot(item, place)
    if "entityUrn" in item or "entityKeyAspect" in item:
        return _proposal(item, place, number)
    if "bucket" in item:  # legacy usage statistics, which DataHub's own reader still accepts
        return Item(item, place, [], [])
    if "type" in _object(item.get("source")):
        raise StreamhealError(f"{place}: {IS_A_RECIPE}")
    raise StreamhealError(f"{place}: not DataHub metadata: it has neither entityUrn nor proposedSnapshot")


def read_proposals(paths: Iterable[Path]) -> Iterator[Proposal]:
    return (proposal for path in paths for item in read_metadata(path) for proposal in item.proposals)


def as_item(proposal: Proposal) -> dict[str, Any]:
    """As DataHub's file sink writes it."""
    return {
        "entityType": proposal.entity_type,
        "entityUrn": proposal.entity,
        "changeType": proposal.change_type,
        "aspectName": proposal.aspect_name,
        "aspect": {"json": proposal.aspect},
        **({"systemMetadata": proposal.system_metadata} if proposal.system_metadata else {}),
        **({"headers": proposal.headers} if proposal.headers else {}),
    }


def write_proposals(proposals: Iterable[Proposal], out: TextIO, *, compact: bool = False) -> None:
    write_metadata(map(as_item, proposals), out, compact=compact)


def write_metadata(items: Iterable[dict[str, Any]], out: TextIO, *, compact: bool = False) -> None:
    """Writes one JSON array, in ASCII, as DataHub's file sink does. `compact` is one item on each line."""
    separator = "[\n"
    for item in items:
        out.write(separator)
        out.write(_line(item) if compact else ascii_json(item, indent=4))
        separator = ",\n"
    out.write("[]\n" if separator == "[\n" else "\n]\n")


def _line(item: dict[str, Any]) -> str:
    text = dump_aspect(item).decode()  # several times faster than `json`, but it does not escape
    return text if text.isascii() else ascii_json(item, separators=(",", ":"))


def ascii_json(item: Any, **layout: Any) -> str:
    """`json` cannot write a number's own text, so that goes in as a marked string, which is then unquoted."""
    text = json.dumps(item, default=lambda number: _NUMBER + bytes(number).decode(), **layout)
    return _MARKED_NUMBER.sub(r"\1", text)


def _proposal(item: dict[str, Any], place: str, number: Callable[[str], Any]) -> Item:
    item = item | {name: unwrap_member(name, value) for name, value in item.items() if type(value) is dict}
    holder = _object(item.get("aspect"))
    if len(holder) == 1 and "json" in holder:
        aspect = holder["json"]
    elif (aspect := _generic_aspect(holder, number)) is not None:
        holder = item["aspect"] = {"json": aspect}
    entity, name, change = item.get("entityUrn"), item.get("aspectName"), item.get("changeType")
    if not isinstance(entity, str):
        entity = urn_from_key(str(item.get("entityType")), _generic_aspect(item.get("entityKeyAspect")))
    proposal = Proposal(
        entity or "",
        name if isinstance(name, str) else "",
        unwrap_aspect(aspect),
        change if change and isinstance(change, str) else "UPSERT",
        _system_metadata(item),
        place,
    )
    return Item(item, place, [proposal], [(holder, "json")])


def _generic_aspect(generic: Any, number: Callable[[str], Any] = float) -> Any:
    """The content of `{json}` or of `{value, contentType}`. None if it cannot be read."""
    generic = _object(generic)
    try:
        if "json" in generic:
            return generic["json"]
        content = json.loads(generic["value"], parse_float=number)
        return None if is_too_deep(content, generic["value"]) else content
    except (KeyError, TypeError, ValueError, RecursionError):
        return None


def _snapshot(item: dict[str, Any], place: str) -> Item:
    snapshot = _object(next(iter(_object(item["proposedSnapshot"]).values()), None))
    entity, aspects = _text(snapshot.get("urn")), snapshot.get("aspects")
    if entity is None or not isinstance(aspects, list):
        raise StreamhealError(f"{place}: proposedSnapshot must hold one snapshot with urn and aspects")
    metadata = _system_metadata(item)
    members = [(union, class_name) for union in aspects for class_name in _object(union)]
    proposals = [
        Proposal(entity, _aspect_name(name), unwrap_aspect(union[name]), "UPSERT", metadata, place)
        for union, name in members
    ]
    return Item(item, place, proposals or [Proposal(entity, "", None, "UPSERT", metadata, place)], members)


def _system_metadata(item: dict[str, Any]) -> dict[str, Any]:
    return _object(unwrap_aspect(unwrap_member("systemMetadata", item.get("systemMetadata"))))


def _aspect_name(class_name: str) -> str:
    """`upstreamLineage` for `com.linkedin.pegasus2avro.dataset.UpstreamLineage`."""
    return _LEADING_CAPITALS.sub(lambda match: match[0].lower(), class_name.rpartition(".")[2])


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None
