"""`undo --list` and `redo` on a real broker, with the model of DataHub behind GMS and the output topic."""

import json

import pytest

from tests.support.audit import audit_record, write_audit
from tests.support.datahub import on_kafka
from tests.support.metadata import VIEW, col, ds, lineage, upstreams_of
from tests.support.world import eventually

REAL, BROKEN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T")
OTHER, LINEAGE = ds("tableau:other"), "upstreamLineage"
MOVED = {"name": "moved", "platform": "hive", "to_platform": "snowflake"}


@pytest.fixture
def datahub(world, gms):
    with on_kafka(gms.model, world) as model:
        model.ingest(REAL, "Id")
        yield model


@pytest.fixture
def run(world, gms, streamheal):
    def run(*arguments, code=0, **settings):
        result = streamheal(*arguments, "--config", world.config(datahub={"server": gms.url}, **settings))
        assert result.exit_code == code, result.output
        result.lines = [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]
        return result

    return run


def written_by(pipeline):
    return {"pipelineName": pipeline, "runId": f"{pipeline}-1", "lastObserved": 5}


def points_at(datahub, *urns, entity=VIEW):
    eventually(lambda: upstreams_of(datahub.aspect(entity, LINEAGE) or lineage()) == list(urns))


@pytest.mark.parametrize("repair", [False, True])
def test_one_pipeline_is_undone_and_redone_after_its_audit_records_have_expired(
    world, gms, datahub, run, repair
):
    original = lineage(BROKEN, columns=[col(BROKEN, "ID")])
    world.start(repair={"enabled": repair}, datahub={"server": gms.url}).ready()
    for entity, pipeline in (VIEW, "looker-eu"), (OTHER, "tableau"):
        world.propose(entity, LINEAGE, original, systemMetadata=written_by(pipeline))
        points_at(datahub, REAL, entity=entity)
    world.read("audit", 4)
    healed = datahub.aspect(VIEW, LINEAGE)

    assert "Similar: looker-eu" in run("undo", "--pipeline", "looker").stderr
    run("undo", "--pipeline", "looker-*", "--apply")
    eventually(lambda: datahub.aspect(VIEW, LINEAGE) == original)
    assert upstreams_of(datahub.aspect(OTHER, LINEAGE)) == [REAL]
    world.expire("audit")
    held = run("undo", "--list", "--json").lines
    assert [(each["entity"], each["before"], each["rule"], each["run"]) for each in held] == [
        (VIEW, before, "case", "looker-eu-1") for before in (BROKEN, col(BROKEN, "ID"))
    ]

    assert "lifted: 0" in run("redo", "--pipeline", "tableau", "--apply").stderr
    for command in ["redo"], ["undo", "--list"]:
        assert "No hold has --rule caes. Similar: case" in run(*command, "--rule", "caes").stderr
    selectors = "--run", "looker-*", "--rule", "case", "--since", "1h"
    assert [each["after"] for each in run("redo", *selectors).lines] == [REAL, col(REAL, "Id")]
    assert (run("undo", "--list", "--json").lines, datahub.aspect(VIEW, LINEAGE)) == (held, original)
    assert "lifted: 2, healed again: 2 references" in run("redo", *selectors, "--apply").stderr
    eventually(lambda: datahub.aspect(VIEW, LINEAGE) == healed)
    assert "Nothing is held back" in run("undo", "--list").stderr

    world.propose(VIEW, LINEAGE, lineage(BROKEN, OTHER), systemMetadata=written_by("next"))
    points_at(datahub, REAL, OTHER)


def test_a_named_rewrite_is_undone_and_redone_again_and_again_with_no_service(datahub, run):
    hive, heal = ds("hive:db.s.t"), {"rewrites": [MOVED]}
    datahub.ingest(ds("s3:a"))
    datahub.write(VIEW, LINEAGE, lineage(hive, ds("s3:A")), system_metadata=written_by("bi"))
    run("repair", "scan", "--apply", heal=heal)
    points_at(datahub, REAL, ds("s3:a"))
    for _ in range(2):
        run("undo", "--rule", "moved", "--apply", heal=heal)
        points_at(datahub, hive, ds("s3:a"))
        run("redo", "--rule", "moved", "--apply", heal=heal)
        points_at(datahub, REAL, ds("s3:a"))
    told = run("history", "--json", "--platform", "hive").lines
    assert [each["by"] for each in told] == ["scan", "undo", "redo", "undo", "redo"]
    run("undo", "--entity", VIEW, "--apply", heal=heal)
    points_at(datahub, hive, ds("s3:A"))
    run("redo", "--platform", "s3", "--apply", heal=heal)
    points_at(datahub, hive, ds("s3:a"))
    assert [each["source"] for each in run("undo", "--list", "--json").lines] == ["moved"]


