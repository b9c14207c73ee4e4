"""Reads one slice of the catalog from GMS, as the records that bring a table level with it."""

import logging
import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from more_itertools import chunked

from streamheal.catalog import Table
from streamheal.catalog.events import SNAPSHOT_ASPECTS, entity_facets, facts
from streamheal.catalog.records import BLANK, CatalogRecord, Fact, SnapshotMark
from streamheal.gms.client import Gms
from streamheal.gms.datasets import Slice, asked_at, scroll_slice

log = logging.getLogger(__name__)

_CONFIRM_BATCH = 200


class Progress(NamedTuple):
    """One step of a snapshot: the records to publish, and how many datasets have been read of how many."""

    records: list[CatalogRecord]
    read: int
    total: int


def snapshot(gms: Gms, table: Table, part: Slice) -> Iterator[Progress]:
    """The last record is the mark that the slice is complete. Deliver each step before taking the next.

    `table` must be caught up, since only what differs from it is written.
    """
    covers, finished = table.coverage.gap, _last_finished(table, part)
    seen: set[int] = set()  # hashes, which take a third of the room; a clash only spares a removal
    for page, date in scroll_slice(gms, part):
        seen.update(hash(entity.urn) for entity in page.entities)
        news = [
            fact
            for entity in page.entities
            for fact in _news(table, entity.urn, entity.aspects, date, finished)
        ]
        yield Progress([*news], len(seen), page.total)
    # Search lags and can skip, so what it did not list is gone only if a direct read says so too.
    missing = (
        each.urn
        for each in table.datasets(part.platform)
        if hash(each.urn) not in seen and part.holds(each.urn)
    )
    for urns in chunked(missing, _CONFIRM_BATCH):
        dates = {urn: max(asked_at(), table.confirmed(urn)[1] + 1) for urn in urns}
        found = gms.read(urns, SNAPSHOT_ASPECTS)
        news = []
        for urn, date in dates.items():
            entity = found.get(urn)
            news += (
                _news(table, urn, entity.aspects, date, finished)
                if entity
                else facts(urn, BLANK, "snapshot", date)
            )
        yield Progress([*news], len(seen), len(seen))
    if not seen:
        log.warning(
            "GMS has 0 datasets for %s: check heal.upstream_platforms, and the token's privileges", part
        )
    mark = SnapshotMark(part.platform, part.env, covers, int(time.time() * 1000), len(seen), upstreams=True)
    yield Progress([mark], len(seen), len(seen))


def _last_finished(table: Table, part: Slice) -> int:
    marks = [each for each in table.coverage.marks.values() if isinstance(each, SnapshotMark)]
    return max((each.finished for each in marks if (each.platform, each.env) in (part, Slice())), default=0)


def _news(table: Table, urn: str, aspects: Mapping[str, object], date: int, finished: int) -> list[Fact]:
    """The facts that the table lacks, and those that it has only from a snapshot that did not finish.

    The table takes in aborted records too, and compaction later removes them from the topic.
    """
    known, newest = table.confirmed(urn)
    doubtful = table.snapshot_facets(urn, after=finished) if newest > finished else ()
    differing = {
        facet: value
        for facet, value in entity_facets(aspects).items()
        if getattr(known, facet) != value or facet in doubtful
    }
    return facts(urn, differing, "snapshot", date)
