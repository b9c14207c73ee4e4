"""Turns a file's bytes into text, for every reader of files."""

import codecs
import io
import json
import re

UNDECODED = re.compile("[\udc00-\udcff]")
"""Finds a byte that is not text in the file's encoding. It is kept, as U+DC00 plus its value."""

KEEP, AS_WINDOWS_1252 = "streamheal.keep", "streamheal.windows_1252"
"""The error handlers that `as_text` takes beside Python's own."""


def _keep(error: UnicodeError) -> tuple[str, int]:
    """As `surrogateescape`, which raises for a broken UTF-16 file and so loses the place."""
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """For bytes that are not UTF-8. Damage in UTF-16 or UTF-32 is not text, and is replaced."""
    assert isinstance(error, UnicodeDecodeError)
    bad = error.object[error.start : error.end]
    return bad.decode("cp1252", "replace") if error.encoding == "utf-8" else "\ufffd", error.end


codecs.register_error(KEEP, _keep)
codecs.register_error(AS_WINDOWS_1252, _as_windows_1252)


def as_text(
    file: io.BufferedReader | io.BufferedRandom, encoding: str | None = None, errors: str = KEEP
) -> io.TextIOWrapper:
    """With no `encoding` it is UTF-8, UTF-16 or UTF-32, with or without a BOM. Line ends become `\\n`."""
    return io.TextIOWrapper(file, encoding or json.detect_encoding(file.peek(4)), errors)
