"""Starts on the topics and the state folder that the first release left, recorded in install.v1.jsonl.

That release had relayed four writes with repair on, of which one waits for its table and one was undone.
"""

import json
from contextlib import closing
from pathlib import Path

from streamheal.catalog.disk import DiskStore
from streamheal.kafka.topics import COMPACTED
from tests.support import avro
from tests.support.metadata import VIEW, ds, lineage, upstreams_of
from tests.support.patching import LINEAGE, change
from tests.support.world import eventually

REAL, BROKEN, LATER = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T"), ds("snowflake:later")
WAITING, UNDONE = ds("looker:waiting"), ds("looker:undone")
LINES = [json.loads(line) for line in Path(__file__).with_name("install.v1.jsonl").read_text().splitlines()]


def restore(world):
    """Only the names of the cluster and the topics differ from the recording."""
    for role in ("catalog", "ledger", "audit"):
        world.create(role, 1, COMPACTED if role != "audit" else {})
        world.send_all(((line["key"], line["value"]) for line in LINES if line.get("topic") == role), role)
    for role in ("catalog", "ledger"):
        content = {line["key"]: line["value"] for line in LINES if line.get("store") == role}
        bookmark = json.loads(content["\0bookmark"])
        layout, _, _, origin = bookmark["source"].split("/")
        source = f"{layout}/{world.admin.list_topics(timeout=30).cluster_id}/{world.topics[role]}/{origin}"
        content["\0bookmark"] = json.dumps({**bookmark, "source": source})
        del content["\0checksum"]
        with closing(DiskStore(world.folder / "state" / role)) as store:
            store.write({key.encode("latin-1"): value.encode("latin-1") for key, value in content.items()})


def test_an_upgrade_keeps_every_entry_and_acts_on_each(world):
    restore(world)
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
