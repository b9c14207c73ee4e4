"""SQL in its wrappers: procedures, views with options, templates, and scripts that write several tables."""

import json

import pytest

from streamheal.columns.model import Sql
from tests.support.columns import arguments_for, short, table
from tests.support.metadata import JOB, ds, item

UPSTREAMS = {"orders": ["id", "total"], "items": ["order_id", "sku"]}
FROM = "FROM orders o JOIN items i ON o.id = i.order_id"
SELECT = f"SELECT o.id AS order_id {FROM}"
INSERT = f"INSERT INTO t (order_id) {SELECT}"

WRAPPED = [
    ("mariadb", f"BEGIN DELETE FROM t; {INSERT}; END"),
    ("mariadb", f"main: BEGIN DECLARE n INT; IF n > 0 THEN {INSERT}; ELSE CALL p(); END IF; END main"),
    (
        "mysql",
        f"CREATE DEFINER=`root`@`%` PROCEDURE p(IN n INT) BEGIN REPLACE INTO t (order_id) {SELECT}; END",
    ),
    ("mysql", f"CREATE TRIGGER g AFTER INSERT ON orders FOR EACH ROW {INSERT}"),
    ("mysql", "UPDATE orders o JOIN t u ON u.n = o.id JOIN items i SET u.order_id = o.id"),
    (
        "tidb",
        f"CREATE ALGORITHM=UNDEFINED DEFINER=`root`@`%` SQL SECURITY DEFINER VIEW `t` AS {SELECT}",
    ),
    ("mysql", f"CREATE DEFINER=root@localhost VIEW t (order_id) AS SELECT o.id {FROM} WITH CHECK OPTION"),
    ("singlestore", f"CREATE DEFINER=`root`@`%` VIEW `t` AS {SELECT}"),
    ("mssql", f"CREATE PROCEDURE p @n INT AS BEGIN SET NOCOUNT ON; IF @n > 0 BEGIN {INSERT}; END; END"),
    ("mssql", f"CREATE PROC p AS SET NOCOUNT ON BEGIN TRY {INSERT} END TRY BEGIN CATCH SELECT 1 END CATCH"),
    ("mssql", f"IF EXISTS (SELECT sku FROM items) BEGIN TRUNCATE TABLE t; END ELSE {INSERT} PRINT 'done'"),
    ("mssql", f"UPDATE u SET order_id = CASE WHEN 1 = 1 THEN o.id ELSE 0 END {FROM} CROSS JOIN t u RETURN 0"),
    ("mssql", f"SELECT o.id AS k INTO #items {FROM} INSERT INTO t (order_id) SELECT k FROM #items"),
    ("mssql", f"CREATE TABLE #w (k INT) INSERT #w SELECT o.id {FROM} INSERT t (order_id) SELECT k FROM #w"),
    ("mssql", f"DECLARE @w TABLE (k INT) INSERT @w (k) SELECT o.id {FROM} INSERT t SELECT k FROM @w"),
    ("mssql", f"GO\n;WITH c AS ({SELECT}) INSERT INTO t SELECT * FROM c UNION ALL SELECT 1 DROP TABLE w"),
    ("postgres", f"CREATE PROCEDURE p() LANGUAGE plpgsql AS $b$ BEGIN {INSERT}; END; $b$"),
    ("postgres", f"DO $$ BEGIN FOR n IN 1..3 LOOP {INSERT}; END LOOP; END $$"),
    ("postgres", f"CREATE MATERIALIZED VIEW t AS {SELECT} WITH NO DATA"),
    ("postgres", f"UPDATE t SET (order_id, n) = (SELECT o.id, i.sku {FROM})"),
    ("snowflake", f"CREATE PROCEDURE p() RETURNS INT LANGUAGE SQL AS ' BEGIN {INSERT}; RETURN 1; END '"),
    ("snowflake", f"CREATE TASK k WAREHOUSE = w SCHEDULE = '1 minute' AS {INSERT}"),
    ("snowflake", f"INSERT ALL INTO u (k) VALUES (sku) INTO t (order_id) VALUES (id) SELECT id, sku {FROM}"),
    ("oracle", f"PROCEDURE p IS n NUMBER; BEGIN {INSERT}; COMMIT; EXCEPTION WHEN OTHERS THEN NULL; END p;"),
    ("oracle", f"CREATE OR REPLACE FORCE EDITIONABLE VIEW t AS {SELECT} WITH READ ONLY"),
    ("bigquery", f"CREATE PROCEDURE d.p() BEGIN {INSERT}; END"),
    ("bigquery", f"MERGE t USING ({SELECT}) s ON FALSE WHEN NOT MATCHED THEN INSERT ROW"),
    ("databricks", f"MERGE INTO t USING ({SELECT}) s ON t.n = 1 WHEN MATCHED THEN UPDATE SET *"),
    ("hive", f"FROM ({SELECT}) s INSERT OVERWRITE TABLE t SELECT order_id INSERT INTO u SELECT 1"),
    ("dbt", "{{ config(a='b') }} " + SELECT.replace("orders", "{{ ref('orders') }}")),
    ("tableau", f"{SELECT} WHERE o.total > <[Parameters].[Least total]>"),
    ("mssql", f"INSERT INTO t WITH (TABLOCK) (order_id) {SELECT}"),
    ("db2", f"CREATE PROCEDURE p() LANGUAGE SQL BEGIN ATOMIC {INSERT} WITH UR; END"),
    ("mssql", f"CREATE PROC p AS BEGIN DELETE FROM t WHERE 1 = 1 {INSERT}; END"),
    ("mysql", f"/*!50001 CREATE */ /*!50013 DEFINER=`root`@`%` */ /*!50001 VIEW `t` AS {SELECT} */"),
    ("mysql", f"ALTER DEFINER=root@localhost VIEW t AS {SELECT}"),
    ("mssql", f"ALTER VIEW t (order_id) AS SELECT o.id {FROM}"),
    ("postgres", f"CREATE TEMP TABLE items AS {SELECT}; INSERT INTO t SELECT order_id FROM items"),
    ("postgres", "SELECT id AS sku INTO TEMP items FROM orders; INSERT INTO t SELECT sku FROM items"),
    ("looker", SELECT.replace("orders", "${orders.SQL_TABLE_NAME}")),
]


