"""Edges, writers, dashboards and breaks: what a report says of the whole graph."""

import json
import re

import pytest

from tests.support.metadata import CHART, VIEW, col, ds, item, lineage
from tests.support.plans import Plans, described, job, stubs
from tests.support.reports import by_name, chart

BOARD = "urn:li:dashboard:(looker,board)"
REAL, STUB = ds("postgres:eu.db.s.a"), ds("postgres:db.s.a")
ITEMS = [
    *described("postgres:eu.db.s.a", "postgres:eu.db.s.b", "postgres:eu.db.s.c", "looker:view"),
    *stubs(STUB),
    job("load", [ds("postgres:eu.db.s.c")], [REAL], pipelineName="etl"),
    item(VIEW, "upstreamLineage", lineage(STUB, ds("postgres:db.s.b"), ds("s3:gone")), pipelineName="bi"),
    chart(VIEW, ds("postgres:EU.db.s.c"), pipelineName="bi"),
    item(BOARD, "dashboardInfo", {"chartEdges": [{"destinationUrn": CHART}]}),
]


@pytest.fixture
def plans(streamheal, tmp_path):
    return Plans(streamheal, tmp_path)


def report_of(plans, items, **heal):
    return json.loads(plans.run("report", items, "--json", settings={"heal": heal}).stdout)


def test_edges_are_counted_by_the_state_of_their_worse_end(plans):
    before = {"whole": 3, "mendable": 3, "undecided": 0, "stale": 0, "never_ingested": 1}
    assert report_of(plans, ITEMS)["table_edges"]["before"] == before


def test_a_reference_to_a_stub_is_broken_only_if_the_stub_stands_for_a_real_table(plans):
    items = [*ITEMS, *stubs(ds("s3:gone"), ds("postgres:EU.db.s.c"))]
    assert by_name(report_of(plans, items)["causes"]) == {
        "missing_instance": {"unresolved": 2},
        "stub": {"unresolved": 1},
    }
    planned = json.loads(plans.run("report", items, "--json", settings=plans.yaml(items)).stdout)
    assert by_name([planned["totals"]]) == {"all": {"exact": 5, "healable": 3}}


def test_a_wrong_name_that_the_scope_leaves_out_is_broken(plans):
    totals = report_of(plans, ITEMS, upstream_platforms=[{"platform": "looker"}])["totals"]
    assert by_name([totals]) == {"all": {"exact": 2, "unresolved": 3, "unchecked": 3}}


def test_a_dashboard_has_lost_the_tables_behind_its_charts_and_views(plans):
    assert report_of(plans, ITEMS)["dashboards"]["rows"] == [
        {"urn": BOARD, "tables": 4, "lost": 4, "mendable": 3, "title": None}
    ]


def test_a_break_is_drawn_before_and_after(plans):
    largest = report_of(plans, ITEMS)["breaks"][0]
    load = ITEMS[-4]["entityUrn"]
    sides = [
        (each["urn"], each["upstream"], each["downstream"])
        for each in (largest["real"], *largest["wrong"], largest["mended"])
    ]
    assert sides == [(REAL, [load], []), (STUB, [], [VIEW]), (REAL, [load], [VIEW])]
    today, mended = re.findall(r"<svg.*?</svg>", plans.run("report", ITEMS, "--html").stdout, re.DOTALL)[:2]
    assert re.findall(r'<path class="(\w+)"', today + mended) == ["real", "wrong", "real", "real"]


@pytest.mark.parametrize(
    ("source", "written", "real", "fix"),
    [
        ("dbt", "snowflake:db.s.", "snowflake:eu.db.s.", "set `target_platform_instance: eu` in this recipe"),
        ("dbt", "vertica:dwh.s.", "vertica:s.", "set `include_database_name: false` in this recipe"),
        ("dbt", "mssql:db.s.", "mssql:DB.s.", "set `convert_urns_to_lowercase: false` in this recipe"),
        (
            "sql-queries",
            "mssql:s.",
            "mssql:eu.db.s.",
            "set `platform_instance: eu` and `default_db: db` in this recipe",
        ),
        ("sql-queries", "mssql:db.", "mssql:db.dbo.", "set `default_schema: dbo` in this recipe"),
        ("metabase", "mysql:db.", "mysql:eu.db.", "set `platform_instance_map.mysql: eu` in this recipe"),
        (
            "script",
            "presto:prod.c.s.",
            "trino:c.s.",
            "write the platform `trino` and leave out the platform instance `prod` in its URNs",
        ),
    ],
)
def test_each_cause_is_joined_to_its_writer_and_the_fix_in_its_recipe(plans, source, written, real, fix):
    writer = {"pipelineName": "it", "runId": f"{source}-2025_03_01-02_00_00"}
    tables = [ds(written + name) for name in "abc"]
    aspect = lineage(*tables, columns=[col(table, "x") for table in tables])
    items = described(*(real + name for name in "abc"), columns="x")
    items.append(item(VIEW, "upstreamLineage", aspect, **writer))
    (row,) = report_of(plans, items)["writers"]["rows"]
    assert (row["writers"], row["tables"], row["fix"].partition(". ")[0]) == (["it"], 3, fix)
