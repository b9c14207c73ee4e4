"""Finds the writes that a later run of their pipeline has replaced, so that a fixed recipe is not blamed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import reduce

from streamheal.analysis.estate import Estate
from streamheal.heal import Healer
from streamheal.heal.carrying import has_moved_on
from streamheal.heal.written import Authors, Written, WrittenBy, written_by
from streamheal.lineage.locations import SIBLINGS
from streamheal.lineage.proposal import Proposal

LINEAGE = "upstreamLineage"

AuthorsOf = Callable[[str], Authors | None]
"""Who has written a dataset's upstreamLineage, where more is known of that than the writes tell."""


class SupersededWrites:
    """Watches the writes as an estate reads them. Only those with a pipelineName can be superseded."""

    def __init__(self) -> None:
        self._last_run: dict[tuple[str, str, str], str | None] = {}
        self._replaced: set[tuple[str, str, str, str | None]] = set()
        """The entity, aspect, pipeline and run of each write that a whole one of a later run replaced."""
        self._lineage_writers: dict[str, list[WrittenBy]] = defaultdict(list)
        self._left_stubs: set[tuple[str, str]] = set()
        """Each stub with a pipeline that now writes the real table."""
        self._stubs: set[str] = set()

    def watch(self, writes: Iterable[Proposal]) -> Iterator[Proposal]:
        for write in writes:
            if pipeline := write.pipeline:
                key, run = (write.entity, write.aspect_name, pipeline), write.run
                if not write.is_patch and (earlier := self._last_run.setdefault(key, run)) != run:
                    self._replaced.add((*key, earlier))
                    self._replaced.discard((*key, run))
                    self._last_run[key] = run
                if write.aspect_name == LINEAGE:
                    self._lineage_writers[write.entity].append(written_by(write.system_metadata))
            yield write

    def find(self, estate: Estate, healer: Healer, authors_of: AuthorsOf) -> bool:
        """Call it once `estate` has read the writes. Returns whether any of them is superseded.

        The lineage that a recipe wrote on a stub stays in DataHub after the recipe is fixed. It is superseded
        by the same test by which repair stops carrying it.
        """
        for stub, writers in self._lineage_writers.items():
            for writer in {each.pipeline: each for each in writers}.values():
                real = self._meant_by(stub, writer, estate, healer)
                if any(has_moved_on(writer, self._written(urn, authors_of).authors) for urn in real):
                    self._left_stubs.add((stub, writer.pipeline or ""))
                    self._stubs.add(stub)
        return bool(self._replaced or self._left_stubs)

    def stands(self, write: Proposal) -> bool:
        entity, pipeline = write.entity, write.pipeline or ""
        if write.aspect_name == SIBLINGS and not pipeline and isinstance(write.aspect, dict):
            # DataHub itself has paired the stub with a dbt node, and never takes that back.
            paired = write.aspect.get(SIBLINGS)
            return self._stubs.isdisjoint([entity, *map(str, paired if isinstance(paired, list) else ())])
        is_replaced = (entity, write.aspect_name, pipeline, write.run) in self._replaced
        return not is_replaced and (entity, pipeline) not in self._left_stubs

    def _meant_by(self, name: str, writer: WrittenBy, estate: Estate, healer: Healer) -> list[str]:
        """The datasets that a name may stand for, whether or not a rule still says so."""
        if healer.merges_stubs and (real := healer.merged_into(name, writer.pipeline).merged_into):
            return [real]
        if name in estate.inventory.described:
            return []
        return [each.urn for each in estate.diagnoser.of_name(name).near_misses]

    def _written(self, dataset: str, authors_of: AuthorsOf) -> Written:
        writers = self._lineage_writers.get(dataset, ())
        return Written(
            dataset, LINEAGE, None, authors_of(dataset) or reduce(Authors.after, writers, Authors())
        )
