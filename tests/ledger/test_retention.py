"""Which entries of the ledger expire, and which must stay."""

import pytest

from streamheal.catalog.disk import DiskStore
from streamheal.formats import encode
from streamheal.heal import Rewrite
from streamheal.heal.edits import Edit
from streamheal.heal.written import Written
from streamheal.ledger.ledger import RETENTION_KEY, Ledger, pair
from streamheal.ledger.links import link_records
from streamheal.ledger.records import (
    Carried,
    Deleted,
    HeldRewrite,
    Merge,
    Relayed,
    RelayedWrite,
    Retention,
    Stored,
    Undone,
    subject,
)
from streamheal.ledger.retention import Expiry
from tests.support.metadata import VIEW, ds, lineage
from tests.support.patching import LINEAGE, PATCHES, PatchedRelay, adds_upstream, broken, real, tables

HOUR, DAY = 3_600_000, 86_400_000
RUN, LONG_RUN = "urn:li:dataProcessInstance:a", "urn:li:dataProcessInstance:" + "a" * 600
ALL = {"relayed", "stored", "scanned", "undone", "carried"}


def entries(entity, time=DAY):
    about = subject(entity, LINEAGE)
    seen = {
        "time": time,
        "unmodified_since": time,
        "partition": 0,
        "offset": 0,
        "keys": ["k"],
        "waiting": True,
    }
    stored = Stored(entity=entity, aspect_name=LINEAGE, aspect=lineage(), system_metadata={}, **seen)
    return [
        pair("relayed", about, Relayed([RelayedWrite(time * 1000, ("run", 0), Edit(whole=True))])),
        pair("stored", about, stored),
        pair("scanned", about, stored),
        pair("undone", about, Undone([HeldRewrite(broken(0), real(0))])),
        pair("carried", about, Carried(Written(entity, LINEAGE, lineage()), [ds("hive:real")])),
    ]


def kinds_left(records, now, since=1, gap=0, store=None):
    ledger = Ledger(store)
    ledger.apply([(RETENTION_KEY, encode(Retention(since))), *records])
    ledger.apply([(each.key, None) for each in Expiry(ledger, 30 * DAY, HOUR).sweep(now, gap) if each])
    return set(+ledger.entries)


@pytest.mark.parametrize("run", [RUN, LONG_RUN], ids=["short", "long"])
def test_a_run_leaves_after_its_retention_but_what_was_undone_stays(run, tmp_path):
    assert kinds_left(entries(run)[:4], 31 * DAY) == ALL - {"carried"}
    assert kinds_left(entries(run)[:4], 31 * DAY + 1, store=DiskStore(tmp_path)) == {"undone"}


@pytest.mark.parametrize(("entity", "left"), [(RUN, set()), (VIEW, {"linked"})])
def test_a_link_stays_until_its_run_is_old_or_its_entity_is_deleted(entity, left):
    link = Rewrite("inputs", "", broken(0), real(0), "case")
    records = link_records(Ledger(), subject(entity, LINEAGE), [link], (), {}, DAY)
    assert kinds_left(records, 31 * DAY) == {"linked"}
    assert kinds_left(records, 32 * DAY) == left
    assert kinds_left([*records, pair("deleted", entity, Deleted(2 * DAY))], 3 * DAY) == set()


def test_a_run_stays_whole_while_any_of_its_entries_is_recent():
    assert kinds_left([*entries(RUN), entries(RUN, 20 * DAY)[0]], 40 * DAY) == ALL


def test_other_entities_never_grow_old():
    assert kinds_left(entries(VIEW), 9999 * DAY) == ALL


def test_the_time_of_older_entries_starts_at_the_upgrade():
    assert kinds_left(entries(RUN), 129 * DAY, since=100 * DAY) == ALL
    assert kinds_left(entries(RUN), 131 * DAY, since=100 * DAY) == {"undone", "carried"}


def test_a_deleted_entity_leaves_nothing_behind(tmp_path):
    records, store = [*entries(VIEW), pair("deleted", VIEW, Deleted(2 * DAY))], DiskStore(tmp_path)
    assert kinds_left(records, 2 * DAY + HOUR) == ALL | {"deleted"}
    assert kinds_left(records, 2 * DAY + HOUR + 1, store=store) == set()
    ledger = Ledger(store)
    assert (ledger.size, ledger.waiting, list(ledger.subjects())) == (0, 0, [])
    assert set(store.keys(b"")) == {b"\0checksum", b"#sizes", b"#waiting", RETENTION_KEY}


@pytest.mark.parametrize(
    ("deleted", "gap"),
    [(Deleted(2 * DAY, recreated=True), 0), (Deleted(DAY - 1), 0), (Deleted(2 * DAY), 2 * DAY + 1)],
    ids=["created again", "written since", "events were missed since"],
)
def test_an_entity_that_may_live_again_keeps_its_entries(deleted, gap):
    assert kinds_left([*entries(VIEW), pair("deleted", VIEW, deleted)], 3 * DAY, gap=gap) == ALL


@pytest.mark.parametrize(("retired", "left"), [(True, ALL - {"relayed"}), (False, set())])
def test_the_lineage_of_a_stub_outlives_a_hard_delete_only_if_it_was_retired(retired, left):
    merge = pair("merge", VIEW, Merge(ds("hive:real"), "case+stub", None, None, VIEW, retired))
    records = [*entries(VIEW), merge, pair("deleted", VIEW, Deleted(2 * DAY))]
    assert kinds_left(records, 99 * DAY) == {"merge", *left}


def test_only_series_that_were_replaced_are_deleted(registry):
    relay = PatchedRelay(registry.url, tables(200), heal=PATCHES)
    for n in range(200):
        relay.take([relay.record(VIEW, LINEAGE, adds_upstream(n))])
    ledger, about = relay.ledger, subject(VIEW, LINEAGE)
    ledger.apply([(RETENTION_KEY, encode(Retention(1)))])
    expiry, writes = Expiry(ledger, DAY, HOUR), ledger.writes(about)
    assert not any(expiry.sweep(DAY))  # the record that links to one may be on its way
    expired = [(each.key, None) for each in expiry.sweep(DAY) if each]
    ledger.apply(expired)
    assert expired
    assert (ledger.writes(about), ledger.entries["earlier"]) == (writes, len(writes) - 1)
