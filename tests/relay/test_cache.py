"""The relay's cache of results against the same relay without it."""

import gc
import json
import random
import tracemalloc
from collections import Counter
from types import SimpleNamespace

import pytest

from streamheal.catalog import Table
from streamheal.catalog.records import SnapshotMark
from streamheal.heal import Healer
from streamheal.heal.written import Authors, Written, WrittenBy
from streamheal.ledger.journal import Journal
from streamheal.ledger.ledger import Ledger, pair
from streamheal.ledger.records import Carried, HeldRewrite, Merge, Undone, subject
from streamheal.metrics import Metrics
from streamheal.names.rules import RULES
from streamheal.relay import cache
from streamheal.relay.proposals import ProposalHealer
from streamheal.settings import Settings
from streamheal.wire.framings import codec_for
from tests.support import avro
from tests.support.metadata import (
    CHART,
    JOB,
    VIEW,
    chart_info,
    col,
    ds,
    fine,
    happen,
    lineage,
    schema,
    upstream,
)

REAL, LOWER, TWIN = ds("snowflake:DB.T"), ds("snowflake:db.t"), ds("snowflake:Db.T")
OTHER, SHORT, OLD = ds("snowflake:DB.U"), ds("snowflake:U"), ds("snowflake:DB.OLD")
PATH, ODD_PATH = ds("s3:bucket/t"), ds("s3:bucket//t/")
TABLES = [REAL, LOWER, TWIN, OTHER, SHORT, OLD, PATH, ODD_PATH]
REWRITE = {"platform": "snowflake", "match": "^U$", "replace": "DB.U", "pipeline": "looker"}
PLANS = {
    "defaults": {},
    "all rules": {"rules": list(RULES), "same_platform": True, "skip_pipelines": ["run-1"]},
    "merge": {"stubs": "merge", "rewrites": [REWRITE], "skip_pipelines": ["run-1"]},
    "renames": {"stubs": "merge", "renames": {OLD: OTHER}, "pins": {PATH: REAL}, "patches": "heal"},
    "always": {"rewrites": [{**REWRITE, "always": True}], "patches": "heal", "same_platform": True},
}


class Relay:
    """The relay's healer with a table and a ledger of its own."""

    def __init__(self, registry, megabytes, heal, clock, *, complete=True):
        settings = Settings(
            kafka={"schema_registry_url": registry.url}, relay={"cache_megabytes": megabytes}, heal=heal
        )
        self.table, self.ledger = Table(assume_complete=complete, clock=clock), Ledger()
        self.healer = Healer(self.table, settings.heal, merges=self.ledger)
        self.healer.marks = True
        journal = Journal(self.ledger, self.healer, repair=settings.runs_repair, shadow=False, clock=clock)
        self.metrics, self.done = Metrics(), []
        self.proposals = ProposalHealer(
            settings, self.healer, journal, None, codec_for(settings), self.metrics
        )

    def heal(self, value):
        record = SimpleNamespace(
            value=lambda: value, topic=lambda: "t", partition=lambda: 0, offset=lambda: 0
        )
        batch = self.proposals.heal([record])
        self.done.append(batch)
        self.ledger.apply((each.key, each.value) for each in batch.ledger)
        return batch.healed, batch.ledger, batch.audit, batch.facts, batch.outcomes

    def counters(self):
        self.proposals.count(self.done)
        self.done = []
        samples = (each for family in self.metrics.registry.collect() for each in family.samples)
        wanted = (
            each for each in samples if each.name.startswith("streamheal") and each.name.endswith("_total")
        )
        return {(each.name, *each.labels.values()): each.value for each in wanted}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=2e9)
    clock.time = lambda: clock.now
    monkeypatch.setattr("time.time", clock.time)
    return clock


@pytest.fixture
def examined(monkeypatch):
    """How often each healer has done the work."""
    counts, examine = Counter(), cache.examine

    def counting(proposal, healer, history):
        counts[healer] += 1
        return examine(proposal, healer, history)

    monkeypatch.setattr(cache, "examine", counting)
    return counts


