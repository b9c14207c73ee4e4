from collections import Counter

import pytest

from streamheal.catalog import Table
from streamheal.catalog.table import ANSWER_SECONDS
from streamheal.gms.lookup import Lookup
from streamheal.heal import Healer, Reason, Verdict
from streamheal.settings.service import DataHubSettings
from tests.support.metadata import col, ds, happen

REAL, BROKEN = ds("snowflake:Db.T"), ds("snowflake:DB.T")


class Asker:
    def __init__(self, gms, **settings):
        gms.model.ingest(REAL, "Id")
        self.now, self.results = 0, Counter()
        self.table = Table(has_gms=True, clock=lambda: self.now)
        datahub = DataHubSettings(server=gms.url, **settings)
        lookup = Lookup(
            datahub, self.table, lambda result, n: self.results.update({result: n}), lambda: self.now
        )
        self.resolve = Healer(self.table, ask=lookup).resolve


def test_an_answer_heals_tables_and_columns_and_is_kept_for_a_while(gms):
    asker = Asker(gms)
    assert asker.resolve(col(BROKEN, "ID")).urn == col(REAL, "Id")
    assert asker.resolve(ds("snowflake:absent")).verdict is Verdict.UNRESOLVED
    calls = len(gms.calls)
    gms.model.ingest(ds("snowflake:db.T"))
    assert (asker.resolve(BROKEN).urn, asker.resolve(ds("snowflake:ABSENT")).verdict) == (
        REAL,
        Verdict.UNRESOLVED,
    )
    assert len(gms.calls) == calls
    asker.now += ANSWER_SECONDS
    assert asker.resolve(BROKEN).reason is Reason.AMBIGUOUS_DATASET


def test_an_exact_hit_asks_nothing_but_its_unknown_schema_does(gms):
    asker = Asker(gms)
    happen(asker.table, REAL)
    assert (asker.resolve(REAL).verdict, gms.calls) == (Verdict.EXACT, [])
    assert asker.resolve(col(REAL, "id")).urn == col(REAL, "Id")


def test_a_newer_event_wins_over_an_answer(gms):
    asker = Asker(gms)
    assert asker.resolve(BROKEN).urn == REAL
    happen(asker.table, REAL, "status", {"removed": True}, time=1 << 60)
    assert asker.resolve(BROKEN).verdict is Verdict.UNRESOLVED


@pytest.mark.parametrize("state", [None, "IN_PROGRESS"])
def test_nothing_is_searched_before_the_alias_backfill_has_succeeded(gms, state):
    asker = Asker(gms)
    gms.alias_state = state
    assert [asker.resolve(BROKEN).verdict for _ in range(3)] == [None] * 3
    assert len(gms.calls) == 1
    gms.alias_state, asker.now = "SUCCEEDED", 61
    assert asker.resolve(BROKEN).urn == REAL


PARTIAL = {"data": {"scrollAcrossEntities": {"searchResults": []}}, "errors": [{"message": "a shard failed"}]}


@pytest.mark.parametrize(
    "fault", [(401, {}), (429, {}), (500, {}), "hang up", (200, PARTIAL), (200, {"data": None})]
)
def test_a_failure_gives_no_verdict_and_opens_the_breaker_for_a_while(gms, fault):
    asker = Asker(gms)
    gms.fault = lambda call: "graphql" in call.path and fault
    for asker.now in (0, 0.5, 1, 2.5):
        found = asker.resolve(BROKEN)
        assert (found.urn, found.verdict, found.reason) == (BROKEN, None, Reason.LOOKUP_FAILED)
    assert asker.results == {"failed": 2, "breaker_open": 2}
    gms.fault, asker.now = lambda call: None, 3
    assert asker.resolve(BROKEN).urn == REAL


def test_an_empty_page_does_not_end_a_search(gms):
    asker = Asker(gms)
    empty = {"data": {"scrollAcrossEntities": {"searchResults": [], "nextScrollId": "a"}}}
    gms.fault = lambda call: (
        "graphql" in call.path and not call.body["variables"]["scrollId"] and (200, empty)
    )
    assert asker.resolve(BROKEN).urn == REAL


def test_a_slow_answer_is_not_waited_for(gms):
    gms.delay = 1
    assert Asker(gms, lookup_seconds=0.05).resolve(BROKEN).reason is Reason.LOOKUP_FAILED
