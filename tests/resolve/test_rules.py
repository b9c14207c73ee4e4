import pytest

from streamheal.heal import Reason
from streamheal.names.rules import RULES
from tests.support.metadata import JOB, VIEW, col, ds, happen, healer_of, lineage, table_of, upstreams_of

BLOB = "https://acct.blob.core.windows.net"
SERVER = "mssql://foo.database.windows.net"
V2 = "[version=2.0].[type=string]."

HEALED = [
    ("snowflake:poc.s.v", 'snowflake:"poc"."s"."v"', "quotes"),
    ("snowflake:poc.s.v", 'snowflake:"POC".s."V"', "quotes+case"),
    ("snowflake:poc.s.v.1", 'snowflake:"poc"."s"."v.1"', "quotes"),
    ('snowflake:poc."s.1".v', 'snowflake:"poc"."s.1"."v"', "quotes"),
    ('snowflake:poc.s.a"b', 'snowflake:poc.s."a""b"', "quotes"),
    ("databricks:my-cat.s.t", "databricks:`my-cat`.s.t", "quotes"),
    ("bigquery:p.d.u", "bigquery:`p.d.u`", "quotes"),
    ("bigquery:p.d.u", "bigquery:`p.d`.u", "quotes"),
    ("mssql:db.dbo.t", "mssql:[db].[dbo].[t]", "quotes"),
    ("mssql:db.dbo.a]b c", "mssql:db.dbo.[a]]b c]", "quotes"),
    ("s3:b/a/t", "s3:/b/a/t", "paths"),
    ("s3:b/a/t", "s3:b//a///t", "paths"),
    ("s3:b/a/t", "s3:b/a/t/", "paths"),
    ("s3:b/a/t", "s3:b/ a /t", "paths"),
    ("s3:b/a/t", "s3:/B/A/t/", "paths+case"),
    ("s3:b/a/t", "s3:s3a://b/a/t/", "paths"),
    ("s3:b/a/t", "s3:https://b.s3.eu-west-1.amazonaws.com/a/t", "paths"),
    ("s3:b/a/t", "s3:https://s3.amazonaws.com/b/a/t", "paths"),
    ("s3:b/f.csv", "s3:b/f_csv", "paths"),
    ("s3:b/my_f.csv", "s3:b//my_f_csv", "paths"),
    ("s3:b/%7Bx%7D", "s3:b/{x}", "paths"),
    ("gcs:b/k", "gcs:gs://b/k", "paths"),
    ("abs:c/a b/f.txt", "abs:HTTPS://Acct.blob.core.windows.net//c/ a%20b/f.TXT", "paths"),
    ("abs:c/t", "abs:abfss://c@acct.dfs.core.windows.net/t", "paths"),
    ("adlsGen1:a/f.csv", "adlsGen1:https://store.azuredatalakestore.net/a/f.csv", "paths"),
    ("mssql:bar.dbo.foo bar", f"mssql:{SERVER}/[bar]/dbo/[foo bar]", "paths"),
    # The catalog's own names are normalized too.
    ("s3:b/a/t/", "s3:b/a/t", "paths"),
    ("s3:/b//a/t", "s3:b/a/t/", "paths"),
    ("s3:B/a/t/", "s3:b/a/t", "paths+case"),
    ("s3:s3://b/a/t", "s3:b/a/t", "paths"),
    ("hdfs:/data/t", "hdfs:data/t", "paths"),
    ("kafka:a.{env}", "kafka:a.%7Benv%7D", "paths"),
    (f"abs:{BLOB}//c/t", "abs:abfss://c@acct.dfs.core.windows.net/t", "paths"),
    (f"abs:{BLOB}/c/t", "abs:c/t", "paths"),
    ("s3:b/t", "s3:b/t/dt=1", "partitions"),
    ("s3:b/t", "s3:b/t/y=2024/m=01/part-0.snappy.parquet", "partitions"),
    ("s3:b/t", "s3:b/t/2024/01", "partitions"),
    ("s3:b/t", "s3:b/t/region=eu/2024/01/31/23/part-0.parquet", "partitions"),
    ("s3:b/t", "s3:b/t/2024-01-31", "partitions"),
    ("s3:b/t", "s3:b/t/dt%3D1/", "partitions"),
    ("s3:b/t/", "s3:B/t/dt=1", "paths+partitions+case"),
    ("s3:b/env=prod/t", "s3:b/env=prod/t/dt=1", "partitions"),
    ("bigquery:p.d.t", "bigquery:p.d.t$20240101", "partitions"),
    ("bigquery:p.d.t", "bigquery:`p.d.t@-3600000`", "quotes+partitions"),
]


