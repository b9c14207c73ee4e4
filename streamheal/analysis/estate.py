"""A catalog with all its lineage: what `report` and `plan` both start from."""

import logging
import pickle
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import starmap
from sys import intern

from more_itertools import chunked
from msgspec.structs import astuple

from streamheal.analysis.inventory import Inventory
from streamheal.analysis.matching.gather import gather
from streamheal.analysis.mentions import Mentions, Write
from streamheal.analysis.writers import connector_of, writer_of
from streamheal.catalog import Table
from streamheal.errors import UnreadableError
from streamheal.lineage.graph import StoredLineage
from streamheal.lineage.locations import RELATED, SIBLINGS
from streamheal.lineage.proposal import Proposal
from streamheal.names.display import counted

log = logging.getLogger(__name__)

_BATCH = 100  # few enough to stay in the processor's cache
_PROGRESS = 50_000


class Estate:
    """Reads `lineage` to its end, and only then the table, which reading may add to."""

    def __init__(self, lineage: Iterable[Proposal], table: Table) -> None:
        self._batches: list[bytes] = []  # compressed, they take a fiftieth of the memory
        self._related: list[bytes] = []
        self.stored = StoredLineage()
        """The lineage as its producers wrote it."""
        writes: deque[Write] = deque()
        for batch in chunked(lineage, _BATCH):
            related = [each for each in batch if each.aspect_name in RELATED]
            # The siblings of a stub are carried over with its lineage.
            drawn = [
                each for each in batch if each.aspect_name == SIBLINGS or each.aspect_name not in RELATED
            ]
            self._related.append(_packed(related))
            self._batches.append(_packed(drawn))
            writes += self._store(drawn)
            if len(self._batches) * _BATCH % _PROGRESS == 0:
                log.info("read %s", counted(len(self._batches) * _BATCH, "aspect"))
        self.inventory = Inventory(table)
        self.mentions = Mentions(self.inventory)
        while writes:
            self.mentions.add(writes.popleft())
        self.edges = self.stored.table_edges()
        self.evidence = gather(self.inventory, self.mentions, self.edges)

    def proposals(self) -> Iterator[Proposal]:
        return _unpacked(self._batches)

    def related(self) -> Iterator[Proposal]:
        """The writes whose references are no lineage edges."""
        return _unpacked(self._related)

    def _store(self, proposals: list[Proposal]) -> Iterator[Write]:
        for each in proposals:
            try:
                edges = self.stored.apply(each)
            except UnreadableError:  # the dry run says where
                continue
            if each.change_type != "DELETE":
                name = intern(each.aspect_name)
                yield Write(writer_of(each), connector_of(each), each.entity, name, each.is_patch, edges)


def _packed(proposals: list[Proposal]) -> bytes:
    return zlib.compress(pickle.dumps(list(map(astuple, proposals))), 1)


def _unpacked(batches: list[bytes]) -> Iterator[Proposal]:
    for batch in batches:
        yield from starmap(Proposal, pickle.loads(zlib.decompress(batch)))
