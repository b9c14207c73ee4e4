"""Turns a file's bytes into text, for every reader of files."""

import codecs
import io
import json
import re

UNDECODED = re.compile("[\udc00-\udcff]")
"""Finds a byte that is not text in the file's encoding. It is kept, as U+DC00 plus its value."""

_KEEP = "streamheal.keep"


def _keep(error: UnicodeError) -> tuple[str, int]:
    """As `surrogateescape`, which raises for a broken UTF-16 file and so loses the place."""
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error(_KEEP, _keep)


def as_text(
    file: io.BufferedReader | io.BufferedRandom, encoding: str | None = None, errors: str = _KEEP
) -> io.TextIOWrapper:
    """With no `encoding` it is UTF-8, UTF-16 or UTF-32, with or without a BOM. Line ends become `\\n`."""
    return io.TextIOWrapper(file, encoding or json.detect_encoding(file.peek(4)), errors)
