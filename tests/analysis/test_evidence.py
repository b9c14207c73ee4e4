"""Which changes a plan believes, which it leaves to a person, and which it refuses."""

import pytest

from tests.support.metadata import VIEW, col, ds, item, lineage
from tests.support.plans import described, job, stubs

TABLES = ("orders", "items", "stores")


def names(pattern, tables=TABLES):
    return [pattern.format(table) for table in tables]


def urns(pattern, tables=TABLES, env="PROD"):
    return [ds(name, env) for name in names(pattern, tables)]


def reads(pattern, tables=TABLES, env="PROD", **options):
    return [job(f"read_{table}", urns(pattern, [table], env), **options) for table in tables]


def reasons(plan):
    assert plan["rewrites"] == []
    return [each["reason"] for each in plan["undecided"]]


@pytest.mark.parametrize("writer", [{}, {"pipelineName": "etl"}], ids=["by flow", "by pipeline"])
@pytest.mark.parametrize(
    ("written", "env", "real"),
    [
        ("snowflake:db.s.{}", "PROD", "snowflake:eu.DB.S.{}"),
        ("mssql:s.{}", "PROD", "mssql:db.s.{}"),
        ("mssql:db.{}", "PROD", "mssql:db.dbo.{}"),
        ("mssql:{}", "PROD", "mssql:db.dbo.{}"),
        ("mssql:db.dbo.{}", "PROD", "mssql:db.sales.{}"),
        ("mssql:[s].[{}]", "PROD", "mssql:db.s.{}"),
        ("mysql:db.db.{}", "PROD", "mysql:db.{}"),
        ("oracle:pdb1.crm.{}", "PROD", "oracle:crm.{}"),
        ("athena:awsdatacatalog.db.{}", "PROD", "glue:db.{}"),
        ("mysql:db.{}", "DEV", "mariadb:db.{}"),
        ("hive:db.{}", "STG", "hive:lake.db.{}"),
        ("postgres:fin_prod.db.s.{}", "PROD", "postgres:fin-prod.db.s.{}"),
        ("postgres:warehouse.db.s.{}", "PROD", "postgres:fin-prod.db.s.{}"),
        ("bigquery:p:d.{}", "PROD", "bigquery:p.d.{}"),
        ("bigquery:p.d.{}__dbt_tmp", "PROD", "bigquery:p.d.{}"),
        ("s3a:bucket/raw/{}", "PROD", "s3:lake.bucket/raw/{}"),
        ("s3:bucket/{}/dt=1", "PROD", "s3:lake.bucket/{}"),
        ("kafka:shop.{}", "PROD", "kafka:east.shop.{}"),
        ("mssql:db..{}", "PROD", "mssql:db.dbo.{}"),
        ("mssql:main.db.s.{}", "PROD", "mssql:erp.db.s.{}"),
        ("snowflake:snowflake_wh.db.s.{}", "PROD", "snowflake:prod_wh.db.s.{}"),
        ("snowflake:reporting.s.{}", "PROD", "snowflake:analytics.s.{}"),
        ("redshift:s.{}", "PROD", "redshift:dev.s.{}"),
        ("jdbc:db.s.{}", "PROD", "mssql:db.s.{}"),
    ],
)
def test_one_mistake_in_several_tables_is_mended(plans, writer, written, env, real):
    items = described(*names(real)) + reads(written, env=env, **writer)
    assert plans.sources(items) == set(urns(real))


