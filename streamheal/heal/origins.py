"""Which spelling each stored reference came from. A healed reference looks exact, so only this can tell."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Any

from mypy_extensions import mypyc_attr

from streamheal.heal.healer import Healed
from streamheal.lineage.locations import (
    FINE_GRAINED,
    LOCATIONS,
    MATCH_TYPE,
    Location,
    content_of,
    list_in,
    replace_in_place,
    scope_of,
)
from streamheal.lineage.references import Slot, references
from streamheal.resolve.results import Rewrite

FROM_STUB = "stub:"
"""With a stub's URN, it stands for the spelling of an edge that was carried over from that stub."""


def stub_of(rewrite: Rewrite) -> str:
    """The stub that an edge was carried over from. Empty for any other origin."""
    return rewrite.before[len(FROM_STUB) :] if rewrite.before.startswith(FROM_STUB) else ""


def source(rewrite: Rewrite) -> Slot:
    return rewrite.field, rewrite.scope, rewrite.before


def target(rewrite: Rewrite) -> Slot:
    return rewrite.field, rewrite.scope, rewrite.after


def as_written(slot: Slot) -> Rewrite:
    """The origin of a reference that is stored as its producer spelled it."""
    return Rewrite(*slot, slot[2], "")


def orphan(slot: Slot) -> Rewrite:
    """The origin of a reference that is still stored, though its producer has taken it away."""
    return Rewrite(slot[0], slot[1], "", slot[2], "")


@mypyc_attr(allow_interpreted_subclasses=True)
class Origins:
    """Rewrites by either end. Spellings may share a target, and one spelling may have left several."""

    def __init__(self, rewrites: Iterable[Rewrite] = ()) -> None:
        self._by_source: dict[Slot, dict[str, Rewrite]] = {}
        self._by_target: dict[Slot, dict[str, Rewrite]] = {}
        self._downstreams: dict[str, dict[str, None]] = {}
        for rewrite in rewrites:
            self.add(rewrite)

    def __iter__(self) -> Iterator[Rewrite]:
        return (rewrite for rewrites in self._by_target.values() for rewrite in rewrites.values())

    def sources(self, slot: Slot) -> Collection[Rewrite]:
        return self._by_target.get(slot, {}).values()

    def targets(self, slot: Slot) -> Collection[Rewrite]:
        return self._by_source.get(slot, {}).values()

    def downstreams(self, urn: str) -> Collection[str]:
        """What the downstream column `urn` has been healed to. Each names a scope of its own."""
        return self._downstreams.get(urn, {}).keys()

    def add(self, rewrite: Rewrite) -> None:
        known = self._by_source.get(source(rewrite), {}).get(rewrite.after)
        if known and known.entries and rewrite.merged is not None:
            return  # a repeat of one of several entries, which must all go back
        if rewrite.field == f"{FINE_GRAINED}.downstreams":
            self._downstreams.setdefault(rewrite.before, {})[rewrite.after] = None
        self._by_source.setdefault(source(rewrite), {})[rewrite.after] = rewrite
        self._by_target.setdefault(target(rewrite), {})[rewrite.before] = rewrite

    def remove(self, slot: Slot) -> None:
        """Forgets the spelling `slot`."""
        for rewrite in self._by_source.pop(slot, {}).values():
            del self._by_target[target(rewrite)][rewrite.before]

    def discard(self, rewrite: Rewrite) -> None:
        """Forgets one of the edges that a spelling, or a stub, stands for."""
        if self._by_source.get(source(rewrite), {}).pop(rewrite.after, None):
            del self._by_target[target(rewrite)][rewrite.before]

    def clear(self, field: str) -> None:
        for slot in [slot for slot in self._by_source if slot[0].partition(".")[0] == field]:
            self.remove(slot)

    def complete(self, slots: Iterable[Slot]) -> "Origins":
        """Takes each of `slots` that has no origin to be as it was written."""
        for slot in slots:
            if not self.sources(slot):
                self.add(as_written(slot))
        return self

    def worth_keeping(self, present: Collection[Slot]) -> list[Rewrite]:
        """What `complete` cannot tell again from the references that are present."""
        return [
            rewrite
            for slot, rewrites in self._by_target.items()
            if slot in present and rewrites.keys() != {slot[2]}
            for rewrite in rewrites.values()
        ]


