"""Lists the references that an aspect holds."""

import hashlib
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

import msgspec

from streamheal.lineage.locations import (
    COLUMN_UPSTREAMS,
    FINE_GRAINED,
    LOCATIONS,
    list_in,
    replace_in_place,
    scope_of,
)

Slot = tuple[str, str, str]
"""One reference in an aspect: its list, the scope of that list, and its URN."""


def references(name: str, aspect: Any) -> dict[Slot, Any]:
    """Each reference of an aspect, with its entry. Raises UnreadableError for the wrong shape."""
    found: dict[Slot, Any] = {}

    def note(path: str, scope: str, urn: Any) -> Any:
        if isinstance(urn, str):
            found[path, scope, urn] = urn
        return urn

    for location in LOCATIONS[name]:
        if location.within is not None:
            replace_in_place(aspect, location, partial(note, location.path))
            continue
        for holder in list_in(aspect, FINE_GRAINED) if location.fine_grained else [aspect]:
            entries = list_in(holder, location.name)
            scope = scope_of(holder) if location.fine_grained else ""
            for entry in entries:
                if isinstance(urn := location.reference(entry), str):
                    found[location.path, scope, urn] = entry
    return found


def without_references(name: str, aspect: Any, slots: Collection[Slot]) -> Any:
    """A copy of `aspect` without the entries at `slots`. A column entry goes with its last upstream."""
    result = dict(aspect)
    for location in LOCATIONS[name]:
        if location.within is not None or location.fine_grained:
            continue
        if entries := list_in(aspect, location.name):
            path = location.path
            result[location.name] = [
                e for e in entries if (path, "", str(location.reference(e))) not in slots
            ]
    if LOCATIONS[name][-1].fine_grained and (entries := list_in(aspect, FINE_GRAINED)):
        result[FINE_GRAINED] = []
        for entry in entries:
            scope, upstreams = scope_of(entry), list_in(entry, "upstreams")
            kept = [urn for urn in upstreams if (COLUMN_UPSTREAMS, scope, str(urn)) not in slots]
            if kept or not upstreams:
                result[FINE_GRAINED].append(entry if kept == upstreams else {**entry, "upstreams": kept})
    return result


def united(name: str, aspect: Any, other: Any) -> Any:
    """A copy of `aspect` with those entries of `other` whose references it lacks."""
    new = without_references(name, other, references(name, aspect))
    lists = {FINE_GRAINED if each.fine_grained else each.name for each in LOCATIONS[name]}
    return {**aspect, **{each: list_in(aspect, each) + new[each] for each in lists if new.get(each)}}


def digest(slots: Iterable[Slot]) -> str:
    """Equal for two aspects with the same edges, whatever their order and their stamps."""
    return hashlib.blake2b(msgspec.json.encode(sorted(slots)), digest_size=12).hexdigest()
