"""`streamheal redo`: lifts what `undo` holds back, and heals those aspects again as a scan would."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import itemgetter

from more_itertools import chunked, map_reduce
from msgspec.structs import replace

from streamheal.gms.client import Gms
from streamheal.gms.datasets import asked_at
from streamheal.heal import Healer
from streamheal.heal.carrying import CARRIED_ASPECTS
from streamheal.ledger.records import HeldRewrite, Stored, subject
from streamheal.lineage.references import references
from streamheal.repair.decisions import Decider
from streamheal.repair.desired import desired_aspect
from streamheal.repair.scan import ScannedPage, carry_stubs, note_writers, observe_aspects, repair_aspects
from streamheal.repair.session import RepairSession, open_session
from streamheal.settings import Settings
from streamheal.undo.holds import About, SelectedHolds, ends_of, lifting
from streamheal.undo.undo import take_back

_BATCH = 200
_UNDO_ARRIVES_SECONDS = 60


@dataclass
class RedoneBatch(ScannedPage):
    """The result of a redo for one batch of aspects."""

    lifted: int = 0
    too_soon: int = 0
    """Holds that stay, since their undo is still on its way to DataHub, and would win."""


def redo(
    settings: Settings, holds: SelectedHolds, make_healer: Callable[[], Healer], *, apply: bool
) -> Iterator[RedoneBatch]:
    """The holds are lifted first, or a running repair would take the new writes back."""
    gms, catalog_time, healer = Gms(settings.datahub), time.time(), make_healer()
    decider = Decider(healer, healer, settings, has_gms=True)
    chosen = holds.chosen
    with open_session(settings, "redo", apply=apply, shadow=settings.shadow) as session:
        note_writers(session, healer, gms)
        for batch in chunked(chosen, _BATCH):
            result, records, aspects = RedoneBatch("redo", len(chosen), len(batch)), [], []
            found = _read(session, gms, [each for each in batch if each[1] in healer.locations], result)
            for entity, name in batch:
                about, held = subject(entity, name), chosen[entity, name]
                if about in found and _awaits_undo(found[about], held):
                    result.too_soon += len(held)
                    continue
                result.lifted += len(held)
                records.append(lifting(about, session.ledger, holds.records[entity, name], held))
                session.ledger.hold(records[-1])
                aspects += [_afresh(found[about])] if about in found else []
            session.deliver(records, ())
            done: set[str] = set()
            for targets in carry_stubs(session, decider, gms, _new_stubs(session, healer, aspects)):
                done.update(each.subject for each in targets)
                repair_aspects(session, decider, list(map(_afresh, targets)), catalog_time, result)
            rest = [each for each in aspects if each.subject not in done]
            repair_aspects(session, decider, rest, catalog_time, result)
            yield result


def _read(session: RepairSession, gms: Gms, wanted: list[About], page: ScannedPage) -> dict[str, Stored]:
    date, by_name = asked_at(), map_reduce(wanted, itemgetter(1), itemgetter(0))
    entities = [each for name, urns in by_name.items() for each in gms.read(urns, [name]).values()]
    return {each.subject: each for each in observe_aspects(session, entities, date, page)}


def _new_stubs(session: RepairSession, healer: Healer, aspects: list[Stored]) -> list[str]:
    """The stubs that these aspects are about to leave, and whose lineage has yet to be carried over."""
    if not healer.settings.merges_stubs:
        return []
    left = healer.left_stubs = set[str]()
    for each in aspects:
        desired_aspect(healer, each, session.ledger.undone(each.subject))
    return [
        stub
        for stub in sorted(left)
        if not any(session.ledger.carried_from(subject(stub, name)) for name in CARRIED_ASPECTS)
    ]


def _awaits_undo(stored: Stored, held: list[HeldRewrite]) -> bool:
    recent = [each for each in held if time.time() - (each.undone_at or 0) / 1000 < _UNDO_ARRIVES_SECONDS]
    undo, name = take_back(stored, ends_of(recent)), stored.aspect_name
    return undo is not None and references(name, undo.aspect).keys() != references(name, stored.aspect).keys()


def _afresh(stored: Stored) -> Stored:
    """The repair that was undone has landed. It must not count as a failed try of this one."""
    settled = [replace(each, version=None, tries=0) for each in stored.attempts[-1:]]
    return replace(stored, attempts=stored.under_way or settled, rounds=0)
