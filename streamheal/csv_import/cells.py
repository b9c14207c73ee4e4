"""What holds for any cell: how it is trimmed and shown, and how a fault in it is told."""

import re
from urllib.parse import quote_plus

BLANKS = " \t\n\r\v\f\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"
MAX_URN_BYTES = 512

_MAX_NAME_CHARACTERS = 2000
_SHOWN_CHARACTERS = 200
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

CellFault = tuple[str, str]
"""A column, and what is wrong in it."""


class CellError(Exception):
    """Some cells of a row are wrong. The caller reports each fault and leaves the row out."""

    def __init__(self, *faults: CellFault) -> None:
        super().__init__(*faults)
        self.faults = faults


def shown(text: str) -> str:
    """`text` in quotes, short, and with nothing in it that a terminal would obey."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


def name_fault(text: str) -> str | None:
    """Why `text` cannot be part of a URN."""
    if not text:
        return "is empty"
    if len(text) > _MAX_NAME_CHARACTERS:
        return f"is longer than {_MAX_NAME_CHARACTERS:,} characters"
    if _CONTROL.search(text):
        return f"{shown(text)} holds a line break or another control character"
    return None


def length_fault(urn: str) -> str | None:
    """Why DataHub would refuse an entity with this URN. It measures as Java's URLEncoder does."""
    if len(urn) * (3 if urn.isascii() else 12) <= MAX_URN_BYTES:
        return None
    size = len(quote_plus(urn, safe="*")) + 2 * urn.count("~")
    if size <= MAX_URN_BYTES:
        return None
    return f"makes a URN of {size:,} bytes once encoded, and DataHub takes {MAX_URN_BYTES}"
