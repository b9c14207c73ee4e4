"""Runs the sides of a comparison in turn, and prints figures."""

import gc
import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from streamheal.stream.service import relax_collector

Result = TypeVar("Result")

clock = time.perf_counter


def settle() -> None:
    """Sets the collector as the service does, for every side. It leaves the workload alone."""
    gc.collect()
    relax_collector()


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    settle()
    started = clock()
    result = work()
    return clock() - started, result


def medians(sides: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    """Each side checks its own output before it gives its figure."""
    rounds = [{name: side() for name, side in sides.items()} for _ in range(repeats)]
    return {name: statistics.median(each[name] for each in rounds) for name in sides}


def check(condition: bool, what: str) -> None:
    if not condition:
        raise SystemExit(f"wrong output, so no figure: {what}")


def show(name: str, figure: str) -> None:
    print(f"  {name:<52}{figure}", flush=True)