@pytest.mark.parametrize(
    ("written", "real", "expected"),
    [
        ("kafka:shop.{}", "mysql:shop.{}", []),
        ("mysql:shop.{}", "dbt:shop.{}", []),
        ("s3:backup/{}", "s3:live/{}", []),
        ("redshift:db.s.{}", "postgres:db.s.{}", ["may_be_a_copy"]),
        ("postgres:db.archive.{}", "postgres:db.sales.{}", ["may_be_a_copy"]),
        ("postgres:db_old.s.{}", "postgres:db.s.{}", ["may_be_a_copy"]),
        ("postgres:us-prod.db.s.{}", "postgres:eu-prod.db.s.{}", ["may_be_a_copy"]),
        ("postgres:db.s.{}_backup", "postgres:db.s.{}", ["may_be_a_copy"]),
        ("mysql:acme-berlin.db.{}", "mysql:acme-paris.db.{}", ["may_be_a_copy"]),
        ("snowflake:dw_retail.s.{}", "snowflake:dw.s.{}", ["may_be_a_copy"]),
        ("snowflake:dw_preprod.s.{}", "snowflake:dw.s.{}", ["may_be_a_copy"]),
        ("snowflake:emea.s.{}", "snowflake:analytics.s.{}", ["may_be_a_copy"]),
        ("snowflake:s.{}", "snowflake:dw_dev.s.{}", ["may_be_a_copy"]),
        ("mysql:db.{}", "mysql:staging.db.{}", ["may_be_a_copy"]),
        ("trino:postgres.s.{}", "glue:s.{}", ["may_be_a_copy"]),
        ("kafka:cdc.shop.{}", "kafka:{}", ["may_be_a_copy"]),
        ("kafka:{}", "kafka:dlq.{}", ["may_be_a_copy"]),
    ],
)
def test_equal_names_alone_do_not_make_one_table(plans, written, real, expected):
    assert reasons(plans.json(described(*names(real)) + reads(written))) == expected


def test_a_change_that_explains_one_of_five_is_no_rewrite_and_the_schema_was_never_ingested(plans):
    items = described("pg:db.s.orders") + reads("pg:s.{}", ["orders", "a", "b", "c", "d"])
    plan = plans.json(items)
    assert reasons(plan) == []
    assert [(each["place"], len(each["datasets"])) for each in plan["never_ingested"]] == [("pg:s.*", 5)]


def view_of(table, *columns, entity=VIEW, **writer):
    return item(
        entity, "upstreamLineage", lineage(table, columns=[col(table, each) for each in columns]), **writer
    )


def test_one_table_needs_its_columns_or_another_writer(plans):
    catalog = described(*names("pg:db.s.{}"), columns="abc")
    one = reads("pg:s.{}", ["orders"], flow="small")
    assert reasons(plans.json(catalog + one)) == ["too_few"]
    assert [
        each["basis"] for each in plans.json([*catalog, view_of(ds("pg:s.orders"), *"abc")])["rewrites"]
    ] == ["columns"]
    assert plans.sources(catalog + one + reads("pg:s.{}", ["items"], flow="other")) == set(
        urns("pg:db.s.{}")[:2]
    )


def views(pattern, *columns):
    return [view_of(urn, *columns, entity=ds(f"looker:{n}")) for n, urn in enumerate(urns(pattern))]


def test_columns_that_the_tables_lack_refute_a_change(plans):
    assert (
        reasons(plans.json(described(*names("pg:db.s.{}"), columns="abc") + views("pg:s.{}", *"axy"))) == []
    )


@pytest.mark.parametrize(
    ("written", "columns"), [("postgres:shop.public.{}_daily", "abc"), ("postgres:billing.public.{}", "a")]
)
def test_shared_columns_do_not_make_a_derived_or_unrelated_table_the_real_one(plans, written, columns):
    catalog = described(*names("postgres:shop.public.{}"), columns="abc")
    assert reasons(plans.json(catalog + views(written, *columns))) == ["may_be_a_copy"]


@pytest.mark.parametrize(
    ("written", "real", "beside", "real_beside"),
    [
        ("postgres:db.public.{}", "postgres:db.sales.{}", "postgres:db.sales.{}", None),
        ("postgres:db.public.{}", "postgres:i.db.sales.{}", "postgres:db.sales.{}", "postgres:i.db.sales.{}"),
        ("postgres:intake.s.{}", "postgres:analytics.s.{}", "postgres:analytics.s.{}", None),
        ("postgres:db.s.{}", "postgres:eu.db.s.{}", "postgres:db.t.{}", None),
        ("hive:web.{}", "databricks:main.web.{}", "hive:logs.{}", None),
    ],
)
def test_the_writers_other_names_show_that_a_place_was_never_ingested(
    plans, written, real, beside, real_beside
):
    others = urns(real_beside or beside, "ab")
    items = described(*names(real), *names(real_beside or beside, "ab")) + reads(written)
    assert plans.sources(items) == set(urns(real))
    assert plans.sources(items + reads(beside, "ab")) == {*urns(written), *others}


def test_a_second_mistake_does_not_send_a_dev_writer_to_prod(plans):
    items = described(*names("mssql:i.db.s.{}", "abcdefgh")) + described("mssql:i.db.s.a", env="DEV")
    assert plans.json(items + reads("mssql:db.s.{}", "abcdefgh", "DEV"))["rewrites"] == []


