"""`explain` from any entity: the same tree from files and from DataHub."""

import json
import re
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml

from tests.heal.test_stubs import items_of
from tests.support.columns import store
from tests.support.metadata import col, ds
from tests.support.stubs import CHANGED, described, feeds, job, patch_feeds, runs, shows, stub

MANUAL = (Path(__file__).parents[2] / "docs/reference/reports.md").read_text()
DASHBOARD, CHART = "urn:li:dashboard:(looker,sales)", "urn:li:chart:(looker,Orders)"
ORDERS, TOPIC, SHOUTED = ds("postgres:shop.orders"), ds("kafka:orders"), ds("postgres:SHOP.ORDERS")


def dashboard(*charts):
    info = {"title": "Sales", "description": "", "lastModified": CHANGED, "charts": list(charts)}
    return [(DASHBOARD, "dashboardInfo", info)]


BASE = described(ORDERS) + described(TOPIC) + dashboard(CHART)


@pytest.fixture(params=["files", "datahub"])
def explain(request, streamheal, tmp_path):
    def explain(writes, *arguments, **heal):
        items, settings, catalog = items_of(writes), {"heal": heal}, ()
        if request.param == "files":
            (tmp_path / "catalog.json").write_text(json.dumps(items))
            catalog = "--catalog", tmp_path / "catalog.json"
        else:
            gms = request.getfixturevalue("gms")
            store(gms, items)
            settings["datahub"] = {"server": gms.url}
        (tmp_path / "c.yaml").write_text(yaml.safe_dump(settings))
        return streamheal("explain", *arguments, *catalog, "--config", tmp_path / "c.yaml")

    return explain


def nodes(node):
    return [node, *(each for upstream in node["upstreams"] for each in nodes(upstream))]


def ends(result):
    tree = json.loads(result.stdout)["tree"]
    return {each["urn"]: each["dead_end"] for each in nodes(tree) if each["dead_end"]}


def test_the_tree_in_the_manual_is_what_it_draws(explain):
    writes = BASE + shows("Orders", SHOUTED) + runs("load", [TOPIC], [ds("postgres:Shop.Orders")])
    tree, _, legend = explain(writes, DASHBOARD, "--scan").stdout.partition("\n\n")
    assert tree == re.search(r"```text\n(.*?)\n```", MANUAL, re.DOTALL)[1]
    assert re.findall(r"Fix +(.*)", legend)[:2] == [
        "These settings heal it. Run `streamheal repair scan --apply`.",
        "Turn on, under heal: downstream: true.",
    ]


@pytest.mark.parametrize(
    ("reference", "more", "heal", "cause", "fix"),
    [
        (ds('postgres:"shop"."orders"'), [], {}, "quotes", "rule quotes"),
        (SHOUTED, stub(SHOUTED), {}, "stub", "stubs: merge"),
        (SHOUTED, [], {"never": ["*orders*"]}, "never", "heal.never"),
        (ds("postgres:shop.gone"), [], {}, "no_dataset", "Ingest"),
        (ds("postgres:shop.bare"), stub(ds("postgres:shop.bare")), {}, "not_described", "Ingest"),
        (ORDERS, [(ORDERS, "status", {"removed": True})], {}, "soft_deleted", "Restore"),
        (ds("postgres:shop.orders", "DEV"), [], {}, "other_environment", "env"),
        (SHOUTED, [], {"pins": {SHOUTED: ds("postgres:typo")}}, "no_target", f"pins[{SHOUTED}]"),
        (ORDERS, [], {"renames": {ORDERS: ds("postgres:typo")}}, "no_target", f"renames[{ORDERS}]"),
        (SHOUTED, stub(SHOUTED), {"renames": {ORDERS: TOPIC}}, "rename", "repair scan"),
    ],
)
def test_each_dead_end_has_its_cause_and_its_fix(explain, reference, more, heal, cause, fix):
    end = ends(explain(BASE + shows("Orders", reference) + more, DASHBOARD, "--json", **heal))[reference]
    assert (end["cause"], fix in end["fix"]) == (cause, True), end


def test_a_missing_a_deleted_and_an_empty_chart_are_told_apart(explain):
    charts = [f"urn:li:chart:(looker,{name})" for name in ("a", "b", "c")]
    writes = dashboard(*charts) + shows("b", ORDERS) + [(charts[1], "status", {"removed": True})] + shows("c")
    found = ends(explain(writes, DASHBOARD, "--json"))
    assert [found[each]["cause"] for each in charts] == ["no_entity", "removed_entity", "no_inputs"]


def test_the_evidence_of_a_writers_other_references_names_the_fix_at_the_source(explain):
    real = [ds(f"postgres:eu.shop.public.{name}") for name in ("orders", "items", "stores", "tills")]
    writes = [write for urn in real for write in described(urn)] + dashboard(CHART)
    writes += shows("Orders", *(urn.replace("eu.", "") for urn in real))
    found = ends(explain(writes, DASHBOARD, "--json"))
    assert {each["means"] for each in found.values()} == set(real)
    assert all("platform_instance: eu" in each["fix"] for each in found.values())


def test_only_the_edges_that_still_stand_are_walked(explain):
    writes = BASE + feeds(ORDERS, ds("kafka:old")) + feeds(ORDERS, TOPIC, ds("kafka:cut"))
    writes += patch_feeds(ORDERS, ds("kafka:cut"), op="remove") + runs("reads", [ORDERS], [ds("s3:b/t")])
    writes += [*runs("gone", [TOPIC], [ORDERS]), (job("gone"), "status", {"removed": True})]
    tree = json.loads(explain(writes, ORDERS, "--json").stdout)["tree"]
    assert [each["urn"] for each in nodes(tree)] == [ORDERS, TOPIC]


