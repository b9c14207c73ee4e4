from contextlib import closing

import pytest

from streamheal.columns.model import Sql
from streamheal.columns.sql.process import SqlParser
from tests.support.columns import matcher_of, short

UPSTREAMS = {"a": ["id", "Amount", "x", "s", "s.f"], "b": ["id", "y", "z"], "bare": []}

# platform, SQL, the sources of x, the sources of y
CASES = [
    ("snowflake", "select amount as x, a.id y from db.s.a, b", "a.Amount", "a.id"),
    (
        "snowflake",
        'create view v as select "AMOUNT" + a.id as "X", b.id as y from a join b on 1=1',
        "a.Amount a.id",
        "b.id",
    ),
    ("snowflake", "select count(*) as x, 1 as y from a, b", "", ""),
    ("snowflake", "select * from a join b using (id)", "a.x", "b.y"),
    ("snowflake", "select * exclude (x) rename (amount as x) from a, b", "a.Amount", "b.y"),
    (
        "snowflake",
        "with b as (select id as y, amount from a) select amount x, b.y from b, s.b c",
        "a.Amount",
        "a.id",
    ),
    ("snowflake", "select x, id as y from a union all select z, y from b", "a.x b.z", "a.id b.y"),
    (
        "snowflake",
        "select amount * 2 as x, x2 as y from (select amount, id as x2 from a), b",
        "a.Amount",
        "a.id",
    ),
    ("snowflake", "select z * 2 as x, x + 1 as y from b, (select id as i from a)", "b.z", "b.z"),
    ("snowflake", "select f.value:k as x, b.y from a, b, lateral flatten(input => a.s) f", "a.s", "b.y"),
    (
        "snowflake",
        "select id x, s y from a union select * from bare union select z, y from b",
        "a.id b.z",
        "a.s b.y",
    ),
    (
        "snowflake",
        "with u as (select * from b union all (select * from bare)) select z x, u.id y from u, a",
        "b.z",
        "b.id",
    ),
    ("snowflake", "select c.x, c.y from a, b, bare c", "", ""),
    (
        "snowflake",
        "select a.id x, (select max(c.k) from bare c where m = a.id order by n) y from a, b",
        "a.id",
        "",
    ),
    ("snowflake", "select db.s.a.id as x, s.b.z as y from db.s.a, s.b", "a.id", "b.z"),
    ("snowflake", "create view t (y, x) as select a.x, b.y from a, b", "b.y", "a.x"),
    ("snowflake", "insert into t (y, x) select a.id, b.id from a, b", "b.id", "a.id"),
    ("snowflake", "insert into t select y, x from a, b", "b.y", "a.x"),
    ("snowflake", "insert into t (x) select z from a, b", "b.z", ""),
    ("postgres", "with c as (select * from b) insert into t (x, y) select z, a.id from c, a", "b.z", "a.id"),
    ("postgres", "update t set x = a.amount, y = z from a join b on a.id = b.id", "a.Amount", "b.z"),
    (
        "postgres",
        "with recursive r as (select id as x from a union all select x + 1 from r) select x, z y from r, b",
        "a.id",
        "b.z",
    ),
    (
        "snowflake",
        "merge into t using (select a.*, z from a, b) u on t.x = u.x when matched then update set t.x = u.id "
        "when not matched then insert (x, y) values (u.amount, u.z)",
        "a.Amount a.id",
        "b.z",
    ),
    (
        "snowflake",
        "create temp table w as select amount p, z q from a, b; insert into t select * from w; drop table w",
        "a.Amount",
        "b.z",
    ),
    ("mssql", "select top 5 [x] = [amount], y = z into t from [db].[s].[a], b", "a.Amount", "b.z"),
    ("bigquery", "select q.s.f as x, e as y from `db.s.a` q, b, unnest(b.z) e", "a.s.f", "b.z"),
    ("bigquery", "with c as (select * from a, (select z from b)) select s.f x, s.g y from c", "a.s.f", "a.s"),
    ("hive", "select e x, z y from a join b lateral view explode(s) v as e", "a.s", "b.z"),
    (
        "dbt",
        "with __dbt__cte__a as (select 1 as id) select c.id x, z y from __dbt__cte__a c, b",
        "a.id",
        "b.z",
    ),
]


def sources(matcher, name):
    return " ".join(sorted(short(link.upstream) for link in matcher.match(name)))


@pytest.mark.parametrize(("platform", "sql", "x", "y"), CASES)
def test_parsed_sql_decides_what_a_column_is_made_of(matcher, platform, sql, x, y):
    made = matcher(UPSTREAMS, ["x", "y"], sql, platform=platform, confidence="high")

    assert (sources(made, "x"), sources(made, "y")) == (x, y)


def test_a_struct_that_is_selected_whole_brings_its_fields(matcher):
    made = matcher(UPSTREAMS, ["u", "u.f"], "select s as u from a", confidence="high")
    assert sources(made, "u.f") == "a.s.f"


def test_a_star_over_an_unknown_table_leaves_the_column_to_its_name(matcher):
    assert sources(matcher(UPSTREAMS, ["x"], "select * from a, elsewhere"), "x") == "a.x"


def test_a_table_without_a_schema_does_not_hide_the_rest_of_a_union(matcher):
    sql = "select * from a union all select * from bare union all select * from b"
    made = matcher({"a": ["x"], "b": ["z"], "bare": []}, ["x"], sql, confidence="high")
    assert [(short(link.upstream), link.tied) for link in made.match("x")] == [("a.x", False), ("b.z", False)]


def test_an_upstream_that_the_sql_does_not_name_is_only_a_suggestion_beside_its_answer(matcher):
    links = matcher(UPSTREAMS, ["id"], "select id from a").match("id")
    assert [(short(link.upstream), link.tied) for link in links] == [("a.id", False), ("b.id", True)]


def test_a_script_with_several_outputs_counts_only_where_it_names_the_dataset(matcher):
    script = Sql(
        "insert into t (p) select z from b; insert into other (p, q) select y, id from b", exclusive=False
    )
    made = matcher(UPSTREAMS, ["p", "q"], script)

    assert (sources(made, "p"), sources(made, "q")) == ("b.z", "")


@pytest.mark.parametrize(
    "sql", ["", "/* Presto View */", "select 'open", "\0\ud800", "call p()", "select (((", "1"]
)
def test_what_is_not_a_query_leaves_the_column_to_its_name(matcher, sql):
    made = matcher(UPSTREAMS, ["x"], sql)
    assert (sources(made, "x"), made.limits) == ("a.x", set())


HOSTILE = {
    "backtracking": "select " + "struct(" * 30 + "1" + ")" * 30,
    "doubling": "select id c0, " + ", ".join(f"c{n} + c{n} c{n + 1}" for n in range(60)) + " from a",
    "long": "select " + "x, " * 400_000,
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_hostile_sql_is_given_up_and_the_next_script_is_read(kind):
    with closing(SqlParser(seconds=0.5)) as parser:
        made = matcher_of(parser, UPSTREAMS, ["x", "p"], HOSTILE[kind], "select z as p from b")

    assert (sources(made, "x"), sources(made, "p"), made.limits) == ("a.x", "b.z", {"sql"})
