"""Where a report's lineage comes from: metadata files, or what DataHub has stored."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from streamheal.analysis.ownership import OWNERSHIP, FileOwners
from streamheal.gms.client import Gms
from streamheal.gms.lineage import holders_of, scan_lineage
from streamheal.heal import Healer
from streamheal.heal.offline import OfflineHealer
from streamheal.lineage.locations import LOCATIONS, is_plain_schema
from streamheal.lineage.proposal import Proposal
from streamheal.wire.files import read_metadata


def from_files(
    paths: Iterable[Path], healer: Healer | None, notes: list[str], owners: FileOwners | None = None
) -> Iterator[Proposal]:
    """The healer's table learns from the files as it would under `heal`. `notes` is told of empty ones."""
    learner = OfflineHealer(healer) if healer else None
    for path in paths:
        item = None
        for item in read_metadata(path):
            for proposal in item.proposals:
                if learner:
                    learner.foresee(proposal)
                if owners and proposal.aspect_name == OWNERSHIP:
                    owners.take(proposal)
                if proposal.aspect_name in LOCATIONS and not is_plain_schema(
                    proposal.aspect_name, proposal.aspect
                ):
                    yield proposal
        if item is None:
            notes.append(f"{path} is empty.")


def from_gms(gms: Gms, notes: list[str], *, runs: bool) -> Iterator[Proposal]:
    """The lineage of every entity that is not soft-deleted. `notes` is told what could not be read."""
    wanted = holders_of(LOCATIONS)
    if not runs:
        del wanted["dataProcessInstance"]
    refused: list[str] = []
    for page in scan_lineage(gms, wanted, lambda kind, _: refused.append(f"{wanted[kind][0]} of {kind}")):
        for entity in page.entities:
            for name, aspect in entity.aspects.items() if entity.urn not in page.removed else ():
                if not is_plain_schema(name, aspect):
                    yield Proposal(
                        entity.urn, name, aspect, "UPSERT", entity.system_metadata[name], entity.urn
                    )
    if refused:
        notes.append(f"DataHub would not list these, which older versions lack: {', '.join(refused)}.")
