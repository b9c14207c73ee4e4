"""What a stored aspect should hold: its original references, resolved against the table as it is now."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from streamheal.heal import Healed, Healer, Reason, Rewrite, Verdict
from streamheal.heal.carrying import StubLineage, carried_edges, with_carried
from streamheal.heal.origins import Origins, as_written, origins_of, restore, source, stub_of, target
from streamheal.heal.rewriter import Undone
from streamheal.ledger.records import Stored
from streamheal.lineage.references import Slot, digest, references
from streamheal.names.rules import RENAME, STUB
from streamheal.resolve.results import REMOVED, RESTORED, Resolution

# A healed edge goes back to its original spelling only on a verdict, or for one of these reasons.
_DECIDED = {Reason.UNDONE, Reason.NEVER, Reason.SELF_LOOP, Reason.COLUMN_UNCHECKED}


class DesiredAspect(Struct, frozen=True):
    """What a stored aspect should hold, and how that differs from what it does hold."""

    aspect: Any
    digest: str
    needed: bool
    """Whether its edges differ from the stored ones. A stamp alone is no reason to write."""
    origins: list[Rewrite]
    changes: list[Rewrite]
    """What to audit."""
    resolutions: list[Resolution]
    """Of its own references that are in scope."""
    depends: list[Resolution]
    """Whatever else it rests on: stubs, their references, and those out of scope."""

    @property
    def keys(self) -> list[str]:
        return sorted({key for each in (*self.resolutions, *self.depends) for key in each.keys})

    @property
    def waiting(self) -> bool:
        unsettled = (Reason.NO_COLUMN, Reason.AMBIGUOUS_COLUMN, Reason.COLUMN_UNCHECKED)
        return any(
            each.verdict is Verdict.UNRESOLVED or each.reason in unsettled or each.unanswered
            for each in self.resolutions
        )

    @property
    def unanswered(self) -> bool:
        return any(each.unanswered for each in (*self.resolutions, *self.depends))


def desired_aspect(
    healer: Healer, stored: Stored, undone: Undone, stubs: Sequence[StubLineage] = ()
) -> DesiredAspect | None:
    """None for an aspect that is deleted, or that the settings leave alone, and that no stub adds to."""
    name, pipeline = stored.aspect_name, stored.system_metadata.get("pipelineName")
    heals = name in healer.locations and not healer.skips(pipeline, stored.system_metadata.get("runId"))
    was_given = [each for each in stored.origins if stub_of(each)]
    if not (stubs or was_given or (heals and stored.aspect is not None)):
        return None
    healed, own = Healed(stored.aspect, False, [], []), list[Rewrite]()
    if stored.aspect is not None:
        healed, own = _own_edges(healer if heals else None, stored, undone)
    carried = carried_edges(stubs, healer, undone)
    aspect, origins = with_carried(name, healed.aspect, own, carried)
    present, wanted = (references(name, {} if each is None else each) for each in (stored.aspect, aspect))
    needed = present.keys() != wanted.keys()
    changes = _changes(stored, [*healed.rewrites, *carried.origins], present, wanted) if needed else []
    depends = [*healed.watched, *carried.resolutions]
    kept = origins.worth_keeping(wanted)
    return DesiredAspect(aspect, digest(wanted), needed, kept, changes, healed.resolutions, depends)


def _own_edges(healer: Healer | None, stored: Stored, undone: Undone) -> tuple[Healed, list[Rewrite]]:
    """The aspect without its carried edges, healed afresh, and its origins. With no healer, none moves."""
    name, pipeline = stored.aspect_name, stored.system_metadata.get("pipelineName")

    def heal(origins: Iterable[Rewrite]) -> tuple[Any, Healed]:
        original = restore(name, stored.aspect, Origins(origins)) if stored.origins else stored.aspect
        if healer is None:
            return original, Healed(original, False, [], [])
        return original, healer.heal(stored.entity, name, original, pipeline=pipeline, undone=undone)

    original, healed = heal(stored.origins)
    decided, watched = _decided(healed.resolutions), _decided(healed.watched)
    # An edge that left a stub goes back with all the others, in scope or not, also once no stub is left.
    if healer and not healer.leaves_stubs:
        watched = {each.before for each in stored.origins} - {
            each.reference for each in healed.resolutions if each.unanswered
        }
    frozen = {
        target(each)
        for each in stored.origins
        if each.before not in ("", each.after)
        and not (stub_of(each) or each.before in decided or (each.before in watched and _left_a_stub(each)))
    }
    held = [each for each in stored.origins if target(each) in frozen and not stub_of(each)]
    if held:  # GMS is away, or they are out of scope now: these edges stay where they are
        original, again = heal(as_written(target(e)) if target(e) in frozen else e for e in stored.origins)
        healed = replace(again, resolutions=healed.resolutions, watched=healed.watched)
        return healed, [*origins_of(name, original, again), *held]
    return healed, origins_of(name, original, healed)


def _decided(resolutions: Iterable[Resolution]) -> set[str]:
    return {
        each.reference
        for each in resolutions
        if not each.unanswered and (each.verdict or each.reason in _DECIDED)
    }


def _left_a_stub(origin: Rewrite) -> bool:
    return not {STUB, RENAME, "twins"}.isdisjoint(origin.rule.split("+"))


def _changes(
    stored: Stored, rewrites: list[Rewrite], present: dict[Slot, Any], wanted: dict[Slot, Any]
) -> list[Rewrite]:
    standing = {(source(each), each.after) for each in stored.origins}
    changes = [
        each for each in rewrites if source(each) in present or (source(each), each.after) not in standing
    ]
    for old in stored.origins:
        if (not old.before or stub_of(old)) and target(old) not in wanted:
            changes.append(
                Rewrite(old.field, old.scope, old.after, "", REMOVED, merged=present.get(target(old)))
            )
        elif old.before not in ("", old.after) and source(old) in wanted and source(old) not in present:
            changes.append(Rewrite(old.field, old.scope, old.after, old.before, RESTORED))
    return changes
