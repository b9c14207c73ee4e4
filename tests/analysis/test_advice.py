"""The fix at the source works in the real connector, and following all of it breaks nothing."""

import json
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import pytest

from streamheal.analysis.advice.advisor import Advisor
from streamheal.analysis.advice.recipes import RECIPES
from streamheal.analysis.estate import Estate
from streamheal.lineage.proposal import Proposal
from tests.support import connectors
from tests.support.metadata import JOB, ds, item, lineage, table_of
from tests.support.plans import described
from tests.support.reports import chart

ONLY_THE_RULE = "only the rule can mend it"

# How the tool knows a table, and the URN under which the table's own connector ingests it.
SITUATIONS = [
    ("postgres:db.s.t", ds("postgres:eu.db.s.t")),
    ("postgres:db.s.t", ds("postgres:db.s.t", "DEV")),
    ("postgres:db.s.t", ds("postgres:eu.db.s.t", "DEV")),
    ("postgres:db.s.t", ds("redshift:db.s.t")),
    ("redshift:db.s.t", ds("postgres:db.s.t")),
    ("redshift:db.s.t", ds("postgres:eu.db.s.t")),
    ("postgres:db.s.t", ds("snowflake:db.s.t")),
    ("postgres:db.s.t", ds("mssql:db.s.t")),
    ("postgres:db.s.t", ds("databricks:db.s.t")),
    ("postgres:.s.t", ds("postgres:db.s.t")),
    ("postgres:.s.t", ds("postgres:eu.db.s.t")),
    ("postgres:..t", ds("postgres:db.s.t")),
    ("postgres:db..t", ds("postgres:db.public.t")),
    ("postgres:alias.s.t", ds("postgres:db.s.t")),
    ("postgres:Db.S.T", ds("postgres:Db.S.T")),
    ("postgres:Db.S.T", ds("postgres:eu.Db.S.T")),
    ("snowflake:DB.S.T", ds("snowflake:db.s.t")),
    ("snowflake:DB.S.T", ds("snowflake:DB.S.T")),
    ("mysql:.old.t", ds("mysql:new.t")),
    ("mysql:.db.t", ds("mariadb:db.t")),
    ("mysql:.db.t", ds("mysql:eu.db.t")),
    ("hive:.db.t", ds("glue:db.t")),
    ("vertica:vdb.s.t", ds("vertica:s.t")),
    ("s3:bucket..t", ds("s3:eu.bucket/t")),
]
# Recipes that are wrong to begin with. Each is tried as well as an empty one.
WRONG_RECIPES = {
    "dbt": [{"include_database_name": False}, {"target_platform_instance": "us"}],
    "dbt-cloud": [{"target_platform_instance": "us"}],
    "powerbi": [{"env": "DEV"}],
    "sigma": [{"env": "DEV"}],
    "qlik-sense": [{"env": "DEV"}],
    "tableau": [{"platform_instance_map": {"postgres": "us"}}],
}


@pytest.fixture(scope="module")
def urns_of():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda *arguments: process.submit(connectors.urns_of, *arguments).result()


def table_in_the_tool(known, *, is_output):
    platform, database, schema, name = re.split("[:.]", known)
    return SimpleNamespace(
        platform=platform, database=database, schema=schema, name=name, is_output=is_output
    )


def advice_for(connector, written, real, *, is_output=False, right=()):
    """`right` are names that the same recipe writes as they are."""
    lists = {"outputDatasets" if is_output else "inputDatasets": [written, *right]}
    write = Proposal(JOB, "dataJobInputOutput", lists, system_metadata={"pipelineName": "it"})
    estate = Estate([write], table_of([real, *right]))
    return Advisor(estate).fix(list(estate.mentions.doubtful), connector, {written: real})


def follow(advice, recipe, table):
    """The recipe with the advice applied, and the options that it names."""
    recipe, options = json.loads(json.dumps(recipe)), []
    keys = {"<engine>": table.platform, "<database>": table.database}
    for path, value in re.findall(r"`([^`:]+)(?:: ([^`]+))?`", advice):
        *steps, last = (
            table.database if step.startswith("<its name") else keys.get(step, re.sub("<.*>", "key", step))
            for step in path.split(".")
        )
        entry = recipe
        for step in steps:
            entry = entry.setdefault(step, {})
        if value:
            entry[last] = {"true": True, "false": False}.get(value, value)
        else:
            del entry[last]
        options.append(path)
    return recipe, options


def cases_of(connector):
    for known, real in SITUATIONS:
        for recipe in [{}, *WRONG_RECIPES.get(connector, [])]:
            for is_output in (False, True) if RECIPES[connector].output_options else (False,):
                if known.startswith("s3") == (connector == "hive"):
                    yield table_in_the_tool(known, is_output=is_output), real, recipe


def is_left_out(connector, table, recipe):
    """Whether the tool cannot have a table of this shape, or no one could tell its mistake from the name."""
    if "platform_instance_map" in recipe and not (table.database and table.schema):
        return True  # the wrong instance stands where a database would
    if "include_database_name" in recipe and table.database == "alias":
        return True  # the name does not show that the database is wrong too
    if "target_platform_instance" in recipe and table.platform == "vertica":
        return True  # nor that it has two parts too many for two reasons
    has_database = table.database and table.schema
    if connector in ("sql-queries", "lookml", "looker", "grafana", "qlik-sense"):
        return table.platform == "vertica" or (table.database and not table.schema)  # no such SQL
    if connector in ("fivetran", "trino"):
        return not table.schema or (table.is_output and not has_database)
    if connector in ("dbt", "dbt-cloud"):
        return not table.schema or (table.platform == "postgres" and not table.database)
    return not table.schema and connector == "sigma"


