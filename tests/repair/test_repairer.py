import pytest
from datahub.specific.dataset import DatasetPatchBuilder

from streamheal.catalog.events import in_flight_facets
from streamheal.heal.origins import provenance_of
from streamheal.heal.restoring import restore
from streamheal.ledger.ledger import pair
from streamheal.ledger.records import HeldRewrite, Undone, subject
from streamheal.repair.events import read_observations
from streamheal.repair.pacing import MAX_TRIES
from tests.repair.rig import LINEAGE, Rig
from tests.support import avro
from tests.support.codec import CODEC
from tests.support.metadata import VIEW, col, ds, healer_of, lineage, upstream
from tests.support.patches import built

REAL, BROKEN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T")


@pytest.fixture
def healed():
    rig = Rig()
    rig.gms.ingest(REAL)
    rig.write(lineage(BROKEN))
    rig.settle()
    assert rig.upstreams() == [REAL]
    return rig


def test_a_repair_is_conditional_marked_and_keeps_the_run(healed):
    (proposal,) = map(avro.unframe, healed.sent)
    events = [avro.unframe(record) for record, _ in healed.changelog]
    first = next(each["systemMetadata"] for each in events if each["aspectName"] == "upstreamLineage")
    assert proposal["headers"]["If-Version-Match"] == "1"
    assert proposal["headers"]["X-Streamheal"] == "repair"
    assert proposal["systemMetadata"]["runId"] == "run-1"
    assert proposal["systemMetadata"]["lastObserved"] == first["lastObserved"]


def test_an_edge_follows_the_catalog(healed):
    for change, expected in [
        (lambda: healed.gms.write(REAL, "status", {"removed": True}), BROKEN),
        (lambda: healed.gms.write(REAL, "status", {"removed": False}), REAL),
        (lambda: healed.gms.ingest(BROKEN), BROKEN),
        (lambda: healed.gms.delete(BROKEN), REAL),
    ]:
        change()
        healed.settle()
        assert healed.upstreams() == [expected]
    assert [avro.unframe(each)["headers"]["If-Version-Match"] for each in healed.sent] == list("12345")
    assert [change.rule for change in healed.audited] == ["case", "original", "case", "original", "case"]


def test_a_column_waits_for_its_schema():
    rig = Rig()
    rig.gms.ingest(REAL)
    rig.write(lineage(columns=[col(REAL, "ID")]))
    rig.settle()
    assert (rig.sent, rig.ledger.waiting) == ([], 1)
    rig.gms.ingest(REAL, "Id")
    rig.settle()
    assert rig.gms.aspect(VIEW, LINEAGE)["fineGrainedLineages"][0]["upstreams"] == [col(REAL, "Id")]
    assert rig.ledger.waiting == 0


@pytest.mark.parametrize(
    "cancel",
    [
        lambda rig: rig.write(lineage()),
        lambda rig: rig.delete(VIEW),
        lambda rig: rig.gms.delete(VIEW, LINEAGE),
    ],
)
def test_a_newer_write_or_a_delete_cancels_what_waits(cancel):
    rig = Rig()
    rig.write(lineage(BROKEN))
    rig.settle()
    cancel(rig)
    rig.settle()
    rig.gms.ingest(REAL)
    rig.settle(600)
    assert (rig.sent, rig.ledger.waiting, list(rig.ledger.dependents(REAL))) == ([], 0, [])


def test_a_stamp_alone_is_no_reason_to_write():
    rig = Rig(heal={"stamp_match_type": True})
    rig.gms.ingest(REAL)
    rig.write(lineage(REAL, ds("snowflake:absent")))
    rig.settle(600)
    assert rig.sent == []


def test_a_producer_that_mends_its_spelling_is_believed(healed):
    healed.write(lineage(REAL))
    healed.gms.ingest(BROKEN)
    healed.settle(600)
    assert healed.upstreams() == [REAL]


def test_an_edit_of_another_edge_keeps_the_origin(healed):
    stored = healed.gms.aspect(VIEW, LINEAGE)
    healed.write({**stored, "upstreams": stored["upstreams"] + lineage(ds("snowflake:other"))["upstreams"]})
    healed.gms.ingest(BROKEN)
    healed.settle()
    assert healed.upstreams() == [BROKEN, ds("snowflake:other")]


def test_a_fixed_recipe_is_believed_though_its_first_run_also_adds_an_edge(healed):
    healed.write(lineage(REAL, ds("snowflake:other")))
    healed.gms.ingest(BROKEN)
    healed.settle()
    assert healed.upstreams() == [REAL, ds("snowflake:other")]


def test_it_backs_off_from_a_producer_that_keeps_the_old_spelling_but_never_past_the_cap(healed):
    waits = []
    for _ in range(12):
        healed.write(lineage(BROKEN))
        waits.append(0)
        while healed.settle() or healed.upstreams() != [REAL]:
            waits[-1] += 1
            healed.tick(1)
    assert waits == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 300]
    healed.tick(601)
    for _ in range(2):
        healed.write(lineage(BROKEN))
        healed.settle(1)
        assert healed.upstreams() == [REAL]


