import time

import pytest

from streamheal.catalog import Table
from streamheal.catalog.records import ChangelogMark, Fact
from streamheal.errors import TryAgainError
from streamheal.gms.client import Gms
from streamheal.gms.datasets import Slice
from streamheal.settings.service import DataHubSettings
from streamheal.sync.differences import snapshot
from tests.support.metadata import ds, happen

A, B, C = (ds(f"snowflake:{name}") for name in "abc")
SNOWFLAKE = Slice("snowflake", "PROD")


@pytest.fixture
def table(gms):
    for urn in (A, B, C):
        gms.model.ingest(urn, "Id")
    gms.page_limit = 1
    return Table(has_gms=True)


def take(gms, table, part=SNOWFLAKE, between=lambda: None):
    written = []
    for progress in snapshot(Gms(DataHubSettings(server=gms.url), retries=0), table, part):
        between()
        table.apply(progress.records)
        written += [record for record in progress.records if isinstance(record, Fact)]
    return written


def live(table):
    return {dataset.urn for dataset in table.datasets() if dataset.live}


def test_a_slice_is_read_with_schemas_stubs_and_soft_deletes_and_nothing_else(gms, table):
    stub = ds("snowflake:stub")
    gms.model.write(stub, "globalTags", {"tags": []})
    gms.model.write(B, "status", {"removed": True})
    gms.model.ingest(ds("snowflake:a", "DEV"))
    gms.fault = lambda call: call.body.pop("filter") and None  # as a server that ignores it
    take(gms, table)
    assert live(table) == {A, C, stub}
    assert table.find(A).datasets[0].columns == ("Id",)
    assert (table.find(A).complete, table.find(ds("snowflake:a", "DEV")).complete) == (True, False)
    assert take(gms, table) == [], "what has not changed is not written again"


def test_a_snapshot_that_dies_part_way_is_not_complete(gms, table):
    gms.fault = lambda call: call.query.get("scrollId") == B and (500, {})
    with pytest.raises(TryAgainError):
        take(gms, table)
    assert (live(table), table.find(A).complete) == ({A, B}, False)


def test_a_later_one_removes_only_what_a_direct_read_confirms(gms, table):
    other = ds("mysql:x")
    happen(table, other)
    take(gms, table)
    gms.model.delete(A)
    gms.unindexed.add(B)
    take(gms, table)
    assert live(table) == {B, C, other}


def test_an_event_during_the_snapshot_wins(gms, table):
    def delete_a():
        happen(table, A, "datasetKey", None, "DELETE", time=int(time.time() * 1000))

    take(gms, table, between=delete_a)
    assert live(table) == {B, C}


def test_a_gap_during_the_snapshot_is_not_covered_by_it(gms, table):
    take(gms, table, Slice(), between=lambda: table.apply([ChangelogMark(0, 1, 5)]))
    assert not table.find(A).complete
    take(gms, table, Slice())
    assert table.find(A).complete


def test_the_facts_of_an_unfinished_snapshot_are_written_again_since_they_may_have_been_aborted(gms, table):
    gms.fault = lambda call: call.query.get("scrollId") == B and (500, {})
    with pytest.raises(TryAgainError):
        take(gms, table)
    gms.fault = lambda call: None
    assert {fact.urn for fact in take(gms, table) if fact.facet == "columns"} == {A, B, C}
