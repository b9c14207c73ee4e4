"""A rule is as wide as its mistake, and no wider."""

import yaml

from tests.support.metadata import col, ds, item, lineage
from tests.support.plans import described, job

TABLES = "abc"


def names(pattern, tables=TABLES):
    return [pattern.format(table) for table in tables]


def urns(pattern, tables=TABLES, env="PROD"):
    return [ds(name, env) for name in names(pattern, tables)]


def rules(plans, items):
    return [each["rewrite"] for each in plans.json(items)["rewrites"]]


def test_a_missing_instance_heals_a_new_schema_and_a_new_writer_with_no_new_plan(plans):
    plan = plans.yaml([*described(*names("mssql:i.db.s.{}")), job("read", urns("mssql:db.s.{}"))])
    later = described("mssql:i.db.new.t", "mssql:i.other.s.t")
    later.append(job("x", [ds("mssql:db.new.t"), ds("mssql:other.s.t")], flow="new", pipelineName="new"))
    assert plans.sources(later, plan) == {ds("mssql:i.db.new.t"), ds("mssql:other.s.t")}


def test_many_writers_and_schemas_make_one_rule_that_adds_a_prefix(plans):
    items = described(*(f"mssql:eu.db.s{n}.t" for n in range(40)))
    items += [
        job("read", [ds(f"mssql:db.s{n}.t")], flow=f"f{n}", pipelineName=f"p{n % 3}") for n in range(40)
    ]
    assert rules(plans, items) == [
        {
            "name": "mssql-add-eu",
            "platform": "mssql",
            "env": "PROD",
            "starts_with": "db.",
            "add_prefix": "eu.",
        }
    ]


def test_a_missing_database_is_added_to_any_schema_unless_another_database_has_that_schema_too(plans):
    items = [
        *described(*names("mssql:shop.sales.{}"), "mssql:shop.stock.x"),
        job("read", urns("mssql:sales.{}")),
    ]
    assert [each.get("starts_with") for each in rules(plans, items)] == [None]
    assert [each.get("starts_with") for each in rules(plans, items + described("mssql:crm.stock.y"))] == [
        "sales."
    ]


def test_a_doubled_database_is_dropped_only_where_it_is_doubled(plans):
    plan = plans.yaml([*described(*names("hive:d.{}")), job("read", urns("hive:d.d.{}"))])
    assert plans.sources([*described("hive:e.t"), job("read", [ds("hive:d.e.t")])], plan) == {
        ds("hive:d.e.t")
    }


def test_a_database_that_two_instances_have_is_decided_for_one_writer_and_always(plans):
    items = described(*names("mssql:eu.db.s.{}"), "mssql:us.db.t.x")
    (rule,) = rules(plans, [*items, job("read", urns("mssql:db.s.{}"), pipelineName="etl")])
    assert (rule["pipeline"], rule["always"], rule["starts_with"]) == ("etl", True, "db.")


def test_many_flows_are_named_by_their_tool_unless_another_of_its_flows_means_something_else(plans):
    items = described(*(f"glue:db.t{n}" for n in range(30)))
    items += [job("read", [ds(f"hive:db.t{n}")], flow=f"f{n}", cluster="glue", runId="r") for n in range(30)]
    assert rules(plans, items)[0]["entity"] == ["urn:li:dataJob:(urn:li:dataFlow:(airflow,*"]
    assert len(rules(plans, [*items, job("read", [ds("hive:db.gone")], flow="other")])[0]["entity"]) == 30


def test_no_name_that_is_not_ingested_yet_is_blocked(plans):
    items = [*described(*names("mssql:i.db.s.{}")), job("read", urns("mssql:db.s.{}", "abcx"))]
    items.append(item(ds("mssql:i.db.s.x"), "status", {"removed": False}))
    heal = yaml.safe_load(plan := plans.yaml(items))["heal"]
    assert ("never" in heal, "exclude" in heal["rewrites"][0]) == (False, False)
    assert plans.sources(items + described("mssql:i.db.s.x"), plan) == set(urns("mssql:i.db.s.{}", "abcx"))


def test_a_rule_for_all_writers_leaves_out_the_one_whose_columns_say_otherwise(plans):
    items = [*described(*names("mssql:db.s.{}", "abcx"), columns="pq"), job("read", urns("mssql:s.{}"))]
    other = lineage(ds("mssql:s.x"), columns=[col(ds("mssql:s.x"), each) for each in "uvw"])
    items.append(item(ds("looker:v"), "upstreamLineage", other))
    assert plans.sources(items) >= {*urns("mssql:db.s.{}"), ds("mssql:s.x")}