@pytest.mark.parametrize(("real", "reference", "rule"), HEALED)
@pytest.mark.parametrize("others", [False, True], ids=["alone", "with all rules"])
def test_a_rule_heals_and_is_named(real, reference, rule, others):
    found = healer_of([real], rules=RULES if others else rule.split("+")).resolve(ds(reference))
    assert (found.verdict, found.urn, found.rule) == ("NORMALIZED", ds(real), rule)


@pytest.mark.parametrize(("real", "reference", "rule"), HEALED)
def test_a_rule_that_is_off_heals_nothing(real, reference, rule):
    healer = healer_of([real], rules=[each for each in RULES if each != rule.split("+")[-1]])
    assert healer.resolve(ds(reference)).verdict == "UNRESOLVED"


@pytest.mark.parametrize(("real", "reference", "rule"), HEALED)
def test_a_reference_that_exists_stays(real, reference, rule):
    assert healer_of([real, reference], rules=RULES).resolve(ds(reference)).verdict == "EXACT"


@pytest.mark.parametrize(
    ("catalog", "reference"),
    [
        (["bigquery:p.raw.foo"], "bigquery:p.tmp.foo"),
        ([ds("bigquery:p.d.t", "DEV")], "bigquery:p.d.t"),
        ([ds("s3:b/t/", "DEV")], "s3:b/t"),
        (["dbt:db.s.t"], "snowflake:db.s.t"),
        (["gcs:b1/k/x", "gcs:b2/k/x"], "gs:k/x"),
        (["gcs:b1/k/x", "gcs:b2/k/x"], "gcs:k/x"),
        (["s3:lake.b/t"], "s3:b/t"),
        (["iceberg:db.t"], "hive:db.t"),
        (["snowflake:poc.s.v"], 'snowflake:"poc.s"."v"'),
        (["snowflake:poc.s.v"], 'snowflake:"poc.s.v"'),
        (["snowflake:inst.poc.s.v"], 'snowflake:"inst.poc".s.v'),
        (["databricks:c.s.t"], "databricks:`c.s.t`"),
        (["snowflake:poc.s.v"], 'snowflake:"poc.s.v'),
        (["s3:b/t"], "s3:b/t2"),
        (["s3:b/t"], "s3:b/t2/dt=1"),
        (["s3:b/t"], "s3:b/t/f.csv"),
        (["s3:b/t"], "s3:b/t/2024"),
        (["s3:b/t"], "s3:b/t/2024/13"),
        (["s3:b/t"], "s3:b/t/2024/01/orders"),
        (["s3:b"], "s3:b/env=prod/orders"),
        (["s3:b"], "s3:b/env=prod/orders/dt=1"),
        (["s3:b/f_csv"], "s3:b/f.csv"),
        (["s3:b/t"], "s3:gs://b/t"),
        (["gcs:b/a/t"], "gcs:b/ a/t"),
        (["kafka:a/b"], "kafka:a//b"),
        (["kafka:a"], "kafka:a/dt=1"),
        (["abs:c/t"], f"s3:{BLOB}/c/t"),
        (["abs:https://other.blob.core.windows.net/c/t"], f"abs:{BLOB}/c/t"),
        (["abs:https://other.blob.core.windows.net/c/t"], f"abs:{BLOB}/c/t/dt=1"),
        (["mssql:mssql://other.database.windows.net/db/dbo/t"], f"mssql:{SERVER}/db/dbo/t"),
        (["bigquery:p.d.events"], "bigquery:p.d.events_20240101"),
        (["s3:b/t"], "s3:/"),
    ],
)
def test_no_rule_invents_an_edge(catalog, reference):
    found = healer_of(catalog, rules=RULES).resolve(ds(reference))
    assert (found.verdict, found.reason, found.urn) == ("UNRESOLVED", Reason.NO_DATASET, ds(reference))


