"""A catalog with all its lineage: what `report` and `plan` both start from."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain, starmap
from sys import intern

from more_itertools import chunked
from msgspec.structs import astuple

from streamheal.analysis.diagnosis import Diagnoser
from streamheal.analysis.entities import EntityCatalog
from streamheal.analysis.inventory import Inventory
from streamheal.analysis.matching.gather import gather
from streamheal.analysis.matching.lookups import ReadLocations, no_locations
from streamheal.analysis.matching.views import Views
from streamheal.analysis.mentions import Mentions, WriteEdges
from streamheal.analysis.writers import Writer, WritersByRun, connector_of, writer_of
from streamheal.catalog import Table
from streamheal.errors import UnreadableError
from streamheal.lineage.graph import StoredLineage
from streamheal.lineage.locations import RELATED, SIBLINGS
from streamheal.lineage.proposal import Proposal
from streamheal.names.display import counted
from streamheal.wire.scratch import ScratchList

log = logging.getLogger(__name__)

_BATCH = 100  # few enough to stay in the processor's cache
_PROGRESS = 50_000
_NOT_DRAWN = RELATED - {SIBLINGS}  # the siblings of a stub are carried over with its lineage


class Estate:
    """Reads `lineage` to its end, and only then the table, which reading may add to."""

    def __init__(
        self,
        lineage: Iterable[Proposal],
        table: Table,
        entities: EntityCatalog | None = None,
        locations: ReadLocations = no_locations,
    ) -> None:
        self.entities = entities or EntityCatalog(is_complete=False)
        """The jobs, charts and dashboards, which reading `lineage` adds to as well."""
        self.rules_in_use: set[str] = set()
        """The names of the rules that hold up edges which no write in `lineage` has."""
        self._drawn, self._related = ScratchList(), ScratchList()
        self.stored = StoredLineage()
        """The lineage as its producers wrote it."""
        self._views = Views()
        self.writes: list[WriteEdges] = []
        """The edges that each write adds, in order, so that no one has to read the writes again."""
        for batches, batch in enumerate(chunked(lineage, _BATCH), 1):
            drawn = [each for each in batch if each.aspect_name not in _NOT_DRAWN]
            self._related.append([astuple(each) for each in batch if each.aspect_name in RELATED])
            self._drawn.append(list(map(astuple, drawn)))
            self.writes += self._store(drawn)
            if batches * _BATCH % _PROGRESS == 0:
                log.info("read %s", counted(batches * _BATCH, "aspect"))
        self.inventory = Inventory(table)
        self.mentions = Mentions(self.inventory)
        self._writers = WritersByRun(
            (each.writer, each.run, each.connector, each.entity) for each in self.writes
        )
        for write in self.writes:
            write.writer = self._writers.joined(write.writer, write.run)
            self.mentions.add(write)
        self.edges = self.stored.table_edges()
        self.evidence = gather(self.inventory, self.mentions, self.edges, self._views, locations)
        self.diagnoser = Diagnoser(table, self.inventory, self.evidence)

    def writer_of(self, proposal: Proposal) -> Writer:
        """The writer under which `mentions` and `evidence` have it."""
        return self._writers.joined(writer_of(proposal), proposal.run)

    def proposals(self) -> Iterator[Proposal]:
        return starmap(Proposal, chain.from_iterable(self._drawn))

    def related(self) -> Iterator[Proposal]:
        """The writes whose references are no lineage edges."""
        return starmap(Proposal, chain.from_iterable(self._related))

    def all_writes(self) -> Iterator[Proposal]:
        """Each write once. Those of one aspect are in their order."""
        return chain(self.proposals(), (each for each in self.related() if each.aspect_name in _NOT_DRAWN))

    def _store(self, proposals: list[Proposal]) -> Iterator[WriteEdges]:
        for each in proposals:
            try:
                edges = self.stored.apply(each)
            except UnreadableError:  # the dry run says where
                continue
            if each.change_type != "DELETE":
                self._views.take(each)
                name, run, entity = intern(each.aspect_name), intern(each.run or ""), intern(each.entity)
                yield WriteEdges(writer_of(each), run, connector_of(each), entity, name, each.is_patch, edges)
