"""The one module of the stories that knows the product. It runs streamheal's own loops a batch at a time.

It replaces what lies around them: Kafka's clients, the clock, the HTTP connection, and the threads.
"""

import json
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from types import SimpleNamespace
from unittest.mock import patch

from streamheal.catalog import Table
from streamheal.catalog.records import CatalogRecord
from streamheal.formats import Decoder
from streamheal.gms.client import Gms
from streamheal.heal import healer
from streamheal.kafka.loop import Start
from streamheal.ledger.audit import Audit
from streamheal.ledger.journal import Journal
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.selection import Selection
from streamheal.lineage.locations import locations_in_scope
from streamheal.metrics import Metrics
from streamheal.relay import forwarder, relay
from streamheal.repair import rest, retiring_loop, step, topics
from streamheal.repair.pacing import RateLimiter
from streamheal.repair.reading import AspectReader
from streamheal.repair.repairer import Repairer
from streamheal.repair.scan import Scan
from streamheal.repair.session import RepairSession
from streamheal.repair.writer import topic_writer
from streamheal.runtime.replica import Replica
from streamheal.settings import Settings
from streamheal.sync.materializer import Materializer
from streamheal.undo.choosing import add_latent_rewrites, choose
from streamheal.undo.undo import clean_up, undo
from tests.support.codec import CODEC

_METRICS = Metrics()
_CATALOG, _AUDIT = Decoder(CatalogRecord, "catalog"), Decoder(Audit, "audit")


class _CrashError(BaseException):
    """Ends a replica in the middle of a batch."""


class _Message:
    """As confluent-kafka's."""

    def __init__(self, value, partition, offset, time=0):
        self.value, self.partition, self.offset = lambda: value, lambda: partition, lambda: offset
        self.topic, self.timestamp = lambda: "input", lambda: (1, time)

    def key(self):
        return b"key"

    def headers(self):
        return None


def _nothing(*_, **__):
    pass


@cache
def _settings(given):
    # No request leaves the process: `Streamheal.attached` hands each to the site.
    addresses = {"datahub": {"server": "http://gms.invalid"}, "catalog": {"assume_complete": True}}
    settings = json.loads(given) | addresses
    settings["repair"] |= {"writes_per_second": 10_000}
    return Settings.model_validate(settings)


def _locations_in_scope(settings, cached={}):  # noqa: B006
    """Each story makes dozens of healers."""
    key = settings.stubs, settings.merges_stubs, settings.downstream
    return cached.get(key) or cached.setdefault(key, locations_in_scope(settings))


class _Topics:
    """streamheal's own topics, and its `Sender`. Whatever is sent is kept at once."""

    drain = keep = waiting = close = staticmethod(_nothing)

    def __init__(self, names):
        self._names = names
        self.catalog, self.ledger, self.audit = [], [], []
        self.forward = _nothing

    def send_all(self, sends):
        for each in sends:
            if each.topic == self._names.ledger:
                self.ledger.append((each.key, each.value))
            elif each.topic == self._names.catalog:
                self.catalog.append(_CATALOG(each.value))
            else:
                assert each.topic == self._names.audit, f"a write of streamheal's own to {each.topic}"
                self.audit.append(_AUDIT(each.value))

    def send_keyed(self, topic, values, keys):
        self.forward(values)


class _Follower:
    def __init__(self, records, apply):
        self._records, self._apply, self._offset = records, apply, 0

    def catch_up(self, health=None):
        """False if there was nothing new."""
        new, self._offset = self._records[self._offset :], len(self._records)
        if new:
            self._apply(new)
        return bool(new)


