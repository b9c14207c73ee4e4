"""Endless job runs with a short retention, through the relay and repair on a real broker.

python -m benchmarks.soak [RUNS]
"""

import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from benchmarks.cluster import PARTITIONS, SETTINGS, anonymous_megabytes, cluster, fill_catalog
from benchmarks.timing import check, show
from streamheal.kafka.topics import COMPACTED
from tests.support import avro
from tests.support.metadata import ds
from tests.support.world import Service, World, eventually

_RUNS = 1_000_000
_RUNS_PER_SECOND = 2_500
_SAMPLES = 10
_RETENTION_SECONDS = 10
_MAX_BACKLOG = 10_000
_QUICK_COMPACTION = {"segment.ms": "3000", "delete.retention.ms": "5000", "min.cleanable.dirty.ratio": "0.1"}
"""Kafka's own clocks are cut short too: tombstones stay for a week otherwise."""

_NUMBER = "#########"
_RUN = f"urn:li:dataProcessInstance:{_NUMBER}"
_REAL, _BROKEN = ds("snowflake:db.s.orders"), ds("snowflake:DB.S.ORDERS")
_ASPECT = "dataProcessInstanceInput"
_MARK = {"systemMetadata": {"runId": "soak", "lastObserved": 1}}
_PROPOSAL = avro.record(_RUN, _ASPECT, {"inputs": [_BROKEN]}, **_MARK)
_EVENT = avro.record(_RUN, _ASPECT, {"inputs": [_REAL]}, schema_id=avro.CHANGELOG, **_MARK)
_DELETE = avro.record(_RUN, "dataProcessInstanceKey", None, "DELETE", schema_id=avro.CHANGELOG)


def _send(world: World, role: str, template: bytes, runs: Iterable[int]) -> None:
    key, blank = _RUN.encode(), _NUMBER.encode()
    numbers = (b"%09d" % run for run in runs)
    world.send_all(((key.replace(blank, n), template.replace(blank, n)) for n in numbers), role)


def _megabytes(files: Iterable[Path]) -> float:
    size = 0
    for file in files:
        with suppress(FileNotFoundError):  # the broker is compacting
            size += file.stat().st_size
    return size / 1e6


def _sample(world: World, service: Service) -> tuple[float, ...]:
    return (
        anonymous_megabytes(service.process.pid),
        _megabytes((world.folder / "state").rglob("data.mdb")),
        _megabytes(world.folder.rglob(f"{world.topics['ledger']}-0/*.log")),
        service.metric("ledger_entries"),
    )


def _keep_pace(service: Service, sent: int) -> None:
    """DataHub's events follow the relay's records, and no loop may fall far behind."""
    check(service.process.poll() is None, f"the service stopped:\n{service.log}")
    eventually(lambda: service.metric("records_total", outcome="healed") >= sent or time.sleep(0.2))
    eventually(lambda: service.metric("lag_records") < _MAX_BACKLOG or time.sleep(0.2))


def soak(repeats: int, folder: Path | None, runs: int = _RUNS) -> None:
    """Job runs with a retention of 10 s, a tenth of them hard-deleted, with repair on"""
    retention = {
        "run_retention_days": _RETENTION_SECONDS / 86_400,
        "deleted_retention_hours": _RETENTION_SECONDS / 2 / 3600,
    }
    with cluster() as world:
        world.create("output", PARTITIONS)
        world.create("ledger", 1, {**COMPACTED, **_QUICK_COMPACTION})
        fill_catalog(world, [(_REAL, ())])
        service = world.start(**SETTINGS, repair={"enabled": True, "via": "kafka"}, ledger=retention).ready()
        show("runs", "memory MB, state folder MB, ledger topic MB, entries")
        started, every = time.monotonic(), max(1, runs // _SAMPLES // _RUNS_PER_SECOND)
        for second, first in enumerate(range(0, runs, _RUNS_PER_SECOND), 1):
            chunk, due = range(first, min(runs, first + _RUNS_PER_SECOND)), time.monotonic() + 1
            _send(world, "input", _PROPOSAL, chunk)
            _keep_pace(service, chunk.stop)
            _send(world, "changelog", _EVENT, chunk)
            _send(world, "changelog", _DELETE, chunk[::10])
            time.sleep(max(0, due - time.monotonic()))
            if second % every == 0:
                figures = ", ".join(f"{each:,.0f}" for each in _sample(world, service))
                show(f"{chunk.stop:,} after {time.monotonic() - started:.0f} s", figures)
        eventually(lambda: service.metric("ledger_entries") == 0 or time.sleep(0.5), 120)
        expired = service.metric("ledger_expired_total")
        check(expired >= 2 * runs, "each run must have had an entry of the relay and one of repair")
        show("entries expired in all, leaving none", f"{expired:,.0f}")


if __name__ == "__main__":
    soak(1, None, int(sys.argv[1]) if sys.argv[1:] else _RUNS)