@pytest.mark.parametrize(
    ("catalog", "reference"),
    [
        (["mysql:shop.Orders", "mysql:shop.ORDERS"], "mysql:shop.orders"),
        (["mysql:shop.Orders", "mysql:shop.ORDERS"], "mysql:`shop`.`orders`"),
        (["s3:b/t/", "s3:/b/t"], "s3:b//t"),
        (["s3:b/T/Dt=1", "s3:b/T/DT=1", "s3:b/t"], "s3:b/t/dt=1"),
        ([f"abs:{BLOB}/c/t", "abs:https://other.blob.core.windows.net/c/t"], "abs:c/t"),
    ],
)
def test_a_tie_is_refused_and_no_later_rule_breaks_it(catalog, reference):
    found = healer_of(catalog, rules=RULES).resolve(ds(reference))
    assert (found.verdict, found.reason) == ("UNRESOLVED", Reason.AMBIGUOUS_DATASET)


@pytest.mark.parametrize(
    ("nearer", "further", "reference"),
    [
        ("s3:b/t", "s3:b/t/", "s3:/b/t"),
        ("s3:b/t/", "s3:B/t/", "s3:/b/t"),
        ("s3:b/f_csv", "s3:b/f.csv", "s3:b//f_csv"),
        ("s3:b/t/y=1", "s3:b/t", "s3:b/t/y=1/m=2"),
        ("s3:b/t/dt=1", "s3:b/t", "s3:b/t/dt=1/"),
    ],
)
def test_the_nearest_reading_wins(nearer, further, reference):
    assert healer_of([further, nearer], rules=RULES).resolve(ds(reference)).urn == ds(nearer)


@pytest.mark.parametrize(("real", "reference"), [("b/f.csv", "b/f.CSV"), ("b/f.CSV", "b/f.csv")])
def test_paths_alone_ignores_the_case_of_an_extension_and_no_other(real, reference):
    healer = healer_of([f"s3:{real}"], rules=["paths"])
    assert healer.resolve(ds(f"s3:{reference}")).urn == ds(f"s3:{real}")
    assert healer.resolve(ds("s3:b/F.csv")).verdict == "UNRESOLVED"


def test_partitions_of_one_table_become_one_edge():
    given = lineage(ds("s3:b/t/dt=1"), ds("s3:b/t/dt=2"), ds("s3:b/t2"))
    healed = healer_of(["s3:b/t"], rules=["partitions"]).heal(VIEW, "upstreamLineage", given)
    assert upstreams_of(healed.aspect) == [ds("s3:b/t"), ds("s3:b/t2")]
    assert [rewrite.rule for rewrite in healed.rewrites] == ["partitions"] * 2


def test_a_table_built_from_its_own_partition_gets_no_self_loop():
    healer = healer_of(["s3:b/t"], rules=RULES, same_platform=True)
    assert not healer.heal(ds("s3:b/t"), "upstreamLineage", lineage(ds("s3:b/t/dt=1"))).changed


@pytest.mark.parametrize(
    ("shard_set", "reference", "rule"),
    [
        ("p.d.events", "p.d.events_20240101", "shards"),
        ("p.d.events", "p.d.events20241231", "shards"),
        ("p.d.events", "p.d.events_*", "shards"),
        ("p.d.events", "p.d.events_2024*", "shards"),
        ("p.d.events", "p.d.events_yyyymmdd", "shards"),
        ("p.d.events_yyyymmdd", "p.d.events_20240101", "shards"),
        ("p.d.d", "p.d.20240101", "shards"),
        ("p.d.events", "`p.d.Events_20240101`", "quotes+shards+case"),
        ("p.d.events", "p.d.events_20241301", None),
        ("p.d.events", "p.d.events_2024", None),
        ("p.d.events", "p.d.events_intraday_20240101", None),
        ("p.d.events_1", "p.d.events_120240101", None),
    ],
)
def test_a_shard_heals_to_its_shard_set(shard_set, reference, rule):
    table = table_of([])
    happen(table, ds(f"bigquery:{shard_set}"), "subTypes", {"typeNames": ["Sharded Table", "Table"]})
    found = healer_of(table, rules=RULES).resolve(ds(f"bigquery:{reference}"))
    assert (found.urn, found.rule) == (ds(f"bigquery:{shard_set if rule else reference}"), rule)


