"""`report` from a live install, with the model of DataHub behind a real broker."""

import json
import socket

import pytest

from tests.repair.test_stubs_on_kafka import REPAIR_ONLY, propose
from tests.support.datahub import on_kafka
from tests.support.metadata import ds
from tests.support.stubs import change_of, described, feeds, graph, shows
from tests.support.world import eventually

TABLES = [ds(f"postgres:eu.shop.public.{name}") for name in ("orders", "items", "stores")]
ORDERS, TOPIC, CHART = TABLES[0], ds("kafka:orders"), "urn:li:chart:(metabase,c)"
STUB = ds("postgres:EU.SHOP.PUBLIC.ORDERS")
HEAL = {
    "stubs": "merge",
    "rules": ["case", "quotes"],
    "rewrites": [
        {"name": "add-eu", "match": r"^shop\.", "replace": "eu.shop."},
        {"name": "stale", "match": r"^old\.", "replace": ""},
    ],
    "pins": {ds("hive:nobody"): ORDERS},
}


def write(model, writes, **metadata):
    for urn, name, aspect in writes:
        model.write(urn, name, aspect, change_of(aspect), metadata or None)


def test_it_shows_the_edges_held_up_and_does_not_promise_to_heal_what_is_undone(world, gms, streamheal):
    write(gms.model, [each for urn in (*TABLES, TOPIC) for each in described(urn)])
    (chart,) = shows("c", *(urn.replace("eu.", "") for urn in TABLES))
    write(gms.model, [(CHART, *chart[1:])], pipelineName="bi")
    write(gms.model, feeds(STUB, TOPIC), pipelineName="dbt")
    before = graph(gms.model)
    config = "--config", world.config(**REPAIR_ONLY, heal=HEAL, datahub={"server": gms.url})

    def report(*arguments):
        return json.loads(streamheal("report", "--json", *arguments, *config).stdout)

    assert (report()["work"], world.partitions("ledger")) == (None, [])
    healable = report()["totals"]["healable"]
    with on_kafka(gms.model, world) as datahub:
        streamheal("repair", "scan", "--apply", *config)
        eventually(lambda: graph(datahub) >= {(TOPIC, ORDERS), *((urn, CHART) for urn in TABLES)})
        found = report()
        work, (bi, dbt) = found["work"], found["work"]["rows"]
        assert (found["totals"]["healable"], work["table_edges"], work["column_edges"]) == (healable, 4, 1)
        assert (bi["writer"], bi["source"], bi["table_edges"]) == ("bi", "add-eu", 3)
        assert "platform_instance_map.postgres: eu" in bi["fix"]
        assert (dbt["writer"], dbt["before"], dbt["after"]) == ("dbt", STUB, ORDERS)
        assert work["unused_rules"] == ["quotes", "stale", f"pins[{ds('hive:nobody')}]"]
        assert report("--pipeline", "dbt")["work"]["rows"] == [dbt]
        for form in ("--details", "--html"):
            assert "bi: rewritten name, by add-eu" in streamheal("report", form, *config).stdout

        streamheal("undo", "--since", "1h", "--apply", *config)
        eventually(lambda: graph(datahub) == before)
    found = report()
    assert (found["totals"]["healable"], found["work"]["rows"]) == (0, [])
    assert [(each["name"], each["unresolved"]) for each in found["causes"]] == [("undone", 3)]
    assert found["table_edges"]["after"] == found["table_edges"]["before"]
    assert "add-eu" not in found["work"]["unused_rules"]


def test_it_does_not_promise_to_heal_a_related_reference_that_is_undone(world, gms, streamheal):
    subjects = {"subjects": [{"entity": STUB}]}
    write(gms.model, [*described(ORDERS), ("urn:li:query:q", "querySubjects", subjects)])
    config = "--config", world.config(**REPAIR_ONLY, heal={"related": True}, datahub={"server": gms.url})

    def counts():
        found = json.loads(streamheal("report", "--json", *config).stdout)["related"]["totals"]
        return found["exact"], found["healable"], found["unresolved"]

    assert counts() == (0, 1, 0)
    with on_kafka(gms.model, world):
        streamheal("repair", "scan", "--apply", *config)
        assert counts() == (0, 1, 0)
        streamheal("undo", "--since", "1h", "--apply", *config)
    assert counts() == (0, 0, 1)


