"""Points the entries of one list at their healed URNs, and merges those that then say the same."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from streamheal.lineage.locations import ORIGINAL_URN, Location, content_of, with_property
from streamheal.resolve.results import Resolution, Rewrite, Verdict

_NORMALIZED = Verdict.NORMALIZED


def repoint(
    entries: Sequence[Any],
    marked: Sequence[Any],
    found: Sequence[Resolution],
    location: Location,
    scope: str,
    marks: bool,
    pipeline: str | None,
) -> tuple[list[Any], list[Rewrite]]:
    """`marked` is `entries` with their stamps, and `found` has the resolution of each."""
    kept, rewrites = list(marked), []
    for index, each in enumerate(found):
        if each.verdict is _NORMALIZED:
            kept[index] = location.pointed_at(marked[index], each.urn)
            if marks and location.has_properties:
                kept[index] = with_property(kept[index], ORIGINAL_URN, each.reference)
            what = location.path, scope, each.reference, each.urn, each.rule or ""
            rewrites.append(Rewrite(*what, index, None, each.source, None, (), pipeline))
    if len(found) == 1 or len({each.urn for each in found}) == len(found):
        return kept, rewrites
    said = [(each.urn, content_of(entry, location)) for each, entry in zip(found, entries, strict=True)]
    dropped = _repeats(said, {each.index for each in rewrites})
    variants = Counter(urn for urn, _ in set(said))
    spelled: dict[str, list[str]] = defaultdict(list)
    for rewrite in rewrites:
        spelled[rewrite.before] += [] if rewrite.index in dropped else [said[rewrite.index][1]]
    return [entry for index, entry in enumerate(kept) if index not in dropped], [
        replace(
            each,
            merged=entries[each.index] if each.index in dropped else None,
            entries=tuple(spelled[each.before]) if variants[each.after] > 1 else (),
        )
        for each in rewrites
    ]


def _repeats(said: Sequence[tuple[str, str]], healed: set[int]) -> set[int]:
    """Of the entries that say the same, one that was not healed stays, else the first. These go."""
    taken = {each for index, each in enumerate(said) if index not in healed}
    repeats = set()
    for index in sorted(healed):
        if said[index] in taken:
            repeats.add(index)
        taken.add(said[index])
    return repeats
