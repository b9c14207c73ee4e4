"""An import's side of the ledger and the audit: it records the links that a rule made, and obeys holds."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

from streamheal.csv_import.options import PIPELINE
from streamheal.formats import Pair, encode
from streamheal.heal import Rewrite
from streamheal.heal.links import JOB_LINEAGE
from streamheal.heal.rewriter import HeldPairs
from streamheal.kafka.compacted import pairs_to_send
from streamheal.kafka.sender import Send, Sender
from streamheal.kafka.topics import COMPACTED, audit_config, ensure_topic, origin
from streamheal.kafka.workers import session
from streamheal.ledger.audit import Audit, audit
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.links import link_records
from streamheal.ledger.local import open_local_ledger
from streamheal.ledger.records import subject
from streamheal.lineage.edges import Edge
from streamheal.runtime.holds import read_entries
from streamheal.runtime.state import refuse_a_second_ledger
from streamheal.settings import Settings


class Trail:
    """Records an import's links, and knows which links `undo` holds back."""

    def __init__(self, settings: Settings, keep: Callable[[list[Pair], list[Audit]], None]) -> None:
        self._ledger = Ledger()
        self._ledger.apply(read_entries(settings, b"undone|", b"linked|"))
        self._keep = keep
        self._records: list[Pair] = []
        self._audit: list[Audit] = []

    def undone(self, job: str) -> HeldPairs:
        return self._ledger.undone(subject(job, JOB_LINEAGE))

    def note(self, job: str, rewrites: list[Rewrite], edges: Iterable[Edge]) -> None:
        now, writer = int(time.time() * 1000), {"pipelineName": PIPELINE}
        self._records += link_records(self._ledger, subject(job, JOB_LINEAGE), rewrites, edges, writer, now)
        self._audit += audit(job, JOB_LINEAGE, rewrites, "import", False, writer, (None, None, None), now)

    def flush(self) -> None:
        """Call it before each write, so that DataHub gets no link that the ledger or the audit lacks."""
        self._keep(self._records, self._audit)
        self._records, self._audit = [], []


@contextmanager
def open_trail(settings: Settings) -> Iterator[Trail]:
    """Creates the topics, or without Kafka the ledger file. Raises StreamhealError if it cannot."""
    if not settings.has_kafka:
        refuse_a_second_ledger(settings.state_dir)
        with open_local_ledger(settings.state_dir, writing=True) as local:
            yield Trail(settings, local.keep)
        return
    topics = settings.topics
    with session(settings) as (clients, _, _), closing(Sender(clients)) as sender:

        def keep(ledger: list[Pair], records: list[Audit]) -> None:
            sender.send_all(pairs_to_send(topics.ledger, ledger))
            sender.send_all(Send(topics.audit, encode(each), each.entity.encode()) for each in records)
            sender.drain()

        ensure_topic(clients, topics, topics.audit, audit_config(topics))
        ensure_topic(clients, topics, topics.ledger, COMPACTED)
        origin(clients, topics.ledger)  # it has to be the topic's first record
        yield Trail(settings, keep)
