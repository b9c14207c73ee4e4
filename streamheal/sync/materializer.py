"""Folds DataHub's changelog into facts on the catalog topic."""

import logging
import time
from collections.abc import Mapping, Sequence

from confluent_kafka import Message

from streamheal.catalog import Table
from streamheal.catalog.events import VALUED_ASPECTS, event_facets, facts
from streamheal.catalog.records import ChangelogMark, Fact
from streamheal.errors import UnreadableError
from streamheal.kafka.clients import Clients
from streamheal.kafka.compacted import to_send
from streamheal.kafka.fencing import Note
from streamheal.kafka.loop import Loop, Start, Step
from streamheal.kafka.messages import event_time, place
from streamheal.kafka.sender import Sender
from streamheal.logs import Throttle
from streamheal.metrics import Metrics
from streamheal.names.urns import fold
from streamheal.runtime.replica import Replica
from streamheal.runtime.runtime import Runtime
from streamheal.settings import Settings
from streamheal.settings.kafka import Topics
from streamheal.sync.deletes import Deletes
from streamheal.sync.lead import Lead
from streamheal.wire.aspects import parse_aspect
from streamheal.wire.codec import Codec

log = logging.getLogger(__name__)


def materializer_group(settings: Settings) -> str:
    return f"{settings.kafka.group}-catalog"


def partitions_behind(runtime: Runtime, replica: Replica, ends: Mapping[int, int]) -> int:
    """How many of the changelog's partitions are not yet on the catalog topic up to `ends`."""
    settings = runtime.settings
    committed = runtime.clients.committed(materializer_group(settings), settings.topics.changelog, list(ends))
    return sum(
        Note.of(each).tag != replica.follower.origin or each.offset < ends[each.partition]
        for each in committed
    )


def start_materializer(runtime: Runtime, replica: Replica, deletes: Deletes, lead: Lead) -> Loop:
    """Starts the loop, and blocks until the table has caught up with the changelog as it stands now."""
    topics, clients, health = runtime.settings.topics, runtime.clients, runtime.health
    changelog, group = topics.changelog, materializer_group(runtime.settings)
    ends = health.keep_trying(lambda: clients.ends(changelog))
    # Offsets carry the catalog topic's origin, so a new topic is filled from the changelog's start.
    step = Materializer(topics, clients, runtime.codec, replica.table, runtime.metrics, deletes, lead)
    loop = runtime.loop("materializer", step, changelog, group=group, tag=replica.follower.origin)

    while behind := health.keep_trying(lambda: partitions_behind(runtime, replica, ends)):
        health.waiting_for = f"reading {changelog}: {behind} partitions to go"
        health.sleep(0.05)
    replica.wait_until_current()
    log.info("the table has caught up: %d datasets", replica.table.size)
    return loop


class Materializer(Step):
    """Turns events into facts. It reads only their heads, so it never waits for the schema registry."""

    def __init__(
        self,
        topics: Topics,
        clients: Clients,
        codec: Codec,
        table: Table,
        metrics: Metrics,
        deletes: Deletes,
        lead: Lead,
    ) -> None:
        self._deletes = deletes
        self._lead = lead
        self._topics = topics
        self._clients = clients
        self._codec = codec
        self._table = table
        self._metrics = metrics
        self._throttle = Throttle(log)

    def start(self, starts: Sequence[Start], sender: Sender) -> None:
        """Records whether each partition is read from its first event, before any offset is committed."""
        self._deletes.start({start.partition for start in starts})
        fresh = [start for start in starts if start.why != "resumed"]
        partitions = len(self._clients.partitions(self._topics.changelog)) if fresh else 0
        for start in fresh:
            gap = self._table.coverage.gap  # starting again does not close an earlier gap
            if start.why == "gap" or start.offset > 0:
                gap = max(gap + 1, int(time.time() * 1000))
            if start.why == "gap":
                self._metrics.changelog_gaps.inc()
            sender.send(*to_send(self._topics.catalog, ChangelogMark(start.partition, partitions, gap)))
        self._lead.start([start.partition for start in starts])

    def process(self, batch: Sequence[Message], sender: Sender) -> None:
        latest = {(fact.urn, fact.facet): fact for message in batch for fact in self._facts(message)}
        sender.send_all(to_send(self._topics.catalog, fact) for fact in latest.values())
        self._deletes.send(sender)
        self._lead.send(sender)

    def forget(self) -> None:
        self._lead.end()

    def _facts(self, message: Message) -> list[Fact]:
        try:
            head = self._codec.decode(message.value())
            self._deletes.see(head, message)
            if head.entity_type != "dataset" or fold(head.entity) is None:
                return []
        except UnreadableError as error:
            self._note(error, message)
            return []
        aspect = None
        if head.aspect_name in VALUED_ASPECTS and head.aspect is not None:
            try:
                aspect = parse_aspect(head.aspect)
            except UnreadableError as error:  # the dataset still exists
                self._note(error, message)
        facets = event_facets(head.change_type, head.aspect_name, aspect)
        return facts(head.entity, facets, "changelog", event_time(message))

    def _note(self, error: UnreadableError, message: Message) -> None:
        self._metrics.changelog_unreadable.labels(error.reason).inc()
        self._throttle.warn(error.reason, "cannot read the event in %s: %s", place(message), error)
