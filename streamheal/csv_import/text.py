"""The lines of the file, as text."""

import json
from collections.abc import Iterator
from functools import partial

from streamheal.csv_import.source import ImportFile
from streamheal.errors import StreamhealError
from streamheal.wire.text import KEEP, UNDECODED, as_text

MAX_ROW_CHARACTERS = 1 << 20
LOST = "\ufffd"


def read_lines(source: ImportFile, encoding: str | None) -> Iterator[str]:
    """What cannot be decoded becomes LOST. A line past MAX_ROW_CHARACTERS comes in pieces."""
    try:
        yield from _lines(source, encoding, "replace")
    except UnicodeError:
        raise StreamhealError(f"{source.name} is not {encoding} text; check --encoding") from None


def first_line_not_unicode(source: ImportFile) -> int | None:
    """The number of the first line that is not UTF-8, or None. A BOM, UTF-16 or UTF-32 settles the matter."""
    source.file.seek(0)
    if json.detect_encoding(source.file.peek(4)) != "utf-8":
        return None
    for number, line in enumerate(_lines(source, None, KEEP), 1):
        if not line.isascii() and UNDECODED.search(line):
            return number
    return None


def _lines(source: ImportFile, encoding: str | None, errors: str) -> Iterator[str]:
    source.file.seek(0)
    text = as_text(source.file, encoding, errors)
    try:
        yield from iter(partial(text.readline, MAX_ROW_CHARACTERS + 1), "")
    finally:
        if not text.closed:
            text.detach()  # the file stays its opener's to close
