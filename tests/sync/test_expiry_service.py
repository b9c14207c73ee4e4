"""A running service forgets old runs and deleted entities, in each layout."""

import time

import pytest

from streamheal.ledger.ledger import pair
from streamheal.ledger.records import HeldRewrite, Undone, subject
from tests.support.metadata import CHART, VIEW, chart_info, ds, lineage
from tests.support.world import eventually

REAL, BROKEN, GONE = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T"), ds("snowflake:gone")
RUN, BACK = "urn:li:dataProcessInstance:a", ds("looker:back")
WRITES = [
    (RUN, "dataProcessInstanceInput", {"inputs": [BROKEN]}),
    (CHART, "chartInfo", chart_info(BROKEN)),
    (VIEW, "upstreamLineage", lineage(BROKEN)),
    (BACK, "upstreamLineage", lineage(BROKEN)),
]
QUICK = {"run_retention_days": 2 / 86_400, "deleted_retention_hours": 1 / 3600}


def compacted(world, role):
    return {
        key
        for key, value in {each.key().decode(): each.value() for each in world.read(role)}.items()
        if value
    }


@pytest.mark.parametrize(("relay", "repair"), [(True, False), (False, True)], ids=["relay", "repair"])
def test_old_runs_and_deleted_entities_leave_and_living_ones_stay(world, relay, repair):
    world.create("output")
    world.ingest(REAL)
    world.happen(GONE, timestamp=1_000)
    world.happen(GONE, "datasetKey", change_type="DELETE", timestamp=2_000)
    service = world.start(
        relay={"enabled": relay}, repair={"enabled": repair, "via": "kafka"}, ledger=QUICK
    ).ready()
    for write in WRITES:
        (world.propose if relay else world.happen)(*write)
    undone = [pair("undone", subject(urn, name), Undone([HeldRewrite("a", "b")])) for urn, name, _ in WRITES]
    world.send_all(undone, "ledger")
    kind = "relayed" if relay else "stored"
    eventually(
        lambda: (
            len({each.key() for each in world.read("ledger") if each.key().startswith(kind.encode())}) == 4
        )
    )
    world.happen(CHART, "chartKey", change_type="DELETE")
    ahead = int(time.time() * 1000) + 3000  # or a slow test could be overtaken between the two
    world.happen(BACK, "datasetKey", change_type="DELETE", timestamp=ahead)
    world.happen(BACK, timestamp=ahead + 1)

    staying = {f"{kind}|upstreamLineage|{urn}" for urn in (VIEW, BACK)} | {"retention|"}
    staying |= {key.decode() for key, _ in undone if CHART.encode() not in key}
    eventually(lambda: time.time() * 1000 > ahead and service.metric("ledger_entries") == 5)
    assert {key for key in compacted(world, "ledger") if not key.startswith("origin|")} == staying
    assert service.metric("ledger_expired_total", cause="run") == 1
    assert service.metric("ledger_bytes") > 0
    eventually(lambda: service.metric("table_expired_total") == 1)
    eventually(lambda: not any(GONE in key for key in compacted(world, "catalog")))
    assert (service.metric("table_datasets"), "not streamheal's" in service.log) == (2 + repair, False)
