"""Starts on the topics and the state folder that the first release left, recorded in install.v1.jsonl.

That release had relayed four writes with repair on, of which one waits for its table and one was undone.
"""

import json

from tests.formats.installs import recording, restore
from tests.support import avro
from tests.support.metadata import VIEW, ds, lineage, upstreams_of
from tests.support.patching import LINEAGE, change
from tests.support.world import eventually

REAL, BROKEN, LATER = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T"), ds("snowflake:later")
WAITING, UNDONE = ds("looker:waiting"), ds("looker:undone")
LINES = recording("install.v1.jsonl")


def test_an_upgrade_keeps_every_entry_and_acts_on_each(world):
    restore(world, LINES)
    world.create("output")
    retention = {"run_retention_days": 300 / 86_400, "deleted_retention_hours": 0.5 / 3600}
    service = world.start(repair={"enabled": True, "via": "kafka"}, ledger=retention).ready()

    def ledger():
        return {
            each.key().decode(): each.value() and json.loads(each.value()) for each in world.read("ledger")
        }

    eventually(lambda: "retention|" in ledger())
    world.propose(VIEW, LINEAGE, [change(BROKEN, "remove")], "PATCH")
    world.propose(UNDONE, LINEAGE, lineage(BROKEN))
    world.propose(ds("looker:new"), LINEAGE, lineage(BROKEN))
    world.ingest(LATER)
    sent = {each.key().decode(): avro.aspect_of(each.value()) for each in world.read(at_least=4)}
    assert f"/upstreams/{REAL}" in [each["path"] for each in sent.pop(VIEW)]
    assert {urn: upstreams_of(aspect) for urn, aspect in sent.items()} == {
        UNDONE: [BROKEN],
        ds("looker:new"): [REAL],
        WAITING: [LATER],
    }
    now, before = ledger(), {line["key"]: line["value"] for line in LINES if line.get("topic") == "ledger"}
    assert all(now[key] for key, value in before.items() if value)
    untouched = [key for key in before if "dataProcessInstance" in key or key.startswith("undone|")]
    assert [now[key] for key in untouched] == [json.loads(before[key]) for key in untouched]
    assert (len(untouched), service.metric("ledger_expired_total")) == (3, 0)
