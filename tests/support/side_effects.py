"""The aspects that GMS writes itself: for a new entity, for dbt siblings, and for an edit in the UI."""

from tests.support.aspect_schema import KEYS, urn_parts

_LINEAGE = "upstreamLineage"
_DBT = "urn:li:dataset:(urn:li:dataPlatform:dbt,"
_ACTOR = "urn:li:corpuser:__datahub_system"


def default_aspects(urn, has_aliases):
    """What a new entity is given, by aspect name. Only a dataset gets more than its key here."""
    kind, parts = urn_parts(urn)
    key = KEYS[kind]
    fields = [field.name for field in key.RECORD_SCHEMA.fields]
    aspects = {key.ASPECT_NAME: dict(zip(fields, parts, strict=True))}
    if kind != "dataset":
        return aspects
    platform, name, origin = parts
    folders = [{"id": folder} for folder in name.split(".")[:-1] if folder]
    aspects["browsePathsV2"] = {"path": folders or [{"id": "Default"}]}
    aspects["dataPlatformInstance"] = {"platform": platform}
    if has_aliases and name != name.lower():
        aspects["aliases"] = {"lowercasedUrn": f"urn:li:dataset:({platform},{name.lower()},{origin})"}
    return aspects


def siblings_to_pair(urn, name, stored):
    """The `siblings` aspects, by URN, that follow a write of this aspect. `stored(urn, name)` reads one.

    A table is paired with its one dbt upstream, and a dbt source with its one table. Neither may have a
    `siblings` aspect yet, not even an empty one.
    """
    if name not in (_LINEAGE, "subTypes") or not stored(urn, _LINEAGE):
        return {}
    upstreams = [entry["dataset"] for entry in stored(urn, _LINEAGE)["upstreams"]]
    nodes = [each for each in upstreams if each.startswith(_DBT)]
    types = (stored(urn, "subTypes") or {}).get("typeNames", [])
    if urn.startswith(_DBT) and {"source", "Source"} & set(types) and len(upstreams) == 1 and not nodes:
        node, table = urn, upstreams[0]
    elif not urn.startswith(_DBT) and name == _LINEAGE and len(nodes) == 1:
        node, table = nodes[0], urn
    else:
        return {}
    if stored(node, "siblings") or stored(table, "siblings"):
        return {}
    return {node: {"siblings": [table], "primary": True}, table: {"siblings": [node], "primary": False}}


def edited_in_ui(lineage, add, remove, now):
    """A dataset's upstreamLineage after an edit. The UI leaves the column edges of a removed upstream."""
    lineage = lineage or {"upstreams": []}
    stamp = {"time": now, "actor": _ACTOR}
    present = {entry["dataset"] for entry in lineage["upstreams"]}
    by_hand = {"auditStamp": stamp, "created": stamp, "type": "TRANSFORMED", "properties": {"source": "UI"}}
    upstreams = lineage["upstreams"] + [{"dataset": urn, **by_hand} for urn in add if urn not in present]
    return lineage | {"upstreams": [entry for entry in upstreams if entry["dataset"] not in remove]}
