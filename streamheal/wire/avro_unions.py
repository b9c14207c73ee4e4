"""Reads optional members that a metadata file spells as Avro's JSON encoding does.

That encoding wraps the value of an optional member in the name of its type, as in `{"array": [...]}` and
`{"string": "..."}`. DataHub's SDK reads both spellings, and writes the bare one.
"""

import re
from typing import Any

from streamheal.wire.aspects import dump_aspect

REAL_UNIONS = frozenset(
    {"foreignKey", "platformSchema", "proposedSnapshot", "transformation", "type", "value"}
)
"""The members of DataHub's model that have several types, so that the wrapper is part of the value."""

# fmt: off
MAPS = frozenset({
    "args", "config", "customHeaders", "customProperties", "embeddings", "extraArgs", "foreignKeysSpecs",
    "headers", "hyperParameters", "nativeParameters", "nativeResults", "ownerTypes", "parameters",
    "properties", "queryFragments", "result", "runtimeContext", "sourceDetail", "subfieldBoostScores",
    "tagWeights", "typeQualifier", "weightsPerFieldValue",
})
"""The members that are maps. Their keys are users' text, which may well be `string`."""
# fmt: on

_TYPE_NAME = r"array|map|string|boolean|int|long|float|double|com\.linkedin\.[\w.]+"
_is_type_name = re.compile(_TYPE_NAME).fullmatch
_NOT_A_REAL_UNION = "".join(f'(?<!"{name}":{{")' for name in sorted(REAL_UNIONS))
_find_wrapper = re.compile(f'":{{"{_NOT_A_REAL_UNION}(?:{_TYPE_NAME})"'.encode()).search


def unwrap_aspect(aspect: Any) -> Any:
    """The aspect with every optional member bare, at any depth. The given one is not changed."""
    try:
        # Few files have wrappers, and searching the text is several times faster than walking the aspect.
        may_have_wrappers = _find_wrapper(dump_aspect(aspect)) is not None
    except UnicodeError:
        may_have_wrappers = True
    return _unwrap_all(aspect) if may_have_wrappers else aspect


def unwrap_member(name: str, value: Any) -> Any:
    """The value of the member `name` without its wrapper, if it has one."""
    if not isinstance(value, dict) or len(value) != 1 or name in REAL_UNIONS:
        return value
    ((type_name, inner),) = value.items()
    if name in MAPS:
        return inner if type_name == "map" and isinstance(inner, dict) else value
    return inner if _is_type_name(type_name) else value


def _unwrap_all(value: Any) -> Any:
    if isinstance(value, list):  # an entry is never optional, so a wrapper around it belongs to a real union
        return [_unwrap_all(entry) for entry in value]
    if not isinstance(value, dict):
        return value
    members = {name: unwrap_member(name, member) for name, member in value.items()}
    return {name: member if name in MAPS else _unwrap_all(member) for name, member in members.items()}
