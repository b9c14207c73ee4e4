import json

import requests

from tests.support import avro
from tests.support.metadata import VIEW, ds, healed_lineage, item, lineage, schema, upstreams_of
from tests.support.world import eventually

REAL, MISCASED = ds("snowflake:DB.S.T"), ds("snowflake:Db.s.t")


def relayed(world, *references):
    before = len(world.read())
    world.send(avro.record(VIEW, "upstreamLineage", lineage(*references)), b"k")
    return avro.aspect_of(world.read(at_least=before + 1)[-1].value())


def test_nothing_is_relayed_before_the_table_has_caught_up(world):
    others = [ds(f"hive:t{n}") for n in range(30_000)]
    events = [(urn, avro.record(urn, "datasetKey", {}, schema_id=avro.CHANGELOG)) for urn in [*others, REAL]]
    world.send_all(events, "changelog", partition=0)
    world.propose(VIEW, "upstreamLineage", lineage(MISCASED))
    service = world.start()

    assert eventually(lambda: service.status("/readyz")) == 503
    assert service.status("/healthz") == 200
    assert service.ready().metric("table_datasets") == len(events)
    assert upstreams_of(avro.aspect_of(world.read(at_least=1)[0].value())) == [REAL]


def test_readyz_names_what_it_waits_for(world):
    service = world.start(topics={"changelog": f"{world.group}-late"})
    eventually(lambda: service.status("/readyz"))
    eventually(lambda: "-late does not exist" in requests.get(f"{service.url}/readyz").text)
    world.create("late")
    service.ready()


def test_the_table_follows_creates_deletes_and_restates(world):
    lower = ds("snowflake:db.s.t")
    service = world.start().ready()
    steps = [
        ((REAL, "aliases", {"lowercasedUrn": lower}), 1, REAL),
        ((lower, "datasetKey", {}), 2, lower),
        ((lower, "status", {"removed": True}), 1, REAL),
        ((REAL, "datasetKey", None, "DELETE"), 0, MISCASED),
        ((lower, "status", {"removed": False}, "RESTATE"), 1, lower),
    ]
    for event, size, target in steps:
        world.happen(*event)
        eventually(lambda size=size: service.metric("table_datasets") == size)
        assert upstreams_of(relayed(world, MISCASED)) == [target]


def test_an_unreadable_event_is_counted_and_the_rest_go_on(world):
    world.send_all([(b"k", None), (b"k", b"junk")], "changelog")
    world.happen(REAL, "schemaMetadata", b"{broken")
    service = world.start().ready()

    assert service.metric("changelog_unreadable_total") == 3
    assert upstreams_of(relayed(world, MISCASED)) == [REAL]


def test_the_table_outlives_the_changelog_and_the_state_folder(world):
    world.happen(REAL, "schemaMetadata", schema("A"))
    assert world.start().ready().stop() == 0
    world.expire("changelog")
    service = world.start(state_dir=str(world.folder / "empty")).ready()

    assert upstreams_of(relayed(world, MISCASED)) == [REAL]
    assert service.metric("table_complete") == 1


def test_without_the_changelogs_start_only_exact_references_get_a_verdict(world):
    world.ingest(ds("snowflake:db.s.t"))
    world.expire("changelog")
    world.ingest(REAL)
    service = world.start(heal={"stamp_match_type": True}).ready()

    exact, miscased = relayed(world, REAL, MISCASED)["upstreams"]
    assert exact["matchType"] == "EXACT"
    assert miscased == lineage(MISCASED)["upstreams"][0]
    assert service.metric("table_complete") == 0
    eventually(lambda: service.metric("references_skipped_total", reason="incomplete_table") == 1)
    assert "not read from offset 0" in service.log

    service.stop()
    world.start(catalog={"assume_complete": True}).ready()
    assert upstreams_of(relayed(world, MISCASED)) == [REAL]


def test_events_that_expire_unread_make_the_table_incomplete(world):
    world.ingest(REAL)
    world.start().ready().stop()
    world.ingest(ds("snowflake:db.s.t"))
    world.expire("changelog")
    service = world.start().ready()

    assert service.metric("changelog_gaps_total") == 1
    assert upstreams_of(relayed(world, MISCASED)) == [MISCASED]


def test_a_new_catalog_topic_is_filled_again_and_the_old_store_dropped(world):
    world.ingest(REAL)
    world.start().ready().stop()
    world.delete("catalog")
    service = world.start().ready()

    assert "another cluster, topic or release" in service.log
    assert upstreams_of(relayed(world, MISCASED)) == [REAL]


def test_a_catalog_topic_that_lost_records_is_refused(world):
    world.create("catalog")
    world.start().ready().stop()
    world.expire("catalog")
    service = world.start()

    assert service.exit_code() == 1
    assert "cleanup.policy=compact" in service.log


def test_commands_read_the_catalog_topic_when_given_no_file(world, streamheal, tmp_path):
    world.ingest(REAL)
    world.start().ready()
    source = tmp_path / "in.json"
    source.write_text(json.dumps([item(VIEW, "upstreamLineage", lineage(MISCASED))]))

    result = streamheal("heal", source, "--config", world.config())
    assert json.loads(result.stdout)[0]["aspect"]["json"] == healed_lineage(REAL, MISCASED)
