"""What the relay does when the broker refuses a record, or a loop hangs."""

import base64
import json
import random
import sys

import pytest
from confluent_kafka import Producer

from tests.support import avro
from tests.support.metadata import VIEW, ds, lineage, upstreams_of
from tests.support.world import eventually

REAL, BROKEN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T")
LIMIT = 20_000
DELIVERIES = ["at_least_once", "exactly_once"]

HANGS = """
import threading
from streamheal.cli.main import main
from streamheal.relay.proposals import ProposalHealer

ProposalHealer.heal = lambda *_: threading.Event().wait()
main()
"""

SLOW = """
import time
from streamheal.cli.main import main
from streamheal.kafka import loop
from streamheal.relay import relay
from streamheal.relay.proposals import ProposalHealer

relay._SLICE, loop._BUSY_SECONDS, heal = 1, 0.3, ProposalHealer.heal
ProposalHealer.heal = lambda *arguments: time.sleep(0.1) or heal(*arguments)
main()
"""


def proposal(others=(), padding=0):
    aspect = {
        **lineage(BROKEN, *others),
        "pad": base64.b85encode(random.Random(padding).randbytes(padding * 4 // 5)).decode(),
    }
    return avro.record(VIEW, "upstreamLineage", json.dumps(aspect, separators=(",", ":")).encode())


def fits_only_as_it_came(world):
    """Healing gives its names a random casing, which no codec shrinks."""
    chance = random.Random(0)
    real = [ds(f"snowflake:{n}{''.join(chance.choices('aA', k=400))}") for n in range(150)]
    for urn in real:
        world.ingest(urn)
    return proposal([urn.replace("A", "a") for urn in real], padding=LIMIT * 9 // 10)


@pytest.fixture
def narrow(world):
    world.create("output", 1, {"max.message.bytes": str(LIMIT)})
    world.ingest(REAL)
    return world


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_a_record_too_large_once_healed_goes_unhealed_and_one_too_large_anyway_is_set_aside(narrow, delivery):
    fits_unhealed, huge = fits_only_as_it_came(narrow), proposal(padding=2 * LIMIT)
    narrow.send_all((VIEW, value) for value in (proposal(), fits_unhealed, huge, proposal()))
    narrow.topics["dead_letter"] = f"{narrow.group}-dead"
    service = narrow.start(kafka={"delivery": delivery}, heal={"stamp_match_type": True}).ready()
    eventually(lambda: narrow.committed() == 4, 180)  # each refusal aborts a transaction
    values = [message.value() for message in narrow.read(at_least=3)]
    assert [upstreams_of(avro.aspect_of(value))[0] for value in values] == [REAL, BROKEN, REAL]
    assert values[1] == fits_unhealed
    (dead,) = narrow.read("dead_letter", 1)
    assert (dead.value(), dead.key()) == (huge, VIEW.encode())
    origin = {
        "streamheal.reason": b"too_large",
        "streamheal.offset": b"2",
        "streamheal.topic": narrow.topics["input"].encode(),
    }
    assert dict(dead.headers()).items() >= origin.items()
    assert [json.loads(each.value())["offset"] for each in narrow.read("audit", 2)] == [0, 3]
    eventually(lambda: service.metric("dead_letters_total") == 1)


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_what_fitted_the_input_compressed_fits_an_output_with_the_same_limit(world, delivery):
    world.topics["input"] += "-default"
    world.create("input", 1, {})
    world.create("output", 1, {})
    world.ingest(REAL)
    block = random.Random(1).randbytes(40_000).hex()
    pads = "", "column " * 190_000, "", block * 40, ""  # the repeats of `block` lie too far apart for gzip
    producer = Producer({**world.client, "compression.type": "zstd", "message.max.bytes": 1 << 24})
    for pad in pads:
        producer.produce(
            world.topics["input"], avro.record(VIEW, "upstreamLineage", {**lineage(BROKEN), "pad": pad}), VIEW
        )
        assert producer.flush(30) == 0
    world.start(kafka={"delivery": delivery})
    aspects = [avro.aspect_of(message.value()) for message in world.read(at_least=len(pads))]
    assert [(upstreams_of(aspect), len(aspect["pad"])) for aspect in aspects] == [
        ([REAL], len(pad)) for pad in pads
    ]


def test_with_no_dead_letter_topic_it_stops_uncommitted_and_names_the_setting(narrow):
    narrow.send_all((VIEW, value) for value in (proposal(padding=2 * LIMIT), proposal()))
    service = narrow.start()
    assert service.exit_code() == 1
    assert "max.message.bytes" in service.log
    assert "Traceback" not in service.log
    assert (narrow.committed(), narrow.read()) == (0, [])


def test_unreadable_records_are_set_aside_on_request_until_they_become_a_flood(world):
    world.topics["dead_letter"] = f"{world.group}-dead"
    service = world.start(relay={"unreadable": "dead_letter", "dead_letters_per_minute": 3}).ready()
    world.send_all([(VIEW, b"junk"), (VIEW, proposal())])
    assert dict(world.read("dead_letter", 1)[0].headers())["streamheal.reason"] == b"foreign_framing"
    eventually(lambda: world.committed() == 2)
    assert [message.value() for message in world.read()] == [proposal()]
    world.send_all([(VIEW, b"junk")] * 10)
    assert service.exit_code() == 1
    assert "relay.dead_letters_per_minute" in service.log
    assert world.committed() <= 4


def test_a_full_queue_slows_the_relay_and_loses_nothing(world):
    values = [avro.record(VIEW, "globalTags", {"n": n}) for n in range(500)]
    world.send_all((VIEW, value) for value in values)
    world.start(kafka={"client": {"queue.buffering.max.messages": 20}})
    assert [message.value() for message in world.read(at_least=500)] == values


def test_a_stuck_loop_fails_healthz_and_an_idle_one_does_not(world):
    service = world.start([sys.executable, "-c", HANGS, "run"], http={"stall_seconds": 3}).ready()
    eventually(lambda: service.status("/healthz") == 200)
    world.send(proposal(), VIEW)
    eventually(lambda: service.status("/healthz") == 503)
    assert "relay is stuck" in service.get("/healthz").text


def test_a_batch_that_outlasts_max_poll_interval_keeps_its_partitions(world):
    values = [avro.record(VIEW, "globalTags", {"n": n}) for n in range(35)]
    world.send_all((VIEW, value) for value in values)
    client = {"session.timeout.ms": 2000, "max.poll.interval.ms": 2000}
    service = world.start([sys.executable, "-c", SLOW, "run"], kafka={"client": client}).ready()
    eventually(lambda: service.metric("records_total"), 20)
    assert [message.value() for message in world.read(at_least=35)] == values
    assert "relay: could not commit" not in service.log
