"""Judges an output topic by what was put in. It shares no code with streamheal."""

import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

_NUMBER = re.compile(rb"#(\d{9})#")


@dataclass
class Verdict:
    lost: int = 0
    altered: int = 0
    """Records that are not, byte for byte, what they should be."""
    reordered: int = 0
    """Records first seen after a later one of their key, and keys that end on an older record."""
    repeated: int = 0
    seen: Counter = field(default_factory=Counter, repr=False)

    @property
    def safe(self):
        return not (self.lost or self.altered or self.reordered)


def judge(records, sent, expected):
    """`records` gives (key, value). They are numbered below `sent`, and `expected(n)` gives that pair."""
    verdict, highest, last = Verdict(), {}, {}
    for key, value in records:
        match = _NUMBER.search(value or b"")
        number = int(match[1]) if match else sent
        if number >= sent or (key, value) != expected(number):
            verdict.altered += 1
            continue
        verdict.seen[number] += 1
        verdict.reordered += verdict.seen[number] == 1 and number < highest.get(key, -1)
        highest[key], last[key] = max(number, highest.get(key, -1)), number
    verdict.reordered += sum(last[key] != highest[key] for key in last)
    verdict.lost = sent - len(verdict.seen)
    verdict.repeated = verdict.seen.total() - len(verdict.seen)
    return verdict


def committed_records(client, topic, partitions):
    """Reads to the true end, so it waits for any open transaction to be settled."""
    config = {**client, "group.id": "verifier", "enable.auto.commit": False, "enable.partition.eof": True}
    with closing(Consumer({**config, "isolation.level": "read_uncommitted"})) as probe:
        ends = {n: probe.get_watermark_offsets(TopicPartition(topic, n), timeout=30)[1] for n in partitions}
    with closing(
        Consumer({**config, "isolation.level": "read_committed", "fetch.queue.backoff.ms": 10})
    ) as reader:
        reader.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in partitions])
        while ends:
            for message in reader.consume(10_000, 0.1):
                if message.error() is None:
                    yield message.key(), message.value()
                elif message.error().code() != KafkaError._PARTITION_EOF:
                    raise AssertionError(message.error())
                elif message.offset() >= ends.get(message.partition(), 0):
                    ends.pop(message.partition(), None)
