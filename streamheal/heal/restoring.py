"""Turns a stored aspect back into what its producers wrote."""

from collections import Counter
from functools import partial
from typing import Any

from streamheal.heal.origins import Origins, Provenance, Spellings
from streamheal.lineage.locations import (
    COLUMN_UPSTREAMS,
    FINE_GRAINED,
    LOCATIONS,
    MATCH_TYPE,
    ORIGINAL_URN,
    Location,
    content_of,
    list_in,
    replace_in_place,
    scope_of,
    without_property,
)
from streamheal.lineage.references import without_references
from streamheal.resolve.results import Verdict

STAMPED_ASPECTS = [name for name, row in LOCATIONS.items() if row[-1].fine_grained]


def restore(name: str, aspect: Any, provenance: Provenance) -> Any:
    """`aspect` with the references that its producers wrote, which lose their stamps. It is not modified."""
    if aspect is None or not provenance:
        return aspect
    unowned, origins = provenance.unowned, Origins(provenance)
    aspect = with_erased(aspect, provenance)
    restored = without_references(name, aspect, unowned) if unowned else dict(aspect)
    for location in LOCATIONS[name]:
        if location.within is not None:
            restored = replace_in_place(restored, location, partial(_spelling, origins, location.path))
        elif not location.fine_grained and (entries := list_in(restored, location.name)):
            restored[location.name] = _restore_list(entries, location, "", origins)
    for each in provenance.replaced:
        entries = list_in(restored, each.field)
        restored[each.field] = [*entries[: each.index], each.merged, *entries[each.index :]]
    inner = [location for location in LOCATIONS[name] if location.fine_grained]
    if inner and (entries := list_in(restored, FINE_GRAINED)):
        restored[FINE_GRAINED] = _restore_column_lineage(entries, inner, origins)
    return restored


def with_erased(aspect: Any, provenance: Provenance) -> Any:
    """`aspect` with the entries that were taken away by mistake."""
    return {**aspect, **{name: list_in(aspect, name) + each for name, each in provenance.erased.items()}}


def _spelling(origins: Origins, path: str, scope: str, urn: Any) -> Any:
    """A reference that is replaced in place has one origin at most."""
    return next(iter(origins.written_as((path, scope, urn))), urn) if isinstance(urn, str) else urn


def _restore_column_lineage(entries: list[Any], locations: list[Location], origins: Origins) -> list[Any]:
    """A repeated patch stores an edge again beside its healed form. That edge is given back only once."""
    pairs = [
        (entry, each)
        for entry in entries
        for each in _by_downstream(entry, _restore_entry(entry, locations, origins), origins)
    ]
    unmoved = {
        (scope, str(urn))
        for old, new in pairs
        if (scope := scope_of(old)) == scope_of(new)
        for urn in list_in(new, "upstreams")
    }
    restored = []
    for old, new in pairs:
        scope, upstreams = scope_of(new), list_in(new, "upstreams")
        if scope == scope_of(old) or not upstreams:
            restored.append(new)
        elif kept := [urn for urn in upstreams if (scope, str(urn)) not in unmoved]:
            restored.append({**new, "upstreams": kept})
    return restored


def _by_downstream(stored: Any, restored: Any, origins: Origins) -> list[Any]:
    """One entry for each spelling of a stored entry's only downstream, with the upstreams written with it."""
    downstreams = list_in(restored, "downstreams")
    if len(list_in(stored, "downstreams")) != 1 or len(downstreams) == 1:
        return [restored]
    scope, upstreams = scope_of(stored), list_in(restored, "upstreams")
    written_with = {str(urn): origins.written_with((COLUMN_UPSTREAMS, scope, str(urn))) for urn in upstreams}
    entries = [
        {
            **restored,
            "downstreams": [each],
            "upstreams": [u for u in upstreams if each in written_with[str(u)]],
        }
        for each in downstreams
    ]
    return [each for each in entries if each["upstreams"] or not upstreams]


def _restore_entry(entry: Any, locations: list[Location], origins: Origins) -> Any:
    scope = scope_of(entry)
    for location in locations:
        urns = list_in(entry, location.name)
        if (restored := _restore_list(urns, location, scope, origins)) != urns:
            entry = unmarked({**entry, location.name: restored})
    return entry


def _restore_list(entries: list[Any], location: Location, scope: str, origins: Origins) -> list[Any]:
    urns = [urn if isinstance(urn := location.reference(entry), str) else "" for entry in entries]
    uses = Counter(urns)
    # Entries that point at one URN and still differ each go back by themselves.
    contents = [
        content_of(entry, location) if uses[urn] > 1 else "" for entry, urn in zip(entries, urns, strict=True)
    ]
    spellings = [
        _of_entry(urn, origins.written_as((location.path, scope, urn)), content)
        for urn, content in zip(urns, contents, strict=True)
    ]
    # A spelling that was written again beside its healed form is there already, and newer.
    unmoved = {urn for urn, written in zip(urns, spellings, strict=True) if urn in written}
    done: set[tuple[str, str]] = set()
    restored, merged = [], []
    for entry, urn, written, content in zip(entries, urns, spellings, contents, strict=True):
        if urn in written:
            restored.append(unmarked(entry) if len(written) > 1 else entry)
        for rewrite in filter(None, written.values()):
            once = rewrite.before, content if rewrite.merged is None else ""
            if rewrite.before in unmoved or once in done:
                continue
            done.add(once)
            if rewrite.merged is None:
                restored.append(unmarked(location.pointed_at(entry, rewrite.before)))
            else:
                merged.append(rewrite)
    for rewrite in sorted(merged, key=lambda rewrite: rewrite.index):
        restored.insert(rewrite.index, rewrite.merged)
    return restored


def _of_entry(urn: str, spellings: Spellings, content: str) -> Spellings:
    """Of the spellings of one URN, those of the entry with this content. With none, it is as written."""
    rewrites = list(filter(None, spellings.values()))
    if not (content and any(each.entries for each in rewrites)):
        return spellings or {urn: None}
    own = {each.before: each for each in rewrites if content in each.entries and each.merged is None}
    merged = {each.before: each for each in rewrites if each.merged is not None}
    return {**(own or {urn: None}), **merged}


def without_stamps(aspect: Any) -> Any:
    """NORMALIZED stays, since on a reference that is stored as it was written, that is the producer's."""

    def plain(entry: Any) -> Any:
        is_stamped = isinstance(entry, dict) and entry.get(MATCH_TYPE) not in (None, Verdict.NORMALIZED)
        return unmarked(entry) if is_stamped else entry

    lists = [name for name in ("upstreams", FINE_GRAINED) if isinstance((aspect or {}).get(name), list)]
    return aspect and aspect | {name: list(map(plain, aspect[name])) for name in lists}


def unmarked(entry: Any) -> Any:
    """`entry` without the matchType and the original URN that healing gives it."""
    if not isinstance(entry, dict):
        return entry
    return without_property(
        {name: value for name, value in entry.items() if name != MATCH_TYPE}, ORIGINAL_URN
    )
