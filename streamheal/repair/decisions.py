"""Compares a stored aspect with `desired`, and decides whether to write it now, later or not at all.

The service, `repair scan`, `undo` and `redo` all decide here.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from streamheal.formats import Pair
from streamheal.heal import Healer, Reason, Resolution, Rewrite, Verdict
from streamheal.heal.carrying import OWN_RUN, Standing, can_be_carried, marked_edges
from streamheal.heal.desired import Desired, desired
from streamheal.heal.healer import left_by
from streamheal.heal.origins import source
from streamheal.heal.restoring import without_stamps
from streamheal.heal.rewriter import HealScope
from streamheal.heal.written import Written
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.records import Attempt, Stored
from streamheal.lineage.references import Slot, digest, references
from streamheal.repair.merging import StubReview, new_merges, review_stub
from streamheal.repair.pacing import held_until, not_before
from streamheal.resolve.results import REMOVED, RESTORED

_LOOK_AGAIN_SECONDS = 30
_UNCHECKED_COLUMN = (Reason.NO_COLUMN, Reason.AMBIGUOUS_COLUMN, Reason.COLUMN_UNCHECKED)


class Repair(Struct, frozen=True):
    """A write of `aspect`, which DataHub takes only while it holds `stored`. In shadow it is only audited."""

    stored: Stored
    aspect: Any
    changes: list[Rewrite]
    """What to audit."""
    recreates: bool = False
    """Whether it is meant to create its entity again. No other repair is sent for an entity that is gone."""
    deletes: bool = False
    """Whether the aspect is deleted once this write has shown that it is unchanged. Only REST can do that."""


class Decision(Struct):
    """What is to be done about one stored aspect, and when to look at it again."""

    stored: Stored
    """For the ledger, which must have it before the repair is sent."""
    records: list[Pair]
    """For the ledger too: what has changed about merged stubs."""
    resolutions: Sequence[Resolution]
    stubs: int = 0
    """How many stubs are merged into its dataset."""
    is_due: bool = False
    """Whether the stored edges differ from the desired ones."""
    repair: Repair | None = None
    outcome: Literal["written", "shadowed", "backed_off", "deferred"] | None = None
    again: float = math.inf
    """When to look again, even if nothing changes."""

    @property
    def left_stubs(self) -> set[str]:
        """The stubs that its references leave, or wait to leave."""
        return left_by(self.resolutions)


@dataclass
class Decider:
    """Decides on stored aspects against one ledger. For one thread."""

    ledger: Ledger
    healer: Healer
    """It must not believe facts in flight."""
    scope: HealScope = "all"
    shadow: bool = False
    max_backoff: float = 0
    """The longest pause between two writes of one aspect. A command needs none, so it leaves this at 0."""
    optimistic: Healer | None = None
    """A healer that believes facts in flight, as the relay's does."""
    removes_stamps: bool = False
    """Whether a matchType is a reason to write the aspect without it."""

    def decide(self, stored: Stored, now: float, *, may_write: bool = True) -> Decision:
        """Without `may_write`, a repair that is due has the outcome `deferred`."""
        stubs: list[Written] = []
        review = StubReview()
        if can_be_carried(stored.entity, stored.aspect_name):
            stubs = self.ledger.carried_to(stored.subject)
            stored = _with_marked_edges(stored, stubs)
            review = review_stub(stored, self.ledger, self.healer)
        written = review.to_restore or stored.written()
        result = self._desired(self.healer, written, stored, stubs)
        decision = self._note_dependencies(stored, written, result, review, now)
        decision.stubs = len(stubs)
        aspect = without_stamps(result.healed.aspect) if self.removes_stamps else result.healed.aspect
        has_stamps = self.removes_stamps and without_stamps(stored.aspect) != stored.aspect
        present, wanted = (references(stored.aspect_name, each or {}) for each in (stored.aspect, aspect))
        if present.keys() == wanted.keys() and not has_stamps:  # a missing stamp is no reason to write
            owners = replace(stored.provenance, carried=result.provenance.carried, abandoned=[])
            decision.stored = replace(decision.stored, provenance=owners)
            return decision
        decision.is_due = True
        if self.shadow and stored.shadowed == digest(wanted):
            return decision
        if self.optimistic and stored.provenance:
            expected = self._desired(self.optimistic, written, stored, stubs).healed.aspect
            if references(stored.aspect_name, expected or {}).keys() == present.keys():
                # The relay healed it onto a dataset in flight. That is confirmed soon, or it lapses.
                return replace(decision, again=now + _LOOK_AGAIN_SECONDS)
        if stored.aspect is None:
            decision.stored = replace(
                decision.stored,
                system_metadata=_first_metadata(stored, review.to_restore),
                earlier_writers=written.authors.earlier,
                latest_writes=written.authors.latest,
            )
        self._time_the_write(decision, result, digest(wanted), now, may_write)
        if decision.outcome in ("written", "shadowed"):
            decision.repair = Repair(
                decision.stored, aspect, _changes(stored, written, result, present, wanted)
            )
        return decision

    def _desired(self, healer: Healer, written: Written, stored: Stored, stubs: list[Written]) -> Desired:
        holds, standing = self.ledger.undone(stored.subject), Standing(stored.aspect, stored.provenance)
        return healer.with_answers(lambda: desired(written, healer, holds, stubs, standing, self.scope))

    def _note_dependencies(
        self, stored: Stored, written: Written, result: Desired, review: StubReview, now: float
    ) -> Decision:
        """A decision to write nothing, with what the ledger needs to come back to this aspect."""
        own = result.healed.resolutions
        depends = [*own, *result.healed.watched, *review.resolutions]
        keys = sorted({key for each in depends for key in each.keys})
        waiting = any(
            each.verdict is Verdict.UNRESOLVED or each.reason in _UNCHECKED_COLUMN or each.unanswered
            for each in own
        )
        records = list(review.records)
        for each in own:
            if each.left:
                pipeline = written.authors.of(each.reference).pipeline
                records += new_merges([each], pipeline, stored.entity, self.ledger, self.healer)
        decision = Decision(replace(stored, keys=keys, waiting=waiting), records, own)
        if self.healer.table.has_gms and any(each.unanswered for each in depends):
            decision.again = now + _LOOK_AGAIN_SECONDS
        return decision

    def _time_the_write(
        self, decision: Decision, result: Desired, edges: str, now: float, may_write: bool
    ) -> None:
        stored = decision.stored
        if stored.absence == "entity_deleted" and self.healer.table.confirmed(stored.entity)[1] < stored.time:
            return  # the table has yet to hear of the delete, and this write would bring the entity back
        if self.shadow:
            decision.stored, decision.outcome = replace(stored, shadowed=edges), "shadowed"
        elif (held := held_until(stored, self.ledger.writes(stored.subject, stored.relayed_until))) > now:
            decision.again = min(decision.again, held)
        elif (due := not_before(stored, edges, self.max_backoff)) > now:
            decision.outcome = "backed_off" if stored.attempts[-1].version is None else None
            decision.again = min(decision.again, due)
        elif not may_write:
            decision.outcome = "deferred"
        else:
            decision.stored, decision.outcome = self._with_attempt(stored, result, edges, now), "written"
            decision.again = min(decision.again, not_before(decision.stored, edges, self.max_backoff))

    def _with_attempt(self, stored: Stored, result: Desired, edges: str, now: float) -> Stored:
        last = stored.attempts[-1] if stored.attempts else None
        tries = last.tries + 1 if last and last.digest == edges and self.max_backoff else 1
        others = [attempt for attempt in stored.under_way if attempt.digest != edges]
        attempts = [*others, Attempt(edges, result.provenance, stored.version, now, tries)]
        calm = last is None or now - last.at > 2 * self.max_backoff
        return replace(stored, attempts=attempts, rounds=0 if calm else stored.rounds)


