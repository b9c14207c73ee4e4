"""Topic creation, also on a real broker whose policy refuses what hosted Kafka refuses."""

import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from scripts import local_kafka
from streamheal.errors import TryAgainError
from streamheal.kafka.clients import Clients
from streamheal.kafka.topics import COMPACTED, ensure_topic, topic_config
from tests.support import avro
from tests.support.brokers import Broker, jvm_obstacle, unavailable
from tests.support.metadata import VIEW, ds
from tests.support.world import World, eventually

MIB = 1 << 20


@pytest.fixture(scope="module")
def hosted_broker(tmp_path_factory):
    if obstacle := jvm_obstacle():
        unavailable(obstacle)
    folder, source = tmp_path_factory.mktemp("hosted"), Path(__file__).with_name("HostedPolicy.java")
    subprocess.run(["javac", "-cp", f"{local_kafka.fetch()}/*", "-d", folder / "classes", source], check=True)
    properties = {"create.topic.policy.class.name": "HostedPolicy"}
    with local_kafka.LocalKafka(folder, properties, plugins=folder / "classes") as kafka:
        yield Broker(kafka.bootstrap)


@pytest.fixture
def hosted(hosted_broker, registry, tmp_path):
    with closing(World(hosted_broker, registry, tmp_path)) as world:
        yield world


def config_of(world, role):
    eventually(lambda: world.partitions(role))
    with closing(Clients(world.settings().kafka)) as clients:
        return topic_config(clients, world.topics[role])


def lineage(urns):
    return {"upstreams": [{"dataset": urn, "type": "COPY"} for urn in urns]}


@pytest.mark.parametrize(
    ("given", "sizes"),
    [({}, (32, 128)), ({"max_message_bytes": 6 * MIB, "segment_bytes": 50 * MIB}, (6, 50))],
)
def test_a_topic_gets_the_configured_sizes(world, given, sizes):
    settings = world.settings(topics=given)
    with closing(Clients(settings.kafka)) as clients:
        ensure_topic(clients, settings.topics, settings.topics.ledger, COMPACTED)
    config = config_of(world, "ledger")
    assert (int(config["max.message.bytes"]) / MIB, int(config["segment.bytes"]) / MIB) == sizes


def test_a_topic_can_be_read_as_soon_as_it_is_created(world):
    settings = world.settings()
    with closing(Clients(settings.kafka)) as clients:
        for topic in (f"{world.group}-{number}" for number in range(5)):
            ensure_topic(clients, settings.topics, topic, partitions=8)
            assert set(clients.ends(topic).values()) == {0}


def test_the_service_starts_with_the_largest_sizes_that_the_broker_allows(hosted):
    hosted.ingest(ds("snowflake:a"))
    service = hosted.start().ready()
    hosted.propose(VIEW, "upstreamLineage", lineage([ds("snowflake:A")]))

    (message,) = hosted.read(at_least=1)
    assert avro.aspect_of(message.value())["upstreams"][0]["dataset"] == ds("snowflake:a")
    for role, policy in {
        "output": "delete",
        "audit": "delete",
        "catalog": "compact",
        "ledger": "compact",
    }.items():
        config = config_of(hosted, role)
        assert (int(config["max.message.bytes"]), config["cleanup.policy"]) == (8 * MIB, policy)
    assert "max.message.bytes=8388608, since the broker said: max.message.bytes is over" in service.log


def test_compaction_is_never_given_up(hosted):
    settings = hosted.settings()
    with closing(Clients(settings.kafka)) as clients:
        with pytest.raises(TryAgainError, match="compaction is not offered"):
            ensure_topic(clients, settings.topics, "plain-ledger", COMPACTED)
        assert "plain-ledger" not in clients.cluster().topics


def test_check_says_how_each_creation_would_end_and_creates_nothing(hosted, streamheal):
    before = set(hosted.admin.list_topics(timeout=30).topics)
    config = hosted.config(topics={"ledger": "plain-ledger", "output": "small-output"})
    findings = json.loads(streamheal("check", "--json", "--config", config).stdout)["findings"]
    said = "\n".join(f"{each['status']} {each['message']}" for each in findings if each["check"] == "topics")

    assert "fail could not create the topic plain-ledger: compaction is not offered" in said
    assert "fail small-output would be created with max.message.bytes=2097152, but" in said
    assert f"warn {hosted.topics['catalog']} would be created with max.message.bytes=8388608, since" in said
    assert set(hosted.admin.list_topics(timeout=30).topics) - before <= {"__consumer_offsets"}


def test_rewrites_that_the_ledger_topic_cannot_hold_do_not_stop_the_relay(world):
    world.create("ledger", config={"cleanup.policy": "compact", "max.message.bytes": "20000"})
    names = [f"snowflake:table_{number}" for number in range(300)]
    world.send_all(
        [
            (ds(name), avro.record(ds(name), "datasetProperties", {}, schema_id=avro.CHANGELOG))
            for name in names
        ],
        "changelog",
    )
    wrong = [ds(name.replace("table", "TABLE")) for name in names]
    world.start(repair={"enabled": True, "via": "kafka"}).ready()
    large = world.propose(VIEW, "upstreamLineage", lineage(wrong))
    world.propose(VIEW, "upstreamLineage", lineage(wrong[:1]))

    first, second = world.read(at_least=2)
    assert first.value() == large
    assert avro.aspect_of(second.value())["upstreams"][0]["dataset"] == ds(names[0])
