"""What to change in a recipe, so that its names need no healing. The options are the connectors' own."""

from collections.abc import Iterator

from streamheal.analysis.matching.changes import split
from streamheal.analysis.matching.model import Correction
from streamheal.names import platforms
from streamheal.names.places import PATH_PLATFORMS


def _under(mapping: str, key: str, **options: str) -> dict[str, str]:
    return {what: f"{mapping}.<{key}>.{option}: {{value}}" for what, option in options.items()}


_PLAIN = {"instance": "platform_instance: {value}", "env": "env: {value}"}
_BY_PLATFORM = {"instance": "platform_instance_map.{platform}: {value}", "env": "env: {value}"}
_DETAIL = {"instance": "platform_instance", "env": "env"}
_LOWER = "convert_urns_to_lowercase: {value}"
_LOWER_LINEAGE = "convert_lineage_urns_to_lowercase: {value}"
_SQL_SOURCES = ("postgres", "mysql", "mssql", "oracle", "hive")
_SUPERSET = {"env": "env: {value}", "database": "database_alias.<its name in the tool>: {value}"}

OPTIONS: dict[str, dict[str, str]] = {
    "dbt": {
        "platform": "target_platform: {value}",
        "instance": "target_platform_instance: {value}",
        "env": "env: {value}",
        "has_database": "include_database_name: {value}",
        "lower": _LOWER,
    },
    "sql-queries": {
        **_PLAIN,
        "platform": "platform: {value}",
        "database": "default_db: {value}",
        "schema": "default_schema: {value}",
    },
    "datahub-lineage-file": {**_PLAIN, "platform": "platform: {value}"},
    "lookml": _under(
        "connection_to_platform_map",
        "connection",
        platform="platform",
        instance="platform_instance",
        env="platform_env",
        database="default_db",
        schema="default_schema",
    ),
    "tableau": {
        **_BY_PLATFORM,
        "platform": "lineage_overrides.platform_override_map.{from_platform}: {value}",
        "database": "lineage_overrides.database_override_map.<its name in the tool>: {value}",
        "schema": "default_schema_map.<database>: {value}",
    },
    "powerbi": {**_under("server_to_platform_instance", "server", **_DETAIL), "lower": _LOWER_LINEAGE},
    "metabase": {
        **_BY_PLATFORM,
        "platform": "engine_platform_map.<engine>: {value}",
        "database": "database_alias_map.{platform}: {value}",
        "schema": "default_schema: {value}",
        "lower": _LOWER_LINEAGE,
    },
    "superset": _SUPERSET,
    "preset": _SUPERSET,
    "sigma": _under(
        "connection_to_platform_map",
        "connection",
        **_DETAIL,
        database="default_database",
        schema="default_schema",
    ),
    "grafana": _under(
        "connection_to_platform_map", "data source", **_DETAIL, platform="platform", database="database"
    ),
    "qlik-sense": _under("data_connection_to_platform_instance", "connection", **_DETAIL),
    "kafka-connect": {**_BY_PLATFORM, "lower": _LOWER_LINEAGE},
    "fivetran": _under(
        "sources_to_platform_instance", "connector", **_DETAIL, platform="platform", database="database"
    ),
    "airbyte": _under(
        "sources_to_platform_instance", "source", **_DETAIL, platform="platform", schema="default_schema"
    ),
    "trino": _under(
        "catalog_to_connector_details",
        "catalog",
        **_DETAIL,
        platform="connector_platform",
        database="connector_database",
    ),
    **{source: {**_PLAIN, "lower": _LOWER} for source in _SQL_SOURCES},
}
"""By the type of a source, and by what is wrong, the option to set. `<...>` stands for a key of a map."""

