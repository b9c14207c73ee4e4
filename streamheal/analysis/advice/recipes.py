"""The options with which each of DataHub's connectors names the tables that its lineage refers to.

An option is listed only for the cases in which the connector's code obeys it. tests/analysis/test_advice.py
applies each one to the real connector.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from streamheal.analysis.advice.differences import LOWER, Comparison, NamePart
from streamheal.names.platforms import NAME_PARTS

PLATFORM, ENV, CASE = NamePart.PLATFORM, NamePart.ENV, NamePart.CASE
INSTANCE, DATABASE, SCHEMA, PREFIX = NamePart.INSTANCE, NamePart.DATABASE, NamePart.SCHEMA, NamePart.PREFIX


class Reach(Enum):
    """Which of a recipe's references an option changes."""

    RECIPE = auto()
    PLATFORM = auto()
    """All references to one platform."""
    SAME_VALUE = auto()
    """The references to one platform that have the same wrong value, or lack the same part."""
    CONNECTION = auto()
    """Those of one connection. References to different databases are taken for different connections."""


@dataclass(frozen=True)
class RecipeOption:
    """One option of a recipe, which sets one part of the names that the recipe refers to."""

    part: NamePart
    key: str
    """Its path in the recipe. `<...>` is a key that the user knows, and `{...}` one that the names tell."""
    reach: Reach
    applies: Callable[[Comparison], bool] = lambda names: True
    values: dict[str, str] | None = None
    """The option's own word for each value, where that is not what the URN has. Others are not accepted."""
    constant: str = ""
    """What to set, where that does not depend on the names."""
    renames: str = ""
    """Those of the recipe's own entities that get new URNs from it."""
    caveat: str = ""


@dataclass(frozen=True)
class Recipe:
    """What is known of one connector. The options of one part are in order of preference."""

    options: list[RecipeOption] = field(default_factory=list)
    output_options: list[RecipeOption] | None = None
    """The options for the tables that it writes, where those have options of their own."""
    own_platform: str = ""
    """The platform of the datasets that it describes itself. No option here names references to those."""
    where: str = "in this recipe"
    entries_reset_env: bool = False
    """Whether a connection's entry has `env: PROD` unless it says otherwise, whatever the recipe's is."""
    spans_flows: bool = False
    """Whether one recipe writes many flows, each of which counts as a writer if it has no pipelineName."""


def _has_schemas(names: Comparison) -> bool:
    return NAME_PARTS.get(names[PLATFORM].real) == 3


def _was_written(part: NamePart) -> Callable[[Comparison], bool]:
    return lambda names: _has_schemas(names) and bool(names[part].written and names[part].real)


def _is_missing(part: NamePart) -> Callable[[Comparison], bool]:
    return lambda names: _has_schemas(names) and not names[part].written


def _is_needed(part: NamePart) -> Callable[[Comparison], bool]:
    return lambda names: _has_schemas(names) and bool(names[part].real)


def _is_extra_database(names: Comparison) -> bool:
    """dbt's adapters for these platforms have a database, which their own connectors leave out."""
    has_database = names[PLATFORM].written in ("athena", "glue", "hana", "oracle", "vertica")
    return has_database and not names[PREFIX].real and "." not in names[PREFIX].written


def _is_extra_instance(names: Comparison) -> bool:
    """dbt's adapters for these platforms have no database, so an extra part can only be an instance."""
    has_none = names[PLATFORM].written in ("clickhouse", "hive", "mariadb", "mysql", "teradata")
    return has_none and not names[PREFIX].real


def _lower_casing(
    key: str, reach: Reach, *, renames: str = "", applies: Callable[[Comparison], bool] = lambda names: True
) -> RecipeOption:
    """Such an option helps only if one of the two names is all in lower case."""
    return RecipeOption(
        CASE, key, reach, lambda names: LOWER in names[CASE] and applies(names), renames=renames
    )


def _default(part: NamePart, key: str, reach: Reach = Reach.SAME_VALUE) -> RecipeOption:
    """An option that fills in what a query leaves out."""
    return RecipeOption(part, key, reach, _is_needed(part), caveat=f"SQL that names the {part} keeps its own")


def _connection(entry: str, *, env: str = "env", platform: bool = False) -> list[RecipeOption]:
    """The options that most connectors have for each connection."""
    keys = {INSTANCE: "platform_instance", ENV: env, **({PLATFORM: "platform"} if platform else {})}
    return [RecipeOption(part, f"{entry}.{key}", Reach.CONNECTION) for part, key in keys.items()]


