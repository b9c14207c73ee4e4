"""A repair that DataHub may have applied has its audit record, whatever becomes of the transaction."""

import json
from contextlib import closing

import pytest

from streamheal.kafka.clients import Clients
from streamheal.kafka.sender import Sender
from streamheal.repair.writer import topic_writer
from streamheal.wire.framings import codec_for
from tests.repair.rig import Rig
from tests.support.metadata import VIEW, ds, lineage


@pytest.fixture
def parts(world, gms):
    """Gives a writer, its sender, a batch with one repair, and a function that fences the sender."""
    world.create("output")
    world.create("ledger")
    rig = Rig()
    rig.gms.ingest(ds("snowflake:db.s.t"))
    rig.write(lineage(ds("snowflake:DB.S.T")))
    rig.materialize()
    with closing(Clients(world.settings().kafka)) as clients:

        def make(via):
            settings = world.settings(repair={"via": via}, datahub={"server": gms.url})
            sender, other = (Sender(clients, transactional_id=world.group) for _ in range(2))
            writer = topic_writer(
                settings, clients, lambda: codec_for(settings), sender, "repair", shadow=False
            )
            return writer, rig.repair(), other.open

        yield make


def audited(world):
    return [json.loads(message.value())["entity"] for message in world.read("audit")]


def test_by_kafka_the_audit_outlasts_an_aborted_write(world, parts):
    writer, batch, fence = parts("kafka")
    writer.deliver(batch.ledger.items(), batch.repairs)
    fence()
    assert (audited(world), world.read()) == ([VIEW], [])


def test_by_rest_the_audit_has_a_repair_before_gms_gets_it(world, gms, parts):
    writer, batch, _ = parts("rest")
    seen = []
    gms.fault = lambda call: seen.append(audited(world)) or (200, {"value": VIEW})
    writer.deliver(batch.ledger.items(), batch.repairs)
    assert seen == [[VIEW]]
