"""`report`, `plan` and `explain` give one diagnosis of a broken reference, and the same totals."""

import json

import pytest

from tests.support.metadata import col, ds, fine, item, lineage, schema
from tests.support.plans import described, job
from tests.support.reports import by_name, chart


def report_of(plans, items, **heal):
    return json.loads(plans.run("report", items, "--json", settings={"heal": heal}).stdout)


def explained(plans, items, urn):
    return json.loads(plans.run("explain", items, urn, "--json").stdout)


def states(counts):
    return {state: n for state, n in counts.items() if n}


def near(explanation):
    return [miss["urn"] for miss in explanation["near_misses"]]


@pytest.mark.parametrize("downstream", [False, True])
@pytest.mark.parametrize(("column", "cause"), [("ship_city", "similar_column"), ("gone", "no_column")])
def test_a_datasets_own_column_that_it_lacks_is_broken(plans, column, cause, downstream):
    source, own = ds("mssql:d.dbo.t"), ds("powerbi:m.t")
    aspect = {**lineage(source), "fineGrainedLineages": [fine(col(source, "city"), to=col(own, column))]}
    items = [*described("mssql:d.dbo.t", columns=["city"]), *described("powerbi:m.t", columns=["Ship City"])]
    items.append(item(own, "upstreamLineage", aspect))

    report = report_of(plans, items, downstream=downstream)
    assert by_name(report["causes"]) == {cause: {"unresolved": 1}}
    assert states(report["column_edges"]["before"]) == {"stale": 1}
    assert plans.run("report", items).stdout.startswith(
        "0 of 1 table edge are broken, and 1 of 1 column edge."
    )
    assert plans.run("report", items, "--fail-on-unresolved").exit_code == 1


@pytest.mark.parametrize(
    ("catalog", "written", "cause"),
    [
        (["s3:b/in/x", "s3:b/in/y"], "s3:b/in", "folder_of_datasets"),
        (["s3:b/in"], "s3:b/in/eu/today", "inside_dataset"),
        (["postgres:d.public.t"], "postgres:d.t", "missing_instance"),
    ],
)
def test_all_three_commands_show_what_a_name_may_mean(plans, catalog, written, cause):
    items = [*described(*catalog), chart(ds(written))]
    report, plan, explanation = (
        report_of(plans, items),
        plans.json(items),
        explained(plans, items, ds(written)),
    )

    assert (explanation["cause"], near(explanation)) == (cause, [ds(name) for name in catalog])
    (row,) = report["unresolved"]["rows"]
    assert (row["cause"], row["near_misses"]) == (cause, explanation["near_misses"])
    assert states(report["table_edges"]["before"]) == {"undecided": 1}
    assert plan["never_ingested"] == []
    assert all(ds(name) in json.dumps(plan) for name in catalog)


@pytest.mark.parametrize(("real", "written"), [("HR.İZİN", "hr.izin"), ("HR.KIT", "hr.kıt")])  # noqa: RUF001
def test_a_name_in_turkish_lower_case_is_offered(plans, real, written):
    items = [*described(f"oracle:{real}"), chart(ds(f"oracle:{written}"))]
    plan = plans.json(items)
    assert near(explained(plans, items, ds(f"oracle:{written}"))) == [ds(f"oracle:{real}")]
    assert (plan["never_ingested"], json.dumps(ds(f"oracle:{real}")) in json.dumps(plan)) == ([], True)


@pytest.mark.parametrize(
    ("real", "written"),
    [
        ("hive:a%2Fb.t", "hive:a/b.t"),
        ("hive:a/b.t", "hive:a%2Fb.t"),
        ("mysql:d.t", "mysql:d.t "),
        ("mysql:d.a%2Cb", "mysql:d.a,b"),
    ],
)
def test_a_plan_mends_an_escaped_slash_a_trailing_space_and_a_bare_comma(plans, real, written):
    items = [*described(real), chart(ds(written))]
    assert by_name(report_of(plans, items)["causes"]) == {"quotes": {"unresolved": 1}}
    assert plans.sources(items) == {ds(real)}


