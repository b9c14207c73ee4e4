"""One test's share of a live DataHub: its own names, the ways to write them, and the ways to look."""

import json
import os
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote

import pytest
import yaml
from confluent_kafka import Consumer, Producer

from tests.live import topics
from tests.live.api import GmsApi, proposal_fields
from tests.live.names import OwnNames
from tests.support.metadata import schema
from tests.support.world import PATIENCE, eventually

VARIABLES = ("STREAMHEAL_TEST_GMS", "STREAMHEAL_TEST_GMS_TOKEN", "STREAMHEAL_TEST_GMS_KAFKA")
LONG_PATIENCE = 600
_MARKER = "urn:li:tag:streamheal-test-marker-"
_UPSTREAMS = """query upstreams($urn: String!) {
  entity(urn: $urn) { ... on EntityWithRelationships {
    lineage(input: {direction: UPSTREAM, count: 1000, separateSiblings: true}) {
      relationships { entity { urn } }
    }
  } }
}"""
# The `datahub` command, less its look for a newer release, which calls PyPI and GitHub and has no switch.
_DATAHUB_COMMAND = """
from datahub.upgrade import upgrade
upgrade.check_upgrade_post = lambda *_, **__: None
from datahub.entrypoints import main
main()
"""


def address():
    """GMS's URL, the token and Kafka's address. Skips the test where one is unset."""
    if unset := [name for name in VARIABLES if not os.environ.get(name)]:
        pytest.skip(f"needs a live DataHub: set {', '.join(unset)}; see docs/reference/testing.md")
    return [os.environ[name] for name in VARIABLES]


def run_ingest(recipe, folder, **variables):
    """Runs the real `datahub ingest` on a recipe, from `folder`."""
    path = folder / "recipe.yaml"
    path.write_text(yaml.safe_dump(recipe))
    arguments = ["ingest", "-c", str(path), "--no-default-report", "--no-spinner"]
    env = os.environ | {"DATAHUB_TELEMETRY_ENABLED": "false", "DATAHUB_SKIP_CONFIG": "true"} | variables
    command = [sys.executable, "-c", _DATAHUB_COMMAND, *arguments]
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0, (result.stdout + result.stderr)[-5000:]


def once_indexed(check):
    """As `eventually`, for GMS's indices: they can lag by minutes, and asking often slows them further."""
    return eventually(lambda: check() or time.sleep(0.5), LONG_PATIENCE)


def _is_marker(record):
    return record.key().decode().startswith(_MARKER)


def lineage_edges(relationships):
    """The edges between datasets, jobs and charts as (from, to), from (source, type, destination) triples."""
    edges = set()
    for source, kind, destination in relationships:
        if not {source.split(":")[2], destination.split(":")[2]} <= {"dataset", "dataJob", "chart"}:
            continue
        if kind in ("DownstreamOf", "Consumes"):
            edges.add((destination, source))
        elif kind == "Produces":
            edges.add((source, destination))
    return edges


