import pytest
from datahub.emitter.mce_builder import make_data_job_urn, make_dataset_urn_with_platform_instance
from datahub.metadata.schema_classes import FabricTypeClass

from streamheal.csv_import.header import COLUMNS
from streamheal.settings.section import ENVIRONMENTS
from tests.support.metadata import JOB, col, ds
from tests.support.sheets import CATALOG, LOAD, ORDERS, RAW, column, column_edges, edges, end, row


def source_of(result):
    (source,), _ = edges(result.model)
    return source


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("postgres:a/b/c", "postgres:a.b.c"),
        ("PostgreSQL:/a / b/c/", "postgres:a.b.c"),
        ("SQL Server:a.b.c", "mssql:a.b.c"),
        ("mssql:a . b. c", "mssql:a.b.c"),
        ("mssql:a/b/No. 1", "mssql:a.b.No. 1"),
        ("mysql:def/shop/t", "mysql:shop.t"),
        ("athena:AwsDataCatalog/db/t", "athena:db.t"),
        ("kafka:orders.v1", "kafka:orders.v1"),
        ("s3:bucket/a/b.csv", "s3:bucket/a/b.csv"),
        ("s3:s3://bucket/a/", "s3:bucket/a"),
        ("abs:abfss://container@account.dfs.core.windows.net/a", "abs:container/a"),
        ("ADLSGen2:container/a", "adlsGen2:container/a"),
        ("file:/data/a.csv", "file:/data/a.csv"),
        ("hive:db/t (a,b)", "hive:db.t %28a%2Cb%29"),
    ],
)
def test_an_identity_becomes_the_platforms_name(imported, given, name):
    assert source_of(imported([row(given)])) == ds(name)


@pytest.mark.parametrize("given", ["mssql:erp//orders", "mssql:erp..orders"])
def test_an_empty_part_is_an_error_with_slashes_or_dots(refused, given):
    assert "lacks a part" in refused([row(given)])


def test_a_job_is_the_same_however_its_accents_are_saved(imported):
    rows = [row(job=name, Transformation_Connection=name) for name in ("caf\u00e9", "cafe\u0301")]
    assert imported(rows).items == imported(rows[:1]).items


def test_a_connector_is_spelled_as_the_catalog_spells_the_platform(imported):
    assert source_of(imported([row("openapi:pets")], catalog=["OpenApi:pets"])) == ds("OpenApi:pets")


@pytest.mark.parametrize(
    ("connector", "meant"),
    [("snowflak", "snowflake"), ("Bigqeury", "bigquery"), ("SQL Sever", "mssql"), ("ledgr", "ledger")],
)
def test_a_misspelt_connector_is_an_error_unless_it_is_a_urn(imported, refused, connector, meant):
    catalog = [*CATALOG, "ledger:t"]
    assert f"correct it to {meant}," in refused([row(f"{connector}:t")], catalog=catalog)
    as_urn = row("x:t", Source_Connector=f"urn:li:dataPlatform:{connector}")
    assert "1 created" in imported([as_urn], catalog=catalog).counts


@pytest.mark.parametrize("connector", ["salesforce", "mysql", "preset", "sap", "s4", "hdfs", "dbfs"])
def test_a_new_platform_is_no_misspelling(imported, connector):
    assert "1 created" in imported([row(f"{connector}:t")]).counts


def test_a_urn_needs_no_connector_or_connection(imported):
    urn = ds("snowflake:A/B.c", "DEV")
    assert source_of(imported([row(end(urn, connection="ignored"))])) == urn


@pytest.mark.parametrize(
    "source",
    [
        column("postgres:shop/public/orders/id"),
        column("postgres:shop.public.orders.id"),
        column(col(ORDERS, "id")),
        end(ORDERS, "column", name="id"),
    ],
)
def test_a_column_links_columns_and_their_datasets(imported, source):
    model = imported([row(source, column("snowflake:dw/raw/orders/order_id"))]).model
    assert column_edges(model) == [(col(ORDERS, "id"), col(RAW, "order_id"))]
    assert edges(model) == ([ORDERS], [RAW])


@pytest.mark.parametrize("connection", ["default", "DEFAULT", ""])
def test_the_default_connection_is_no_instance(imported, connection):
    assert source_of(imported([row(Source_Connection=connection)])) == ORDERS


@pytest.mark.parametrize(("instance", "env"), [("eu", "PROD"), ("Eu.West", "PROD"), ("eu", "DEV")])
def test_a_connection_is_an_instance_that_the_catalog_has(imported, instance, env):
    known, new = (make_dataset_urn_with_platform_instance("hive", n, instance, env) for n in ("d.a", "d.b"))
    ends = [end(f"hive:d/{name}", connection=instance.upper()) for name in "ab"]
    assert edges(imported([row(*ends)], catalog=[known]).model) == ([known], [new])


