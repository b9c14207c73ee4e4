"""`streamheal undo`: takes audited rewrites back."""

import logging
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from streamheal.errors import UnreadableError
from streamheal.formats import Pair
from streamheal.gms.client import Gms
from streamheal.gms.datasets import asked_at
from streamheal.heal import Rewrite
from streamheal.heal.origins import Origins, as_written, restore, stub_of, target
from streamheal.kafka.clients import Clients
from streamheal.ledger.audit import Audit
from streamheal.ledger.records import Stored, subject
from streamheal.ledger.selection import Selection
from streamheal.names.rules import RENAME, STUB
from streamheal.repair.decisions import Repair
from streamheal.repair.retirement import STATUS, bring_back
from streamheal.repair.session import RepairSession, open_session
from streamheal.repair.writer import Outcome
from streamheal.resolve.results import REMOVED, RESTORED
from streamheal.runtime.audit_trail import read_audit
from streamheal.runtime.holds import Holds, read_holds
from streamheal.settings import Settings
from streamheal.undo.holds import About, holding
from streamheal.undo.linked import with_linked

log = logging.getLogger(__name__)

_BATCH = 200
_CONFLICT_RETRIES = 3

Chosen = dict[About, dict[tuple[str, str, str, str], Audit]]
"""By entity and aspect, the last selected audit record of each (before, after, field, scope)."""


@dataclass
class UndoneBatch:
    """The result of an undo for one batch of aspects."""

    repairs: list[Repair] = field(default_factory=list)
    failures: list[tuple[Repair, Outcome]] = field(default_factory=list)
    """The writes that were not made, whose rewrites still stand."""


def choose(settings: Settings, selection: Selection) -> tuple[Chosen, int]:
    """The selected rewrites that can be undone, and how many more were made only in shadow."""
    chosen, in_shadow = Chosen(), 0
    with closing(Clients(settings.kafka)) as clients:
        # To the end, whatever `until` says: a replica whose clock is wrong must not hide a rewrite.
        for each in read_audit(clients, settings.topics.audit, selection.since):
            if (
                each.by == "undo"
                or each.rule in (RESTORED, REMOVED)
                or not selection.matches(each.entity, each)
            ):
                continue
            if each.shadow:
                in_shadow += 1
            else:
                chosen.setdefault((each.entity, each.aspect), {})[
                    each.before, each.after, each.field, each.scope
                ] = each
    return chosen, in_shadow


def has_merges(chosen: Chosen) -> bool:
    """Whether any of them moved an edge off a stub or a renamed table, as other writers' were too."""
    return any({STUB, RENAME} & {*each.rule.split("+")} for held in chosen.values() for each in held.values())


def undo(settings: Settings, gms: Gms, chosen: Chosen, *, apply: bool) -> Iterator[UndoneBatch]:
    with open_session(settings, "undo", apply=apply) as session:
        holds, items = read_holds(settings), sorted(chosen.items())
        for start in range(0, len(items), _BATCH):
            yield _undo_with_retries(session, gms, holds, dict(items[start : start + _BATCH]))


def _undo_with_retries(session: RepairSession, gms: Gms, holds: Holds, chosen: Chosen) -> UndoneBatch:
    """An aspect that someone wrote between the read and the undo is read again."""
    result = _undo_batch(session, gms, holds, chosen)
    for _ in range(_CONFLICT_RETRIES):
        late = [
            (each.stored.entity, each.stored.aspect_name)
            for each, why in result.failures
            if why == "conflict"
        ]
        if late:
            again = _undo_batch(session, gms, holds, {about: chosen[about] for about in late})
            result.repairs += again.repairs
            result.failures = [each for each in result.failures if each[1] != "conflict"] + again.failures
    return result


def _undo_batch(session: RepairSession, gms: Gms, holds: Holds, chosen: Chosen) -> UndoneBatch:
    date, result = asked_at(), UndoneBatch()
    found = {
        name: gms.read([entity for entity, each in chosen if each == name], [name])
        for name in {name for _, name in chosen}
    }
    session.catch_up()
    ledger: list[Pair] = []
    for (entity, name), pairs in chosen.items():
        about = subject(entity, name)
        # Also where the rewrite no longer stands: the next write of that spelling must not bring it back.
        ledger.append(holding(about, session.ledger, holds.get((entity, name)), pairs.values(), date))
        try:
            if held := found[name].get(entity):
                repair = (
                    bring_back(held)
                    if name == STATUS
                    else take_back(
                        with_linked(session.observe(held, name, date), pairs.values()),
                        {key[:2] for key in pairs},
                    )
                )
                result.repairs += [repair] if repair else []
        except UnreadableError as error:
            log.warning("cannot undo %s of %s: %s", name, entity, error)
    outcomes = session.deliver(ledger, result.repairs)
    result.repairs = [repair for repair, outcome in outcomes if outcome == "written"]
    result.failures = [(repair, outcome) for repair, outcome in outcomes if outcome != "written"]
    return result


def take_back(stored: Stored, pairs: Collection[tuple[str, str]]) -> Repair | None:
    """None if none of the rewrites still stands, as when the producer has mended its spelling since."""
    chosen = [each for each in stored.origins if (stub_of(each) or each.before, each.after) in pairs]
    if not chosen:
        return None
    origins = Origins(chosen)
    for other in stored.origins:
        if (
            other.before and (stub_of(other) or other.before, other.after) not in pairs
        ):  # it still needs the edge
            origins.add(as_written(target(other)))
    changes = [
        Rewrite(
            each.field, each.scope, each.after, *(("", REMOVED) if stub_of(each) else (each.before, RESTORED))
        )
        for each in chosen
    ]
    return Repair(stored, restore(stored.aspect_name, stored.aspect, origins), changes)
