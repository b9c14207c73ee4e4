"""What all replicas know of recent runs and of jobs' edges: a compacted topic, and each one's copy of it.

Each state of a run is a record with a key of its own, and a reader adds them up. So replicas that write at
once cannot overwrite each other, and compaction loses nothing. So is each edge of a job.
"""

import hashlib
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import islice
from typing import Literal

from confluent_kafka import Message
from msgspec import Struct

from streamheal.catalog.store import Store
from streamheal.formats import Decoder, encode
from streamheal.heal.links import DraftEdge
from streamheal.kafka.compacted import to_send
from streamheal.kafka.follower import Follower, pairs_of
from streamheal.kafka.health import Health
from streamheal.kafka.sender import Sender
from streamheal.kafka.topics import COMPACTED, ensure_topic
from streamheal.openlineage.lineage import RunState
from streamheal.runtime.runtime import Runtime
from streamheal.settings.openlineage import OpenLineageSettings

_LAYOUT = 1
_PREFIX, _EDGE_PREFIX = "run|", "edge|"
_SWEEP_SECONDS = 3600
_SWEEP_RECORDS = 10_000


class RunRecord(Struct, frozen=True, tag_field="kind", tag="run"):
    """One state of one run, as it is stored on the runs topic."""

    v: Literal[1]
    written: int
    run: RunState

    @property
    def key(self) -> str:
        return _prefix(self.run.urn) + _digest(encode(self.run))


class EdgeRecord(Struct, frozen=True, tag_field="kind", tag="edge"):
    """One edge that events gave a job, as the parts of its path. An end that a rule changed is an array."""

    v: Literal[1]
    written: int
    job: str
    edge: DraftEdge
    named: int
    """Under `prune`, the time of the latest event that named a table edge. Otherwise 0."""

    @property
    def key(self) -> str:
        return _prefix(self.job, _EDGE_PREFIX) + _digest(encode(self.edge))


RunsRecord = RunRecord | EdgeRecord


class Runs:
    """Reads runs and edges from the local copy of their topic, writes and expires them. For one thread."""

    def __init__(
        self, follower: Follower, store: Store, health: Health, settings: OpenLineageSettings
    ) -> None:
        self._follower = follower
        self._topic = follower.topic
        self._retention = settings.run_retention_days * 86_400
        self._prunes = settings.prune
        self._health = health
        self._store = store
        self._decode = Decoder[RunsRecord](RunsRecord, self._topic)
        self._sweep_due = 0.0
        self._expired: Iterator[str] = iter(())

    def catch_up(self) -> None:
        self._follower.catch_up(self._health)

    def read(self, urns: Collection[str]) -> dict[str, RunState]:
        """The runs as the topic has them now. An unknown one is left out."""
        self.catch_up()
        states = {
            urn: [each.run for each in self._records(_prefix(urn)) if isinstance(each, RunRecord)]
            for urn in urns
        }
        return {urn: reduce(RunState.plus, found) for urn, found in states.items() if found}

    def write(self, run: RunState, sender: Sender) -> None:
        """Call it before DataHub is told of the run."""
        sender.send(*to_send(self._topic, RunRecord(1, int(time.time() * 1000), run)))

    def edges(self, job: str) -> dict[DraftEdge, int]:
        """As of the last `catch_up`."""
        records = self._records(_prefix(job, _EDGE_PREFIX))
        return {each.edge: each.named for each in records if isinstance(each, EdgeRecord)}

    def write_edges(self, job: str, edges: Mapping[DraftEdge, int], sender: Sender) -> None:
        now = int(time.time() * 1000)
        sender.send_all(to_send(self._topic, EdgeRecord(1, now, job, *each)) for each in edges.items())

    def delete_edges(self, job: str, edges: Iterable[DraftEdge], sender: Sender) -> None:
        for edge in edges:
            sender.send(self._topic, None, EdgeRecord(1, 0, job, edge, 0).key.encode(), 0)

    def sweep(self, sender: Sender) -> None:
        """Deletes some of the records that are past their retention. Call it often."""
        if time.monotonic() >= self._sweep_due:
            self._sweep_due = time.monotonic() + min(_SWEEP_SECONDS, self._retention)
            before = (time.time() - self._retention) * 1000
            records = self._records(_PREFIX if self._prunes else "")  # a job may run once a year
            self._expired = (each.key if each.written < before else "" for each in records)
        for key in filter(None, islice(self._expired, _SWEEP_RECORDS)):
            sender.send(self._topic, None, key.encode(), 0)

    def _records(self, prefix: str) -> Iterator[RunsRecord]:
        return filter(None, map(self._decode, self._store.values(prefix.encode())))


def follow_runs(runtime: Runtime, store: Store) -> Runs:
    """Creates the topic if need be, and starts to follow it."""
    settings = runtime.settings.openlineage
    ensure_topic(runtime.clients, runtime.settings.topics, settings.runs_topic, COMPACTED)
    follower = Follower(runtime.clients, settings.runs_topic, store, _LAYOUT)

    prefixes = _PREFIX.encode(), _EDGE_PREFIX.encode()

    def apply(records: Sequence[Message]) -> None:
        store.write({key: value for key, value in pairs_of(records) if key.startswith(prefixes)})

    runtime.workers.spawn("openlineage-runs", lambda: follower.run(apply, runtime.health))
    return Runs(follower, store, runtime.health, settings)


def _prefix(urn: str, kind: str = _PREFIX) -> str:
    return f"{kind}{_digest(urn.encode())}|"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
