"""A patch of a job costs the same however many inputs and outputs the job has."""

import json

from streamheal.heal.origins import Origins, Provenance
from streamheal.heal.patches import heal_patch
from streamheal.lineage.proposal import Proposal
from tests.support.metadata import JOB, healer_of
from tests.support.patching import PATCHES, adds_input, real, tables


class NotToBeWalked(Origins):
    def provenance(self, present=None):
        raise AssertionError("it walked over all origins")

    pairs = provenance


def test_a_self_loop_is_found_without_a_walk_over_the_stored_edges():
    healer = healer_of(tables(2), **PATCHES, rewrites=[{"match": "^old", "replace": "db"}])
    origins = NotToBeWalked(Provenance(as_written=[("outputDatasetEdges", "", real(0))]))
    renamed = [json.loads(json.dumps(adds_input(n)).replace("DB.S", "old.s")) for n in (0, 1)]
    patches = [Proposal(JOB, "dataJobInputOutput", each, "PATCH") for each in renamed]
    healed = [heal_patch(healer, each, origins, "all").healed for each in patches]
    assert [[each.after for each in patch.rewrites] for patch in healed] == [[], [real(1)]]
