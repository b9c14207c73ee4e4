"""A replica that sleeps past its session, while another takes its partitions and writes newer records."""

import signal
import sys
from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AclBinding

from scripts.local_kafka import LocalKafka, free_port
from tests.faults.cluster import members
from tests.faults.verifier import read_records
from tests.support import avro
from tests.support.brokers import Broker, jvm_obstacle, unavailable
from tests.support.metadata import VIEW
from tests.support.world import World, eventually

OLD, NEW = (avro.record(VIEW, "status", {"removed": removed}) for removed in (True, False))
QUICK = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 200, "linger.ms": 5000}

FALLS_ASLEEP = """
import signal, sys
from streamheal.cli.main import main
from streamheal.relay.forwarder import Forwarder

forward, queued = Forwarder.forward, sys.argv.pop(1) == "queued"

def sleep_once(*arguments):
    Forwarder.forward = forward
    queued and forward(*arguments)
    print("asleep", flush=True)
    signal.raise_signal(signal.SIGSTOP)  # sent to the process, it would let this thread run on for a moment
    queued or forward(*arguments)

Forwarder.forward = sleep_once
main()
"""


@pytest.mark.parametrize(
    ("command", "kafka", "where", "last"),
    [
        ("run", {}, "queued", NEW),
        ("run", {"delivery": "exactly_once"}, "queued", NEW),
        ("faust", {}, "queued", NEW),
        ("run", {"fencing": "off"}, "in hand", NEW),
        ("run", {"fencing": "off"}, "queued", OLD),
    ],
    ids=[
        "default",
        "exactly once",
        "faust",
        "unfenced, in hand",
        "unfenced, only what is queued gets through",
    ],
)
def test_a_replica_that_wakes_puts_no_old_record_over_a_new_one(world, command, kafka, where, last):
    if command == "faust":
        pytest.importorskip("faust")
    kafka = {**kafka, "client": QUICK}
    world.send(OLD, VIEW)
    sleeper = world.start([sys.executable, "-c", FALLS_ASLEEP, where, command], kafka=kafka)
    eventually(lambda: "asleep" in sleeper.log)
    world.send(NEW, VIEW)
    world.start(
        [sys.executable, "-m", "streamheal", command], kafka=kafka, state_dir=str(world.folder / "next")
    )
    eventually(lambda: world.committed() == 2)

    sleeper.process.send_signal(signal.SIGCONT)
    eventually(lambda: members(world) == 2)
    assert sleeper.stop() == 0
    *_, (_, value) = read_records(world.client, world.topics["output"], range(2), "read_uncommitted")
    assert value == last


def test_every_loop_names_its_writer_while_it_runs_and_none_once_it_has_stopped(world):
    def notes():
        for suffix, role in loops.items():
            with closing(Consumer({**world.client, "group.id": world.group + suffix})) as consumer:
                (offset,) = consumer.committed([TopicPartition(topics[role], 0)], timeout=30)
                yield f" {world.group}{suffix}-" in (offset.metadata or "")

    loops = {"": "input", "-catalog": "changelog", "-repair": "changelog", "-openlineage": "events"}
    topics = {**world.topics, "events": f"{world.group}-events"}
    lineage = {"topic": topics["events"], "runs_topic": f"{world.group}-runs"}
    service = world.start(repair={"enabled": True, "via": "kafka"}, openlineage=lineage).ready()
    eventually(lambda: all(notes()))
    assert (service.metric("fencing"), service.stop(), any(notes())) == (1, 0, False)


def test_without_the_right_to_transactions_the_relay_stops_and_names_the_acl(registry, tmp_path, streamheal):
    if obstacle := jvm_obstacle():
        unavailable(obstacle)
    port = free_port()
    properties = {
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    client = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-512"}
    client |= {"sasl.username": "healer", "sasl.password": "secret"}
    login = {"bootstrap": f"127.0.0.1:{port}", "client": client}

    def grant(*rights):
        acls = [
            AclBinding(kind, name, "PREFIXED", "User:healer", "*", what, "ALLOW")
            for kind, name, what in rights
        ]
        for created in world.admin.create_acls(acls).values():
            created.result()

    cluster = LocalKafka(
        tmp_path / "k", properties, listeners={"SASL_PLAINTEXT": port}, users={"healer": "secret"}
    )
    with cluster as kafka, closing(World(Broker(kafka.bootstrap), registry, tmp_path)) as world:
        grant(("TOPIC", world.group, "ALL"), ("GROUP", world.group, "READ"), ("GROUP", "generic", "DESCRIBE"))
        world.send(OLD, VIEW)
        service = world.start(kafka=login)
        assert service.exit_code() == 1
        advice = f"Grant WRITE on the transactional ids that start with {world.group}"
        assert advice in service.log and "transaction.state.log" not in service.log
        assert advice in " ".join(streamheal("check", "--config", service.config).output.split())
        assert world.start(kafka={**login, "fencing": "required"}).exit_code() == 1

        service = world.start(kafka={**login, "fencing": "off"}).ready()
        assert [message.value() for message in world.read(at_least=1)] == [OLD]
        assert (service.metric("fencing"), service.stop()) == (0, 0)


def test_on_datahubs_own_brokers_the_relay_stops_and_names_the_setting_and_repair_starts(
    registry, gms, tmp_path, streamheal
):
    if obstacle := jvm_obstacle():
        unavailable(obstacle)
    as_shipped = {"transaction.state.log.replication.factor": 3, "transaction.state.log.min.isr": 2}
    with (
        LocalKafka(tmp_path / "k", as_shipped) as kafka,
        closing(World(Broker(kafka.bootstrap), registry, tmp_path)) as world,
    ):
        world.create("output")
        relay = world.start(state_dir=str(tmp_path / "relay"))
        by_rest = {"relay": {"enabled": False}, "repair": {"enabled": True}, "datahub": {"server": gms.url}}
        repair = world.start(**by_rest)
        said = " ".join(streamheal("check", "--config", relay.config).stdout.split())
        assert relay.exit_code() == 1
        for text in (relay.log, said.partition("fail credentials")[2]):
            assert all(f"{setting}=1" in text for setting in as_shipped) and "Grant WRITE" not in text
        assert repair.ready().metric("fencing") == 0
