"""Dataset and field URNs: parsing, building and case folding."""

import re
from collections.abc import Mapping
from typing import NamedTuple

DATASET_PREFIX = "urn:li:dataset:(urn:li:dataPlatform:"
FIELD_PREFIX = "urn:li:schemaField:("
LINKED_ENTITY_PREFIXES = ("urn:li:dataJob:(", "urn:li:chart:(", "urn:li:dashboard:(")
"""Of the entities other than datasets that lineage can name as upstreams."""
MAX_URN_LENGTH = 8192
"""Anything longer is malformed. DataHub itself stops at 512 bytes for a dataset."""

_DATASET = re.compile(re.escape(DATASET_PREFIX) + r"([^,()]++),(.+),([^,()]++)\)", re.DOTALL)
_PLAIN_DATASET = re.compile(re.escape(DATASET_PREFIX) + r"([^,()]++),([^,()]++),([^,()]++)\)")
_PLAIN_FIELD = re.compile(re.escape(FIELD_PREFIX) + r"(urn:li:dataset:\([^()]+\)),([^,()]+)\)")
_ANY_URN = re.compile(r"urn:li:\w+:.+", re.DOTALL)
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_STRUCTURE = re.compile(r"[,()]")
_RESERVED = re.compile("[,()\u241f]")
_ESCAPES = {",": "%2C", "(": "%28", ")": "%29", "\u241f": "%E2%90%9F"}

# The members of each entity's key aspect, in the order in which its URN holds them.
_KEY_MEMBERS = {
    "dataset": ("platform", "name", "origin"),
    "chart": ("dashboardTool", "chartId"),
    "dashboard": ("dashboardTool", "dashboardId"),
    "dataJob": ("flow", "jobId"),
    "dataFlow": ("orchestrator", "flowId", "cluster"),
    "dataProcess": ("orchestrator", "name", "origin"),
    "mlFeature": ("featureNamespace", "name"),
    "mlPrimaryKey": ("featureNamespace", "name"),
}


class DatasetUrn(NamedTuple):
    """The parts of a dataset URN as they stand in it. A platform instance is a prefix of `name`."""

    platform: str
    name: str
    env: str

    def __str__(self) -> str:
        return f"{DATASET_PREFIX}{self.platform},{self.name},{self.env})"

    @property
    def key(self) -> str:
        """The URN with only its name in lower case: what all casings of a dataset share."""
        return f"{DATASET_PREFIX}{self.platform},{self.name.lower()},{self.env})"


def is_text(name: str) -> bool:
    """False for half of a surrogate pair, which a JSON file can hold and UTF-8 cannot."""
    return name.isascii() or not _SURROGATE.search(name)


def parse_dataset(urn: str) -> DatasetUrn | None:
    """None for anything but a dataset URN. Balanced raw parentheses, as Java sends them, are fine."""
    if len(urn) > MAX_URN_LENGTH or not (urn.isascii() or is_text(urn)):
        return None
    if match := _PLAIN_DATASET.fullmatch(urn):
        return tuple.__new__(DatasetUrn, match.groups())  # a named tuple's own constructor is slow
    match = _DATASET.fullmatch(urn)
    return DatasetUrn(*match.groups()) if match and _split(match[2]) == [match[2]] else None


def with_escaped_name(urn: str) -> str | None:
    """The URN that is meant by one whose dataset name holds a bare comma or an unbalanced parenthesis.

    None for any other URN, also a well-formed one.
    """
    match = _DATASET.fullmatch(urn) if len(urn) <= MAX_URN_LENGTH and not parse_dataset(urn) else None
    escaped = match and str(DatasetUrn(match[1], escape(match[2]), match[3]))
    return escaped if escaped and parse_dataset(escaped) else None


def parse_field(urn: str) -> tuple[str, str] | None:
    """The parent and the path of a field URN, or None. The parent need not be a dataset."""
    if len(urn) > MAX_URN_LENGTH:
        return None
    if match := _PLAIN_FIELD.fullmatch(urn):
        return match[1], match[2]
    if not (urn.startswith(FIELD_PREFIX) and urn.endswith(")")):
        return None
    parts = _split(urn[len(FIELD_PREFIX) : -1])
    return (parts[0], parts[1]) if len(parts) == 2 and all(parts) else None


def table_of(urn: str) -> str:
    """The parent of a field URN. Any other URN is returned as it is."""
    return field[0] if (field := parse_field(urn)) else urn


def field_urn(parent: str, path: str) -> str:
    """`path` must be escaped already."""
    return f"{FIELD_PREFIX}{parent},{path})"


def fold(urn: str) -> str | None:
    """The table's key for a dataset URN."""
    if len(urn) <= MAX_URN_LENGTH and urn.isascii() and (match := _PLAIN_DATASET.fullmatch(urn)):
        return f"{DATASET_PREFIX}{match[1]},{match[2].lower()},{match[3]})"
    dataset = parse_dataset(urn)
    return dataset.key if dataset else None


def escape(text: str) -> str:
    """Encodes the characters that a part of a URN may not hold, as DataHub's Python SDK does."""
    return _RESERVED.sub(lambda match: _ESCAPES[match[0]], text)


def entity_type(urn: str) -> str | None:
    """`chart` for `urn:li:chart:(looker,1)`, and None for what is no URN."""
    return urn.split(":", 3)[2] if _ANY_URN.fullmatch(urn) else None


def urn_from_key(entity: str, key: object) -> str | None:
    """The URN that a proposal means when it names its entity by the key aspect alone."""
    if not isinstance(key, Mapping):
        return None
    members = _KEY_MEMBERS.get(entity) or (tuple(key) if len(key) == 1 else ())
    parts = [part for member in members if isinstance(part := key.get(member), str)]
    if not parts or len(parts) != len(members):
        return None
    return f"urn:li:{entity}:{parts[0]}" if len(parts) == 1 else f"urn:li:{entity}:({','.join(parts)})"


def _split(text: str) -> list[str]:
    """Splits at the commas outside parentheses. Empty if the parentheses do not balance."""
    parts, start, depth = [], 0, 0
    for match in _STRUCTURE.finditer(text):
        if match[0] != ",":
            depth += 1 if match[0] == "(" else -1
            if depth < 0:
                return []
        elif depth == 0:
            parts.append(text[start : match.start()])
            start = match.end()
    return [] if depth else [*parts, text[start:]]
