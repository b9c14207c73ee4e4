"""Finds the edges that one writer stated and another writer's whole aspect then erased.

DataHub keeps one value for each aspect of an entity. Two writers that both send all of `upstreamLineage` for
one table take turns to erase each other's edges, and what is stored looks sound.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from operator import attrgetter

from more_itertools import chunked, map_reduce
from msgspec.structs import replace

from streamheal.analysis.model import Erasure
from streamheal.analysis.writers import GENERATED_RUN
from streamheal.errors import UnreadableError
from streamheal.gms.client import Gms
from streamheal.lineage.graph import GraphEdge, StoredLineage
from streamheal.lineage.proposal import Proposal

MAX_EARLIER_VERSIONS = 3
"""How far back in an aspect's versions in GMS another writer is looked for."""

_BATCH = 200
_WITH_EDGES = ("upstreamLineage", "dataJobInputOutput", "chartInfo", "dashboardInfo")

_Aspect = tuple[str, str]
"""An entity and the name of one of its aspects."""


def source_of(write: Proposal) -> str | None:
    """The pipelineName, or else the type of source that a generated runId starts with.

    Any other runId changes with every run of one writer, so it tells no two writers apart.
    """
    generated = GENERATED_RUN.fullmatch(write.run or "")
    return write.pipeline or (generated[1] if generated else None)


def find_erasures(
    writes: Callable[[], Iterable[Proposal]], meant: Mapping[str, str], standing: Container[GraphEdge] = ()
) -> list[Erasure]:
    """The largest comes first. `writes` gives the same writes, in their order, each time that it is called.

    `meant` has the real dataset of each wrong name, so an edge that is written in another spelling is not
    erased. Nor is one of the `standing` edges, which the graph still holds elsewhere.
    """
    first_source: dict[_Aspect, str] = {}
    shared: dict[_Aspect, list[Proposal]] = {}
    for write in writes():
        about = write.entity, write.aspect_name
        if (source := source_of(write)) and first_source.setdefault(about, source) != source:
            shared[about] = []
    for write in writes() if shared else ():
        if (about := (write.entity, write.aspect_name)) in shared:
            shared[about].append(write)
    found = [erasure for history in shared.values() for erasure in _replay(history, meant, standing)]
    return sorted(found, key=lambda each: (-len(each.edges), each.entity, each.aspect, each.writer))


def history_in_gms(gms: Gms, stored: Iterable[Proposal]) -> list[Proposal]:
    """For each stored aspect that replaced another source's: that source's write, and then the stored one.

    GMS keeps the pipelineName of an aspect's first writer only, so these writes have their runId alone.
    """
    history: list[Proposal] = []
    replacing = (_by_run(each) for each in stored if each.aspect_name in _WITH_EDGES and _version(each) > 1)
    for batch in chunked(filter(source_of, replacing), _BATCH):
        for aspect, writes in map_reduce(batch, attrgetter("aspect_name")).items():
            history += _with_earlier_writes(gms, aspect, {write.entity: write for write in writes})
    return history


def _with_earlier_writes(gms: Gms, aspect: str, latest: dict[str, Proposal]) -> Iterator[Proposal]:
    """Goes back past the versions of the same source, as its own later runs and repair's writes are."""
    for steps in range(1, MAX_EARLIER_VERSIONS + 1):
        versions = {urn: _version(write) - steps for urn, write in latest.items() if _version(write) > steps}
        same_source = {}
        for urn, entity in gms.read_versions(aspect, versions).items():
            earlier = _by_run(
                Proposal(urn, aspect, entity.aspects[aspect], "UPSERT", entity.system_metadata[aspect])
            )
            if source_of(earlier) == source_of(latest[urn]):
                same_source[urn] = latest[urn]
            else:
                yield from (earlier, latest[urn])
        latest = same_source


def _by_run(write: Proposal) -> Proposal:
    return replace(write, system_metadata={**write.system_metadata, "pipelineName": None})


def _version(write: Proposal) -> int:
    version = write.system_metadata.get("version")
    return int(version) if isinstance(version, str) and version.isdecimal() else 1


def _replay(
    history: list[Proposal], meant: Mapping[str, str], standing: Container[GraphEdge]
) -> Iterator[Erasure]:
    """Goes through the writes of one aspect. An edge stays erased until a write states it again."""
    stored = StoredLineage()
    stated: dict[str, set[GraphEdge]] = defaultdict(set)
    erased_by: dict[GraphEdge, str] = {}
    edges: set[GraphEdge] = set()
    for write in history:
        with suppress(UnreadableError):  # DataHub refuses such a write
            alone, source = StoredLineage(), source_of(write) or ""
            alone.apply(write)
            stored.apply(write)
            before, edges = edges, _edges_of(stored, meant)
            if write.is_patch or write.change_type == "DELETE":
                for own in stated.values():  # it takes an edge away on purpose
                    own -= before - edges
                stated[source] |= _edges_of(alone, meant)
            else:
                stated[source] = set(edges)
                erased_by |= dict.fromkeys(before - edges, source)
    for writer, own in sorted(stated.items()):
        by_eraser = defaultdict(list)
        for edge in sorted(own - edges):
            if writer and erased_by.get(edge) not in (None, "", writer) and edge not in standing:
                by_eraser[erased_by[edge]].append(edge)
        for eraser, lost in by_eraser.items():
            yield Erasure(history[0].entity, history[0].aspect_name, writer, eraser, lost)


def _edges_of(stored: StoredLineage, meant: Mapping[str, str]) -> set[GraphEdge]:
    edges = (*stored.table_edges(), *stored.other_edges())
    return {(meant.get(start, start), meant.get(end, end)) for start, end in edges}
