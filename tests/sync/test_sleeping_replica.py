"""A replica that sleeps in the middle of an expiry or a snapshot, while another takes over."""

import signal
import sys

import pytest

from tests.faults.verifier import read_records
from tests.support.metadata import ds
from tests.support.world import eventually

REAL, BROKEN, RUN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T"), "urn:li:dataProcessInstance:a"
QUICK = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 200, "linger.ms": 5000}

FALLS_ASLEEP = """
import os, signal, sys
from streamheal.cli.main import main
from streamheal.kafka.sender import Sender

send_all, queued = Sender.send_all, sys.argv.pop(1) == "queued"

def sleep_once(sender, sends):
    sends = list(sends)
    if not any(each.value is None or b"|snapshot|" in each.key for each in sends):
        return send_all(sender, sends)
    Sender.send_all = send_all
    queued and send_all(sender, sends)
    print("asleep", flush=True)
    signal.raise_signal(signal.SIGSTOP)
    try:
        queued or send_all(sender, sends)
        sender.drain()
    finally:
        os._exit(0)  # or it could get its turn back, and rightly write the same records

Sender.send_all = sleep_once
main()
"""

either_way = pytest.mark.parametrize(("fencing", "where"), [("auto", "queued"), ("off", "in hand")])


def start(world, fencing, where=None, **settings):
    command = [sys.executable, "-c", FALLS_ASLEEP, where, "run"] if where else None
    kafka = {"client": QUICK, "fencing": fencing}
    return world.start(command, kafka=kafka, state_dir=str(world.folder / (where or "next")), **settings)


def wake(sleeper):
    sleeper.process.send_signal(signal.SIGCONT)
    assert sleeper.exit_code() == 0


def last_values(world, role, part_of_key):
    records = read_records(world.client, world.topics[role], [0], "read_uncommitted")
    return [value for key, value in dict(records).items() if part_of_key.encode() in key]


@either_way
def test_it_erases_no_ledger_entry_that_was_written_again_meanwhile(world, fencing, where):
    world.ingest(REAL)
    world.propose(RUN, "dataProcessInstanceInput", {"inputs": [BROKEN]})
    sleeper = start(world, fencing, where, ledger={"run_retention_days": 2 / 86_400})
    eventually(lambda: "asleep" in sleeper.log)
    start(world, fencing).ready()
    world.propose(RUN, "dataProcessInstanceInput", {"inputs": [BROKEN, ds("snowflake:other")]})
    eventually(lambda: world.committed() == 2)
    living = last_values(world, "ledger", RUN)
    assert living and all(living)

    wake(sleeper)
    assert last_values(world, "ledger", RUN) == living


@either_way
def test_it_puts_no_old_snapshot_over_a_new_one(world, gms, fencing, where):
    gms.model.ingest(REAL, "old_column")
    sleeper = start(world, fencing, where, datahub={"server": gms.url})
    eventually(lambda: "asleep" in sleeper.log)
    gms.model.ingest(REAL, "new_column")
    successor = start(world, fencing, datahub={"server": gms.url}).ready()
    eventually(lambda: successor.metric("snapshots_total", result="complete"))

    wake(sleeper)
    (columns,) = last_values(world, "catalog", "columns|snapshot")
    assert b"new_column" in columns
