"""Stubs in files: the resolver's verdicts, and what `heal` leaves in DataHub."""

import json
import random

import pytest
import yaml

from streamheal.heal import Reason
from tests.support.datahub import DataHubModel
from tests.support.metadata import (
    JOB,
    col,
    ds,
    fine,
    happen,
    healer_of,
    item,
    lineage,
    table_of,
    upstreams_of,
)
from tests.support.stubs import (
    IO,
    LINEAGE,
    change_of,
    described,
    feeds,
    graph,
    job,
    patch_feeds,
    paths,
    runs,
    shows,
    stub,
    tangle,
)

REAL, STUB, SOURCE = ds("oracle:crm.leads"), ds("oracle:PDB1.CRM.LEADS"), ds("kafka:leads")
CHART = "urn:li:chart:(looker,c)"
NO_PDB = {"match": r"^pdb1\.", "replace": ""}
MERGE = {"stubs": "merge", "rewrites": [NO_PDB]}
FARES, TMP, RIDES = (
    ds("snowflake:dw.m.fares"),
    ds("snowflake:dw.m.fares__dbt_tmp"),
    ds("snowflake:dw.s.rides"),
)
NO_TMP = {"rewrites": [{"match": "__dbt_tmp$", "replace": ""}], "same_platform": True, "downstream": True}


def stored(items):
    model = DataHubModel()
    for each in items:
        assert model.write(
            each["entityUrn"], each["aspectName"], each["aspect"]["json"], each["changeType"]
        ), each
    return model


def items_of(writes):
    return [
        item(urn, name, aspect, change_of(aspect), **(more[0] if more else {}))
        for urn, name, aspect, *more in writes
    ]


@pytest.fixture
def heal(streamheal, tmp_path):
    def heal(writes, catalog=None, **settings):
        """The items that come out. Without `catalog`, the writes are their own."""
        for name, content in (("in.json", writes), ("catalog.json", catalog or writes)):
            (tmp_path / name).write_text(json.dumps(items_of(content)))
        (tmp_path / "c.yaml").write_text(yaml.safe_dump({"heal": settings}))
        files = tmp_path / "in.json", "--catalog", tmp_path / "catalog.json", "--config", tmp_path / "c.yaml"
        return json.loads(streamheal("heal", *files).stdout)

    return heal


def resolver(real, undescribed, **settings):
    table = table_of(real)
    for urn in undescribed:
        happen(table, urn, "status", {"removed": False})
    return healer_of(table, **settings)


@pytest.mark.parametrize(
    ("real", "stubbed", "rewrite"),
    [
        (REAL, STUB, NO_PDB),
        (ds("trino:l.w.hits"), ds("presto:l.w.hits"), {"platform": "presto", "to_platform": "trino"}),
    ],
)
def test_a_rewrite_beats_a_stub_only_under_merge_and_a_pin_always(real, stubbed, rewrite):
    assert resolver([real], [stubbed], rewrites=[rewrite]).resolve(stubbed).verdict == "EXACT"
    merged = resolver([real], [stubbed], rewrites=[rewrite], stubs="merge").resolve(col(stubbed, "a"))
    assert (merged.urn, merged.rule.split("+")[-1], merged.source) == (col(real, "a"), "stub", "rewrites[0]")
    for stubs in ("keep", "merge"):
        assert resolver([real], [stubbed], pins={stubbed: real}, stubs=stubs).resolve(stubbed).urn == real


@pytest.mark.parametrize(
    ("real", "settings"),
    [
        ([], {}),
        (["oracle:crm.leads", "oracle:Crm.Leads"], {}),
        ([REAL, "hive:pdb1.crm.leads"], {"rewrites": [NO_PDB, {"to_platform": "hive"}]}),
        ([REAL], {"never": ["*,pdb1.*"]}),
        ([REAL], {"pins": {STUB: ds("oracle:mistyped")}}),
    ],
)
def test_a_stub_stays_a_node_unless_the_rules_lead_to_one_described_dataset(real, settings):
    assert resolver(real, [STUB], **{**MERGE, **settings}).resolve(STUB).urn == STUB


def test_a_merged_stub_is_no_target_and_any_other_still_is():
    miscased, lone = ds("oracle:pdb1.crm.leads"), ds("oracle:LONE")
    healer = resolver([REAL], [STUB, lone], **MERGE)
    assert [healer.resolve(urn).urn for urn in (miscased, ds("oracle:lone"))] == [REAL, lone]
    via_stub = resolver([REAL], [STUB], pins={ds("oracle:x"): STUB, STUB: REAL})
    assert via_stub.resolve(ds("oracle:x")).urn == REAL


