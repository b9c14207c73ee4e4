"""The table with GMS behind it, and with proposals in flight, on a real broker."""

import json

from tests.support import avro
from tests.support.metadata import VIEW, col, ds, healed_lineage, lineage, schema, upstreams_of
from tests.support.world import eventually

REAL, BROKEN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T")
LINEAGE = "upstreamLineage"


def relayed(world, aspect):
    before = len(world.read())
    world.propose(VIEW, LINEAGE, aspect)
    return avro.aspect_of(
        [each for each in world.read(at_least=before + 1) if each.key() == VIEW.encode()][-1].value()
    )


def scrolls(gms):
    return [call for call in gms.calls if call.path.endswith("/scroll")]


def test_a_snapshot_fills_the_table_once_and_again_after_a_gap(world, gms):
    gms.model.ingest(REAL, "Id")
    listed = [{"platform": "snowflake", "platform_instance": "db"}, {"platform": "Snowflak"}]
    settings = {"datahub": {"server": gms.url}, "heal": {"upstream_platforms": listed}}
    service = world.start(**settings).ready()
    eventually(lambda: service.metric("table_complete") == 1)
    healed = relayed(world, lineage(BROKEN, columns=[col(BROKEN, "ID")]))
    assert healed["fineGrainedLineages"][0]["upstreams"] == [col(REAL, "Id")]
    assert healed["upstreams"][0]["matchType"] == "NORMALIZED"
    assert not [call for call in gms.calls if "graphql" in call.path]
    assert service.stop() == 0
    assert "0 datasets for Snowflak in PROD" in service.log
    assert "no reference so far names Snowflak of" in service.log

    service = world.start(**settings).ready()
    assert service.metric("table_complete") == 1
    assert service.stop() == 0
    assert len(scrolls(gms)) == 3  # an unknown platform is read as written and in lower case

    gms.model.delete(REAL)
    world.happen(REAL, "datasetKey", change_type="DELETE")
    world.expire("changelog")
    service = world.start(**settings).ready()
    eventually(lambda: service.metric("snapshots_total", result="complete") == 3)
    assert (service.metric("changelog_gaps_total"), service.metric("table_datasets")) == (1, 0)


def test_a_snapshot_that_recorded_no_upstreams_is_taken_again_once_stubs_may_be_left(world, gms):
    settings = {"datahub": {"server": gms.url}}
    service = world.start(**settings).ready()
    eventually(lambda: service.metric("snapshots_total", result="complete") == 1)
    assert service.stop() == 0
    last = world.read("catalog")[-1]
    released = {name: value for name, value in json.loads(last.value()).items() if name != "upstreams"}
    world.send(json.dumps(released), last.key(), "catalog")
    service = world.start(**settings, heal={"stubs": "merge"}).ready()
    eventually(lambda: service.metric("snapshots_total", result="complete") == 1)


def test_one_replica_takes_snapshots_on_the_interval(world, gms, tmp_path):
    gms.model.ingest(REAL)
    settings = {"datahub": {"server": gms.url}, "catalog": {"snapshot_interval_seconds": 0.5}}
    replicas = [world.start(**settings, state_dir=str(tmp_path / name)) for name in "ab"]
    for replica in replicas:
        replica.ready()
    taken = lambda: [replica.metric("snapshots_total", result="complete") for replica in replicas]  # noqa: E731
    gms.model.ingest(BROKEN)
    eventually(lambda: [replica.metric("table_datasets") for replica in replicas] == [2, 2])
    # The turn can move as the second replica joins, and the first still ends the snapshot that it began.
    early = sum(taken())
    eventually(lambda: sum(taken()) >= early + 4)
    before = taken()
    eventually(lambda: sum(taken()) >= sum(before) + 3)
    assert sum(now == then for now, then in zip(taken(), before, strict=True)) == 1


def test_while_no_snapshot_finishes_gms_is_asked_once_for_a_batch(world, gms):
    tables = [ds(f"snowflake:Db.T{n}") for n in range(40)]
    for urn in tables:
        gms.model.ingest(urn)
    gms.version, gms.page_limit = "v1.6.0", 45
    gms.fault = lambda call: call.path.endswith("/scroll") and (403, {})
    world.send_all(
        ((VIEW, avro.record(VIEW, LINEAGE, lineage(urn.replace("Db.T", "db.t")))) for urn in tables),
        partition=0,
    )
    service = world.start(datahub={"server": gms.url}).ready()
    assert [avro.aspect_of(each.value()) for each in world.read(at_least=40)] == [
        healed_lineage(urn, urn.replace("Db.T", "db.t")) for urn in tables
    ]
    assert len([call for call in gms.calls if "graphql" in call.path]) == 1
    eventually(lambda: service.metric("snapshots_total", result="failed"))
    assert service.metric("table_complete") == 0

    gms.fault = lambda call: (503, {})
    assert relayed(world, lineage(BROKEN)) == lineage(BROKEN)
    eventually(lambda: service.metric("references_skipped_total", reason="lookup_failed") == 1)
    gms.fault = lambda call: None
    eventually(lambda: service.metric("table_complete") == 1)


def test_catalog_sync_serves_commands_that_have_no_gms(world, gms, streamheal, tmp_path):
    gms.model.ingest(REAL)
    result = streamheal("catalog", "sync", "--config", world.config(datahub={"server": gms.url}))
    assert "1/1" in result.stderr
    file = tmp_path / "bi.json"
    file.write_text(
        json.dumps([{"entityUrn": VIEW, "aspectName": LINEAGE, "aspect": {"json": lineage(BROKEN)}}])
    )
    (item,) = json.loads(streamheal("heal", file, "--config", world.config()).stdout)
    assert upstreams_of(item["aspect"]["json"]) == [REAL]


def test_a_dataset_in_flight_is_known_to_the_next_record_and_to_other_replicas(world, tmp_path):
    stub, broken_stub = ds("snowflake:stub"), ds("snowflake:STUB")
    aspect = lineage(BROKEN, broken_stub, columns=[col(REAL, "ID")])
    records = [(REAL, "schemaMetadata", schema("Id")), (stub, "datasetKey", {}), (VIEW, LINEAGE, aspect)]
    world.send_all((VIEW, avro.record(*record)) for record in records)
    first = world.start().ready()
    healed = avro.aspect_of(world.read(at_least=3)[-1].value())
    expected = lineage(REAL, broken_stub, columns=[col(REAL, "Id")])
    expected["upstreams"][0]["properties"] = {"originalUrn": BROKEN}
    assert healed == expected
    assert first.metric("table_datasets") == 0
    assert first.stop() == 0
    world.start(state_dir=str(tmp_path / "other")).ready()
    assert relayed(world, aspect) == healed
