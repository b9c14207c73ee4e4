"""Repair, scan and undo on a real broker, with the model of DataHub reading the output topic."""

import json

import pytest
from datahub.metadata.schema_classes import UpstreamClass
from datahub.specific.dataset import DatasetPatchBuilder

from tests.support.datahub import on_kafka
from tests.support.metadata import CHART, VIEW, chart_info, col, ds, lineage, upstream, upstreams_of
from tests.support.world import eventually

REAL, BROKEN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T")
LINEAGE = "upstreamLineage"
BY_KAFKA = {"enabled": True, "via": "kafka"}
REPAIR_ONLY = {"relay": {"enabled": False}, "repair": BY_KAFKA}


@pytest.fixture
def datahub(world, gms):
    with on_kafka(gms.model, world) as model:
        yield model


def points_at(datahub, *urns, entity=VIEW):
    return eventually(
        lambda: (
            upstreams_of(datahub.aspect(entity, LINEAGE) or {"upstreams": [{"dataset": None}]}) == list(urns)
        )
    )


def audited(world, at_least):
    return [json.loads(message.value()) for message in world.read("audit", at_least)]


def test_what_waits_survives_the_loss_of_the_replica_and_its_disk(world, datahub, tmp_path):
    service = world.start(**REPAIR_ONLY).ready()
    datahub.write(
        VIEW,
        LINEAGE,
        lineage(BROKEN),
        system_metadata={"runId": "bi-1", "lastObserved": 7, "pipelineName": "bi"},
    )
    eventually(lambda: service.metric("repair_waiting_aspects") == 1)
    eventually(lambda: world.committed("changelog", f"{world.group}-repair") == len(world.read("changelog")))
    service.kill()
    world.expire("changelog")
    service = world.start(**REPAIR_ONLY, state_dir=str(tmp_path / "empty")).ready()
    datahub.ingest(REAL)
    points_at(datahub, REAL)
    assert (
        datahub.entities[VIEW][LINEAGE][1].items()
        >= {"runId": "bi-1", "lastObserved": 7, "version": "2"}.items()
    )
    (record,) = audited(world, 1)
    expected = {
        "entity": VIEW,
        "before": BROKEN,
        "after": REAL,
        "rule": "case",
        "by": "repair",
        "pipeline": "bi",
        "run": "bi-1",
    }
    assert record.items() >= {**expected, "topic": world.topics["changelog"], "offset": 0}.items()
    eventually(lambda: service.metric("repair_waiting_aspects") == 0)
    assert service.metric("repairs_total", outcome="written") == len(world.read()) == 1
    assert {call.method for call in world.registry.calls} == {"GET"}


def test_beside_the_relay_a_patched_edge_follows_the_catalog_and_its_remove(world, datahub):
    real, broken = ds("s3:b/t"), ds("s3:B/T")
    datahub.ingest(real)
    service = world.start(repair=BY_KAFKA, heal={"patches": "heal"}).ready()
    with world.emitter() as emitter:

        def emit(builder):
            emitter.emit(builder.build()[0])
            emitter.flush()

        emit(DatasetPatchBuilder(VIEW).add_upstream_lineage(UpstreamClass(broken, "COPY")))
        points_at(datahub, real)
        datahub.write(real, "status", {"removed": True})
        points_at(datahub, broken)
        eventually(lambda: service.metric("repair_waiting_aspects") == 1)
        datahub.write(real, "status", {"removed": False})
        points_at(datahub, real)
        # Until the replica's ledger has that repair, the remove is left to repair and not redirected.
        eventually(lambda: service.metric("repair_waiting_aspects") == 0)
        emit(DatasetPatchBuilder(VIEW).remove_upstream_lineage(broken))
        points_at(datahub)
    eventually(lambda: service.metric("patch_removes_translated_total") == 1)
    assert service.metric("patch_skipped_total") == 0


def test_shadow_changes_nothing_and_is_made_good_afterwards(world, datahub, gms, streamheal):
    datahub.ingest(REAL)
    service = world.start(repair=BY_KAFKA, shadow=True).ready()
    sent = world.propose(VIEW, LINEAGE, lineage(BROKEN))
    assert {(each["by"], each["shadow"]) for each in audited(world, 2)} == {("relay", True), ("repair", True)}
    assert [message.value() for message in world.read()] == [sent]
    eventually(lambda: service.metric("records_total", outcome="healed") == 1)
    assert service.stop() == 0
    undone = streamheal(
        "undo", "--rule", "case", "--apply", "--config", world.config(datahub={"server": gms.url})
    )
    assert "aspects with such rewrites: 0" in undone.stderr
    world.start(repair=BY_KAFKA).ready()
    points_at(datahub, REAL)


