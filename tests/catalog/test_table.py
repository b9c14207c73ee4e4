import random
import shutil
from contextlib import closing

import pytest

from streamheal.catalog import Table, disk
from streamheal.catalog.disk import DiskStore
from streamheal.catalog.events import entity_facets, event_facets, facts, in_flight_facets
from streamheal.catalog.records import BLANK, FACETS, WRITERS, ChangelogMark, ExpiredFact, Fact, SnapshotMark
from streamheal.catalog.rows import IN_FLIGHT_SECONDS
from streamheal.errors import StreamhealError
from streamheal.names.urns import fold
from tests.support.metadata import ds, happen, schema

URN = ds("snowflake:Db.T")
KEY = fold(URN)
URNS = [URN, KEY, ds("snowflake:DB.T"), ds("mysql:" + "Long" * 200)]
NOW = 10_000


def live(table, **options):
    return {dataset.urn: dataset for dataset in table.find(KEY, **options).datasets}


def random_fact(rng, writer):
    facet = rng.choice(FACETS[:2] + FACETS)
    value = tuple(rng.sample("abc", rng.randrange(3))) if facet == "columns" else rng.random() < 0.7
    return Fact(rng.choice(URNS), facet, writer, rng.choice([1, 2, 9_000_000, 9_000_001, 9_500_000]), value)


def interleaved(rng, streams):
    turns = [iter(stream) for stream in streams]
    order = [index for index, stream in enumerate(streams) for _ in stream]
    rng.shuffle(order)
    return [next(turns[index]) for index in order]


def compacted(rng, log):
    """Drops, at random, records that a later one of their key supersedes."""
    last = {fact.key: index for index, fact in enumerate(log)}
    return [fact for index, fact in enumerate(log) if last[fact.key] == index or rng.random() < 0.5]


def contents(log, rng):
    table = Table(clock=lambda: NOW)
    while log:
        count = rng.randrange(1, 20)
        table.apply(log[:count])
        log = log[count:]
    return table.size, [
        table.find(fold(urn), in_flight=each).datasets for urn in URNS for each in (True, False)
    ]


def test_the_table_is_the_same_however_the_writers_interleave_and_whatever_is_compacted():
    distinct = set()
    for seed in range(300):
        rng = random.Random(seed)
        streams = [[random_fact(rng, writer) for _ in range(rng.randrange(40))] for writer in WRITERS]
        expected = contents([fact for stream in streams for fact in stream], rng)
        for _ in range(3):
            assert contents(compacted(rng, interleaved(rng, streams)), rng) == expected, seed
        distinct.add(repr(expected))
    assert len(distinct) > 150


@pytest.mark.parametrize("order", [1, -1])
def test_an_old_snapshot_never_overwrites_a_newer_event(order):
    table = Table()
    snapshot = facts(URN, entity_facets({"schemaMetadata": schema("a")}), "snapshot", 5)
    deleted = facts(URN, event_facets("DELETE", "datasetKey", None), "changelog", 6)
    for records in [snapshot, deleted][::order]:
        table.apply(records)
    assert live(table) == {}
    happen(table, URN, "datasetKey", time=7)
    assert live(table)[URN].columns == ()


def test_a_fact_in_flight_lapses_unless_confirmed_and_never_overrides_removed():
    now = [NOW]
    table = Table(clock=lambda: now[0])
    happen(table, KEY, "status", {"removed": True})
    for urn in URNS[:3]:
        table.apply(table.learn(urn, in_flight_facets("UPSERT", "schemaMetadata", schema("a"))))
    assert (live(table).keys(), live(table, in_flight=False)) == ({URN, URNS[2]}, {})
    happen(table, URN, time=NOW * 1000 + 50)
    now[0] += IN_FLIGHT_SECONDS + 1
    assert live(table).keys() == {URN}


def test_a_proposal_teaches_only_by_a_schema_or_a_description():
    taught = [
        name
        for name in ("datasetKey", "status", "upstreamLineage", "container")
        if in_flight_facets("UPSERT", name, {})
    ]
    assert taught == ["container"]
    assert in_flight_facets("DELETE", "container", None) == {}


def test_what_was_learned_from_an_undelivered_batch_is_learned_again():
    table, facets = Table(), in_flight_facets("UPSERT", "container", {})
    assert table.learn(URN, facets)
    assert not table.learn(URN, facets)
    table.unlearn()
    assert live(table) == {}
    assert table.learn(URN, facets)


def test_the_facets_come_from_their_aspects():
    aspects = {
        "subTypes": {"typeNames": ["Sharded Table"]},
        "schemaMetadata": schema("a"),
        "status": {"removed": True},
    }
    assert entity_facets(aspects) == {
        "exists": True,
        "removed": True,
        "columns": ("a",),
        "described": True,
        "shard_set": True,
        "detailed": True,
        "upstreams": (),
    }
    assert entity_facets({"datasetKey": {}}) == {**BLANK, "exists": True}