def _recipe_env(renames: str) -> RecipeOption:
    return RecipeOption(ENV, "env", Reach.RECIPE, renames=renames)


_DBT_NODES = "dbt's own models and sources"
_DBT_CLOUD = [
    RecipeOption(PLATFORM, "target_platform", Reach.RECIPE),
    RecipeOption(INSTANCE, "target_platform_instance", Reach.RECIPE),
    RecipeOption(PREFIX, "target_platform_instance", Reach.RECIPE, _is_extra_instance),
    _recipe_env(_DBT_NODES),
    _lower_casing("convert_urns_to_lowercase", Reach.RECIPE, renames=_DBT_NODES),
]
_DBT_CORE = [
    *_DBT_CLOUD,
    RecipeOption(
        DATABASE,
        "include_database_name",
        Reach.RECIPE,
        _is_missing(DATABASE),
        constant="true",
        renames=_DBT_NODES,
    ),
    RecipeOption(
        PREFIX,
        "include_database_name",
        Reach.RECIPE,
        _is_extra_database,
        constant="false",
        renames=_DBT_NODES,
        caveat="only dbt Core obeys it",
    ),
]

_LOOKML_ENTRY = "connection_to_platform_map.<connection>"
_LOOKML = [
    *_connection(_LOOKML_ENTRY, env="platform_env"),
    # LookML gives a name three parts on every platform but these four.
    RecipeOption(
        PLATFORM,
        f"{_LOOKML_ENTRY}.platform",
        Reach.CONNECTION,
        lambda names: _has_schemas(names) or names[PLATFORM].real in ("athena", "glue", "hive", "mysql"),
    ),
    _default(DATABASE, f"{_LOOKML_ENTRY}.default_db", Reach.CONNECTION),
    _default(SCHEMA, f"{_LOOKML_ENTRY}.default_schema", Reach.CONNECTION),
]

_TABLEAU = [
    RecipeOption(PLATFORM, "lineage_overrides.platform_override_map.{written_platform}", Reach.PLATFORM),
    # Tableau looks the instance up before it overrides the platform.
    RecipeOption(INSTANCE, "platform_instance_map.{written_platform}", Reach.PLATFORM),
    RecipeOption(INSTANCE, "database_id_to_platform_instance_map.<database id>", Reach.CONNECTION),
    _recipe_env("Tableau's own data sources"),
    RecipeOption(
        DATABASE,
        "lineage_overrides.database_override_map.<its name in Tableau>",
        Reach.SAME_VALUE,
        _was_written(DATABASE),
    ),
    RecipeOption(SCHEMA, "default_schema_map.<database>", Reach.CONNECTION, _is_missing(SCHEMA)),
]

_METABASE = [
    RecipeOption(PLATFORM, "engine_platform_map.<engine>", Reach.PLATFORM),
    RecipeOption(INSTANCE, "platform_instance_map.{real_platform}", Reach.PLATFORM),
    RecipeOption(INSTANCE, "database_id_to_instance_map.<database id>", Reach.CONNECTION),
    _recipe_env("Metabase's own models"),
    RecipeOption(DATABASE, "database_alias_map.{real_platform}", Reach.PLATFORM, _is_needed(DATABASE)),
    _lower_casing("convert_lineage_urns_to_lowercase", Reach.RECIPE),
]

_SIGMA_ENTRY = "connection_to_platform_map.<connection id>"
_SIGMA = [
    *_connection(_SIGMA_ENTRY),
    RecipeOption(DATABASE, f"{_SIGMA_ENTRY}.default_database", Reach.CONNECTION, _is_missing(DATABASE)),
    # Sigma lowers only Snowflake's names on all of its routes.
    _lower_casing(
        f"{_SIGMA_ENTRY}.convert_urns_to_lowercase",
        Reach.CONNECTION,
        applies=lambda names: names[PLATFORM].real == "snowflake",
    ),
]

_GRAFANA_ENTRY = "connection_to_platform_map.<data source>"
_GRAFANA = [
    *_connection(_GRAFANA_ENTRY, platform=True),
    _default(DATABASE, f"{_GRAFANA_ENTRY}.database", Reach.CONNECTION),
    _default(SCHEMA, f"{_GRAFANA_ENTRY}.database_schema", Reach.CONNECTION),
]

