"""Tells of faults and progress as they come, and keeps the counts."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TextIO

from streamheal.csv_import.cells import CellFault, shown
from streamheal.csv_import.sheet import SheetRow
from streamheal.csv_import.spool import LinkRow

_SECONDS_ON_A_TERMINAL = 0.1
_SECONDS_IN_A_LOG = 5
_CLEAR_LINE = "\r\x1b[K"


@dataclass
class ImportTotals:
    """The totals of an import.

    Rows are linked, skipped or failed. `healed` counts sources and targets, and `created` datasets.
    """

    linked: int = 0
    healed: int = 0
    created: int = 0
    skipped: int = 0
    failed: int = 0

    def __str__(self) -> str:
        return ", ".join(f"{count} {name}" for name, count in vars(self).items())


class Reporter:
    """Prints an import's errors, warnings and progress, and holds its totals."""

    def __init__(self, out: TextIO, clock: Callable[[], float] = time.monotonic) -> None:
        self.counts = ImportTotals()
        self.errors = 0
        self._out = out
        self._clock = clock
        self._terminal = out.isatty()
        self._pause = _SECONDS_ON_A_TERMINAL if self._terminal else _SECONDS_IN_A_LOG
        self._due = clock() + self._pause
        self._unfinished = False

    def error(self, row: SheetRow | LinkRow, *faults: CellFault) -> None:
        self.errors += len(faults)
        for fault in faults:
            self.note("error", row, fault)

    def note(self, level: str, row: SheetRow | LinkRow, fault: CellFault) -> None:
        column, text = fault
        line = "" if row.line == row.number else f" (line {row.line})"
        self.say(f"{level}: row {row.number}{line}, column {shown(column)}: {text}")

    def say(self, text: str) -> None:
        self.clear()
        self._out.write(text + "\n")

    def progress(self, text: str) -> None:
        """Rewrites one line on a terminal, and adds a line now and then to a log."""
        if self._clock() < self._due:
            return
        self._due = self._clock() + self._pause
        self._out.write(_CLEAR_LINE + text if self._terminal else text + "\n")
        self._out.flush()
        self._unfinished = self._terminal

    def clear(self) -> None:
        """Takes the progress line away."""
        if self._unfinished:
            self._out.write(_CLEAR_LINE)
            self._out.flush()
            self._unfinished = False

    close = clear