class LiveDataHub(GmsApi):
    """Take every URN from `names`: nothing else is followed, shown to streamheal, or cleaned up.

    The methods of GmsApi write by synchronous REST. `send` writes by Kafka, and `ingest` as a connector does.
    """

    def __init__(self, url, token, bootstrap, folder):
        super().__init__(url, token)
        self.names, self.folder = OwnNames(), folder
        self.client = {"bootstrap.servers": bootstrap, "log_level": 0}
        self.registry_url = self.url + topics.REGISTRY
        self.codec = topics.RegistryCodec(self)
        self.changelog = topics.Tail(self.client, topics.CHANGELOG, self.names.owns)
        self._failed = topics.Tail(self.client, topics.FAILED_PROPOSALS, self.names.owns)
        self._producer = Producer(self.client | {"message.max.bytes": 5 << 20, "linger.ms": 1000})

    def describe(self, urn, *columns):
        """Makes a dataset real, as its own connector would."""
        self.write(urn, "datasetProperties", {})
        if columns:
            self.write(urn, "schemaMetadata", schema(*columns))

    def send(self, urn, name, aspect, change_type="UPSERT", *, headers=None, topic=None, **system_metadata):
        """Writes by Kafka, to GMS's own topic unless another is named."""
        self.send_together([proposal_fields(urn, name, aspect, change_type, headers, system_metadata)], topic)

    def send_together(self, proposals, topic=None):
        """Sends `proposal_fields` in one Kafka batch a partition, so that GMS gets them in one poll."""
        errors = []
        for proposal in proposals:
            value, key = self.codec.encode(proposal), proposal["entityUrn"]
            self._producer.produce(
                topic or topics.PROPOSALS, value, key, on_delivery=lambda error, _: errors.append(error)
            )
        assert self._producer.flush(PATIENCE) == 0
        assert not any(errors)

    def ingest(self, items, sink=None):
        """Runs `datahub ingest` on these items, with their systemMetadata. The default sink is REST."""
        (self.folder / "items.json").write_text(json.dumps(items))
        recipe = {
            "source": {"type": "file", "config": {"path": "items.json"}},
            "sink": sink or {"type": "datahub-rest", "config": {"server": self.url, "token": "${TOKEN}"}},
            "flags": {"set_system_metadata": False},
        }
        run_ingest(recipe, self.folder, TOKEN=self.token)

    def await_group(self, group, topic):
        """Waits until a consumer group has committed all that the topic holds now."""
        with closing(Consumer(self.client | {"group.id": group, "enable.auto.commit": False})) as consumer:
            ends = topics.end_offsets(consumer, topic)
            wanted = [end.offset for end in ends]

            def is_past_the_ends():
                committed = [max(each.offset, 0) for each in consumer.committed(ends, PATIENCE)]
                return all(offset >= end for offset, end in zip(committed, wanted, strict=True))

            once_indexed(is_past_the_ends)

    def await_proposals(self):
        """Waits until GMS has stored or refused all that is on its proposal topic now.

        Its consumer commits only every ten seconds, so this sends a marker down each partition instead. The
        second round gives GMS the time to report what it refused beside the first marker.
        """
        partitions = (
            self._producer.list_topics(topics.PROPOSALS, PATIENCE).topics[topics.PROPOSALS].partitions
        )
        for _ in range(2):
            mark = uuid.uuid4().hex
            for number in partitions:
                urn = f"{_MARKER}{self.names.tag}{number}"
                marker = self.codec.encode(proposal_fields(urn, "tagProperties", {"name": mark}))
                self._producer.produce(topics.PROPOSALS, marker, urn, number)
            assert self._producer.flush(PATIENCE) == 0
            eventually(lambda mark=mark: self._markers_seen(mark) == len(partitions), LONG_PATIENCE)

    def _markers_seen(self, mark):
        records = self.changelog.records + self._failed.records
        return len({each.key() for each in records if _is_marker(each) and mark.encode() in each.value()})

    def events(self, urn=None):
        """The decoded changelog events of one entity, or of all the test's own."""
        records = [each for each in self.changelog.caught_up() if not _is_marker(each)]
        return [self.codec.decode(each.value()) for each in records if urn in (None, each.key().decode())]

    def failed_proposals(self):
        """The test's own records on the failed-proposal topic, as (decoded proposal, error text)."""
        self.await_proposals()
        decoded = [
            self.codec.decode(each.value()) for each in self._failed.caught_up() if not _is_marker(each)
        ]
        return [(each["metadataChangeProposal"], each["error"]) for each in decoded]

    def refused_writes(self):
        """What is on the failed-proposal topic, less the repairs that only lost their condition."""
        return [
            f"{proposal['aspectName']} of {proposal['entityUrn']}: {error[:500]}"
            for proposal, error in self.failed_proposals()
            if not ("X-Streamheal" in (proposal["headers"] or {}) and "PRECONDITION" in error)
        ]

    def upstreams(self, urn):
        """The upstreams that the UI shows, which leaves out missing and deleted entities."""
        lineage = self.graphql(_UPSTREAMS, urn=urn)["entity"]["lineage"]
        return {each["entity"]["urn"] for each in lineage["relationships"]}

    def graph(self):
        """The `lineage_edges` of the test's entities in GMS's graph index, which lags a write by seconds.

        It has the edges to missing and soft-deleted entities too. For a column's edges, use `edges_to`.
        """
        return lineage_edges(self.relationships("sourceFilter", self.own_entities()))

    def own_entities(self):
        """The URN of each entity that the changelog has named with the test's tag."""
        return sorted({each.key().decode() for each in self.changelog.caught_up()})

    def assert_graph(self, expected, seconds=PATIENCE):
        """Ends a test: the graph comes to be just these edges, and GMS refused no producer's write.

        Time that GMS's indexer spends on a backlog does not count against `seconds`.
        """
        assert self.refused_writes() == []
        if self._graph_within(expected, seconds) != expected:
            self.await_group(topics.INDEXER, topics.CHANGELOG)
            graph = self._graph_within(expected, 30)
            assert graph == expected, f"missing: {expected - graph}\nextra: {graph - expected}"
        assert self.refused_writes() == []

    def _graph_within(self, expected, seconds):
        deadline = time.monotonic() + seconds
        while (graph := self.graph()) != expected and time.monotonic() < deadline:
            time.sleep(1)
        return graph

    def close(self):
        """Hard-deletes the test's entities."""
        try:
            self.await_proposals()
            if any("dataPlatform:dbt," in urn for urn in self.own_entities()):
                self.await_group(topics.INDEXER, topics.CHANGELOG)  # its hook may yet write siblings
                self.await_proposals()
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(self._clean_up, self.own_entities()))
        finally:
            self.changelog.close()
            self._failed.close()

    def _clean_up(self, urn):
        """Quicker than `hard_delete`, which also searches each timeseries index. The tests write to none."""
        response = self.call(f"/openapi/v3/entity/{urn.split(':')[2]}/{quote(urn, safe='')}", method="DELETE")
        assert response.ok, f"{urn}: {response.status_code} {response.text[:500]}"
