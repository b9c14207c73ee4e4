"""The file that `plan` writes, and its dry run."""

import json
import re

import pytest
import yaml

from tests.support.metadata import CHART, col, ds, item, lineage
from tests.support.plans import described, job, stubs
from tests.support.reports import chart

REAL = [ds(f"postgres:fin.db.s.{table}") for table in "abc"]
WRONG = [ds(f"postgres:db.s.{table}") for table in "abc"]
CATALOG = described(*(f"postgres:fin.db.s.{table}" for table in "abc"))
RUN = {"pipelineName": "logs", "runId": "sql-queries-2025_03_01-02_00_00-k3x9qa"}
ITEMS = [*CATALOG, job("read", WRONG, **RUN)]


def test_a_rewrite_stands_under_its_evidence_and_its_fix(plans):
    assert """
    # logs: missing instance, database or schema [ID].
    # Explains 3 of 3 tables, in 3 references. No columns were compared.
    # Example: postgres:db.s.a -> postgres:fin.db.s.a
    # Fix at the source: set `platform_instance: fin` in this recipe.
    - name: postgres-add-fin
      platform: postgres
      env: PROD
      starts_with: 'db.'
      add_prefix: 'fin.'
""" in re.sub(r"\[c\w{5}\]", "[ID]", plans.yaml(ITEMS))


def test_only_the_scopes_that_a_name_needs_are_turned_on(plans):
    assert plans.json(ITEMS)["added"] == ["rewrite postgres-add-fin"]
    more = [*stubs(WRONG[0]), job("write", [], WRONG[1:], **RUN)]
    assert plans.json(ITEMS + more)["added"] == ["downstream", "stubs", "rewrite postgres-add-fin"]


def test_given_settings_stay_and_their_secrets_do_not(plans):
    client = {"sasl.username": "me", "sasl.password": "s3cret", "ssl.key.pem": "s3cret"}
    kafka = {"bootstrap": "k:1", "client": client, "schema_registry_auth": {"password": "s3cret"}}
    given = {
        "kafka": {**kafka, "schema_registry_url": "http://me:s3cret@registry/"},
        "heal": {"stubs": "retire"},
    }
    env = {"STREAMHEAL_DATAHUB__TOKEN": "s3cret", "STREAMHEAL_SHADOW": "true"}
    text = plans.yaml(ITEMS, settings=given, env=env)
    written = yaml.safe_load(text)
    assert "s3cret" not in text + json.dumps(plans.json(ITEMS, settings=given, env=env))
    assert "datahub.token" in text
    assert (written["shadow"], written["heal"]["stubs"]) == (True, "retire")
    assert written["kafka"] == {
        "bootstrap": "k:1",
        "schema_registry_url": "http://registry/",
        "schema_registry_auth": {},
        "client": {"sasl.username": "me"},
    }


def test_the_users_own_rules_come_first(plans):
    elsewhere = described("postgres:mine.db.s.a")
    rewrite = {"match": "^", "replace": "mine."}
    plan = plans.json(ITEMS + elsewhere, settings={"heal": {"rewrites": [rewrite]}})
    assert (plan["added"], [each["reason"] for each in plan["undecided"]]) == ([], ["contradicts_settings"])
    pinned = plans.yaml(
        ITEMS + elsewhere, settings={"heal": {"pins": {WRONG[0]: ds("postgres:mine.db.s.a")}}}
    )
    assert plans.sources(ITEMS + elsewhere, pinned) == {ds("postgres:mine.db.s.a"), *REAL[1:]}
    assert plans.json(ITEMS, settings={"heal": {"never": ["*postgres,db.*"]}})["added"] == []


def test_nothing_is_added_for_a_stub_that_the_users_rule_merges_or_a_pipeline_that_is_skipped(plans):
    own = lineage(columns=[col(REAL[2], "id")])
    own["fineGrainedLineages"][0]["downstreams"] = [col(WRONG[0], "id")]
    items = [*ITEMS, item(WRONG[0], "upstreamLineage", own, **RUN)]
    for heal in ({"rewrites": [{"match": "^", "replace": "fin."}]}, {"skip_pipelines": ["log*"]}):
        assert plans.json(items, settings={"heal": heal})["rewrites"] == []


def test_a_wrong_name_for_a_platform_in_scope_is_put_in_scope(plans):
    items = [*CATALOG, job("read", [ds("postgresql:fin.db.s.a")])]
    scoped = {name: {"heal": {"upstream_platforms": [{"platform": name}]}} for name in ("postgres", "hive")}
    assert plans.sources(items, plans.yaml(items, settings=scoped["postgres"])) == {REAL[0]}
    assert plans.json(items, settings=scoped["hive"])["added"] == []


@pytest.mark.parametrize(
    "name", ["a+b[c]{2}|^$\\1", "x\nshadow: true #", 'it\'s "q": *?', "é\u2028\x85\x1b[2J", "\U0001f600 $1"]
)
def test_any_name_stays_text_in_patterns_globs_and_comments(plans, name):
    real = [f"hive:{name}i.{name}s.{table}" for table in "ab"]
    wrong = [ds(f"hive:{name}s.{table}") for table in "ab"]
    for writer in ({"pipelineName": name}, {"flow": name}):
        items = [*described(*real), job("read", [*wrong, ds(f"x:{name}")], **writer)]
        text = plans.yaml(items)
        assert (list(yaml.safe_load(text)), text.replace("\n", "").isprintable()) == (["heal"], True)
        assert plans.sources(items, text) == {*map(ds, real), ds(f"x:{name}")}