def test_one_instance_given_to_every_database_is_mended_unless_it_is_another_region(plans):
    def sources(given, real):
        items = described(f"mysql:{given}.gl.entries", *names(f"mysql:{real}.db.{{}}"))
        return plans.sources(items + reads(f"mysql:{given}.db.{{}}"))

    assert sources("fin-prod", "shop-prod") == set(urns("mysql:shop-prod.db.{}"))
    assert sources("us-prod", "eu-prod") == set(urns("mysql:us-prod.db.{}"))


def test_two_whole_names_prove_a_wrong_instance(plans):
    items = described(*names("mssql:erp.db.s.{}")) + reads("mssql:xy12345.db.s.{}", TABLES[:2])
    assert plans.sources(items) == set(urns("mssql:erp.db.s.{}", TABLES[:2]))


def test_three_whole_names_prove_a_missing_instance_among_tables_that_are_gone(plans):
    items = described(*names("mssql:i.db.s.{}")) + reads("mssql:db.s.{}", [*TABLES, *"abcd"])
    assert plans.sources(items) == {*urns("mssql:i.db.s.{}"), *urns("mssql:db.s.{}", "abcd")}


def test_a_writer_that_lacks_the_instance_of_two_tables_lacks_it_for_each(plans):
    real = ["mysql:i.shop.a", "mysql:j.crm.b"]
    items = [*described(*real), job("read", [ds("mysql:shop.a"), ds("mysql:crm.b")])]
    assert plans.sources(items) == set(map(ds, real))


def test_the_wrong_environment_of_a_writer_holds_on_its_other_platforms(plans):
    items = described(*names("mssql:db.s.{}"), "kafka:clicks")
    items += reads("mssql:db.s.{}", env="DEV") + reads("kafka:{}", ["clicks"], "DEV")
    assert plans.sources(items) == {*urns("mssql:db.s.{}"), ds("kafka:clicks")}


def test_columns_tell_two_instances_apart_and_without_them_a_person_does(plans):
    twins = described(*names("pg:eu.db.s.{}"), columns="abc") + described(
        *names("pg:us.db.s.{}"), columns="abd"
    )
    (rewrite,) = plans.json(twins + views("pg:db.s.{}", *"abd"))["rewrites"]
    assert rewrite["after"] == ds("pg:us.db.s.items")
    plan = plans.json(twins + views("pg:db.s.{}", *"ab"))
    assert reasons(plan) == ["rivals"]
    assert [each["rewrite"]["replace"] for each in plan["undecided"][0]["alternatives"]] == [
        r"eu.\1",
        r"us.\1",
    ]


def test_a_view_refers_to_its_own_instance(plans):
    items = described(*names("pg:eu.db.s.{}"), *names("pg:us.db.s.{}"), "pg:us.db.s.view")
    items.append(item(ds("pg:us.db.s.view"), "upstreamLineage", lineage(*urns("pg:db.s.{}"))))
    assert plans.sources(items) == set(urns("pg:us.db.s.{}"))


def test_a_schema_that_only_the_other_instance_has_is_not_sent_there(plans):
    items = described(*names("pg:eu.db.s.{}"), *names("pg:us.db.t.{}", "ab"))
    items += reads("pg:db.s.{}") + reads("pg:db.t.{}", "ab")
    assert plans.sources(items) == {*urns("pg:eu.db.s.{}"), *urns("pg:db.t.{}", "ab")}


def test_a_writer_that_rightly_names_dev_tables_stays_in_dev(plans):
    items = described(*names("pg:db.s.{}")) + described("pg:crm.s.leads", env="DEV")
    items += reads("pg:db.s.{}", env="DEV")
    assert len(plans.json(items)["rewrites"]) == 1
    assert reasons(plans.json(items + reads("pg:crm.s.{}", ["leads"], "DEV"))) == []


@pytest.mark.parametrize("steps", [1, 2])
def test_a_table_that_is_made_from_another_is_not_that_table(plans, steps):
    items = described(*names("mariadb:db.{}"))
    for table in TABLES:
        path = [ds(f"{platform}:db.{table}") for platform in ("mysql", *["kafka"] * (steps - 1), "mariadb")]
        items += [job(f"{table}{n}", [path[n]], [path[n + 1]]) for n in range(steps)]
    assert reasons(plans.json(items)) == []


