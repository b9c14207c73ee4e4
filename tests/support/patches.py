"""Applies a lineage patch as GMS's templates do: each list becomes a map by its key, and a list again."""

import copy
import json

FINE_GRAINED = "fineGrainedLineages"
DEFAULTS = {
    "upstreamLineage": {"upstreams": []},
    "dataJobInputOutput": {"inputDatasets": [], "outputDatasets": []},
}


def _key(entry):
    if isinstance(entry, str):
        return entry
    return entry.get("dataset") or entry.get("destinationUrn") or entry["string"]


def _fine_map(entries):
    return {
        (entry.get("transformOperation") or "NONE", downstream, entry.get("query") or "NONE", urn): entry.get(
            "confidenceScore", 1.0
        )
        for entry in entries
        for downstream in entry.get("downstreams", [])
        for urn in entry.get("upstreams", [])
    }


def _fine_list(edges):
    """matchType does not survive this."""
    entries = {}
    for (transform, downstream, query, urn), score in edges.items():
        entry = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "downstreams": [downstream]}
        entry |= {"transformOperation": transform, "confidenceScore": score, "upstreams": []}
        entry |= {"query": query} if query != "NONE" else {}
        entries.setdefault((transform, downstream, query), entry)["upstreams"].append(urn)
    return list(entries.values())


def apply_patch(name, aspect, payload):
    aspect = copy.deepcopy(DEFAULTS.get(name, {}) if aspect is None else aspect)
    maps = {}
    for operation in payload["patch"] if isinstance(payload, dict) else payload:
        field, *rest = (
            part.replace("~1", "/").replace("~0", "~") for part in operation["path"].split("/")[1:]
        )
        value, adds = operation.get("value"), operation["op"] != "remove"
        if not rest:
            maps.pop(field, None)
            aspect[field] = value
            if not adds:
                del aspect[field]
            continue
        if field == FINE_GRAINED:
            key = ("/".join(rest[:-3]), *rest[-3:])
            value = (value or {}).get("confidenceScore", 1.0)
            items = maps.setdefault(field, _fine_map(aspect.get(field, [])))
        elif rest[0].startswith("urn:"):
            key = rest[0]
            value = (
                key
                if value == {}
                else {"string": value}
                if (name, field) == ("chartInfo", "inputs")
                else value
            )
            items = maps.setdefault(field, {_key(entry): entry for entry in aspect.get(field, [])})
        else:  # a map, such as customProperties
            key, items = rest[0], aspect.setdefault(field, {})
        if adds:
            items[key] = value
        else:
            items.pop(key, None)
    for field, items in maps.items():
        aspect[field] = _fine_list(items) if field == FINE_GRAINED else list(items.values())
    return aspect


def built(builder):
    """The payload of the one patch that an acryl-datahub builder makes."""
    (proposal,) = builder.build()
    return json.loads(proposal.aspect.value)
