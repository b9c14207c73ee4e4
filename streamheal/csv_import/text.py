"""The lines of the file, as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import TextIOWrapper

from streamheal.csv_import.source import ImportFile
from streamheal.errors import StreamhealError
from streamheal.wire.text import UNDECODED, as_text

MAX_ROW_CHARACTERS = 1 << 20
LOST = "\ufffd"


def read_lines(source: ImportFile, encoding: str | None) -> Iterator[str]:
    """What cannot be decoded becomes LOST. A line past MAX_ROW_CHARACTERS comes in pieces."""
    try:
        with _text(source, encoding, "replace") as text:
            yield from _lines(text)
    except UnicodeError:
        raise StreamhealError(f"{source.name} is not {encoding} text; check --encoding") from None


def first_line_not_unicode(source: ImportFile) -> int | None:
    """The number of the first line that is not UTF-8, or None. A BOM, UTF-16 or UTF-32 settles the matter."""
    with _text(source, None, "surrogateescape") as text:
        for number, line in enumerate(_lines(text) if text.encoding == "utf-8" else (), 1):
            if not line.isascii() and UNDECODED.search(line):
                return number
    return None


def _lines(text: TextIOWrapper) -> Iterator[str]:
    return iter(partial(text.readline, MAX_ROW_CHARACTERS + 1), "")


@contextmanager
def _text(source: ImportFile, encoding: str | None, errors: str) -> Iterator[TextIOWrapper]:
    source.file.seek(0)
    text = as_text(source.file, encoding, errors)
    try:
        yield text
    finally:
        if not text.closed:
            text.detach()  # the file stays its opener's to close
