"""`streamheal redo`: lifts what `undo` holds back, and heals those aspects again as a scan would."""

from collections.abc import Iterator
from dataclasses import dataclass

from more_itertools import chunked

from streamheal.ledger.holds import lifting, redone
from streamheal.ledger.records import Stored, subject
from streamheal.lineage.locations import LOCATIONS
from streamheal.repair.decisions import Decider
from streamheal.repair.session import BATCH, RepairedBatch, RepairSession
from streamheal.undo.holds import SelectedHolds

_UNDO_ARRIVES_SECONDS = 60


@dataclass
class RedoneBatch(RepairedBatch):
    """The result of a redo for one batch of aspects."""

    lifted: int = 0
    too_soon: int = 0
    """Holds that stay, since their undo is still on its way to DataHub by Kafka, and would win."""


def redo(session: RepairSession, holds: SelectedHolds, decider: Decider) -> Iterator[RedoneBatch]:
    """The holds are lifted first, or a running repair would take the new writes back.

    The ledger remembers them until their aspects are healed, so that a redo which stops can be run again.
    """
    ledger = session.ledger
    for batch in chunked(holds.chosen.items(), BATCH):
        held, result = {subject(*about): rewrites for about, rewrites in batch}, RedoneBatch()
        aspects = session.read([subject(*about) for about, _ in batch if about[1] in LOCATIONS], decider)
        for each in aspects:
            if _awaits_undo(session, each):
                result.too_soon += len(held.pop(each.subject))
        session.record([lifting(ledger, about, rewrites) for about, rewrites in held.items()])
        aspects, now = [each for each in aspects if each.subject in held], session.reader.clock()
        stubs = {urn for each in aspects for urn in decider.decide(each, now, may_write=False).left_stubs}
        targets = session.carry(stubs, decider)
        for stored in (
            session.read(targets, decider),
            [each for each in aspects if each.subject not in targets],
        ):
            repaired = session.repair(stored, decider)
            result.repairs += repaired.repairs
            result.undone |= repaired.undone
        session.record([redone(ledger, about, held[about]) for about in held.keys() - result.undone.keys()])
        result.lifted = sum(map(len, held.values()))
        yield result


def _awaits_undo(session: RepairSession, stored: Stored) -> bool:
    by_kafka = session.writer is not None and not (session.writer.gets_answers or session.writer.is_shadow)
    return by_kafka and any(
        session.reader.clock() - each.at < _UNDO_ARRIVES_SECONDS for each in stored.under_way
    )
