"""A table of a million datasets: how long a replica takes to be ready, and the memory that it needs."""

import shutil
import time
from pathlib import Path

from benchmarks.cluster import SETTINGS, anonymous_megabytes, cluster, fill_catalog
from benchmarks.timing import check, medians, show
from benchmarks.workload import COLUMNS, table_urn
from tests.support import avro
from tests.support.metadata import VIEW, col, lineage

DATASETS = 1_000_000


def table(repeats: int, folder: Path | None) -> None:
    """A table of 1,000,000 datasets of 20 columns"""
    peaks = []
    with cluster() as world:
        fill_catalog(world, ((table_urn(n), COLUMNS) for n in range(DATASETS)))

        def start(cold: bool) -> float:
            if cold:
                shutil.rmtree(world.folder / "state", ignore_errors=True)
            started, service = time.perf_counter(), world.start(**SETTINGS)
            while service.status("/readyz") != 200:
                check(service.process.poll() is None, service.log)
                peaks.append(anonymous_megabytes(service.process.pid))
                time.sleep(0.1)
            seconds = time.perf_counter() - started
            last, before = table_urn(DATASETS - 1), len(world.read())
            world.propose(VIEW, "upstreamLineage", lineage(columns=[col(last, COLUMNS[-1].lower())]))
            healed = avro.aspect_of(world.read(at_least=before + 1)[-1].value())
            check(
                healed["fineGrainedLineages"][0]["upstreams"] == [col(last, COLUMNS[-1])], "the last dataset"
            )
            check(service.metric("table_datasets") == DATASETS, "the table's size")
            peaks.append(anonymous_megabytes(service.process.pid))
            check(service.stop() == 0, service.log)
            return seconds

        times = medians({"cold": lambda: start(True), "warm": lambda: start(False)}, min(repeats, 3))
        disk = sum(path.stat().st_blocks * 512 for path in (world.folder / "state").rglob("*"))
    for name, seconds in times.items():
        show(f"ready after a {name} start", f"{seconds:.1f} s")
    show("highest memory not backed by a file", f"{max(peaks):.0f} MB")
    show("state folder", f"{disk / 1e6:,.0f} MB")