def test_a_hold_that_names_only_its_two_ends_is_selected_as_far_as_can_be_told(world, datahub, run):
    world.create("ledger", config={"cleanup.policy": "compact"})
    world.send(b'{"kind": "origin", "v": 1}', "origin|5f0c1b7e", "ledger")
    world.create("audit")
    for entity, pipeline in (VIEW, "looker"), (OTHER, "tableau"):
        datahub.write(entity, LINEAGE, lineage(BROKEN), system_metadata=written_by(pipeline))
        hold = json.dumps({"kind": "undone", "pairs": [[BROKEN, REAL]], "v": 1}).encode()
        world.send(hold, f"undone|{LINEAGE}|{entity}", "ledger")
    write_audit(world, audit_record(entity=OTHER, pipeline="tableau", run="first"))

    # Only the audit tells more of such a hold, and it has a record of one of them.
    for selectors, expected in {
        (): ([VIEW, OTHER], False),
        ("--platform", "snowflake"): ([VIEW, OTHER], False),
        ("--rule", "case"): ([OTHER], True),
        ("--rule", "quotes"): ([], True),
        ("--run", "first"): ([OTHER], True),
    }.items():
        listed = run("undo", "--list", "--json", *selectors)
        assert ([each["entity"] for each in listed.lines], "may be" in listed.stderr) == expected
    assert "1 other may be meant too" in run("redo", "--since", "1d", "--apply").stderr
    points_at(datahub, REAL, entity=OTHER)
    points_at(datahub, BROKEN)
    run("redo", "--all", "--apply")
    points_at(datahub, REAL)


def test_a_redo_does_not_overtake_its_undo(world, gms, run):
    world.create("output")
    by_kafka = {"repair": {"via": "kafka"}}
    gms.model.ingest(REAL)
    gms.model.write(VIEW, LINEAGE, lineage(BROKEN), system_metadata=written_by("bi"))
    run("repair", "scan", "--apply", **by_kafka)
    gms.model.consume(world.read()[0].value())
    run("undo", "--rule", "case", "--apply", **by_kafka)
    assert "run redo again" in run("redo", "--all", "--apply", code=1, **by_kafka).stderr
    gms.model.consume(world.read()[1].value())
    run("redo", "--all", "--apply", **by_kafka)
    gms.model.consume(world.read()[2].value())
    assert upstreams_of(gms.model.aspect(VIEW, LINEAGE)) == [REAL]


def test_each_command_says_what_it_does_in_shadow(datahub, run):
    datahub.write(VIEW, LINEAGE, lineage(BROKEN), system_metadata=written_by("bi"))
    assert "shadow is true" in run("repair", "scan", "--apply", shadow=True).stderr
    assert [each["after"] for each in run("repair", "scan", shadow=True).lines] == [REAL]
    assert "only in shadow" in run("undo", "--pipeline", "bi").stderr
    run("repair", "scan", "--apply")
    points_at(datahub, REAL)
    assert "although shadow is true" in run("undo", "--pipeline", "bi", "--apply", shadow=True).stderr
    points_at(datahub, BROKEN)
    redone = run("redo", "--all", "--apply", shadow=True).stderr
    assert ("lifted: 1, would be healed" in redone, "changes no lineage" in redone) == (True, True)
    assert upstreams_of(datahub.aspect(VIEW, LINEAGE)) == [BROKEN]


def test_a_carried_edge_is_undone_and_redone(datahub, run):
    stub, raw, heal = BROKEN, ds("s3:raw"), {"stubs": "merge"}
    datahub.ingest(raw)
    datahub.write(stub, LINEAGE, lineage(raw), system_metadata=written_by("dbt"))
    datahub.write(VIEW, LINEAGE, lineage(stub), system_metadata=written_by("bi"))
    run("repair", "scan", "--apply", heal=heal)
    points_at(datahub, raw, entity=REAL)
    points_at(datahub, REAL)
    assert "a path through it is cut" in run("undo", "--pipeline", "dbt", heal=heal).stderr
    assert "is cut" not in run("undo", "--dataset", stub, "--apply", heal=heal).stderr
    points_at(datahub, entity=REAL)
    points_at(datahub, stub)
    run("redo", "--dataset", stub, "--apply", heal=heal)
    points_at(datahub, raw, entity=REAL)
    points_at(datahub, REAL)


@pytest.mark.parametrize(
    "arguments", [["redo"], ["redo", "--all", "--run", "a"], ["undo", "--list", "--apply"]]
)
def test_options_that_say_nothing_or_two_things_are_refused(streamheal, arguments):
    assert streamheal(*arguments).exit_code == 2
