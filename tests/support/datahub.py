"""A model of DataHub's store: it validates, patches and announces each write.

It is written from DataHub's Java source, and `tests/contract` holds it to a live GMS.
"""

import json
import threading
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from confluent_kafka import Consumer

from tests.support import avro, refusals
from tests.support.aspect_schema import (
    KEYS,
    InvalidError,
    check_aspect,
    check_entity,
    has_lineage,
    relationships,
    schema,
    urn_parts,
)
from tests.support.patches import apply_patch, is_generic, json_patch
from tests.support.side_effects import default_aspects, edited_in_ui, siblings_to_pair

_ACTOR = "urn:li:corpuser:__datahub_system"
_NO_RUN = "no-run-id-provided"
_IF_MISSING = {"If-None-Match": "*"}
_ROW_HEADER = {"X-DataHub-Database-Aspect-Version": "0"}


class ConditionError(Exception):
    """A write's condition does not hold. The text is GMS's."""


@dataclass
class Proposal:
    """One write, with its aspect or patch as parsed JSON."""

    urn: str
    name: str
    aspect: object
    change_type: str = "UPSERT"
    system_metadata: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
    entity_type: str | None = None

    @classmethod
    def of(cls, fields, encoding=None):
        """From a decoded record, or with `encoding` from Rest.li's JSON, which holds bytes as text."""
        value = fields.get("aspect") and fields["aspect"]["value"]
        return cls(
            fields["entityUrn"],
            fields.get("aspectName"),
            value and json.loads(value.encode(encoding) if encoding else value),
            fields["changeType"],
            fields.get("systemMetadata") or {},
            fields.get("headers") or {},
            fields["entityType"],
        )


