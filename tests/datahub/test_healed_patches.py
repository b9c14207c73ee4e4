"""A patch that DataHub accepts is still accepted once healed, and gives the same aspect, healed."""

import os
import random
from contextlib import suppress

import pytest

from streamheal.errors import UnreadableError
from streamheal.heal.origins import Origins
from streamheal.heal.patches import heal_patch
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import references
from tests.support import patch_cases
from tests.support.aspect_schema import InvalidError
from tests.support.datahub import DataHubModel
from tests.support.metadata import healer_of
from tests.support.patch_cases import ENTITIES, TABLES, VIEW, step

SEEDS = int(os.environ.get("STREAMHEAL_TEST_SEEDS", 60))
REAL, BROKEN = TABLES[:2]
CATALOG = {REAL: ["id"], TABLES[3]: [], VIEW: ["out"]}
LINEAGE = "upstreamLineage"


class TwoHubs:
    """One DataHub that gets a producer's patches as they are, and one that gets them healed."""

    def __init__(self, java, name=LINEAGE, **settings):
        self.plain, self.behind = DataHubModel(java), DataHubModel(java)
        self.about = ENTITIES[name], name
        self.healer = healer_of(CATALOG, **{"downstream": True, **settings})
        self.origins = Origins()

    def send(self, patch, *, adds=True, relayed=True):
        """False if DataHub would have refused it anyway."""
        try:
            self.plain.write(*self.about, patch, "PATCH")
        except InvalidError:
            return False
        if relayed:
            with suppress(UnreadableError):  # the relay passes such a patch on as it came
                patch = self.heal(patch, adds).aspect
        self.behind.write(*self.about, patch, "PATCH")
        return True

    def heal(self, patch, adds=True):
        return heal_patch(
            self.healer, Proposal(*self.about, patch), self.origins, "all" if adds else "none"
        ).healed

    def edges(self, hub, *, healed=False):
        aspect = hub.aspect(*self.about) or {}
        aspect = self.healer.heal(*self.about, aspect).aspect if healed else aspect
        return set(references(self.about[1], aspect))

    def removes_an_edge_by_its_healed_name(self, patch):
        """Such a producer has read the graph, so its remove works, though it would not without healing."""
        removed = [each["path"].rpartition("/")[2] for each in patch if each["op"] == "remove"]
        return any(step(urn) in removed for urn in (REAL, TABLES[3], patch_cases.COLUMNS[0]))


def operation(op, urn, below="", value=None):
    value = value or {"dataset": urn, "type": "VIEW"}
    return {"op": op, "path": f"/upstreams/{step(urn)}{below}", "value": value}


@pytest.mark.parametrize("name", ENTITIES)
def test_a_healed_patch_gives_the_healed_form_of_the_same_aspect(java, name):
    compared = 0
    for seed in range(SEEDS):
        rng, hubs = random.Random(seed), TwoHubs(java, name)
        outputs = [rng.choice(patch_cases.OUTPUTS)]  # the ledger keeps one spelling of a downstream column
        for _ in range(10):
            patch = patch_cases.patch(rng, name, outputs=outputs)
            if not hubs.removes_an_edge_by_its_healed_name(patch) and hubs.send(patch):
                assert hubs.edges(hubs.behind) == hubs.edges(hubs.plain, healed=True), seed
                compared += 1
    assert compared > 4 * SEEDS


@pytest.mark.parametrize("name", ENTITIES)
def test_any_patch_of_edges_that_the_ledger_does_not_know_is_still_accepted(java, name):
    accepted = 0
    for seed in range(3 * SEEDS):
        rng, hubs = random.Random(seed), TwoHubs(java, name, stamp_match_type=seed % 2 == 0)
        hubs.send(patch_cases.patch(rng, name), relayed=False)
        accepted += hubs.send(patch_cases.patch(rng, name, odd=0.15))
    assert accepted > SEEDS