def _with_marked_edges(stored: Stored, stubs: Sequence[Written]) -> Stored:
    """Edges that are marked as carried from a merged stub are that stub's, even if a file brought them."""
    if not stubs or stored.aspect is None:
        return stored
    known = stored.provenance.unowned
    marked = marked_edges(stored.aspect_name, stored.aspect, {each.entity for each in stubs})
    carried = [*stored.provenance.carried, *(each for each in marked if each.slot not in known)]
    return replace(stored, provenance=replace(stored.provenance, carried=carried))


def _first_metadata(stored: Stored, restored: Written | None) -> dict[str, Any]:
    """The systemMetadata of an aspect that repair creates."""
    if restored is None:
        return stored.system_metadata or {"runId": OWN_RUN, "lastObserved": stored.time}
    writer = restored.authors.last
    given = {"pipelineName": writer.pipeline, "runId": writer.run, "lastObserved": writer.time or stored.time}
    return {name: value for name, value in given.items() if value}


def _changes(
    stored: Stored, written: Written, result: Desired, present: Mapping[Slot, Any], wanted: Mapping[Slot, Any]
) -> list[Rewrite]:
    """What a write of `result` changes, as the audit names it."""
    old, new, authors = stored.provenance, result.provenance, written.authors
    standing = {(source(each), each.after) for each in (*old.rewrites, *old.replaced)}
    changes = []
    for each in (*new.rewrites, *new.replaced):
        if source(each) in present or (source(each), each.after) not in standing:
            writer = authors.of(each.before, each.pipeline)
            changes.append(
                each if writer is authors.last else replace(each, written_by=(writer.pipeline, writer.run))
            )
    changes += [each.as_rewrite() for each in new.carried if each.slot not in present]
    changes += [
        Rewrite(*slot, "", REMOVED, merged=present.get(slot)) for slot in sorted(old.unowned - wanted.keys())
    ]
    added = {(field, urn) for field, _, urn in wanted.keys() - present.keys()}
    for each in (*old.rewrites, *old.replaced):
        if (each.field, each.before) in added:
            changes.append(Rewrite(each.field, each.scope, each.after, each.before, RESTORED))
    return changes