def test_an_instance_in_several_environments_is_never_guessed(imported, refused):
    rows = [row(end("hive:d/t", connection="eu"))]
    catalog = [ds("hive:eu.d.t", env) for env in ("DEV", "QA")]
    assert "has 'eu' in DEV and QA; choose one in csv.connections" in refused(rows, catalog=catalog)
    model = imported(rows, catalog=catalog, settings={"csv": {"env": "qa"}}).model
    assert edges(model, LOAD.replace("PROD", "QA"))[0] == [catalog[1]]


def test_a_connection_can_be_mapped_for_all_platforms_or_for_one(imported):
    connections = {"Live": {"platform_instance": "eu", "env": "corp"}, "snowflake/live": {}}
    rows = [row(Source_Connection="LIVE", Target_Connection="live")]
    model = imported(rows, settings={"csv": {"connections": connections}}).model
    assert edges(model) == ([ds("postgres:eu.shop.public.orders", "CORP")], [RAW])


@pytest.mark.parametrize("unknown", ["skip", "partial", "full"])
def test_an_unknown_connection_is_an_error_and_is_never_created(refused, unknown):
    said = refused([row(Source_Connection="eu", Target_Connection="dw")], "--unknown", unknown)
    assert "row 2, column 'Source Connection': the catalog has no postgres instance 'eu'" in said
    assert "row 2, column 'Target Connection': the catalog has no snowflake instance 'dw'" in said


def test_a_created_dataset_vouches_for_no_connection(refused):
    assert "no hive instance 'eu'" in refused([row("hive:eu/d/t"), row(end("hive:d/t", connection="eu"))])


@pytest.mark.parametrize(("connection", "flow"), [("Any (name), at all",) * 2, ("", "default")])
def test_a_transformation_is_a_job_in_the_flow_of_its_connection(imported, connection, flow):
    model = imported([row(job="a/b,c", Transformation_Connection=connection)]).model
    job = make_data_job_urn("cron", flow, "a/b,c", "PROD")
    assert model.aspect(model.aspect(job, "dataJobInfo")["flowUrn"], "dataFlowInfo") == {"name": flow}
    assert edges(model, job) == ([ORDERS], [RAW])


def test_a_transformation_can_be_the_urn_of_a_job(imported):
    assert edges(imported([row(job=JOB)]).model, JOB) == ([ORDERS], [RAW])


def test_every_error_is_named_at_once(refused):
    said = refused([row() | dict.fromkeys(COLUMNS, "") | {"Note": "x"}, row(), row(Target_Type="Tabel")])
    assert [line for line in said.splitlines() if "row 2" in line] == [
        f"error: row 2, column '{name}': is empty" for name in COLUMNS if not name.endswith("Connection")
    ]
    assert "row 4, column 'Target Type': 'Tabel' is none of Table, View," in said
    assert "has 12 errors, so nothing was written" in said


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (row("hive:db//t"), "'Source Identity': 'db//t' lacks a part"),
        (row(column("hive:t")), "'Source Identity': 't' lacks a part; write it as db/schema/table/column"),
        (row("hi,ve:t"), "'Source Connector': 'hi,ve' is not the name of a platform"),
        (row("hive:a\x1b[2Jb"), r"'Source Identity': 'a\x1b[2Jb' holds a line break or another control"),
        (row("hive:" + "é" * 80), "'Source Identity': makes a URN of 547 bytes once encoded"),
        (row("hive:" + "x" * 9000), "'Source Identity': is longer than 2,000 characters"),
        (row("urn:li:chart:(a,b)"), "'Source Identity': 'urn:li:chart:(a,b)' is not the URN of a dataset"),
        (row(col(ORDERS, "id")), "'Source Type': is Table, but the identity is the URN of a column"),
        (row(ds("hive:t", "LIVE")), "'Source Identity': 'LIVE' is not one of DataHub's environments"),
        (row(job=ORDERS), "is not the URN of a dataJob"),
        (row(job="x" * 500), "'Transformation Identity': makes a URN of"),
        (row(Transformation_Connection="a\nb"), r"'Transformation Connection': 'a\nb' holds a line break"),
    ],
)
def test_a_bad_cell_is_named_with_its_cause(refused, cells, message):
    assert message in refused([cells])


def test_the_environments_are_datahubs():
    assert {name for name in vars(FabricTypeClass) if name.isupper()} >= ENVIRONMENTS


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"env": "live"}, "csv.env: must be one of DataHub's environments"),
        ({"connections": {"a": {}, "A": {}}}, "'A' is given twice"),
    ],
)
def test_bad_settings_are_refused(refused, section, message):
    assert message in refused([row()], settings={"csv": section}, code=2)