class DataHubModel:
    """`entities` maps URN and aspect name to (value, systemMetadata). `on_event` takes changelog records.

    `refused` lists the writes whose condition failed, and `invalid` says what was wrong with the others that
    did not land. `failed` is the failed-proposal topic, as (proposal, reason). With `java`, a DataHubJava,
    patching and validation are done by the libraries of GMS.

    A refusal that the test's own code would not notice fails the test: see `tests/support/refusals.py`.
    """

    def __init__(self, java=None):
        self.entities = {}
        self.refused, self.invalid, self.failed = [], [], []
        self.tells_headers = True
        self.has_match_type = self.has_aliases = True
        self.pairs_siblings = True
        """The hook that pairs a dbt node with its table. In GMS it runs a moment after the write."""
        self.batch_consumer = False
        """MCP_CONSUMER_BATCH_ENABLED."""
        self.on_event = lambda urn, record, timestamp: None
        self.now = lambda: int(time.time() * 1000)
        self.lock = threading.RLock()
        self._json_patch = java.json_patch if java else json_patch
        self._check_aspect = java.check_aspect if java else check_aspect
        self._modified = {}
        self._earlier_versions = defaultdict(list)
        self._last_written_by_streamheal = set()
        self._dropped_edges = set()

    def aspect(self, urn, name):
        return self.entities.get(urn, {}).get(name, (None,))[0]

    def ingest(self, urn, *columns):
        """What a warehouse connector does."""
        self.write(urn, "datasetProperties", {})
        if columns:
            self.write(urn, "schemaMetadata", schema(*columns))

    def write(self, urn, name, aspect, change_type="UPSERT", system_metadata=None, headers=None):
        """One synchronous write. False if a condition fails. Raises InvalidError."""
        try:
            self.request([Proposal(urn, name, aspect, change_type, system_metadata or {}, headers or {})])
        except ConditionError:
            return False
        return True

    def request(self, proposals):
        """One transaction of the API: all of it is written, or an error is raised."""
        with self.lock:
            changes = self._changes(proposals)
            for proposal, _, _ in changes:
                self._check_conditions(proposal)
            self._save_all(changes)

    def consume(self, *records):
        """Takes one poll of the proposal topic. False if any of it went to the failed-proposal topic."""
        return self.poll([Proposal.of(avro.unframe(record)) for record in records])

    def poll(self, proposals):
        """The batch consumer checks conditions against the database, and saves an aspect's last write."""
        with self.lock:
            failures = len(self.refused) + len(self.invalid)
            for batch in [proposals] if self.batch_consumer else [[each] for each in proposals]:
                try:
                    changes = self._changes(batch)
                except InvalidError as error:
                    self.failed += [(each, str(error)) for each in batch]
                    refusals.note(error.proposal, error)
                    continue
                self._save_all([change for change in changes if self._meets_conditions(change[0])])
            return failures == len(self.refused) + len(self.invalid)

    def delete(self, urn, name=None):
        """A hard delete of one aspect, or of the entity. The graph loses the edges that lead to it too."""
        with self.lock:
            key = KEYS[urn_parts(urn)[0]].ASPECT_NAME
            name = name or key
            before = self.entities.get(urn, {}).get(name)
            if before is None:
                return True
            for each in list(self.entities[urn]) if name == key else [name]:
                del self.entities[urn][each]
                self._earlier_versions.pop((urn, each), None)
            if name == key:
                del self.entities[urn]
                self._dropped_edges |= self.edges_to(urn)
            self._tell(urn, name, None, "DELETE", None, None, self.now(), before)
            return True

    def edges_to(self, *destinations):
        """The graph index's (source, relationship type, destination) triples that lead to these URNs."""
        with self.lock:
            stated = {
                (urn, kind, destination)
                for urn, aspects in self.entities.items()
                for name, (aspect, _) in aspects.items()
                if any(json.dumps(each) in json.dumps(aspect) for each in destinations)
                for kind, destination in relationships(name, aspect)
                if destination in destinations
            }
            return stated - self._dropped_edges

    def edit_lineage(self, urn, add=(), remove=()):
        """What the UI's lineage editor does to a dataset: a whole write, with no run id or pipeline."""
        with self.lock:
            edited = edited_in_ui(self.aspect(urn, "upstreamLineage"), add, remove, self.now())
            metadata = {"properties": {"eventSource": "GRAPHQL"}}
            self.write(urn, "upstreamLineage", edited, system_metadata=metadata)

    def restore_indices(self, urn):
        """Announces each stored aspect of the entity as RESTATE, which puts its edges back in the graph."""
        with self.lock:
            self._dropped_edges = {edge for edge in self._dropped_edges if edge[0] != urn}
            for name, (aspect, metadata) in sorted(self.entities.get(urn, {}).items()):
                properties = metadata["properties"] | {"forceIndexing": "true"}
                told = metadata | {"properties": properties}
                self._tell(urn, name, aspect, "RESTATE", told, None, self.now())

    def roll_back(self, run_id):
        """`datahub ingest rollback --nuke`: what the run wrote last goes back to an earlier version."""
        with self.lock:
            for urn, aspects in list(self.entities.items()):
                written = [name for name, (_, metadata) in aspects.items() if metadata.get("runId") == run_id]
                if KEYS[urn_parts(urn)[0]].ASPECT_NAME in written:
                    self.delete(urn)
                    continue
                for name in written:
                    self._roll_back_aspect(urn, name, run_id)

    def earlier_version(self, urn, name, version):
        """The aspect and its systemMetadata in a version that a later one has replaced, or None."""
        earlier = self._earlier_versions.get((urn, name), ())
        return next((each for each in earlier if each[1].get("version", "1") == str(version)), None)

    def _roll_back_aspect(self, urn, name, run_id):
        earlier = self._earlier_versions[urn, name]
        while earlier and earlier[-1][1].get("runId") == run_id:
            earlier.pop()
        if not earlier:
            self.delete(urn, name)
            return
        before = self.entities[urn][name]
        aspect, metadata = self.entities[urn][name] = earlier.pop()
        self._tell(urn, name, aspect, "UPSERT", metadata, None, self.now(), before)

    def _changes(self, proposals):
        """For each aspect: its last proposal, the value that this leaves, and how many changed it."""
        changes = {}
        for proposal in proposals:
            about = proposal.urn, proposal.name
            _, before, count = changes.get(about) or (None, self.aspect(*about), 0)
            if proposal.headers.get("If-None-Match") == "*" and self._exists_already(proposal):
                self.refused.append(about)  # dropped, and no error
                continue
            try:
                after = self._value(proposal, before)
            except InvalidError as error:
                self.invalid.append(f"{proposal.name} of {proposal.urn}: {error}")
                error.proposal = proposal
                raise
            changes[about] = proposal, after, count + (after != before)
        return list(changes.values())

    def _value(self, proposal, before):
        if proposal.change_type == "DELETE":
            return None
        check_entity(proposal.urn, proposal.name, proposal.entity_type)
        aspect = proposal.aspect
        if proposal.change_type == "PATCH":
            aspect = apply_patch(proposal.name, before, aspect, self._json_patch)
        self._check_aspect(proposal.name, aspect)
        if not self.has_match_type and '"matchType":' in json.dumps(aspect):
            raise InvalidError("matchType: unrecognized field found but not allowed")
        return aspect

    def _meets_conditions(self, proposal):
        try:
            self._check_conditions(proposal)
        except ConditionError as error:
            self.failed.append((proposal, str(error)))
            return False
        return True

    def _check_conditions(self, proposal):
        urn, name = about = proposal.urn, proposal.name
        stored = self.entities.get(urn, {}).get(name)
        version, modified = (
            (stored[1].get("version", "1"), self._modified.get(about, 0)) if stored else ("-1", 0)
        )
        headers = {key.lower(): value for key, value in proposal.headers.items()}
        since = headers.get("if-unmodified-since")
        since = since and round(datetime.fromisoformat(since).timestamp() * 1000)
        if (expected := headers.get("if-version-match", version)) != version:
            reason = f"Expected version {expected}, actual version {version}"
        elif since is not None and modified > since:
            reason = f"Item last modified {modified} > {since} (epoch ms)"
        elif self._exists_already(proposal):
            reason = f"Cannot perform {proposal.change_type} if it already exists."
        else:
            return
        self.refused.append(about)
        if about in self._last_written_by_streamheal and "x-streamheal" not in headers:
            refusals.note(proposal, reason)
        raise ConditionError(reason)

    def _exists_already(self, proposal):
        aspects = self.entities.get(proposal.urn, {})
        return {"CREATE": proposal.name in aspects, "CREATE_ENTITY": aspects}.get(proposal.change_type)

    def _save_all(self, changes):
        """Saves one transaction. Default aspects follow for a new entity, and then the hook's writes."""
        new = {}
        for proposal, _, _ in changes:
            if proposal.urn not in self.entities and proposal.change_type != "DELETE":
                new.setdefault(proposal.urn, proposal)
        for change in changes:
            self._save(*change)
        for urn, first in new.items():
            for name, aspect in default_aspects(urn, self.has_aliases).items():
                if name not in self.entities[urn]:
                    default = Proposal(urn, name, aspect, "UPSERT", first.system_metadata, _IF_MISSING)
                    self._save(default, aspect, 1)
        for proposal, _, _ in changes if self.pairs_siblings else ():
            for urn, siblings in siblings_to_pair(proposal.urn, proposal.name, self.aspect).items():
                self.write(urn, "siblings", siblings)

    def _save(self, proposal, aspect, count):
        urn, name, now = proposal.urn, proposal.name, self.now()
        if proposal.change_type == "DELETE":
            self.delete(urn, name)
            return
        bare = proposal.change_type == "PATCH" and is_generic(proposal.aspect)
        given = {} if bare else {key: value for key, value in proposal.system_metadata.items() if value}
        previous = self.entities.get(urn, {}).get(name)
        old, before = previous or (None, None)
        same = aspect == old
        version = int(before.get("version", 1)) if before else 0
        told = {"lastObserved": now, **given, "version": str(version + count)}
        kept = told
        if before:  # the rest, pipelineName too, stays that of the aspect's first writer
            kept = before | {key: told[key] for key in ("lastObserved", "version")}
            kept |= {"runId": told.get("runId", _NO_RUN), "lastRunId": before.get("runId")}
            kept = {key: value for key, value in kept.items() if value is not None}
        own = {"telemetryTraceId": f"{now:032x}", **({"isNoOp": str(same).lower()} if before else {})}
        self.entities.setdefault(urn, {})[name] = (
            aspect,
            kept | {"properties": kept.get("properties", {}) | own},
        )
        if count:  # neither condition can tell of a write that changes nothing
            self._note_change(proposal, previous, now)
        no_op = same or given.get("properties", {}).get("isNoOp") == "true"
        if not no_op or has_lineage(name):
            headers = _ROW_HEADER if bare else proposal.headers | _ROW_HEADER
            self._tell(urn, name, aspect, "UPSERT", told, headers, now, previous)

    def _note_change(self, proposal, previous, now):
        urn, name = about = proposal.urn, proposal.name
        self._modified[about] = now
        if previous:
            self._earlier_versions[about].append(previous)
        if "X-Streamheal" in proposal.headers:
            self._last_written_by_streamheal.add(about)
        else:
            self._last_written_by_streamheal.discard(about)
        if self._dropped_edges:  # the graph is given only the edges that the write adds
            stated_before = relationships(name, previous[0]) if previous else set()
            added = relationships(name, self.aspect(urn, name)) - stated_before
            self._dropped_edges -= {(urn, *edge) for edge in added}

    def _tell(self, urn, name, aspect, change_type, metadata, headers, created, previous=None):
        old, before = previous or (None, None)
        record = avro.record(
            urn,
            name,
            aspect,
            change_type,
            schema_id=avro.CHANGELOG,
            systemMetadata=metadata and {"runId": None, "lastRunId": None, **metadata},
            previousAspectValue=previous and avro.generic_aspect(old),
            previousSystemMetadata=before and {"runId": None, "lastRunId": None, **before},
            headers=headers if self.tells_headers and headers else None,
            created={"time": created, "actor": _ACTOR},
        )
        self.on_event(urn, record, self.now())


@contextmanager
def on_kafka(model, world, role="output"):
    """Has the model consume a topic of proposals, and write the changelog. An invalid one fails the test."""
    model.on_event = lambda urn, record, timestamp: world.send(record, urn, "changelog", timestamp=timestamp)
    if not world.partitions(role):
        world.create(role, 2)
    stop = threading.Event()

    def consume():
        config = {**world.client, "group.id": f"{world.group}-mce", "auto.offset.reset": "earliest"}
        with closing(Consumer({**config, "fetch.wait.max.ms": 20})) as consumer:
            consumer.subscribe([world.topics[role]])
            while not stop.is_set():
                model.consume(*(each.value() for each in consumer.consume(500, 0.05) if not each.error()))

    thread = threading.Thread(target=consume, daemon=True)
    thread.start()
    try:
        yield model
    finally:
        stop.set()
        thread.join()
    assert not model.invalid
