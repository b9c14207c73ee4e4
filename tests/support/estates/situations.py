"""Harder situations, each in a database of its own: mistakes, and traps that read alike."""

from dataclasses import replace
from functools import partial

from tests.support.estates.maker import Maker, Table, copy_of

NEUTRAL_NAMES = ["juniper", "atlas", "kestrel", "meridian", "orion", "tundra", "willow", "falcon", "granite"]
THREE_PARTS = ["bigquery", "snowflake", "redshift", "postgres"]


def _new_tables(maker, platform=None, instance="", least=5, most=8):
    place = maker.place(platform or maker.random.choice(THREE_PARTS), instance)
    return maker.ingest(maker.tables(place, least, most))


def _with_columns(maker):
    return maker.random.choice(Maker.WITH_COLUMNS)


def _neutral(maker):
    """A name that says nothing of what it names, and that no other situation of the estate has."""
    return maker.random.choice(NEUTRAL_NAMES) + "abcdefgh"[len(maker.estate.situations)] * 3


def _asked(maker, names):
    maker.estate.undecidable.update(names)


# Mistakes that the evidence decides.


def alias_project(maker):
    """A BI tool reaches some tables by an alias, and others by the real project. A job may use it too."""
    tables, alias = _new_tables(maker, "bigquery", least=7, most=10), _neutral(maker)
    aliased = tables[2:]
    maker.write(Maker.dashboard, tables, lambda t: replace(t, database=alias) if t in aliased else t)
    if maker.random.random() < 0.5:
        maker.write(Maker.exports, aliased[: maker.random.randint(1, 3)], partial(replace, database=alias))


def alias_of_two_small_writers(maker):
    tables, alias = _new_tables(maker, "bigquery"), _neutral(maker)
    for tool, used in (("looker", tables[:2]), ("tableau", tables[2:4])):
        maker.write(Maker.dashboard, used, partial(replace, database=alias), tool=tool)


def one_run_settles_two_instances(maker):
    """Both instances have the raw schema, and only one has the models that the same dbt run builds."""
    raw = _new_tables(maker, "snowflake", "corp")
    maker.ingest([replace(table, instance="eu") for table in raw])
    models = _new_tables(maker, "snowflake", "corp")
    maker.write(Maker.models, [*raw, *models], partial(replace, instance=""))


def flow_names_the_instance(maker):
    tables = _new_tables(maker, instance="emea")
    twins = maker.ingest([replace(table, instance="apac") for table in tables])
    for used in (tables[:3], twins[3:]):
        flow = f"{used[0].schema}_{used[0].instance}_sync"
        maker.write(Maker.loads, used, partial(replace, instance=""), flow=flow)


def two_runs_of_one_tool(maker):
    """Each run means another instance, as its columns show."""
    tables = _new_tables(maker, instance="emea", least=6)
    other_columns = [(t.columns[0], *(f"{each}_x" for each in t.columns[1:])) for t in tables]
    twins = [replace(t, instance="apac", columns=each) for t, each in zip(tables, other_columns, strict=True)]
    maker.ingest(twins)
    for used in (tables[:3], twins[3:]):
        maker.write(Maker.dashboard, used, partial(replace, instance=""), tool="sigma")


def views_in_their_own_instance(maker):
    tables = _new_tables(maker, "postgres", "emea")
    maker.ingest([replace(table, instance="apac") for table in tables])
    (view,) = maker.ingest([replace(tables[0], name="overview")])
    maker.write(Maker.query_log, [tables[1], view], lambda t: t if t == view else replace(t, instance=""))


def two_views_of_one_table(maker):
    """Athena shows some of Glue's tables. A name on Athena means Athena's where that has it."""
    tables = _new_tables(maker, "glue", least=7, most=10)
    shown = maker.ingest([replace(table, platform="athena") for table in tables[:4]])
    for view, table in zip(shown, tables, strict=False):
        maker.add(view.urn, "upstreamLineage", copy_of(table.urn))
    through_athena = [*shown[maker.random.randint(0, 2) :], *tables[4:]]
    catalog = maker.random.choice(["awsdatacatalog", ""])
    maker.write(Maker.dashboard, through_athena, partial(replace, platform="athena", database=catalog))
    maker.write(Maker.exports, maker.random.sample(tables, 4), partial(replace, platform="hive"))


