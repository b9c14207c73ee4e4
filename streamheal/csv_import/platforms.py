"""How the importer reads the types of assets, and their names on each platform."""

import re

from streamheal.csv_import.header import squashed
from streamheal.names.places import PATH_PLATFORMS
from streamheal.names.platforms import NAME_PARTS, known_platform

COLUMN = "Column"

# By DataHub's subtype, the other names that a file may give it.
_TYPES = {
    "Table": (),
    "View": (),
    "Materialized View": ("Materialised View",),
    "External Table": (),
    "Dynamic Table": ("Snowflake Dynamic Table",),
    "Topic": ("Kafka Topic",),
    "Stream": ("Snowflake Stream",),
    "File": ("Object", "S3 Object", "GCS Object", "ADLS Object"),
    "Folder": (),
    "Collection": ("MongoDB Collection",),
    "Index": (),
    "Model": ("dbt Model",),
    "Dataset": (),
    COLUMN: ("Field", "Schema Field"),
}
TYPE_NAMES = tuple(_TYPES)
TYPES = {squashed(name): kind for kind, others in _TYPES.items() for name in (kind, *others)}

_BUCKETS = frozenset({"s3", "gcs", "abs"})
_PATHS = frozenset({*PATH_PLATFORMS, "excel", "pulsar"})
_BUCKET_URL = re.compile(r"\w+://([^/@]*)(?:@[^/]*)?")


def dataset_name(platform: str, identity: str) -> str | None:
    """DataHub's name, not yet escaped, for an identity such as `db/schema/table`. None if a part is empty."""
    if platform in _BUCKETS:
        url = _BUCKET_URL.match(identity)
        return (url[1] + identity[url.end() :] if url else identity).strip("/") or None
    if platform in _PATHS:
        return identity or None
    dotted = "/" not in identity and identity.count(".") + 1 == NAME_PARTS.get(platform)
    parts = [part.strip() for part in (identity.split(".") if dotted else identity.strip("/").split("/"))]
    if len(parts) == 3 and parts[0].lower() == known_platform(platform).implied_catalog:
        del parts[0]
    return ".".join(parts) if all(parts) else None


def split_column(platform: str, identity: str) -> tuple[str, str]:
    """The identity of a column's dataset, which may be empty, and the column."""
    dataset, _, column = identity.rpartition("/" if "/" in identity or platform in _PATHS else ".")
    return dataset, column.strip()
