"""`heal.renames` in stored lineage."""

import pytest

from tests.repair.test_stubs import Rig, write
from tests.support.metadata import ds
from tests.support.stubs import described, feeds, graph, job, runs, shows

OLD, NEW, SOURCE, RAW = ds("oracle:crm.leads"), ds("oracle:crm.prospects"), ds("kafka:a"), ds("kafka:b")
CHART = "urn:li:chart:(looker,c)"
RENAMES = {"renames": {OLD: NEW}}
WRITES = described(OLD) + feeds(OLD, SOURCE) + runs("load", [RAW], [OLD]) + shows("c", ds("oracle:CRM.LEADS"))
MOVED = {(SOURCE, NEW), (job("load"), NEW), (NEW, CHART)}


@pytest.fixture(params=[False, True], ids=["repair alone", "inline"])
def relayed(request):
    return request.param


def test_stored_lineage_moves_when_the_new_table_arrives_and_stays_when_the_old_one_goes(relayed):
    rig = Rig(heal=RENAMES)
    write(rig, WRITES, relayed=relayed)
    assert (OLD, CHART) in graph(rig.gms)
    write(rig, described(NEW))
    assert graph(rig.gms) >= MOVED
    assert {"rename", "case+rename", "rename+carried"} <= {each.rule for each in rig.audited}
    write(rig, [(OLD, "status", {"removed": True})])
    assert graph(rig.gms) >= MOVED
    rig.delete(OLD)
    rig.settle(100)
    assert graph(rig.gms) >= MOVED


def test_a_rename_that_is_added_later_moves_what_is_stored(relayed):
    rig = Rig()
    write(rig, WRITES + described(NEW), relayed=relayed)
    rig.restart(heal=RENAMES)
    rig.settle(100)
    assert graph(rig.gms) >= MOVED
