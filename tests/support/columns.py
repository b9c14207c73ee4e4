"""Short ways to ask the column matcher, and to write the metadata that it reads."""

import json

from streamheal.columns.matcher import ColumnMatcher
from streamheal.columns.model import DatasetSchema, Sql
from streamheal.columns.sql.reading import SqlLineage
from streamheal.settings.columns import ColumnSettings
from tests.support.metadata import ds, item, lineage, schema


def matcher_of(parser, upstreams, columns, *sql, platform="snowflake", **settings):
    """For the dataset `db.s.t`. `upstreams` maps the names of other tables in `db.s` to their columns."""
    target = DatasetSchema(ds(f"{platform}:db.s.t"), columns)
    schemas = [DatasetSchema(ds(f"{platform}:db.s.{name}"), paths) for name, paths in upstreams.items()]
    scripts = [each if isinstance(each, Sql) else Sql(each) for each in sql]
    return ColumnMatcher(
        target, schemas, SqlLineage(parser, scripts, target, schemas), ColumnSettings(**settings)
    )


def short(column):
    """`a.id` for the column `id` of `db.s.a`."""
    return f"{column.dataset.split(',')[1].removeprefix('db.s.')}.{column.name}"


def table(name, columns, *upstreams, declared=None, sql=None):
    """The items that describe `hive:name`. `columns` is one string, with spaces between the names."""
    urn = ds(f"hive:{name}")
    items = [item(urn, "schemaMetadata", schema(*columns.split()))]
    if upstreams:
        aspect = lineage(*(ds(f"hive:{each}") for each in upstreams))
        items.append(
            item(urn, "upstreamLineage", aspect | ({"fineGrainedLineages": declared} if declared else {}))
        )
    if sql:
        items.append(
            item(urn, "viewProperties", {"materialized": False, "viewLogic": sql, "viewLanguage": "SQL"})
        )
    return items


def store(gms, items):
    for each in items:
        gms.model.write(
            each["entityUrn"],
            each["aspectName"],
            each["aspect"]["json"],
            each["changeType"],
            each.get("systemMetadata"),
            each.get("headers"),
        )


def arguments_for(folder, items, gms=None, **settings):
    """The options that make a command read `items`: from a file, or from `gms` if one is given."""
    config, catalog = folder / "config.yaml", folder / "catalog.json"
    config.write_text(json.dumps({"columns": settings, "datahub": {"server": gms and gms.url}}))
    if gms:
        store(gms, items)
        return ["--config", config]
    catalog.write_text(json.dumps(items))
    return ["--config", config, "--catalog", catalog]
