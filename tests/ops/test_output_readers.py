from contextlib import ExitStack

from confluent_kafka import Producer

from streamheal.kafka.groups import commit
from streamheal.ops.checks.broker import output_readers
from streamheal.ops.checks.findings import Setup


def test_a_commit_marker_is_not_a_waiting_proposal(world):
    topic, settings = world.create("output"), world.settings(datahub={"consumer_group": f"{world.group}-gms"})
    producer = Producer({**world.client, "transactional.id": world.group})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, b"proposal")
    producer.commit_transaction(60)
    world.read(at_least=1)
    with ExitStack() as resources:
        setup = Setup(settings, resources)
        assert [found.status for found in output_readers(setup)] == ["fail"]
        commit(setup.clients, settings.datahub.consumer_group, topic, {0: 1})
        assert [found.status for found in output_readers(setup)] == ["warn"]