_SAME_RECIPE = {"looker": "lookml", "dbt-cloud": "dbt"}
_WHERE = {
    "looker": "in the LookML recipe",
    "datahub-lineage-file": "on each entity of the lineage file",
    "fivetran": "in this recipe, or the same under `destination_to_platform_instance`",
    "airbyte": "in this recipe, or the same under `destinations_to_platform_instance`",
}
_WORDS = {
    "platform": "platform",
    "env": "environment",
    "instance": "platform instance",
    "database": "database",
    "schema": "schema",
    "prefix": "platform instance or database",
}


def fix_for(correction: Correction) -> str:
    """One sentence. Where the connector is not known to have an option, it says what the names lack."""
    change, connector = correction.change, correction.connector
    options = OPTIONS.get(_SAME_RECIPE.get(connector, connector), {})
    wrong = dict(_mistakes(correction))
    if "has_database" in options and change.adds and wrong.pop("database", "") != "":
        wrong["has_database"] = "true"
    elif "has_database" in options and change.drops and wrong.pop("prefix", None) is not None:
        wrong["has_database"] = "false"
    names = {"platform": change.to_platform, "from_platform": change.platform}
    settings, others = [], []
    for what, value in wrong.items():
        if what in options and value:
            settings.append(f"`{options[what].format(value=value, **names)}`")
        else:
            others.append(f"write the {_WORDS[what]} `{value}`" if value else f"leave out the {_WORDS[what]}")
    if change.suffix:
        others.append(f"name each table without `{change.suffix}`")
    steps = [f"set {' and '.join(settings)} {_WHERE.get(connector, 'in this recipe')}"] if settings else []
    if others:
        where = (
            "in the inlets, outlets and connections of these tasks"
            if connector == "airflow"
            else "in its URNs"
        )
        steps.append(f"{' and '.join(others)} {where}")
    return ", and ".join(steps)


def fix_for_spelling(connector: str, rule: str, name: str, real: str) -> str:
    """The same for a name that a built-in rule heals. `name` and `real` are the two datasets' names."""
    if rule not in ("case", "twins"):
        return "name each table as the connector of its platform does"
    option = OPTIONS.get(_SAME_RECIPE.get(connector, connector), {}).get("lower")
    if option and real.islower():
        return f"set `{option.format(value='true')}` in this recipe"
    if option and name.islower() and connector not in _SQL_SOURCES:  # their SQL parser lowers names anyway
        return f"set `{option.format(value='false')}` in this recipe"
    if name.islower():
        return f"it writes lower case, so set `{_LOWER.format(value='true')}` in the recipe of these tables"
    return "write each name in the case that the catalog has"


def _mistakes(correction: Correction) -> Iterator[tuple[str, str]]:
    """What is wrong, each with its right value, which is empty for a part that should not be there."""
    change = correction.change
    if change.platform != change.to_platform:
        yield "platform", change.to_platform
    if change.env != change.to_env:
        yield "env", change.to_env
    kept = len(min(correction.schemas))
    old, new = (split(f"{head}_")[0] for head in (correction.head, correction.to_head))
    right = _roles(change.to_platform, new, kept)
    written = {part.lower() for part in old}
    wrong = {role: part for role, part in right.items() if part.lower() not in written}
    yield from ((role, part[:-1]) for role, part in wrong.items())
    if change.drops:
        is_inner = change.to_head[:1] == change.head[:1]
        is_full_name = platforms.NAME_PARTS.get(change.to_platform) == 3
        yield "schema" if is_inner else "instance" if is_full_name else "prefix", ""


def _roles(platform: str, head: tuple[str, ...], kept: int) -> dict[str, str]:
    """What each leading part of a real name is, counted from the table. All before the database is one."""
    depth = platforms.NAME_PARTS.get(platform)
    if depth is None:
        role = "instance" if platform in PATH_PLATFORMS or platform == "kafka" else "prefix"
        return {role: "".join(head)} if head else {}
    roles = ("schema", "database")[3 - depth :][kept:]
    found = dict(zip(roles, reversed(head), strict=False))
    instance = "".join(head[: max(len(head) - len(roles), 0)])
    return {**({"instance": instance} if instance else {}), **dict(reversed(found.items()))}