@pytest.mark.parametrize(
    ("marks", "options", "complete"),
    [
        ([], {}, False),
        ([], {"assume_complete": True}, True),
        ([ChangelogMark(0, 2, 0)], {}, False),
        ([ChangelogMark(0, 2, 0), ChangelogMark(1, 2, 0)], {}, True),
        ([ChangelogMark(0, 1, 0)], {"has_gms": True}, False),
        ([ChangelogMark(0, 1, 5)], {}, False),
        ([ChangelogMark(0, 1, 5), SnapshotMark("snowflake", "PROD", 5, 9, 1)], {}, True),
        ([ChangelogMark(0, 1, 5), SnapshotMark("snowflake", "DEV", 5, 9, 1)], {}, False),
        ([SnapshotMark(None, None, 4, 9, 1), ChangelogMark(0, 1, 5)], {}, False),
    ],
)
def test_the_table_is_complete_only_where_its_marks_prove_it(marks, options, complete):
    table = Table(**options)
    table.apply(marks)
    assert table.find(KEY).complete == complete


@pytest.mark.parametrize(
    "damage",
    [
        None,
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: random.Random(1).randbytes(len(data)),
        lambda data: data.replace(b"Db.T", b"Db.X"),
    ],
)
def test_a_damaged_store_is_emptied_and_a_sound_one_kept(tmp_path, damage):
    store = DiskStore(tmp_path)
    for urn in URNS:
        happen(Table(store), urn, "schemaMetadata", schema(*map(str, range(2000))))
    store.close()
    if damage:
        (tmp_path / "data.mdb").write_bytes(damage((tmp_path / "data.mdb").read_bytes()))
    table = Table(DiskStore(tmp_path))
    assert (table.size, len(list(table.datasets()))) == ((0, 0) if damage else (4, 4))


def test_a_store_is_read_through_at_the_start_unless_it_was_closed_last_time(tmp_path, monkeypatch):
    reads, is_sound = [], disk._is_sound
    monkeypatch.setattr(disk, "_is_sound", lambda folder: reads.append(folder) or is_sound(folder))
    store = DiskStore(tmp_path / "closed")
    store.write({b"key": b"value"})
    store.close()
    with closing(DiskStore(tmp_path / "closed")) as store:
        shutil.copytree(tmp_path / "closed", tmp_path / "killed")
        assert (store.get(b"key"), reads) == (b"value", [])
    with closing(DiskStore(tmp_path / "killed")) as store:
        assert (store.get(b"key"), reads) == (b"value", [tmp_path / "killed"])


def test_the_size_counts_the_live_datasets_whichever_writer_spoke_last():
    rng, table = random.Random(7), Table()
    for _ in range(500):
        fact = rng.choice(URNS), rng.choice(["exists", "removed"]), rng.choice(WRITERS)
        is_expired = rng.random() < 0.1
        table.apply([ExpiredFact(*fact) if is_expired else Fact(*fact, rng.randrange(3), rng.random() < 0.6)])
        assert table.size == sum(each.live for each in table.datasets())


def test_a_store_reads_many_keys_as_it_reads_each(tmp_path):
    long = b"k" * 600
    with closing(DiskStore(tmp_path)) as store:
        store.write({b"short": b"1", long + b"a": b"2", long + b"b": b"3"})
        assert store.get_all([long + b"b", b"none", b"short", long, long + b"a"]) == [
            b"3",
            None,
            b"1",
            None,
            b"2",
        ]


def test_a_rebuild_removes_nothing_but_the_stores_own_files(tmp_path):
    (tmp_path / "mine.json").write_text("kept")
    (tmp_path / "data.mdb").write_text("damaged")
    store = DiskStore(tmp_path)
    store.write({b"key": b"value"})
    store.clear()
    assert store.get(b"key") is None
    with pytest.raises(StreamhealError, match=r"mine.json \(state_dir\)"):
        DiskStore(tmp_path / "mine.json")
    assert (tmp_path / "mine.json").read_text() == "kept"


@pytest.mark.parametrize(
    ("change_type", "properties", "detailed"),
    [
        ("UPSERT", {"name": "t", "customProperties": {}, "tags": []}, False),
        ("PATCH", [{"op": "add", "path": "/name", "value": "t"}], False),
        ("PATCH", {"patch": [{"op": "add", "path": "/description", "value": "d"}]}, True),
        ("UPSERT", {"name": "t", "qualifiedName": "d.t"}, True),
    ],
)
def test_a_name_alone_describes_a_dataset_but_not_in_detail(change_type, properties, detailed):
    facets = event_facets(change_type, "datasetProperties", properties)
    assert (facets["described"], facets.get("detailed", False)) == (True, detailed)
