"""What more settings would heal, and that turning them on then does."""

import pytest
from datahub.metadata import schema_classes as model
from datahub.specific.dataset import DatasetPatchBuilder

from streamheal.analysis.causes import CAUSES
from streamheal.names.rules import RULES
from tests.support.metadata import JOB, VIEW, col, ds, item, lineage
from tests.support.reports import Reports, by_name, chart

WORLD = {
    "catalog": {
        "mssql:db.dbo.t": ["customer_id"],
        "s3:b/t": [],
        "bigquery:p.d.events": [],
        "snowflake:db.s.t": [],
    },
    "events": [
        item(ds("bigquery:p.d.events"), "subTypes", {"typeNames": ["Sharded Table"]}),
        item(ds("snowflake:DB.S.T"), "datasetKey", {}),
    ],
}
TABLE = ds("mssql:db.dbo.t")
CASES = {
    "quotes": (ds("mssql:[DB].[dbo].[t]"), TABLE),
    "paths": (ds("s3:/b//t/"), ds("s3:b/t")),
    "partitions": (ds("s3:b/t/dt=1"), ds("s3:b/t")),
    "shards": (ds("bigquery:p.d.events_20240101"), ds("bigquery:p.d.events")),
    "twins": (ds("snowflake:DB.S.T"), ds("snowflake:db.s.t")),
    "column_spelling": (col(TABLE, "CustomerId"), col(TABLE, "customer_id")),
    "qualified_columns": (col(TABLE, "t.customer_id"), col(TABLE, "customer_id")),
    "quotes shards": (ds("bigquery:`p.d.events_20240101`"), ds("bigquery:p.d.events")),
}


@pytest.fixture
def reports(streamheal, tmp_path):
    return Reports(streamheal, tmp_path)


def job(*urns):
    fields = [urn for urn in urns if urn.startswith("urn:li:schemaField")]
    aspect = {"inputDatasets": [urn for urn in urns if urn not in fields], "inputDatasetFields": fields}
    return item(JOB, "dataJobInputOutput", aspect)


def gains(report):
    return {" ".join(gain["enable"]): gain["references"] for gain in report["gains"] if gain["references"]}


def test_every_rule_has_a_case_here_and_a_title():
    assert set(RULES) <= {"case", *CASES} & CAUSES.keys()


@pytest.mark.parametrize("rules", CASES)
def test_explain_names_the_rules_that_would_heal_and_they_do(reports, rules):
    reference, healed = CASES[rules]
    off = reports.explain(reference, **WORLD)
    assert off["urn"] == reference
    assert (rules.split(), healed) in [(each["enable"], each["urn"]) for each in off["remedies"]]
    assert f"Would heal   {healed}  (with rule" in reports.run("explain", reference, **WORLD).stdout
    on = reports.explain(reference, rules=["case", *rules.split()], **WORLD)
    assert (on["urn"], on["remedies"], on["cause"]) == (healed, [], rules.split()[0])
    assert healed in [each["urn"] for each in on["candidates"] if each["chosen"]]


def test_case_is_tried_like_any_other_rule(reports):
    found = reports.explain(ds("s3:B/T"), rules=[], **WORLD)
    assert [each["enable"] for each in found["remedies"]] == [["case"]]


def test_a_report_counts_what_each_rule_would_heal(reports):
    items = [job(*(reference for reference, _ in CASES.values()), ds("s3:b/t/dt=2"), ds("s3:b/t2"))]
    report = reports.json(items, **WORLD)
    assert gains(report) == {**dict.fromkeys(CASES, 1), "partitions": 2}
    assert report["healable_with_more"] == 9
    assert by_name([report["totals"]]) == {"all": {"unresolved": 10}}
    report = reports.json(items, rules=RULES, **WORLD)
    assert (report["gains"], by_name([report["totals"]])) == ([], {"all": {"healable": 9, "unresolved": 1}})


@pytest.mark.parametrize("arguments", [["--details"], ["--html"]])
def test_rules_that_would_heal_nothing_are_named_too(reports, arguments):
    text = reports.report([job(CASES["quotes"][0])], *arguments, **WORLD).stdout
    assert "with rule quotes" in text
    assert (
        f"would heal nothing: {', '.join(rule for rule in RULES if rule not in ('case', 'quotes'))}" in text
    )


def test_a_rule_is_not_offered_for_a_self_loop(reports):
    assert gains(reports.json([item(TABLE, "upstreamLineage", lineage(CASES["quotes"][0]))], **WORLD)) == {}


def test_a_table_that_a_rule_would_find_is_not_called_missing_for_lack_of_a_column(reports):
    assert reports.explain(col(CASES["quotes"][0], "gone"), **WORLD)["cause"] == "no_column"


def test_a_tie_between_spellings_of_a_column_names_its_sides(reports):
    found = reports.explain(
        col(TABLE, "AB"), catalog={TABLE: ["a_b", "ab_", "c"]}, rules=["case", "column_spelling"]
    )
    assert [each["urn"] for each in found["near_misses"]] == [col(TABLE, "a_b"), col(TABLE, "ab_")]


def test_a_rewrite_for_one_pipeline_counts_for_that_pipeline(reports):
    rewrite = {"platform": "s3", "match": "old/(.*)", "replace": r"b/\1", "pipeline": "spark"}
    given, reference = {"rewrites": [rewrite], **WORLD}, ds("s3:old/t")
    report = reports.json([chart(reference, pipelineName=name) for name in ("spark", "bi")], **given)
    assert by_name(report["pipelines"]["rows"]) == {"spark": {"healable": 1}, "bi": {"unresolved": 1}}
    assert "Rule         rewrite" in reports.run("explain", reference, "--pipeline", "spark", **given).stdout
    assert reports.explain(reference, **given)["verdict"] == "UNRESOLVED"


def test_what_a_patch_adds_is_counted_and_what_it_removes_is_not(reports):
    patch = DatasetPatchBuilder(VIEW).remove_upstream_lineage(ds("s3:gone"))
    for name in ("b/t", "B/T", "b/t/dt=1"):
        patch.add_upstream_lineage(model.UpstreamClass(ds(f"s3:{name}"), "COPY"))
    (proposal,) = patch.build()
    items = [
        {**item(VIEW, "upstreamLineage", None, "PATCH"), "aspect": {"value": proposal.aspect.value.decode()}}
    ]

    report = reports.json(items, **WORLD)
    assert by_name([report["totals"]]) == {"all": {"exact": 1, "unresolved": 2}}
    assert gains(report) == {"patches": 1, "partitions patches": 1}
    report = reports.json(items, patches="heal", **WORLD)
    assert by_name([report["totals"]]) == {"all": {"exact": 1, "healable": 1, "unresolved": 1}}
    assert gains(report) == {"partitions": 1}
