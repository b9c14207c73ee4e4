"""The child process that measures the whole graph for the service's gauges.

It reads pickled settings from standard input. It prints the figures as JSON, or the reason for having none.
"""

import pickle
import resource
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from streamheal import logs
from streamheal.analysis.dry_run import dry_run
from streamheal.analysis.health import measure_health
from streamheal.analysis.model import GraphHealth
from streamheal.analysis.reading import datahub_reader
from streamheal.catalog import Table
from streamheal.errors import StreamhealError
from streamheal.gms.client import Gms
from streamheal.gms.datasets import load_datasets
from streamheal.heal import Healer
from streamheal.repair.install import open_install
from streamheal.settings import Settings


def measure(settings: Settings) -> GraphHealth:
    """The figures that `report` gives as `today`, without the rest of a report's work."""
    gms, table = Gms(settings.datahub), Table()
    load_datasets(gms, table)
    healer = Healer(table, settings.heal)
    with ExitStack() as stack:
        reader = datahub_reader(gms, healer, open_install(stack, settings), notes=[])
        estate = reader.read()
        run = dry_run(estate, healer, quiet=True, undone=reader.undone)
    return measure_health(estate, run, reader.today or estate.stored)[0]


def _limit_memory(max_memory_mb: int) -> None:
    with suppress(OSError):  # if memory runs out all the same, Linux is to end this process first
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(ValueError):  # a lower limit is in force already
        resource.setrlimit(resource.RLIMIT_DATA, (max_memory_mb << 20, max_memory_mb << 20))


def _main() -> None:
    settings: Settings = pickle.load(sys.stdin.buffer)
    limit = settings.graph_metrics.max_memory_mb
    _limit_memory(limit)
    logs.configure("error", settings.log.format)
    found: GraphHealth | str
    try:
        found = measure(settings)
    except StreamhealError as error:
        found = str(error)
    except MemoryError:
        found = f"it needs more than the {limit} MB of graph_metrics.max_memory_mb"
    sys.stdout.buffer.write(msgspec.json.encode(found))


if __name__ == "__main__":
    _main()
