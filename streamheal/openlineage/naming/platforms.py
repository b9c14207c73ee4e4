"""How OpenLineage's namespaces and names are read for each of DataHub's platforms."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from streamheal.names.platforms import known_platform
from streamheal.openlineage.naming import shapes
from streamheal.openlineage.naming.shapes import Shape


@dataclass(frozen=True, slots=True)
class PlatformNaming:
    """A DataHub platform, with the URL schemes that mean it and the way that it names datasets."""

    name: str
    schemes: tuple[str, ...] = ()
    shape: Shape = shapes.verbatim
    port: int | None = None
    """What a namespace with no port means. None where the port tells nothing."""
    host: Callable[[str], str] = str
    """Reduces the spellings of one host or account, in lower case, to one."""
    project: Callable[[str], str] | None = None
    """Set where it is the dataset's name that says which source it belongs to."""
    storage: bool = False
    """Whether namespace and name together are a path."""
    in_account: bool = False
    """For storage: whether its host is an account, which DataHub's names leave out."""
    qualify: Callable[[str, tuple[str, ...], str], str] | None = None
    """Set where the namespace holds a part of the name. It takes the host, the path and the name."""

    @property
    def default_schema(self) -> str | None:
        """Set where a name of two parts may be `db.table` as well as `schema.table`."""
        return known_platform(self.name).default_schema

    @property
    def is_qualified(self) -> bool:
        """Whether the dots in a name part a table from its schema and database."""
        return not self.storage and self.shape not in (shapes.verbatim, shapes.pubsub)


def _snowflake_account(host: str) -> str:
    account = re.sub(r"(\.aws)?(\.privatelink)?(\.snowflakecomputing\.(com|cn))?\Z", "", host, count=1)
    return account.replace("_", "-")


def _redshift_cluster(host: str) -> str:
    endpoint = re.fullmatch(
        r"([^.]+)\.(?:[^.]+\.)?([^.]+)\.redshift(-serverless)?\.amazonaws\.com(\.cn)?", host
    )
    return f"{endpoint[1]}.{endpoint[2]}" if endpoint else host


def _athena_region(host: str) -> str:
    return host.removeprefix("athena.").removeprefix("awsregion=").removesuffix(".amazonaws.com")


def _storage_account(host: str) -> str:
    return host.partition(".")[0]


PLATFORMS = (
    PlatformNaming("snowflake", ("snowflake",), shapes.snowflake, host=_snowflake_account),
    PlatformNaming("bigquery", ("bigquery",), shapes.bigquery, project=shapes.bigquery_project),
    PlatformNaming("redshift", ("redshift",), shapes.three_parts, 5439, _redshift_cluster),
    PlatformNaming("databricks", ("unitycatalog", "unity-catalog", "databricks"), shapes.three_parts),
    PlatformNaming("trino", ("trino",), shapes.three_parts, 8080),
    PlatformNaming("presto", ("presto",), shapes.three_parts, 8080),
    PlatformNaming("postgres", ("postgres", "postgresql"), shapes.three_parts, 5432),
    PlatformNaming("mssql", ("mssql", "sqlserver"), shapes.three_parts, 1433),
    PlatformNaming("db2", ("db2",), shapes.three_parts, 50000),
    PlatformNaming("oracle", ("oracle",), shapes.oracle, 1521),
    PlatformNaming("mysql", ("mysql",), shapes.two_parts, 3306),
    PlatformNaming("mariadb", ("mariadb",), shapes.two_parts, 3306),
    PlatformNaming("clickhouse", ("clickhouse", "ch"), shapes.two_parts, 8123),
    PlatformNaming("teradata", ("teradata",), shapes.two_parts, 1025),
    PlatformNaming("hana", ("hana", "sap", "saphana"), shapes.two_parts, 30015),
    PlatformNaming("cassandra", ("cassandra",), shapes.two_parts, 9042),
    PlatformNaming("mongodb", ("mongodb",), shapes.two_parts, 27017),
    PlatformNaming("hive", ("hive", "hive2", "thrift"), shapes.without_catalog, 9083),
    PlatformNaming("athena", ("awsathena", "athena"), shapes.without_catalog, host=_athena_region),
    PlatformNaming("glue", ("arn:aws:glue", "aws:glue", "glue"), shapes.without_catalog),
    PlatformNaming("iceberg", ("iceberg",), shapes.nested),
    PlatformNaming("kafka", ("kafka",), port=9092),
    PlatformNaming("pubsub", ("pubsub",), shapes.pubsub, project=shapes.pubsub_project),
    PlatformNaming("bigtable", ("bigtable",), qualify=shapes.in_instance),
    PlatformNaming("spanner", ("spanner",), qualify=shapes.in_instance),
    PlatformNaming("azurecosmos", ("azurecosmos",), qualify=shapes.cosmos),
    PlatformNaming("azurekusto", ("azurekusto",), qualify=shapes.below_path),
    *(
        PlatformNaming(name, (name,), qualify=shapes.below_path)
        for name in ("box", "filenet", "mssharepoint")
    ),
    PlatformNaming("s3", ("s3", "s3a", "s3n"), storage=True),
    PlatformNaming("gcs", ("gs", "gcs"), storage=True),
    PlatformNaming(
        "abs", ("abfss", "abfs", "wasbs", "wasb"), host=_storage_account, storage=True, in_account=True
    ),
    PlatformNaming("adlsGen1", ("adl",), host=_storage_account, storage=True, in_account=True),
    PlatformNaming("hdfs", ("hdfs",), port=8020, storage=True),
    PlatformNaming("dbfs", ("dbfs",), shapes.local_path, storage=True),
    PlatformNaming("file", ("file",), shapes.local_path, storage=True),
    PlatformNaming("http", ("http",), port=80, storage=True),
    PlatformNaming("https", ("https",), port=443, storage=True),
)

SERVER = PlatformNaming("server", port=-1)
"""Stands in where a namespace is a bare host, whose platform only a source can tell. Every port counts."""

_BY_NAME = {name.lower(): platform for platform in PLATFORMS for name in (platform.name, *platform.schemes)}


def platform_of(scheme: str) -> PlatformNaming:
    """By scheme or by DataHub's name. Any other scheme is taken for a platform whose names need no change."""
    return _BY_NAME.get(scheme.lower()) or PlatformNaming(scheme)
