"""Ends the service when a topic that it uses is deleted, so that a restart makes the topic again.

No client reports that in time: a consumer goes quiet, and a producer waits. A topic that somebody has made
again is no better, since what this replica remembers is of the old one.
"""

import logging
import threading

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

from streamheal.errors import StreamhealError
from streamheal.kafka.clients import Clients
from streamheal.kafka.health import Health
from streamheal.runtime.runtime import Runtime

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1
_ANSWER_SECONDS = 2


class TopicWatch:
    """Remembers the id that each topic had when it was first seen. Any thread may call it."""

    def __init__(self, clients: Clients, topics: list[str]) -> None:
        self._clients = clients
        self._topics = TopicCollection(topics)
        self._ids: dict[str, str] = {}
        self._admin: AdminClient | None = None
        self._lock = threading.Lock()

    def look(self) -> set[str]:
        """The topics that are gone or replaced. One that the broker says nothing about is neither."""
        with self._lock:
            found = self._describe()
            return {
                topic
                for topic, identity in found.items()
                if (identity or topic in self._ids) and self._ids.setdefault(topic, identity) != identity
            }

    def _describe(self) -> dict[str, str]:
        """Each topic's id, which is empty if the topic does not exist."""
        admin = self._clients.admin_client() if self._admin is None else self._admin
        admin.poll(0)  # hands over its log lines
        found = {}
        for topic, answer in admin.describe_topics(self._topics, request_timeout=_ANSWER_SECONDS).items():
            try:
                found[topic] = str(answer.result().topic_id)
            except KafkaException as error:
                if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    found[topic] = ""
        # A client whose broker has died would go on dialling it, thousands of times a second.
        self._admin = admin if found else None
        return found

    def run(self, health: Health) -> None:
        """A topic must be gone twice in a row, since a broker may not yet have heard of a new one."""
        suspects = self.look()
        while True:
            health.sleep(_LOOK_SECONDS)
            gone = self.look()
            if lost := sorted(gone & suspects):
                log.error("stopping, since %s was deleted", ", ".join(lost))
                raise StreamhealError(f"{', '.join(lost)} was deleted while in use; a restart recovers")
            suspects = gone


def watch_topics(runtime: Runtime) -> TopicWatch:
    settings, topics, lineage = runtime.settings, runtime.settings.topics, runtime.settings.openlineage
    used = [topics.changelog, topics.catalog, topics.ledger, topics.dead_letter]
    used += [topics.input] if settings.relay.enabled else []
    used += [topics.output, topics.audit] if settings.relay.enabled or settings.runs_repair else []
    used += [lineage.topic, lineage.runs_topic, topics.output] if lineage.topic else []
    watch = TopicWatch(runtime.clients, sorted({topic for topic in used if topic}))
    runtime.workers.spawn("topics", lambda: watch.run(runtime.health))
    return watch
