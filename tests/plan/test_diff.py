"""`plan --diff` says what has changed since the settings were written."""

import pytest
import yaml

from tests.support.metadata import col, ds, item, lineage
from tests.support.plans import described, job, stubs
from tests.support.reports import removed

TABLES = "abc"


def urns(pattern, env="PROD"):
    return [ds(pattern.format(table), env) for table in TABLES]


def catalog(pattern, env="PROD"):
    return described(*(pattern.format(table) for table in TABLES), columns="xyz", env=env)


def views(pattern, env="PROD", pipeline="bi"):
    return [
        item(
            ds(f"looker:{pipeline}.{n}"),
            "upstreamLineage",
            lineage(urn, columns=[col(urn, "x"), col(urn, "y")]),
            pipelineName=pipeline,
        )
        for n, urn in enumerate(urns(pattern, env))
    ]


@pytest.fixture
def diff(plans, tmp_path):
    """Gives the exit code, what is printed, and the new file."""

    def run(items, settings, *arguments):
        output = tmp_path / "new.yaml"
        result = plans.run(
            "plan", items, "--diff", "--exit-code", "-o", output, *arguments, settings=settings
        )
        return result.exit_code, result.stdout, output.read_text()

    return run


def tables_read(plans, items, settings):
    return {urn for urn in plans.sources(items, settings) if urn.startswith("urn:li:dataset:")}


WAREHOUSE = catalog("mssql:i.db.s.{}")
LACKS_INSTANCE = [*WAREHOUSE, job("read", urns("mssql:db.s.{}"), pipelineName="etl")]
WRONG_ENV = WAREHOUSE + views("mssql:i.db.s.{}", "DEV")


def test_no_change_exits_with_0_and_leaves_the_file_as_it_is_though_a_choice_is_open(plans, diff):
    items = [*LACKS_INSTANCE, job("other", urns("mssql:i.alias.s.{}"))]
    settings = plans.yaml(items)
    assert yaml.safe_load(settings)["plan"]["open"]
    code, printed, new = diff([*items, job("new", [ds("mssql:i.db.s.gone")], flow="new")], settings)
    assert (code, printed.startswith("No change"), new) == (0, True, settings)


def test_a_new_mistake_is_a_rule_to_add_and_only_that_is_printed(plans, diff):
    code, printed, new = diff(items := LACKS_INSTANCE + WRONG_ENV, settings := plans.yaml(LACKS_INSTANCE))
    assert (code, "+ rewrite bi-to-prod" in printed, "Columns agree" in printed) == (3, True, True)
    assert "mssql-add-i" not in printed
    assert (tables_read(plans, items, new), diff(items, new)[0]) == (set(urns("mssql:i.db.s.{}")), 0)
    assert plans.run("plan", items, "--diff", settings=settings).exit_code == 0


def test_a_new_choice_is_a_change_once(plans, diff):
    items = [*LACKS_INSTANCE, job("other", urns("mssql:i.alias.s.{}"))]
    code, printed, new = diff(items, plans.yaml(LACKS_INSTANCE))
    assert (code, "New choices" in printed, diff(items, new)[0]) == (3, True, 0)


def test_once_the_recipe_is_fixed_its_rule_can_go_and_no_edge_changes(plans, diff):
    settings, fixed = (
        plans.yaml(LACKS_INSTANCE),
        [*WAREHOUSE, job("read", urns("mssql:i.db.s.{}"), pipelineName="etl")],
    )
    assert plans.json(LACKS_INSTANCE, settings=settings)["dry_run"]["healed_by"] == {"mssql-add-i": 3}
    code, printed, new = diff(fixed, settings)
    assert (code, "- mssql-add-i: no producer needs it" in printed, "mssql-add-i" in new) == (3, True, False)
    assert plans.healed(fixed, new) == plans.healed(fixed, settings)
    assert (
        "mssql-add-i" in yaml.safe_load(plans.yaml(fixed, settings=settings))["heal"]["rewrites"][0]["name"]
    )


def test_a_rule_stays_while_its_target_is_away_or_only_a_query_needs_it(plans):
    settings = plans.yaml(LACKS_INSTANCE)
    away = [*LACKS_INSTANCE, *map(removed, urns("mssql:i.db.s.{}"))]
    query = item("urn:li:query:q", "querySubjects", {"subjects": [{"entity": ds("mssql:db.s.a")}]})
    for items in (away, [*WAREHOUSE, query]):
        assert plans.json(items, "--diff", settings=settings)["removed"] == []
    pins = {"heal": {"pins": {ds("mssql:db.s.a"): ds("mssql:later.s.a"), ds("mssql:x"): ds("mssql:y")}}}
    assert plans.json(LACKS_INSTANCE, "--diff", settings=pins)["removed"] == [f"pins[{ds('mssql:x')}]"]


def test_always_is_proposed_for_a_limited_rule_unless_it_says_false(plans):
    rewrite = {"name": "old", "pipeline": "bi", "env": "DEV", "to_env": "PROD"}
    pin = {"to": ds("mssql:i.db.s.a"), "pipeline": "etl"}
    items = [*WRONG_ENV, job("read", [ds("mssql:a")], pipelineName="etl")]
    heal = plans.json(items, settings={"heal": {"rewrites": [rewrite], "pins": {ds("mssql:a"): pin}}})[
        "settings"
    ]["heal"]
    assert (heal["rewrites"], heal["pins"]) == (
        [rewrite | {"always": True}],
        {ds("mssql:a"): pin | {"always": True}},
    )
    assert plans.json(items, settings={"heal": {"rewrites": [rewrite | {"always": False}]}})["changed"] == {}


