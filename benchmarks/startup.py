"""How long small commands take, from the shell."""

import compileall
import subprocess
import sys
from functools import partial
from pathlib import Path

import streamheal
from benchmarks.timing import check, clock, medians, show

_COMMANDS = {
    "--help": ("--help", "Commands:"),
    "normalize": ("normalize HTTPS://MyAccount.dfs.core.windows.net/a/", "myaccount"),
    "heal": ("heal examples/bi.json --catalog examples/warehouse.json", "upstreamLineage"),
}


def _seconds(arguments: str, expected: str) -> float:
    started = clock()
    done = subprocess.run(
        [Path(sys.executable).with_name("streamheal"), *arguments.split()], capture_output=True, text=True
    )
    seconds = clock() - started
    check(done.returncode == 0 and expected in done.stdout, f"{arguments}: {done.stdout[:200]}{done.stderr}")
    return seconds


def startup(repeats: int, folder: Path | None) -> None:
    """Start-up"""
    compileall.compile_dir(Path(streamheal.__file__).parent, quiet=1)  # as pip does for a wheel
    for name, seconds in medians(
        {name: partial(_seconds, *each) for name, each in _COMMANDS.items()}, 3 * repeats
    ).items():
        show(name, f"{seconds:.2f} s")
