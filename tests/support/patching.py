"""The relay from bytes to bytes with no broker, and kinds of long runs of patches to give it."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

from streamheal.heal import Healer
from streamheal.ledger.journal import Journal
from streamheal.ledger.ledger import Ledger
from streamheal.metrics import Metrics
from streamheal.relay.proposals import ProposalHealer
from streamheal.settings import Settings
from streamheal.wire.framings import codec_for
from tests.support import avro
from tests.support.metadata import JOB, VIEW, ds, happen, table_of, upstream

LINEAGE = "upstreamLineage"
REAL, STUB = ds("snowflake:db.s.orders"), ds("snowflake:DB.S.ORDERS")
PATCHES = {"patches": "heal", "same_platform": True}
MERGES = {**PATCHES, "stubs": "merge"}


def real(n):
    return ds(f"snowflake:db.s.t{n}")


def broken(n):
    return ds(f"snowflake:DB.S.T{n}")


def tables(count):
    table = table_of([REAL, *map(real, range(count))])
    happen(table, STUB, "status", {"removed": False})
    return table


def change(urn, op="add"):
    return {"op": op, "path": f"/upstreams/{urn}", "value": upstream(urn)}


def adds_upstream(n):
    return [change(broken(n))]


def adds_input(n):
    return [{"op": "add", "path": f"/inputDatasetEdges/{broken(n)}", "value": {"destinationUrn": broken(n)}}]


def adds_and_removes(n):
    return [change(broken(n)), *([change(broken(n // 3), "remove")] if n % 3 == 2 else [])]


class Case(NamedTuple):
    entity: str
    aspect_name: str
    patch: Callable
    settings: dict


CASES = {
    "a view": Case(VIEW, LINEAGE, adds_upstream, {"heal": PATCHES}),
    "a job": Case(JOB, "dataJobInputOutput", adds_input, {"heal": PATCHES}),
    "repair on, removes": Case(
        VIEW, LINEAGE, adds_and_removes, {"heal": PATCHES, "repair": {"enabled": True}}
    ),
    "a stub": Case(STUB, LINEAGE, adds_and_removes, {"heal": MERGES}),
}


class PatchedRelay:
    """`topic` is the ledger topic after compaction, and `ledger_bytes` all that was ever written to it."""

    def __init__(self, registry_url, table, store=None, **settings):
        self.settings = Settings.model_validate({"kafka": {"schema_registry_url": registry_url}, **settings})
        self.table, self.topic, self.ledger_bytes, self._offset = table, {}, 0, 0
        self.restart(store)

    def restart(self, store=None):
        settings, self.ledger = self.settings, Ledger(store)
        self.ledger.apply(self.topic.items())
        healer, repair = Healer(self.table, settings.heal), settings.runs_repair
        self.journal = Journal(self.ledger, healer, repair=repair, shadow=settings.shadow)
        registry = codec_for(settings)
        registry.layout(avro.PROPOSAL)
        self.proposals = ProposalHealer(settings, healer, self.journal, None, registry, Metrics())

    def record(self, entity, aspect_name, aspect):
        """A list is a patch."""
        offset = self._offset = self._offset + 1
        value = avro.record(entity, aspect_name, aspect, "PATCH" if isinstance(aspect, list) else "UPSERT")
        return SimpleNamespace(
            value=lambda: value, topic=lambda: "t", partition=lambda: 0, offset=lambda: offset
        )

    def take(self, records, *, aborted=False):
        """One batch. The local copy keeps the records of an aborted one, and the topic does not."""
        batch = self.proposals.heal(records)
        self.write(batch.ledger, aborted=aborted)
        if aborted:
            self.proposals.forget()
        return batch

    def write(self, sends, *, aborted=False):
        pairs = [(each.key, each.value) for each in sends]
        self.ledger_bytes += sum(len(key) + len(value or b"") for key, value in pairs)
        self.ledger.apply(pairs)
        self.topic.update([] if aborted else pairs)
