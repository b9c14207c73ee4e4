"""`streamheal undo`: holds rewrites back, and has repair write what DataHub should store without them."""

from collections.abc import Iterable, Iterator
from typing import Any

from more_itertools import chunked
from msgspec.structs import replace

from streamheal.catalog import Table
from streamheal.gms.client import Entity
from streamheal.gms.lineage import holders_of, scan_lineage, warn_skipped
from streamheal.heal import Healer, Rewrite
from streamheal.heal.carrying import CARRIED_ASPECTS, OWN_RUN
from streamheal.heal.origins import Origins, Provenance, target
from streamheal.heal.restoring import STAMPED_ASPECTS, without_stamps
from streamheal.heal.retiring import STATUS
from streamheal.ledger.holds import holding
from streamheal.ledger.records import Stored, split_subject, subject
from streamheal.lineage.references import references
from streamheal.names.rules import CARRIED, rules_in
from streamheal.repair.decisions import Decider, Repair
from streamheal.repair.retirement import bringing_back, is_own_soft_delete, note_brought_back
from streamheal.repair.session import BATCH, RepairedBatch, RepairSession
from streamheal.settings import HealSettings
from streamheal.undo.choosing import ChosenRewrites


def undo(session: RepairSession, chosen: ChosenRewrites, *, stamps: bool = False) -> Iterator[RepairedBatch]:
    """Stubs come back first and carried edges go last, so that an undo which is cut short cuts no path.

    With `stamps`, the rewrites that stay keep their matchType.
    """
    decider = Decider(session.ledger, _healer_without_a_catalog(stamps), scope="none")
    statuses = sorted(about for about in chosen.by_subject if split_subject(about)[1] == STATUS)
    others = sorted(
        chosen.by_subject.keys() - set(statuses), key=lambda about: (_has_carried(chosen, about), about)
    )
    for some in chunked(statuses, BATCH):
        _hold(session, chosen, some)
        result = _bring_back(session, [split_subject(about)[0] for about in some])
        # The garbage collector may have deleted their lineage, which repair now restores.
        lineage = [subject(each.stored.entity, name) for each in result.repairs for name in CARRIED_ASPECTS]
        result.undone |= session.repair(session.read(lineage, decider), decider).undone
        yield result
    for some in chunked(others, BATCH):
        _hold(session, chosen, some)
        stored = [
            _with_links(each, chosen.links.get(each.subject, ())) for each in session.read(some, decider)
        ]
        yield session.repair(stored, decider)


def clean_up(session: RepairSession, *, stamps: bool) -> Iterator[RepairedBatch]:
    """After everything is undone: deletes the aspects that held only carried edges, and removes any `stamps`.

    It reads all lineage from GMS, since the ledger has no record of an aspect that was only stamped.
    """
    decider = Decider(session.ledger, _healer_without_a_catalog(False), scope="none", removes_stamps=True)
    can_delete = session.writer is None or session.writer.gets_answers
    for page in scan_lineage(session.reader.gms, holders_of(STAMPED_ASPECTS), warn_skipped):
        stamped, empty = [], []
        for entity in page.entities:
            for name, aspect in entity.aspects.items():
                if can_delete and _is_left_empty(aspect, entity.system_metadata[name]):
                    empty.append(subject(entity.urn, name))
                elif stamps and without_stamps(aspect) != aspect:
                    stamped.append(subject(entity.urn, name))
        result = session.repair(session.read(stamped, decider), decider)
        left = [
            each for each in session.read(empty, decider) if _is_left_empty(each.aspect, each.system_metadata)
        ]
        result.add_results(
            session.deliver((), [Repair(each, each.aspect, [], deletes=True) for each in left])
        )
        yield result


def _is_left_empty(aspect: Any, system_metadata: dict[str, Any]) -> bool:
    """Whether repair made the aspect, no producer has written it since, and its edges have gone."""
    return system_metadata.get("runId") == OWN_RUN and aspect is not None and not any(aspect.values())


def _healer_without_a_catalog(stamps: bool) -> Healer:
    """It can settle no reference, so everything stays as it is stored unless it is held back."""
    table = Table()
    table.set_behind(True)
    healer = Healer(table, HealSettings(stamp_match_type=stamps))
    healer.marks = True
    return healer


def _has_carried(chosen: ChosenRewrites, about: str) -> bool:
    return any(CARRIED in rules_in(each.rule) for each in chosen.by_subject[about].values())


def _hold(session: RepairSession, chosen: ChosenRewrites, subjects: list[str]) -> None:
    """Also where a rewrite no longer stands: the next write of that spelling must not bring it back."""
    now = int(session.reader.clock() * 1000)
    held = {
        about: [replace(each, undone_at=now) for each in chosen.by_subject[about].values()]
        for about in subjects
    }
    session.record([holding(session.ledger, about, rewrites) for about, rewrites in held.items()])


def _bring_back(session: RepairSession, stubs: list[str]) -> RepairedBatch:
    now, result, repairs = int(session.reader.clock() * 1000), RepairedBatch(len(stubs)), []
    found = session.reader.gms.read(stubs, ["datasetKey", STATUS])
    for urn in stubs:
        merge = session.ledger.merge(urn)
        if is_own_soft_delete(found[urn]) if urn in found else merge and merge.retired:
            repairs.append(bringing_back(found.get(urn) or Entity(urn, {}, {}), now))
    result.add_results(session.deliver((), repairs))
    note_brought_back(session, result.repairs, now)
    return result


def _with_links(stored: Stored, links: Iterable[Rewrite]) -> Stored:
    """`stored` with an origin for each of the links that still stands."""
    if not links or stored.aspect is None:
        return stored
    present, origins = references(stored.aspect_name, stored.aspect), Origins(stored.provenance)
    for link in links:
        # With `merged`, the writer also named the dataset itself, so that edge stays.
        origins.extend(Provenance([link], [] if link.merged is None else [target(link)]))
    spellings = origins.provenance(present)
    return replace(
        stored,
        provenance=replace(stored.provenance, rewrites=spellings.rewrites, as_written=spellings.as_written),
    )
