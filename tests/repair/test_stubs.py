"""Stubs in stored lineage: repair carries their edges, in any order of arrival, and keeps them level."""

import json
import random

import pytest

from streamheal.wire.aspects import dump_aspect
from tests.repair import rig as simulation
from tests.support.metadata import ds
from tests.support.stubs import (
    LINEAGE,
    described,
    feeds,
    graph,
    patch_feeds,
    paths,
    runs,
    shows,
    stub,
    tangle,
)

REAL, STUB = ds("oracle:crm.leads"), ds("oracle:pdb1.crm.leads")
A, B, OWN = ds("kafka:a"), ds("kafka:b"), ds("kafka:own")
MERGE = {"stubs": "merge", "rewrites": [{"match": r"^pdb1\.", "replace": ""}]}


class Rig(simulation.Rig):
    def _land(self, entity, name, intended, healed, change, metadata):
        """A carried edge comes from the ledger, which keeps its numbers as text."""
        super()._land(entity, name, intended, json.loads(dump_aspect(healed)), change, metadata)

    def _send(self, repair):
        self.changed_by.setdefault(repair.stored.entity, 0)  # no producer may have written it
        super()._send(repair)


def write(rig, writes, *, relayed=False, settle=True):
    for urn, name, aspect in writes:
        rig.write(aspect, urn, name=name, relayed=relayed and name in rig.healer.locations)
        rig.consume()
    if settle:
        rig.settle(100)


@pytest.fixture(params=[False, True], ids=["repair alone", "inline"])
def relayed(request):
    return request.param


@pytest.fixture
def rig(relayed):
    rig = Rig(heal=MERGE)
    write(rig, described(REAL) + feeds(REAL, OWN) + feeds(STUB, A, B), relayed=relayed)
    return rig


def test_the_real_dataset_has_the_union_and_the_audit_says_where_from(rig):
    assert rig.upstreams(REAL) == [OWN, A, B]
    assert {(each.after, each.rule) for each in rig.audited if each.field == "upstreams"} == {
        (urn, "rewrite+stub+carried") for urn in (A, B)
    }


def test_a_later_whole_write_by_its_own_connector_keeps_the_carried_edges(rig, relayed):
    write(rig, feeds(REAL, ds("kafka:new")), relayed=relayed, settle=not relayed)
    assert rig.upstreams(REAL) == [ds("kafka:new"), A, B]


@pytest.mark.parametrize("drop", [feeds(STUB, B), patch_feeds(STUB, A, op="remove")], ids=["whole", "patch"])
def test_an_edge_that_the_stubs_writer_drops_goes_too(rig, relayed, drop):
    write(rig, drop, relayed=relayed)
    assert rig.upstreams(REAL) == [OWN, B]


@pytest.mark.parametrize("own", [feeds(REAL, OWN, A), patch_feeds(REAL, A)], ids=["whole", "patch"])
def test_an_edge_that_both_have_stays_when_the_stub_drops_it(rig, relayed, own):
    write(rig, own, relayed=relayed)
    write(rig, feeds(STUB, B), relayed=relayed)
    assert set(rig.upstreams(REAL)) == {OWN, A, B}


def test_the_edges_go_with_a_stub_that_is_deleted_or_turns_out_to_be_a_table(rig):
    write(rig, described(STUB))
    assert rig.upstreams(REAL) == [OWN]
    rig.delete(STUB)
    write(rig, feeds(STUB, A))
    assert rig.upstreams(REAL) == [OWN, A]
    rig.delete(STUB)
    rig.settle(100)
    assert rig.upstreams(REAL) == [OWN]


def test_a_deleted_real_dataset_is_not_made_again(rig):
    rig.delete(REAL)
    write(rig, feeds(STUB, A))
    assert REAL not in rig.gms.entities


def test_turning_merge_off_gives_back_the_graph_as_it_was_written(rig, relayed):
    write(rig, runs("load", [A], [STUB]) + shows("c", STUB), relayed=relayed)
    assert graph(rig.gms) != graph(rig.intended)
    rig.restart(heal={**MERGE, "stubs": "keep"})
    rig.settle(100)
    assert graph(rig.gms) == graph(rig.intended)


def test_a_stub_that_the_real_dataset_names_gives_way_to_its_upstreams_and_comes_back(rig, relayed):
    write(rig, feeds(REAL, OWN, STUB), relayed=relayed)
    assert rig.upstreams(REAL) == [OWN, A, B]
    write(rig, feeds(STUB), relayed=relayed)
    assert set(rig.upstreams(REAL)) == {OWN, STUB}


def test_in_shadow_the_carrying_is_audited_and_nothing_is_written():
    rig = Rig(heal=MERGE, shadow=True)
    write(rig, described(REAL) + stub(STUB) + feeds(STUB, A) + shows("c", STUB))
    assert ({each.rule for each in rig.audited}, rig.sent) == ({"rewrite+stub", "rewrite+stub+carried"}, [])
    assert rig.gms.aspect(REAL, LINEAGE) is None


@pytest.mark.parametrize("seed", range(25))
def test_any_order_ends_whole_and_ingesting_again_changes_no_edge(seed, relayed):
    rng = random.Random(seed)
    writes, meant = tangle(rng)
    limit = rng.choice([{}, {}, {"entity": "urn:li:chart:*"}])
    rewrites = [{"match": r"^s\.", "replace": "db.s.", **limit}]
    rig = Rig(heal={"stubs": "merge", "rewrites": rewrites, "patches": rng.choice(["skip", "heal"])})
    ends = []
    for _ in range(2):
        for each in rng.sample(writes, len(writes)):
            write(rig, [each], relayed=relayed, settle=False)
            rng.choice([rig.materialize, rig.repair, rig.repair, rig.settle, rig.restart])()
        rig.settle(1000)
        ends.append(graph(rig.gms))

    before, after = (
        {edge for edge in each if "schemaField" not in edge[0]} for each in (graph(rig.intended), ends[0])
    )
    whole = {(meant.get(start, start), meant.get(end, end)) for start, end in before}
    assert ends[0] == ends[1]
    assert {(meant.get(start, start), meant.get(end, end)) for start, end in after} == whole
    if not limit:  # a limit says that the other writers mean another table
        assert {pair for pair in paths(before) if meant.keys().isdisjoint(pair)} <= paths(after)
        assert whole <= after