def links(matcher, name):
    return {short(link.upstream) + " tied" * link.tied for link in matcher.match(name)}


@pytest.mark.parametrize(("platform", "sql"), WRAPPED)
def test_sql_in_a_wrapper_gives_what_the_bare_select_does(matcher, platform, sql):
    made = matcher(UPSTREAMS, ["order_id"], sql, platform=platform, confidence="high")
    assert links(made, "order_id") == {"orders.id"}


@pytest.mark.parametrize(
    ("platform", "sql"),
    [
        ("postgres", "SELECT l.sku FROM orders o, LATERAL (SELECT * FROM items WHERE order_id = o.id) l"),
        ("postgres", "SELECT f.sku FROM items, json_to_record(x) AS g, some_function(1) f"),
        ("snowflake", "SELECT sku FROM SEMANTIC_VIEW(db.s.items DIMENSIONS i.sku)"),
        ("snowflake", "SELECT * FROM SEMANTIC_VIEW(db.s.items DIMENSIONS i.sku)"),
        ("mssql", "SELECT l.sku FROM orders o CROSS APPLY (SELECT sku, o.total FROM items) l"),
        ("postgres", "SELECT u.sku FROM orders o, items i, UNNEST(o.total, i.sku) u (total, sku)"),
        ("postgres", "WITH w AS (INSERT INTO t SELECT sku FROM items RETURNING sku) SELECT * FROM w"),
        ("snowflake", "SELECT sku FROM a_synonym"),
        ("snowflake", "SELECT * FROM items, unknown"),
        ("snowflake", "INSERT INTO t SELECT sku FROM items USING UNKNOWN SYNTAX"),
        ("mssql", "DECLARE c CURSOR FOR SELECT sku FROM items FETCH c INTO @s INSERT t (sku) VALUES (@s)"),
        ("mssql", "EXEC (@statement)"),
        ("mysql", "BEGIN CALL fill_t(); SELECT id AS sku FROM orders; END"),
        ("mssql", "CREATE PROC p AS INSERT INTO log (sku) SELECT id FROM orders EXEC (@statement)"),
        (
            "duckdb",
            "SELECT sku, order_id FROM items UNION ALL BY NAME SELECT id AS order_id, 1 sku FROM orders",
        ),
        ("postgres", "SELECT x.order_id AS sku FROM items x (sku, order_id)"),
        ("snowflake", "CREATE TABLE t (sku TEXT); COPY INTO t FROM @a_stage"),
        ("dbt", "WITH {{ a_macro() }}, items AS (SELECT 1) SELECT sku FROM items"),
    ],
)
def test_where_sql_cannot_be_followed_equal_names_match_at_medium_and_not_at_high(matcher, platform, sql):
    high, medium = (
        links(matcher(UPSTREAMS, ["sku"], sql, platform=platform, confidence=level), "sku")
        for level in ("high", "medium")
    )
    assert (high, medium) == (set(), {"items.sku"})


