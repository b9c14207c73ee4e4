"""Which changes a plan believes, which it leaves to a person, and which it refuses."""

import json

import pytest

from tests.support.metadata import VIEW, col, ds, item, lineage
from tests.support.plans import described, job, stubs
from tests.support.reports import chart

TABLES = ("orders", "items", "stores")


def names(pattern, tables=TABLES):
    return [pattern.format(table) for table in tables]


def urns(pattern, tables=TABLES, env="PROD"):
    return [ds(name, env) for name in names(pattern, tables)]


def reads(pattern, tables=TABLES, env="PROD", **options):
    return [job(f"read_{table}", urns(pattern, [table], env), **options) for table in tables]


def view_of(table, *columns, entity=VIEW, **writer):
    aspect = lineage(table, columns=[col(table, each) for each in columns])
    return item(entity, "upstreamLineage", aspect, **writer)


def views(pattern, *columns, tables=TABLES, env="PROD", **writer):
    return [
        view_of(urn, *columns, entity=ds(f"looker:{pattern}.{table}.{env}"), **writer)
        for table, urn in zip(tables, urns(pattern, tables, env), strict=True)
    ]


def tables_read(plans, items, settings=None):
    return {urn for urn in plans.sources(items, settings) if urn.startswith("urn:li:dataset:")}


def reasons(plan):
    assert plan["rewrites"] == []
    return [each["reason"] for each in plan["undecided"]]


def advice(plan):
    """The recommendation and what speaks against it, for the only choice of a plan that has no rewrite."""
    assert plan["rewrites"] == []
    ((alternative,),) = (each["alternatives"] for each in plan["undecided"])
    return alternative["recommendation"], " ".join(alternative["against"])


@pytest.mark.parametrize("writer", [{}, {"pipelineName": "etl"}], ids=["by flow", "by pipeline"])
@pytest.mark.parametrize(
    ("written", "real"),
    [
        ("snowflake:db.s.{}", "snowflake:eu.DB.S.{}"),
        ("mssql:s.{}", "mssql:db.s.{}"),
        ("mssql:db.{}", "mssql:db.dbo.{}"),
        ("mssql:{}", "mssql:db.dbo.{}"),
        ("mssql:[s].[{}]", "mssql:db.s.{}"),
        ("mysql:db.db.{}", "mysql:db.{}"),
        ("athena:awsdatacatalog.db.{}", "glue:db.{}"),
        ("athena:db.{}", "glue:db.{}"),
        ("postgres:fin_prod.db.s.{}", "postgres:fin-prod.db.s.{}"),
        ("bigquery:p:d.{}", "bigquery:p.d.{}"),
        ("bigquery:p.d.{}__dbt_tmp", "bigquery:p.d.{}"),
        ("s3a:bucket/raw/{}", "s3:lake.bucket/raw/{}"),
        ("s3:bucket/{}/dt=1", "s3:lake.bucket/{}"),
        ("s3:lake/{}/2026/12/24", "s3:lake/{}"),
        ("kafka:shop.{}", "kafka:east.shop.{}"),
        ("mssql:db..{}", "mssql:db.dbo.{}"),
        ("redshift:s.{}", "redshift:dev.s.{}"),
        ("jdbc:db.s.{}", "mssql:db.s.{}"),
    ],
)
def test_one_mistake_in_several_tables_is_mended(plans, writer, written, real):
    assert plans.sources(described(*names(real)) + reads(written, **writer)) == set(urns(real))


@pytest.mark.parametrize(
    ("written", "env", "real"),
    [
        ("mysql:db.{}", "DEV", "mariadb:db.{}"),
        ("hive:db.{}", "STG", "hive:lake.db.{}"),
        ("mssql:db.dbo.{}", "PROD", "mssql:db.sales.{}"),
        ("mysql:db.{}", "PROD", "mariadb:db.{}"),
        ("postgres:warehouse.db.s.{}", "PROD", "postgres:fin-prod.db.s.{}"),
        ("mssql:main.db.s.{}", "PROD", "mssql:erp.db.s.{}"),
        ("snowflake:snowflake_wh.db.s.{}", "PROD", "snowflake:prod_wh.db.s.{}"),
        ("snowflake:xy12345.db.s.{}", "PROD", "snowflake:corp.db.s.{}"),
        ("hive:db.{}", "PROD", "glue:db.{}"),
        ("postgres:warehouse.db.s.{}", "PROD", "postgres:db.s.{}"),
        ("bigquery:acme.p.s.{}", "PROD", "bigquery:p.s.{}"),
        ("bigquery:acme-billing.s.{}", "PROD", "bigquery:acme-prod.s.{}"),
        ("oracle:db.{}@link", "PROD", "oracle:db.{}"),
    ],
)
def test_a_change_that_could_lead_to_a_copy_needs_columns(plans, written, env, real):
    catalog = described(*names(real), columns="abc")
    assert tables_read(plans, catalog + views(written, *"ab", env=env)) == set(urns(real))
    recommendation, against = advice(plans.json(catalog + reads(written, env=env)))
    assert (recommendation, "no columns" in against) == (None, True)
    two_writers = reads(written, env=env) + reads(written, env=env, flow="second")
    plan = plans.json(catalog + two_writers)
    assert plan["rewrites"] == []
    assert {each["alternatives"][0]["recommendation"] for each in plan["undecided"]} == {None}