def two_engines_of_one_metastore(maker):
    """Only one of the two writers has columns."""
    tables = _new_tables(maker, "glue")
    maker.write(Maker.dashboard, tables, partial(replace, platform="hive"))
    maker.write(Maker.exports, tables, partial(replace, platform="databricks", database="hive_metastore"))


def flow_that_runs_on_the_real_platform(maker):
    tables = _new_tables(maker, "glue")
    maker.write(Maker.exports, tables, partial(replace, platform="hive"), cluster="glue")


def _folders(maker):
    bucket = f"{maker.database()}-lake/{maker.schema()}"
    return [replace(t, name=f"{bucket}/{t.name}") for t in maker.tables(Table("s3", "", "", "", ""), 3, 5)]


def date_folders(maker):
    date = maker.random.choice(["2026/12/24", "2026-12-24", "20261224/part-0.parquet", "2026/01"])
    maker.write(Maker.exports, maker.ingest(_folders(maker)), lambda t: replace(t, name=f"{t.name}/{date}"))


def casing_twin_at_the_target(maker):
    tables = _new_tables(maker, "postgres")
    maker.ingest([replace(t, schema=t.schema.title(), name=t.name.title(), columns=("Id",)) for t in tables])
    maker.write(_with_columns(maker), tables, partial(replace, env="QA"))


def default_schema(maker):
    maker.write(Maker.dashboard, _new_tables(maker), partial(replace, schema="public"))


def snowflake_account_for_the_instance(maker):
    maker.write(
        Maker.dashboard, _new_tables(maker, "snowflake", "corp"), partial(replace, instance="ab67890")
    )


def database_link(maker):
    maker.write(Maker.dashboard, _new_tables(maker, "oracle"), lambda t: replace(t, name=f"{t.name}@link"))


def small_flows_with_one_mistake(maker):
    for table in _new_tables(maker, instance="corp"):
        maker.write(Maker.exports, [table], partial(replace, instance=""))


def one_table_with_its_columns(maker):
    maker.write(Maker.dashboard, _new_tables(maker, "mssql")[:1], partial(replace, database=""))


def one_table_of_each_instance(maker):
    tables = [_new_tables(maker, "vertica", instance)[0] for instance in ("shop", "office")]
    maker.write(Maker.exports, tables, partial(replace, instance=""))


def query_log_with_dropped_tables(maker):
    tables = _new_tables(maker, instance="corp", least=4, most=4)
    dropped = maker.tables(tables[0], 5, 7, avoid=tables)
    maker.write(Maker.query_log, [*tables, *dropped], partial(replace, instance=""))


# Mistakes that are rightly a person's choice.


def ci_schema(maker):
    number = maker.random.randint(10, 9999)
    spell = lambda t: replace(t, schema=f"pr_{number}_{t.schema}")  # noqa: E731
    _asked(maker, maker.write(Maker.models, _new_tables(maker), spell))


def another_product(maker):
    _asked(
        maker, maker.write(Maker.dashboard, _new_tables(maker, "redshift"), partial(replace, platform="db2"))
    )


def files_inside_datasets(maker):
    spell = lambda t: replace(t, name=f"{t.name}/batch7/part-0.csv")  # noqa: E731
    _asked(maker, maker.write(Maker.exports, maker.ingest(_folders(maker)), spell))


def storage_paths_of_tables(maker):
    tables, bucket = _new_tables(maker, "glue"), f"{maker.database()}-data"
    for table in tables:
        maker.describe(table.urn, table.columns, Location=f"s3://{bucket}/{table.name}_v1")
    _asked(
        maker, maker.write(Maker.exports, tables, lambda t: Table("s3", "", "", "", f"{bucket}/{t.name}_v1"))
    )


# Copies that were never ingested. Their names are right as they are written.


def _original_and_copy(maker):
    """The copy is in another project, instance, engine or environment, and its name does not say so."""
    platform, instance, differs = maker.random.choice(
        [
            (None, "", {"database": _neutral(maker)}),
            (None, "corp", {"database": _neutral(maker)}),
            (None, "", {"env": "QA"}),
            (None, "corp", {"env": "QA"}),
            (None, "", {"instance": _neutral(maker)}),
            (None, "", {"instance": maker.random.choice(["warehouse", "eu"])}),
            (None, "corp", {"instance": _neutral(maker)}),
            (None, "corp", {"instance": "warehouse"}),
            ("snowflake", "corp", {"instance": "xy12345"}),
            ("glue", "", {"platform": "hive"}),
            ("mariadb", "", {"platform": "mysql"}),
        ]
    )
    tables = _new_tables(maker, platform, instance)
    return tables, [replace(table, **differs) for table in tables]


