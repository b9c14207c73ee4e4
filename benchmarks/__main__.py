"""python -m benchmarks [NAME...] [--repeats N] [--folder DIR]"""

import logging
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import click

from benchmarks import (
    arrival,
    aspects,
    cache,
    first_snapshot,
    large,
    nightly,
    patches,
    replicas,
    scale,
    soak,
    startup,
    stream,
)

BENCHMARKS = {
    each.__name__: each
    for each in (
        stream.throughput,
        nightly.nightly,
        cache.cache,
        first_snapshot.first_snapshot,
        aspects.repeated,
        aspects.distinct,
        aspects.rules,
        aspects.wide,
        stream.latency,
        startup.startup,
        arrival.arrival,
        scale.table,
        scale.huge,
        replicas.replicas,
        stream.memory,
        large.large,
        patches.patches,
        soak.soak,
    )
}
_FROM_FILES = ("throughput", "repeated")


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    libraries = ", ".join(f"{name} {version(name)}" for name in ("confluent-kafka", "acryl-datahub"))
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}, {libraries}"
    )


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--repeats", default=5, type=click.IntRange(1))
@click.option(
    "--folder", type=click.Path(exists=True, file_okay=False, path_type=Path), help="DataHub files."
)
def main(names: tuple[str, ...], repeats: int, folder: Path | None) -> None:
    logging.disable(logging.WARNING)
    if folder and not set(names) <= set(_FROM_FILES):
        raise click.UsageError(f"only {' and '.join(_FROM_FILES)} take --folder")
    print(f"{hardware()}\nMedians of {repeats} runs, on {folder or 'generated workloads'}.", flush=True)
    for name in names or (_FROM_FILES if folder else BENCHMARKS):
        print(f"\n{BENCHMARKS[name].__doc__} ({name})", flush=True)
        BENCHMARKS[name](repeats, folder)


if __name__ == "__main__":
    main()