def test_a_repair_that_never_lands_is_tried_a_few_times_only():
    rig = Rig()
    rig.gms.ingest(REAL)
    rig.write(lineage(BROKEN))
    rig.gms.consume = lambda record: False
    for _ in range(10):
        rig.settle(900)
    assert len(rig.sent) == MAX_TRIES


def test_it_cannot_loop_with_a_gms_that_changes_what_it_is_given():
    rig = Rig()
    rig.gms.ingest(REAL)
    rig.write(lineage(BROKEN))

    def store_the_old_spelling(record):
        proposal = avro.unframe(record)
        aspect = {"upstreams": [upstream(BROKEN, properties={"n": str(len(rig.sent))})]}
        rig.gms.write(VIEW, LINEAGE, aspect, "UPSERT", proposal["systemMetadata"], proposal["headers"])

    rig.gms.consume = store_the_old_spelling
    rig.settle(3600)
    assert len(rig.sent) == MAX_TRIES


def test_writes_keep_to_the_rate_limit():
    rig = Rig(repair={"writes_per_second": 5})
    for n in range(20):
        rig.write(lineage(BROKEN), ds(f"looker:{n}"))
    rig.gms.ingest(REAL)
    sent = []
    for _ in range(5):
        rig.settle()
        sent.append(len(rig.sent))
        rig.tick(1)
    assert sent == [5, 10, 15, 20, 20]


def test_what_was_seen_in_shadow_is_audited_once_and_done_afterwards():
    rig = Rig(shadow=True)
    rig.gms.ingest(REAL)
    rig.write(lineage(BROKEN), relayed=True)
    rig.settle()
    rig.restart()
    rig.settle(600)
    assert (rig.sent, len(rig.audited), rig.upstreams()) == ([], 1, [BROKEN])
    rig.restart(shadow=False)
    rig.settle()
    assert rig.upstreams() == [REAL]


def test_a_fact_in_flight_starts_no_repair_and_ends_none_until_it_lapses():
    rig, other = Rig(), ds("looker:direct")
    rig.table.learn(REAL, in_flight_facets("UPSERT", "datasetProperties", {}))
    rig.write(lineage(BROKEN), other)
    rig.write(lineage(BROKEN), relayed=True)
    rig.settle(3000)
    assert (rig.sent, rig.upstreams(), rig.upstreams(other)) == ([], [REAL], [BROKEN])
    rig.settle(900)
    assert rig.upstreams() == [BROKEN]


@pytest.mark.parametrize(
    "scope", [{"upstream_platforms": [{"platform": "mysql"}]}, {"skip_pipelines": ["run-*"]}]
)
def test_an_edge_that_leaves_the_scope_stays_where_it_is(healed, scope):
    healed.restart(heal=scope)
    healed.settle(600)
    assert healed.upstreams() == [REAL]


def test_an_incomplete_table_takes_no_healed_edge_back(healed):
    healed.table = type(healed.table)(has_gms=True)
    healed.restart()
    healed.settle(600)
    assert healed.upstreams() == [REAL]


def test_what_was_undone_is_redone_by_neither_repair_nor_relay():
    rig = Rig()
    rig.ledger.apply([pair("undone", subject(VIEW, LINEAGE), Undone([HeldRewrite(BROKEN, REAL)]))])
    rig.gms.ingest(REAL)
    rig.materialize()
    rig.write(lineage(BROKEN), relayed=True)
    rig.settle(600)
    assert (rig.sent, rig.upstreams()) == ([], [BROKEN])


def test_under_skip_a_remove_finds_the_edge_that_repair_healed(healed):
    healed.write(built(DatasetPatchBuilder(VIEW).remove_upstream_lineage(BROKEN)), relayed=True)
    healed.consume()
    assert healed.upstreams() == []


def test_restoring_gives_back_merged_entries_whole_and_in_place():
    given = {
        "upstreams": [
            upstream(BROKEN, created={"time": 1}),
            upstream(ds("snowflake:x")),
            upstream(REAL, created={"time": 2}),
            upstream(ds("snowflake:Db.S.T"), created={"time": 3}),
        ]
    }
    result = healer_of([REAL], stamp_match_type=False).heal(VIEW, LINEAGE, given)
    assert len(result.aspect["upstreams"]) == 2
    assert restore(LINEAGE, result.aspect, provenance_of(LINEAGE, given, result)) == given


def test_what_is_taken_in_during_a_replay_is_looked_at_afterwards_though_no_sweep_is_due():
    rig = Rig()
    rig.gms.ingest(REAL)
    rig.settle()
    rig.write(lineage(BROKEN))
    record, time = rig.changelog[rig.repaired]
    seen = read_observations(record, [LINEAGE], CODEC, time=time, partition=0, offset=rig.repaired)
    rig.ledger.apply(rig.repairer.process(seen, current=False).ledger.items())
    rig.settle()
    assert rig.upstreams() == [REAL]
