"""The upstreams of one entity after another, from metadata files or from GMS."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from streamheal.errors import UnreadableError
from streamheal.gms.client import Gms, RefusedError
from streamheal.gms.lineage import holders_of
from streamheal.lineage.edges import Edges, apply_write
from streamheal.lineage.locations import LOCATIONS, RELATED
from streamheal.lineage.proposal import Proposal
from streamheal.names.urns import DATASET_PREFIX, entity_type

JOB_PREFIX = "urn:li:dataJob:"

_ASPECTS = LOCATIONS.keys() - RELATED - {"inputFields"}
_IS_OUTPUT = {
    name: {each.path: each.downstream for each in LOCATIONS[name] if not each.columns} for name in _ASPECTS
}


class UpstreamLink(NamedTuple):
    """The other end of an edge, and the write that made the edge."""

    urn: str
    write: Proposal
    output: str | None = None
    """Where `urn` is a job that writes the dataset: the URN by which `write` names that dataset."""


@dataclass
class WalkedEntity:
    """An entity that exists, with the writes that made its lineage, in order."""

    writes: list[Proposal] = field(default_factory=list)
    removed: bool = False

    @property
    def title(self) -> str | None:
        titles = [each.aspect.get("title") for each in self.writes if isinstance(each.aspect, dict)]
        return next((title for title in reversed(titles) if isinstance(title, str) and title), None)

    def links(self, *, outputs: bool = False) -> list[UpstreamLink]:
        """Its inputs, or its outputs. A write that DataHub would refuse is passed over."""
        by_aspect: dict[str, Edges] = defaultdict(dict)
        last_write: dict[str, Proposal] = {}
        for write in self.writes:
            name = write.aspect_name
            with suppress(UnreadableError):
                last_write |= {edge.urn: write for edge in apply_write({}, write)}
                by_aspect[name] = apply_write(by_aspect[name], write)
        urns = {
            edge.urn
            for name, edges in by_aspect.items()
            for edge in edges
            if _IS_OUTPUT[name].get(edge.field) is outputs
        }
        return [UpstreamLink(urn, last_write.get(urn) or self.writes[-1]) for urn in sorted(urns)]


class LineageReader(Protocol):
    """Where the walk reads. `notes` says what could not be read."""

    notes: list[str]

    def entities(self, urns: Collection[str]) -> dict[str, WalkedEntity]:
        """Those of them that exist."""

    def jobs_near(self, dataset: str) -> Iterable[str]:
        """The jobs that may have this URN for an output."""


class FileLineage:
    """Holds the lineage of some metadata files in memory."""

    def __init__(self, proposals: Iterable[Proposal]) -> None:
        self.notes: list[str] = []
        self._entities: dict[str, WalkedEntity] = defaultdict(WalkedEntity)
        self._jobs: dict[str, set[str]] = defaultdict(set)
        for each in proposals:
            self._take(each)
        for urn, entity in self._entities.items():
            for link in entity.links(outputs=True) if urn.startswith(JOB_PREFIX) else ():
                self._jobs[link.urn].add(urn)

    def entities(self, urns: Collection[str]) -> dict[str, WalkedEntity]:
        return {urn: self._entities[urn] for urn in urns if urn in self._entities}

    def jobs_near(self, dataset: str) -> Iterable[str]:
        return self._jobs.get(dataset, ())

    def _take(self, write: Proposal) -> None:
        name = write.aspect_name
        if write.change_type == "DELETE" and name in ("", f"{write.entity_type}Key"):
            self._entities.pop(write.entity, None)
            return
        entity = self._entities[write.entity]
        if name == "status" and not write.is_patch:
            entity.removed = _is_removed(write.aspect)
        elif name in _ASPECTS:
            if not write.is_patch:
                entity.writes = [each for each in entity.writes if each.aspect_name != name]
            if write.change_type != "DELETE":
                entity.writes.append(write)


class GmsLineage:
    """Reads each entity from GMS when it is first asked for."""

    def __init__(self, gms: Gms) -> None:
        self.notes: list[str] = []
        self._gms = gms
        self._holders = holders_of(_ASPECTS)
        self._entities: dict[str, WalkedEntity | None] = {}
        self._lists_referrers = True

    def entities(self, urns: Collection[str]) -> dict[str, WalkedEntity]:
        unread: dict[str, list[str]] = defaultdict(list)
        for urn in sorted(set(urns) - self._entities.keys()):
            self._entities[urn] = None
            unread[entity_type(urn) or ""].append(urn)
        for kind, some in unread.items():
            self._entities.update(self._read(kind, some) if kind in self._holders else ())
        return {urn: entity for urn in urns if (entity := self._entities[urn])}

    def jobs_near(self, dataset: str) -> Iterable[str]:
        try:
            referrers = self._gms.referrers(dataset) if self._lists_referrers else []
        except RefusedError as error:
            self._lists_referrers, referrers = False, []
            self.notes.append(f"The jobs that write a table are left out: {error}")
        return [urn for urn in referrers if urn.startswith(JOB_PREFIX)]

    def _read(self, kind: str, urns: list[str]) -> Iterator[tuple[str, WalkedEntity]]:
        for urn, found in self._gms.read(urns, [f"{kind}Key", "status", *self._holders[kind]]).items():
            writes = [
                Proposal(urn, name, aspect, "UPSERT", found.system_metadata[name])
                for name, aspect in found.aspects.items()
                if name in _ASPECTS
            ]
            yield urn, WalkedEntity(writes, _is_removed(found.aspects.get("status")))


def has_lineage(urn: str) -> bool:
    """Whether an entity of this type can name a dataset as its upstream."""
    common = (DATASET_PREFIX, JOB_PREFIX, "urn:li:chart:", "urn:li:dashboard:")
    return urn.startswith(common) or entity_type(urn) in holders_of(_ASPECTS)


def upstreams(lineage: LineageReader, urn: str) -> list[UpstreamLink]:
    """What an entity names itself, then the live jobs that write it. A name need not exist to be written."""
    entity = lineage.entities([urn]).get(urn)
    jobs = lineage.entities(sorted(lineage.jobs_near(urn))) if urn.startswith(DATASET_PREFIX) else {}
    return (entity.links() if entity else []) + [
        UpstreamLink(job, output.write, urn)
        for job, found in jobs.items()
        if not found.removed
        for output in found.links(outputs=True)
        if output.urn == urn
    ]


def _is_removed(status: object) -> bool:
    return isinstance(status, dict) and status.get("removed") is True
