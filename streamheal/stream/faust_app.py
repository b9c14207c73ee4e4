"""The relay as a Faust agent. Faust fetches; the healer, the table and the sends are the service's own.

Faust acknowledges an event whose agent raised, whose send failed, or that a rebalance made it skip. So its
acknowledgements are off, and the agent commits each batch itself once the broker has all of it.
It names its transactional id in the offsets before each batch, so that a later owner can fence it.
"""

import asyncio
import logging
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, cast

import faust
from aiokafka import TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError
from confluent_kafka import Message
from faust.types import TP

from streamheal.errors import StreamhealError, TryAgainError
from streamheal.kafka.fencing import Note, fence_last_writers, ownership_seconds
from streamheal.kafka.health import StoppingError
from streamheal.kafka.sender import give_up_eventually
from streamheal.logs import Throttle
from streamheal.relay.forwarder import Forwarder
from streamheal.relay.relay import Relay
from streamheal.runtime.replica import Replica
from streamheal.runtime.runtime import Runtime, open_runtime
from streamheal.settings import Settings
from streamheal.stream.faust_settings import TAKE, faust_options
from streamheal.stream.service import serve

log = logging.getLogger(__name__)

_LINGER_SECONDS = 0.1


def run_faust(settings: Settings, stop: threading.Event) -> None:
    """As `run_service`, with Faust as the relay's engine."""
    options = faust_options(settings)
    library = logging.getLogger("aiokafka")
    library.handlers, library.propagate = [_AiokafkaLog()], False

    def start(runtime: Runtime, replica: Replica) -> None:
        agent = _Agent(runtime, replica)
        runtime.workers.spawn("faust", lambda: asyncio.run(agent.run(options)))

    with open_runtime(settings, stop) as runtime:
        serve(runtime, relay=start)


