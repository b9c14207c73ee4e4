import json
import os
import threading

import pytest

from streamheal.analysis.reading import EstateReader
from streamheal.analysis.sources import from_files
from streamheal.catalog import Table
from streamheal.heal import Healer
from streamheal.reports.report import build_report, objections
from tests.support.metadata import CHART, JOB, VIEW, col, ds, item, lineage, schema
from tests.support.reports import Reports, by_name, chart

REAL, MISCASED, MISSING = ds("snowflake:db.t"), ds("snowflake:DB.T"), ds("snowflake:db.gone")


@pytest.fixture
def reports(streamheal, tmp_path):
    return Reports(streamheal, tmp_path)


def test_references_are_counted_by_platform_pipeline_cause_and_entity(reports):
    items = [
        chart(REAL, MISCASED, MISSING, pipelineName="bi"),
        item(JOB, "dataJobInputOutput", {"inputDatasets": [MISSING, ds("hive:x")]}, pipelineName="etl"),
        item(VIEW, "upstreamLineage", lineage(REAL, columns=[col(REAL, "a")]), pipelineName="bi"),
    ]
    report = reports.json(items, catalog=[REAL])

    assert (report["version"], report["datasets"], report["aspects"]) == (1, 1, 3)
    assert report["totals"] == {"name": "all", "exact": 2, "healable": 1, "unresolved": 3, "unchecked": 1}
    assert by_name(report["platforms"]["rows"]) == {
        "snowflake": {"exact": 2, "healable": 1, "unresolved": 2, "unchecked": 1},
        "hive": {"unresolved": 1},
    }
    assert by_name(report["pipelines"]["rows"]) == {
        "etl": {"unresolved": 2},
        "bi": {"exact": 2, "healable": 1, "unresolved": 1, "unchecked": 1},
    }
    assert by_name(report["causes"]) == {
        "no_dataset": {"unresolved": 2},
        "empty_platform": {"unresolved": 1},
        "case": {"healable": 1},
        "column_unchecked": {"unchecked": 1},
    }
    assert [row["name"] for row in report["entities"]["rows"]] == [JOB, CHART]
    worst = report["unresolved"]["rows"][0]
    assert (worst["reference"], worst["references"], worst["entities"]) == (MISSING, 2, 2)
    assert [(row["reference"], row["healed"]) for row in report["healable"]["rows"]] == [(MISCASED, REAL)]


def test_a_table_that_is_wrong_stands_for_its_columns(reports):
    columns = [col(table, name) for table in (MISSING, MISCASED) for name in ("a", "b", "C")]
    aspect = lineage(MISSING, MISCASED, columns=columns)
    report = reports.json([item(VIEW, "upstreamLineage", aspect)], catalog={REAL: ["a", "b", "c"]})
    rows = report["unresolved"]["rows"] + report["healable"]["rows"]
    assert [(row["reference"], row["references"]) for row in rows] == [
        (MISSING, 4),
        (MISCASED, 3),
        (col(MISCASED, "C"), 1),
    ]


@pytest.mark.parametrize(("top", "shown"), [(2, 2), (0, 5)])
def test_top_cuts_the_lists_but_not_the_counts(reports, top, shown):
    items = [chart(*(ds(f"hive:t{n}") for n in range(first, 5))) for first in range(5)]
    report = reports.json(items, "--top", top)
    assert [row["references"] for row in report["unresolved"]["rows"]] == [5, 4, 3, 2, 1][:shown]
    assert (report["unresolved"]["total"], report["totals"]["unresolved"]) == (5, 15)
    assert ("and 3 more rows" in reports.report(items, "--details", "--top", top).stdout) == (top == 2)


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ({"pipelineName": "p", "runId": "r"}, "p"),
        ({"runId": "dbt-cloud-2025_03_01-02_00_00-k3x9qa"}, "dbt-cloud (unnamed)"),
        ({"runId": "backfill"}, "backfill"),
        ({"runId": "no-run-id-provided"}, "(unknown)"),
    ],
)
def test_a_pipeline_without_a_name_goes_by_its_run(reports, written, name):
    assert reports.json([chart(REAL, **written)])["pipelines"]["rows"][0]["name"] == name


def test_a_reference_to_the_same_platform_is_checked_and_names_the_setting_that_heals_it(reports):
    items = [item(ds("snowflake:db.v"), "upstreamLineage", lineage(REAL, MISCASED))]
    report = reports.json(items, catalog=[REAL])
    assert by_name([report["totals"]]) == {"all": {"exact": 1, "unresolved": 1}}
    assert report["gains"][0] == {
        "enable": ["same_platform"],
        "references": 1,
        "before": MISCASED,
        "after": REAL,
    }
    assert reports.json(items, catalog=[REAL], same_platform=True)["totals"]["healable"] == 1


def test_what_the_settings_leave_out_is_counted_apart(reports):
    items = [chart(ds("hive:x")), chart(MISSING, pipelineName="tmp-1")]
    report = reports.json(items, upstream_platforms=[{"platform": "snowflake"}], skip_pipelines=["tmp-*"])
    assert by_name(report["causes"]) == {
        "out_of_scope": {"unchecked": 1},
        "skipped_pipeline": {"unchecked": 1},
    }


def test_an_output_is_checked_and_names_the_setting_that_heals_it(reports):
    items = [item(JOB, "dataJobInputOutput", {"inputDatasets": [ds("hive:T")], "outputDatasets": [MISCASED]})]
    off, on = (reports.json(items, catalog=[REAL, "hive:t"], downstream=on) for on in (False, True))
    assert by_name([off["totals"]]) == {"all": {"healable": 1, "unresolved": 1}}
    assert (off["gains"][0]["enable"], on["totals"]["healable"]) == (["downstream"], 2)


