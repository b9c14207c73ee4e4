"""`report --baseline`: the change, and a gate that fails on new breaks alone."""

import json

import pytest

from tests.support.metadata import col, ds, item
from tests.support.reports import Reports, chart

OLD, GONE, NEW = ds("hive:old"), ds("hive:gone"), ds("hive:new %28eu%29")
OTHER = "urn:li:chart:(looker,other)"
FIRST_RELEASE = ("version", "created", "totals", "unreadable_aspects", "unresolved")


@pytest.fixture
def reports(streamheal, tmp_path):
    return Reports(streamheal, tmp_path)


@pytest.fixture
def baseline(reports):
    return reports.json([chart(OLD, GONE)], "--top", 1)


def gate(reports, baseline, items, *arguments):
    path = reports.write("old.json", baseline)
    return reports.report(items, "--baseline", path, "--fail-on-unresolved", *arguments)


def test_known_breaks_pass_though_the_baseline_shows_only_its_top_rows(reports, baseline):
    fields = item(OTHER, "inputFields", {"fields": []})
    assert gate(reports, baseline, [chart(OLD, GONE), fields]).exit_code == 0


def test_a_new_break_fails_even_where_another_was_mended(reports, baseline):
    result = gate(reports, baseline, [chart(OLD, NEW)], "--json")
    change = json.loads(result.stdout)["baseline"]
    assert (result.exit_code, "1 new break" in result.stderr) == (1, True)
    assert (change["new"], change["mended"]) == ([{"reference": NEW, "before": 0, "entities": 1}], [GONE])


def test_a_known_name_is_a_new_break_in_another_entity_but_not_in_another_column(reports, baseline):
    assert gate(reports, baseline, [chart(OLD), chart(OLD, entity=OTHER)]).exit_code == 1
    fields = item(chart()["entityUrn"], "inputFields", {"fields": [{"schemaFieldUrn": col(OLD, "id")}]})
    assert gate(reports, baseline, [chart(OLD), fields]).exit_code == 0


@pytest.mark.parametrize("form", [(), ("--html",)])
def test_the_change_is_shown_with_its_names_decoded(reports, baseline, form):
    text = gate(reports, baseline, [chart(OLD, NEW)], *form).stdout
    assert ("1 new break, 1 gone" in text, "hive:new (eu)" in text) == (True, True)


def test_a_report_of_the_first_release_is_refused_with_the_reason(reports, baseline):
    result = gate(reports, {name: baseline[name] for name in FIRST_RELEASE}, [chart(OLD)])
    assert (result.exit_code, "`all_unresolved`. Write the baseline again" in result.stderr) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_that_a_windows_shell_saved_is_read(reports, baseline, tmp_path, encoding):
    (tmp_path / "old.json").write_text(json.dumps(baseline), encoding)
    assert reports.json([chart(OLD)], "--baseline", tmp_path / "old.json")["baseline"]["mended"] == [GONE]


@pytest.mark.parametrize(
    "content", [b"", b"<!doctype html>", b"[]", b'{"version": 1}', b"\xff", b"[" * 10**5], ids=len
)
def test_what_is_no_report_is_refused(reports, tmp_path, content):
    (tmp_path / "old.json").write_bytes(content)
    result = reports.report([chart(OLD)], "--baseline", tmp_path / "old.json")
    assert (result.exit_code, "old.json is not what" in result.stderr) == (2, True)


def test_a_baseline_of_another_version_is_refused_and_of_another_selection_is_noted(reports, baseline):
    assert "version 2" in gate(reports, {**baseline, "version": 2}, [chart(OLD)]).stderr
    assert "another --pipeline" in gate(reports, baseline, [chart(OLD)], "--entity", "*chart*").stdout
