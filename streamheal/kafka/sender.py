"""A producer that lets no failed send go unnoticed."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from operator import length_hint
from queue import SimpleQueue
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from msgspec import Struct
from msgspec.structs import astuple
from tenacity import Retrying, retry_if_exception, wait_fixed

from streamheal.errors import StreamhealError, TryAgainError
from streamheal.kafka.clients import TIMEOUT_SECONDS, Clients
from streamheal.kafka.compression import LARGE_BYTES, Compression, fingerprint
from streamheal.kafka.refusals import (
    FAILURES,
    SmallerBatchError,
    TooLargeError,
    TryAnotherWayError,
    cause,
    reaction,
)

Headers = list[tuple[str, str | bytes | None]]
Waiting = Callable[[float], None]
"""Called again and again during a wait, with its length so far. It ends the wait by raising."""

ANY_PARTITION = -1
_STEP_SECONDS = 0.25
_PATIENCE_SECONDS = 30
_STUCK_SECONDS = 8
_SALVAGE_SECONDS = 1
_TRANSACTION_SECONDS = 5
"""Far below the minute after which the broker aborts a transaction."""
_MARKER_SECONDS = 0.003
"""The broker answers a commit before it has written the commit markers, and refuses a new transaction until
it has. librdkafka then waits 20 ms, so it is quicker to give the broker this long."""


class Send(Struct, frozen=True, gc=False):
    """A record that is ready for `Sender.send_all`."""

    topic: str
    value: bytes | None
    key: bytes | None = None
    partition: int = ANY_PARTITION
    headers: Headers | None = None

    def __iter__(self) -> Iterator[Any]:
        """As the arguments of `Sender.send`."""
        return iter(astuple(self))


def give_up_eventually(seconds: float) -> None:
    if seconds > _PATIENCE_SECONDS:
        raise TryAgainError(f"the broker has not answered for {_PATIENCE_SECONDS} s")


class Sender:
    """Writes records to Kafka, for one thread. A record counts as sent only once `keep` has returned.

    With a `transactional_id` it writes in transactions, so that another replica can fence it. It commits
    them as it sees fit, unless it is `atomic`: then a transaction lasts from the first send until `commit`.
    """

    def __init__(
        self,
        clients: Clients,
        *,
        transactional_id: str | None = None,
        atomic: bool = False,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self.waiting: Waiting = give_up_eventually
        self.confirm: Callable[[], float] = lambda: math.inf
        """Raises unless this replica may still write, and says for how many seconds that holds.

        It is called before a new producer's first send, and again when those seconds are over.
        """
        self.transactional_id = transactional_id
        self.atomic = atomic
        self.settled = True
        """False while something that it sent may yet reach the broker."""
        self._clients = clients
        self._failures: list[tuple[KafkaError, str]] = []
        self._config = {
            "on_delivery": self._note_failure,
            "delivery.report.only.error": True,
            # A record that timed out while a later one got through would be out of order, so none does.
            **({"transactional.id": transactional_id} if transactional_id else {"message.timeout.ms": 0}),
            **({"compression.type": "lz4"} if config is None else config),
        }
        self._compression = Compression()
        self._producer: Producer | None = None
        self._began: float | None = None  # when the open transaction did
        self._confirmed_until = self._committed_at = 0.0
        self._covered: dict[int, int] = {}
        self._kept: dict[int, int] = {}

    @property
    def transaction_age(self) -> float | None:
        """In seconds, or None if no transaction is open."""
        return None if self._began is None else time.monotonic() - self._began

    @property
    def has_kept(self) -> bool:
        """Whether `take_kept` has offsets to give."""
        return bool(self._kept)

    def open(self) -> Producer:
        """Connects if need be, which fences any other producer with this transactional id."""
        if self._producer is None:
            producer = self._clients.producer(self._config, self._compression.config)
            if self.transactional_id:
                self._retry(lambda: producer.init_transactions(TIMEOUT_SECONDS))
                self.settled = True
            self._producer, self._confirmed_until = producer, 0
        return self._producer

    def send(
        self,
        topic: str,
        value: bytes | None,
        key: bytes | None = None,
        partition: int = ANY_PARTITION,
        headers: Headers | None = None,
        timestamp: int = 0,
    ) -> None:
        """Blocks while the queue is full. A record past Kafka's default limit goes as in `send_alone`.

        Such a record gets the time of sending, and so does any other unless it is given a `timestamp`.
        """
        if len(value or b"") <= LARGE_BYTES:
            self._produce(topic, value, key, partition, headers, timestamp)
        elif not self.send_alone(Send(topic, value, key, partition, headers)):
            raise TooLargeError(topic)

    def send_all(self, sends: Iterable[Send]) -> None:
        produce = None
        for send in sends:
            produce = produce or self._begin().produce
            try:
                if send.headers is None and len(send.value or b"") <= LARGE_BYTES:
                    produce(send.topic, send.value, send.key, send.partition)
                    continue
            except (BufferError, KafkaException):
                pass
            self.send(*send)
            produce = None

    def send_keyed(self, topic: str, values: Sequence[bytes | None], keys: Sequence[bytes | None]) -> None:
        """As `send` for each of these small records, with no Python code between one and the next."""
        rest, rest_keys = iter(values), iter(keys)
        while length_hint(rest):
            produce = self._begin().produce
            try:
                deque(map(produce, repeat(topic), rest, rest_keys), maxlen=0)
            except (BufferError, KafkaException):
                refused = len(values) - length_hint(rest) - 1
                self.send(topic, values[refused], keys[refused])

    def send_alone(self, send: Send) -> bool:
        """Sends a record that may be too large, with nothing else in flight, and waits for the answer.

        A topic's limit applies to the compressed record, so each codec is tried. False if none fits.
        """
        self.keep()
        record = fingerprint(send.topic, send.key, send.value or b"")
        for codec in self._compression.untried(record):
            if self._compression.switch_to(codec):
                if self._began is not None:
                    self.abandon()
                    raise SmallerBatchError("a large record needs another codec, which ends the transaction")
                self._producer = None
            try:
                self._produce(*send)
                self.drain()
            except TooLargeError as error:
                if error.topic != send.topic:
                    raise
                self._compression.refuse(record)
                self.abandon()  # the refusal left a hole in the producer's sequence numbers
                if self.atomic:
                    raise TryAnotherWayError(
                        "a record was refused for its size, which aborts its batch"
                    ) from None
            else:
                return True
        return False

    def drain(self) -> None:
        """Blocks until the broker has acknowledged everything, and raises if it refused anything."""
        started = moved = time.monotonic()
        before = 0
        try:
            # A success is not reported, so nothing wakes `flush` early: it would sleep 10 ms at a time.
            while self._producer is not None and self._producer.flush(0.001):
                if time.monotonic() - started > _STEP_SECONDS and (
                    left := self._producer.flush(_STEP_SECONDS)
                ):
                    moved, before = moved if left == before else time.monotonic(), left
                    self._wait(time.monotonic() - started, stuck=time.monotonic() - moved)
        except FAILURES as error:
            self._failures.append((cause(error), ""))
        self._raise_failures()

    def keep(self) -> None:
        """Drains, and unless it is atomic commits, so that no later failure takes back what was sent."""
        self.drain()
        if not self.atomic:
            self._end()
            self._compression.forget_refusals()

    def cover(self, offsets: Mapping[int, int]) -> None:
        """Notes, by partition, how far the input is dealt with by what has been sent."""
        self._covered.update(offsets)

    def take_kept(self) -> dict[int, int]:
        """The covered offsets whose records have been kept since the last call. They may be committed."""
        kept, self._kept = self._kept, {}
        return kept

    def commit(self, consumer: Consumer, offsets: Sequence[TopicPartition]) -> None:
        """Ends the transaction, with `offsets` as part of it. Call `drain` first."""
        if offsets:
            producer, group = self._begin(), consumer.consumer_group_metadata()
            send = partial(producer.send_offsets_to_transaction, list(offsets), group, TIMEOUT_SECONDS)
            self._retry(lambda: self._in_thread(send))
        self._end()
        if offsets or not self.atomic:
            self._compression.forget_refusals()

    def abandon(self, **config: Any) -> None:
        """Drops what is unsent. The next send starts afresh, with `config`.

        A transaction is aborted, unless it only serves to fence and the broker has taken all of it.
        """
        producer, self._producer = self._producer, None
        if producer is not None and not self._salvage(producer):
            # If this fails, the next `open`, the next owner or the broker's time-out aborts it.
            with suppress(*FAILURES):
                producer.purge(blocking=False)
                producer.flush(_STEP_SECONDS)
                if self._began is not None:
                    producer.abort_transaction(TIMEOUT_SECONDS)
                    self.settled = True
        self._began, self._covered = None, {}
        self._failures.clear()
        self._config.update(config)

    close = abandon

    def _begin(self) -> Producer:
        if not self.atomic and (self.transaction_age or 0) > _TRANSACTION_SECONDS:
            self.keep()
        if self._began is None and self._compression.relax():
            self.keep()
            self._producer = None
        producer = self.open()
        if (now := time.monotonic()) > self._confirmed_until:
            self._confirmed_until = now + self.confirm()
        if self.transactional_id and self._began is None:
            time.sleep(max(0, self._committed_at + _MARKER_SECONDS - now))
            self._retry(producer.begin_transaction)
            self._began, self.settled = now, False
        return producer

    def _end(self) -> None:
        if self._began is not None and (producer := self._producer) is not None:
            self._retry(lambda: producer.commit_transaction(TIMEOUT_SECONDS))
        self._ended()

    def _ended(self) -> None:
        if self._began is not None:
            self._began, self.settled, self._committed_at = None, True, time.monotonic()
        self._kept.update(self._covered)
        self._covered = {}

    def _salvage(self, producer: Producer) -> bool:
        if self.atomic or self._began is None:
            return False
        with suppress(*FAILURES):
            if not (self._failures or producer.flush(_SALVAGE_SECONDS) or self._failures):
                producer.commit_transaction(TIMEOUT_SECONDS)
                self._ended()
                return True
        return False

    def _produce(
        self,
        topic: str,
        value: bytes | None,
        key: bytes | None,
        partition: int,
        headers: Headers | None,
        timestamp: int = 0,
    ) -> None:
        producer = self._begin()
        full_since = None
        try:
            while True:
                try:
                    return producer.produce(
                        topic, value, key, partition, timestamp=timestamp, headers=headers
                    )
                except BufferError:
                    full_since = full_since or time.monotonic()
                    producer.poll(0.01)
                    waited = time.monotonic() - full_since
                    self._wait(waited, stuck=waited)
        except FAILURES as error:
            with suppress(*FAILURES):
                producer.poll(0)  # an earlier failure may be the real cause
            self._failures.append((cause(error), topic))
            self._raise_failures()

    def _wait(self, seconds: float, stuck: float) -> None:
        """librdkafka can wait for ever for a coordinator that has died, where a new producer would not."""
        self.waiting(seconds)
        if self.transactional_id and stuck > _STUCK_SECONDS:
            self._drop()
            raise TryAgainError(f"the broker has not answered for {_STUCK_SECONDS} s")

    def _in_thread(self, call: Callable[[], None]) -> None:
        """For a call that ignores its time-out while the coordinator is dead. It is then left behind."""
        answers: SimpleQueue[Exception | None] = SimpleQueue()

        def run() -> None:
            try:
                call()
                answers.put(None)
            except Exception as error:
                answers.put(error)

        started, thread = time.monotonic(), threading.Thread(target=run, name="offsets", daemon=True)
        thread.start()
        thread.join(_STEP_SECONDS)
        try:
            while thread.is_alive():
                self._wait(waited := time.monotonic() - started, stuck=waited)
                thread.join(_STEP_SECONDS)
        except BaseException:
            self._drop()
            raise
        if error := answers.get():
            raise error

    def _drop(self) -> None:
        """Leaves the transaction to the next `open`, or the next owner, to abort."""
        self._producer, self._began, self._covered = None, None, {}

    def _retry(self, call: Callable[[], None]) -> None:
        """Repeats a call of the transaction API for as long as its error is retriable."""
        try:
            Retrying(
                retry=retry_if_exception(
                    lambda error: isinstance(error, KafkaException) and error.args[0].retriable()
                ),
                wait=wait_fixed(0.05),
                before_sleep=lambda state: self._wait(waited := state.seconds_since_start or 0, stuck=waited),
            )(call)
        except FAILURES as error:
            raise self._reaction(cause(error), "") from None

    def _note_failure(self, error: KafkaError | None, message: Message) -> None:
        if error is not None:
            self._failures.append((error, message.topic() or ""))

    def _raise_failures(self) -> None:
        if self._failures:
            reactions = [self._reaction(*failure) for failure in self._failures]
            self._failures.clear()
            # One refusal makes the records behind it fail too, for reasons that say less.
            raise next((each for each in reactions if not isinstance(each, TryAgainError)), reactions[0])

    def _reaction(self, error: KafkaError, topic: str) -> StreamhealError:
        return reaction(error, topic, transactional=self.transactional_id is not None)
