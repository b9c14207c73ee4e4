"""What one write does to the origins of an aspect's references."""

from collections.abc import Iterable

from msgspec import Struct

from streamheal.heal.origins import Origins, source
from streamheal.lineage.references import Slot
from streamheal.resolve.results import Rewrite


class Edit(Struct, frozen=True, gc=False, omit_defaults=True):
    """What one write adds to an aspect's origins and takes from them, applied in the order of its members."""

    whole: bool = False
    """Whether it replaces the aspect."""
    cleared: list[str] = []  # msgspec copies an empty default
    """The lists that it replaces."""
    removed: list[Slot] = []
    """By the producer's spelling."""
    dropped: list[Rewrite] = []
    """Single carried edges. All those of one stub share a spelling."""
    added: list[Rewrite] = []

    def replaces(self, slot: Slot) -> bool:
        return self.whole or slot[0].partition(".")[0] in self.cleared

    def apply(self, origins: Origins) -> Origins:
        """It may modify `origins`."""
        if self.whole:
            origins = Origins()
        for field in self.cleared:
            origins.clear(field)
        for slot in self.removed:
            origins.remove(slot)
        for rewrite in self.dropped:
            origins.discard(rewrite)
        for rewrite in self.added:
            origins.add(rewrite)
        return origins


def combine(edits: Iterable[Edit]) -> Edit:
    """One edit that does what these do in turn."""
    whole, added = False, Origins()
    cleared: dict[str, None] = {}
    removed: dict[Slot, None] = {}
    dropped: dict[tuple[Slot, str], Rewrite] = {}
    for edit in edits:
        whole |= edit.whole
        cleared.update(dict.fromkeys(edit.cleared))
        removed.update(dict.fromkeys(edit.removed))
        dropped.update({(source(each), each.after): each for each in edit.dropped})
        added = edit.apply(added)
    if whole:
        return Edit(True, added=list(added))
    return Edit(False, list(cleared), list(removed), list(dropped.values()), list(added))


class DraftOrigins(Origins):
    """Origins whose changes are provisional until `keep`. Taking them back costs no more than making them."""

    def __init__(self, rewrites: Iterable[Rewrite] = ()) -> None:
        self._replaced: list[tuple[Rewrite, Rewrite | None]] = []  # each changed origin, and what it was
        super().__init__(rewrites)
        self.keep()

    def add(self, rewrite: Rewrite) -> None:
        self._remember(rewrite)
        super().add(rewrite)

    def remove(self, slot: Slot) -> None:
        self._replaced += [(each, each) for each in reversed(list(self.targets(slot)))]
        super().remove(slot)

    def discard(self, rewrite: Rewrite) -> None:
        self._remember(rewrite)
        super().discard(rewrite)

    def keep(self) -> None:
        self._replaced = []

    def revert(self) -> None:
        """Takes back every change since `keep`."""
        while self._replaced:
            changed, was = self._replaced.pop()
            super().discard(changed)
            if was:
                super().add(was)

    def _remember(self, rewrite: Rewrite) -> None:
        self._replaced.append((rewrite, self._by_source.get(source(rewrite), {}).get(rewrite.after)))
