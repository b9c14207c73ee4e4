"""How an event about a dataset becomes facts."""

from collections.abc import Callable, Mapping
from hashlib import blake2b
from typing import Any

from streamheal.catalog.records import BLANK, Facet, FacetValue, Fact, FactWriter
from streamheal.names.urns import is_text

Facets = dict[Facet, FacetValue]

DESCRIBING = frozenset({"datasetProperties", "subTypes", "container"})
IN_FLIGHT_ASPECTS = DESCRIBING | {"schemaMetadata"}
"""A proposal teaches the table only through these. A bare key, as Airflow writes one, does not."""


def _columns(schema: Mapping[str, Any]) -> tuple[str, ...]:
    fields = schema.get("fields")
    if not isinstance(fields, list):
        return ()
    return tuple(
        path
        for field in fields
        if isinstance(field, dict) and isinstance(path := field.get("fieldPath"), str) and is_text(path)
    )


def _is_shard_set(sub_types: Mapping[str, Any]) -> FacetValue:
    names = sub_types.get("typeNames")
    return isinstance(names, list) and "Sharded Table" in names


def _is_only_a_name(properties: object) -> bool:
    """For whole datasetProperties, or for either form of a patch of them."""
    given = properties.get("patch", properties) if isinstance(properties, dict) else properties
    if isinstance(given, list):
        return all(isinstance(each, dict) and each.get("path") == "/name" for each in given)
    return isinstance(given, dict) and {member for member, value in given.items() if value} == {"name"}


def upstream_digest(urn: str) -> str:
    """Of the exact URN: another casing may be another node, with other upstreams."""
    return blake2b(urn.encode(errors="replace"), digest_size=6).hexdigest()


def _upstreams(lineage: Mapping[str, Any]) -> tuple[str, ...]:
    entries = lineage.get("upstreams")
    urns = (
        [each.get("dataset") for each in entries if isinstance(each, dict)]
        if isinstance(entries, list)
        else []
    )
    return tuple(sorted({upstream_digest(urn) for urn in urns if isinstance(urn, str)}))


_READERS: dict[str, tuple[Facet, Callable[[Mapping[str, Any]], FacetValue]]] = {
    "status": ("removed", lambda status: status.get("removed") is True),
    "schemaMetadata": ("columns", _columns),
    "subTypes": ("shard_set", _is_shard_set),
    "upstreamLineage": ("upstreams", _upstreams),
}
VALUED_ASPECTS = frozenset({*_READERS, "datasetProperties"})
"""The aspects whose content matters. Of any other, the name is enough."""

SNAPSHOT_ASPECTS = ("datasetKey", *sorted(VALUED_ASPECTS | DESCRIBING))


def event_facets(change_type: str, aspect_name: str | None, aspect: object) -> Facets:
    """What one event says of its dataset. `aspect` is parsed JSON, needed only for VALUED_ASPECTS."""
    reader = _READERS.get(aspect_name or "")
    if change_type == "DELETE":
        if aspect_name in (None, "", "datasetKey"):
            # Every facet, so that a dataset created again inherits nothing from an older fact.
            return dict(BLANK)
        return {reader[0]: BLANK[reader[0]]} if reader else {}
    facets: Facets = {"exists": True}
    if aspect_name in DESCRIBING:
        facets["described"] = True
        if aspect_name == "subTypes" or (aspect_name == "datasetProperties" and not _is_only_a_name(aspect)):
            facets["detailed"] = True
    if reader and change_type != "PATCH" and isinstance(aspect, dict):
        facets[reader[0]] = reader[1](aspect)
    return facets


def in_flight_facets(change_type: str, aspect_name: str, aspect: object) -> Facets:
    """What a proposal says of its dataset before DataHub has written it."""
    if aspect_name not in IN_FLIGHT_ASPECTS or change_type == "DELETE":
        return {}
    return event_facets(change_type, aspect_name, aspect)


def entity_facets(aspects: Mapping[str, object]) -> Facets:
    """Every facet that DataHub knows of a dataset that has just these aspects."""
    facets: Facets = dict(BLANK)
    for name, aspect in aspects.items():
        facets.update(event_facets("UPSERT", name, aspect))
    return facets


def facts(urn: str, facets: Facets, writer: FactWriter, time: int) -> list[Fact]:
    return [Fact(urn, facet, writer, time, value) for facet, value in facets.items()]
