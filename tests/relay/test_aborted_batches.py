"""A batch whose transaction was aborted comes again, and must do all that it did the first time."""

import json
import sys
from contextlib import closing

import pytest

from streamheal.kafka.clients import Clients
from streamheal.kafka.topics import COMPACTED, origin
from streamheal.ledger.ledger import pair
from streamheal.ledger.records import Deleted
from tests.repair.rig import Rig
from tests.support import avro
from tests.support.metadata import VIEW, ds, lineage
from tests.support.patching import LINEAGE, PATCHES, REAL, broken, change, real
from tests.support.transactions import open_transaction
from tests.support.world import eventually

SOURCE = ds("kafka:source")
# A restart that waited for the broker to abort the transaction would outlast the test.
CLIENT = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 200, "transaction.timeout.ms": 900_000}

DIES_BEFORE_IT_COMMITS = """
import os
from streamheal.cli.main import main
from streamheal.relay.relay import Relay

process = Relay.process

def process_and_die(self, batch, sender):
    process(self, batch, sender)
    if any(message.offset() == 2 for message in batch):
        os._exit(9)

Relay.process, Relay.commit_seconds = process_and_die, 5
main()
"""


@pytest.mark.parametrize("delivery", ["at_least_once", "exactly_once"])
def test_after_a_crash_a_remove_still_finds_its_edge(world, delivery):
    settings = {"heal": PATCHES, "kafka": {"delivery": delivery, "client": CLIENT}}
    world.ingest(real(0))
    world.send(avro.record(VIEW, LINEAGE, lineage(broken(0))), VIEW, partition=0)
    dying = world.start([sys.executable, "-c", DIES_BEFORE_IT_COMMITS, "run"], **settings)
    eventually(lambda: world.committed() == 1)
    removal = avro.record(VIEW, LINEAGE, [change(broken(0), "remove")], "PATCH")
    world.send_all([(VIEW, removal), (REAL, avro.record(REAL, LINEAGE, lineage(SOURCE)))], partition=0)
    assert dying.exit_code() == 9

    world.start(**settings).ready()
    eventually(lambda: world.committed() == 3)
    sent = [(each.key().decode(), avro.aspect_of(each.value())) for each in world.read()]
    patched = {(urn, each["op"], each["path"]) for urn, ops in sent if isinstance(ops, list) for each in ops}
    assert (VIEW, "remove", f"/upstreams/{real(0)}") in patched


def test_a_delete_that_is_noted_behind_an_open_transaction_is_still_taken_back(world):
    def is_recreated():
        notes = [each.value() for each in world.read("ledger") if each.key() == note[0]]
        return json.loads(notes[-1])["recreated"]

    world.create("ledger", 1, COMPACTED)
    with closing(Clients(world.settings().kafka)) as clients:
        origin(clients, world.topics["ledger"])
    left_open, note = open_transaction(world, "ledger", b"x"), pair("deleted", VIEW, Deleted(1))
    world.send_all([note], "ledger")
    world.happen(VIEW)
    world.start().ready()
    left_open.abort_transaction()
    eventually(lambda: len(world.read("ledger", 2)) > 2 and is_recreated())


def test_with_repair_on_it_is_repair_that_takes_away_the_edge_that_the_second_remove_misses():
    rig = Rig(heal=PATCHES)
    rig.gms.ingest(real(0))
    rig.materialize()
    rig.write(lineage(broken(0), SOURCE), relayed=True)
    rig.settle()
    rig.mark = lambda: {"runId": "same", "lastObserved": 1_800_000_001_000}
    rig.write([change(broken(0), "remove")], relayed=True)
    rig.output.clear()
    rig.write([change(broken(0), "remove")], relayed=True)
    rig.settle(3600)
    assert rig.upstreams() == [SOURCE]