class Streamheal:
    """Each step gives whether it had anything to do."""

    def __init__(self, site):
        self._site = site
        self._topics = _Topics(Settings.model_fields["topics"].get_default(call_default_factory=True))
        self._partitions = range(len(site.changelog))
        self._offsets = {group: [0 for _ in self._partitions] for group in ("relay", "catalog", "repair")}
        self._crash = None
        self.replicas = []
        self.ledger_reads = 0

    @contextmanager
    def attached(self):
        site = self._site

        def request(gms, method, path, body=None):
            status, answer = site.call_gms(method, path, body)
            content = json.dumps(answer).encode()
            return SimpleNamespace(status_code=status, ok=status < 400, content=content, headers={})

        def write_in_turn(writer, task, indexes):
            site.before_own_write()
            self._crash_if("before")
            for index in indexes:
                task(writer._clients[0], index)
            self._crash_if("after")

        def counted_read(ledger, kind, name, read=Ledger.raw):
            self.ledger_reads += 1
            return read(ledger, kind, name)

        with ExitStack() as stack:
            stack.enter_context(patch("time.time", site.clock))
            stack.enter_context(patch("time.monotonic", lambda: site.now))
            for owner, name, replacement in [
                (Gms, "_request", request),
                (Ledger, "raw", counted_read),
                (healer, "locations_in_scope", _locations_in_scope),
                (rest, "CONNECTIONS", 1),
                (rest.RestWriter, "_run", write_in_turn),
                (relay, "Journal", partial(Journal, clock=site.clock)),
                (step, "Repairer", partial(Repairer, clock=site.clock)),
                (step, "AspectReader", partial(AspectReader, clock=site.clock)),
                (retiring_loop, "AspectReader", partial(AspectReader, clock=site.clock)),
                (retiring_loop, "Sender", lambda *_, **__: self._topics),
                (topics, "ensure_topic", _nothing),
                (forwarder, "size_limit", lambda *_: 5_000_000),
            ]:
                stack.enter_context(patch.object(owner, name, replacement))
            yield

    def start(self, settings, replicas):
        self._runtime = SimpleNamespace(
            settings=_settings(json.dumps(settings)),
            clients=SimpleNamespace(partitions=lambda topic: self._partitions),
            health=SimpleNamespace(sleep=_nothing),
            codec=CODEC,
            metrics=_METRICS,
        )
        self.replicas = [None] * replicas
        for number in range(replicas):
            self.restart(number)

    def restart(self, number):
        """On an empty state folder, as `serve` starts the parts."""
        runtime, replica = self._runtime, self._caught_up_replica()
        settings, owned = runtime.settings, self._partitions[number :: len(self.replicas)]
        running = SimpleNamespace(replica=replica, partitions=owned, repair=None, retiring_healer=None)
        running.relay = relay.Relay(
            runtime, replica, forwarder.Forwarder(settings, runtime.clients, _METRICS)
        )
        if replica.repairs:
            running.repair = step.RepairStep(runtime, replica, self._topics)
            offsets, ends = self._offsets["repair"], list(map(len, self._site.changelog))
            running.repair.start(
                [Start(each, offsets[each], ends[each], "resumed") for each in owned], self._topics
            )
        if settings.heal.stubs == "retire" or replica.ledger.has_merges:
            running.retiring_healer = replica.healer(in_flight=False)
        self.replicas[number] = running

    def follow(self, number):
        replica = self.replicas[number].replica
        return any([replica.follower.catch_up(), replica.ledger_follower.catch_up()])

    def materialize(self, count):
        batch = self._events("catalog", self._partitions, count)
        if batch:
            idle = SimpleNamespace(see=_nothing, send=_nothing)  # for expiry, and the lead among replicas
            materializer = Materializer(
                self._runtime.settings.topics, None, CODEC, None, _METRICS, idle, idle
            )
            materializer.process(batch, self._topics)
            self._commit("catalog", batch)
        return bool(batch)

    def relay(self, number, count, crash=None):
        running, site, offsets = self.replicas[number], self._site, self._offsets["relay"]
        taken = [
            (_Message(site.input[partition][offset][0], partition, offset), site.input[partition][offset][1])
            for partition in running.partitions
            for offset in range(offsets[partition], len(site.input[partition]))[:count]
        ]

        def forward(values):
            self._crash_if("before")
            site.output.extend(zip(values, [original for _, original in taken], strict=True))
            self._crash_if("after")

        if taken:
            self._topics.forward = forward
            self._run_batch(number, "relay", [message for message, _ in taken], crash)
        return bool(taken)

    def repair(self, number, count, crash=None):
        running = self.replicas[number]
        if running.repair is None:
            return False
        batch, records = self._events("repair", running.partitions, count), len(self._topics.ledger)
        self._run_batch(number, "repair", batch, crash)
        return bool(batch) or len(self._topics.ledger) > records

    def retire(self, crash=None):
        """The look at merged stubs, which the first replica takes at intervals."""
        running, runtime = self.replicas[0], self._runtime
        if running.retiring_healer:
            retires = runtime.settings.heal.stubs == "retire"
            with self._crashing(0, crash):
                retiring_loop._look(runtime, running.replica, running.retiring_healer, set(), retires=retires)

    def scan(self):
        list(Scan(self._session("scan"), self._command_healer))

    def undo_all(self):
        """After the audit has expired, so that the ledger has to know everything."""
        session = self._session("undo")
        chosen = choose(Selection(), session.ledger, [])
        add_latent_rewrites(
            chosen, Selection(), session.ledger, partial(self._command_healer, session.ledger)
        )
        stamps = self._runtime.settings.heal.stamp_match_type
        list(undo(session, chosen, stamps=stamps))
        list(clean_up(session, stamps=stamps))

    def follows_changelog(self):
        """Whether repair runs."""
        return all(each.repair for each in self.replicas)

    def ledger_bytes(self):
        """All that was sent to the ledger topic, before any compaction."""
        return sum(len(key) + len(value or b"") for key, value in self._topics.ledger)

    def _caught_up_replica(self):
        self.materialize(1_000_000)
        table, ledger = Table(assume_complete=True, clock=self._site.clock), Ledger()
        followers = _Follower(self._topics.catalog, table.apply), _Follower(self._topics.ledger, ledger.apply)
        replica = Replica(self._runtime, table, followers[0], ledger, followers[1])
        replica.catch_up()
        replica.repairs = self._runtime.settings.runs_repair or ledger.has_merges
        return replica

    def _command_healer(self, ledger):
        replica = self._caught_up_replica()
        replica.ledger = ledger
        return replica.healer(in_flight=False)

    def _let_repair_catch_up(self):
        for number, running in enumerate(self.replicas):
            if running.repair and self._events("repair", running.partitions, 1):
                self.repair(number, 1_000_000)

    def _session(self, command):
        runtime, site, ledger = self._runtime, self._site, Ledger()
        follower = _Follower(self._topics.ledger, ledger.apply)
        follower.catch_up()
        reader = AspectReader(
            ledger, Gms(runtime.settings.datahub), follower.catch_up, site.partition, site.clock
        )
        reader.wait_for_service = self._let_repair_catch_up
        writer = topic_writer(
            runtime.settings, runtime.clients, lambda: CODEC, self._topics, command, shadow=False
        )
        return RepairSession(reader, writer, RateLimiter(10_000), _nothing)

    def _events(self, group, partitions, count):
        changelog, offsets = self._site.changelog, self._offsets[group]
        return [
            _Message(changelog[partition][offset][0], partition, offset, changelog[partition][offset][1])
            for partition in partitions
            for offset in range(offsets[partition], len(changelog[partition]))[:count]
        ]

    def _run_batch(self, number, group, batch, crash):
        loop_step = getattr(self.replicas[number], group)
        with self._crashing(number, crash):
            loop_step.process(batch, self._topics)
            loop_step.delivered()
            self._commit(group, batch)

    def _commit(self, group, batch):
        for message in batch:
            self._offsets[group][message.partition()] = message.offset() + 1

    @contextmanager
    def _crashing(self, number, crash):
        self._crash = crash
        try:
            yield
        except _CrashError:
            self.restart(number)
        finally:
            self._crash = None

    def _crash_if(self, moment):
        if self._crash == moment:
            raise _CrashError
