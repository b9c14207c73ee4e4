"""The follower of a compacted topic, on a real broker."""

import time
from contextlib import contextmanager

import pytest

from streamheal.catalog.store import MemoryStore
from streamheal.errors import StreamhealError, TryAgainError
from streamheal.kafka.follower import Follower, pairs_of
from streamheal.kafka.health import Health, StoppingError
from tests.support.transactions import open_transaction
from tests.support.world import PATIENCE, eventually

CONFIG = {"cleanup.policy": "compact,delete"}  # so that a test can delete its first records


@pytest.fixture
def store():
    return MemoryStore()


@pytest.fixture
def follower(world, clients, store):
    """Makes a follower of a topic that has its origin and one record, `a`."""
    topic = world.create("catalog", config=CONFIG)
    Follower(clients, topic, store, 1)
    world.send(b"1", b"a", "catalog")
    return lambda layout=1: Follower(clients, topic, store, layout)


@pytest.fixture
def following(spawn, store):
    """Runs a follower, and gives the records that it has applied once it has caught up."""

    @contextmanager
    def following(follower):
        applied = []

        def apply(records):
            applied.extend(pairs_of(records))
            store.write(dict(pairs_of(records)))

        workers = spawn(lambda health: follower.run(apply, health))
        catch_up(follower)
        yield applied
        assert workers.stop(30)
        assert workers.failure is None

    return following


def catch_up(follower):
    follower.catch_up(Health(60), PATIENCE)


def test_catching_up_applies_every_record_and_tombstone_in_order_but_not_the_origin(
    world, follower, following
):
    with following(running := follower()) as applied:
        world.send_all([(b"b", b"2"), (b"a", None)], "catalog")
        catch_up(running)
        assert applied == [(b"a", b"1"), (b"b", b"2"), (b"a", None)]


def test_a_restart_keeps_the_store_and_reads_only_what_is_new(world, follower, following, store):
    with following(follower()):
        pass
    world.send(b"2", b"b", "catalog")
    with following(follower()) as applied:
        assert (applied, store.get(b"a")) == ([(b"b", b"2")], b"1")


@pytest.mark.parametrize("cause", ["another layout", "a new topic", "missed tombstones"])
def test_a_store_that_cannot_be_trusted_is_cleared(
    world, clients, follower, following, store, monkeypatch, cause
):
    with following(follower()):
        assert store.get(b"a")
    if cause == "a new topic":
        world.delete("catalog")
        world.create("catalog", config=CONFIG)
        Follower(clients, world.topics["catalog"], MemoryStore(), 1)
        world.send(b"2", b"b", "catalog")  # as long as the old one, so only its origin tells them apart
    if cause == "missed tombstones":
        later = time.time() + 2 * 86_400
        monkeypatch.setattr(time, "time", lambda: later)
    follower(layout=2 if cause == "another layout" else 1)
    assert store.get(b"a") is None


def test_neither_an_open_transaction_nor_its_marker_holds_it_up(world, clients, follower, following):
    with following(running := follower()) as applied:
        producer = open_transaction(world, "catalog", b"open")
        catch_up(running)
        assert applied[-1] == (b"open", b"open")
        producer.commit_transaction()
        eventually(lambda: clients.watermarks(running.topic)[1] == 4)
        catch_up(running)


def test_a_record_that_could_not_be_applied_comes_again_after_a_restart(follower, following, spawn):
    def fail(pairs):
        raise StreamhealError("the disk is full")

    first = follower()
    workers = spawn(lambda health: first.run(fail, health))
    eventually(lambda: workers.failure)
    with following(follower()) as applied:
        assert applied == [(b"a", b"1")]


def test_a_topic_that_has_lost_records_is_refused(world, follower, store, spawn):
    behind = follower()
    world.expire("catalog")
    workers = spawn(lambda health: behind.run(lambda pairs: None, health))
    assert "was deleted or cut short" in str(eventually(lambda: workers.failure))
    with pytest.raises(StreamhealError, match="has lost its first records"):
        follower()


def test_a_topic_that_another_program_began_is_refused(world, clients, store):
    topic = world.create("catalog", config=CONFIG)
    world.send(b"1", b"a", "catalog")
    with pytest.raises(StreamhealError, match="is not streamheal's"):
        Follower(clients, topic, store, 1)


def test_a_wait_ends_when_nothing_moves_or_the_service_stops(follower):
    idle, health = follower(), Health(60)
    with pytest.raises(TryAgainError, match="at offset 0 of 2"):
        idle.catch_up(health, patience=0)
    health.stop.set()
    with pytest.raises(StoppingError):
        idle.catch_up(health)
