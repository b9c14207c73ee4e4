"""Decides what to do about one stored aspect now. The service and `repair scan` share it."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from streamheal.catalog.records import Fact
from streamheal.formats import Pair
from streamheal.heal import Healer, Resolution, Rewrite
from streamheal.heal.carrying import (
    CARRIED_ASPECTS,
    RUN,
    StubLineage,
    can_be_carried,
    real_dataset,
    stub_lineage,
)
from streamheal.heal.origins import Origins, restore
from streamheal.ledger.ledger import Ledger, carried_pair
from streamheal.ledger.records import Attempt, Stored
from streamheal.lineage.edges_by_slot import edges_of
from streamheal.lineage.proposal import Proposal
from streamheal.repair.desired import DesiredAspect, desired_aspect
from streamheal.repair.pacing import held_until, not_before
from streamheal.settings import Settings

_LOOK_AGAIN_SECONDS = 30


class Repair(Struct, frozen=True):
    """A write of `aspect`, which DataHub takes only while it holds `stored`. In shadow it is only audited."""

    stored: Stored
    aspect: Any
    changes: list[Rewrite]


class Decision(Struct, frozen=True):
    """What is to be done about one stored aspect, and when to look at it again."""

    stored: Stored
    """For the ledger, which must have it before the repair is sent."""
    desired: DesiredAspect | None = None
    outcome: Literal["written", "shadowed", "backed_off", "deferred"] | None = None
    again: float = math.inf
    """When to look again, even if nothing changes."""
    carried: Pair | None = None
    """For the ledger too, if the aspect is a stub's and what is carried from it has changed."""

    @property
    def repair(self) -> Repair | None:
        if self.desired and self.outcome in ("written", "shadowed"):
            return Repair(self.stored, self.desired.aspect, self.desired.changes)
        return None


class Decider:
    """Compares a stored aspect with what it should hold, and decides whether to write now, later or not."""

    def __init__(self, confirmed: Healer, optimistic: Healer, settings: Settings, *, has_gms: bool) -> None:
        """`optimistic` believes facts in flight, and `confirmed` does not."""
        self._confirmed, self._optimistic = confirmed, optimistic
        self._shadow = settings.shadow
        self._has_gms = has_gms
        self._max_backoff = settings.repair.max_backoff_seconds

    def decide(self, stored: Stored, ledger: Ledger, now: float, *, may_write: bool = True) -> Decision:
        """Without `may_write`, a repair that is due has the outcome `deferred`."""
        if stored.aspect_name not in CARRIED_ASPECTS:
            return self._decide(stored, ledger, (), now, may_write)
        if stored.aspect is None:  # GMS's version of an aspect that it does not have
            stored = replace(stored, system_metadata={**RUN, "lastObserved": stored.time, "version": "-1"})
        carried, merged = self.carry(stored, ledger)
        decision = self._decide(stored, ledger, ledger.carried_to(stored.subject), now, may_write)
        if merged is None:
            return replace(decision, carried=carried)
        stored = replace(decision.stored, keys=sorted({*decision.stored.keys, *merged.keys}))
        again = min(
            decision.again, now + _LOOK_AGAIN_SECONDS if merged.unanswered and self._has_gms else math.inf
        )
        return replace(decision, stored=stored, carried=carried, again=again)

    def carry(self, stored: Stored, ledger: Ledger) -> tuple[Pair | None, Resolution | None]:
        """The ledger's record if what is carried from this aspect has changed, and what its entity means."""
        healer, name, before = self._confirmed, stored.aspect_name, ledger.carried_from(stored.subject)
        write = Proposal(stored.entity, name, stored.aspect, "UPSERT", stored.system_metadata)
        merged, lineage = None, None
        if stored.aspect is not None and healer.settings.merges_stubs and can_be_carried(write):
            merged = healer.merged_into(stored.entity, write.pipeline)
            if real := (before.target if before and merged.unanswered else real_dataset(merged, healer)):
                original = restore(name, stored.aspect, Origins(stored.origins))
                lineage = stub_lineage(write, real, edges_of(name, original))
                if not (self._shadow or merged.unanswered):
                    healer.note_carried(merged, name)
        record = carried_pair(stored.subject, lineage)
        return (
            None if record == carried_pair(stored.subject, before) or not ledger.fits(record) else record
        ), merged

    def take_notes(self) -> list[Fact]:
        """What the healers have noted of stubs since the last call, for the catalog topic."""
        notes = self._confirmed.notes + (
            self._optimistic.notes if self._optimistic is not self._confirmed else []
        )
        self._confirmed.notes, self._optimistic.notes = [], []
        return notes

    def _decide(
        self, stored: Stored, ledger: Ledger, stubs: Sequence[StubLineage], now: float, may_write: bool
    ) -> Decision:
        undone = ledger.undone(stored.subject)
        desired = desired_aspect(self._confirmed, stored, undone, stubs)
        if desired is None:
            return Decision(replace(stored, keys=[], waiting=False))
        stored = replace(stored, keys=desired.keys, waiting=desired.waiting)
        again = now + _LOOK_AGAIN_SECONDS if desired.unanswered and self._has_gms else math.inf
        if not desired.needed or (self._shadow and stored.shadowed == desired.digest):
            return Decision(stored, desired, None, again)
        if (
            stored.origins
            and (expected := desired_aspect(self._optimistic, stored, undone, stubs))
            and not expected.needed
        ):
            # The relay healed it onto a dataset in flight. That is confirmed soon, or it lapses.
            return Decision(stored, desired, None, now + _LOOK_AGAIN_SECONDS)
        if self._shadow:
            return Decision(replace(stored, shadowed=desired.digest), desired, "shadowed", again)
        if (held := held_until(stored, ledger.writes(stored.subject, stored.relayed_until))) > now:
            return Decision(stored, desired, None, min(again, held))
        if (due := not_before(stored, desired.digest, self._max_backoff)) > now:
            overtaken = stored.attempts[-1].version is None
            return Decision(stored, desired, "backed_off" if overtaken else None, min(again, due))
        if not may_write:
            return Decision(stored, desired, "deferred", again)
        stored = self._with_attempt(stored, desired, now)
        return Decision(
            stored, desired, "written", min(again, not_before(stored, desired.digest, self._max_backoff))
        )

    def _with_attempt(self, stored: Stored, desired: DesiredAspect, now: float) -> Stored:
        last = stored.attempts[-1] if stored.attempts else None
        tries = last.tries + 1 if last and last.digest == desired.digest else 1
        others = [attempt for attempt in stored.under_way if attempt.digest != desired.digest]
        attempts = [*others, Attempt(desired.digest, desired.origins, stored.version, now, tries)]
        calm = last is None or now - last.at > 2 * self._max_backoff
        return replace(stored, attempts=attempts, rounds=0 if calm else stored.rounds)
