"""The table-level graph with its references healed, and the column links on its edges."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from streamheal.catalog import Table
from streamheal.columns.matcher import ColumnMatcher
from streamheal.columns.metadata import Metadata
from streamheal.columns.model import DECLARED, ColumnLink, DatasetColumn, DatasetSchema, Sql
from streamheal.columns.sql.process import SqlParser
from streamheal.columns.sql.reading import SqlLineage
from streamheal.columns.stored import TABLE_LISTS, EntityLineage, score_of
from streamheal.heal import Healer
from streamheal.lineage.edges import Edge
from streamheal.lineage.locations import FINE_GRAINED, NONE
from streamheal.names.fields import plain_path
from streamheal.names.urns import DATASET_PREFIX, fold, parse_field
from streamheal.settings.columns import ColumnSettings

WIDE_JOB = "wide_job"
MAX_JOB_EDGES = 50_000
"""A job's inputs times its outputs. Past it its outputs are not matched, but declared links still hold."""


@dataclass
class Inbound:
    """The upstream datasets, the SQL and the declared column lineage of one dataset."""

    owners: dict[str, list[str]] = field(default_factory=dict)
    """For each upstream dataset, the entities that hold the edge: the dataset itself, or jobs."""
    sql: dict[Sql, None] = field(default_factory=dict)
    declared: dict[str, dict[DatasetColumn, ColumnLink]] = field(default_factory=dict)
    """By the name of the column that they lead to, which may be declared to have no upstream."""


class ColumnGraph:
    """The catalog's lineage with its references healed, which `trace` and `infer` both walk."""

    def __init__(
        self, metadata: Metadata, table: Table, healer: Healer, parser: SqlParser, settings: ColumnSettings
    ) -> None:
        self.metadata = metadata
        self.settings = settings
        self.inbound: dict[str, Inbound] = defaultdict(Inbound)
        self.readers: dict[str, set[str]] = defaultdict(set)
        """The datasets that an edge or a declared link leads to from each dataset."""
        self.wide_inputs: set[str] = set()
        self.wide_outputs: set[str] = set()
        """The datasets of the jobs past MAX_JOB_EDGES, whose table edges are left out."""
        self._table = table
        self._healer = healer
        self._parser = parser
        self.schema = cache(self._schema)
        for owner, stored in sorted(metadata.lineage.items()):
            if owner not in metadata.removed:
                self._add_edges(owner, stored)
                self._add_links(owner, stored)

    def _schema(self, dataset: str) -> DatasetSchema:
        stored = self._table.find(fold(dataset) or "").datasets
        return DatasetSchema(dataset, next((each.columns for each in stored if each.urn == dataset), ()))

    def column(self, reference: str) -> DatasetColumn | None:
        """The column that a field URN means, or as it stands where no schema has it. None for other text."""
        parts = parse_field(self._healer.resolve(reference).urn)
        if parts is None:
            return None
        dataset, path = parts
        return DatasetColumn(dataset, self.schema(dataset).find(path) or plain_path(path))

    def urn(self, column: DatasetColumn) -> str:
        return self.schema(column.dataset).urn(column.name)

    def matcher(self, dataset: str) -> ColumnMatcher:
        """Parses the dataset's SQL, so keep the result."""
        inbound, target = self.inbound[dataset], self.schema(dataset)
        # Without the edges that were left out, a tie among its upstreams would look like a match.
        upstreams = [] if dataset in self.wide_outputs else list(map(self.schema, sorted(inbound.owners)))
        worth_parsing = target.names and any(upstream.names for upstream in upstreams)
        reading = SqlLineage(self._parser, list(inbound.sql) if worth_parsing else [], target, upstreams)
        two_way = {each for each in inbound.owners if self._is_made_from(each, dataset)}
        return ColumnMatcher(target, upstreams, reading, self.settings, two_way)

    def _is_made_from(self, upstream: str, dataset: str) -> bool:
        """Whether SQL makes the upstream from the dataset, as for a view, or one job holds both edges."""
        back = self.inbound.get(upstream, Inbound())
        owners = set(back.owners.get(dataset, ()))
        return bool(owners and back.sql) or not owners.isdisjoint(self.inbound[dataset].owners[upstream])

    def _add_edges(self, owner: str, stored: EntityLineage) -> None:
        inputs = dict.fromkeys(self._datasets(stored, downstream=False))
        outputs = (
            {owner} if owner.startswith(DATASET_PREFIX) else set(self._datasets(stored, downstream=True))
        )
        if len(outputs) > 1 and len(inputs) * len(outputs) > MAX_JOB_EDGES:
            self.wide_inputs.update(inputs)
            self.wide_outputs.update(outputs)
            return
        texts = [text for holder in (owner, *stored.queries()) for text in self.metadata.sql.get(holder, ())]
        for output in outputs:
            inbound = self.inbound[output]
            inbound.sql.update((Sql(text, exclusive=len(outputs) == 1), None) for text in texts)
            for upstream in inputs:
                if upstream != output:
                    inbound.owners.setdefault(upstream, []).append(owner)
                    self.readers[upstream].add(output)

    def _datasets(self, stored: EntityLineage, *, downstream: bool) -> Iterator[str]:
        for edge in stored.edges:
            if edge.field in TABLE_LISTS and TABLE_LISTS[edge.field].downstream == downstream:
                urn = self._healer.resolve(edge.urn).urn
                if urn.startswith(DATASET_PREFIX) and urn not in self.metadata.removed:
                    yield urn

    def _add_links(self, owner: str, stored: EntityLineage) -> None:
        scores = {edge: score_of(entry) for edge, entry in stored.edges.items() if edge.downstream}
        scores |= {Edge(FINE_GRAINED, "", column): 1.0 for column in stored.without_upstream}
        for declared, score in scores.items():
            downstream, upstream = self.column(declared.downstream), self.column(declared.urn)
            if downstream is None or downstream.dataset in self.metadata.removed:
                continue
            links = self.inbound[downstream.dataset].declared.setdefault(downstream.name, {})
            if upstream and upstream.dataset not in self.metadata.removed:
                reason = "stored on the dataset" if owner == downstream.dataset else f"stored on {owner}"
                reason += "" if declared.transform in ("", NONE) else f": {declared.transform}"
                links.setdefault(upstream, ColumnLink(upstream, downstream, DECLARED, score, reason))
                self.readers[upstream.dataset].add(downstream.dataset)
