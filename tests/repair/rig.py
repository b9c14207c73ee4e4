"""The real journal and repairer against the model of DataHub, with lists for topics and a clock by hand."""

import json
from collections import deque

from streamheal.catalog import Table
from streamheal.catalog.events import event_facets, facts
from streamheal.heal import Healer
from streamheal.heal.flow import examine
from streamheal.ledger.journal import Journal
from streamheal.ledger.ledger import Ledger
from streamheal.lineage.locations import LOCATIONS
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import references
from streamheal.repair.decisions import Decider
from streamheal.repair.events import read_observations
from streamheal.repair.repairer import Repairer
from streamheal.settings import Settings
from streamheal.wire.conditional import conditional
from tests.support import avro
from tests.support.codec import CODEC
from tests.support.datahub import DataHubModel
from tests.support.datahub import Proposal as Write
from tests.support.metadata import VIEW

LINEAGE = "upstreamLineage"


class Rig:
    """`intended` is a DataHub that gets the same writes in the same order, with no streamheal.

    With `by_rest` a repair lands at once. Otherwise it waits behind the relay's writes in `output`.
    """

    def __init__(self, java=None, **settings):
        self.now = 1_800_000_000.0
        self.gms, self.intended = DataHubModel(java), DataHubModel()
        self.gms.now = lambda: int(self.tick() * 1000)
        self.gms.on_event = lambda urn, record, time: self.changelog.append((record, time))
        self.changelog, self.output, self.ledger_topic = [], deque(), {}
        self.by_rest, self._batch = False, None
        self.materialized = self.repaired = self.runs = 0
        self.sent, self.audited, self.changed_by = [], [], {}
        self.mark = lambda: {"runId": f"run-{self.runs}", "lastObserved": int(self.tick() * 1000)}
        self.table = Table(assume_complete=True, clock=lambda: self.now)
        self.restart(**settings)

    def tick(self, seconds=0.002):
        self.now += seconds
        return self.now

    def restart(self, replay=0, **settings):
        """On an empty state folder, from the compacted ledger, and `replay` events back."""
        self.settings = (
            Settings.model_validate(settings) if settings else getattr(self, "settings", Settings())
        )
        self.ledger = Ledger()
        self.ledger.apply(self.ledger_topic.items())
        confirmed, hopeful = (
            Healer(self.table, self.settings.heal, in_flight=each, merges=self.ledger)
            for each in (False, True)
        )
        confirmed.marks = hopeful.marks = True
        self.healer = hopeful
        self.journal = Journal(
            self.ledger, hopeful, repair=True, shadow=self.settings.shadow, clock=self.tick
        )
        repair = self.settings.repair
        self.decider = Decider(
            self.ledger, confirmed, "all", self.settings.shadow, repair.max_backoff_seconds, hopeful
        )
        self.repairer = Repairer(self.decider, repair.writes_per_second, clock=lambda: self.now)
        self.repairer.own([0])
        self.repaired = max(0, self.repaired - replay)

    def write(self, aspect, entity=VIEW, *, relayed=False, name=LINEAGE):
        """A producer's write: a list is a patch."""
        self.runs += 1
        metadata = self.mark()
        change = "PATCH" if isinstance(aspect, list) else "UPSERT"
        if not relayed:
            self._land(entity, name, aspect, aspect, change, metadata)
            return
        proposal = Proposal(entity, name, aspect, change, metadata)
        outcome = examine(proposal, self.healer, self.journal)
        self._to_ledger(self.journal.note(proposal, outcome.edit))
        healed = outcome.healed.aspect if outcome.healed and not self.settings.shadow else aspect
        self.output.append(lambda: self._land(entity, name, aspect, healed, change, metadata))

    def delete(self, entity):
        self.gms.delete(entity)
        self.intended.delete(entity)

    def consume(self, count=10_000):
        """One poll of DataHub's consumer."""
        self._batch = [] if self.gms.batch_consumer else None
        for _ in range(min(count, len(self.output))):
            self.output.popleft()()
        batch, self._batch = self._batch, None
        if batch:
            self._noting_changes(lambda: self.gms.poll(batch), {(each.urn, each.name) for each in batch})

    def materialize(self, count=10_000):
        for record, time in self.changelog[self.materialized :][:count]:
            head = CODEC.decode(record)
            facets = event_facets(head.change_type, head.aspect_name, json.loads(head.aspect or "null"))
            self.table.apply(facts(head.entity, facets, "changelog", time))
            self.materialized += 1

    def repair(self, count=10_000, *, crash=False):
        """One batch. With `crash`, the ledger gets its records and the output does not."""
        events = list(enumerate(self.changelog))[self.repaired :][:count]
        seen = [
            each
            for offset, (record, time) in events
            for each in read_observations(record, LOCATIONS, CODEC, time=time, partition=0, offset=offset)
        ]
        batch = self.repairer.process(seen)
        self._to_ledger(list(batch.ledger.items()))
        if crash:
            return self.restart()
        self.repaired += len(events)
        for repair in batch.repairs:
            self.audited += repair.changes
            if not self.settings.shadow:
                self._send(repair)
        return batch

    def settle(self, seconds=0):
        """Runs everything until nothing is left to do, and again as `seconds` pass."""
        for pause in [0, seconds / 3, seconds / 3, seconds / 3] if seconds else [0]:
            self.tick(pause)
            for _ in range(100):
                self.consume()
                self.materialize()
                self.repair()
                if not (self.output or self.repairer.has_work()):
                    break
            else:
                raise AssertionError("the writes do not stop")

    def upstreams(self, entity=VIEW):
        return [entry["dataset"] for entry in self.gms.aspect(entity, LINEAGE)["upstreams"]]

    def edges(self, aspect):
        """Without the downstream side, which a patch drops with its last upstream."""
        return aspect and {
            slot for slot in references(LINEAGE, aspect) if not slot[0].endswith("downstreams")
        }

    def _land(self, entity, name, intended, healed, change, metadata):
        self.intended.write(entity, name, intended, change)
        write = Write(entity, name, healed, change, metadata)
        if self._batch is None:
            self._noting_changes(lambda: self.gms.request([write]), [(entity, name)])
        else:
            self._batch.append(write)

    def _noting_changes(self, write, aspects):
        before, offset = {each: self.gms.aspect(*each) for each in aspects}, len(self.changelog)
        write()
        for entity, name in aspects:
            if name == LINEAGE and self.gms.aspect(entity, name) != before[entity, name]:
                self.changed_by[entity] = offset

    def _send(self, repair):
        stored = repair.stored
        metadata = {**stored.system_metadata, "version": stored.version}
        write = Proposal(stored.entity, stored.aspect_name, repair.aspect, "UPSERT", metadata)
        record = CODEC.encode(conditional(write, stored.unmodified_since, "repair"))

        def land():
            newest = self.changed_by.get(stored.entity)
            if self._batch is not None:
                self._batch.append(Write.of(avro.unframe(record)))
            elif self.gms.consume(record) and stored.aspect is not None and stored.aspect_name == LINEAGE:
                assert newest is None or stored.offset >= newest, "a newer write was lost"

        self.sent.append(record)
        if self.by_rest:
            land()
        else:
            self.output.append(land)

    def _to_ledger(self, pairs):
        self.ledger_topic.update(pairs)
        self.ledger.apply(pairs)
