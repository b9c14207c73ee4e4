"""One pass over one aspect: resolves its references, replaces them, merges and stamps."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from streamheal.heal.locations import FINE_GRAINED, MATCH_TYPE, Location, list_in, scope_of
from streamheal.heal.resolver import Resolver
from streamheal.heal.results import Reason, Resolution, Rewrite, Verdict
from streamheal.names.urns import parse_dataset

Undone = Collection[tuple[str, str]]
"""Rewrites that were taken back, as (before, after)."""

_NOT_TEXT = Resolution("", "", reason=Reason.MALFORMED)
# A rule that crosses platforms can heal a reference into a place where it is not examined again.
_NOT_EXAMINED = (Reason.SAME_PLATFORM, Reason.OUT_OF_SCOPE)


class Rewriter:
    """Copies what it changes, and returns the very object that it was given if nothing changes."""

    def __init__(
        self,
        resolver: Resolver,
        entity: str,
        *,
        same_platform: bool,
        stamp: bool,
        undone: Undone,
        pipeline: str | None = None,
    ) -> None:
        own = parse_dataset(entity)
        self._resolver = resolver
        self._entity = entity if own else None
        self._skipped_platform = own.platform if own and not same_platform else ""
        self._stamp = stamp
        self._undone = undone
        self._pipeline = pipeline
        self.resolutions: list[Resolution] = []
        self.rewrites: list[Rewrite] = []

    def aspect(self, aspect: Any, locations: Sequence[Location]) -> Any:
        healed = aspect
        for location in locations:
            if not location.fine_grained and (entries := list_in(aspect, location.name)):
                replaced = self._list(entries, location)
                if replaced is not entries:
                    healed = {**healed, location.name: replaced}
        if locations[-1].fine_grained and (entries := list_in(aspect, FINE_GRAINED)):
            inner = [location for location in locations if location.fine_grained]
            replaced = [self._fine_grained(entry, inner) for entry in entries]
            if any(new is not old for new, old in zip(replaced, entries, strict=True)):
                healed = {**healed, FINE_GRAINED: replaced}
        return healed

    def resolve(self, entries: list[Any], location: Location) -> list[Resolution]:
        """Resolves the reference of each entry, as far as this entity may be healed."""
        resolve = self._resolver.column if location.columns else self._resolver.dataset
        references = entries if location.member is None else map(location.reference, entries)
        found = [resolve(urn, self._pipeline) if isinstance(urn, str) else _NOT_TEXT for urn in references]
        if self._entity or self._undone:
            found = [self._guard(resolution, location) for resolution in found]
        self.resolutions += found
        return found

    def _guard(self, found: Resolution, location: Location) -> Resolution:
        if found.platform == self._skipped_platform and not location.downstream:
            return found.withheld(Reason.SAME_PLATFORM)
        if found.verdict is not Verdict.NORMALIZED:
            return found
        if (found.reference, found.urn) in self._undone:
            return found.withheld(Reason.UNDONE)
        if self._entity and found.dataset != found.table:
            # A dataset's downstream columns are its own, and its upstreams are not.
            if location.downstream and found.dataset != self._entity:
                return found.withheld(Reason.OUT_OF_SCOPE)
            if not location.downstream and found.dataset == self._entity:
                return found.withheld(Reason.SELF_LOOP)
        return found

    def _list(self, entries: list[Any], location: Location) -> list[Any]:
        found = self.resolve(entries, location)
        marked = entries
        if self._stamp and location.stamped:
            marked = [stamped(entry, (each,)) for entry, each in zip(entries, found, strict=True)]
        if _any_healed(found):
            return self._replace(entries, found, location, "", marked)
        return entries if marked == entries else marked

    def _fine_grained(self, entry: Any, locations: Sequence[Location]) -> Any:
        for location in locations:
            urns = list_in(entry, location.name)
            found = self.resolve(urns, location)
            if _any_healed(found):
                named = entry
                if location.downstream:
                    named = {**entry, location.name: list(dict.fromkeys(each.urn for each in found))}
                entry = {**entry, location.name: self._replace(urns, found, location, scope_of(named), urns)}
            if self._stamp and not location.downstream:
                entry = stamped(entry, found)
        return entry

    def _replace(
        self, entries: list[Any], found: list[Resolution], location: Location, scope: str, marked: list[Any]
    ) -> list[Any]:
        """Of the entries that end at one URN, the one that was exact stays, else the first.

        `marked` is `entries` with their stamps. A merged entry is recorded as it came.
        """
        taken = {each.urn for each in found if each.verdict is not Verdict.NORMALIZED}
        kept = []
        for index, (entry, each) in enumerate(zip(marked, found, strict=True)):
            if each.verdict is not Verdict.NORMALIZED:
                kept.append(entry)
                continue
            merged = entries[index] if each.urn in taken else None
            if merged is None:
                taken.add(each.urn)
                kept.append(location.pointed_at(entry, each.urn))
            self.rewrites.append(
                Rewrite(location.path, scope, each.reference, each.urn, each.rule or "", index, merged)
            )
        return kept


def _any_healed(found: Iterable[Resolution]) -> bool:
    return Verdict.NORMALIZED in [each.verdict for each in found]


def stamped(entry: dict[str, Any], found: Sequence[Resolution]) -> dict[str, Any]:
    """`entry` with the most telling verdict of its references as its matchType."""
    verdicts = [each.verdict for each in found]
    before = entry.get(MATCH_TYPE)
    if before == Verdict.NORMALIZED and any(each.dataset or each.reason in _NOT_EXAMINED for each in found):
        return entry  # a healed reference looks exact when it comes again
    for verdict in (Verdict.NORMALIZED, Verdict.UNRESOLVED, Verdict.EXACT):
        if verdict in verdicts:
            return entry if before == verdict else {**entry, MATCH_TYPE: verdict.value}
    return entry