@pytest.mark.parametrize(
    ("written", "real"),
    [
        ("snowflake:reporting.s.{}", "snowflake:analytics.s.{}"),
        ("mysql:fin-prod.db.{}", "mysql:shop-prod.db.{}"),
        ("oracle:pdb1.crm.{}", "oracle:crm.{}"),
        ("postgres:eu.db.s.{}", "postgres:db.s.{}"),
    ],
)
def test_a_database_with_a_name_of_its_own_needs_a_sign_of_an_alias_too(plans, written, real):
    items = described(*names(real), columns="abc") + views(written, *"ab")
    recommendation, against = advice(plans.json(items))
    assert (recommendation, "is an alias" in against) == (None, True)
    assert tables_read(plans, items + reads(written)) == set(urns(real))  # a second tool uses the name


def test_the_cluster_of_a_flow_or_another_engines_writer_stands_in_for_columns(plans):
    catalog, real = described(*names("glue:db.{}"), columns="abc"), set(urns("glue:db.{}"))
    on_glue = reads("hive:db.{}", cluster="glue")
    assert tables_read(plans, catalog + on_glue) == real
    through_databricks = catalog + reads("databricks:hive_metastore.db.{}")
    assert reasons(plans.json(through_databricks)) == ["may_be_a_copy"]
    assert tables_read(plans, through_databricks + views("hive:db.{}", *"ab")) == real


@pytest.mark.parametrize(
    ("written", "real"),
    [("hive:d.d.t", "hive:d.t"), ("mssql:d..t", "mssql:d.dbo.t"), ("pg:s.t", "pg:db.s.t")],
)
def test_one_reference_is_enough_where_no_table_can_have_the_name_and_three_columns_agree(
    plans, written, real
):
    assert tables_read(plans, [*described(real, columns="abc"), view_of(ds(written), *"abc")]) == {ds(real)}
    assert advice(plans.json([*described(real, columns="abc"), view_of(ds(written), *"ab")]))[0] == "accept"


def test_an_alias_is_mended_though_its_writer_names_the_real_project_too(plans):
    items = described(*names("bigquery:acme.s.{}", [*TABLES, "x"]), columns="abc")
    items += views("bigquery:alias.s.{}", *"ab") + views("bigquery:acme.s.{}", *"ab", tables="x")
    items += reads("bigquery:alias.s.{}", TABLES[:1])  # it has no columns, and follows the other writer
    assert tables_read(plans, items) == set(urns("bigquery:acme.s.{}", [*TABLES, "x"]))


def loads(pattern, source, env="PROD", flow="daily"):
    """Tasks that fill each table, with column lineage that agrees."""
    items = []
    for table, urn in zip(TABLES, urns(pattern, env=env), strict=True):
        items.append(job(table, [origin := ds(source.format(table))], [urn], flow=flow))
        items[-1]["aspect"]["json"]["fineGrainedLineages"] = [
            {"upstreams": [col(origin, each)], "downstreams": [col(urn, each)]} for each in "ab"
        ]
    return items


@pytest.mark.parametrize(
    ("more", "expected", "word"),
    [
        (loads("glue:db.{}", "s3:files-dev/{}", "DEV"), "reject", "files-dev"),
        (loads("glue:db.{}", "s3:files/{}", "DEV", flow="sandbox_load"), "reject", "sandbox"),
        (
            loads("glue:db.{}", "s3:a/{}", "DEV") + loads("glue:db.{}", "s3:b/{}", flow="live"),
            "reject",
            "producer",
        ),
        (
            [*loads("glue:db.{}", "s3:a/{}", "DEV"), job("x", [ds("glue:db.items")], flow="other")],
            None,
            "other",
        ),
        (
            [
                *views("glue:db.{}", *"ab", env="DEV"),
                chart(ds("glue:db.items"), ds("glue:db.items", "DEV")),
            ],
            "reject",
            "both names",
        ),
    ],
    ids=["bucket", "flow", "producer", "other flow", "read together"],
)
def test_columns_are_not_enough_where_something_shows_a_copy(plans, more, expected, word):
    catalog = described(*names("glue:db.{}"), columns="abc")
    assert len(plans.json(catalog + loads("glue:db.{}", "s3:files/{}", "DEV"))["rewrites"]) == 1
    recommendation, against = advice(plans.json(catalog + more))
    assert (recommendation, word in against) == (expected, True)


