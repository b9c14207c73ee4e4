"""The peer that heals nothing: copies a topic with confluent-kafka, and commits what was acknowledged.

It takes the service's arguments and uses its client settings, so that only the work differs.
"""

import sys
from pathlib import Path

from streamheal.settings.load import load_settings
from streamheal.stream.clients import Clients


def main() -> None:
    settings = load_settings(Path(sys.argv[-1]))
    clients, topics = Clients(settings.kafka), settings.topics
    consumer = clients.consumer(
        settings.kafka.group,
        {"auto.offset.reset": "earliest", "enable.partition.eof": False, "enable.auto.offset.store": True},
    )
    producer = clients.producer()
    consumer.subscribe([topics.input])
    while True:
        if batch := consumer.consume(1, 0.1):
            for message in batch + consumer.consume(settings.kafka.batch_size - 1, 0):
                producer.produce(topics.output, message.value(), message.key())
            producer.flush()
            consumer.commit(asynchronous=True)


if __name__ == "__main__":
    main()