def test_a_cycle_ends(explain):
    text = explain(BASE + feeds(ORDERS, TOPIC) + feeds(TOPIC, ORDERS), ORDERS).stdout
    assert text.endswith("└─ kafka:orders\n   └─ postgres:shop.orders  (see elsewhere)\n")


def test_depth_and_size_are_bounded_and_the_cut_is_marked(explain):
    chain = [ds(f"hive:t{n}") for n in range(6)]
    writes = [each for n in range(5) for each in described(chain[n]) + patch_feeds(chain[n], chain[n + 1])]
    found = json.loads(explain(writes, chain[0], "--json", "--depth", 2).stdout)
    assert [each["is_cut"] for each in nodes(found["tree"])] == [False, False, True]
    assert "--depth 2" in found["notes"][0]
    wide = shows("Orders", *(ds(f"hive:w{n}") for n in range(600)))
    tree = json.loads(
        explain(wide, CHART, "--json", "--no-scan", upstream_platforms=[{"platform": "s3"}]).stdout
    )["tree"]
    assert (len(nodes(tree)), tree["is_cut"]) == (500, True)


ODD = ds("s3:lake/Returns %28EU%29/100%")


@pytest.mark.parametrize(
    ("given", "urn"),
    [
        (f"https://datahub.example/dashboard/{DASHBOARD}/Lineage?is_lineage_mode=true#top", DASHBOARD),
        (f"http://datahub.example:9002/base/dataset/{quote(ODD, safe='')}/", ODD),
        (f"datahub.example/dataset/{ODD.replace('%', '{{encoded_percent}}').replace('/', '%2F')}", ODD),
        (f"https://datahub.example/tasks/{job('load')}", job("load")),
        ("Shop.Orders", ORDERS),
        ('"shop"."orders"', ORDERS),
        ("orders", TOPIC),
        ("postgres:orders", ORDERS),
        ("lake/returns (eu)/100%", ODD),
        ("postgres:shop.gone (DEV)", ds("postgres:shop.gone", "DEV")),
        ("Postgres:orders", ORDERS),
        ("Sales (EU)", ds("hive:db.Sales %28EU%29")),
        ("hive:db.gone (EU) (DEV)", ds("hive:db.gone %28EU%29", "DEV")),
        ("shop.orders {SUM(id)}", col(ORDERS, "SUM%28id%29")),
        ("dashboard:(looker,sales)", DASHBOARD),
        (job("load").removeprefix("urn:li:"), job("load")),
    ],
)
def test_a_link_or_a_name_stands_for_its_urn(explain, given, urn):
    writes = BASE + described(ODD) + described(ds("hive:db.Sales %28EU%29")) + stub(SHOUTED)
    assert json.loads(explain(writes, given, "--json").stdout)["reference"] == urn


@pytest.mark.parametrize(("name", "said"), [("shop.orders", "fits 2 datasets"), ("shop.ordres", "Similar")])
def test_a_name_that_fits_several_or_none_lists_the_nearest(explain, name, said):
    result = explain(BASE + described(ds("mysql:shop.orders")), name)
    assert (result.exit_code, said in result.stderr, ORDERS in result.stderr) == (2, True, True)


def test_a_mistyped_entity_type_is_refused_with_the_right_one(explain):
    result = explain(BASE, "urn:li:dashbord:(looker,sales)")
    assert (result.exit_code, "is it 'dashboard'?" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("entity", "urn"), [("chart:(looker,Orders)", ORDERS), ("kafka:orders", ds("hive:t")), ("nothing", None)]
)
def test_the_holder_of_a_reference_is_named_as_the_subject_is(explain, entity, urn):
    pins = {ds("hive:t"): {"to": ORDERS, "entity": CHART}}
    result = explain(BASE, ds("hive:t"), "--entity", entity, "--json", pins=pins)
    assert (result.exit_code, json.loads(result.stdout or "{}").get("urn")) == (0 if urn else 2, urn)


def test_an_entity_without_lineage_says_so(explain):
    result = explain(BASE, "urn:li:corpuser:etl")
    assert (result.exit_code, "no upstreams of its own" in result.stdout) == (0, True)


def test_each_rule_that_was_tried_is_named_with_why_it_failed(explain):
    rewrites = [
        {"name": "missing", "match": "^x", "replace": "y"},
        {"name": "elsewhere", "match": r"^x\.", "replace": "", "pipeline": "dbt"},
        {"name": "unrelated", "match": "^z", "replace": ""},
    ]
    found = json.loads(explain(BASE, ds("postgres:x.SHOP.orders"), "--json", rewrites=rewrites).stdout)
    assert [tuple(each.values()) for each in found["tried"]] == [
        ("missing", ds("postgres:y.SHOP.orders"), "no_dataset"),
        ("elsewhere", ORDERS, "other_writer"),
    ]


@pytest.mark.parametrize("reference", [SHOUTED, col(SHOUTED, "id")])
def test_a_mistyped_pin_is_named_in_place_of_advice_to_ingest_the_reference(explain, reference):
    text = explain(BASE, reference, pins={SHOUTED: ds("postgres:typo")}).stdout
    assert f"Advice       Correct the target of heal.pins[{SHOUTED}]" in text


def test_a_pin_of_a_described_dataset_is_no_dead_end(explain):
    result = explain(BASE + feeds(ORDERS, TOPIC), ORDERS, "--json", pins={ORDERS: ds("postgres:typo")})
    assert (list(ends(result)), json.loads(result.stdout)["tried"][0]["result"]) == ([TOPIC], "outranked")