def test_malformed_references_and_would_be_self_loops_are_unresolved(reports):
    items = [item(REAL, "upstreamLineage", lineage(MISCASED, "db.t", None))]
    assert by_name(reports.json(items, catalog=[REAL])["causes"]) == {
        "malformed": {"unresolved": 2},
        "self_loop": {"unresolved": 1},
    }


def test_a_dataset_that_the_files_describe_counts_wherever_it_stands_but_a_bare_key_does_not(reports):
    items = [chart(REAL, MISSING), item(REAL, "schemaMetadata", schema("a")), item(MISSING, "datasetKey", {})]
    assert by_name([reports.json(items)["totals"]]) == {"all": {"exact": 1, "unresolved": 1}}


def test_report_and_heal_agree_on_lineage_that_stands_before_its_dataset(reports):
    path = reports.write("in.json", [chart(MISCASED), item(REAL, "datasetProperties", {})])
    report = json.loads(reports.run("report", path, "--json", catalog=["hive:other"]).stdout)
    healed = json.loads(reports.run("heal", path, catalog=["hive:other"]).stdout)
    assert [(row["reference"], row["healed"]) for row in report["healable"]["rows"]] == [(MISCASED, REAL)]
    assert healed[0]["aspect"]["json"]["inputs"] == [{"string": REAL}]


def test_without_files_the_lineage_of_the_catalog_files_is_checked(reports):
    result = reports.run("report", "--details", catalog=[REAL], events=[chart(REAL, MISCASED)])
    assert "1 of 2 references is broken (50%)" in result.stdout


def test_a_pipe_is_read_once_or_refused(reports, streamheal, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    assert streamheal("report", "--catalog", pipe).exit_code == 2
    threading.Thread(target=pipe.write_text, args=(json.dumps([chart(MISSING)]),), daemon=True).start()
    assert json.loads(reports.run("report", pipe, "--json").stdout)["totals"]["unresolved"] == 1


@pytest.mark.parametrize(
    ("items", "code", "message"),
    [
        ([], 0, ""),
        ([chart(REAL, MISCASED)], 0, ""),
        ([chart(REAL, MISSING)], 1, "streamheal: 1 unresolved reference\n"),
        ([item(VIEW, "upstreamLineage", {"upstreams": 7})], 1, "streamheal: 1 unreadable aspect\n"),
    ],
)
def test_the_gate_fails_on_what_stays_broken_and_still_writes_the_report(reports, items, code, message):
    result = reports.report(items, "--json", "--fail-on-unresolved", catalog=[REAL])
    assert (result.exit_code, json.loads(result.stdout)["version"]) == (code, 1)
    assert result.stderr.endswith(message)
    assert reports.report(items, catalog=[REAL]).exit_code == 0


def test_the_gate_does_not_take_an_incomplete_catalog_for_health(reports):
    table, found = Table(), from_files([reports.write("lineage.json", [chart(MISSING)])], None, [])
    reader = EstateReader(found, Healer(table))
    report = build_report(
        reader.read(), reader, lambda settings: Healer(table, settings), sources=[], notes=[], top=1
    )
    assert objections(report) == ["1 failed look-up"]


def test_a_bad_file_gets_its_position_and_leaves_no_report(reports, tmp_path):
    (tmp_path / "bad.json").write_text(f"[{json.dumps(chart(REAL))},\n{{oops}}]")
    result = reports.run("report", tmp_path / "bad.json", "--html", "-o", tmp_path / "out.html")
    assert (result.exit_code, (tmp_path / "out.html").exists()) == (1, False)
    assert "bad.json, line 2, column 2: not JSON" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "set datahub.server"), (["--json", "--html"], "choose one")]
)
def test_bad_usage_exits_with_2(streamheal, arguments, message):
    result = streamheal("report", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_on_real_connector_output_the_report_agrees_with_heal(streamheal, corpus, tmp_path):
    """What the report calls healable is what `heal` rewrites, and nothing is healable afterwards."""
    (config := tmp_path / "config.yaml").write_text("heal: {same_platform: true}")
    source = max((corpus / "datahub" / "snowflake").glob("*.json"), key=lambda path: path.stat().st_size)
    items = [each for each in json.loads(source.read_text()) if each.get("aspectName") == "upstreamLineage"]
    for each in items:
        each["aspect"] = json.loads(json.dumps(each["aspect"]).replace(".test_schema.", ".TEST_SCHEMA."))
    (broken := tmp_path / "broken.json").write_text(json.dumps(items))
    common = ["--catalog", source, "--config", config]

    def totals(path):
        return json.loads(streamheal("report", path, "--json", *common).stdout)["totals"]

    streamheal("heal", broken, "-o", tmp_path / "healed.json", *common)
    before, after = totals(broken), totals(tmp_path / "healed.json")
    assert before["healable"] > 10
    assert after["exact"] + after["unchecked"] == before["exact"] + before["unchecked"] + before["healable"]
    assert (after["healable"], after["unresolved"]) == (0, before["unresolved"])


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_a_remove_of_a_whole_column_key_takes_its_edges_out_of_the_count(reports, steps):
    written = item(VIEW, "upstreamLineage", lineage(REAL, columns=[col(REAL, "a"), col(REAL, "b")]))
    path = "/".join(["/fineGrainedLineages", *["NONE", col(VIEW, "out"), "NONE"][:steps]])
    removal = item(VIEW, "upstreamLineage", [{"op": "remove", "path": path}], "PATCH")
    catalog = {REAL: ["a", "b"], VIEW: ["out"]}
    assert reports.json([written], catalog=catalog)["column_edges"]["before"]["whole"] == 2
    assert reports.json([written, removal], catalog=catalog)["column_edges"]["before"]["whole"] == 0
