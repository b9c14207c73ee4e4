"""Many patches to one entity: the ledger takes them one by one, with the result of taking them whole."""

import json
import random

import pytest

from streamheal.heal.written import Written
from streamheal.ledger import journal
from streamheal.ledger.ledger import pair
from streamheal.ledger.records import Carried, subject
from streamheal.lineage.proposal import Proposal
from streamheal.wire.aspects import parse_aspect
from tests.repair.rig import Rig
from tests.support import avro
from tests.support.datahub import DataHubModel
from tests.support.metadata import VIEW, lineage, upstreams_of
from tests.support.patching import (
    CASES,
    LINEAGE,
    MERGES,
    PATCHES,
    REAL,
    STUB,
    PatchedRelay,
    adds_upstream,
    broken,
    change,
    real,
    tables,
)


@pytest.mark.parametrize("shadow", [False, True])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_ten_times_the_patches_write_at_most_fifteen_times_the_bytes(registry, case, shadow):
    written = []
    for count in (50, 500):
        relay = PatchedRelay(registry.url, tables(count), shadow=shadow, **case.settings)
        for n in range(count):
            relay.take([relay.record(case.entity, case.aspect_name, case.patch(n))])
        written.append(relay.ledger_bytes)
    assert 0 < written[1] <= 15 * written[0]


def story(seed, entities):
    """Batches of writes that add and remove a few tables under two spellings, and now and then the stub."""
    chance = random.Random(seed)

    def write():
        entity = chance.choice(entities)
        urns = [chance.choice([real, broken, broken])(n) for n in chance.sample(range(12), 2)]
        urns += [STUB] if entity == REAL and chance.random() < 0.1 else []
        if chance.random() < 0.02:
            return entity, lineage(*urns)
        return entity, [change(urn, chance.choice(["add", "add", "remove"])) for urn in urns]

    return [[write() for _ in range(chance.randint(1, 3))] for _ in range(120)]


def outcomes(relay, batches, entity):
    """After each batch: the edges that DataHub has, and the origins that the ledger has for them."""
    gms, seen = DataHubModel(), []
    for number, writes in enumerate(batches):
        batch = relay.take([relay.record(urn, LINEAGE, aspect) for urn, aspect in writes])
        for n, value in enumerate(batch.values):
            gms.consume(batch.healed.get(n, value))
        if number % 25 == 24:
            relay.restart()
        origins = relay.journal.origins(Proposal(entity, LINEAGE, None))
        stored = upstreams_of(gms.aspect(entity, LINEAGE) or lineage())
        seen.append((sorted(stored), origins.pairs() if origins else set()))
    return seen


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("entities", "settings"),
    [
        ([VIEW], {"heal": PATCHES}),
        ([VIEW], {"heal": PATCHES, "repair": {"enabled": True}}),
        ([REAL, STUB, STUB, STUB], {"heal": MERGES}),
    ],
    ids=["alone", "with repair", "a stub"],
)
def test_patches_taken_one_by_one_give_what_whole_records_give(
    registry, monkeypatch, seed, entities, settings
):
    results = []
    for long_bytes in (0, 1 << 30):
        monkeypatch.setattr(journal, "LONG_BYTES", long_bytes)
        relay = PatchedRelay(registry.url, tables(12), **settings)
        results.append(outcomes(relay, story(seed, entities), entities[0]))
        assert bool(relay.ledger.entries["earlier"]) == (long_bytes == 0)
    assert results[0] == results[1]


@pytest.mark.parametrize("case", [CASES["a view"], CASES["a stub"]], ids=["a view", "a stub"])
def test_no_record_builds_on_one_that_compaction_drops_as_aborted(registry, case):
    relay = PatchedRelay(registry.url, tables(100), **case.settings)
    for n in range(100):
        record = relay.record(case.entity, LINEAGE, adds_upstream(n))
        if n % 30 == 29:
            relay.take([record], aborted=True)
        relay.take([record])
    relay.restart()
    origins = relay.journal.origins(Proposal(case.entity, LINEAGE, None))
    assert {each.before for each in origins.provenance().rewrites} == {*map(broken, range(100))}


def test_the_relay_reads_a_long_stored_aspect_again_only_if_another_has_changed_it(monkeypatch):
    rig, reads, read = Rig(heal=PATCHES), [], journal.standing_origins
    monkeypatch.setattr(journal, "standing_origins", lambda stored: reads.append(stored) or read(stored))
    for n in range(100):
        rig.gms.ingest(real(n))
    rig.settle()
    for n in range(100):
        rig.write(adds_upstream(n), relayed=True)
        rig.settle()
    assert len(reads) < 25
    rig.write(lineage(real(7)))  # past the relay, which ends the origin of that edge
    rig.settle()
    origins = rig.journal.origins(Proposal(VIEW, LINEAGE, None))
    assert origins.provenance().rewrites == []


def test_carried_edges_keep_their_numbers_as_written(registry):
    numbers = [b"0.10", b"1E400", b"123456789012345678901234567890.5"]
    relay = PatchedRelay(registry.url, tables(1), heal=MERGES)
    aspect = json.dumps(lineage(broken(0))).replace(
        '"type"', '"odd":[0.10,1E400,123456789012345678901234567890.5],"type"'
    )
    written = Written(STUB, LINEAGE, parse_aspect(aspect.encode()))
    relay.topic.update([pair("carried", subject(STUB, LINEAGE), Carried(written, [REAL]))])
    relay.restart()
    (kept,) = relay.take([relay.record(REAL, LINEAGE, lineage())]).healed.values()
    assert b",".join(numbers) in avro.unframe(kept)["aspect"]["value"]
