"""A command that is interrupted, throttled or left without an answer loses no rewrite and skips no work."""

import itertools
import subprocess
import sys
import threading
import time

import pytest

from tests.support.metadata import ds, lineage, upstreams_of

LINEAGE = "upstreamLineage"
REAL, BROKEN, OTHER = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T"), ds("snowflake:other")
VIEWS = [ds(f"looker:v{n:02}") for n in range(30)]
SCAN, UNDO = ("repair", "scan"), ("undo", "--rule", "case")


@pytest.fixture
def options(world, gms):
    gms.model.ingest(REAL)
    for view in VIEWS:
        gms.model.write(view, LINEAGE, lineage(BROKEN))
    gms.page_limit = 10
    repair = {"via": "rest", "writes_per_second": 1000}
    return "--apply", "--config", world.config(datahub={"server": gms.url}, repair=repair)


def stored(gms):
    return {urn for view in VIEWS for urn in upstreams_of(gms.model.aspect(view, LINEAGE))}


def written_by(call):
    """The entity that a call writes, if it is a write."""
    return call.path == "/aspects" and call.body["proposal"]["entityUrn"]


def kill_after_a_write(gms, number, *arguments):
    """Runs a command, and kills it when GMS has stored that write and has not yet answered."""
    writes, stored_it, killed = itertools.count(1), threading.Event(), threading.Event()

    def fault(call):
        if written_by(call) and (n := next(writes)) >= number:
            if n == number:
                gms.answer(call)
                stored_it.set()
            killed.wait(60)
            return "hang up"
        return None

    gms.fault = fault
    with subprocess.Popen([sys.executable, "-m", "streamheal", *map(str, arguments)]) as process:
        try:
            assert stored_it.wait(60)
        finally:
            process.kill()
    killed.set()
    gms.fault = lambda call: None


def test_undo_takes_back_every_write_of_a_scan_that_was_killed(gms, streamheal, options):
    kill_after_a_write(gms, 13, *SCAN, *options)
    assert stored(gms) == {REAL, BROKEN}
    assert (streamheal(*UNDO, *options).exit_code, stored(gms)) == (0, {BROKEN})


def test_a_scan_that_is_resumed_at_once_heals_the_rest(gms, streamheal, options):
    kill_after_a_write(gms, 13, *SCAN, *options)
    assert (streamheal(*SCAN, *options).exit_code, stored(gms)) == (0, {REAL})


def test_undo_takes_back_a_write_whose_answer_was_lost_before_someone_edited_it(gms, streamheal, options):
    def lose_the_answer_and_edit(call):
        if written_by(call) == VIEWS[0]:
            gms.fault = lambda call: None
            gms.answer(call)
            aspect, metadata = gms.model.entities[VIEWS[0]][LINEAGE]
            edited = {**aspect, "upstreams": aspect["upstreams"] + lineage(OTHER)["upstreams"]}
            gms.model.write(VIEWS[0], LINEAGE, edited, system_metadata=metadata)
            return "hang up"
        return None

    gms.fault = lose_the_answer_and_edit
    streamheal(*SCAN, *options)
    assert stored(gms) == {REAL, OTHER}
    assert (streamheal(*UNDO, *options).exit_code, stored(gms)) == (0, {BROKEN, OTHER})


def test_undo_takes_back_a_write_that_gms_stores_after_the_last_retry(gms, streamheal, options):
    late = []
    gms.fault = lambda call: written_by(call) == VIEWS[-1] and (late.append(call) or (500, {}))
    scan = streamheal(*SCAN, *options)
    gms.fault = lambda call: None
    assert gms.answer(late[0])[0] == 200
    assert stored(gms) == {REAL}
    assert (streamheal(*UNDO, *options).exit_code, stored(gms), scan.exit_code) == (0, {BROKEN}, 1)


def test_a_throttled_scan_fails_and_the_next_one_does_what_it_left(gms, streamheal, options):
    gms.fault = lambda call: written_by(call) == VIEWS[3] and (429, {}, {"Retry-After": "0"})
    scan = streamheal(*SCAN, *options)
    assert (scan.exit_code, "1 throttled by GMS" in scan.stderr) == (1, True), scan.stderr
    gms.fault = lambda call: None
    assert (streamheal(*SCAN, *options).exit_code, stored(gms)) == (0, {REAL})


def test_no_write_is_sent_again_before_the_time_that_gms_has_asked_for(gms, streamheal, options):
    times = []

    def throttle_once(call):
        if written_by(call) == VIEWS[0]:
            times.append(time.monotonic())
            return len(times) == 1 and (429, {}, {"Retry-After": "2"})
        return None

    gms.fault = throttle_once
    assert (streamheal(*SCAN, *options).exit_code, stored(gms)) == (0, {REAL})
    assert times[1] - times[0] >= 2


def test_a_redo_that_was_killed_goes_on_when_it_is_run_again(gms, streamheal, options):
    streamheal(*SCAN, *options)
    streamheal(*UNDO, *options)
    kill_after_a_write(gms, 5, "redo", "--rule", "case", *options)
    assert stored(gms) == {REAL, BROKEN}
    assert (streamheal("redo", "--rule", "case", *options).exit_code, stored(gms)) == (0, {REAL})


@pytest.mark.parametrize("selection", [["--rule", "case"], ["--all"]])
def test_undo_needs_no_audit(world, gms, streamheal, options, selection):
    streamheal(*SCAN, *options)
    world.expire("audit")
    assert (streamheal("undo", *selection, *options).exit_code, stored(gms)) == (0, {BROKEN})
    assert [gms.model.aspect(view, LINEAGE) for view in VIEWS] == [lineage(BROKEN)] * len(VIEWS)