@pytest.mark.parametrize(
    ("platform", "refill"),
    [
        ("snowflake", "CREATE OR REPLACE TABLE w AS SELECT id AS k FROM orders"),
        ("mssql", "DROP TABLE IF EXISTS w SELECT id AS k INTO w FROM orders"),
        ("mssql", "DROP TABLE w CREATE TABLE w (k INT) INSERT w SELECT id FROM orders"),
        ("mssql", "PRINT 'next' DELETE w INSERT w SELECT id FROM orders"),
        ("mysql", "TRUNCATE TABLE w; INSERT INTO w SELECT id FROM orders"),
        ("mysql", "IF n > 0 THEN TRUNCATE w; INSERT INTO w SELECT id FROM orders; END IF"),
        ("postgres", "DELETE FROM w; INSERT INTO w SELECT id FROM orders"),
        ("hive", "INSERT OVERWRITE TABLE w SELECT id FROM orders"),
    ],
)
def test_a_work_table_that_is_emptied_and_used_again_has_lost_its_earlier_sources(matcher, platform, refill):
    first_use = "INSERT INTO w (k) SELECT sku FROM items; INSERT INTO u SELECT k FROM w"
    script = f"{first_use}; {refill}; INSERT INTO t (order_id) SELECT k FROM w"
    made = matcher(UPSTREAMS, ["order_id"], script, platform=platform, confidence="high")
    assert links(made, "order_id") == {"orders.id"}


@pytest.mark.parametrize(
    "more",
    [
        "ELSE CREATE TABLE w AS SELECT id AS k FROM orders",
        "CREATE OR REPLACE TABLE w AS SELECT k FROM w UNION SELECT id FROM orders",
        "SELECT k FROM w; DELETE FROM w WHERE k = 0; INSERT INTO w SELECT id FROM orders",
        "SELECT k FROM w; CREATE TABLE IF NOT EXISTS w (k INT); INSERT INTO w SELECT id FROM orders",
    ],
)
def test_a_work_table_keeps_the_sources_whose_rows_it_may_still_hold(matcher, more):
    first = "IF (n > 0) THEN CREATE TABLE w AS SELECT sku AS k FROM items"
    script = f"{first}; {more}; END IF; INSERT INTO t (order_id) SELECT k FROM w"
    made = matcher(UPSTREAMS, ["order_id"], script, confidence="high")
    assert links(made, "order_id") == {"orders.id", "items.sku"}


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE t SET n = n + 1 FROM (SELECT id FROM orders) o",
        "MERGE INTO t USING (SELECT id FROM orders) o ON 1 = 1 WHEN MATCHED THEN UPDATE SET n = n + 1",
        "BEGIN WITH o AS (SELECT id FROM orders) INSERT INTO t (n) SELECT a_variable FROM o; END",
    ],
)
def test_a_name_that_a_subquery_lacks_does_not_come_from_its_other_columns(matcher, sql):
    assert links(matcher(UPSTREAMS, ["n"], sql, platform="postgres"), "n") == set()


