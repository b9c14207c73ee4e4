"""Gives `explain` and `report` what the ledger of a live install knows, if there is one to ask."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from streamheal.cli.options import Common
from streamheal.errors import StreamhealError
from streamheal.gms.client import Entity
from streamheal.gms.datasets import asked_at
from streamheal.heal.origins import Provenance
from streamheal.heal.rewriter import HeldPairs
from streamheal.ledger.local import ledger_file
from streamheal.ledger.records import Stored, subject
from streamheal.lineage.proposal import Proposal
from streamheal.repair.session import RepairSession, open_session
from streamheal.runtime.handover import where_the_ledger_is
from streamheal.settings import Settings

Found = TypeVar("Found")


class LiveInstall:
    """A copy of the ledger, which follows the topic for as long as its session lasts."""

    def __init__(self, session: RepairSession) -> None:
        self._session = session
        self._started = asked_at()

    def stored(self, stored: Proposal) -> Stored | None:
        """The aspect as DataHub has it, with its provenance. None if the ledger has never heard of it."""
        name, about = stored.aspect_name, subject(stored.entity, stored.aspect_name)
        if not (self._session.ledger.is_tracked(about) or self._session.ledger.has("relayed", about)):
            return None
        entity = Entity(stored.entity, {name: stored.aspect}, {name: stored.system_metadata})
        return self._session.reader.observe(entity, name, self._started)[2]

    def provenance(self, stored: Proposal) -> Provenance:
        known = self.stored(stored)
        return known.provenance if known else Provenance()

    def undone(self, stored: Proposal) -> HeldPairs:
        return self._session.ledger.undone(subject(stored.entity, stored.aspect_name))


def open_install(stack: ExitStack, settings: Settings) -> LiveInstall | None:
    """None where streamheal has never run. It writes nothing, and creates no topic."""
    session = stack.enter_context(open_session(settings, "scan", apply=False))
    return LiveInstall(session) if session.has_ledger else None


def from_ledger(common: Common, read: Callable[[Settings], Found], notes: list[str]) -> Found | None:
    """None where the catalog is files, or there is no ledger. If it cannot be read, `notes` is told so."""
    settings = common.settings
    if common.catalog_files or not (settings.has_kafka or ledger_file(settings.state_dir).exists()):
        return None
    if not settings.has_kafka and (where := where_the_ledger_is(settings)) not in notes:
        notes.append(where)
    try:
        return read(common.settings)
    except StreamhealError as error:
        notes.append(f"The ledger could not be read, so what was healed or undone is left out: {error}")
        return None