def test_a_rule_for_all_writers_has_turned_once_a_second_instance_fits(plans, diff):
    code, printed, _ = diff(LACKS_INSTANCE + catalog("mssql:j.db.s.{}"), plans.yaml(LACKS_INSTANCE))
    assert (code, "mssql-add-i: It is for all writers, and its names now fit" in printed) == (3, True)


def test_when_a_dev_copy_is_ingested_the_edges_stay_and_the_plan_asks(plans, diff):
    settings, items = plans.yaml(WRONG_ENV), WRONG_ENV + catalog("mssql:i.db.s.{}", "DEV")
    code, printed, new = diff(items, settings)
    assert (code, "real tables by now" in printed) == (3, True)
    assert tables_read(plans, items, new) == set(urns("mssql:i.db.s.{}"))
    (turned,) = plans.json(items, settings=settings)["turned"]
    kept, dropped = (diff(items, settings, answer, turned["id"])[2] for answer in ("--accept", "--reject"))
    assert (diff(items, kept)[0], diff(items, dropped)[0]) == (0, 0)
    assert tables_read(plans, items, kept) == set(urns("mssql:i.db.s.{}"))
    assert tables_read(plans, items, dropped) == set(urns("mssql:i.db.s.{}", "DEV"))


def test_always_is_not_set_unasked_where_it_would_take_edges_from_real_tables(plans):
    items = WRONG_ENV + catalog("mssql:i.db.s.{}", "DEV")
    given = {"heal": {"rewrites": [{"name": "old", "pipeline": "bi", "env": "DEV", "to_env": "PROD"}]}}
    plan = plans.json(items, "--diff", settings=given)
    assert (plan["changed"], plan["removed"], [each["reason"] for each in plan["turned"]]) == (
        {},
        [],
        ["now_real"],
    )
    assert list(plans.json(items, "--accept", plan["turned"][0]["id"], settings=given)["changed"]) == ["old"]


def test_a_sandbox_that_rightly_uses_the_stubs_of_a_rule_stays_and_is_no_cut(plans, diff):
    dev = urns("mssql:i.db.s.{}", "DEV")
    items = [*WRONG_ENV, *stubs(*dev)]
    settings = plans.yaml(items)
    items.append(job("fill", [], dev, flow="sandbox", pipelineName="play"))
    _, _, new = diff(items, settings)
    assert {end for start, end, _ in plans.healed(items, new) if "sandbox" in start} == set(dev)
    assert diff(items, new)[0] == 0


def moved_estate(new):
    """Three writers, of which two have rules of their own already."""
    items = catalog("postgres:db.s.{}") + catalog("postgres:crm.t.{}")
    items += [job("right", urns("postgres:db.s.{}"), urns("postgres:crm.t.{}"), pipelineName="right")]
    items += [job("short", urns("postgres:s.{}"), pipelineName="short"), *views("postgres:crm.t.{}", "DEV")]
    return items, catalog(new.format("db.s.{}")) + catalog(new.format("crm.t.{}"))


def ends(plans, items, settings):
    return {
        end
        for edge in plans.healed(items, settings)
        for end in edge[:2]
        if end.startswith("urn:li:dataset:") and "looker" not in end
    }


@pytest.mark.parametrize("new", ["postgres:corp.{}", "snowflake:{}"], ids=["instance", "platform"])
def test_a_warehouse_whose_old_tables_are_deleted_has_moved_and_takes_one_rule(plans, diff, new):
    old = urns("postgres:db.s.{}"), urns("postgres:crm.t.{}")
    before, arrived = moved_estate(new)
    items = [*before[: -1 - len(TABLES)], *arrived, *map(removed, old[0] + old[1])]
    plan = plans.json(items, "--diff")
    (rule,) = plan["settings"]["heal"]["rewrites"]
    assert (rule["always"], rule["starts_with"], "pipeline" in rule) == (True, ["crm.", "db."], False)
    assert ends(plans, items, plan["settings"]) == {each["entityUrn"] for each in arrived}
    assert diff(items, plan["settings"])[0] == 0


@pytest.mark.parametrize(("new", "advice"), [("postgres:corp.{}", "accept"), ("snowflake:{}", None)])
def test_while_both_are_ingested_a_move_is_one_choice_and_one_rule(plans, diff, new, advice):
    before, arrived = moved_estate(new)
    settings, items = plans.yaml(before), before + arrived
    plan = plans.json(items, "--diff", settings=settings)
    (choice,) = plan["undecided"]
    (move,) = choice["alternatives"]
    assert (plan["added"], choice["reason"], move["recommendation"]) == ([], "may_have_moved", advice)
    accepted = diff(items, settings, "--accept", move["id"])[2]
    assert (
        len(yaml.safe_load(accepted)["heal"]["rewrites"])
        == len(yaml.safe_load(settings)["heal"]["rewrites"]) + 1
    )
    assert ends(plans, items, accepted) == {each["entityUrn"] for each in arrived}
    assert diff(items, accepted)[1].startswith("No change")


@pytest.mark.parametrize(
    "more",
    [
        catalog("postgres:us.db.s.{}"),
        catalog("postgres:eu.db_backup.s.{}"),
        described("snowflake:db.s.a", "snowflake:db.s.b", "snowflake:db.s.c", columns="uvw"),
        [*catalog("snowflake:db.s.{}"), job("copy", urns("postgres:eu.db.s.{}"), urns("snowflake:db.s.{}"))],
    ],
    ids=["region", "backup", "other columns", "replica"],
)
def test_a_second_database_with_the_same_tables_is_not_taken_for_a_move(plans, more):
    plan = plans.json([*catalog("postgres:eu.db.s.{}"), job("read", urns("postgres:eu.db.s.{}")), *more])
    assert (plan["rewrites"], plan["undecided"]) == ([], [])
