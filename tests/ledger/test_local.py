"""With only `datahub.server`, the commands keep the ledger and the audit in the state folder."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from copy import deepcopy

import pytest

from streamheal.ledger.local import ledger_file, open_local_ledger
from tests.support import sheets
from tests.support.metadata import VIEW, ds, lineage, upstreams_of
from tests.support.openlineage import lineage_of
from tests.support.world import eventually

REAL, BROKEN, LINEAGE = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T"), "upstreamLineage"
VIEWS = [VIEW, *(ds(f"looker:view{number}") for number in range(5))]


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def config(gms, tmp_path, state):
    gms.model.ingest(REAL, "id")
    for view in VIEWS:
        gms.model.write(view, LINEAGE, lineage(BROKEN))
    path = tmp_path / "no-kafka.yaml"
    path.write_text(json.dumps({"datahub": {"server": gms.url}, "state_dir": str(state)}))
    return path


@pytest.fixture
def run(streamheal, config):
    def run(command, code=0, config=config):
        result = streamheal(*command.split(), "--config", config)
        assert result.exit_code == code, result.output
        return result

    return run


def upstreams(gms):
    return {urn for view in VIEWS for urn in upstreams_of(gms.model.aspect(view, LINEAGE))}


def test_a_scan_heals_once_and_can_be_shown_undone_and_redone(run, gms, state):
    before = deepcopy([gms.model.aspect(view, LINEAGE) for view in VIEWS])
    for command in ("repair scan", "history", "undo --all", "undo --list", "redo --all"):
        assert str(ledger_file(state)) in run(command).stderr
    run("report"), run("plan")
    assert not state.exists(), "only --apply creates anything"

    run("repair scan --apply")
    assert upstreams(gms) == {REAL}
    assert run("repair scan --apply").stdout == ""
    assert len(run("history --json").stdout.splitlines()) == len(VIEWS)
    assert run("history --json --until 2020-01-01").stdout == ""
    assert str(ledger_file(state)) in run("report --json").stderr

    run("undo --all --apply")
    assert [gms.model.aspect(view, LINEAGE) for view in VIEWS] == before
    assert len(run("undo --list --json").stdout.splitlines()) == len(VIEWS)
    run("repair scan --apply")
    assert upstreams(gms) == {BROKEN}, "what was undone stays undone"
    run("redo --all --apply")
    assert (upstreams(gms), run("undo --list --json").stdout) == ({REAL}, "")


def with_heal(config, **heal):
    config.write_text(json.dumps(json.loads(config.read_text()) | {"heal": heal}))


def expire_audit(state):
    with closing(sqlite3.connect(ledger_file(state))) as database, database:
        database.execute("DELETE FROM audit")


@pytest.mark.parametrize(("spelled", "after_undo"), [([BROKEN], BROKEN), ([BROKEN, REAL], REAL)])
def test_an_import_is_undone_without_the_audit_unless_a_later_one_names_the_dataset_itself(
    run, gms, state, tmp_path, spelled, after_undo
):
    def imported(source):
        (tmp_path / "in.csv").write_text(sheets.sheet(sheets.row(source, VIEW)))
        run(f"import {tmp_path / 'in.csv'} --to gms")
        return lineage_of(gms.model, sheets.LOAD)[0]

    assert [imported(each) for each in spelled] == [[REAL]] * len(spelled)
    expire_audit(state)
    run("undo --pipeline streamheal-import --apply")
    assert lineage_of(gms.model, sheets.LOAD)[0] == imported(spelled[-1]) == [after_undo]


def test_undo_warns_of_a_cut_path_only_if_other_references_stay_away_from_the_written_name(run, gms, config):
    with_heal(config, rewrites=[{"entity": "*looker*", "env": "DEV", "to_env": "PROD", "always": True}])
    views = [ds("looker:one"), ds("looker:two")]
    for view in views:
        gms.model.write(view, LINEAGE, lineage(REAL.replace("PROD", "DEV")), "UPSERT", {"pipelineName": "bi"})
    run("repair scan --apply")
    assert "is cut" in run(f"undo --entity {views[0]}").stderr
    whole = run("undo --pipeline bi")
    assert (len(whole.stdout.splitlines()), "is cut" in whole.stderr) == (2, False)


@pytest.mark.parametrize(("stamps", "left"), [(True, [None, "NORMALIZED"]), (False, ["EXACT", "NORMALIZED"])])
def test_undo_all_removes_the_stamps_that_can_be_streamheals(run, gms, config, stamps, left):
    with_heal(config, stamp_match_type=stamps)
    for view, stamp in zip(VIEWS, ("EXACT", "NORMALIZED"), strict=False):
        gms.model.write(view, LINEAGE, {"upstreams": [lineage(REAL)["upstreams"][0] | {"matchType": stamp}]})
    run("undo --all --apply")
    assert [gms.model.aspect(view, LINEAGE)["upstreams"][0].get("matchType") for view in VIEWS[:2]] == left


def test_check_tests_gms_and_the_folder_and_asks_for_no_kafka(run, gms, state):
    gms.alias_state = None
    findings = json.loads(run("check --strict --json").stdout)["findings"]
    assert {"ledger", "gms", "versions", "repair_writes"} <= {each["check"] for each in findings}
    assert {each["status"] for each in findings} == {"ok"}
    assert not state.exists()
    gms.may_write = lambda urn: False
    assert "Edit Entity" in run("check --strict", 1).stdout


@pytest.mark.parametrize("command", ["run", "cutover", "catalog sync"])
def test_what_needs_kafka_names_the_setting(run, streamheal, config, command):
    result = streamheal(*command.split(), "--config", config, env={"STREAMHEAL_HTTP__PORT": "0"})
    assert (result.exit_code, "set kafka.bootstrap" in result.stderr) == (2, True)


def test_every_write_of_a_scan_that_is_killed_can_be_undone(run, gms, config):
    def kill_at_the_first_write(call):
        if "action" in call.query:
            scan.kill()

    gms.fault = kill_at_the_first_write
    scan = subprocess.Popen(
        [sys.executable, "-m", "streamheal", "repair", "scan", "--apply", "--config", config]
    )
    assert scan.wait() == -signal.SIGKILL
    eventually(lambda: REAL in upstreams(gms))
    gms.fault = lambda call: None
    run("undo --all --apply")
    assert upstreams(gms) == {BROKEN}


def test_a_second_writer_is_refused_and_a_reader_is_not(run, gms, state):
    with open_local_ledger(state, writing=True):
        assert "another streamheal is writing" in run("repair scan --apply", 1).stderr
        run("repair scan"), run("history")
    assert upstreams(gms) == {BROKEN}


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:5000], lambda data: data[::-1]])
def test_a_damaged_file_stops_the_command_and_is_left_as_it_is(run, state, damage):
    run("repair scan --apply")
    path = ledger_file(state)
    path.write_bytes(damaged := damage(path.read_bytes()))
    for command in ("repair scan --apply", "undo --all --apply", "history", "check"):
        assert "restore it from a backup" in run(command, 1).output
    assert path.read_bytes() == damaged


def test_a_newer_format_is_refused(run, state):
    run("repair scan --apply")
    with closing(sqlite3.connect(ledger_file(state))) as database:
        database.execute("PRAGMA user_version = 2")
    assert "format version 2" in run("repair scan --apply", 1).stderr


def test_the_service_takes_the_entries_over_once_and_they_can_still_be_undone(run, world, gms, state):
    run("repair scan --apply")
    run(f"undo --entity {VIEW} --apply")
    history = run("history --json").stdout.splitlines()
    settings = {"datahub": {"server": gms.url}, "relay": {"enabled": False}}
    with_kafka = world.config(**settings)
    assert "is not on the topics yet" in run("history", config=with_kafka).stderr
    for _ in range(2):
        assert world.start(**settings).ready().stop() == 0
    assert "set kafka.bootstrap" in run("repair scan --apply", 2).stderr

    elsewhere = world.config(**settings, state_dir=str(world.folder / "elsewhere"))
    assert run("history --json", config=elsewhere).stdout.splitlines() == history
    assert [each.timestamp()[1] for each in world.read("audit")] == [
        json.loads(each)["time"] for each in history
    ]
    assert len(run("undo --list --json", config=elsewhere).stdout.splitlines()) == 1
    run("undo --all --apply", config=elsewhere)
    assert upstreams(gms) == {BROKEN}
    assert ledger_file(state).exists()


def test_a_command_that_writes_takes_them_over_too_and_keeps_the_topics_holds(run, world, gms):
    settings = {"datahub": {"server": gms.url}, "relay": {"enabled": False}}
    elsewhere = world.config(**settings, state_dir=str(world.folder / "elsewhere"))
    gms.model.ingest(ds("snowflake:other"))
    gms.model.write(VIEW, LINEAGE, lineage(ds("snowflake:OTHER")))
    run("repair scan --apply", config=elsewhere), run("undo --all --apply", config=elsewhere)
    gms.model.write(VIEW, LINEAGE, lineage(BROKEN))
    run("repair scan --apply"), run(f"undo --entity {VIEW} --apply")

    run("repair scan --apply", config=world.config(**settings))
    held = map(json.loads, run(f"undo --list --json --entity {VIEW}", config=elsewhere).stdout.splitlines())
    assert {each["before"] for each in held} == {BROKEN, ds("snowflake:OTHER")}


def test_the_original_spellings_survive_where_the_topic_has_seen_only_the_healed_aspect(run, world, gms):
    settings = {"datahub": {"server": gms.url}, "relay": {"enabled": False}}
    elsewhere = world.config(**settings, state_dir=str(world.folder / "elsewhere"))
    run("repair scan --apply"), run("repair scan --apply", config=elsewhere)
    run("repair scan --apply", config=world.config(**settings))
    run("undo --all --apply", config=elsewhere)
    assert upstreams(gms) == {BROKEN}


def test_no_second_ledger_is_started_in_the_folder_of_a_service(run, world):
    assert world.start().ready().stop() == 0
    assert "set kafka.bootstrap" in run("repair scan --apply", 2).stderr
