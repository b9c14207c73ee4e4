"""Lets only one replica take snapshots and expire the ledger, even when another wakes from a long pause.

The replica whose materializer has the changelog's first partition is the leader. The threads that do its
work have no producer of their own. They hand their records to the materializer's loop, which is fenced, so a
replica that has lost the partition cannot write them.
"""

import threading
from collections import deque
from collections.abc import Collection, Sequence

from streamheal.errors import TryAgainError
from streamheal.kafka.health import Health
from streamheal.kafka.sender import Send, Sender


class LeadLostError(TryAgainError):
    """This replica may no longer be the leader. Drop the work in hand: what it was based on may be old."""


class Term:
    """One unbroken time as the leader. Take it before reading what the records will be based on."""

    def __init__(self, health: Health) -> None:
        self._health = health
        self.is_over = False
        self.waiting: deque[tuple[Sequence[Send], threading.Event]] = deque()

    def write(self, records: Sequence[Send]) -> None:
        """Blocks until the records are committed. Raises LeadLostError if the term ends first."""
        self._health.sleep(0)
        written = threading.Event()
        if records:
            self.waiting.append((records, written))
            while not (written.wait(0.25) or self.is_over):
                self._health.sleep(0)
        if self.is_over and not written.is_set():
            raise LeadLostError("the changelog's partitions were assigned again")


class Lead:
    """The materializer's side. Other threads only read `term`, which is None unless this replica leads."""

    def __init__(self, health: Health) -> None:
        self._health = health
        self.term: Term | None = None

    def start(self, partitions: Collection[int]) -> None:
        if 0 in partitions and self.term is None:
            self.term = Term(self._health)

    def send(self, sender: Sender) -> None:
        while self.term and self.term.waiting:
            records, written = self.term.waiting.popleft()
            sender.send_all(records)
            sender.keep()
            written.set()

    def end(self) -> None:
        if self.term:
            self.term.is_over = True
        self.term = None