@pytest.mark.parametrize("name", ENTITIES)
def test_patches_are_still_accepted_where_adds_are_healed_only_at_times(java, name):
    accepted = 0
    for seed in range(SEEDS):
        rng, hubs = random.Random(seed), TwoHubs(java, name, stamp_match_type=seed % 2 == 0)
        for _ in range(10):
            if not hubs.removes_an_edge_by_its_healed_name(patch := patch_cases.patch(rng, name)):
                accepted += hubs.send(patch, adds=rng.random() < 0.6)
    assert accepted > 4 * SEEDS


@pytest.mark.parametrize("ops", [["add", "add"], ["remove", "add"], ["replace"], ["remove", "add", "add"]])
@pytest.mark.parametrize("relayed", [False, True])
def test_an_edge_that_is_written_again_ends_up_healed(java, ops, relayed):
    hubs = TwoHubs(java)
    assert hubs.send([operation("add", BROKEN)], relayed=relayed)
    assert hubs.send([operation(op, BROKEN) for op in ops])
    assert hubs.edges(hubs.behind) == {("upstreams", "", REAL)}


@pytest.mark.parametrize("relayed", [False, True])
def test_a_deeper_path_changes_the_healed_edge_and_keeps_the_rest_of_it(java, relayed):
    hubs, entry = TwoHubs(java), {"dataset": BROKEN, "type": "VIEW", "query": "urn:li:query:q"}
    assert hubs.send([operation("add", BROKEN, value=entry)], relayed=relayed)
    assert hubs.send([operation("add", BROKEN, "/type", "COPY")])
    healed = {**entry, "dataset": REAL, "type": "COPY", "matchType": "NORMALIZED"}
    assert hubs.behind.aspect(*hubs.about)["upstreams"] == [healed]


def test_a_gms_that_may_not_know_move_is_sent_none(java):
    hubs, patch = TwoHubs(java, stamp_match_type=False), [operation("add", BROKEN, "/type", "COPY")]
    result = hubs.heal(patch)
    assert (result.aspect, result.rewrites) == (patch, [])


def test_an_add_whose_value_lacks_the_urn_is_healed(java):
    hubs = TwoHubs(java)
    assert hubs.send([operation("add", BROKEN, value={"type": "VIEW"})])
    assert hubs.edges(hubs.behind) == {("upstreams", "", REAL)}


def test_part_of_a_stamp_is_not_written_to_an_edge_that_may_have_lost_the_rest_in_a_merge(java):
    hubs, stamp = TwoHubs(java), {"time": 1, "actor": "urn:li:corpuser:a"}
    assert hubs.send([operation("add", BROKEN, value={"type": "VIEW", "auditStamp": stamp})])
    assert hubs.send([operation("add", BROKEN, "/auditStamp/time", 2)])
    assert hubs.behind.aspect(*hubs.about)["upstreams"][0]["auditStamp"]["time"] == 2
    assert hubs.send([operation("add", REAL)])
    assert hubs.send([operation("add", BROKEN, "/auditStamp/time", 3)])


@pytest.mark.parametrize(
    ("keys", "below", "edge"), [(["dataset"], "", REAL), (["dataset", "type"], "/VIEW", BROKEN)]
)
def test_a_generic_patch_is_healed_only_if_the_urn_is_its_key(java, keys, below, edge):
    hubs = TwoHubs(java)
    assert hubs.send({"arrayPrimaryKeys": {"upstreams": keys}, "patch": [operation("add", BROKEN, below)]})
    assert hubs.edges(hubs.behind) == {("upstreams", "", edge)}


def test_an_aspect_with_two_entries_for_one_urn_can_be_patched_which_merges_them(java):
    model, query = DataHubModel(java), {"query": "urn:li:query:q"}
    entries = [{"dataset": REAL, "type": "VIEW", **query}, {"dataset": REAL, "type": "COPY"}]
    model.write(VIEW, LINEAGE, {"upstreams": entries})
    model.write(VIEW, LINEAGE, [operation("remove", BROKEN)], "PATCH")
    assert model.aspect(VIEW, LINEAGE)["upstreams"] == [{"dataset": REAL, "type": "COPY", **query}]