@pytest.mark.parametrize("connector", RECIPES)
def test_following_the_advice_makes_the_real_connector_write_the_real_name(urns_of, connector):
    advised = set()
    for table, real, recipe in cases_of(connector):
        written, own = (
            (None, None) if is_left_out(connector, table, recipe) else urns_of(connector, recipe, table)
        )
        if written in (None, real):
            continue
        # A right name on the same platform makes the advice fall back on the option for one connection.
        for right in ([], [ds(f"{table.platform}:other.s.t")]):
            advice = advice_for(connector, written, real, is_output=table.is_output, right=right)
            fixed_recipe, options = follow(advice, recipe, table)
            assert bool(options) != advice.startswith(ONLY_THE_RULE), advice
            if not options:
                continue
            fixed, own_now = urns_of(connector, fixed_recipe, table)
            if "SQL that names the database" in advice and table.database:
                continue
            if "Only the rule can mend the letter case" in advice:
                fixed, real_now = fixed.lower(), real.lower()
            else:
                real_now = real
            assert fixed == real_now, f"{written}: {advice}"
            assert ("new URNs" in advice) == (own_now != own), f"{written}: {advice}"
            advised.update(options)
    recipe = RECIPES[connector]
    for option in (*recipe.options, *(recipe.output_options or ())):
        pattern = re.sub(r"\\{\w+\\}", r"\\w+", re.escape(option.key))
        assert any(re.fullmatch(pattern, each) for each in advised), f"{option.key} was never tried"


@pytest.mark.parametrize("connector", ["postgres", "mssql", "snowflake", "unity-catalog", "hive"])
@pytest.mark.parametrize("real", [ds("hive:Db.T"), ds("hive:eu.db.t"), ds("hive:db.t", "DEV")])
def test_a_warehouses_own_recipe_is_never_told_to_rename_its_tables(connector, real):
    advice = advice_for(connector, ds("hive:db.t"), real)
    assert advice.startswith(ONLY_THE_RULE)
    assert advice.endswith("would give real tables new URNs")


@pytest.mark.parametrize("connector", ["superset", "tableau", "lookml", "sql-queries", "a-script"])
def test_the_warehouse_is_not_lowered_for_a_tool_that_writes_lower_case(connector):
    advice = advice_for(connector, ds("postgres:shop.s.t"), ds("postgres:Shop.S.T"))
    assert ONLY_THE_RULE in advice
    assert "`" not in advice


@pytest.mark.parametrize(
    ("connector", "written", "real", "right"),
    [
        ("tableau", ds("postgres:db.s.t", "DEV"), ds("postgres:db.s.t"), ds("mysql:db.t", "DEV")),
        ("powerbi", ds("mssql:db.s.t"), ds("mssql:Db.S.T"), ds("snowflake:db.s.t")),
        ("kafka-connect", ds("mssql:DB.S.T"), ds("mssql:db.s.t"), ds("kafka:Orders")),
        ("kafka-connect", ds("mysql:db.t"), ds("mysql:eu.db.t"), ds("mysql:crm.t")),
        ("metabase", ds("postgres:alias.s.t"), ds("postgres:db.s.t"), ds("postgres:crm.s.t")),
        ("dbt", ds("postgres:db.s.t"), ds("postgres:eu.db.s.t"), ds("postgres:crm.s.t")),
    ],
)
def test_an_option_is_not_advised_if_it_would_break_a_right_name_of_the_recipe(
    connector, written, real, right
):
    assert advice_for(connector, written, real).startswith("set `")
    assert advice_for(connector, written, real, right=[right]).startswith(ONLY_THE_RULE)


def test_two_mistakes_of_one_recipe_do_not_get_two_values_for_one_option(plans):
    names = [f"{database}.s.{table}" for database in ("shop", "crm") for table in "abc"]
    real = [f"postgres:{'eu' if 'shop' in name else 'us'}.{name}" for name in names]
    writer = {"pipelineName": "bi", "runId": "metabase-2025_03_01-02_00_00"}
    items = [*described(*real), chart(*(ds(f"postgres:{name}") for name in names), **writer)]
    rows = json.loads(plans.run("report", items, "--json").stdout)["writers"]["rows"]
    assert sorted(row["fix"] for row in rows) == [
        f"set `database_id_to_instance_map.<database id>: {instance}` in this recipe"
        for instance in ("eu", "us")
    ]


def test_dbt_is_told_to_keep_the_case_and_the_warehouse_is_not_told_to_lower_it(plans):
    def wrote(entity, source):
        return item(
            ds(entity),
            "upstreamLineage",
            lineage(ds("postgres:shop.s.t")),
            pipelineName=source,
            runId=f"{source}-2025_03_01-02_00_00",
        )

    items = [*described("postgres:Shop.S.T", "postgres:Shop.S.V", "dbt:shop.s.t")]
    items += [wrote("dbt:shop.s.t", "dbt"), wrote("postgres:Shop.S.V", "postgres")]
    rows = json.loads(plans.run("report", items, "--json").stdout)["writers"]["rows"]
    fixes = {row["writers"][0]: row["fix"] for row in rows}
    assert fixes["dbt"].startswith(
        "set `convert_urns_to_lowercase: false` in this recipe. This gives dbt's own"
    )
    assert fixes["postgres"].startswith(ONLY_THE_RULE)
