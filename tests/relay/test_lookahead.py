"""When the relay waits for GMS, and when it does not."""

from collections import Counter
from types import SimpleNamespace

import pytest

from streamheal.catalog import Table
from streamheal.gms.lookup import Lookup
from streamheal.heal import Healer, Reason
from streamheal.relay.lookahead import SLICE, LookAhead
from streamheal.settings import Settings
from streamheal.wire.framings import codec_for
from tests.support import avro
from tests.support.metadata import VIEW, ds, lineage


@pytest.fixture
def relay(gms, registry):
    """Each call to GMS moves its clock on by `call_seconds`."""
    relay = SimpleNamespace(now=0, call_seconds=0, counts=Counter())
    gms.fault = lambda call: setattr(relay, "now", relay.now + relay.call_seconds)
    settings = Settings(
        kafka={"schema_registry_url": registry.url}, datahub={"server": gms.url, "lookup_seconds": 20}
    )
    table = Table(has_gms=True)
    lookup = Lookup(settings.datahub, table, lambda why, n: relay.counts.update({why: n}), lambda: relay.now)
    look_ahead = LookAhead(lookup, Healer(table), codec_for(settings), 20)

    def resolve(name, records):
        gms.model.ingest(ds(f"snowflake:{name.upper()}"))
        look_ahead.expect([None] * records)
        return Healer(table, ask=look_ahead).resolve(ds(f"snowflake:{name}"))

    relay.resolve, relay.look_ahead = resolve, look_ahead
    return relay


def test_a_backlog_does_not_wait_for_a_slow_gms_again_until_four_times_as_long_has_passed(relay):
    relay.call_seconds = 5
    assert relay.resolve("a", SLICE).rule == "case"
    relay.now = 5 * relay.now - 1
    found = relay.resolve("b", SLICE)
    assert (found.urn, found.verdict, found.reason) == (ds("snowflake:b"), None, Reason.LOOKUP_FAILED)
    assert relay.counts == {"answered": 1, "skipped": 1}
    relay.now += 1
    assert relay.resolve("b", SLICE).rule == "case"


@pytest.mark.parametrize(("call_seconds", "records"), [(3, SLICE), (8, SLICE - 1)])
def test_the_relay_waits_where_gms_is_quick_or_there_is_no_backlog(relay, call_seconds, records):
    relay.call_seconds = call_seconds
    assert [relay.resolve(name, records).rule for name in "abc"] == ["case"] * 3


def test_a_name_that_comes_twice_in_a_backlog_starts_no_round_either(relay):
    relay.call_seconds = 5
    relay.resolve("a", SLICE)
    relay.look_ahead.expect([avro.record(VIEW, "upstreamLineage", lineage(ds("snowflake:c")))] * SLICE)
    for _ in range(2):
        relay.look_ahead([ds("snowflake:b")])
    assert relay.counts == {"answered": 1, "skipped": 1}
