"""Where a report's lineage comes from: metadata files, or what DataHub has stored."""

import pickle
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from streamheal.catalog import Table
from streamheal.catalog.events import facts, in_flight_facets
from streamheal.gms.client import Gms, RefusedError
from streamheal.heal.locations import LOCATIONS
from streamheal.reports.scratch import no_room
from streamheal.wire.files import Item, read_metadata

_PAGE_SIZE = 200  # column lineage makes a page large

_EVERY_SERVER = {
    "dataset": ("upstreamLineage",),
    "dataJob": ("dataJobInputOutput",),
    "chart": ("chartInfo", "inputFields"),
    "dashboard": ("dashboardInfo", "inputFields"),
    "mlFeature": ("mlFeatureProperties",),
    "mlPrimaryKey": ("mlPrimaryKeyProperties",),
}
_SOME_SERVERS = {
    "dataProcess": ("dataProcessInfo",),
    "dataFlow": ("repositoryLineage",),
    "dataJob": ("repositoryLineage",),
    "repository": ("repositoryLineage",),
    "application": ("applicationLineage",),
    "api": ("apiSignature",),
    "metric": ("metricUpstreams",),
    "semanticModel": ("upstreamLineage",),
    "aiAgent": ("upstreamLineage",),
}
_RUNS = {"dataProcessInstance": ("dataProcessInstanceInput", "dataProcessInstanceOutput")}


class Lineage(NamedTuple):
    """One aspect that holds references, or one patch of such an aspect."""

    entity: str
    name: str
    aspect: Any
    patch: bool
    pipeline: str | None
    run: str | None
    place: str


def from_files(paths: Iterable[Path], table: Table | None, notes: list[str]) -> Iterator[Lineage]:
    """First adds to `table` the datasets that the files describe, so that their order does not matter.

    Each file is read once, since it may be a pipe. `notes` is told of those that are empty.
    """
    now, spooled = int(time.time() * 1000), 0
    try:
        with tempfile.TemporaryFile() as spool:
            for item in _items(paths, notes):
                for each in item.proposals:
                    name = each.aspect_name or ""
                    if table is not None and (
                        facets := in_flight_facets(each.change_type, name, each.aspect)
                    ):
                        table.apply(facts(each.entity, facets, "changelog", now))
                    if name in LOCATIONS and each.change_type != "DELETE":
                        patch = each.change_type == "PATCH"
                        found = each.entity, name, each.aspect, patch, each.pipeline, each.run, item.place
                        pickle.dump(found, spool)
                        spooled += 1
            spool.seek(0)
            for _ in range(spooled):
                yield Lineage(*pickle.load(spool))
    except OSError as error:
        raise no_room(error.strerror) from None


def _items(paths: Iterable[Path], notes: list[str]) -> Iterator[Item]:
    for path in paths:
        item = None
        for item in read_metadata(path):
            yield item
        if item is None:
            notes.append(f"{path} is empty.")


def from_gms(gms: Gms, notes: list[str], *, runs: bool) -> Iterator[Lineage]:
    """The lineage of every entity that is not soft-deleted. `notes` is told what could not be read."""
    for kind, aspects in (_EVERY_SERVER | (_RUNS if runs else {})).items():
        yield from _stored(gms, kind, aspects)
    refused = []
    for kind, aspects in _SOME_SERVERS.items():
        try:
            yield from _stored(gms, kind, aspects)
        except RefusedError:
            refused.append(f"{aspects[0]} of {kind}")
    if refused:
        notes.append(f"DataHub would not list these, which older versions lack: {', '.join(refused)}.")


def _stored(gms: Gms, kind: str, aspects: tuple[str, ...]) -> Iterator[Lineage]:
    for page in gms.scroll(kind, (*aspects, "status"), system_metadata=True, page_size=_PAGE_SIZE):
        for entity in page.entities:
            if entity.aspects.get("status", {}).get("removed") is True:
                continue
            for name in filter(entity.aspects.__contains__, aspects):
                written = entity.system_metadata[name]
                pipeline, run = written.get("pipelineName"), written.get("runId")
                yield Lineage(entity.urn, name, entity.aspects[name], False, pipeline, run, entity.urn)
