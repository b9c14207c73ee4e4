"""The types of asset that a qualified name can stand for, and how the name tells which."""

import re
from typing import NamedTuple

BLOB, FILES, GEN1, GEN2 = "azure_blob", "azure_files", "azure_datalake_gen1", "azure_datalake_gen2"
SQL, SQL_INSTANCE, SQL_POOL = "azure_sql_database", "azure_sql_managed_instance", "azure_sql_pool"
COSMOS, SEARCH, EXPLORER = "azure_cosmos_db", "azure_cognitive_search", "azure_data_explorer"
FACTORY, SHARE, S3, OTHER = "azure_data_factory", "azure_data_share", "amazon_s3", "other"

UPPER_LEVELS = {
    "azure_storage_account": BLOB,
    "azure_blob_service": BLOB,
    "azure_blob_container": BLOB,
    "azure_datalake_gen1_account": GEN1,
    "azure_datalake_gen2_service": GEN2,
    "azure_datalake_gen2_filesystem": GEN2,
}
"""What stands above folders and files, and the service that it belongs to."""

ASSET_TYPES = (
    *(BLOB, FILES, GEN1, GEN2, SQL, SQL_INSTANCE, SQL_POOL, COSMOS, SEARCH, EXPLORER, FACTORY, SHARE, S3),
    *UPPER_LEVELS,
    OTHER,
)

_CORE = r"core\.(?:windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)"

# A host, and its types by the number of segments below it. The last type takes any greater depth too.
_HOSTS = (
    (rf".+\.blob\.{_CORE}", ("azure_blob_service", "azure_blob_container", BLOB)),
    (rf".+\.dfs\.{_CORE}", ("azure_datalake_gen2_service", "azure_datalake_gen2_filesystem", GEN2)),
    (rf".+\.file\.{_CORE}", (FILES,)),
    (rf"[^.]+\.{_CORE}", ("azure_storage_account", BLOB)),
    (r".+\.azuredatalakestore\.net", ("azure_datalake_gen1_account", GEN1)),
    (r"[^.]+\.database\.windows\.net", (SQL,)),
    (r".+\.database\.windows\.net", (SQL_INSTANCE,)),
    (r".+\.sql\.azuresynapse\.net", (SQL_POOL,)),
    (r".+\.(?:documents|cosmos)\.azure\.com", (COSMOS,)),
    (r".+\.search\.windows\.net", (SEARCH,)),
    (r".+\.kusto\.windows\.net", (EXPLORER,)),
    (r"(?:.+\.)?s3(?:[.-][a-z0-9-]{1,32}){0,2}\.amazonaws\.com", (S3,)),
)
_PROVIDERS = {"microsoft.datafactory": FACTORY, "microsoft.datashare": SHARE}
_URL = re.compile(r"( *[A-Za-z][A-Za-z0-9+.-]*)://([^/]*)(.*)", re.DOTALL)


class Parts(NamedTuple):
    """A qualified name. One that is no URL is all `path`."""

    scheme: str
    host: str
    path: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{self.path}" if self.scheme else self.path


def split(name: str) -> Parts:
    match = _URL.fullmatch(name)
    return Parts(*match.groups()) if match else Parts("", "", name)


def infer_type(name: str) -> str:
    """The one of ASSET_TYPES that `name` looks like, however it is cased, spaced or slashed."""
    scheme, host, path = split(name.lower())
    segments = [segment for each in (host, *path.split("/")) if (segment := each.replace(" ", ""))]
    if not scheme:
        is_resource = len(segments) > 5 and segments[0] == "subscriptions" and segments[4] == "providers"
        return _PROVIDERS.get(segments[5], OTHER) if is_resource else OTHER
    if scheme.strip() in ("s3", "s3a", "s3n"):
        return S3
    container, _, host = (segments[0] if segments else "").rpartition("@")
    depth = len(segments) - 1 + bool(container)
    for pattern, types in _HOSTS:
        if re.fullmatch(pattern, host.partition(":")[0]):
            return types[min(depth, len(types) - 1)]
    return OTHER