def test_a_table_that_two_schemas_in_use_both_have_is_left_open(plans):
    items = described(*names("pg:db.a.{}", "pqrx"), *names("pg:db.b.{}", "stx")) + reads("pg:db.{}", "pqrstx")
    assert plans.sources(items) == {*urns("pg:db.a.{}", "pqr"), *urns("pg:db.b.{}", "st"), ds("pg:db.x")}
    assert plans.json(items)["ties"] == [{"reference": ds("pg:db.x"), "datasets": urns("pg:db.{}.x", "ab")}]


def test_one_table_goes_to_another_database_only_if_its_writer_uses_that_one(plans):
    items = described(*names("pg:crm.public.{}", "abc"), "pg:shop.public.x", *names("pg:shop.sales.{}", "de"))
    items += reads("pg:public.{}", "abcx")
    assert ds("pg:public.x") in plans.sources(items + reads("pg:sales.{}", "de", flow="other"))
    assert ds("pg:shop.public.x") in plans.sources(items + reads("pg:sales.{}", "de"))


def test_a_stub_by_which_writers_mean_different_tables_stays(plans):
    items = described(*names("pg:eu.db.s.{}", "abx"), *names("pg:us.db.s.{}", "cdx")) + stubs(ds("pg:db.s.x"))
    items += reads("pg:db.s.{}", "abx", flow="eu") + reads("pg:db.s.{}", "cdx", flow="us")
    assert plans.sources(items) == {
        *urns("pg:eu.db.s.{}", "ab"),
        *urns("pg:us.db.s.{}", "cd"),
        ds("pg:db.s.x"),
    }


def test_a_stub_in_another_casing_does_not_hold_back_the_names_that_are_explained(plans):
    items = described(*names("pg:eu.Db.S.{}")) + stubs(*urns("pg:Db.S.{}")) + reads("pg:db.s.{}")
    assert plans.sources(items) == set(urns("pg:eu.Db.S.{}"))


def test_a_common_name_is_told_by_its_schema_or_by_the_tables_beside_it(plans):
    catalog = described(*(f"pg:db.s{n}.events" for n in range(60)), "pg:db.s7.orders", "pg:db.s7.items")
    assert plans.sources(catalog + reads("pg:{}.events", ["s1", "s2"])) == set(
        urns("pg:db.{}.events", ["s1", "s2"])
    )
    assert ds("pg:db.s7.events") in plans.sources(catalog + reads("pg:{}", ["events", "orders", "items"]))
    assert plans.json(catalog + reads("pg:{}", ["events"]))["ties"] == [
        {"reference": ds("pg:events"), "datasets": []}
    ]


def test_a_rewrite_takes_later_tables_of_its_schema_and_writer_and_no_others(plans):
    items = described(*names("pg:db.s.{}")) + reads("pg:s.{}")
    plan = plans.yaml(items)
    later = described("pg:db.s.new", "pg:db.t.new", "pg:db.s.x", "pg:db.s.qa") + described(
        "pg:db.s.qa", env="QA"
    )
    others = [job("a", [ds("pg:t.new"), ds("pg:s.qa", "QA")]), job("b", [ds("pg:s.x")], flow="other")]
    assert plans.sources([*later, job("c", [ds("pg:s.new")]), *others], plan) == {
        *urns("pg:{}", ["db.s.new", "t.new", "s.x"]),
        ds("pg:s.qa", "QA"),
    }


def test_many_flows_and_schemas_make_one_short_rewrite(plans):
    items = described(*(f"pg:eu.db.s{n}.t" for n in range(40)))
    items += [job("read", [ds(f"pg:db.s{n}.t")], flow=f"flow{n}") for n in range(40)]
    (found,) = plans.json(items)["rewrites"]
    assert found["rewrite"]["entity"] == ["urn:li:dataJob:(urn:li:dataFlow:(airflow,*"]
    assert (found["rewrite"]["match"], found["tables"]) == (r"^(db\.[^.]+\.[^.]+)$", 40)


@pytest.mark.parametrize(("count", "added"), [(1, []), (3, ["rule column_spelling"])])
def test_column_spelling_needs_several_columns(plans, count, added):
    view = view_of(ds("pg:t"), *["a_id", "b_id", "c_id"][:count])
    assert plans.json([*described("pg:t", columns=["AId", "BId", "CId"]), view])["added"] == added
