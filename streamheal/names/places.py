"""Where a path or a URL points, spelled as DataHub's connectors name it."""

import re
from typing import NamedTuple

from streamheal.names import assets
from streamheal.names.assets import UPPER_LEVELS, infer_type, split
from streamheal.names.qualified import normalize
from streamheal.names.urns import parse_dataset

PATH_PLATFORMS = {
    "s3": assets.S3,
    "abs": assets.BLOB,
    "adlsGen1": assets.GEN1,
    "adlsGen2": assets.GEN2,
    **dict.fromkeys(("gcs", "hdfs", "dbfs", "file", "delta-lake"), assets.OTHER),
}
"""The platforms whose names are paths, each with the asset type that its names are normalized as."""

_PLATFORMS_OF_SCHEME = {"gs": ("gcs",), "gcs": ("gcs",), "mssql": ("mssql",)}
_PLATFORMS_OF_TYPE = {
    assets.S3: ("s3",),
    assets.GEN1: ("adlsGen1",),
    **dict.fromkeys((assets.BLOB, assets.GEN2, assets.FILES), ("abs", "adlsGen2")),
    **dict.fromkeys((assets.SQL, assets.SQL_INSTANCE, assets.SQL_POOL), ("mssql",)),
}
_S3_ENDPOINT = re.compile(r"(?:\A|\.)s3(?:[.-][a-z0-9-]{1,32}){0,2}\.amazonaws\.com\Z")
# A name between its commas that holds none of these is normal already, but for the case of an extension.
_MAYBE_ODD = re.compile(r"[{}]|/[/, ]|,[/ ]| [/,]")


class StorageLocation(NamedTuple):
    """A storage path as DataHub names it, and the account or server that holds it."""

    name: str
    account: str = ""
    """The storage account or the server, which a URL tells and DataHub's name does not."""


def platforms_of(url: str) -> tuple[str, ...]:
    """The platforms that may hold what `url` points at."""
    scheme, asset_type = split(url).scheme.strip().lower(), infer_type(url)
    by_type = _PLATFORMS_OF_TYPE.get(UPPER_LEVELS.get(asset_type, asset_type), ())
    return _PLATFORMS_OF_SCHEME.get(scheme, by_type)


def locate(platform: str, name: str) -> StorageLocation:
    """The normal form of a dataset's name. A URL of another platform stays a URL."""
    if not _MAYBE_ODD.search(f",{name},") and ("/" not in name or name.islower()):
        return StorageLocation(name)
    account = ""
    if split(name).scheme:
        if platform not in platforms_of(name):
            return StorageLocation(normalize(name))
        name, account = _from_server_url(name) if platform == "mssql" else _from_storage_url(name)
    if platform not in PATH_PLATFORMS:
        return StorageLocation(normalize(name), account)
    path = normalize(name, PATH_PLATFORMS[platform])
    path = "/".join(filter(None, path.split("/")))
    return StorageLocation(normalize(path, PATH_PLATFORMS[platform]) or name, account)


def normal_key(key: str) -> str | None:
    """The table's key for the normal form of `key`, or None where that is `key` itself."""
    if not ("/" in key or " " in key or "{" in key or "}" in key):  # far quicker than the search
        return None
    urn = parse_dataset(key) if _MAYBE_ODD.search(key) else None
    normal = urn._replace(name=locate(urn.platform, urn.name).name).key if urn else key
    return None if normal == key else normal


def _from_server_url(url: str) -> StorageLocation:
    _, host, path = split(normalize(url, assets.SQL))
    return StorageLocation(
        ".".join(filter(None, path.replace("%20", " ").split("/"))), host.partition(":")[0]
    )


def _from_storage_url(url: str) -> StorageLocation:
    scheme, host, path = split(normalize(url))
    if scheme in ("http", "https"):
        path = path.replace("%20", " ")
    if scheme.strip().lower() in ("s3", "s3a", "s3n", "gs", "gcs"):
        return StorageLocation(host + path)
    container, _, host = host.rpartition("@")
    host = host.partition(":")[0]
    if endpoint := _S3_ENDPOINT.search(host):
        return StorageLocation(host[: endpoint.start()] + path)
    return StorageLocation(container + path, host.replace(".dfs.", ".blob."))  # two endpoints of one store