HALF_DECIDED = [*CATALOG, job("write", [], WRONG, pipelineName="etl"), chart(WRONG[0], pipelineName="bi")]


def test_a_name_that_cannot_be_healed_without_a_cut_is_excluded_from_its_rule_and_no_other(plans):
    items = [*ITEMS, job("write", [], WRONG[:1], **RUN), chart(WRONG[0], pipelineName="frozen")]
    plan = plans.json(items, settings={"heal": {"skip_pipelines": ["frozen"]}})
    heal = plan["settings"]["heal"]
    assert (heal["rewrites"][0]["exclude"], "never" in heal, plan["dry_run"]["cuts"]) == (
        ["db.s.a"],
        False,
        [],
    )
    assert plans.sources(items, plan["settings"]) >= {WRONG[0], *REAL[1:]}


def test_check_finds_the_cut_and_the_idle_rules_of_hand_written_settings(plans):
    rewrites = [{"pipeline": "etl", "match": "^", "replace": "fin."}, {"name": "idle", "to_env": "QA"}]
    heal = {"downstream": True, "rewrites": rewrites, "pins": {ds("a:b"): ds("a:c")}}
    result = plans.run("plan", HALF_DECIDED, "--check", settings={"heal": heal})
    assert (result.exit_code, result.stderr) == (1, "streamheal: these settings would cut 1 path\n")
    assert "write) loses chart:(looker,sales), through postgres:db.s.a" in result.stdout
    assert re.findall(r"Warning: (.*) matches nothing", result.stdout) == ["idle", f"pins[{ds('a:b')}]"]


def test_the_dry_run_checks_column_paths_too(plans):
    def copies(source, target, **writer):
        entry = {"upstreamType": "FIELD_SET", "upstreams": [col(source, "id")]}
        entry |= {"downstreamType": "FIELD", "downstreams": [col(target, "id")]}
        return item(target, "upstreamLineage", {"upstreams": [], "fineGrainedLineages": [entry]}, **writer)

    items = [*CATALOG, copies(REAL[0], WRONG[1]), copies(WRONG[1], REAL[2], pipelineName="etl")]
    for limit, exit_code in (({"pipeline": "etl"}, 1), ({}, 0)):
        heal = {"same_platform": True, "stubs": "merge", "rewrites": [{"add_prefix": "fin.", **limit}]}
        result = plans.run("plan", items, "--check", settings={"heal": heal})
        assert (result.exit_code, "would cut 1 path" in result.stderr) == (exit_code, bool(exit_code))


def test_two_rewrites_that_agree_both_match(plans):
    rewrites = [{"add_prefix": "fin."}, {"pipeline": "logs", "add_prefix": "fin."}]
    assert (
        plans.json(ITEMS, "--check", settings={"heal": {"rewrites": rewrites}})["dry_run"]["unmatched"] == []
    )


def test_the_stubs_that_files_make_are_merged_into_a_separate_catalog(plans):
    written = [item(WRONG[n], "upstreamLineage", lineage(WRONG[n - 1]), **RUN) for n in (1, 2)]
    (path := plans.folder / "lineage.json").write_text(json.dumps(written))
    plan = plans.json(CATALOG, path)
    assert (plan["settings"]["heal"]["stubs"], plan["dry_run"]["table_edges"]["after"]["whole"]) == (
        "merge",
        2,
    )


def test_datahub_gives_the_same_plan_as_files_and_is_not_written_to(plans, streamheal, gms):
    for urn in REAL:
        gms.model.ingest(urn)
    gms.model.write(
        ITEMS[-1]["entityUrn"], "dataJobInputOutput", ITEMS[-1]["aspect"]["json"], system_metadata=RUN
    )
    before = json.dumps(gms.model.entities)
    plan = json.loads(streamheal("plan", "--json", env={"STREAMHEAL_DATAHUB__SERVER": gms.url}).stdout)
    assert plan["rewrites"] == plans.json(ITEMS)["rewrites"] != []
    assert json.dumps(gms.model.entities) == before


def test_an_aspect_that_cannot_be_read_is_counted_and_the_rest_is_planned(plans):
    bad = [item(CHART, "chartInfo", {"inputs": 7}), item(CHART, "dashboardInfo", [{"op": "add"}], "PATCH")]
    plan = plans.json(ITEMS + bad)
    assert (len(plan["rewrites"]), plan["dry_run"]["unreadable_aspects"]) == (1, 2)


def test_without_a_catalog_it_names_the_option(plans, streamheal):
    (path := plans.folder / "lineage.json").write_text(json.dumps(ITEMS))
    for files in ([], [path]):
        result = streamheal("plan", *files)
        assert (result.exit_code, "--catalog" in result.stderr) == (2, True)
