"""Decides what a dataset is: a file, or the table that its symlinks and catalog facet say it is."""

from typing import NamedTuple

from streamheal.openlineage.events import CatalogFacet, EventDataset
from streamheal.openlineage.naming.namespaces import Namespace, parse_namespace, segments, without_secrets
from streamheal.openlineage.naming.platforms import PlatformNaming, platform_of
from streamheal.openlineage.naming.shapes import parts

_NO_CATALOG = CatalogFacet()
_METASTORES = ("glue", "hive")


class Identity(NamedTuple):
    """What an event's dataset is: a table or a path, on one platform and server."""

    platform: PlatformNaming
    namespaces: tuple[Namespace, ...]
    """A source must match them all."""
    name: str
    database: str | None = None
    url: str | None = None
    """For storage: the whole path, with the event's own scheme, and free of credentials."""

    def __str__(self) -> str:
        """The same for every spelling, and free of credentials."""
        where = self.namespaces[0]
        if self.url:
            return str(where)
        if self.platform.qualify:  # its name holds the path already
            where = where._replace(path=())
        return "/".join(filter(None, (str(where), where.database, self.name)))


def identities(dataset: EventDataset) -> list[Identity]:
    """In the order in which they are tried. A table's path comes last."""
    primary = plain_identity(dataset.namespace, dataset.name)
    catalog = (dataset.facets and dataset.facets.catalog) or _NO_CATALOG
    tables = [(parse_namespace(link.namespace), link.name) for link in dataset.tables]
    if tables and (primary.platform.storage or not dataset.name):
        # A symlink to a catalog says more than one to the warehouse's folder.
        found = _table(*min(tables, key=lambda table: table[0].platform.storage), catalog)
        return [*found, primary] if dataset.name else found
    is_qualified = "/" not in dataset.name and len(parts(dataset.name)) == 3
    if primary.platform.name in _METASTORES or (_is(catalog.type, "unity") and primary.url and is_qualified):
        return _table(parse_namespace(dataset.namespace), dataset.name, catalog)
    if database := _database_above(dataset, primary):
        return [_on(parse_namespace(dataset.namespace)._replace(database=database), dataset.name)]
    return [primary]


def _database_above(dataset: EventDataset, identity: Identity) -> str | None:
    """The level of the hierarchy facet that stands just above the name, if the name lacks that level."""
    given, levels = parts(dataset.name.lower()), dataset.levels
    if not identity.platform.is_qualified or len(levels) <= len(given):
        return None
    if [level.lower() for level in levels[-len(given) :]] != given:
        return None
    return levels[-len(given) - 1]


def plain_identity(namespace: str, name: str) -> Identity:
    """By namespace and name alone."""
    where = parse_namespace(namespace)
    if not where.platform.storage:
        return _on(where, name)
    scheme, separator, _ = name.partition(":/")
    if separator and platform_of(scheme) is where.platform:  # some producers give the whole URL as the name
        return plain_identity(name, "")
    base = namespace.strip() if ":" in namespace else f"{where.platform.schemes[0]}://"
    base = without_secrets(where.platform, base)
    below = segments(name.partition("?")[0] if base.lower().startswith("http") else name)
    where = where._replace(path=where.path + below)
    host = () if where.platform.in_account else tuple(each.partition(":")[0] for each in sorted(where.hosts))
    url = "/".join((base.removesuffix("/"), *below))
    return Identity(where.platform, (where,), "/".join(host + where.path), url=url)


def _table(where: Namespace, name: str, catalog: CatalogFacet) -> list[Identity]:
    described = parse_namespace(catalog.metadata_uri) if catalog.metadata_uri else None
    databricks = platform_of("databricks")
    if where.platform is databricks or _is(catalog.type, "unity"):
        hosts = where.hosts if where.platform is databricks else frozenset()
        workspace = Namespace(databricks, hosts or (described.hosts if described else hosts))
        return [Identity(databricks, (workspace,), name, catalog.name)]
    if _is(catalog.framework, "iceberg"):
        catalogs: tuple[Namespace, ...] = (where,)
        if described and _is(catalog.type, "rest"):
            catalogs = (where, described) if where.platform.name in ("http", "https") else (described,)
        return [Identity(platform_of("iceberg"), catalogs, name)]
    if not where.platform.storage:
        return [_on(where, name)]
    # Spark names a table of its own metastore after the warehouse's folder.
    hive = Identity(platform_of("hive"), (where,), name)
    if where.platform.name != "dbfs":
        return [hive]
    return [Identity(databricks, (where,), name, "hive_metastore"), hive]


def _on(where: Namespace, name: str) -> Identity:
    if where.platform.project:
        named = where.platform.project(name)
        assumed = None if named else where.project
        project = Namespace(where.platform, frozenset({(assumed or named).lower()} - {""}))
        return Identity(where.platform, (project,), name, assumed)
    if where.platform.qualify and name.strip():
        name = where.platform.qualify(min(where.hosts, default=""), where.path, name)
    return Identity(where.platform, (where,), name, where.database)


def _is(given: str | None, expected: str) -> bool:
    return (given or "").lower() == expected