@pytest.mark.parametrize("repair", [False, True])
def test_heal_then_undo_gives_back_the_original_for_good(world, datahub, gms, streamheal, repair):
    mended, kept = ds("looker:mended"), ds("looker:kept")
    datahub.ingest(REAL, "Id")
    original = lineage(BROKEN, columns=[col(BROKEN, "ID")])
    original["upstreams"].append(upstream(ds("snowflake:Db.S.T")))
    service = world.start(repair={**BY_KAFKA, "enabled": repair}).ready()
    for entity, run, aspect in (
        (VIEW, "bad", original),
        (kept, "good", lineage(BROKEN)),
        (mended, "bad", lineage(BROKEN)),
        (mended, "later", lineage(REAL, ds("snowflake:x"))),
    ):
        world.propose(entity, LINEAGE, aspect, systemMetadata={"runId": run, "lastObserved": 5})
    assert [each["merged"] for each in audited(world, 5) if each["merged"]] == original["upstreams"][1:]
    points_at(datahub, REAL)
    points_at(datahub, REAL, entity=kept)
    points_at(datahub, REAL, ds("snowflake:x"), entity=mended)

    undo = (
        "undo",
        "--run",
        "bad",
        "--platform",
        "snowflake",
        "--since",
        "1h",
        "--config",
        world.config(datahub={"server": gms.url}),
    )
    dry = streamheal(*undo)
    assert [json.loads(line)["entity"] for line in dry.stdout.splitlines()] == [VIEW] * 3
    assert len(world.read()) == 4
    assert streamheal(*undo, "--apply").exit_code == 0
    eventually(lambda: datahub.aspect(VIEW, LINEAGE) == original)
    assert datahub.entities[VIEW][LINEAGE][1]["runId"] == "bad"

    again = world.propose(VIEW, LINEAGE, original)
    assert again in [message.value() for message in world.read(at_least=5)]
    assert service.stop() == 0
    assert datahub.aspect(VIEW, LINEAGE) == original
    assert [upstreams_of(datahub.aspect(each, LINEAGE))[0] for each in (kept, mended)] == [REAL, REAL]


@pytest.mark.parametrize("arguments", [[], ["--since", "yesterday"]])
def test_undo_needs_to_be_told_what(streamheal, arguments):
    assert streamheal("undo", *arguments).exit_code == 2


def test_a_scan_is_dry_by_default_resumes_and_leaves_what_waits_to_the_service(world, gms, streamheal):
    views, later = [ds(f"looker:v{n}") for n in range(5)], ds("snowflake:later")
    gms.model.ingest(REAL)
    gms.model.write(CHART, "chartInfo", chart_info(ds("snowflake:LATER")))
    for view in views:
        gms.model.write(view, LINEAGE, lineage(BROKEN), system_metadata={"runId": "old"})
    gms.page_limit = 2
    with_gms = {"relay": {"enabled": False}, "repair": {"enabled": True}, "datahub": {"server": gms.url}}
    scan = "repair", "scan", "--config", world.config(**with_gms)
    with on_kafka(gms.model, world) as datahub:
        dry = streamheal(*scan)
        assert [json.loads(line)["entity"] for line in dry.stdout.splitlines()] == views
        assert "would be repaired: 5 (5 references), waiting: 1" in dry.stderr
        assert (world.read(), world.partitions("ledger")) == ([], [])

        second_page = {"scrollId": views[1], "systemMetadata": "true"}  # of lineage, not of the catalog
        gms.fault = lambda call: call.query.items() >= second_page.items() and (401, {})
        cut_short = streamheal(*scan, "--apply")
        assert (cut_short.exit_code, "401" in cut_short.stderr) == (1, True), cut_short.stderr
        gms.fault = lambda call: None
        resumed = streamheal(*scan, "--apply")
        assert "going on from" in resumed.stderr
        assert [json.loads(line)["entity"] for line in resumed.stdout.splitlines()] == views[2:]
        for view in views:
            points_at(datahub, REAL, entity=view)
        assert {datahub.entities[view][LINEAGE][1]["runId"] for view in views} == {"old"}
        assert "lineage aspects: 6, would be repaired: 0" in streamheal(*scan).stderr

        world.start(**with_gms).ready()
        datahub.ingest(later)
        datahub.ingest(BROKEN)
        eventually(lambda: datahub.aspect(CHART, "chartInfo")["inputs"][0]["string"] == later)
        points_at(datahub, BROKEN, entity=views[0])


def test_a_scan_reads_the_catalog_again_for_a_newer_write_and_is_undone_bit_by_bit(world, gms, streamheal):
    newer, other = ds("looker:newer"), ds("s3:OTHER")
    gms.model.ingest(REAL)
    gms.model.ingest(ds("s3:other"))
    gms.model.write(VIEW, LINEAGE, lineage(BROKEN, other))
    gms.model.write(newer, LINEAGE, lineage())
    config = "--config", world.config(datahub={"server": gms.url})

    def write_during_the_scan(call):
        if call.query.get("systemMetadata") == "true" and "scroll" in call.path:
            gms.model.ingest(BROKEN)
            gms.model.write(newer, LINEAGE, lineage(BROKEN))

    gms.fault = write_during_the_scan
    with on_kafka(gms.model, world) as datahub:
        scan = streamheal("repair", "scan", "--apply", *config)
        assert {json.loads(line)["entity"] for line in scan.stdout.splitlines()} == {VIEW}
        assert (scan.exit_code, upstreams_of(datahub.aspect(newer, LINEAGE))) == (0, [BROKEN])
        points_at(datahub, REAL, ds("s3:other"))
        for platform, expected in ("s3", [REAL, other]), ("snowflake", [BROKEN, other]):
            assert "undone: 1" in streamheal("undo", "--platform", platform, "--apply", *config).stderr
            points_at(datahub, *expected)
