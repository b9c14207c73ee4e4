"""Builds a table from metadata files, reading them as the changelog would be read."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from streamheal.catalog import Table
from streamheal.catalog.events import Facets, event_facets, upstream_digest
from streamheal.catalog.loaded import LoadedTable
from streamheal.catalog.records import FacetValue
from streamheal.errors import UnreadableError
from streamheal.heal.carrying import CARRIED_ASPECTS
from streamheal.heal.offline import StoredMetadata
from streamheal.heal.retiring import STATUS, Usage, UsageIndex
from streamheal.lineage.edges import apply_write
from streamheal.lineage.proposal import Proposal
from streamheal.names.urns import DATASET_PREFIX
from streamheal.wire.files import read_proposals

log = logging.getLogger(__name__)


def load_catalog(paths: Iterable[Path]) -> Table:
    """The files are taken for the whole catalog. A later item wins over an earlier one."""
    table = LoadedTable(_events(paths))
    if not table.size:
        log.warning("the catalog files hold 0 datasets")
    return table


@dataclass
class FileMetadata(StoredMetadata):
    """Reads the catalog's files again, for what the table does not keep."""

    paths: Sequence[Path]

    def lineage(self, datasets: Collection[str]) -> Iterator[Proposal]:
        names = (*CARRIED_ASPECTS, STATUS)
        return (
            each
            for each in read_proposals(self.paths)
            if each.entity in datasets and each.aspect_name in names
        )

    def usage(self, stubs: Collection[str]) -> Mapping[str, Usage]:
        index = UsageIndex(stubs)
        for each in read_proposals(self.paths):
            index.add(each)
        return index.usage


def _events(paths: Iterable[Path]) -> Iterator[tuple[str, Facets]]:
    upstreams: dict[str, FacetValue] = {}
    for event in read_proposals(paths):
        if event.entity.startswith(DATASET_PREFIX):
            facets = event_facets(event.change_type, event.aspect_name, event.aspect)
            if event.aspect_name == "upstreamLineage" and event.is_patch:  # the changelog has the result
                facets["upstreams"] = _patched(upstreams.get(event.entity, ()), event)
            if "upstreams" in facets:
                upstreams[event.entity] = facets["upstreams"]
            yield event.entity, facets


def _patched(before: FacetValue, patch: Proposal) -> tuple[str, ...]:
    """Removes are passed over: an upstream too many only keeps a reference where it is."""
    digests = set(before if isinstance(before, tuple) else ())
    with suppress(UnreadableError):
        digests.update(
            upstream_digest(edge.urn) for edge in apply_write({}, patch) if edge.field == "upstreams"
        )
    return tuple(sorted(digests))
