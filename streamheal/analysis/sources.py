"""Where a report's lineage comes from: metadata files, or what DataHub has stored."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from streamheal.analysis.entities import DESCRIBING_ASPECTS, EntityCatalog
from streamheal.analysis.ownership import OWNERSHIP, FileOwners
from streamheal.gms.client import Gms
from streamheal.gms.lineage import LineagePage, holders_of, scan_lineage
from streamheal.heal import Healer
from streamheal.heal.offline import OfflineHealer
from streamheal.lineage.locations import LOCATIONS, is_plain_schema
from streamheal.lineage.proposal import Proposal
from streamheal.wire.files import read_metadata


def from_files(
    paths: Iterable[Path],
    healer: Healer | None,
    notes: list[str],
    owners: FileOwners | None = None,
    entities: EntityCatalog | None = None,
) -> Iterator[Proposal]:
    """The healer's table learns from the files as it would under `heal`. `notes` is told of empty ones."""
    learner = OfflineHealer(healer) if healer else None
    for path in paths:
        item = None
        for item in read_metadata(path):
            for proposal in item.proposals:
                if learner:
                    learner.foresee(proposal)
                if entities:
                    entities.take(proposal)
                if owners and proposal.aspect_name == OWNERSHIP:
                    owners.take(proposal)
                if _is_lineage(proposal):
                    yield proposal
        if item is None:
            notes.append(f"{path} is empty.")


def from_gms(
    gms: Gms, notes: list[str], *, runs: bool, entities: EntityCatalog | None = None
) -> Iterator[Proposal]:
    """The lineage of every entity that is not soft-deleted. `notes` is told what could not be read."""
    wanted = holders_of({*LOCATIONS, *DESCRIBING_ASPECTS})
    if not runs:
        del wanted["dataProcessInstance"]
    refused: list[str] = []
    for page in scan_lineage(gms, wanted, lambda kind, _: refused.append(f"{wanted[kind][0]} of {kind}")):
        for write in _writes_of(page):
            if entities:
                entities.take(write)
            if _is_lineage(write) and write.entity not in page.removed:
                yield write
    if refused:
        notes.append(f"DataHub would not list these, which older versions lack: {', '.join(refused)}.")


def entities_in_gms(gms: Gms) -> Iterator[Proposal]:
    """The writes that tell which jobs, charts and dashboards DataHub has."""
    wanted = holders_of(DESCRIBING_ASPECTS)
    for page in scan_lineage(gms, {kind: wanted[kind] for kind in ("dataJob", "chart", "dashboard")}):
        yield from _writes_of(page)


def _writes_of(page: LineagePage) -> Iterator[Proposal]:
    for entity in page.entities:
        yield Proposal(entity.urn, "status", {"removed": entity.urn in page.removed})
        for name, aspect in entity.aspects.items():
            yield Proposal(entity.urn, name, aspect, "UPSERT", entity.system_metadata[name], entity.urn)


def _is_lineage(write: Proposal) -> bool:
    return write.aspect_name in LOCATIONS and not is_plain_schema(write.aspect_name, write.aspect)
