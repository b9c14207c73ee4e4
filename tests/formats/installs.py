"""Puts back the topics and the state folder that an earlier release left, from a recording."""

import json
from contextlib import closing
from pathlib import Path

from streamheal.catalog.disk import DiskStore
from streamheal.kafka.topics import COMPACTED
from tests.support import avro


def recording(name):
    return [json.loads(line) for line in Path(__file__).with_name(name).read_text().splitlines()]


def restore(world, lines):
    """Only the names of the cluster and the topics differ from the recording."""
    for role in ("catalog", "ledger", "audit"):
        world.create(role, 1, COMPACTED if role != "audit" else {})
        world.send_all(((line["key"], line["value"]) for line in lines if line.get("topic") == role), role)
    for role in ("catalog", "ledger"):
        content = {line["key"]: line["value"] for line in lines if line.get("store") == role}
        bookmark = json.loads(content["\0bookmark"])
        layout, _, _, origin = bookmark["source"].split("/")
        source = f"{layout}/{world.admin.list_topics(timeout=30).cluster_id}/{world.topics[role]}/{origin}"
        content["\0bookmark"] = json.dumps({**bookmark, "source": source})
        del content["\0checksum"]
        with closing(DiskStore(world.folder / "state" / role)) as store:
            store.write({key.encode("latin-1"): value.encode("latin-1") for key, value in content.items()})
    # The ledger has offsets of the changelog, so new events must come after those.
    filler = avro.record("urn:li:tag:t", "tagProperties", {"name": "t"}, "UPSERT", schema_id=avro.CHANGELOG)
    for partition, events in enumerate(lines[0].get("changelog", ())):
        world.send_all([("urn:li:tag:t", filler)] * events, "changelog", partition=partition)