@pytest.mark.parametrize("written", ["hive:db.{}", "glue:warehouse.db.{}"])
def test_another_engine_or_instance_with_a_producer_of_its_own_is_asked_about(plans, written):
    items = described(*names("glue:db.{}"), columns="abc") + loads(written, "s3:a/{}")
    assert len(plans.json(items)["rewrites"]) == 1
    assert "producer" in advice(plans.json(items + loads("glue:db.{}", "s3:b/{}", flow="live")))[1]


def test_a_ci_schema_is_recommended_and_a_copy_beside_it_is_not(plans):
    catalog = described(*names("snowflake:dw.sales.{}"), columns="abc")
    assert advice(plans.json(catalog + views("snowflake:dw.pr_17_sales.{}", *"ab")))[0] == "accept"
    assert advice(plans.json(catalog + views("snowflake:dw.sales_2019.{}", *"ab")))[0] is None


@pytest.mark.parametrize("link", ["copy", "sibling"])
def test_two_views_of_one_table_are_no_rivals(plans, link):
    catalog = described(*names("glue:db.{}"), "athena:db.orders", "athena:db.items")
    copy = {"upstreams": [{"dataset": ds("glue:db.orders"), "type": "COPY"}]}
    aspect = (
        ("upstreamLineage", copy) if link == "copy" else ("siblings", {"siblings": [ds("glue:db.orders")]})
    )
    linked = [*catalog, item(ds("athena:db.orders"), *aspect)]

    def read_by_jobs(items):
        return {start for start, end, _ in plans.healed(items) if "dataJob" in end}

    through_athena = {*urns("athena:db.{}", TABLES[:2]), ds("glue:db.stores")}
    assert read_by_jobs(linked + reads("athena:awsdatacatalog.db.{}")) == through_athena
    assert read_by_jobs(linked + reads("athena:db.{}")) == through_athena
    ((offered,),) = (each["alternatives"] for each in plans.json(linked + reads("hive:db.{}"))["undecided"])
    assert offered["after"] == ds("glue:db.items")
    assert reasons(plans.json(catalog + reads("hive:db.{}", TABLES[:2]))) == ["rivals"]


@pytest.mark.parametrize("has_stubs", [False, True])
def test_a_casing_twin_at_the_target_is_settled_as_the_resolver_would(plans, has_stubs):
    items = described(*names("pg:db.s.{}"), columns="abc") + described(*names("pg:Db.S.{}"), columns="x")
    items += views("pg:db.s.{}", *"ab", env="QA") + stubs(*urns("pg:db.s.{}", env="QA") * has_stubs)
    assert tables_read(plans, items) == set(urns("pg:db.s.{}"))


def test_the_name_of_a_flow_tells_two_instances_apart(plans):
    items = described(*names("pg:eu.db.s.{}"), *names("pg:us.db.s.{}"))
    assert plans.sources(items + reads("pg:db.s.{}", flow="load_us")) == set(urns("pg:us.db.s.{}"))


def test_a_run_id_joins_the_entities_of_one_run_and_parts_two_runs(plans):
    items = described(*names("pg:eu.raw.s.{}"), *names("pg:us.raw.s.{}"))
    expected = set()
    for instance, table in (("eu", "orders"), ("us", "items")):
        own = names(f"pg:{instance}.dw.{instance}_marts.{{}}", "ab")
        written = [*urns(f"pg:dw.{instance}_marts.{{}}", "ab"), ds(f"pg:raw.s.{table}")]
        items += described(*own) + [
            item(
                ds(f"dbt:{'raw' if n == 2 else 'dw'}.{instance}.n{n}"),
                "upstreamLineage",
                lineage(urn),
                runId=f"dbt-{instance}",
            )
            for n, urn in enumerate(written)
        ]
        expected |= {*map(ds, own), ds(f"pg:{instance}.raw.s.{table}")}
    assert plans.sources(items) == expected


