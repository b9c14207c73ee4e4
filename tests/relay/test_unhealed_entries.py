"""The ledger says that a record was healed only if it went out healed."""

import pytest

from streamheal.ledger.journal import Journal
from streamheal.ledger.ledger import Ledger
from streamheal.lineage.proposal import Proposal
from tests.relay.test_refusals import BROKEN, DELIVERIES, LIMIT, REAL, fits_only_as_it_came, proposal
from tests.support import avro
from tests.support.metadata import VIEW, ds, healer_of, lineage, upstreams_of
from tests.support.patching import LINEAGE, PATCHES, PatchedRelay, broken, change, tables
from tests.support.world import eventually


def healed_spellings(pairs, entity=VIEW):
    ledger = Ledger()
    ledger.apply(pairs)
    origins = Journal(ledger, healer_of([]), repair=False, shadow=False).origins(
        Proposal(entity, LINEAGE, None)
    )
    return [each.before for each in origins.provenance().rewrites] if origins else []


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_the_ledger_follows_what_the_broker_took(world, delivery):
    world.create("output", 1, {"max.message.bytes": str(LIMIT)})
    world.ingest(REAL)
    world.topics["dead_letter"] = f"{world.group}-dead"
    grown, huge, other = fits_only_as_it_came(world), proposal(padding=2 * LIMIT), ds("looker:other")
    removal = avro.record(VIEW, LINEAGE, [change(BROKEN, "remove")], "PATCH")
    earlier = avro.record(other, LINEAGE, lineage(ds("snowflake:Db.S.T")))
    refused = avro.record(other, LINEAGE, avro.aspect_of(huge))
    world.send_all((VIEW, value) for value in (proposal(), grown, removal, earlier, refused))
    world.start(kafka={"delivery": delivery}, heal={"stamp_match_type": True}).ready()
    eventually(lambda: world.committed() == 5)
    values = [message.value() for message in world.read(at_least=4)]
    assert values[1:3] == [grown, removal]  # the remove is not sent to an edge that was never healed
    pairs = [(message.key(), message.value()) for message in world.read("ledger")]
    assert (healed_spellings(pairs), healed_spellings(pairs, other)) == ([], [ds("snowflake:Db.S.T")])


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize("earlier", [1, 60])
def test_a_patch_that_goes_unhealed_leaves_the_origins_of_earlier_ones(registry, earlier, repair):
    relay = PatchedRelay(registry.url, tables(61), heal=PATCHES, repair={"enabled": repair})
    for n in range(earlier):
        relay.take([relay.record(VIEW, LINEAGE, [change(broken(n))])])
    records = [relay.record(VIEW, LINEAGE, [change(broken(60), op)]) for op in ("add", "remove")]
    batch = relay.proposals.heal(records, is_large=lambda record, value: True)
    relay.write([*batch.ledger, *batch.large.unhealed()])
    assert len(batch.values) == 1
    assert healed_spellings(relay.topic.items()) == [*map(broken, range(earlier))]
    assert not relay.take(records[1:]).healed


def test_a_write_too_large_for_the_ledger_ends_the_origins_of_the_one_before(registry):
    relay = PatchedRelay(registry.url, tables(50), heal=PATCHES)
    relay.ledger.fits = lambda record: len(record[1] or b"") < 2000
    (first,) = relay.take([relay.record(VIEW, LINEAGE, lineage(broken(0)))]).healed.values()
    second = relay.take([relay.record(VIEW, LINEAGE, lineage(*map(broken, range(50))))])
    assert (upstreams_of(avro.aspect_of(first)) != [broken(0)], second.healed) == (True, {})
    assert healed_spellings(relay.topic.items()) == []
