"""Streams the items of a JSON file: one array, one object, or JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, TextIO

from streamheal.errors import StreamhealError
from streamheal.wire.text import UNDECODED, as_text

MAX_ITEM_CHARACTERS = 64 << 20
MAX_DEPTH = 200

IS_A_RECIPE = (
    "this is an ingestion recipe, not metadata. Run it with `datahub ingest` and the sink "
    "`{type: file, config: {filename: lineage.json}}`, and give that file. "
    "See docs/how-to/check-a-pull-request.md"
)

_CHUNK = 1 << 20
_RECIPE_SOURCE = re.compile(r"^(source *:|\[source[].])", re.MULTILINE)  # in YAML or TOML
_NOT_BLANK = re.compile(r"[^ \t\r\n\ufeff]")  # files that were joined carry a BOM in the middle
_CUT_TOKEN = 16  # an error this close to the end of the buffer may be only a token that is cut there


def read_items(path: Path, number: Callable[[str], Any] = float) -> Iterator[tuple[Any, str]]:
    """Each item with its place in the file, for messages.

    `number` takes the text of each number that is no integer: `msgspec.Raw` keeps it as it was written.
    """
    try:
        with as_text(path.open("rb")) as file:
            yield from _Reader(file, str(path), number).items()
    except OSError as error:
        raise StreamhealError(f"{path}: {error.strerror}") from None


# Not ijson, which is a fifth faster but tells no line or column and refuses NaN; msgspec cannot stream.
class _Reader:
    """Hands a file to the standard parser one item at a time, and keeps count of lines and columns."""

    def __init__(self, file: TextIO, name: str, number: Callable[[str], Any]) -> None:
        self._file = file
        self._name = name
        self._parse = json.JSONDecoder(parse_float=number).raw_decode
        self._text = ""
        self._at = 0
        self._line = 1  # the line of `_counted`
        self._counted = 0
        self._column = 0  # how much of the first line in `_text` has been dropped
        self._items = 0

    def items(self) -> Iterator[tuple[Any, str]]:
        while next_character := self._peek():
            if next_character == "[":
                yield from self._array()
            else:
                yield self._item()

    def _array(self) -> Iterator[tuple[Any, str]]:
        self._at += 1
        if self._peek() != "]":
            yield self._item()
            while self._peek() == ",":
                self._at += 1
                self._peek()
                yield self._item()
        if self._peek() != "]":
            self._fail(
                "expected ',' or ']'" if self._peek() else "the file ends before its array does", self._at
            )
        self._at += 1

    def _item(self) -> tuple[Any, str]:
        """Call `_peek` first."""
        while True:
            try:
                item, end = self._parse(self._text, self._at)
                break
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or len(self._text) - error.pos < _CUT_TOKEN
                if not (may_go_on and self._fill()):
                    if not self._items and _RECIPE_SOURCE.search(self._text):
                        raise StreamhealError(f"{self._name}: {IS_A_RECIPE}") from None
                    self._fail(f"not JSON: {error.msg.removesuffix(' starting at').lower()}", error.pos)
            except RecursionError:
                self._fail(f"an item is nested more than {MAX_DEPTH} deep", self._at)
            except ValueError:
                self._fail("an item holds a number with too many digits", self._at)
        if end - self._at > 2 * MAX_DEPTH and is_too_deep(item, self._text[self._at : end]):
            self._fail(f"an item is nested more than {MAX_DEPTH} deep", self._at)
        self._items += 1
        place = f"{self._name}, line {self._line_of(self._at)}, item {self._items}"
        self._at = end
        return item, place

    def _peek(self) -> str:
        """The next character that is not blank, or nothing at the end of the file."""
        while True:
            if found := _NOT_BLANK.search(self._text, self._at):
                self._at = found.start()
                return found[0]
            self._at = len(self._text)
            if not self._fill():
                return ""

    def _fill(self) -> bool:
        """Reads on, and drops what has been consumed. At the end of the file it changes nothing."""
        pending = len(self._text) - self._at
        if pending > MAX_ITEM_CHARACTERS:
            self._fail(f"an item is larger than {MAX_ITEM_CHARACTERS >> 20} MiB", self._at)
        if more := self._file.read(max(_CHUNK, pending)):
            self._line_of(self._at)
            self._column = self._column_of(self._at) - 1
            self._text, self._at, self._counted = self._text[self._at :] + more, 0, 0
            if not more.isascii() and (bad := UNDECODED.search(self._text)):
                encoding = self._file.encoding.upper().removesuffix("-SIG")
                self._fail(f"not {encoding} text; save the file as UTF-8", bad.start())
        return bool(more)

    def _line_of(self, at: int) -> int:
        self._line += self._text.count("\n", self._counted, at)
        self._counted = at
        return self._line

    def _column_of(self, at: int) -> int:
        newline = self._text.rfind("\n", 0, at)
        return at - newline + (self._column if newline < 0 else 0)

    def _fail(self, cause: str, at: int) -> NoReturn:
        raise StreamhealError(
            f"{self._name}, line {self._line_of(at)}, column {self._column_of(at)}: {cause}"
        )


def is_too_deep(item: Any, text: str) -> bool:
    """`item` was parsed from `text`, whose brackets settle most cases."""
    if isinstance(item, str) or text.count("{") + text.count("[") <= MAX_DEPTH:
        return False
    level = [item]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
