"""One pass over one aspect: resolves its references, replaces them, merges and stamps."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from streamheal.heal.loops import Loops
from streamheal.heal.repointing import repoint
from streamheal.lineage.locations import (
    FINE_GRAINED,
    MATCH_TYPE,
    Location,
    list_in,
    replace_in_place,
    scope_of,
)
from streamheal.names.urns import DATASET_PREFIX, FIELD_PREFIX
from streamheal.resolve.resolver import Resolver
from streamheal.resolve.results import Reason, Resolution, Rewrite, Verdict
from streamheal.settings import HealSettings

Undone = Collection[tuple[str, str]]
"""Rewrites that were taken back, as (before, after)."""

_EXACT, _NORMALIZED = Verdict.EXACT, Verdict.NORMALIZED  # an enum's member is slow to look up
_STAMPS = {verdict: verdict.value for verdict in Verdict}
_NOT_TEXT = Resolution("", "", reason=Reason.MALFORMED)
# A rule that crosses platforms can heal a reference into a place where it is not examined again.
_NOT_EXAMINED = (Reason.SAME_PLATFORM, Reason.OUT_OF_SCOPE)


class Rewriter:
    """Rewrites the references of one aspect. It copies what it changes, and returns the rest as given."""

    def __init__(
        self,
        resolver: Resolver,
        settings: HealSettings,
        entity: str,
        pipeline: str | None,
        stamp: bool,
        undone: Undone,
    ) -> None:
        is_dataset = entity.startswith(DATASET_PREFIX)
        self._resolver = resolver
        self._context = (
            resolver.overrides.context(pipeline, entity) if resolver.overrides.has_limits else None
        )
        self._entity = entity if is_dataset else ""
        self._new_name = resolver.new_name(entity) if settings.renames else None
        self._skipped_platform = (
            entity[len(DATASET_PREFIX) : entity.find(",")]
            if is_dataset and not settings.same_platform
            else ""
        )
        self._own_spellings: set[str | None] = set()
        """How the aspect's downstream columns spell the dataset that holds them."""
        self._healed_downstreams: set[str] = set()
        self._stamp = stamp
        self._undone = undone
        self.loops: Loops = frozenset()
        self.stubs_only = False
        """Whether the whole write is out of scope, but for references that leave a stub."""
        self.resolutions: list[Resolution] = []
        self.watched: list[Resolution] = []
        """Those out of scope, as they would resolve: one may yet come to name a stub that is left."""
        self.rewrites: list[Rewrite] = []

    def aspect(self, aspect: Any, locations: Sequence[Location]) -> Any:
        healed = aspect
        for location in locations:
            name = FINE_GRAINED if location.fine_grained else location.name
            if location.within is not None:
                healed = replace_in_place(healed, location, partial(self._in_place, location))
            elif entries := list_in(healed, name):
                replaced = (self._fine_grained if location.fine_grained else self._list)(entries, location)
                if replaced != entries:
                    healed = {**healed, name: replaced}
        return healed

    def _resolve(self, urn: Any, location: Location, other_end: Sequence[Any] = ()) -> Resolution:
        """Resolves one reference, as far as this entity may be healed. `other_end` is of its column edge."""
        if not isinstance(urn, str):
            found = _NOT_TEXT
        elif location.columns or (location.mixed and urn.startswith(FIELD_PREFIX)):
            found = self._resolver.column(urn, self._context)
        else:
            found = self._resolver.dataset(urn, self._context)
        if (location.stubs_only or self.stubs_only) and not found.stub:
            self.watched.append(found)
            return found.withheld(Reason.OUT_OF_SCOPE)
        if found.platform == self._skipped_platform and not (
            location.downstream or found.stub or location.related
        ):
            self.watched.append(found)
            found = found.withheld(Reason.SAME_PLATFORM)
        elif found.verdict is _NORMALIZED:
            found = self._guard(found, location, other_end)
        self.resolutions.append(found)
        return found

    def _guard(self, found: Resolution, location: Location, other_end: Sequence[Any]) -> Resolution:
        if (found.reference, found.urn) in self._undone:
            return found.withheld(Reason.UNDONE)
        if self._entity and found.dataset != found.table:
            # A dataset's downstream columns are its own, and its upstreams are not.
            if location.downstream and found.dataset != self._entity:
                return found.withheld(Reason.OUT_OF_SCOPE)
            if location.downstream:
                self._own_spellings.add(found.table)
            # A key may lead to its own table, and a column may be computed from another beside it.
            may_be_own = location.within is not None or (
                location.columns and found.table in self._own_spellings
            )
            if not may_be_own and found.dataset in (self._entity, self._new_name):
                return found.withheld(Reason.SELF_LOOP)
        if self.loops and found.dataset != found.table and (location.downstream, found.table) in self.loops:
            return found.withheld(Reason.SELF_LOOP)
        # A column that fed itself as it was written gets no new loop when both ends are healed.
        if found.urn in other_end and found.reference not in self._healed_downstreams:
            return found.withheld(Reason.SELF_LOOP)
        if location.downstream and location.fine_grained:
            self._healed_downstreams.add(found.reference)
        return found

    def _in_place(self, location: Location, scope: str, urn: Any) -> Any:
        found = self._resolve(urn, location)
        if found.verdict is not _NORMALIZED:
            return urn
        self.rewrites.append(
            Rewrite(location.path, scope, urn, found.urn, found.rule or "", source=found.source)
        )
        return found.urn

    def _list(self, entries: list[Any], location: Location) -> list[Any]:
        stamps = self._stamp and location.stamped and not self.stubs_only
        found, marked, heals = [], [], False
        for entry in entries:
            each = self._resolve(location.reference(entry), location)
            found.append(each)
            marked.append(stamped(entry, (each,)) if stamps else entry)
            heals |= each.verdict is _NORMALIZED
        return self._replace(entries, found, location, "", marked) if heals else marked

    def _fine_grained(self, entries: list[Any], location: Location) -> list[Any]:
        if location.downstream or self._undone or self.loops or self.stubs_only or self._new_name:
            return [self._any_entry(entry, location) for entry in entries]
        name, stamp, known = location.name, self._stamp, self._resolver.known_columns[self._context]
        healed, path = [], location.path
        for entry in entries:
            # Most of all references are the one upstream of an entry, where there is nothing to merge.
            urns = entry.get(name) if type(entry) is dict else None
            if type(urns) is not list or len(urns) != 1 or type(urns[0]) is not str or MATCH_TYPE in entry:
                healed.append(self._any_entry(entry, location))
                continue
            found = known.get(urns[0]) or self._resolver.column(urns[0], self._context)
            downstreams = entry.get("downstreams") or ()
            is_usual = type(downstreams) is list and found.urn not in downstreams
            if not is_usual or found.platform == self._skipped_platform or found.dataset == self._entity:
                found = self._resolve(urns[0], location, _other_end(entry, location))  # which may withhold it
            else:
                self.resolutions.append(found)
            verdict = found.verdict
            if verdict is _NORMALIZED:
                rule, scope = found.rule or "", scope_of(entry)
                self.rewrites.append(Rewrite(path, scope, urns[0], found.urn, rule, 0, None, found.source))
                entry = entry.copy()
                entry[name] = [found.urn]
            elif stamp and verdict:
                entry = entry.copy()
            if stamp and verdict:
                entry[MATCH_TYPE] = _STAMPS[verdict]
            healed.append(entry)
        return healed

    def _any_entry(self, entry: Any, location: Location) -> Any:
        urns = list_in(entry, location.name)
        other_end = _other_end(entry, location)
        found = [self._resolve(urn, location, other_end) for urn in urns]
        if any(each.verdict is _NORMALIZED for each in found):
            named = entry
            if location.downstream:
                named = {**entry, location.name: list(dict.fromkeys(each.urn for each in found))}
            entry = {**entry, location.name: self._replace(urns, found, location, scope_of(named), urns)}
        return (
            stamped(entry, found) if self._stamp and not (location.downstream or self.stubs_only) else entry
        )

    def _replace(
        self, entries: list[Any], found: list[Resolution], location: Location, scope: str, marked: list[Any]
    ) -> list[Any]:
        kept, rewrites = repoint(entries, marked, found, location, scope)
        self.rewrites += rewrites
        return kept


def _other_end(entry: dict[str, Any], location: Location) -> Sequence[Any]:
    urns = entry.get("upstreams" if location.downstream else "downstreams")
    return urns if isinstance(urns, list) else ()


def stamped(entry: dict[str, Any], found: Sequence[Resolution]) -> dict[str, Any]:
    """`entry` with the most telling verdict of its references as its matchType."""
    before = entry.get(MATCH_TYPE)
    if before == _NORMALIZED and any(each.dataset or each.reason in _NOT_EXAMINED for each in found):
        return entry  # a healed reference looks exact when it comes again
    verdict = None
    for each in found:
        if verdict is not _NORMALIZED and each.verdict and (verdict is None or each.verdict is not _EXACT):
            verdict = each.verdict
    return entry if verdict is None or before == verdict else {**entry, MATCH_TYPE: _STAMPS[verdict]}
