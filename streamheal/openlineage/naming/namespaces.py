"""Reads a namespace, however it is spelled, and drops any credentials in it."""

import re
from functools import lru_cache
from typing import NamedTuple

from streamheal.openlineage.naming import shapes
from streamheal.openlineage.naming.platforms import SERVER, PlatformNaming, platform_of

# Not S3's own, which has its bucket where the others have nothing that matters here.
_ARN = re.compile(r"(?:arn:aws[a-z-]*|aws):(?!s3:)([a-z\d-]+)(?::([^:/]*))?(?::([^:/]*))?(?:[:/].*)?", re.I)
# The scheme, then a driver or sub-protocols, as in postgresql+psycopg2:// and jdbc:oracle:thin:@.
_URL = re.compile(
    r"(?:jdbc:(?:jtds:)?)?([^:/+]*)(?:\+\w*)?(?::(?:(?:[a-z]+:)+(?=//)|thin:|oci:)?|\Z)(.*)", re.I | re.S
)
_DATABASE = re.compile(r"[;?&,/](?:databaseName|database|db)=([^;?&,]+)", re.IGNORECASE)
_TNS = re.compile(r"HOST\s*=\s*([^()\s]+)\s*\)\s*\(\s*PORT\s*=\s*(\d+)", re.IGNORECASE)
_ENDPOINT = re.compile(r"(\[[^\]]*\]|[^:]*)(?::(\d+))?")
# An AWS secret key may hold slashes, so only a port tells host:port/a@b from key:sec/ret@bucket.
_USER = re.compile(r"\A([^/]*//)(?:[^/]*|[^/:@\[]*:(?!\d+/)[^@]*)@")
# With a dot or a port, and nothing that a scheme would have.
_HOST = r"(?:[\w-]+(?:\.[\w-]+)+(?::\d+)?|(?:[\w-]+|\[[\da-f:]+\]):\d+)"
_BARE_HOSTS = re.compile(rf"{_HOST}(?:, ?{_HOST})*(?:/.*)?", re.I | re.S)
_DATA_LAKE = re.compile(r"\Ahttps://(?=[^/.]+\.azuredatalakestore\.net(?:[:/]|\Z))", re.I)
_AZURE = re.compile(r"https://([^/.]+\.(?:blob|dfs)\.core\.windows\.net)/?([^/]*)(.*)", re.I | re.S)


class Namespace(NamedTuple):
    """An OpenLineage namespace in its parts, the same however a producer spells it."""

    platform: PlatformNaming
    hosts: frozenset[str] = frozenset()
    """Or the account, region or bucket. Each in its one spelling, and without a default port."""
    path: tuple[str, ...] = ()
    """What lies below the host, for storage, catalog URLs and an ARN's account."""
    database: str | None = None

    @property
    def project(self) -> str | None:
        """For BigQuery and Pub/Sub: the project, if the namespace names one. A dotted host is a server."""
        return self.database or next((host for host in sorted(self.hosts) if "." not in host), None)

    def __str__(self) -> str:
        return "/".join(filter(None, (self.platform.name, ",".join(sorted(self.hosts)), *self.path)))


@lru_cache(maxsize=1024)
def parse_namespace(text: str) -> Namespace:
    text = text.strip()
    if arn := _ARN.fullmatch(text):
        service, region, account = arn.groups("")
        return Namespace(platform_of(service.lower()), frozenset({region.lower()} - {""}), segments(account))
    if _BARE_HOSTS.fullmatch(text):
        return _server(SERVER, text)
    text = _DATA_LAKE.sub("adl://", _unsigned(text))
    if azure := _AZURE.fullmatch(text):
        text = f"abfss://{azure[2]}@{azure[1]}{azure[3]}"
    url = _URL.fullmatch(text)
    scheme, rest = url.groups() if url else ("file", text)  # what has no scheme is a path
    platform = platform_of(scheme.lower())
    return _storage(platform, rest) if platform.storage else _server(platform, rest)


def without_secrets(platform: PlatformNaming, url: str) -> str:
    """For a storage URL. What stands before Azure's `@` is the container."""
    return _unsigned(url if platform.name == "abs" else _USER.sub(r"\1", url))


def segments(path: str) -> tuple[str, ...]:
    return tuple(filter(None, path.split("/")))


def _unsigned(text: str) -> str:
    """A signed URL has its secret in the query."""
    return text.partition("?")[0] if text.lower().startswith(("http://", "https://")) else text


def _storage(platform: PlatformNaming, rest: str) -> Namespace:
    rest = without_secrets(platform, rest)
    authority, _, path = rest[2:].partition("/") if rest.startswith("//") else ("", "", rest)
    user, _, host = authority.rpartition("@")
    if platform.name == "abs":
        path = f"{user}/{path}"
    return Namespace(platform, _hosts(platform, host), segments(path))


def _server(platform: PlatformNaming, rest: str) -> Namespace:
    if described := _TNS.findall(rest):
        return Namespace(platform, _hosts(platform, ",".join(map(":".join, described))))
    location = re.split(r"[;?]|/\w+=|:\w+=", rest.removeprefix("//"), maxsplit=1)[0]
    authority, _, path = location.rpartition("@")[2].removeprefix("//").partition("/")
    if platform.qualify is shapes.in_instance and not path:  # Spanner's `project:instance`
        authority, path = authority.rsplit(":", 1) if ":" in authority else (authority, "")
    if platform.qualify:
        return Namespace(platform, _hosts(platform, authority), segments(path))
    named = _DATABASE.search(rest)
    database = named[1] if named else path.partition("/")[0]
    return Namespace(platform, _hosts(platform, authority), database=database or None)


def _hosts(platform: PlatformNaming, authority: str) -> frozenset[str]:
    hosts = set()
    for endpoint in filter(None, map(_ENDPOINT.match, authority.lower().replace(" ", "").split(","))):
        host, port = platform.host(endpoint[1]), endpoint[2]
        hosts.add(f"{host}:{port}" if platform.port and port not in (None, str(platform.port)) else host)
    return frozenset(hosts - {""})
