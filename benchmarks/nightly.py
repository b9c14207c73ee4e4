"""Two nights of one ingestion run, end to end: `python -m benchmarks.nightly [RECORDS [REPEATS]]`.

The first night has no aspect twice. The second repeats it, with another runId and other times.
"""

import statistics
import sys
import time
from pathlib import Path

from benchmarks import workload
from benchmarks.cluster import cluster, counting, cpu_seconds
from benchmarks.stream import COPY, PLAIN, PLANNED, RELAY, UNCACHED, check_output, start_side
from benchmarks.timing import check, clock, show
from benchmarks.workload import Workload, on_night
from tests.support.world import World

_FIGURES = ("first night, CPU", "second night, CPU", "first night, elapsed", "second night, elapsed")


def _costs(world: World, side: str, given: Workload, source: str) -> list[float]:
    """The `_FIGURES`, in microseconds a record. The first night's first tenth is left out as start-up."""
    service, total = start_side(world, side, given, source), len(given.proposals)
    samples = [(0, 0.0, 0.0)]
    with counting(world, "output") as written:
        while samples[-1][0] < total:
            check(service.process.poll() is None, f"{side} stopped:\n{service.log}")
            time.sleep(0.02)
            samples.append((written(), cpu_seconds(service.process.pid), clock()))
    messages = world.read(at_least=total)
    service.kill()
    check_output(side, given.proposals, messages)
    marks = [next(each for each in samples if each[0] >= n) for n in (total // 20, total // 2, total)]
    check(marks[0][0] < marks[1][0] < marks[2][0], f"{side} was too quick to time: send more records")
    return [
        (end[figure] - start[figure]) * 1e6 / (end[0] - start[0])
        for figure in (1, 2)
        for start, end in (marks[:2], marks[1:])
    ]


def nightly(repeats: int, folder: Path | None, records: int = 200_000) -> None:
    """A night with no repeats, and a night that repeats it"""
    one = workload.mixed(records)
    given = Workload(one.catalog, [*on_night(one.proposals, 0), *on_night(one.proposals, 1)])
    with cluster() as world:
        source = world.topics["input"] = f"{world.group}-nights"
        world.create("input", 1)  # so that one night ends before the next begins
        world.send_all((each.key, each.value) for each in given.proposals)
        _costs(world, COPY, given, source)  # the broker is slow until its JVM has compiled each path
        sides = PLAIN, COPY, UNCACHED, RELAY, PLANNED
        runs = [{side: _costs(world, side, given, source) for side in sides} for _ in range(repeats)]
    for index, figure in enumerate(_FIGURES):
        cost = {side: statistics.median(run[side][index] for run in runs) for side in sides}
        print(f" {figure}")
        for side in sides:
            show(side, f"{cost[side]:.1f} µs a record")
        show("streamheal / the faster copy loop", f"{min(cost[PLAIN], cost[COPY]) / cost[RELAY]:.0%}")
        show("with the cache / without", f"{cost[UNCACHED] / cost[RELAY]:.0%}")
        show("with a large plan / without", f"{cost[RELAY] / cost[PLANNED]:.0%}")


if __name__ == "__main__":
    numbers = [int(each) for each in sys.argv[1:]]
    nightly(numbers[1] if numbers[1:] else 3, None, *numbers[:1])
