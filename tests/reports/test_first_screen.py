"""What a report opens with in a terminal."""

import json
import shlex

import pytest

from tests.support.metadata import CHART, col, ds, item
from tests.support.plans import Plans, described
from tests.support.reports import chart

BOARD = "urn:li:dashboard:(looker,7)"
ITEMS = [
    *described("postgres:eu.db.s.a", "postgres:eu.db.s.b", "postgres:eu.db.s.c"),
    chart(
        ds("postgres:db.s.a"),
        ds("postgres:db.s.b"),
        ds("postgres:EU.db.s.c"),
        ds("s3:gone"),
        pipelineName="bi",
    ),
    item(BOARD, "dashboardInfo", {"title": "Weekly [bold]sales", "charts": [CHART]}),
]


@pytest.fixture
def plans(streamheal, tmp_path):
    return Plans(streamheal, tmp_path)


def test_it_leads_with_what_is_broken_what_a_plan_mends_and_the_next_command(
    streamheal, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my files").mkdir()
    (tmp_path / "my files/estate.json").write_text(json.dumps(ITEMS))
    text = streamheal("report", "--catalog", "my files").stdout
    lead, writers, dashboards, _ = text.split("\n\n")

    assert lead.splitlines() == [
        "3 of 4 table edges are broken (75%).",
        "A plan mends 3 table edges.",
        "Not counted as broken, since an end was never ingested: 1 table edge.",
        "Next: streamheal plan --catalog 'my files' -o plan.yaml",
    ]
    assert "bi: missing instance or database, in 2 tables" in writers
    assert "4 of 4         3  Weekly [bold]sales  dashboard:(looker,7)" in dashboards
    assert "settings" not in text
    assert "3 mended" in streamheal(*shlex.split(lead.splitlines()[-1])[2:]).stderr


def test_the_other_tables_are_behind_details(plans):
    brief, detailed = (plans.run("report", ITEMS, *arguments).stdout for arguments in ([], ["--details"]))
    for heading in ("Cause", "Platform referred to", "Pipeline", "Entity", "Unresolved"):
        assert (heading in brief, heading in detailed) == (False, True)


def test_given_settings_are_told_apart_from_a_plan(plans):
    text = plans.run("report", ITEMS, settings={"heal": {"downstream": True}}).stdout
    assert "Your settings mend 1 table edge. A plan mends 3 table edges in all." in text
    text = plans.run("report", ITEMS, settings=plans.yaml(ITEMS)).stdout
    assert ("Your settings mend 3 table edges.\n" in text, "streamheal plan" in text) == (True, False)


def test_with_nothing_to_mend_the_next_command_explains_what_is_missing(plans, streamheal):
    lines = plans.run(
        "report", [*described("hive:t"), chart(ds("hive:t"), ds("hive:gone"))]
    ).stdout.splitlines()
    assert lines[0] == "1 of 2 table edges joins real datasets, and none is broken."
    assert "No such dataset" in streamheal(*shlex.split(lines[2])[2:]).stdout


def test_a_broken_reference_that_is_no_edge_is_not_passed_over(plans):
    fields = item(CHART, "inputFields", {"fields": [{"schemaFieldUrn": col("hive:t", "gone")}]})
    text = plans.run("report", [*described("hive:t", columns=["id"]), chart(ds("hive:t")), fields]).stdout
    assert text.startswith("1 of 1 table edge joins real datasets.\n1 reference is broken all the same")


def test_the_page_and_the_json_have_the_dashboards_title(plans):
    assert "<b>Weekly [bold]sales</b>" in plans.run("report", ITEMS, "--html").stdout
    (row,) = json.loads(plans.run("report", ITEMS, "--json").stdout)["dashboards"]["rows"]
    assert (row["urn"], row["title"]) == (BOARD, "Weekly [bold]sales")
