"""streamheal installed beside a live DataHub, where it can see and change only one test's entities.

Repair would otherwise heal the lineage of whoever else uses that DataHub. So it reads a copy of the
changelog that has only the test's records, byte for byte, and it calls GMS through a proxy.
"""

import time
from types import SimpleNamespace
from urllib.parse import quote, urlencode

import yaml

from tests.live import topics
from tests.live.api import GmsApi
from tests.live.datahub import LONG_PATIENCE
from tests.support import refusals
from tests.support.brokers import Broker
from tests.support.server import StandIn
from tests.support.world import PATIENCE, World, eventually, merged


class OwnNamesProxy(StandIn):
    """Passes each call on to GMS, but limits a scroll to the test's entities, and lets no write reach others.

    `faults` lists those writes, and each write that GMS refused as invalid.
    """

    def __init__(self, datahub):
        super().__init__()
        self._datahub, self._names = datahub, datahub.names
        self.faults, self.last_write = [], 0

    def answer(self, call):
        written = []
        if call.path == "/aspects":
            proposals = call.body.get("proposals") or [call.body["proposal"]]
            written = [each["entityUrn"] for each in proposals if not refusals.is_probe(each["entityUrn"])]
            self.last_write = time.monotonic()
        if foreign := [urn for urn in written if not self._names.owns(urn)]:
            self.faults.append(f"a write to {foreign}, which is not the test's own")
            return 403, {"message": self.faults[-1]}
        if call.path == "/openapi/v3/entity/scroll":
            self._limit_to_own_entities(call.body)
        token = call.headers.get("Authorization", "").removeprefix("Bearer ")
        path = f"{quote(call.path)}?{urlencode(call.query)}"
        response = GmsApi(self._datahub.url, token).call(path, call.body, call.method)
        answer = response.json() if response.content else {}
        if written and response.status_code in (400, 422) and "PRECONDITION" not in response.text:
            self.faults.append(f"{written}: {answer.get('message')}")
        return response.status_code, answer

    def _limit_to_own_entities(self, scroll):
        urns = self._datahub.own_entities() or [self._names.dataset("none:none")]
        for group in scroll.setdefault("filter", {"and": [{"criteria": []}]})["and"]:
            group["criteria"].append({"field": "urn", "values": urns, "condition": "EQUAL"})


class Install:
    """Runs streamheal by its commands and settings alone, in the own-input layout.

    `input` is the topic in front of the relay. Settings are given as they stand in the YAML file.
    """

    def __init__(self, datahub, run_command):
        self._datahub, self._run_command = datahub, run_command
        registry = SimpleNamespace(url=datahub.registry_url, topics={})
        self._world = World(Broker(datahub.client["bootstrap.servers"]), registry, datahub.folder)
        self._proxy = OwnNamesProxy(datahub)
        self.input, self.faults = self._world.topics["input"], self._proxy.faults
        self.settings, self.service = {}, None
        datahub.changelog.on_record = self._copy

    def addresses(self):
        """The settings that point streamheal at this DataHub."""
        return self._world.raw_settings(
            kafka={"client": {"session.timeout.ms": 6000}},  # the least that a broker allows by default
            datahub={"server": self._proxy.url},
            topics={"output": topics.PROPOSALS},
            http={"registry_passthrough": True},
        )

    def start(self, **settings):
        """Starts the service, in place of any that is running, and waits until it has the whole catalog."""
        self.stop()
        self.settings = settings
        self.service = self._world.start(**merged(settings, self.addresses())).ready()
        eventually(lambda: self.service.metric("table_complete") or time.sleep(0.2), LONG_PATIENCE)
        return self.service

    def stop(self):
        if self.service:
            assert self.service.stop() == 0, self.service.log[-3000:]
            self.service = None

    def command(self, *arguments, exit_code=0):
        """Runs a command with `settings`, and gives click's result."""
        path = self._datahub.folder / "command.yaml"
        path.write_text(yaml.safe_dump(merged(self.settings, self.addresses())))
        result = self._run_command(*arguments, "--config", path)
        assert result.exit_code == exit_code, result.output
        return result

    def send(self, *write, **options):
        """As `LiveDataHub.send`, but through the relay."""
        self._datahub.send(*write, topic=self.input, **options)

    def ingest(self, items):
        """As `LiveDataHub.ingest`, but by the Kafka sink, the relay and its registry pass-through."""
        connection = {
            "bootstrap": self._datahub.client["bootstrap.servers"],
            "schema_registry_url": self.service.url + topics.REGISTRY,
        }
        routes = {"MetadataChangeProposal": self.input}
        config = {"connection": connection, "topic_routes": routes}
        self._datahub.ingest(items, {"type": "datahub-kafka", "config": config})

    def await_relay(self):
        """Waits until GMS has stored or refused all that was sent through the relay."""
        self._datahub.await_group(self._world.group, self.input)
        self._datahub.await_proposals()

    def await_rest(self, seconds=3):
        """Waits until nothing has been written for so long. For a test that something does not happen."""

        def writes():
            return len(self._datahub.events()), self._proxy.last_write

        def is_quiet():
            self._datahub.await_proposals()
            before = writes()
            time.sleep(seconds)
            return writes() == before

        eventually(is_quiet)

    def close(self):
        """Stops the service, and deletes its topics and consumer groups."""
        self._datahub.changelog.on_record = lambda record: None
        self._world.close()
        self._proxy.__exit__()
        self._world.producer.flush(PATIENCE)
        self._world.delete_topics()
        admin, prefix = self._world.admin, self._world.group
        groups = [each.group_id for each in admin.list_consumer_groups().result().valid]
        if own_groups := [name for name in groups if name.startswith(prefix)]:
            for deletion in admin.delete_consumer_groups(own_groups).values():
                deletion.exception()  # a group whose member was killed expires by itself

    def _copy(self, record):
        copy = {"key": record.key(), "timestamp": record.timestamp()[1], "headers": record.headers()}
        self._world.producer.produce(self._world.topics["changelog"], record.value(), **copy)
        self._world.producer.poll(0)