def test_a_described_dataset_is_never_merged():
    assert healer_of([REAL, STUB], **MERGE, pins={STUB: REAL}).resolve(STUB).verdict == "EXACT"


def test_twins_leave_a_stub_only_if_the_described_one_has_its_upstreams():
    twin = ds("oracle:CRM.LEADS")
    healer = resolver([REAL], [twin], rules=["case", "twins"])
    assert healer.resolve(twin).urn == REAL
    happen(healer.table, twin, LINEAGE, lineage(SOURCE))
    assert (healer.resolve(twin).urn, healer.resolve(twin).reason) == (twin, Reason.STUB_HAS_UPSTREAMS)
    happen(healer.table, REAL, LINEAGE, lineage(ds("kafka:LEADS")))
    assert healer.resolve(twin).urn == twin
    happen(healer.table, REAL, LINEAGE, lineage(SOURCE, ds("kafka:more")))
    assert healer.resolve(twin).urn == REAL


def test_the_stubs_record_goes_on_and_its_edges_are_added_after_the_files_own(heal):
    writes = described(REAL, "ID") + described(SOURCE) + feeds(STUB, SOURCE) + stub(STUB) + shows("c", STUB)
    *own, added = heal(writes, **MERGE)
    assert [(each["entityUrn"], each["aspectName"]) for each in own] == [write[:2] for write in writes]
    assert (added["entityUrn"], added["aspectName"], added["changeType"]) == (REAL, LINEAGE, "PATCH")
    model = stored([*own, added])
    assert graph(model) == {
        *((SOURCE, urn) for urn in (STUB, REAL)),
        (col(SOURCE, "id"), col(STUB, "id")),
        (col(SOURCE, "id"), col(REAL, "ID")),
        (REAL, CHART),
    }
    assert model.aspect(REAL, LINEAGE)["upstreams"][0]["properties"] == {"carriedFrom": STUB}
    assert model.aspect(REAL, "status") is None


@pytest.mark.parametrize("settings", [MERGE, {"pins": {STUB: REAL}}])
@pytest.mark.parametrize("writes", [shows("c", STUB), feeds(REAL, ds("kafka:own"))])
def test_lineage_that_only_the_catalog_has_is_carried_when_the_file_needs_it(heal, writes, settings):
    catalog = (
        described(REAL)
        + patch_feeds(STUB, SOURCE, ds("kafka:gone"))
        + patch_feeds(STUB, ds("kafka:gone"), op="remove")
    )
    assert upstreams_of(stored(heal(writes, catalog, **settings)[-1:]).aspect(REAL, LINEAGE)) == [SOURCE]
    assert len(heal(shows("c", SOURCE), catalog, **settings)) == 1


def test_an_edge_that_the_real_dataset_has_is_not_written_over(heal):
    writes = described(REAL) + feeds(REAL, SOURCE) + feeds(STUB, SOURCE)
    assert len(heal(writes, **MERGE)) == len(writes)


@pytest.mark.parametrize(
    "limit", [{"pipeline": "bi"}, {"entity": "urn:li:chart:*"}, {"entity": ["*:x:*", CHART]}]
)
def test_a_rule_that_is_limited_to_one_writer_changes_no_other_writers_edges(heal, limit):
    writes = described(REAL) + feeds(STUB, SOURCE) + runs("load", [SOURCE], [STUB])
    writes.append((*shows("c", STUB)[0], {"pipelineName": "bi"}))
    before, after = (
        graph(stored(each))
        for each in (items_of(writes), heal(writes, stubs="merge", rewrites=[{**NO_PDB, **limit}]))
    )
    assert (before - after, after - before) == ({(STUB, CHART)}, {(REAL, CHART)})


def test_of_a_stubs_lineage_a_limited_rule_carries_only_what_its_writer_wrote(heal):
    other = ds("kafka:other")
    writes = described(REAL) + [
        (*patch_feeds(STUB, urn)[0], {"pipelineName": name})
        for urn, name in ((SOURCE, "dbt"), (other, "sandbox"))
    ]
    healed = stored(heal(writes, stubs="merge", rewrites=[{**NO_PDB, "pipeline": "dbt"}]))
    assert upstreams_of(healed.aspect(REAL, LINEAGE)) == [SOURCE]


@pytest.mark.parametrize(
    "rule", [{"rewrites": [{**NO_PDB, "always": True}]}, {"pins": {STUB: {"to": REAL, "always": True}}}]
)
def test_always_moves_a_real_table_with_its_upstreams_once_the_target_exists(heal, rule):
    writes = described(STUB) + feeds(STUB, SOURCE) + runs("load", [SOURCE], [STUB]) + shows("c", STUB)
    assert heal(writes, **rule) == items_of(writes)
    edges = graph(stored(heal(writes + described(REAL), **rule)))
    assert {(SOURCE, REAL), (job("load"), REAL), (REAL, CHART), (col(SOURCE, "id"), col(REAL, "id"))} <= edges