@pytest.mark.parametrize(
    ("described", "stubs", "reference", "target", "rule"),
    [
        (["db.s.t"], ["DB.S.T"], "DB.S.T", "db.s.t", "twins"),
        (["DB.S.T"], ["db.s.t"], "Db.S.T", "DB.S.T", "case+twins"),
        (["DB.S.T"], ["db.S.T"], "db.s.t", "DB.S.T", "case+twins"),
        (["db.s.t"], ["DB.S.T"], '"DB"."S"."T"', "db.s.t", "quotes+twins"),
        (["db.s.t", "DB.S.T"], [], "DB.S.T", "DB.S.T", None),
        (["db.s.t", "Db.S.T"], ["DB.S.T"], "DB.S.T", "DB.S.T", None),
        ([], ["db.s.t", "DB.S.T"], "DB.S.T", "DB.S.T", None),
    ],
)
def test_a_stub_gives_way_to_its_only_described_twin(described, stubs, reference, target, rule):
    table = table_of([f"snowflake:{name}" for name in described])
    for name in stubs:
        happen(table, ds(f"snowflake:{name}"), "datasetKey", {})
    found = healer_of(table, rules=RULES).resolve(ds(f"snowflake:{reference}"))
    assert (found.dataset, found.rule) == (ds(f"snowflake:{target}"), rule)
    for name in stubs:
        assert healer_of(table).resolve(ds(f"snowflake:{name}")).verdict == "EXACT"


@pytest.mark.parametrize(
    ("columns", "path", "target", "rule"),
    [
        (["CustomerId"], "customer_id", "CustomerId", "column_spelling"),
        ([V2 + "customer_id"], V2 + "CustomerID", V2 + "customer_id", "column_spelling"),
        (["Addr.Zip_Code"], "addr.zipcode", "Addr.Zip_Code", "column_spelling"),
        (["Customer_Id", "CustomerId"], "customer_id", "Customer_Id", "case"),
        (["Id"], "T.Id", "Id", "qualified_columns"),
        (["Id"], "t.id", "Id", "case+qualified_columns"),
        (["Name"], '"Name"', "Name", "quotes"),
        (["Name"], "[name]", "Name", "quotes+case"),
    ],
)
def test_a_column_heals_by_its_spelling(columns, path, target, rule):
    catalog, reference = {"glue:d.t": columns}, col("glue:d.t", path)
    found = healer_of(catalog, rules=RULES).resolve(reference)
    assert (found.urn, found.rule) == (col("glue:d.t", target), rule)
    assert (healer_of(catalog).resolve(reference).verdict == "UNRESOLVED") == (rule != "case")


@pytest.mark.parametrize(
    ("columns", "path", "reason"),
    [
        (["max_price"], "min_price", Reason.NO_COLUMN),
        (["dim_customer_id"], "customer_id", Reason.NO_COLUMN),
        (["q_12"], "q_1_2", Reason.NO_COLUMN),
        (["a.b"], "a_b", Reason.NO_COLUMN),
        (["customerid", "customer_id"], "_customer_id", Reason.AMBIGUOUS_COLUMN),
        (["Col", "COL"], "col", Reason.AMBIGUOUS_COLUMN),
    ],
)
def test_the_stream_writes_no_looser_match_of_a_column(columns, path, reason):
    found = healer_of({"glue:d.t": columns}, rules=RULES).resolve(col("glue:d.t", path))
    assert (found.verdict, found.reason) == ("UNRESOLVED", reason)


@pytest.mark.parametrize(
    ("columns", "path"), [(["id"], "other.id"), (["id", "t", "t.x"], "t.id"), (["id"], "t.")]
)
def test_only_the_tables_own_name_is_dropped_from_a_column(columns, path):
    assert (
        healer_of({"glue:d.t": columns}, rules=RULES).resolve(col("glue:d.t", path)).verdict == "UNRESOLVED"
    )


def test_a_column_names_the_rules_of_its_table_and_its_own_in_one_order():
    found = healer_of({"mssql:db.t": ["OrderId"]}, rules=RULES).resolve(col("mssql:[DB].[t]", "order_id"))
    assert (found.urn, found.rule) == (col("mssql:db.t", "OrderId"), "quotes+case+column_spelling")


def test_the_output_of_a_job_heals_by_a_rule_too():
    healer = healer_of(["s3:b/t"], rules=RULES, downstream=True)
    healed = healer.heal(JOB, "dataJobInputOutput", {"outputDatasets": [ds("s3:b/t/dt=1")]})
    assert healed.aspect == {"outputDatasets": [ds("s3:b/t")]}