def some_write(rng):
    tables = rng.choices([*TABLES, LOWER, TWIN], k=rng.randint(1, 3))
    kind, entity = rng.random(), rng.choice([VIEW, VIEW, REAL, OTHER, OLD])
    if kind < 0.1:
        return CHART, "chartInfo", chart_info(*tables), "UPSERT"
    if kind < 0.2:
        aspect = {"inputDatasets": tables, "outputDatasets": [rng.choice(TABLES)]}
        return JOB, "dataJobInputOutput", aspect, "UPSERT"
    if kind < 0.4:
        operations = [
            {"op": rng.choice(["add", "add", "remove"]), "path": "/upstreams/" + urn.replace("/", "~1")}
            | {"value": upstream(urn)}
            for urn in tables
        ]
        return entity, "upstreamLineage", operations, "PATCH"
    columns = [fine(col(urn, "a"), to=col(entity, "out")) for urn in tables[: rng.randrange(3)]]
    entries = [upstream(urn, type=rng.choice(["VIEW", "VIEW", "COPY"])) for urn in tables]
    return entity, "upstreamLineage", {"upstreams": entries, "fineGrainedLineages": columns}, "UPSERT"


def tonight(rng, write, pipeline, number):
    """The write as another run sends it."""
    entity, name, aspect, change = write
    first, *rest = json.dumps(aspect).split('"time": 0')
    text = first + "".join(f'"time": {rng.choice([0, 0, number])}{part}' for part in rest)
    metadata = {"runId": f"run-{rng.randrange(12)}", "lastObserved": number, "pipelineName": pipeline}
    return avro.record(entity, name, text.encode(), change, systemMetadata=metadata)


def start_again(relay, now):
    """Two real tables, and a stub with upstreams."""
    time = int(now * 1000)
    for urn in TABLES:
        happen(relay.table, urn, "datasetKey", None, "DELETE", time)
    for urn in (REAL, OTHER):
        happen(relay.table, urn, "datasetProperties", {"description": "d"}, time=time + 1)
        happen(relay.table, urn, "schemaMetadata", schema("A"), time=time + 1)
    happen(relay.table, TWIN, "upstreamLineage", lineage(PATH), time=time + 1)
    relay.table.set_behind(False)


def some_change(rng, write, now):
    """A change to the catalog, the ledger or the stamps that may bear on the write, as a function."""
    urn, other = rng.sample(TABLES, 2)
    is_on, is_rare = rng.random() < 0.5, rng.random() < 0.3
    event = rng.choice(
        [
            ("datasetProperties", {"description": "d"}),
            ("datasetKey", {}),
            ("datasetKey", None, "DELETE"),
            ("status", {"removed": is_on}),
            ("schemaMetadata", schema(rng.choice("aAb"))),
            ("upstreamLineage", lineage(other)),
        ]
    )
    held = Undone([HeldRewrite(LOWER, REAL), HeldRewrite(SHORT, OTHER), HeldRewrite(TWIN, REAL)])
    written = Written(TWIN, "upstreamLineage", lineage(other), Authors(WrittenBy("looker", "run-0", 1)))
    entry = rng.choice(
        [
            ("undone", subject(*write[:2]), held),
            ("merge", urn, Merge(REAL, "case", None, None, urn)),
            ("carried", subject(TWIN, "upstreamLineage"), Carried(written, [REAL])),
        ]
    )
    return rng.choices(
        [
            lambda relay: happen(relay.table, urn, *event, time=int(now * 1000)),
            lambda relay: relay.ledger.apply([pair(*entry[:2], entry[2] if is_on else None)]),
            lambda relay: relay.heal(avro.record(urn, "schemaMetadata", schema("A"))),
            lambda relay: relay.proposals.forget(),
            lambda relay: relay.table.set_behind(is_rare),
            lambda relay: setattr(relay.healer, "stamp", is_on),
            lambda relay: relay.table.apply([SnapshotMark(None, None, 0, 0, 0)]),
            lambda relay: start_again(relay, now),
        ],
        [8, 14, 1, 1, 1, 1, 1, 2],
    )[0]


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("is_complete", [True, False])
def test_the_cache_changes_nothing_that_is_sent_or_counted(registry, clock, examined, plan, is_complete):
    rng = random.Random(f"{plan} {is_complete}")
    cached, plain = (Relay(registry, size, PLANS[plan], clock.time, complete=is_complete) for size in (1, 0))
    start_again(cached, clock.now), start_again(plain, clock.now)
    writes = [some_write(rng) for _ in range(15)]
    for number in range(1, 400):
        clock.now += 4000 if rng.random() < 0.02 else 1  # what was learned in flight lapses after an hour
        if number % 5 == 1:
            write, pipeline = rng.choice(writes), rng.choice(["looker", "looker", "other"])
        change = some_change(rng, write, clock.now)
        change(cached), change(plain)
        value = tonight(rng, write, pipeline, number)
        assert cached.heal(value) == plain.heal(value), f"write {number}"
    assert cached.counters() == plain.counters()
    assert not plain.counters()[("streamheal_exceptions_total",)]
    assert examined[cached.healer] < examined[plain.healer]


