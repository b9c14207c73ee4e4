"""An import's side of the audit: it records the links that a rule made, and leaves out those undone."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from streamheal.csv_import.options import PIPELINE
from streamheal.formats import encode
from streamheal.heal import Rewrite
from streamheal.heal.links import JOB_LINEAGE
from streamheal.heal.rewriter import HeldPairs
from streamheal.kafka.sender import Sender
from streamheal.kafka.topics import audit_config, ensure_topic
from streamheal.kafka.workers import session
from streamheal.ledger.audit import audit
from streamheal.runtime.holds import Holds, read_holds
from streamheal.settings import Settings


class Trail:
    """Sends an import's audit records, and knows which links `undo` holds back."""

    def __init__(self, holds: Holds, sender: Sender, topic: str) -> None:
        self._holds = holds
        self._sender = sender
        self._topic = topic

    def undone(self, job: str) -> HeldPairs:
        held = self._holds.get((job, JOB_LINEAGE))
        return set(held.pairs) if held else ()

    def note(self, job: str, rewrites: list[Rewrite]) -> None:
        now, writer = int(time.time() * 1000), {"pipelineName": PIPELINE}
        for each in audit(job, JOB_LINEAGE, rewrites, "import", False, writer, (None, None, None), now):
            self._sender.send(self._topic, encode(each), job.encode())

    def flush(self) -> None:
        """Call it before each write, so that DataHub gets no link that the audit lacks."""
        self._sender.drain()


@contextmanager
def open_trail(settings: Settings) -> Iterator[Trail]:
    """Creates the audit topic if need be. Raises TryAgainError if Kafka is away."""
    holds, topics = read_holds(settings), settings.topics
    with session(settings) as (clients, _, _), closing(Sender(clients)) as sender:
        ensure_topic(clients, topics, topics.audit, audit_config(topics))
        yield Trail(holds, sender, topics.audit)
