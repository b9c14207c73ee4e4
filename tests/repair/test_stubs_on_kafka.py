"""Stubs through the running service and its commands, with the model of DataHub behind a real broker."""

import json
import random

import pytest

from tests.support.datahub import DataHubModel, on_kafka
from tests.support.metadata import col, ds, upstreams_of
from tests.support.stubs import LINEAGE, change_of, described, feeds, graph, patch_feeds, shows, stub, tangle
from tests.support.world import eventually

REAL, STUB = ds("oracle:crm.leads"), ds("oracle:pdb1.crm.leads")
A, B, OWN, CHART = ds("kafka:a"), ds("kafka:b"), ds("kafka:own"), "urn:li:chart:(looker,c)"
MERGE = {"stubs": "merge", "rewrites": [{"name": "no-pdb", "match": r"^pdb1\.", "replace": ""}]}
REPAIR_ONLY = {"relay": {"enabled": False}, "repair": {"enabled": True}}


@pytest.fixture
def datahub(world, gms):
    with on_kafka(gms.model, world) as model:
        yield model


def store(model, writes):
    for urn, name, aspect in writes:
        model.write(urn, name, aspect, change_of(aspect))
    return model


def propose(world, writes, run="r"):
    for urn, name, aspect in writes:
        world.propose(
            urn, name, aspect, change_of(aspect), systemMetadata={"runId": run, "pipelineName": "dbt"}
        )


def has_upstreams(datahub, *urns):
    eventually(lambda: set(upstreams_of(datahub.aspect(REAL, LINEAGE) or {"upstreams": []})) == set(urns))


def is_removed(datahub, urn):
    return (datahub.aspect(urn, "status") or {}).get("removed", False)


def test_with_repair_off_the_service_still_carries_edges_and_undo_takes_them_back(
    world, datahub, gms, streamheal
):
    store(datahub, described(REAL) + feeds(REAL, OWN, B))
    service = world.start(heal=MERGE, datahub={"server": gms.url}).ready()
    propose(world, feeds(STUB, A, B))
    has_upstreams(datahub, OWN, A, B)
    propose(world, shows("c", STUB))
    eventually(lambda: {(col(A, "id"), col(REAL, "id")), (REAL, CHART), (A, STUB)} <= graph(datahub))

    propose(world, feeds(STUB, ds("kafka:c")))  # B is the real dataset's own too
    has_upstreams(datahub, OWN, B, ds("kafka:c"))
    assert (col(A, "id"), col(REAL, "id")) not in graph(datahub)
    propose(world, feeds(REAL, OWN) + patch_feeds(STUB, A))
    has_upstreams(datahub, OWN, A, ds("kafka:c"))
    eventually(lambda: 'streamheal_named_rewrites_total{name="no-pdb"}' in service.get("/metrics").text)
    assert service.metric("carried_edges_total") > 0
    trail = [json.loads(message.value()) for message in world.read("audit")]
    carried = {
        "entity": REAL,
        "before": STUB,
        "after": A,
        "rule": "rewrite+stub+carried",
        "source": "no-pdb",
        "pipeline": "dbt",
    }
    assert any(record.items() >= carried.items() for record in trail)

    assert (
        streamheal(
            "undo", "--rule", "stub", "--apply", "--config", world.config(datahub={"server": gms.url})
        ).exit_code
        == 0
    )
    written = store(
        DataHubModel(),
        feeds(REAL, OWN) + feeds(STUB, ds("kafka:c")) + patch_feeds(STUB, A) + shows("c", STUB),
    )
    eventually(lambda: graph(datahub) == graph(written))


def test_references_stay_on_a_stub_whose_upstreams_are_older_than_the_changelog(world, gms, streamheal):
    store(gms.model, described(REAL) + feeds(STUB, A))
    settings = {"heal": MERGE, "datahub": {"server": gms.url}}
    with on_kafka(gms.model, world) as datahub:
        service = world.start(**settings).ready()
        eventually(lambda: service.metric("table_complete") == 1)
        propose(world, shows("c", STUB))
        eventually(lambda: (STUB, CHART) in graph(datahub))
        assert streamheal("repair", "scan", "--apply", "--config", world.config(**settings)).exit_code == 0
        eventually(lambda: {(A, REAL), (REAL, CHART)} <= graph(datahub))