class _Agent:
    """Takes batches from Faust, has the relay deliver each, and then commits it."""

    _app: Any

    def __init__(self, runtime: Runtime, replica: Replica) -> None:
        self._runtime = runtime
        forwarder = Forwarder(runtime.settings, runtime.clients, runtime.metrics)
        self._relay = Relay(runtime, replica, forwarder)
        self._catch_up = replica.catch_up
        self._generation = -1  # of the group, when the batch in hand was fetched
        self._started: int | None = None  # the generation that the relay has been made ready for
        self._firsts: dict[TP, int] = {}  # the offsets at which the batch in hand starts
        self._sender = runtime.sender(runtime.settings.kafka.group, forwarder.producer_config)
        self._sender.waiting, self._sender.confirm = self._waiting, self._claim
        self._thread = ThreadPoolExecutor(1, "relay")  # healing and sending block, and Faust's loop must not
        self._busy = asyncio.Lock()
        self._taken = asyncio.Queue[list[Any]](1)
        self._next: dict[TP, tuple[int, int]] = {}  # an offset holds only for its generation of the group
        self._failure: Exception | None = None

    async def run(self, options: dict[str, Any]) -> None:
        """Returns once told to stop and the batch in hand is committed. Raises if anything failed."""
        settings, health = self._runtime.settings, self._runtime.health
        app = self._app = faust.App(settings.kafka.group, loop=asyncio.get_running_loop(), **options)
        topic = app.topic(
            settings.topics.input, key_serializer="raw", value_serializer="raw", allow_empty=True, acks=False
        )
        app.agent(topic, name="heal")(self._take)
        starting, healing = asyncio.create_task(app.start()), asyncio.create_task(self._heal())
        while not (health.stop.is_set() or self._failure or app.crashed):
            health.beat()
            if starting.done():
                starting.result()
                self._report_lag(app)
            await asyncio.sleep(_LINGER_SECONDS)
        health.stop.set()
        async with self._busy:
            starting.cancel()
            await app.stop()
            healing.cancel()
        self._sender.close()
        if self._failure:
            raise self._failure
        if app.crashed:
            raise StreamhealError(f"Faust stopped: {app.crash_reason!r}")

    async def _take(self, stream: Any) -> None:
        most = min(TAKE, self._runtime.settings.kafka.batch_size)
        async for events in stream.noack_take(most, _LINGER_SECONDS):
            if not (self._failure or self._runtime.health.stop.is_set()):  # or the next owner reads it again
                await self._taken.put([event.message for event in events])

    async def _heal(self) -> None:
        while True:
            messages = await self._gather()
            if self._failure or self._runtime.health.stop.is_set():
                continue
            async with self._busy:
                try:
                    await self._finish(messages)
                except Exception as error:
                    self._failure = error

    async def _gather(self) -> list[Any]:
        """Joins Faust's small handfuls into a batch, within `kafka.batch_size` and `kafka.batch_bytes`."""
        kafka = self._runtime.settings.kafka
        messages, size, more = [], 0, await self._taken.get()
        while True:
            messages += more
            size += sum(len(message.value or b"") for message in more)
            if len(more) < TAKE or len(messages) + TAKE > kafka.batch_size or size >= kafka.batch_bytes:
                return messages
            try:
                async with asyncio.timeout(_LINGER_SECONDS):
                    more = await self._taken.get()
            except TimeoutError:
                return messages

    async def _finish(self, messages: list[Any]) -> None:
        """A rebalance gives the batch up, or it could land after what a new owner has sent since.

        After each rebalance Faust fetches again from the committed offsets.
        """
        generation = self._generation = self._app.consumer_generation_id
        messages = [message for message in messages if message.generation_id == generation]
        if not messages:
            return
        self._firsts = {message.tp: message.offset for message in reversed(messages)}
        self._next |= {tp: (generation, offset) for tp, offset in self._firsts.items()}
        batch = cast(list[Message], [_Record(message) for message in messages])
        await asyncio.get_running_loop().run_in_executor(self._thread, self._deliver, batch)
        if self._is_stale():
            return
        reached = {message.tp: message.offset + 1 for message in messages}
        self._next |= {tp: (generation, offset) for tp, offset in reached.items()}
        if await self._commit(reached, Note()):
            self._runtime.metrics.last_commit.labels("relay").set_to_current_time()

    def _is_stale(self) -> bool:
        return bool(self._app.consumer_generation_id != self._generation)

    def _deliver(self, batch: Sequence[Message]) -> None:
        """Returns once the batch is delivered, or stale."""

        def attempt() -> None:
            try:
                if self._is_stale():
                    return
                if self._started != self._generation:
                    self._take_over()
                self._claim()
                self._relay.process(batch, self._sender)
                self._relay.drain(self._sender)
                self._sender.keep()
            except TryAgainError:
                self._runtime.metrics.retries.labels("relay").inc()
                self._sender.abandon()
                self._relay.forget()
                raise

        self._runtime.health.beat()
        self._runtime.health.keep_trying(attempt)
        self._relay.delivered()
        self._runtime.health.retire()  # an idle topic is no stall

    def _take_over(self) -> None:
        """After a rebalance: another replica may have had these partitions, and their entities."""
        settings, clients = self._runtime.settings, self._runtime.clients
        partitions = sorted({tp.partition for tp in (*self._app.consumer.assignment(), *self._firsts)})
        fence_last_writers(clients, self._sender, settings.kafka.group, settings.topics.input, partitions)
        self._relay.forget()
        self._catch_up()
        self._started = self._generation

    def _claim(self) -> float:
        """Commits the batch's first offsets, which the group allows only to their owner."""
        note = Note(writer=self._sender.transactional_id)
        answer = asyncio.run_coroutine_threadsafe(self._commit(self._firsts, note), self._app.loop)
        while not wait([answer], _LINGER_SECONDS).done:
            self._runtime.health.sleep(0)
        if not answer.result():
            raise TryAgainError("the group rebalanced with work in flight")
        return ownership_seconds(self._runtime.clients, self._sender)

    async def _commit(self, offsets: Mapping[TP, int], note: Note) -> bool:
        """False if the batch's generation is over. Faust's own `commit` takes neither offsets nor a note."""
        thread, generation = self._app.consumer._thread, self._generation

        async def commit() -> bool:
            consumer = thread._ensure_consumer()
            if consumer._coordinator.generation != generation:
                return False
            try:
                await consumer.commit(
                    {TopicPartition(*tp): (at, note.terminated) for tp, at in offsets.items()}
                )
            except (CommitFailedError, IllegalStateError):
                return False
            return bool(consumer._coordinator.generation == generation)

        return bool(await thread.call_thread(commit))

    def _waiting(self, seconds: float) -> None:
        health = self._runtime.health
        health.beat()
        if health.stop.is_set() and seconds > health.grace(self._runtime.settings.kafka.drain_seconds):
            raise StoppingError
        if self._is_stale():
            raise TryAgainError("the group rebalanced with work in flight")
        give_up_eventually(seconds)

    def _report_lag(self, app: Any) -> None:
        ours = app.consumer.assignment()
        lag = sum(
            max(0, (app.consumer.highwater(tp) or 0) - offset)
            for tp, (generation, offset) in self._next.items()
            if tp in ours and generation == app.consumer_generation_id
        )
        self._runtime.metrics.lag.labels("relay").set(lag)


class _Record:
    """Gives Faust's message the methods of confluent-kafka's."""

    __slots__ = ("_message",)

    def __init__(self, message: Any) -> None:
        self._message = message

    def key(self) -> Any:
        return self._message.key

    def headers(self) -> Any:
        return self._message.headers

    def __getattr__(self, name: str) -> Any:
        return lambda: getattr(self._message, name)


class _AiokafkaLog(logging.Handler):
    """Takes aiokafka's log lines, which come ten times a second for as long as an outage lasts."""

    def __init__(self) -> None:
        super().__init__()
        self._throttle = Throttle(log, seconds=30)

    def emit(self, record: logging.LogRecord) -> None:
        self._throttle.warn(f"{record.name}:{record.lineno}", "%s: %s", record.name, record.getMessage())
