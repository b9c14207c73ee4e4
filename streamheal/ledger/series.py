"""Keeps the cost of a patch in the ledger the same, however long its aspect has grown.

The relay's record of a long aspect holds only the last patch, and links to the record before, which has moved
to a key of the kind `earlier`. Once such a series is a few times the size of its first record, one whole
record replaces it, and expiry deletes the rest.
"""

from dataclasses import dataclass

from cachetools import LRUCache

from streamheal.formats import Pair
from streamheal.heal.edits import DraftOrigins
from streamheal.ledger.ledger import Ledger, earlier_name
from streamheal.ledger.records import SeriesLink

LONG_BYTES = 8192
"""An aspect whose records are smaller is read and written whole at each patch."""
_GROWTH = 4
_REMEMBERED_BYTES = 32 << 20


@dataclass(slots=True)
class Series:
    """The records that this relay has made of one long aspect."""

    newest: bytes
    link: SeriesLink
    """Where `newest` moves to when the next patch comes."""
    size: int
    limit: int
    origins: DraftOrigins | None = None
    """The sum of the records, once it has been asked for."""
    basis: bytes | None = None
    """The ledger's `basis` when `origins` was read."""

    @property
    def is_full(self) -> bool:
        return self.size > self.limit


class SeriesWriter:
    """Remembers the series of the long aspects that were patched last. For one thread.

    It never builds on a record that it did not write, or may have failed to deliver: the local copy has the
    records of aborted transactions too, and compaction drops those.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._open = LRUCache[str, Series](
            _REMEMBERED_BYTES, lambda series: min(series.size, _REMEMBERED_BYTES // 2)
        )

    def get(self, subject: str) -> Series | None:
        """None unless the ledger's newest record of the subject is still the one that this wrote."""
        series = self._open.get(subject)
        if series and series.newest != self._ledger.raw("relayed", subject):
            del self._open[subject]
            return None
        return series

    def begin(self, subject: str, whole: bytes, size: int, now: int) -> None:
        """`whole` is the record just written, and `size` is the bytes that its origins are read from."""
        self._open[subject] = Series(whole, (now, 0), size, size * _GROWTH)

    def extend(self, subject: str, series: Series, record: Pair) -> list[Pair]:
        """`record` links to `series.link`. Gives the records to send, in order, and caches them."""
        moved = f"earlier|{earlier_name('relayed', subject, series.link)}".encode(), series.newest
        series.newest, series.link = record[1] or b"", (series.link[0], series.link[1] + 1)
        series.size += len(series.newest)
        self._open[subject] = series
        self._ledger.cache(moved)
        self._ledger.cache(record)
        return [moved, record]

    def forget(self) -> None:
        self._open.clear()
