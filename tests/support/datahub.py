"""A model of DataHub's store: it enforces versions, applies patches and tells of each change."""

import json
import threading
import time
from contextlib import closing, contextmanager
from datetime import datetime

from confluent_kafka import Consumer

from streamheal.heal.locations import LOCATIONS
from tests.support import avro
from tests.support.metadata import schema
from tests.support.patches import apply_patch


class DataHubModel:
    """`entities` maps URN and aspect name to (value, systemMetadata). `on_event` takes changelog records."""

    def __init__(self):
        self.entities = {}
        self.refused = []
        self.tells_headers = True
        self.on_event = lambda urn, record, timestamp: None
        self.now = lambda: int(time.time() * 1000)
        self.lock = threading.RLock()
        self._modified = {}

    def aspect(self, urn, name):
        return self.entities.get(urn, {}).get(name, (None,))[0]

    def ingest(self, urn, *columns):
        """What a warehouse connector does."""
        self.write(urn, "datasetProperties", {})
        if columns:
            self.write(urn, "schemaMetadata", schema(*columns))

    def consume(self, record):
        """Takes one record of the proposal topic."""
        proposal = avro.unframe(record)
        aspect = proposal["aspect"] and json.loads(proposal["aspect"]["value"])
        return self.write(
            proposal["entityUrn"],
            proposal["aspectName"],
            aspect,
            proposal["changeType"],
            proposal["systemMetadata"],
            proposal["headers"],
        )

    def write(self, urn, name, aspect, change_type="UPSERT", system_metadata=None, headers=None):
        """False if a condition fails."""
        with self.lock:
            if change_type == "DELETE":
                return self.delete(urn, name)
            old, before = self.entities.get(urn, {}).get(name, (None, {"version": "-1"}))
            if not self._may_write(urn, name, before["version"], change_type, headers or {}):
                self.refused.append((urn, name))
                return False
            aspect = apply_patch(name, old, aspect) if change_type == "PATCH" else aspect
            same = aspect == old
            version = before["version"] if same else str(max(0, int(before["version"])) + 1)
            given = {key: value for key, value in (system_metadata or {}).items() if value}
            metadata = {
                "runId": "no-run-id-provided",
                "lastObserved": self.now(),
                **given,
                "version": version,
            }
            created = urn not in self.entities
            self.entities.setdefault(urn, {})[name] = aspect, metadata
            if not same:  # neither condition can tell of a write that changes nothing
                self._modified[urn, name] = self.now()
            if not same or name in LOCATIONS:
                self._tell(urn, name, aspect, "RESTATE" if same else "UPSERT", metadata, headers)
            if created:
                self._create(urn)
            return True

    def delete(self, urn, name=None):
        """A hard delete of one aspect, or of the entity."""
        with self.lock:
            key = f"{urn.split(':')[2]}Key"
            whole = name in (None, key)
            if (
                self.entities.pop(urn, None) if whole else self.entities.get(urn, {}).pop(name, None)
            ) is not None:
                self._tell(urn, key if whole else name, None, "DELETE", None, None)
            return True

    def _may_write(self, urn, name, version, change_type, headers):
        if (change_type == "CREATE" and version != "-1") or (
            change_type == "CREATE_ENTITY" and urn in self.entities
        ):
            return False
        since = headers.get("If-Unmodified-Since")
        if since and self._modified.get((urn, name), 0) > round(
            datetime.fromisoformat(since).timestamp() * 1000
        ):
            return False
        return headers.get("If-Version-Match", version) == version

    def _create(self, urn):
        if not urn.startswith("urn:li:dataset:"):
            return
        platform, name, origin = urn.removeprefix("urn:li:dataset:(")[:-1].split(",")
        self.write(urn, "datasetKey", {"platform": platform, "name": name, "origin": origin})
        if name != name.lower():
            self.write(
                urn, "aliases", {"lowercasedUrn": f"urn:li:dataset:({platform},{name.lower()},{origin})"}
            )

    def _tell(self, urn, name, aspect, change_type, metadata, headers):
        headers = headers if self.tells_headers else None
        record = avro.record(
            urn, name, aspect, change_type, schema_id=avro.CHANGELOG, systemMetadata=metadata, headers=headers
        )
        self.on_event(urn, record, self.now())


@contextmanager
def on_kafka(model, world, role="output"):
    """Has the model consume a topic of proposals, and write the changelog."""
    model.on_event = lambda urn, record, timestamp: world.send(record, urn, "changelog", timestamp=timestamp)
    if not world.partitions(role):
        world.create(role, 2)
    stop = threading.Event()

    def consume():
        config = {**world.client, "group.id": f"{world.group}-mce", "auto.offset.reset": "earliest"}
        with closing(Consumer({**config, "fetch.wait.max.ms": 20})) as consumer:
            consumer.subscribe([world.topics[role]])
            while not stop.is_set():
                if (message := consumer.poll(0.05)) is not None and not message.error():
                    model.consume(message.value())

    thread = threading.Thread(target=consume, daemon=True)
    thread.start()
    try:
        yield model
    finally:
        stop.set()
        thread.join()
