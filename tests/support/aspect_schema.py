"""Checks URNs and aspects as GMS does, against the schemas that acryl-datahub ships."""

import json
import re
from functools import cache
from urllib.parse import quote_plus

from datahub.metadata.schema_classes import ASPECT_NAME_MAP, KEY_ASPECTS
from datahub.metadata.schemas import _load_schema

KEYS = {key.ASPECT_INFO["keyForEntity"]: key for key in KEY_ASPECTS.values()}
_NUMBERS = ("int", "long", "float", "double")
_URN = "com.linkedin.common.Urn"


class InvalidError(Exception):
    """GMS would refuse this whatever its version: a schema violation, or a patch that does not apply."""


@cache
def _avro(name):
    if name not in ASPECT_NAME_MAP:
        raise InvalidError(f"unknown aspect {name}")
    return _load_schema(ASPECT_NAME_MAP[name].RECORD_SCHEMA.name)


@cache
def has_lineage(name):
    """GMS tells of a write to such an aspect even if nothing changed."""
    return '"isLineage": true' in _avro(name)


@cache
def pegasus_schema(name):
    """The aspect's schema as PDSC, which its Avro schema was made from, and its named types."""
    named = {}

    def translate(avro, urn=False):
        if isinstance(avro, list):
            return [translate(member) for member in avro if member != "null"]
        if avro == "string" and urn:
            typeref = {"type": "typeref", "name": _URN, "ref": "string"}
            return _URN if _URN in named else named.setdefault(_URN, typeref)
        if isinstance(avro, str):
            return avro.replace(".pegasus2avro", "")
        kind = avro["type"]
        if kind in ("array", "map"):
            inner = "items" if kind == "array" else "values"
            return {"type": kind, inner: translate(avro[inner], urn)}
        if kind not in ("record", "enum", "fixed"):
            return translate(kind, urn)
        full = f"{avro['namespace']}.{avro['name']}".replace(".pegasus2avro", "")
        named[full] = made = {"type": kind, "name": full}
        made |= {key: avro[key] for key in ("symbols", "size") if key in avro}
        if kind == "record":
            made["fields"] = [field(each) for each in avro["fields"]]
        return made

    def field(avro):
        kind = avro["type"]
        optional = isinstance(kind, list) and "null" in kind
        if optional and len(kind) == 2:
            kind = next(member for member in kind if member != "null")
        made = {"name": avro["name"], "type": translate(kind, "Urn" in avro)}
        return made | {"optional": optional or "default" in avro}

    return translate(json.loads(_avro(name))), named


def check_aspect(name, aspect):
    """As Pegasus validates, with unknown fields disallowed, which is the Helm chart's default."""
    schema, named = pegasus_schema(name)
    _check(aspect, schema, named, name)


def _check(value, schema, named, path):
    if isinstance(schema, str):
        schema = named.get(schema) or {"type": schema}
    kind = "union" if isinstance(schema, list) else schema["type"]
    if not _is_a(value, kind) or (kind == "enum" and value not in schema["symbols"]):
        raise InvalidError(f"{path}: {value!r} is not a valid {kind}")
    if kind == "typeref":
        urn_parts(value)
    elif kind == "array":
        for index, item in enumerate(value):
            _check(item, schema["items"], named, f"{path}/{index}")
    elif kind == "map":
        for key, item in value.items():
            _check(item, schema["values"], named, f"{path}/{key}")
    elif kind in ("record", "union"):
        members, required = _members(schema)
        if wrong := (value.keys() - members.keys()) | (required - value.keys()):
            raise InvalidError(f"{path}: unknown or missing: {sorted(wrong)}")
        for key, item in value.items():
            _check(item, members[key], named, f"{path}/{key}")


def _is_a(value, kind):
    if kind in _NUMBERS:
        return type(value) in (int, float)
    if kind == "union":
        return isinstance(value, dict) and len(value) == 1
    return isinstance(value, {"record": dict, "map": dict, "array": list, "boolean": bool}.get(kind, str))