def test_the_column_edges_are_carried_though_the_real_dataset_has_the_table_edge(heal):
    writes = described(REAL) + patch_feeds(REAL, SOURCE) + feeds(STUB, SOURCE)
    assert (col(SOURCE, "id"), col(REAL, "id")) in graph(stored(heal(writes, **MERGE)))


def test_edges_are_carried_to_an_aspect_that_gms_cannot_patch(heal):
    two = {**fine(col(ds("kafka:own"), "a")), "downstreams": [col(REAL, "a"), col(REAL, "b")]}
    own = [(REAL, LINEAGE, {**lineage(ds("kafka:own")), "fineGrainedLineages": [two]})]
    held = stored(heal(described(REAL) + own + feeds(STUB, SOURCE), **MERGE)).aspect(REAL, LINEAGE)
    assert (upstreams_of(held), held["fineGrainedLineages"][0]) == ([ds("kafka:own"), SOURCE], two)


def test_a_dataset_with_only_a_name_is_a_stub_where_a_rule_leads_to_a_fuller_one(heal):
    named = [(STUB, "datasetProperties", [{"op": "add", "path": "/name", "value": "leads"}])]
    writes = named + feeds(STUB, SOURCE) + shows("c", STUB)
    assert {(SOURCE, REAL), (REAL, CHART)} <= graph(stored(heal(writes + described(REAL), **MERGE)))
    as_bare = [*writes, (REAL, "datasetProperties", {"name": "leads"})]
    assert heal(as_bare, **MERGE) == items_of(as_bare)


def test_a_pin_can_be_limited_to_the_entities_that_hold_the_reference():
    tie, one, two = ds("mysql:orders"), ds("mysql:Orders"), ds("mysql:ORDERS")
    healer = healer_of(
        [one, two], pins={tie: [{"to": one, "entity": "urn:li:chart:*"}, {"to": two, "pipeline": "etl"}]}
    )
    asked = [{"entity": CHART}, {"entity": JOB, "pipeline": "etl"}, {"entity": JOB}]
    assert [healer.resolve(tie, **each).urn for each in asked] == [one, two, tie]


@pytest.mark.parametrize("stubs", ["keep", "merge"])
@pytest.mark.parametrize(
    ("inputs", "outputs"), [([TMP], [FARES]), ([FARES], [TMP]), ([RIDES, TMP], [TMP, FARES])]
)
def test_no_rule_makes_a_jobs_input_its_own_output(heal, stubs, inputs, outputs):
    edges = graph(
        stored(
            heal(described(FARES) + described(RIDES) + runs("dbt", inputs, outputs), stubs=stubs, **NO_TMP)
        )
    )
    assert not {(FARES, job("dbt")), (job("dbt"), FARES)} <= edges
    assert (col(FARES, "id"), col(FARES, "id")) not in edges


def test_a_patch_makes_no_loop_with_what_an_earlier_one_stored(heal):
    def add(field, urn):
        return [(JOB, IO, [{"op": "add", "path": f"/{field}/{urn}", "value": {"destinationUrn": urn}}])]

    for writes in (
        add("outputDatasetEdges", FARES) + add("inputDatasetEdges", TMP),
        add("inputDatasetEdges", FARES) + add("outputDatasetEdges", TMP),
    ):
        assert heal(writes, described(FARES), patches="heal", **NO_TMP) == items_of(writes)


def test_a_job_that_was_written_with_a_loop_is_healed_on_both_sides():
    table, column = ds("hive:t"), col("hive:t", "a")
    given = {
        "inputDatasets": [table],
        "outputDatasets": [table],
        "fineGrainedLineages": [fine(column, to=column)],
    }
    healed = healer_of({"hive:T": ["A"]}, downstream=True).heal(JOB, IO, given)
    assert len(healed.rewrites) == 4


@pytest.mark.parametrize("own", [feeds, patch_feeds])
def test_a_temporary_table_drops_out_of_the_path(heal, own):
    writes = described(FARES) + described(RIDES) + own(FARES, TMP) + feeds(TMP, RIDES)
    assert upstreams_of(stored(heal(writes, stubs="merge", **NO_TMP)).aspect(FARES, LINEAGE)) == [RIDES]
    assert heal(writes, **NO_TMP) == items_of(writes)