def test_a_statement_that_cannot_be_parsed_costs_only_itself(matcher):
    made = matcher(
        UPSTREAMS, ["order_id", "sku"], f"{INSERT}; UPDATE t SET sku = ?! items", confidence="high"
    )
    assert (links(made, "order_id"), links(made, "sku")) == ({"orders.id"}, set())


def test_a_column_that_the_sql_does_not_write_is_not_matched_with_the_source_of_another(matcher):
    assert links(matcher(UPSTREAMS, ["id", "order_id"], INSERT), "id") == set()


def test_a_star_that_gives_two_columns_one_name_picks_neither(matcher):
    made = matcher({"a": ["id"], "b": ["id"]}, ["id"], "SELECT * FROM a, b", confidence="high")
    assert links(made, "id") == set()


def test_an_unparsed_statement_links_only_the_tables_that_it_names(matcher):
    script = Sql("INSERT INTO t SELECT ?! FROM a; INSERT INTO u SELECT ?! FROM b", exclusive=False)
    assert links(matcher({"a": ["id"], "b": ["id", "x"]}, ["id", "x"], script), "id") == {"a.id"}
    assert links(matcher({"a": ["id"], "b": ["id", "x"]}, ["id", "x"], script), "x") == set()


@pytest.fixture
def inferred(streamheal, tmp_path):
    """The column edges that `columns infer` adds, each as the names of its two tables."""

    def inferred(items):
        result = streamheal("columns", "infer", *arguments_for(tmp_path, items))
        paths = [
            each["path"] for proposal in json.loads(result.stdout) for each in proposal["aspect"]["json"]
        ]
        return {tuple(urn.split(",")[1] for urn in path.split("/")[-1:-4:-2]) for path in paths}

    return inferred


def procedure(platform, sql):
    """A job that reads a, b and c and writes b, c and d, which all have the one column `id`."""
    edges = {"inputDatasets": "abc", "outputDatasets": "bcd"}
    items = [
        *(each for name in "abcd" for each in table(name, "id")),
        item(
            JOB, "dataJobInputOutput", {side: [ds(f"hive:{name}") for name in edges[side]] for side in edges}
        ),
        item(JOB, "dataTransformLogic", {"transforms": [{"queryStatement": {"value": sql}}]}),
    ]
    return json.loads(json.dumps(items).replace("dataPlatform:hive", f"dataPlatform:{platform}"))


@pytest.mark.parametrize(
    ("platform", "sql"),
    [
        (
            "mssql",
            "CREATE PROCEDURE p AS BEGIN INSERT INTO b SELECT id FROM a IF 1 = 1 BEGIN "
            "UPDATE c SET id = b.id FROM b END SELECT id INTO #w FROM c INSERT d SELECT * FROM #w END",
        ),
        (
            "mysql",
            "BEGIN INSERT INTO b SELECT * FROM a; INSERT INTO c SELECT ?! FROM b; "
            "INSERT INTO d (id) SELECT id FROM c; END",
        ),
    ],
)
def test_each_statement_of_a_procedure_links_its_own_tables(inferred, platform, sql):
    assert inferred(procedure(platform, sql)) == {("a", "b"), ("b", "c"), ("c", "d")}


def test_equal_names_do_not_link_two_tables_that_one_job_both_reads_and_writes(inferred):
    assert inferred(procedure("mssql", "EXEC other")).isdisjoint({("b", "c"), ("c", "b")})


def test_equal_names_do_not_link_a_view_back_to_the_table_that_it_selects_from(inferred):
    items = [*table("t", "id", "v"), *table("v", "id", "t", sql="SELECT id FROM t")]
    assert inferred(items) == {("t", "v")}
