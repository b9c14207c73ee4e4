"""The relay before its table is complete: `python -m benchmarks.first_snapshot [RECORDS]`."""

import json
import sys
import time
import uuid
from pathlib import Path

from benchmarks import workload
from benchmarks.cluster import PARTITIONS, SETTINGS, cluster, counting, fill_catalog
from benchmarks.timing import check, medians, show
from benchmarks.workload import Proposal, Workload, is_right
from streamheal.lineage.references import Slot, references
from tests.support import avro
from tests.support.gms import GmsStandIn
from tests.support.world import World, merged

_CALL_SECONDS = 1.5


def _references(value: bytes) -> set[Slot]:
    record = avro.unframe(value)
    return set(references(record["aspectName"], json.loads(record["aspect"]["value"])))


def _is_not_wrong(given: Proposal, output: bytes) -> bool:
    """Each reference is either healed or as it was written, and none is missing."""
    if given.expected is None:
        return output == given.value
    found, written = _references(output), _references(given.value)
    return len(found) >= len(given.expected) and found <= written | given.expected


def _rate(world: World, given: Workload, gms: GmsStandIn | None) -> float:
    """With `gms`, the table starts empty. It is timed from when the relay is ready to its last record."""
    name = uuid.uuid4().hex[:8]
    world.topics.update({role: f"{name}-{role}" for role in ("output", "catalog", "ledger", "audit")})
    world.create("output", PARTITIONS)
    settings = SETTINGS
    if gms:
        settings = merged(SETTINGS, {"catalog": {"assume_complete": False}, "datahub": {"server": gms.url}})
    else:
        fill_catalog(world, given.catalog.items())
    service = world.start(**settings, kafka={"group": name}, state_dir=str(world.folder / name)).ready()
    started = time.time()
    with counting(world, "output") as written:
        while written() < len(given.proposals):
            check(service.process.poll() is None, f"the relay stopped:\n{service.log}")
            time.sleep(0.5)
    check(not (gms and service.metric("table_complete")), "the snapshot ended before the records did")
    check(not gms or service.metric("gms_lookups_total") > 0, "the relay had no question for GMS")
    messages = world.read(at_least=len(given.proposals))
    service.kill()
    check(len(messages) == len(given.proposals), "records were repeated")
    by_key: dict[bytes, list[bytes]] = {}
    for message in reversed(messages):
        by_key.setdefault(message.key(), []).append(message.value())
    is_good = _is_not_wrong if gms else is_right
    check(all(is_good(each, by_key[each.key].pop()) for each in given.proposals), "an edge is wrong")
    times = [message.timestamp()[1] / 1000 for message in messages]
    return len(messages) / (max(times) - min(started, *times))


def first_snapshot(repeats: int, folder: Path | None, records: int = 200_000) -> None:
    """The relay during the first snapshot, with a GMS that takes 1.5 s a call"""
    given = workload.mixed(records)
    with cluster() as world, GmsStandIn() as gms:
        for urn, columns in given.catalog.items():
            gms.model.ingest(urn, *columns)
        gms.delay, gms.page_limit = _CALL_SECONDS, 5  # small pages make the snapshot outlast the run
        world.send_all((each.key, each.value) for each in given.proposals)
        sides = {
            "with a complete table": lambda: _rate(world, given, None),
            "during the first snapshot": lambda: _rate(world, given, gms),
        }
        sides["with a complete table"]()  # the broker is slow until its JVM has compiled each path
        rates = medians(sides, repeats)
    for name, rate in rates.items():
        show(name, f"{rate:,.0f} records/s")
    usual, during = rates.values()
    show("during / with a complete table", f"{during / usual:.0%}")


if __name__ == "__main__":
    first_snapshot(1, None, *map(int, sys.argv[1:]))