def origins_of(name: str, given: Any, healed: Healed) -> list[Rewrite]:
    """The rewrites of `healed`, and which of their targets the aspect as `given` names as well."""
    resolutions = [*healed.resolutions, *healed.watched] if healed.watched else healed.resolutions
    if len(healed.rewrites) == len(resolutions):  # a producer usually misspells all or nothing
        return healed.rewrites
    if {each.after for each in healed.rewrites}.isdisjoint([each.reference for each in resolutions]):
        return healed.rewrites
    written = references(name, given)
    replaced = {target(rewrite) for rewrite in healed.rewrites if rewrite.merged is None}
    shared = dict.fromkeys(map(target, healed.rewrites))
    return [
        *healed.rewrites,
        *(as_written(slot) for slot in shared if slot in written or slot not in replaced),
    ]


def restore(name: str, aspect: Any, origins: Origins) -> Any:
    """A copy of `aspect` with the references that its producers wrote. Those lose their stamps."""
    restored = dict(aspect)
    for location in LOCATIONS[name]:
        if location.within is not None:
            restored = replace_in_place(restored, location, partial(_spelling, origins, location.path))
        elif not location.fine_grained and (entries := list_in(aspect, location.name)):
            restored[location.name] = _restore_list(entries, location, "", origins)
    inner = [location for location in LOCATIONS[name] if location.fine_grained]
    if inner and (entries := list_in(aspect, FINE_GRAINED)):
        pairs = [(entry, _restore_entry(entry, inner, origins)) for entry in entries]
        # An entry that held only carried edges goes with them.
        restored[FINE_GRAINED] = [
            new for old, new in pairs if new.get("upstreams") or not old.get("upstreams")
        ]
    return restored


def _spelling(origins: Origins, path: str, scope: str, urn: Any) -> Any:
    """A reference that is replaced in place has one origin at most."""
    sources = origins.sources((path, scope, urn)) if isinstance(urn, str) else ()
    return next((each.before for each in sources if each.before), urn)


def _restore_entry(entry: Any, locations: list[Location], origins: Origins) -> Any:
    scope = scope_of(entry)
    for location in locations:
        urns = list_in(entry, location.name)
        if (restored := _restore_list(urns, location, scope, origins)) != urns:
            entry = _unstamped({**entry, location.name: restored})
    return entry


def _restore_list(entries: list[Any], location: Location, scope: str, origins: Origins) -> list[Any]:
    urns = [urn if isinstance(urn := location.reference(entry), str) else "" for entry in entries]
    sources = [origins.sources((location.path, scope, urn)) for urn in urns]
    # Entries that point at one URN and still differ each go back by themselves.
    uses = Counter(urns)
    contents = [
        content_of(entry, location) if uses[urn] > 1 else "" for entry, urn in zip(entries, urns, strict=True)
    ]
    sources = [
        _of_entry(found, content) if content else found
        for found, content in zip(sources, contents, strict=True)
    ]
    as_it_is = [not found or any(each.before == each.after for each in found) for found in sources]
    # A spelling that was written again beside its healed form is there already, and newer.
    spelled = {"", *(urn for urn, stays in zip(urns, as_it_is, strict=True) if stays)}
    done: set[tuple[str, str]] = set()
    restored, merged = [], []
    for entry, found, stays, content in zip(entries, sources, as_it_is, contents, strict=True):
        if stays:
            restored.append(entry)
        for rewrite in found:
            before = stub_of(rewrite) or rewrite.before
            once = before, content if rewrite.merged is None else ""
            if before in spelled or once in done or (stub_of(rewrite) and rewrite.merged is None):
                continue
            done.add(once)
            if rewrite.merged is None:
                restored.append(_unstamped(location.pointed_at(entry, before)))
            else:
                merged.append(rewrite)
    for rewrite in sorted(merged, key=lambda rewrite: rewrite.index):
        restored.insert(rewrite.index, rewrite.merged)
    return restored


def _of_entry(origins: Collection[Rewrite], content: str) -> Collection[Rewrite]:
    """Of the origins of one URN, those of the entry with this content."""
    if not any(each.entries for each in origins):
        return origins
    own = [each for each in origins if content in each.entries and each.merged is None]
    merged = [each for each in origins if each.merged is not None]
    return (own or [as_written(target(next(iter(origins))))]) + merged


def _unstamped(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    return {member: value for member, value in entry.items() if member != MATCH_TYPE}