@pytest.mark.parametrize(
    ("table", "key"), [("glue:d.t", "Location"), ("databricks:c.d.t", "storage_location")]
)
def test_the_storage_path_of_a_table_is_offered(plans, table, key):
    items = [item(ds(table), "datasetProperties", {"customProperties": {key: "s3://b/x/"}})]
    items.append(job("read", [ds("s3:b/x"), ds("s3:b/x/part-0.csv"), ds("s3:b/xy")]))
    assert advice(plans.json(items))[0] == "accept"
    assert plans.sources(items, plans.yaml(items, "--accept", "recommended")) == {ds(table), ds("s3:b/xy")}
    own_dataset = item(ds(table), "upstreamLineage", lineage(ds("s3:b/x")))
    assert reasons(plans.json([*items, own_dataset])) == []


def test_the_storage_path_is_read_from_datahub_too(streamheal, gms):
    gms.model.write(ds("glue:d.t"), "datasetProperties", {"customProperties": {"Location": "s3://b/x"}})
    gms.model.write(VIEW, "upstreamLineage", lineage(ds("s3:b/x")))
    plan = json.loads(streamheal("plan", "--json", env={"STREAMHEAL_DATAHUB__SERVER": gms.url}).stdout)
    assert plan["undecided"][0]["alternatives"][0]["after"] == ds("glue:d.t")


def test_a_source_that_is_named_like_its_copy_is_not_offered(plans):
    items = described(*names("snowflake:corp.raw.jira.{}"))
    items.append(job("sync", urns("jira:jira.{}"), urns("snowflake:raw.jira.{}")))
    plan = plans.json(items)
    assert (len(plan["rewrites"]), plan["undecided"]) == (1, [])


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
    ("written", "real", "beside"),
    [
        ("postgres:db.s.{}", "postgres:eu.db.s.{}", "postgres:db.t.{}"),
        ("hive:web.{}", "databricks:main.web.{}", "hive:logs.{}"),
        ("mysql:db.{}", "mariadb:db.{}", "mysql:db.{}"),
    ],
)
def test_the_writers_other_names_show_that_a_place_was_never_ingested(plans, written, real, beside):
    items = described(*names(real), columns="abc") + views(written, *"ab")
    assert tables_read(plans, items) == set(urns(real))
    others = described(*names(beside, "ab")) + views(beside, tables="ab")
    assert tables_read(plans, items + others) == {*urns(written), *urns(beside, "ab")}


def test_a_second_mistake_does_not_send_a_dev_writer_to_prod(plans):
    items = described(*names("mssql:i.db.s.{}", "abcdefgh"), columns="abc") + described(
        "mssql:i.db.s.a", env="DEV"
    )
    assert plans.json(items + views("mssql:db.s.{}", *"ab", tables="abcdefgh", env="DEV"))["rewrites"] == []


def test_three_whole_names_prove_a_missing_instance_among_tables_that_are_gone(plans):
    items = described(*names("mssql:i.db.s.{}")) + reads("mssql:db.s.{}", [*TABLES, *"abcd"])
    assert plans.sources(items) == {*urns("mssql:i.db.s.{}"), *urns("mssql:db.s.{}", "abcd")}


def test_a_writer_that_lacks_the_instance_of_two_tables_lacks_it_for_each(plans):
    real = ["mysql:i.shop.a", "mysql:j.crm.b"]
    items = [*described(*real), job("read", [ds("mysql:shop.a"), ds("mysql:crm.b")])]
    assert plans.sources(items) == set(map(ds, real))


def test_the_wrong_environment_of_a_writer_holds_on_its_other_platforms(plans):
    items = described(*names("mssql:db.s.{}"), "kafka:clicks", columns="abc")
    items += views("mssql:db.s.{}", *"ab", env="DEV") + views("kafka:{}", tables=["clicks"], env="DEV")
    assert tables_read(plans, items) == {*urns("mssql:db.s.{}"), ds("kafka:clicks")}


def test_columns_tell_two_instances_apart_and_without_them_a_person_does(plans):
    twins = described(*names("pg:eu.db.s.{}"), columns="abc") + described(
        *names("pg:us.db.s.{}"), columns="abd"
    )
    (rewrite,) = plans.json(twins + views("pg:db.s.{}", *"abd"))["rewrites"]
    assert rewrite["after"] == ds("pg:us.db.s.items")
    plan = plans.json(twins + views("pg:db.s.{}", *"ab"))
    assert reasons(plan) == ["rivals"]
    assert [each["rewrite"]["add_prefix"] for each in plan["undecided"][0]["alternatives"]] == ["eu.", "us."]


def test_a_view_refers_to_its_own_instance(plans):
    items = described(*names("pg:eu.db.s.{}"), *names("pg:us.db.s.{}"), "pg:us.db.s.view")
    items.append(item(ds("pg:us.db.s.view"), "upstreamLineage", lineage(*urns("pg:db.s.{}"))))
    assert plans.sources(items) == set(urns("pg:us.db.s.{}"))


