"""Finds the configured source that a dataset belongs to."""

import re
from typing import NamedTuple

from streamheal.openlineage.naming.identities import Identity
from streamheal.openlineage.naming.namespaces import Namespace, parse_namespace
from streamheal.openlineage.naming.platforms import SERVER, PlatformNaming, platform_of
from streamheal.openlineage.naming.shapes import parts
from streamheal.settings.openlineage import OpenLineageSettings, Source

_PORT = re.compile(r":(\d+)(?=[,/;?]|\Z)")


class SourceLocation(NamedTuple):
    """Where DataHub keeps a source's datasets."""

    platform: PlatformNaming
    instance: str | None
    env: str
    database: str | None = None


class _ParsedSource(NamedTuple):
    """One entry of `openlineage.sources`, with its namespace parsed."""

    home: SourceLocation
    readings: tuple[Namespace, ...]
    """What its namespace may mean: one with no scheme may be a name or a host."""
    ports: frozenset[str]


class SourceIndex:
    """Picks the entries of `openlineage.sources` that a dataset's namespace matches."""

    def __init__(self, settings: OpenLineageSettings) -> None:
        self._env = settings.env
        self._sources = [_read(source, settings.env) for source in settings.sources]
        self._platforms = {source.home.platform for source in self._sources}

    def homes(self, identity: Identity) -> list[SourceLocation]:
        """Those of the sources that match it most closely. Empty if its namespace is refused."""
        ranked = [(rank, source.home) for source in self._sources if (rank := _rank(source, identity))]
        if not ranked:
            needs_source = identity.platform is SERVER or identity.platform in self._platforms
            return [] if needs_source else [SourceLocation(identity.platform, None, self._env)]
        best = max(rank for rank, _ in ranked)
        return [home for rank, home in ranked if rank == best]


def _read(source: Source, env: str) -> _ParsedSource:
    platform = platform_of(source.platform)
    text = source.namespace.strip() or platform.name
    first = parse_namespace(text)
    readings = [first]
    if "://" not in text and first.platform != platform and not first.platform.schemes:
        readings.append(parse_namespace(f"{platform.name}://{text}"))
    database = source.database or (readings[-1].project if platform.project else readings[-1].database)
    if platform.project and database and not readings[-1].hosts:
        readings = [Namespace(platform, frozenset({database.lower()}))]
    home = SourceLocation(platform, source.platform_instance, source.env or env, database)
    return _ParsedSource(home, tuple(readings), frozenset(_PORT.findall(text)))


def _rank(source: _ParsedSource, identity: Identity) -> tuple[int, ...] | None:
    """Higher for a closer match, and None for none."""
    home = source.home
    is_own = home.platform == identity.platform
    # A source may claim another platform's server, as MariaDB does mysql://. A folder or a metastore that
    # holds its tables also holds things that are not its own.
    is_iceberg = "iceberg" in (home.platform.name, identity.platform.name)
    if not is_own and (is_iceberg or identity.namespaces[0].platform.storage):
        return None
    depths = [_depth(reading, identity) for reading in source.readings]
    if identity.platform is SERVER and _is_at(source, identity.namespaces[0].hosts):
        depths.append(2)
    if is_own and identity.platform.project and home.database and not identity.namespaces[0].hosts:
        depths.append(1)  # the name lacks its project, which the source fills in
    depth = max((each for each in depths if each is not None), default=None)
    if depth is None:
        return None
    named = {name.lower() for name in (identity.database, parts(identity.name)[0]) if name}
    return depth, is_own, 1 if home.database is None else 2 * (home.database.lower() in named)


def _is_at(source: _ParsedSource, hosts: frozenset[str]) -> bool:
    """Whether the source's server is one of these, which an event gave without a scheme."""
    reading, bare = source.readings[-1], ",".join(hosts)
    ports = set(_PORT.findall(bare))
    if reading.platform.storage or (ports and source.ports and ports.isdisjoint(source.ports)):
        return False
    return bool(reading.hosts & parse_namespace(f"{reading.platform.name}://{bare}").hosts)


def _depth(reading: Namespace, identity: Identity) -> int | None:
    """How much of the dataset's namespace the source names. None if they disagree."""
    if reading.platform == identity.platform and not reading.hosts and not reading.path:
        return 0
    if not all(
        where.platform == reading.platform and (not reading.hosts or reading.hosts & where.hosts)
        for where in identity.namespaces
    ):
        return None
    is_catalog = identity.platform.name == "iceberg" and reading.platform.name in ("http", "https")
    length = None if is_catalog and reading.path else len(reading.path)
    if all(where.path[:length] == reading.path for where in identity.namespaces):
        return 2 + len(reading.path)
    return 1 if identity.platform.name == "abs" else None  # another container of the same account