_TRINO_ENTRY = "catalog_to_connector_details.<catalog>"
_TRINO_CONNECTORS = {
    **{name: name for name in ("bigquery", "clickhouse", "glue", "hive", "iceberg", "mysql", "oracle")},
    "redshift": "redshift",
    "postgres": "postgresql",
    "snowflake": "snowflake_jdbc",
}
"""The connector drops the lineage of a catalog whose `connector_platform` is not one of Trino's names."""
_TRINO = [
    *_connection(_TRINO_ENTRY),
    RecipeOption(PLATFORM, f"{_TRINO_ENTRY}.connector_platform", Reach.CONNECTION, values=_TRINO_CONNECTORS),
    RecipeOption(DATABASE, f"{_TRINO_ENTRY}.connector_database", Reach.CONNECTION, _is_needed(DATABASE)),
]


def _superset(tool: str) -> Recipe:
    alias = RecipeOption(
        DATABASE, f"database_alias.<its name in {tool}>", Reach.SAME_VALUE, _was_written(DATABASE)
    )
    return Recipe([_recipe_env(f"{tool}'s own datasets"), alias], own_platform=tool.lower())


def _fivetran(entry: str) -> list[RecipeOption]:
    return [
        *_connection(entry, platform=True),
        RecipeOption(DATABASE, f"{entry}.database", Reach.CONNECTION, _is_needed(DATABASE)),
    ]


def _airbyte(entry: str) -> list[RecipeOption]:
    return [
        *_connection(entry, platform=True),
        _lower_casing(f"{entry}.convert_urns_to_lowercase", Reach.CONNECTION),
    ]


_AIRBYTE_SOURCE = "sources_to_platform_instance.<source id>"

RECIPES = {
    "dbt": Recipe(_DBT_CORE, own_platform="dbt"),
    "dbt-cloud": Recipe(_DBT_CLOUD, own_platform="dbt"),
    "sql-queries": Recipe(
        [
            RecipeOption(PLATFORM, "platform", Reach.RECIPE),
            RecipeOption(INSTANCE, "platform_instance", Reach.RECIPE),
            RecipeOption(ENV, "env", Reach.RECIPE),
            _default(DATABASE, "default_db"),
            _default(SCHEMA, "default_schema"),
        ]
    ),
    "lookml": Recipe(_LOOKML, own_platform="looker"),
    "looker": Recipe(_LOOKML, own_platform="looker", where="in the LookML recipe"),
    "tableau": Recipe(_TABLEAU, own_platform="tableau"),
    "powerbi": Recipe(
        [
            *_connection("server_to_platform_instance.<server>"),
            _lower_casing("convert_lineage_urns_to_lowercase", Reach.RECIPE),
        ],
        own_platform="powerbi",
        entries_reset_env=True,
    ),
    "metabase": Recipe(_METABASE, own_platform="metabase"),
    "superset": _superset("Superset"),
    "preset": _superset("Preset"),
    "sigma": Recipe(_SIGMA, own_platform="sigma", entries_reset_env=True),
    "grafana": Recipe(_GRAFANA, own_platform="grafana"),
    "qlik-sense": Recipe(
        _connection("data_connection_to_platform_instance.<connection>"),
        own_platform="qlik-sense",
        entries_reset_env=True,
    ),
    "kafka-connect": Recipe(
        [
            RecipeOption(INSTANCE, "platform_instance_map.{real_platform}", Reach.PLATFORM),
            _recipe_env("Kafka Connect's own flows and tasks"),
            _lower_casing("convert_lineage_urns_to_lowercase", Reach.RECIPE),
        ],
        spans_flows=True,
    ),
    "fivetran": Recipe(
        _fivetran("sources_to_platform_instance.<connector id>"),
        _fivetran("destination_to_platform_instance.<destination id>"),
    ),
    "airbyte": Recipe(
        [
            *_airbyte(_AIRBYTE_SOURCE),
            RecipeOption(SCHEMA, f"{_AIRBYTE_SOURCE}.default_schema", Reach.CONNECTION, _is_missing(SCHEMA)),
        ],
        _airbyte("destinations_to_platform_instance.<destination id>"),
    ),
    "trino": Recipe(_TRINO, own_platform="trino"),
    "hive": Recipe([RecipeOption(INSTANCE, "storage_platform_instance", Reach.RECIPE)], own_platform="hive"),
}
"""By the type of the source."""

WAREHOUSE_CONNECTORS = frozenset(
    {*NAME_PARTS, "unity-catalog", "hive-metastore", "delta-lake", "iceberg", "kafka", "s3", "gcs", "abs"}
)
"""They describe real tables, which their `env`, `platform_instance` and lower-casing would rename."""