def test_a_schema_that_only_the_other_instance_has_is_not_sent_there(plans):
    items = described(*names("pg:eu.db.s.{}"), *names("pg:us.db.t.{}", "ab"))
    items += reads("pg:db.s.{}") + reads("pg:db.t.{}", "ab")
    assert plans.sources(items) == {*urns("pg:eu.db.s.{}"), *urns("pg:db.t.{}", "ab")}


def test_a_missing_instance_is_asked_about_if_lineage_names_one_that_was_never_ingested(plans):
    items = described(*names("mssql:eu.db.s.{}")) + reads("mssql:db.s.{}")
    assert plans.sources(items) == set(urns("mssql:eu.db.s.{}"))
    items += reads("mssql:corp.db.s.{}", flow="other")
    assert set(reasons(plans.json(items))) == {"rivals", "may_be_a_copy"}


def test_a_writer_that_rightly_names_dev_tables_stays_in_dev(plans):
    items = described(*names("pg:db.s.{}"), columns="abc") + described("pg:crm.s.leads", env="DEV")
    items += views("pg:db.s.{}", *"ab", env="DEV")
    assert len(plans.json(items)["rewrites"]) == 1
    assert reasons(plans.json(items + views("pg:crm.s.{}", tables=["leads"], env="DEV"))) == []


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
    (tie,) = plans.json(items)["ties"]
    assert (tie["reference"], tie["datasets"]) == (ds("pg:db.x"), urns("pg:db.{}.x", "ab"))


def test_one_table_does_not_go_to_another_database_than_the_tables_beside_it(plans):
    items = described(*names("pg:crm.public.{}", "abc"), "pg:shop.public.x") + reads("pg:public.{}", "abcx")
    assert plans.sources(items) == {*urns("pg:crm.public.{}", "abc"), ds("pg:public.x")}


def test_each_writer_gets_its_own_table_for_a_name_that_they_share(plans):
    items = described(*names("pg:eu.db.s.{}", "abx"), *names("pg:us.db.s.{}", "cdx")) + stubs(ds("pg:db.s.x"))
    items += reads("pg:db.s.{}", "abx", flow="one") + reads("pg:db.s.{}", "cdx", flow="two")
    assert plans.sources(items) == {*urns("pg:eu.db.s.{}", "abx"), *urns("pg:us.db.s.{}", "cdx")}


def test_a_stub_that_dbt_has_given_a_name_is_mended_and_one_without_a_namesake_stays_real(plans):
    named = [
        item(urn, "datasetProperties", {"name": "t"}) for urn in urns("postgres:main.db.s.{}", [*TABLES, "x"])
    ]
    items = (
        described(*names("postgres:corp.db.s.{}"), columns="abc")
        + named
        + views("postgres:main.db.s.{}", *"ab", tables=[*TABLES, "x"])
        + described(*(f"looker:postgres:main.db.s.{{}}.{table}.PROD" for table in [*TABLES, "x"]))
    )
    assert tables_read(plans, items) == {*urns("postgres:corp.db.s.{}"), ds("postgres:main.db.s.x")}
    assert plans.json(items)["dry_run"]["table_edges"]["after"]["whole"] == 4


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
        {"reference": ds("pg:events"), "datasets": [], "ids": []}
    ]


@pytest.mark.parametrize(("count", "added"), [(1, []), (3, ["rule column_spelling"])])
def test_column_spelling_needs_several_columns(plans, count, added):
    view = view_of(ds("pg:t"), *["a_id", "b_id", "c_id"][:count])
    assert plans.json([*described("pg:t", columns=["AId", "BId", "CId"]), view])["added"] == added


@pytest.mark.parametrize(
    ("written", "real"),
    [("postgres:main.shop.sales.{}", "postgres:shop.sales.{}"), ("hive:sales.{}", "glue:sales.{}")],
)
def test_a_flow_that_says_dev_counts_against_a_common_mistake_too(plans, written, real):
    catalog = described(*names(real), columns="abc")
    assert len(plans.json(catalog + loads(written, "s3:a/{}"))["rewrites"]) == 1
    assert "says 'dev'" in advice(plans.json(catalog + loads(written, "s3:a/{}", flow="load_dev")))[1]


@pytest.mark.parametrize("instance", ["legacy", "replica", "archive"])
def test_a_missing_instance_that_names_a_second_system_is_left_to_a_person(plans, instance):
    items = described(*names(f"postgres:{instance}.shop.sales.{{}}")) + reads("postgres:shop.sales.{}")
    assert len(reasons(plans.json(items))) == 1