def test_a_result_outlasts_new_times_a_new_run_and_a_restated_catalog(registry, clock, examined):
    relay, write = Relay(registry, 1, {}, clock.time), (VIEW, "upstreamLineage", lineage(LOWER), "UPSERT")
    for night in range(1, 4):
        happen(relay.table, REAL)
        write[2]["upstreams"][0]["auditStamp"] = {"time": night, "actor": "urn:li:corpuser:a"}
        healed = relay.heal(avro.record(*write, systemMetadata={"runId": f"run-{night}"}))[0][0]
        [entry] = json.loads(avro.unframe(healed)["aspect"]["value"])["upstreams"]
        assert (entry["dataset"], entry["auditStamp"]["time"]) == (REAL, night)
    assert examined[relay.healer] == 1


def test_a_reference_leaves_its_stub_as_soon_as_the_stubs_lineage_is_known(registry, clock):
    relay = Relay(registry, 1, {"stubs": "merge"}, clock.time)
    happen(relay.table, REAL)
    happen(relay.table, REAL, "schemaMetadata", schema("a"))
    happen(relay.table, LOWER, "upstreamLineage", lineage(OTHER))
    value = avro.record(VIEW, "upstreamLineage", lineage(LOWER))
    assert not relay.heal(value)[0]
    carried = Carried(Written(LOWER, "upstreamLineage", lineage(OTHER)), [REAL])
    relay.ledger.apply([pair("carried", subject(LOWER, "upstreamLineage"), carried)])
    assert relay.heal(value)[0]


@pytest.mark.parametrize("plan", ["defaults", "merge"])
def test_the_cache_holds_no_more_memory_than_its_setting(registry, clock, plan):
    relay = Relay(registry, 0.2, PLANS[plan], clock.time)
    tables = [ds(f"snowflake:DB.T{number}") for number in range(80)]
    for urn in tables:
        happen(relay.table, urn, "schemaMetadata", schema("A", "B"))
    spelled = [urn.replace("DB.", "db.") if number % 2 else urn for number, urn in enumerate(tables)]
    aspects = [lineage(urn, columns=[col(urn, "A"), col(urn, "B")]) for urn in spelled]
    values = [avro.record(VIEW, "upstreamLineage", aspect) for aspect in aspects]
    tracemalloc.start()
    try:
        for value in values:
            relay.heal(value)
        relay.done.clear()
        relay.table.set_behind(True)
        relay.healer.resolver.refresh()  # so that the cache alone holds the names
        gc.collect()
        full = tracemalloc.get_traced_memory()[0]
        relay.proposals._cache._results.clear()
        gc.collect()
        held = full - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 120_000 < held <= 200_000
