import pytest

from streamheal.heal import Reason
from tests.support.metadata import CHART, col, ds, happen, healer_of, schema, table_of

V2 = "[version=2.0].[type=string]."


@pytest.mark.parametrize(
    ("catalog", "reference", "verdict", "target"),
    [
        (["mssql:Gov.sales.PARTNERS"], "mssql:gov.sales.partners", "NORMALIZED", "mssql:Gov.sales.PARTNERS"),
        (["mysql:shop.Orders", "mysql:shop.ORDERS"], "mysql:shop.orders", "UNRESOLVED", None),
        (["bigquery:p.d.AM100", "bigquery:p.d.am100"], "bigquery:p.d.am100", "EXACT", None),
        (["bigquery:p.d.AM100", "bigquery:p.d.am100"], "bigquery:p.d.AM100", "EXACT", None),
        (
            ["bigquery:p.d.AM100", "bigquery:p.d.am100"],
            "bigquery:p.d.Am100",
            "NORMALIZED",
            "bigquery:p.d.am100",
        ),
        (["snowflake:Prod_SF.db.s.t"], "snowflake:Prod_SF.DB.S.T", "NORMALIZED", "snowflake:Prod_SF.db.s.t"),
        (["bigquery:p.raw.foo"], "bigquery:p.tmp.foo", "UNRESOLVED", None),
        ([ds("bigquery:p.d.t", "DEV")], "bigquery:p.d.t", "UNRESOLVED", None),
        (["dbt:db.s.t"], "snowflake:db.s.t", "UNRESOLVED", None),
        (["snowflake:db.s.t"], "Snowflake:db.s.t", "UNRESOLVED", None),
        (["snowflake:a.db.s.t"], "snowflake:b.db.s.t", "UNRESOLVED", None),
        (["s3:b/Report (1).csv"], "s3:b/report (1).csv", "NORMALIZED", "s3:b/Report (1).csv"),
    ],
)
def test_tables(catalog, reference, verdict, target):
    found = healer_of(catalog).resolve(ds(reference))
    assert (found.verdict, found.urn) == (verdict, ds(target or reference))


def test_a_soft_deleted_table_gives_way_to_its_live_twin():
    table = table_of(["snowflake:P.t", "snowflake:p.t"])
    happen(table, ds("snowflake:P.t"), "status", {"removed": True})
    assert healer_of(table).resolve(ds("snowflake:P.t")).urn == ds("snowflake:p.t")


@pytest.mark.parametrize(
    ("columns", "path", "verdict", "target"),
    [
        (["CustomerId"], "customerid", "NORMALIZED", "CustomerId"),
        ([V2 + "Name"], "name", "NORMALIZED", "Name"),
        ([V2 + "Name"], "Name", "EXACT", None),
        ([V2 + "Name"], V2 + "name", "NORMALIZED", V2 + "Name"),
        (["Name"], V2 + "name", "NORMALIZED", V2 + "Name"),
        (["Name"], V2 + "Name", "EXACT", None),
        (["Col", "COL"], "Col", "EXACT", None),
        (["Col", "COL"], "col", "UNRESOLVED", None),
        (["col", "COL"], "Col", "NORMALIZED", "col"),
        (["a"], "b", "UNRESOLVED", None),
        (["a"], "[version=2.0].[type=a]", "UNRESOLVED", None),
        (["[version=2.0].[type=struct].A.[type=int].B"], "a.b", "NORMALIZED", "A.B"),
        (
            ["A.B"],
            "[version=2.0].[type=x.Y.z].a.[type=int].b",
            "NORMALIZED",
            "[version=2.0].[type=x.Y.z].A.[type=int].B",
        ),
        (
            ["[version=2.0].[type=Rec].A"],
            "[version=2.0].[type=rec].a",
            "NORMALIZED",
            "[version=2.0].[type=Rec].A",
        ),
        (["[version=2.0].[type=int].A", "[version=2.0].[type=long].A"], "a", "NORMALIZED", "A"),
        (["Sum(X)"], "sum%28x%29", "NORMALIZED", "Sum%28X%29"),
        (["Sum(X)"], "Sum(X)", "EXACT", None),
        ([], "anything", None, None),
    ],
)
def test_columns(columns, path, verdict, target):
    found = healer_of({"glue:d.t": columns}).resolve(col("glue:d.t", path))
    assert (found.verdict, found.urn) == (verdict, col("glue:d.t", target or path))


@pytest.mark.parametrize(("columns", "reason"), [([], Reason.COLUMN_UNCHECKED), (["b"], Reason.NO_COLUMN)])
def test_a_table_heals_even_where_its_column_cannot(columns, reason):
    found = healer_of({"glue:D.T": columns}).resolve(col("glue:d.t", "A"))
    assert (found.verdict, found.urn, found.reason) == ("NORMALIZED", col("glue:D.T", "A"), reason)


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [
        ({}, "NORMALIZED"),
        ({"upstream_platforms": [{"platform": "hive"}]}, None),
        ({"upstream_platforms": [{"platform": "hive"}], "resolve_all_platforms": True}, "NORMALIZED"),
        (
            {"upstream_platforms": [{"platform": "glue", "env": "DEV", "platform_instance": "x"}]},
            "NORMALIZED",
        ),
        ({"rules": []}, "UNRESOLVED"),
    ],
)
def test_scope_is_by_platform(settings, verdict):
    assert healer_of(["glue:D.T"], **settings).resolve(ds("glue:d.t")).verdict == verdict


@pytest.mark.parametrize(
    ("reference", "reason"),
    [
        ("", Reason.MALFORMED),
        ("urn:li:dataset:(urn:li:dataPlatform:glue,d.t)", Reason.MALFORMED),
        (ds("glue:" + "x" * 9000), Reason.MALFORMED),
        ("urn:li:schemaField:(x)", Reason.MALFORMED),
        (CHART, Reason.NOT_A_DATASET),
        (col(CHART, "a"), Reason.NOT_A_DATASET),
    ],
)
def test_what_is_no_dataset_gets_no_verdict(reference, reason):
    found = healer_of([]).resolve(reference)
    assert (found.verdict, found.reason, found.urn) == (None, reason, reference)


def test_a_change_to_the_catalog_is_seen_by_the_next_record():
    table = table_of([])
    healer, reference = healer_of(table), col("glue:D.t", "a")
    steps = [
        ((ds("glue:D.T"),), col("glue:D.T", "a")),
        ((ds("glue:D.T"), "schemaMetadata", schema("A")), col("glue:D.T", "A")),
        ((ds("glue:d.t"),), col("glue:d.t", "a")),
        ((ds("glue:d.t"), "status", {"removed": True}), col("glue:D.T", "A")),
        ((ds("glue:D.T"), "schemaMetadata", None, "DELETE"), col("glue:D.T", "a")),
        ((ds("glue:D.T"), "datasetKey", None, "DELETE"), reference),
    ]
    assert healer.resolve(reference).urn == reference
    for event, target in steps:
        happen(table, *event)
        assert healer.resolve(reference).urn == target


def test_a_change_is_seen_even_after_more_changes_than_the_feed_holds():
    table = table_of([])
    healer = healer_of(table)
    assert healer.resolve(ds("glue:d.t")).verdict == "UNRESOLVED"
    happen(table, ds("glue:D.T"))
    table.changes.publish(["other"] * 200_000)
    assert healer.resolve(ds("glue:d.t")).verdict == "NORMALIZED"