def test_what_the_relay_alone_has_healed_counts_until_its_producer_is_fixed(world, gms, streamheal):
    write(gms.model, described(TOPIC))
    config = "--config", world.config(datahub={"server": gms.url})

    def held_up():
        return json.loads(streamheal("report", "--json", *config).stdout)["work"]["table_edges"]

    with on_kafka(gms.model, world) as datahub:
        world.start(datahub={"server": gms.url}).ready()
        propose(world, shows("c", ds("kafka:ORDERS")))
        eventually(lambda: graph(datahub))
        assert held_up() == 1
        propose(world, shows("c", TOPIC, ORDERS), run="fixed")
        eventually(lambda: len(graph(datahub)) == 2)
        assert held_up() == 0


@pytest.mark.parametrize("command", [["report"], ["explain", CHART]])
def test_a_ledger_that_cannot_be_read_is_noted_and_stops_nothing(gms, streamheal, tmp_path, command):
    write(gms.model, [*described(TOPIC), (CHART, *shows("c", ds("kafka:ORDERS"))[0][1:])])
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unanswered.getsockname()[1]}"
        kafka = {"bootstrap": address, "schema_registry_url": f"http://{address}"}
        (tmp_path / "c.yaml").write_text(json.dumps({"kafka": kafka, "datahub": {"server": gms.url}}))
        result = streamheal(*command, "--config", tmp_path / "c.yaml")
    assert (result.exit_code, "The ledger could not be read" in result.stdout) == (0, True)


def test_a_rule_with_a_mistyped_target_is_named_and_is_not_called_needless(world, gms, streamheal):
    pinned, renamed, unwritten, typo = (
        ds(f"hive:{name}") for name in ("pinned", "old", "un%28written%29", "typo")
    )
    write(gms.model, [*described(TOPIC), (CHART, *shows("c", pinned, ds("hive:OLD"))[0][1:])])
    heal = {"pins": {pinned: typo, unwritten: typo}, "renames": {renamed: typo}}
    world.create("ledger", config={"cleanup.policy": "compact"})
    config = world.config(**REPAIR_ONLY, heal=heal, datahub={"server": gms.url})
    found = json.loads(streamheal("report", "--json", "--config", config).stdout)
    assert found["work"]["unused_rules"] == [f"pins[{unwritten}]"]
    assert found["notes"] == [
        f"heal.{rule} leads to {typo}, which is not in the catalog. Correct it, or ingest it."
        for rule in (f"pins[{pinned}]", f"pins[{unwritten}]", f"renames[{renamed}]")
    ]
    for form in ((), ("--html",)):
        assert streamheal("report", *form, "--config", config).stdout.count("hive,un(written),PROD") == 2


def test_an_edge_that_is_held_up_need_not_be_whole(world, gms, streamheal):
    write(gms.model, [*described(ORDERS), *described(TOPIC), *feeds(STUB, TOPIC, ds("s3:never/ingested"))])
    config = "--config", world.config(**REPAIR_ONLY, heal=HEAL, datahub={"server": gms.url})
    before = json.loads(streamheal("report", "--json", *config).stdout)["table_edges"]["before"]
    with on_kafka(gms.model, world):
        streamheal("repair", "scan", "--apply", *config)
    found = json.loads(streamheal("report", "--json", *config).stdout)
    assert (before["mendable"], found["work"]["table_edges"]) == (1, 2)
    assert (found["today"]["table_edges"]["whole"], found["today"]["table_edges"]["never_ingested"]) == (1, 1)