def test_explain_of_a_real_topic_shows_the_writer_that_misnames_it(plans):
    writer = job("publish", [ds("hive:d.t")], [ds("kafka:None.s.t")], pipelineName="cdc")
    items = [*described("kafka:east.s.t", "hive:d.t"), writer]
    (alias,) = explained(plans, items, ds("kafka:east.s.t"))["tree"]["upstreams"]
    assert (alias["urn"], alias["is_alias"], alias["dead_end"]["writer"]) == (
        ds("kafka:None.s.t"),
        True,
        "cdc",
    )
    assert alias["upstreams"][0]["urn"] == writer["entityUrn"]
    assert "written as) kafka:None.s.t" in plans.run("explain", items, ds("kafka:east.s.t")).stdout


def test_never_ingested_is_said_only_where_nothing_fits(plans):
    bare, deleted, unknown = ds("hive:d.bare"), ds("hive:d.deleted"), ds("hive:d.unknown")
    items = [
        item(bare, "schemaMetadata", schema("a")),
        *described("hive:d.deleted", "s3:lake/orders"),
        item(deleted, "status", {"removed": True}),
        chart(bare, deleted, unknown, ds("s3:lake/orders/2026/12/24")),
    ]
    edges = report_of(plans, items)["table_edges"]["before"]
    assert (edges["whole"], edges["stale"], edges["never_ingested"]) == (1, 1, 1)
    assert [each["datasets"] for each in plans.json(items)["never_ingested"]] == [[unknown]]


def test_a_namesake_that_the_evidence_speaks_against_is_never_ingested_in_all_three(plans):
    written = [ds(f"postgres:s.{name}") for name in ("orders", "a", "b", "c", "d")]
    items = [*described("postgres:db.s.orders"), chart(*written)]
    report, explanation = report_of(plans, items), explained(plans, items, written[0])
    assert by_name(report["causes"]) == {"no_dataset": {"unresolved": 5}}
    assert states(report["table_edges"]["before"]) == {"never_ingested": 5}
    assert written[0] in plans.json(items)["never_ingested"][0]["datasets"]
    assert (explanation["cause"], near(explanation)) == ("no_dataset", [ds("postgres:db.s.orders")])


def assert_totals_agree(report, plan):
    for kind in ("table_edges", "column_edges"):
        promised, planned = report[kind], plan["dry_run"][kind]
        assert promised["before"] == planned["before"] == report["today"][kind]
        assert promised["before"]["mendable"] == planned["after"]["whole"] - planned["before"]["whole"]
        assert promised["attainable"] == planned["after"]["whole"]


def test_an_edge_from_a_wrong_name_to_what_was_never_ingested_is_not_promised(plans):
    stub, gone = ds("hive:D.T"), ds("s3:never/ingested")
    items = [*described("hive:d.t", "hive:d.u"), item(stub, "upstreamLineage", lineage(gone, ds("hive:d.u")))]
    assert_totals_agree(report_of(plans, items), plans.json(items))
    assert "A plan mends 1 table edge." in plans.run("report", items).stdout
    assert "1 mended" in plans.run("plan", items).stdout


def test_a_name_that_is_decided_for_another_writer_only_is_not_promised(plans):
    def reader(flow, tables):
        return job("read", [ds(f"pg:db.s.{table}") for table in tables], flow=flow)

    items = described(*(f"pg:eu.db.s.{each}" for each in "abx"), "pg:us.db.s.x")
    items += [reader("decided", "abx"), reader("tied", "x")]
    report = report_of(plans, items)
    assert_totals_agree(report, plans.json(items))
    assert states(report["table_edges"]["before"]) == {"mendable": 3, "undecided": 1}


@pytest.mark.parametrize("estate", ["estate", "estate-lake"])
def test_report_promises_what_plan_mends_on_real_connector_output(streamheal, corpus, estate):
    catalog = [word for path in sorted((corpus / estate).glob("[0-9]*.json")) for word in ("--catalog", path)]
    report, plan = (
        json.loads(streamheal(command, "--json", *catalog).stdout) for command in ("report", "plan")
    )
    assert_totals_agree(report, plan)
    today = report["today"]["table_edges"]
    assert (
        sum(report["today"]["broken_by_writer"].values())
        == today["mendable"] + today["undecided"] + today["stale"]
    )
