"""One pass over one aspect: resolves its references, replaces them, and merges and stamps its entries."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any, Literal

from msgspec.structs import replace

from streamheal.formats import Frozen
from streamheal.heal.loops import Loops
from streamheal.heal.repointing import repoint
from streamheal.heal.written import Written
from streamheal.lineage.locations import (
    FINE_GRAINED,
    MATCH_TYPE,
    SIBLINGS,
    Location,
    list_in,
    replace_in_place,
    scope_of,
)
from streamheal.names.rules import CHANGING_THE_TABLE, MERGING, rules_in
from streamheal.names.urns import DATASET_PREFIX, FIELD_PREFIX, table_of
from streamheal.resolve.resolver import Resolver
from streamheal.resolve.results import Reason, Resolution, Rewrite, Verdict

HeldPairs = Collection[tuple[str, str]]
"""The rewrites that are held back in one aspect, as (before, after)."""
HealScope = Literal["all", "stubs", "none"]
"""Which references may move: all that the settings cover, only those that leave a stub, or none."""

_EXACT, _NORMALIZED = Verdict.EXACT, Verdict.NORMALIZED  # an enum's member is slow to look up
_STAMPS = {verdict: verdict.value for verdict in Verdict}
_NOT_TEXT = Resolution("", "", reason=Reason.MALFORMED)
# A rule that crosses platforms can heal a reference into a place where it is not examined again.
_NOT_EXAMINED = (Reason.SAME_PLATFORM, Reason.OUT_OF_SCOPE)
_MOVING_ALL_REFERENCES = MERGING | {"twins"}


class Pass(Frozen, frozen=True):
    """The terms of one pass over an aspect."""

    holds: HeldPairs = ()
    scope: HealScope = "all"
    standing: Sequence[Rewrite] = ()
    """The rewrites that DataHub has stored. Each stays unless the pass can decide on its reference."""
    loops: Loops = frozenset()
    stamps: bool = False
    """Whether entries get their matchType."""
    marks: bool = False
    """Whether a healed entry that has properties keeps its original URN in them."""


class Rewriter:
    """Rewrites one writer's references in an aspect. It copies what it changes, and no more."""

    def __init__(self, resolver: Resolver, written: Written, terms: Pass) -> None:
        entity, settings = written.entity, resolver.settings
        is_dataset = entity.startswith(DATASET_PREFIX)
        self._resolver = resolver
        self._entity = entity
        self._terms = terms
        self._standing = {(each.field, each.before): each for each in terms.standing}
        pipeline = written.authors.last.pipeline
        self._context = (
            resolver.overrides.context(pipeline, entity) if resolver.overrides.has_limits else None
        )
        is_limited = self._context or any(each.pipeline == pipeline for each in terms.standing)
        self._limited_pipeline = pipeline if is_limited else None
        self._dataset = entity if is_dataset else ""
        self._new_name = resolver.new_name(entity) if settings.renames else None
        skips_own_platform = is_dataset and not settings.same_platform
        self._skipped_platform = entity[len(DATASET_PREFIX) : entity.find(",")] if skips_own_platform else ""
        self._own_spellings: set[str | None] = set()
        """How the aspect's downstream columns spell the dataset that holds them."""
        self._healed_downstreams: set[str] = set()
        self.resolutions: list[Resolution] = []
        self.watched: list[Resolution] = []
        """Those out of scope, as they would resolve: one may yet come to name a stub that is merged."""
        self.rewrites: list[Rewrite] = []

    def aspect(self, aspect: Any, locations: Sequence[Location]) -> Any:
        healed = aspect
        for location in locations:
            name = FINE_GRAINED if location.fine_grained else location.name
            if location.within is not None:
                healed = replace_in_place(healed, location, partial(self._in_place, location))
            elif entries := list_in(healed, name):
                if location.fine_grained:
                    replaced = [self._column_entry(entry, location) for entry in entries]
                else:
                    replaced = self._list(entries, location)
                if replaced != entries:
                    healed = {**healed, name: replaced}
        return healed

    def _resolve(self, urn: Any, location: Location, other_end: Sequence[Any] = ()) -> Resolution:
        """What to store for one reference. `other_end` holds the far side of its column edge."""
        if not isinstance(urn, str):
            return self._in_scope(_NOT_TEXT, location, ())
        if self._terms.scope == "none":
            return self._as_it_stands(Resolution(urn, urn), location)
        if location.columns or (location.mixed and urn.startswith(FIELD_PREFIX)):
            found = self._resolver.column(urn, self._context)
        else:
            found = self._resolver.dataset(urn, self._context)
        result = self._in_scope(found, location, other_end)
        if self._standing and not self._is_decided(found, result, location):
            return self._as_it_stands(result, location)
        return result

    def _in_scope(self, found: Resolution, location: Location, other_end: Sequence[Any]) -> Resolution:
        """`found`, or the reference unchanged where it must not be healed in this place."""
        if found.left and (not location.related or not location.stubs_only or location.name == SIBLINGS):
            found = self._resolver.unless_waiting(found)
        elif location.stubs_only or self._terms.scope == "stubs":
            self.watched.append(found)
            return found.withheld(Reason.OUT_OF_SCOPE)
        elif found.platform == self._skipped_platform and not (location.downstream or location.related):
            self.watched.append(found)
            found = found.withheld(Reason.SAME_PLATFORM)
        if found.verdict is _NORMALIZED and (reason := self._objection(found, location, other_end)):
            found = found.withheld(reason)
        self.resolutions.append(found)
        return found

    def _objection(self, found: Resolution, location: Location, other_end: Sequence[Any]) -> Reason | None:
        if (found.reference, found.urn) in self._terms.holds:
            return Reason.UNDONE
        if location.entities and found.urn == self._entity:
            return Reason.SELF_LOOP
        moves_table = found.dataset != found.table
        if self._dataset and moves_table:
            # A dataset's downstream columns are its own, and its upstreams are not.
            if location.downstream and found.dataset != self._dataset:
                return Reason.OUT_OF_SCOPE
            if location.downstream:
                self._own_spellings.add(found.table)
            # A key may lead to its own table, and a column may be computed from another beside it.
            may_be_own = location.within is not None or (
                location.columns and found.table in self._own_spellings
            )
            if not may_be_own and found.dataset in (self._dataset, self._new_name):
                return Reason.SELF_LOOP
        if moves_table and (location.downstream, found.table) in self._terms.loops:
            return Reason.SELF_LOOP
        # A job may update a column from itself, and then only a rule that changes the table makes that false.
        is_new_loop = found.urn in other_end and found.reference not in self._healed_downstreams
        if is_new_loop and (self._dataset or not CHANGING_THE_TABLE.isdisjoint(found.rules)):
            return Reason.SELF_LOOP
        if location.downstream and location.fine_grained:
            self._healed_downstreams.add(found.reference)
        return None

    def _is_decided(self, found: Resolution, result: Resolution, location: Location) -> bool:
        """Whether a stored rewrite of this reference gives way to `result`.

        It stays while the catalog cannot tell, and when the reference has left the scope. But one that left a
        stub goes back together with all the others, in scope or not.
        """
        if found.is_unsettled or (result.left and result.reason is Reason.STUB_HAS_UPSTREAMS):
            return False
        if result.reason in _NOT_EXAMINED and (
            stored := self._standing.get((location.path, found.reference))
        ):
            return not _MOVING_ALL_REFERENCES.isdisjoint(rules_in(stored.rule))
        return True

    def _as_it_stands(self, found: Resolution, location: Location) -> Resolution:
        stored = self._standing.get((location.path, found.reference))
        if stored is None:
            return found
        if (stored.before, stored.after) in self._terms.holds:
            return found.withheld(Reason.UNDONE)
        rules = rules_in(stored.rule)
        return replace(
            found,
            urn=stored.after,
            verdict=_NORMALIZED,
            rules=rules,
            source=stored.source,
            dataset=table_of(stored.after),
        )

    def _in_place(self, location: Location, scope: str, urn: Any) -> Any:
        found = self._resolve(urn, location)
        if found.verdict is not _NORMALIZED:
            return urn
        self.rewrites.append(
            Rewrite(location.path, scope, urn, found.urn, found.rule or "", source=found.source)
        )
        return found.urn

    def _list(self, entries: list[Any], location: Location) -> list[Any]:
        found = [self._resolve(location.reference(entry), location) for entry in entries]
        marked = entries
        if self._terms.stamps and location.stamped:
            marked = [_stamped(entry, (each,)) for entry, each in zip(entries, found, strict=True)]
        return self._replace(entries, found, location, "", marked) if _heals_any(found) else marked

    def _column_entry(self, entry: Any, location: Location) -> Any:
        urns = list_in(entry, location.name)
        other_end = entry.get("upstreams" if location.downstream else "downstreams")
        found = [
            self._resolve(urn, location, other_end if isinstance(other_end, list) else ()) for urn in urns
        ]
        if _heals_any(found):
            named = entry
            if location.downstream:
                named = {**entry, location.name: list(dict.fromkeys(each.urn for each in found))}
            entry = {**entry, location.name: self._replace(urns, found, location, scope_of(named), urns)}
        return _stamped(entry, found) if self._terms.stamps and not location.downstream else entry

    def _replace(
        self, entries: list[Any], found: list[Resolution], location: Location, scope: str, marked: list[Any]
    ) -> list[Any]:
        kept, rewrites = repoint(
            entries, marked, found, location, scope, self._terms.marks, self._limited_pipeline
        )
        self.rewrites += rewrites
        return kept


def _heals_any(found: Iterable[Resolution]) -> bool:
    for each in found:  # noqa: SIM110  (a generator would cost more than the loop)
        if each.verdict is _NORMALIZED:
            return True
    return False


def _stamped(entry: dict[str, Any], found: Sequence[Resolution]) -> dict[str, Any]:
    """`entry` with the most telling verdict of its references as its matchType."""
    before = entry.get(MATCH_TYPE)
    if before == _NORMALIZED and any(each.dataset or each.reason in _NOT_EXAMINED for each in found):
        return entry  # a healed reference looks exact when it comes again
    verdict = None
    for each in found:
        if verdict is not _NORMALIZED and each.verdict and (verdict is None or each.verdict is not _EXACT):
            verdict = each.verdict
    return entry if verdict is None or before == verdict else {**entry, MATCH_TYPE: _STAMPS[verdict]}