def test_a_dbt_model_feeds_the_real_table_and_is_its_sibling(heal):
    real, stubbed, model = ds("vertica:mart.fares"), ds("vertica:vdb.mart.fares"), ds("dbt:vdb.mart.fares")
    writes = described(real) + described(model) + patch_feeds(stubbed, model)
    writes += [
        (model, "siblings", {"siblings": [stubbed], "primary": True}),
        (stubbed, "siblings", {"siblings": [model], "primary": False}),
    ]
    held = stored(
        heal(writes, stubs="merge", rewrites=[{"platform": "vertica", "match": r"^vdb\.", "replace": ""}])
    )
    assert upstreams_of(held.aspect(real, LINEAGE)) == [model]
    assert [held.aspect(urn, "siblings")["siblings"] for urn in (model, real)] == [[real], [model]]


RETIRE = {**MERGE, "stubs": "retire"}
TAGGED = [(STUB, "globalTags", {"tags": [{"tag": "urn:li:tag:pii"}]})]


def test_retire_soft_deletes_a_stub_after_its_edges_are_carried(heal):
    writes = described(REAL) + feeds(STUB, SOURCE) + shows("c", STUB) + [(STUB, "globalTags", {"tags": []})]
    carried, deleted = heal(writes, **RETIRE)[len(writes) :]
    assert (carried["entityUrn"], deleted["entityUrn"]) == (REAL, STUB)
    assert (deleted["aspectName"], deleted["aspect"]["json"]) == ("status", {"removed": True})


@pytest.mark.parametrize(
    ("in_file", "in_catalog"),
    [
        (TAGGED, []),
        ([], TAGGED),
        ([], shows("elsewhere", STUB)),
        ([(*shows("skipped", STUB)[0], {"pipelineName": "legacy"})], []),
        ([("urn:li:query:q", "querySubjects", {"subjects": [{"entity": STUB}]})], []),
    ],
)
def test_retire_leaves_a_stub_that_is_pointed_at_or_that_people_have_worked_on(heal, in_file, in_catalog):
    written = heal(
        shows("c", STUB) + in_file,
        described(REAL) + stub(STUB) + in_catalog,
        **RETIRE,
        skip_pipelines=["legacy"],
    )
    assert "status" not in {each["aspectName"] for each in written}


def test_the_stubs_that_people_have_worked_on_are_listed_and_offered_for_migration(
    heal, streamheal, tmp_path
):
    heal(described(REAL) + TAGGED + shows("c", STUB), **RETIRE)
    files = tmp_path / "in.json", "--catalog", tmp_path / "in.json", "--config", tmp_path / "c.yaml"
    assert f"{STUB} -> {REAL}" in streamheal("heal", *files, "--migrations", tmp_path / "map.json").stderr
    assert json.loads((tmp_path / "map.json").read_text()) == {STUB: REAL}


@pytest.mark.parametrize(("run", "owns"), [("streamheal-stubs", True), ("its-writer", False)])
def test_a_soft_deleted_stub_is_still_left_and_owns_edges_only_if_it_was_retired(heal, run, owns):
    catalog = described(REAL) + feeds(STUB, SOURCE) + [(STUB, "status", {"removed": True}, {"runId": run})]
    edges = graph(stored(heal(runs("load", [SOURCE], [STUB]), catalog, **RETIRE)))
    assert ((job("load"), REAL) in edges, (SOURCE, REAL) in edges) == (True, owns)


@pytest.mark.parametrize("seed", [*range(40), 77])
def test_no_setting_cuts_a_path_or_invents_an_edge(heal, seed):
    rng = random.Random(seed)
    writes, meant = tangle(rng)
    limit = rng.choice([{}, {"entity": "urn:li:chart:*"}, {"entity": "urn:li:dataJob:*"}])
    settings = {
        "stubs": rng.choice(["keep", "merge"]),
        "rules": rng.choice([["case"], ["case", "twins"]]),
        "rewrites": [{"match": r"^s\.", "replace": "db.s.", **limit}],
        "pins": dict(rng.sample(sorted(meant.items()), rng.choice([0, 0, 3]))),
        **{name: rng.random() < 0.5 for name in ("same_platform", "downstream")},
        "patches": rng.choice(["skip", "heal"]),
    }
    rng.shuffle(writes)
    before, after = (
        {edge for edge in graph(stored(each)) if "schemaField" not in edge[0]}
        for each in (items_of(writes), heal(writes, **settings))
    )

    def real(edges):
        return {(meant.get(start, start), meant.get(end, end)) for start, end in edges}

    assert real(after) == real(before)
    if not limit:  # a limit says that the other writers mean another table
        assert {pair for pair in paths(before) if meant.keys().isdisjoint(pair)} <= paths(after)
    if settings["stubs"] == "merge" and not limit:
        assert real(before) <= after
