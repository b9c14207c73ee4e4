"""Lets a command that only reads ask the ledger of a live install about what DataHub has stored."""

from contextlib import ExitStack

from streamheal.gms.client import Entity
from streamheal.gms.datasets import asked_at
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.records import Stored, subject
from streamheal.lineage.proposal import Proposal
from streamheal.repair.session import RepairSession, open_session
from streamheal.settings import Settings


class LiveInstall:
    """A copy of the ledger, which follows the topic for as long as its session lasts."""

    def __init__(self, session: RepairSession) -> None:
        self._session = session
        self._started = asked_at()

    @property
    def ledger(self) -> Ledger:
        return self._session.ledger

    def stored(self, stored: Proposal) -> Stored | None:
        """The aspect as DataHub has it, with its provenance. None if the ledger has never heard of it."""
        name, about = stored.aspect_name, subject(stored.entity, stored.aspect_name)
        if not (self.ledger.is_tracked(about) or self.ledger.has("relayed", about)):
            return None
        entity = Entity(stored.entity, {name: stored.aspect}, {name: stored.system_metadata})
        return self._session.reader.observe(entity, name, self._started)[2]


def open_install(stack: ExitStack, settings: Settings) -> LiveInstall | None:
    """None where streamheal has never run. It writes nothing, and creates no topic."""
    session = stack.enter_context(open_session(settings, "scan", apply=False))
    return LiveInstall(session) if session.has_ledger else None