def copy_without_columns(maker):
    tables, copies = _original_and_copy(maker)
    kind = maker.random.choice([Maker.loads, Maker.exports, Maker.jobs])
    if maker.random.random() < 0.5:
        maker.write(kind, tables)
    for _ in range(maker.random.randint(1, 2)):
        maker.write(kind, copies)


def copy_that_two_tools_name_without_columns(maker):
    _, copies = _original_and_copy(maker)
    maker.write(Maker.loads, copies)
    maker.write(Maker.exports, copies)


def copy_with_a_name_of_its_own(maker):
    """One tool reads or builds it, its columns agree, and nothing else in the estate speaks of it."""
    tables = _new_tables(maker, "postgres", maker.random.choice(["", "corp"]))
    differs = {maker.random.choice(["database", "instance"]): _neutral(maker)}
    maker.write(_with_columns(maker), [replace(table, **differs) for table in tables])


def copy_with_its_own_producer(maker):
    """Its columns agree, and a dashboard may read it too."""
    tables, copies = _original_and_copy(maker)
    maker.write(Maker.loads, tables)
    maker.write(Maker.models, copies)
    if copies[0].env == "PROD" and maker.random.random() < 0.5:
        maker.write(Maker.dashboard, copies)


def copy_of_a_second_flow(maker):
    """Another flow of the same tool reads the real schema by its right name."""
    tables, copies = _original_and_copy(maker)
    maker.start("fivetran")
    maker.job(f"check_{tables[0].schema}", "count", [tables[0].urn], [], "fivetran")
    maker.write(Maker.loads, copies, columns=True)


def copy_that_a_report_compares(maker):
    tables, copies = _original_and_copy(maker)
    maker.write(Maker.dashboard, copies)
    maker.start("airflow")
    maker.job(f"compare_{tables[0].schema}", "diff", [tables[0].urn, copies[0].urn], [])


def copy_for_tests(maker):
    """The flow's name or the bucket that it reads says so."""
    copies = [replace(table, env="DEV") for table in _new_tables(maker, "glue")]
    flow, bucket = maker.random.choice([(f"{copies[0].schema}_sandbox", "files"), (None, "files-dev")])
    source = lambda n: Table("s3", "", "", "", f"{bucket}/{copies[0].schema}/in{n}").urn  # noqa: E731
    maker.write(Maker.loads, copies, flow=flow, source=source, columns=True)


def copy_that_is_partly_ingested(maker):
    copies = [replace(table, env="DEV") for table in _new_tables(maker, least=6)]
    maker.ingest(copies[:1])
    maker.write(Maker.dashboard, copies[1:])


def source_named_like_its_copy(maker):
    """A job copies MySQL tables to MariaDB, whose instance its outputs lack."""
    tables = _new_tables(maker, "mariadb", "corp")
    source = lambda n: replace(tables[n], platform="mysql", instance="").urn  # noqa: E731
    maker.write(Maker.loads, tables, partial(replace, instance=""), source=source)


def schema_of_another_instance(maker):
    """One instance was ingested in part, and only its twin has the writer's second schema."""
    tables = _new_tables(maker, "postgres", "emea")
    others = maker.tables(replace(tables[0], schema=maker.schema()), 3, 3)
    maker.ingest([replace(table, instance="apac") for table in others])
    maker.write(Maker.exports, [*tables, *others], partial(replace, instance=""))


def instance_that_was_never_ingested(maker):
    """One writer names it in full. Another leaves it out, and only its twin is in the catalog."""
    tables = [replace(table, instance="corp") for table in _new_tables(maker, instance="emea")]
    maker.write(Maker.exports, tables)
    maker.write(maker.random.choice(Maker.KINDS), tables, partial(replace, instance=""))


def copy_with_a_telling_name(maker):
    tables = _new_tables(maker)
    rename = maker.random.choice(
        [
            lambda t: replace(t, database=f"{t.database}_legacy"),
            lambda t: replace(t, schema=f"{t.schema}_archive"),
            lambda t: replace(t, name=f"{t.name}_daily"),
        ]
    )
    for tool in maker.random.sample(["looker", "tableau"], maker.random.randint(1, 2)):
        maker.write(Maker.dashboard, list(map(rename, tables)), tool=tool)


SITUATIONS = [
    each
    for name, each in list(globals().items())
    if getattr(each, "__module__", None) == __name__ and not name.startswith("_")
]
