"""Reads where tables are stored, from the properties that their connectors write."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from streamheal.gms.client import Gms
from streamheal.wire.files import read_metadata

_PROPERTIES = "datasetProperties"
_KEYS = ("location", "location:", "storage_location")
"""In lower case, as the Glue, Athena, Hive and Unity Catalog connectors name the property."""


def locations_in_files(paths: Iterable[Path], tables: Collection[str]) -> Mapping[str, str]:
    """Reads the files a second time, so a pipe gives nothing."""
    wanted, found = set(tables), {}
    for path in filter(Path.is_file, paths):
        for write in (each for item in read_metadata(path) for each in item.proposals):
            if (
                write.aspect_name == _PROPERTIES
                and write.entity in wanted
                and (url := _location(write.aspect))
            ):
                found[write.entity] = url
    return found


def locations_in_gms(gms: Gms, tables: Collection[str]) -> Mapping[str, str]:
    entities = gms.read(sorted(tables), [_PROPERTIES])
    return {
        urn: url for urn, entity in entities.items() if (url := _location(entity.aspects.get(_PROPERTIES)))
    }


def _location(properties: Any) -> str | None:
    custom = properties.get("customProperties") if isinstance(properties, dict) else None
    urls = [url for key, url in custom.items() if key.lower() in _KEYS] if isinstance(custom, dict) else []
    return next((url for url in urls if isinstance(url, str) and "://" in url), None)