def _members(schema):
    if isinstance(schema, list):
        return {m if isinstance(m, str) else m.get("name", m["type"]): m for m in schema}, set()
    fields = schema["fields"]
    return {f["name"]: f["type"] for f in fields}, {f["name"] for f in fields if not f["optional"]}


def urn_parts(urn):
    """The entity type and the parts of the key, as DataHub's `Urn` class reads them."""
    match = re.fullmatch(r"urn:[a-z]+:(\w+)(?::(.+))?", urn, re.DOTALL | re.ASCII)
    if not match:
        raise InvalidError(f"{urn!r} is not a URN")
    key, parts, depth = match[2] or "", [""], 0
    is_tuple = key.startswith("(")
    for character in key[1:-1] if is_tuple else key:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            break
        if character == "," and is_tuple and not depth:
            parts.append("")
        else:
            parts[-1] += character
    if depth or (is_tuple and not (key.endswith(")") and all(parts))):
        raise InvalidError(f"{urn!r} has unbalanced parentheses or an empty part")
    return match[1], parts


def check_entity(urn, name, entity_type=None):
    """Whether GMS's entity registry has this aspect for this URN."""
    kind, parts = urn_parts(urn)
    if kind not in KEYS or (entity_type or kind).lower() != kind.lower():
        raise InvalidError(f"{urn} is not of the entity type {entity_type or kind}")
    key = KEYS[kind]
    if len(parts) != len(key.RECORD_SCHEMA.fields):
        raise InvalidError(f"{urn} does not have the parts of a {key.ASPECT_NAME}")
    if urn != urn.strip() or (kind != "schemaField" and len(quote_plus(urn)) > 512):
        raise InvalidError(f"{urn!r} is padded, or longer than 512 bytes when URL encoded")
    if name not in (key.ASPECT_NAME, *key.ASPECT_INFO["entityAspects"]):
        raise InvalidError(f"unknown aspect {name} for entity {kind}")


def schema(*paths):
    """A schemaMetadata aspect with these columns."""
    text = {"type": {"type": {"com.linkedin.schema.StringType": {}}}, "nativeDataType": "text"}
    return {
        "schemaName": "s",
        "platform": "urn:li:dataPlatform:x",
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": [{"fieldPath": path, **text} for path in paths],
    }


def relationships(name, aspect):
    """The (type, URN) pairs that GMS's graph index takes from an aspect, by its schema's annotations."""
    root, named = _avro_types(name)

    def walk(value, avro):
        avro = named.get(avro, avro) if isinstance(avro, str) else avro
        if isinstance(avro, list):
            for member in avro:
                yield from walk(value, member)
        elif isinstance(avro, dict) and avro["type"] == "array" and isinstance(value, list):
            for item in value:
                yield from walk(item, avro["items"])
        elif isinstance(avro, dict) and avro["type"] == "record" and isinstance(value, dict):
            for field in avro["fields"]:
                if (inner := value.get(field["name"])) is not None:
                    marks = field.get("Relationship", {})
                    for path, mark in ({"": marks} if "name" in marks else marks).items():
                        yield from ((mark["name"], urn) for urn in _at(inner, path.split("/")[1:]) if mark)
                    yield from walk(inner, field["type"])

    return set(walk(aspect, root))


@cache
def _avro_types(name):
    """The aspect's Avro schema, and its records by name."""
    named = {}

    def remember(node):
        if node.get("type") == "record":
            named[f"{node['namespace']}.{node['name']}"] = node
        return node

    return json.loads(_avro(name), object_hook=remember), named


def _at(value, steps):
    if not steps:
        return [value] if isinstance(value, str) else []
    inner = (
        (value.values() if isinstance(value, dict) else value) if steps[0] == "*" else [value.get(steps[0])]
    )
    return [urn for each in inner if each is not None for urn in _at(each, steps[1:])]
