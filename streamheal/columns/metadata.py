"""Gathers table lineage, declared column lineage and SQL, from metadata files or from GMS."""

import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from streamheal.columns.stored import LINEAGE_ASPECTS, EntityLineage
from streamheal.errors import UnreadableError
from streamheal.gms.client import Entity, Gms
from streamheal.gms.lineage import scan_lineage
from streamheal.lineage.proposal import Proposal
from streamheal.logs import Throttle
from streamheal.wire.files import read_proposals

log = logging.getLogger(__name__)

_SCROLLED = {
    "dataset": ("upstreamLineage", "viewProperties"),
    "dataJob": ("dataJobInputOutput", "dataTransformLogic"),
}


def _view(aspect: dict[str, Any]) -> Iterator[Any]:
    # dbt keeps its template in viewLogic, and what that compiles to in formattedViewLogic.
    text = aspect.get("formattedViewLogic") or aspect.get("viewLogic")
    yield {"value": text, "language": aspect.get("viewLanguage")}


def _transforms(aspect: dict[str, Any]) -> Iterator[Any]:
    if isinstance(transforms := aspect.get("transforms"), list):
        yield from (each.get("queryStatement") for each in transforms if isinstance(each, dict))


_STATEMENTS: dict[str, Callable[[dict[str, Any]], Iterable[Any]]] = {
    "viewProperties": _view,
    "dataTransformLogic": _transforms,
    "queryProperties": lambda aspect: [aspect.get("statement")],
}


class Metadata:
    """The lineage, SQL and soft deletes that were read, by the URN of the entity that holds them."""

    def __init__(self) -> None:
        self.lineage: dict[str, EntityLineage] = {}
        self.sql: dict[str, list[str]] = {}
        self.removed: set[str] = set()
        self.unreadable: set[str] = set()
        self.versioned: dict[str, Entity] = {}
        """What GMS holds, where it was asked and a patch would not do."""
        self._throttle = Throttle(log, seconds=1)

    def take(self, proposal: Proposal) -> None:
        """A later proposal wins."""
        entity, name, aspect = proposal.entity, proposal.aspect_name, proposal.aspect
        if proposal.change_type == "DELETE":
            self._delete(entity, name)
        elif name in LINEAGE_ASPECTS and lineage_aspect(entity) == name:
            try:
                self.lineage.setdefault(entity, EntityLineage()).apply(proposal)
            except UnreadableError as error:
                self.unreadable.add(entity)
                place = proposal.place or repr(entity)
                self._throttle.warn(error.reason, "%s: %s is not read in full: %s", place, name, error)
        elif proposal.is_patch or not isinstance(aspect, dict):
            return
        elif name == "status":
            (self.removed.add if aspect.get("removed") is True else self.removed.discard)(entity)
        elif name in _STATEMENTS:
            self.sql[entity] = [each["value"] for each in _STATEMENTS[name](aspect) if _is_sql(each)]

    def _delete(self, entity: str, name: str) -> None:
        whole = not name or name.endswith("Key")
        if whole or name in LINEAGE_ASPECTS:
            self.lineage.pop(entity, None)
        if whole or name in _STATEMENTS:
            self.sql.pop(entity, None)
        if whole or name == "status":
            self.removed.discard(entity)


def lineage_aspect(entity: str) -> str | None:
    """The aspect in which an entity of this type keeps its lineage."""
    return next((names[0] for kind, names in _SCROLLED.items() if entity.startswith(f"urn:li:{kind}:")), None)


def from_files(paths: Iterable[Path], *, stamped: bool = False) -> Metadata:
    """`stamped` says that DataHub's copy of each column entry may have a matchType, which a patch drops."""
    metadata = Metadata()
    for proposal in read_proposals(paths):
        metadata.take(proposal)
    for stored in metadata.lineage.values() if stamped else ():
        stored.survives_patch &= not any(edge.downstream for edge in stored.edges)
    return metadata


def from_gms(gms: Gms) -> Metadata:
    """Reads all lineage. GMS's own graph cannot lead from a dataset to an edge that misspells it."""
    metadata = Metadata()

    def take(entities: Iterable[Entity]) -> None:
        for entity in entities:
            for name, aspect in entity.aspects.items():
                metadata.take(Proposal(entity.urn, name, aspect))
            if (stored := metadata.lineage.get(entity.urn)) and not stored.survives_patch:
                metadata.versioned[entity.urn] = entity

    for page in scan_lineage(gms, _SCROLLED):
        take(page.entities)
        metadata.removed |= page.removed
    queries = {query for stored in metadata.lineage.values() for query in stored.queries()}
    take(gms.read(sorted(queries), ["queryProperties"]).values())
    return metadata


def _is_sql(statement: Any) -> bool:
    if not isinstance(statement, dict) or not isinstance(statement.get("value"), str):
        return False
    return str(statement.get("language") or "SQL").upper() in ("SQL", "UNKNOWN")