@pytest.mark.parametrize("limit", [{}, {"entity": "urn:li:chart:*"}])
def test_a_scan_merges_what_is_stored_as_a_dry_run_said_and_undo_gives_it_back(world, gms, streamheal, limit):
    writes, meant = tangle(random.Random(4))
    before = graph(store(gms.model, writes))
    heal = {"stubs": "merge", "rewrites": [{"match": r"^s\.", "replace": "db.s.", **limit}]}
    config = "--config", world.config(**REPAIR_ONLY, heal=heal, datahub={"server": gms.url})
    with on_kafka(gms.model, world) as datahub:
        dry = streamheal("repair", "scan", *config)
        assert (graph(datahub), "carried" in dry.stdout) == (before, True)
        assert streamheal("repair", "scan", "--apply", *config).stdout == dry.stdout
        tables = {edge for edge in before if "schemaField" not in edge[0]}
        whole = {(meant.get(start, start), meant.get(end, end)) for start, end in tables}
        assert {edge for edge in whole if not limit or "chart" in edge[1]} <= graph(datahub)
        assert streamheal("repair", "scan", *config).stdout == ""
        assert streamheal("undo", "--since", "1h", "--apply", *config).exit_code == 0
        eventually(lambda: graph(datahub) == before)


def test_a_scan_retires_a_bare_stub_lists_a_tagged_one_and_undo_brings_it_back(
    world, gms, streamheal, tmp_path
):
    tagged, used = ds("oracle:PDB1.crm.leads"), ds("oracle:Pdb1.crm.leads")
    tags = [(tagged, "globalTags", {"tags": [{"tag": "urn:li:tag:pii"}]})]
    store(gms.model, described(REAL) + feeds(STUB, A) + shows("c", STUB) + tags + stub(used))
    gms.model.write(*shows("skipped", used)[0], system_metadata={"pipelineName": "legacy"})
    heal = {**MERGE, "stubs": "retire", "skip_pipelines": ["legacy"]}
    config = "--config", world.config(**REPAIR_ONLY, heal=heal, datahub={"server": gms.url})
    with on_kafka(gms.model, world) as datahub:
        scan = streamheal("repair", "scan", "--apply", "--migrations", tmp_path / "map.json", *config)
        assert [urn for urn in (STUB, tagged, used, REAL) if is_removed(datahub, urn)] == [STUB]
        assert (json.loads((tmp_path / "map.json").read_text()), tagged in scan.stderr) == (
            {tagged: REAL},
            True,
        )
        assert streamheal("undo", "--rule", "retired", "--apply", *config).exit_code == 0
        assert not is_removed(datahub, STUB)
        assert streamheal("repair", "scan", "--apply", *config).stdout == ""
        assert streamheal("redo", "--rule", "retired", "--apply", *config).exit_code == 0
        streamheal("repair", "scan", "--apply", *config)
        assert is_removed(datahub, STUB)


def test_the_service_shows_a_retirement_in_shadow_then_makes_it_and_keeps_the_edges(world, datahub, gms):
    store(datahub, described(REAL) + stub(STUB))
    settings = {
        "heal": {**MERGE, "stubs": "retire", "skip_pipelines": ["legacy"]},
        "datahub": {"server": gms.url},
    }
    settings["repair"] = {"enabled": True, "retire_interval_seconds": 0.3}
    shadow = world.start(**settings, shadow=True).ready()
    (record,) = [json.loads(message.value()) for message in world.read("audit", 1)]
    assert (record["entity"], record["rule"], record["shadow"]) == (STUB, "rewrite+stub+retired", True)
    assert (shadow.stop(), is_removed(datahub, STUB)) == (0, False)

    store(datahub, feeds(STUB, A))
    world.start(**settings).ready()
    eventually(lambda: is_removed(datahub, STUB))
    has_upstreams(datahub, A)
    ((chart, name, aspect),) = shows("c", STUB)
    datahub.write(chart, name, aspect, system_metadata={"pipelineName": "legacy"})
    eventually(lambda: not is_removed(datahub, STUB))
    has_upstreams(datahub, A)
