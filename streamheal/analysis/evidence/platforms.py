"""What is known of platforms: which names stand for one system, and how each names its tables."""

import re

_SPELLINGS = (
    ("postgres", "postgresql", "pgsql"),
    ("mssql", "sqlserver", "microsoftsqlserver", "tsql"),
    ("bigquery", "bigqueryv2", "googlebigquery"),
    ("databricks", "unitycatalog"),
    ("redshift", "awsredshift", "amazonredshift"),
    ("athena", "awsathena"),
    ("glue", "awsglue"),
    ("hive", "hive2", "hivemetastore"),
    ("hana", "saphana"),
    ("mongodb", "mongo"),
    ("clickhouse", "clickhousedb"),
    ("oracle", "oracledb"),
    ("s3", "s3a", "s3n"),
    ("gcs", "gs"),
    ("abs", "abfs", "abfss", "wasb", "wasbs", "adls", "adlsgen2"),
)
_USUAL = {name: names[0] for names in _SPELLINGS for name in names}

# A client that speaks one of these protocols, or reads one metastore, may report any of the row.
_ONE_SYSTEM = (
    {"mysql", "mariadb", "tidb", "auroramysql"},
    {"postgres", "aurorapostgres", "timescaledb", "greenplum", "cockroachdb"},
    {"mssql", "azuresql", "synapse"},
    {"elasticsearch", "opensearch"},
    {"hive", "glue", "athena", "trino", "presto", "prestoonhive", "starburst", "impala"}
    | {"spark", "sparksql", "databricks", "iceberg", "deltalake", "hudi"},
)

BI_TOOLS = frozenset(
    {"looker", "tableau", "powerbi", "superset", "preset", "metabase", "mode", "redash", "sigma"}
    | {"qlik-sense", "grafana", "hex", "quicksight"}
)
_WITH_TOPICS = frozenset({"kafka", "pulsar", "kinesis", "pubsub"})
_NAMED_AFTER_TABLES = BI_TOOLS | _WITH_TOPICS | {"dbt"}
_DRIVERS = frozenset({"jdbc", "odbc", "sqlalchemy"})
"""What a tool reports when it cannot tell the database behind a connection."""

DEPTH = {
    **dict.fromkeys(("postgres", "snowflake", "redshift", "bigquery", "mssql", "databricks"), 3),
    **dict.fromkeys(("trino", "presto", "db2"), 3),
    **dict.fromkeys(("mysql", "mariadb", "hive", "glue", "athena", "clickhouse", "teradata"), 2),
    **dict.fromkeys(("oracle", "vertica", "hana", "mongodb", "cassandra"), 2),
}
"""The parts of a table's name, without a platform instance, as each connector writes it by default."""


def _usual(platform: str) -> str:
    squeezed = re.sub(r"[\W_]", "", platform.lower())
    return _USUAL.get(squeezed, squeezed)


def are_spellings(one: str, other: str) -> bool:
    """Whether both are names of the same product, as `postgresql` and `postgres` are."""
    return _usual(one) == _usual(other)


def may_be_one_system(one: str, other: str) -> bool:
    """Whether a table of `other` can also go by the platform `one`."""
    both = {_usual(one), _usual(other)}
    if _usual(one) in _DRIVERS:
        return _usual(other) in DEPTH
    return len(both) == 1 or any(both <= names for names in _ONE_SYSTEM)


def is_another_system(word: str, platform: str) -> bool:
    """Whether a word in a name is that of a database product which cannot hold the tables of `platform`."""
    return _usual(word) in DEPTH and not may_be_one_system(word, platform)


def is_full_name(platform: str, parts: int) -> bool:
    """Whether so many parts name a table of this platform, so that all before them is an instance."""
    return platform in DEPTH and parts >= DEPTH[platform]


def has_topics(platform: str) -> bool:
    return platform in _WITH_TOPICS


def is_named_after_tables(platform: str) -> bool:
    """A topic, a dbt node or a BI dataset often has the name of a table, and is never that table."""
    return platform in _NAMED_AFTER_TABLES
