"""The one table of DataHub's platforms: what else each is called, and how its connector names datasets."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from streamheal.names.places import PATH_PLATFORMS


class PlatformKind(Enum):
    """What the datasets of a platform are."""

    TABLES = auto()
    TOPICS = auto()
    BI = auto()
    MODELS = auto()
    DRIVER = auto()
    """What a tool reports when it cannot tell the database behind a connection."""


class KnownPlatform(NamedTuple):
    """One row of the table."""

    name: str
    other_names: str = ""
    """What tools and people also call it, in lower case and without punctuation, separated by spaces."""
    parts: int | None = None
    """How many parts its connector gives a table's name, without a platform instance."""
    family: str = ""
    """Platforms of one family share a protocol or a metastore, so a client may report any of them."""
    default_schema: str | None = None
    implied_catalog: str | None = None
    """A catalog that the platform itself reports, and that DataHub's names leave out."""
    lower_cased: bool = False
    """Whether its connector puts names in lower case unless it is told not to."""
    kind: PlatformKind = PlatformKind.TABLES
    has_global_names: bool = False
    """Whether no two systems can have a database of the same name."""


METASTORE = "metastore"

_BI_TOOLS = (
    "looker tableau powerbi superset preset metabase mode redash sigma qlik-sense grafana hex quicksight"
)

PLATFORMS = (
    KnownPlatform("postgres", "postgresql pgsql", 3, "postgres", default_schema="public"),
    KnownPlatform("mssql", "sqlserver microsoftsqlserver tsql", 3, "mssql", default_schema="dbo"),
    KnownPlatform("redshift", "awsredshift amazonredshift", 3, default_schema="public"),
    KnownPlatform("snowflake", parts=3, lower_cased=True),
    KnownPlatform("bigquery", "bigqueryv2 googlebigquery", 3, has_global_names=True),
    KnownPlatform("db2", parts=3),
    KnownPlatform("mysql", parts=2, family="mysql", implied_catalog="def"),
    KnownPlatform("mariadb", parts=2, family="mysql", implied_catalog="def"),
    KnownPlatform("oracle", "oracledb", 2),
    KnownPlatform("clickhouse", "clickhousedb", 2),
    KnownPlatform("hana", "saphana", 2),
    KnownPlatform("mongodb", "mongo", 2),
    *(KnownPlatform(name, parts=2) for name in ("teradata", "vertica", "cassandra")),
    KnownPlatform("glue", "awsglue", 2, METASTORE, implied_catalog="awsdatacatalog"),
    KnownPlatform("hive", "hive2 hivemetastore", 2, METASTORE),
    KnownPlatform("athena", "awsathena", 2, METASTORE, implied_catalog="awsdatacatalog"),
    KnownPlatform("databricks", "unitycatalog", 3, METASTORE),
    *(KnownPlatform(name, parts=3, family=METASTORE) for name in ("trino", "presto")),
    *(KnownPlatform(name, family=METASTORE) for name in ("presto-on-hive", "starburst", "impala", "spark")),
    *(KnownPlatform(name, family=METASTORE) for name in ("spark-sql", "iceberg", "delta-lake", "hudi")),
    *(KnownPlatform(name, family="mysql") for name in ("tidb", "aurora-mysql")),
    *(KnownPlatform(name, family="postgres") for name in ("aurora-postgres", "timescaledb")),
    *(KnownPlatform(name, family="postgres") for name in ("greenplum", "cockroachdb")),
    *(KnownPlatform(name, family="mssql") for name in ("azure-sql", "synapse")),
    *(KnownPlatform(name, family="elasticsearch") for name in ("elasticsearch", "opensearch")),
    KnownPlatform("s3", "s3a s3n"),
    KnownPlatform("gcs", "gs"),
    KnownPlatform("abs", "abfs abfss wasb wasbs adls"),
    *(KnownPlatform(name, kind=PlatformKind.TOPICS) for name in ("kafka", "pulsar", "kinesis", "pubsub")),
    *(KnownPlatform(name, kind=PlatformKind.BI) for name in _BI_TOOLS.split()),
    KnownPlatform("dbt", kind=PlatformKind.MODELS),
    *(KnownPlatform(name, kind=PlatformKind.DRIVER) for name in ("jdbc", "odbc", "sqlalchemy")),
)

BI_TOOLS = frozenset(each.name for each in PLATFORMS if each.kind is PlatformKind.BI)
NAME_PARTS = {each.name: each.parts for each in PLATFORMS if each.parts}

_WITH_CAPITALS = {name.lower(): name for name in (*PATH_PLATFORMS, "OpenApi")}


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


BY_ANY_NAME = {name: each for each in PLATFORMS for name in (_squeezed(each.name), *each.other_names.split())}


@lru_cache(1000)
def known_platform(name: str) -> KnownPlatform:
    """The row for any spelling of a platform. A platform that the table lacks gets a row with no facts."""
    return BY_ANY_NAME.get(_squeezed(name)) or KnownPlatform(spellings(name)[0])


def spellings(platform: str) -> tuple[str, ...]:
    """As DataHub's own platforms are spelled, then as it was typed, since a custom one may have capitals."""
    return tuple(dict.fromkeys((_WITH_CAPITALS.get(platform.lower(), platform.lower()), platform)))


def are_one_product(one: str, other: str) -> bool:
    """Whether both are names of the same product, as `postgresql` and `postgres` are."""
    return _squeezed(known_platform(one).name) == _squeezed(known_platform(other).name)


def may_be_one_system(written: str, real: str) -> bool:
    """Whether a tool may report a table of the platform `real` under the platform `written`."""
    one, other = known_platform(written), known_platform(real)
    if one.kind is PlatformKind.DRIVER:
        return other.parts is not None
    return are_one_product(written, real) or bool(one.family and one.family == other.family)


def is_full_name(platform: str, parts: int) -> bool:
    """Whether so many parts name a table of this platform, so that anything before them is an instance."""
    return platform in NAME_PARTS and parts >= NAME_PARTS[platform]


def holds_tables(platform: str) -> bool:
    """False for topics, dbt nodes and BI datasets: they are often named after a table, and never are one."""
    return known_platform(platform).kind in (PlatformKind.TABLES, PlatformKind.DRIVER)


def rank_of_platform(platform: str) -> tuple[int, str]:
    """Sorts platforms as the table lists them, where a metastore comes before the engines that read it."""
    known = known_platform(platform)
    return PLATFORMS.index(known) if known in PLATFORMS else len(PLATFORMS), platform
