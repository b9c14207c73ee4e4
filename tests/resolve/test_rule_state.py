"""The rules against a table that changes, restarts or is incomplete."""

from contextlib import closing

import pytest

from streamheal.catalog import Table
from streamheal.catalog.disk import DiskStore
from streamheal.catalog.records import SnapshotMark
from streamheal.catalog.store import MemoryStore
from streamheal.gms.lookup import Lookup
from streamheal.heal import Healer, Reason
from streamheal.names.rules import RULES
from streamheal.settings import HealSettings
from streamheal.settings.service import DataHubSettings
from tests.support.metadata import ds, happen, healer_of, table_of

ODD, NORMAL = ds("s3:B//t/"), ds("s3:b/t")
DESCRIBED = {"exists": True, "described": True}


def test_an_odd_name_is_found_after_a_restart_with_the_rule_newly_on(tmp_path):
    with closing(DiskStore(tmp_path / "table")) as store:
        table_of([ODD], store=store)
    with closing(DiskStore(tmp_path / "table")) as store:
        assert healer_of(Table(store, assume_complete=True), rules=RULES).resolve(NORMAL).urn == ODD


def test_normal_names_add_nothing_to_the_index():
    store = MemoryStore()
    table_of(["s3:b/T.CSV", "hive:db.t", "s3:b/a b/dt=1"], store=store)
    assert not list(store.values(b"o"))
    table_of([ODD], store=store)
    assert len(list(store.values(b"o"))) == 1


def test_an_odd_name_in_flight_counts_at_once_but_not_for_repair():
    table, settings = table_of([]), HealSettings(rules=RULES)
    relay, repair = Healer(table, settings), Healer(table, settings, in_flight=False)

    def resolved():
        return relay.resolve(NORMAL).urn, repair.resolve(NORMAL).urn

    assert resolved() == (NORMAL, NORMAL)
    table.learn(ODD, DESCRIBED)
    assert resolved() == (ODD, NORMAL)
    table.unlearn()
    assert resolved() == (NORMAL, NORMAL)
    table.apply(table.learn(ODD, DESCRIBED))
    table.unlearn()
    assert resolved() == (ODD, NORMAL)
    happen(table, ODD)
    assert resolved() == (ODD, ODD)


def test_a_candidate_in_an_incomplete_slice_gets_no_verdict():
    table = table_of(["iceberg:DB.t"], assume_complete=False)
    healer = healer_of(table, rewrites=[{"platform": "hive", "to_platform": "iceberg"}])
    for platform, unanswered in [("hive", ["hive", "iceberg"]), ("iceberg", ["iceberg"])]:
        found = healer.resolve(ds("hive:db.t"))
        assert (found.verdict, found.reason) == (None, Reason.INCOMPLETE_TABLE)
        assert found.unanswered == tuple(ds(f"{each}:db.t") for each in unanswered)
        table.apply([SnapshotMark(platform, "PROD", 0, 1, 1)])
    assert healer.resolve(ds("hive:db.t")).urn == ds("iceberg:DB.t")


def test_a_stub_gets_no_verdict_while_it_may_have_a_twin():
    table = table_of(["hive:real"], assume_complete=False)
    happen(table, ds("hive:stub"), "datasetKey", {})
    healer = healer_of(table, rules=RULES)
    assert healer.resolve(ds("hive:real")).verdict == "EXACT"
    assert healer.resolve(ds("hive:stub")).unanswered == (ds("hive:stub"),)
    assert healer_of(table).resolve(ds("hive:stub")).verdict == "EXACT"


def test_an_odd_name_waits_for_a_snapshot_since_gms_cannot_list_its_rivals():
    table = table_of([ODD], assume_complete=False, has_gms=True)
    healer = Healer(
        table, HealSettings(rules=RULES), ask=lambda keys: [table.answer(key, []) for key in keys]
    )
    found = healer.resolve(NORMAL)
    assert (found.verdict, found.reason, found.unanswered) == (None, Reason.INCOMPLETE_TABLE, ())
    table.apply([SnapshotMark("s3", "PROD", 0, 1, 1)])
    assert healer.resolve(NORMAL).urn == ODD


@pytest.mark.parametrize(("real", "reference"), [("s3:B/t", "s3:/b/t/y=1/m=2"), ("hive:DB.T", "hive:`db`.t")])
def test_one_question_to_gms_covers_every_candidate(real, reference, gms):
    gms.model.ingest(ds(real))
    table, asked = Table(has_gms=True), []
    lookup = Lookup(
        DataHubSettings(server=gms.url, lookup_seconds=20), table, lambda *count: asked.append(count)
    )
    assert Healer(table, HealSettings(rules=RULES), ask=lookup).resolve(ds(reference)).urn == ds(real)
    assert len(asked) == 1
