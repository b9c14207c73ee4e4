"""A repair that DataHub may have applied has its audit record, whatever becomes of the transaction."""

import json
from contextlib import closing

import pytest

from streamheal.errors import TryAgainError
from streamheal.kafka.clients import Clients
from streamheal.kafka.sender import Sender
from streamheal.repair.writer import RepairWriter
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
            writer = RepairWriter(settings, clients, codec_for(settings), "repair", shadow=False)
            sender, other = (Sender(clients, transactional_id=world.group) for _ in range(2))
            return writer, sender, rig.repair(), other.open

        yield make


def audited(world):
    return [json.loads(message.value())["entity"] for message in world.read("audit")]


def test_by_kafka_the_audit_outlasts_an_aborted_write(world, parts):
    writer, sender, batch, fence = parts("kafka")
    writer.deliver(batch.ledger.items(), batch.repairs, sender)
    sender.drain()
    fence()
    assert (audited(world), world.read()) == ([VIEW], [])


def test_by_rest_an_audit_that_the_broker_refused_is_sent_again(world, gms, parts):
    writer, sender, batch, fence = parts("rest")

    def take_and_fence(call):
        fence()
        return 200, {"value": VIEW}

    gms.fault = take_and_fence
    with pytest.raises(TryAgainError):
        writer.deliver(batch.ledger.items(), batch.repairs, sender)
    sender.abandon()
    writer.deliver((), (), sender)
    assert audited(world) == [VIEW]
