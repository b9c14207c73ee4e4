"""Reads the rows below the header."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter

from msgspec import Struct

from streamheal.csv_import.cells import BLANKS, CellFault, shown
from streamheal.csv_import.header import COLUMNS, SEARCHED_LINES, column_name, find_header
from streamheal.csv_import.source import ImportFile
from streamheal.csv_import.text import LOST, MAX_ROW_CHARACTERS, first_line_not_unicode, read_lines

MAX_VALUE_CHARACTERS = 1 << 18
"""So many always fit in one of DataHub's records, however JSON has to spell them."""


class SheetRow(Struct, frozen=True, gc=False):
    """One row of the file, with any faults that were found in reading it."""

    number: int
    """As a spreadsheet counts: a cell of several lines is still one row."""
    line: int
    cells: tuple[str, ...]
    """Trimmed, and in the order of COLUMNS. Empty if a fault spoils the whole row."""
    extras: dict[str, str]
    """The other cells that are neither blank nor faulty, by column."""
    faults: tuple[CellFault, ...] = ()


class Sheet:
    """A CSV file whose header has been found. Iterating it gives the rows, once."""

    def __init__(self, source: ImportFile, separator: str | None = None, encoding: str | None = None) -> None:
        """Raises StreamhealError unless the file has a header with every required column."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
        self.name = source.name
        self._file = source.file
        self._size = source.file.seek(0, 2)
        self.lost_place = False
        """Whether a broken quote hid where the next row starts, so that the rows ended there."""
        self.not_unicode = None if encoding else first_line_not_unicode(source)
        """If the encoding is only assumed, the first line that is not Unicode."""
        lines = read_lines(source, "cp1252" if self.not_unicode else encoding)  # which Excel writes
        top = list(islice(lines, SEARCHED_LINES))
        header = find_header(top, separator, source.name)
        self._names, self._separator, self._above = header.names, header.separator, top[: header.line]
        self._lines = chain(top[header.line :], lines)
        self._required = itemgetter(*map(header.names.index, COLUMNS))
        self._extras = [(at, name) for at, name in enumerate(header.names) if name and name not in COLUMNS]
        self._first = header.names.index(COLUMNS[0])
        self._unnamed = {at for at, name in enumerate(header.names) if not name}
        self.ignored: set[int] = set()
        """The numbers of the columns that have values but no name."""
        # The csv module either lets a stray quote swallow rows or, if strict, refuses a space after one.
        apart = re.escape(header.separator)
        cell = rf'(?> *+"[^"]*+(?:""[^"]*+)*+"[^\S{apart}]*+|(?! *+")[^{apart}]*+)'
        self._well_quoted = re.compile(rf"(?:{cell}{apart})*+{cell}").fullmatch
        self._good_cell = re.compile(cell + apart).match

    @property
    def share_read(self) -> float:
        return self._file.tell() / self._size

    def __iter__(self) -> Iterator[SheetRow]:
        """Leaves out blank rows and repeats of the header."""
        taken: list[str] = []
        number, line = sum(1 for _ in self._reader(self._above)), len(self._above) + 1
        try:
            for cells in self._reader(_noting(self._lines, taken)):
                number += 1
                if row := self._row(number, line, cells, taken):
                    yield row
                if self.lost_place:
                    return
                line += len(taken)
                taken.clear()
        except csv.Error:
            fault = f"the row is longer than {MAX_ROW_CHARACTERS:,} characters, or a quote is never closed"
            self.lost_place = True
            yield SheetRow(number + 1, line, (), {}, ((self._misquoted("".join(taken)), fault),))

    def _reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True)

    def _row(self, number: int, line: int, cells: list[str], lines: list[str]) -> SheetRow | None:
        raw = "".join(lines)
        cells = list(map(str.strip, cells)) if raw.isascii() else [cell.strip(BLANKS) for cell in cells]
        if '"' in raw and not self._well_quoted(raw):
            fault = "a quote is never closed, or text follows it; inside quotes, write a quote twice"
            self.lost_place = len(lines) > 1
            return SheetRow(number, line, (), {}, ((self._misquoted(raw), fault),))
        if not any(cells) or (raw.startswith("```") and not any(cells[1:])):  # blank, or pasted Markdown
            return None
        cells += [""] * (len(self._names) - len(cells))
        if self._is_header(cells):
            return None
        if self._unnamed:
            self.ignored.update(at + 1 for at in self._unnamed if cells[at])
        required = self._required(cells)
        extras = {name: cells[at] for at, name in self._extras if cells[at]}
        if len(cells) == len(self._names) and len(raw) <= MAX_VALUE_CHARACTERS and LOST not in raw:
            return SheetRow(number, line, required, extras)
        faults = tuple(self._faults(cells))
        dropped = [extras.pop(column, None) for column, _ in faults]
        return SheetRow(number, line, required if all(dropped) else (), extras, faults)

    def _is_header(self, cells: list[str]) -> bool:
        return "type" in cells[self._first].lower() and all(
            column_name(cell) == name for cell, name in zip(cells, self._names, strict=False)
        )

    def _faults(self, cells: list[str]) -> Iterator[CellFault]:
        for at, cell in enumerate(cells):
            if cell and at >= len(self._names):
                fault = (
                    f"{shown(cell)} has no header; a value that holds {shown(self._separator)} needs quotes"
                )
                yield self._column(at), fault
                return
            if at in self._unnamed:
                continue
            if LOST in cell:
                fault = f"{shown(cell)} has lost a character; save as UTF-8, or give --encoding"
                yield self._column(at), fault
            elif len(cell) > MAX_VALUE_CHARACTERS:
                yield self._column(at), f"is longer than {MAX_VALUE_CHARACTERS:,} characters"

    def _misquoted(self, raw: str) -> str:
        """The first column whose cell does not end as it should."""
        at = start = 0
        while good := self._good_cell(raw, start):
            at, start = at + 1, good.end()
        return self._column(at)

    def _column(self, at: int) -> str:
        return (self._names[at] if at < len(self._names) else "") or str(at + 1)


def _noting(lines: Iterable[str], taken: list[str]) -> Iterator[str]:
    """Adds each line to `taken`, which the caller clears after each row."""
    size = 0
    for line in lines:
        size = size + len(line) if taken else len(line)
        taken.append(line)
        if size > MAX_ROW_CHARACTERS:
            raise csv.Error
        yield line
