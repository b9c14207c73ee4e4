"""What one write that passes the relay does to the origins of an aspect's references."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from streamheal.heal.origins import Origins, Provenance, WrittenColumnEdge
from streamheal.heal.written import Authors, WritersByEdge, joined
from streamheal.lineage.locations import FINE_GRAINED
from streamheal.lineage.references import Slot
from streamheal.resolve.results import Rewrite


class Edit(Struct, frozen=True, gc=False, omit_defaults=True):
    """What one write takes from an aspect's origins and adds to them, applied in the order of its members."""

    whole: bool = False
    """Whether it replaces the aspect."""
    cleared: list[str] = []  # msgspec copies an empty default
    """The lists that it replaces."""
    removed: list[Slot] = []
    """By the producer's spelling."""
    added: Provenance = Provenance()
    removed_columns: list[WrittenColumnEdge] = []
    """The column edges that it removes. They go together with `removed`."""
    redirected: list[Slot] = []
    """The stored references that it removes in the place of another spelling."""

    @property
    def removes(self) -> bool:
        return bool(self.removed or self.removed_columns)

    def replaces(self, slot: Slot) -> bool:
        return self.whole or slot[0].partition(".")[0] in self.cleared

    def apply(self, origins: Origins) -> Origins:
        """It may modify `origins`."""
        if self.whole:
            origins = Origins()
        for field in self.cleared:
            origins.clear(field)
        for slot in self.removed:
            origins.forget(slot)
        for edge in self.removed_columns:
            origins.forget_column_edge(edge)
        origins.extend(self.added)
        return origins


def combine(edits: Iterable[Edit]) -> Edit:
    """One edit that does what these do in turn."""
    whole, origins, stubs = False, Origins(), Provenance()
    cleared: dict[str, None] = {}
    removed: dict[Slot, None] = {}
    columns: dict[WrittenColumnEdge, None] = {}
    redirected: dict[Slot, None] = {}
    for edit in edits:
        columns.update(dict.fromkeys(edit.removed_columns))
        redirected.update(dict.fromkeys(edit.redirected))
        whole |= edit.whole
        cleared.update(dict.fromkeys(edit.cleared))
        removed.update(dict.fromkeys(edit.removed))
        origins = edit.apply(origins)
        stubs = edit.added if edit.whole else replace(stubs, carried=stubs.carried + edit.added.carried)
    added = replace(origins.provenance(), carried=stubs.carried, replaced=stubs.replaced)
    if whole:
        return Edit(True, added=added)
    return Edit(False, list(cleared), list(removed), added, list(columns), list(redirected))


def writers_after(writers: WritersByEdge, writes: Iterable[tuple[Edit, Authors]]) -> WritersByEdge:
    """Who states each edge after these writes. It may modify `writers`.

    DataHub keeps one entry where two pipelines patch in one edge. Both state it until anyone removes it.
    """
    for edit, authors in writes:
        if edit.whole or edit.cleared:
            lists = {key: FINE_GRAINED if key[1].startswith("urn:") else key[1] for key in writers}
            writers = {key: writers[key] for key, name in lists.items() if not edit.replaces((name, "", ""))}
        stated = Origins(edit.added).edge_keys()
        removed = {(urn, field) for field, _, urn in edit.removed} | {
            each[1:] for each in edit.removed_columns
        }
        for key in removed - stated:
            writers.pop(key, None)
        for key in stated:
            writers[key] = joined(writers.get(key, ()), authors.of_edge(key))
    return writers


class DraftOrigins(Origins):
    """Origins whose changes are provisional until `keep`. Taking them back costs no more than making them."""

    def __init__(self, provenance: Provenance) -> None:
        self._before: dict[Slot, dict[str, Rewrite | None]] = {}  # of each spelling that has changed
        self._written_with_before: dict[Slot, tuple[str, ...]] = {}
        super().__init__(provenance)
        self.keep()

    def add(self, written: Slot, stored: str, rewrite: Rewrite | None) -> None:
        self._before.setdefault(written, dict(self.stored_as(written)))
        super().add(written, stored, rewrite)

    def forget(self, written: Slot) -> None:
        self._before.setdefault(written, dict(self.stored_as(written)))
        super().forget(written)

    def set_written_with(self, upstream: Slot, downstreams: tuple[str, ...]) -> None:
        self._written_with_before.setdefault(upstream, self._written_with.get(upstream, ()))
        super().set_written_with(upstream, downstreams)

    def keep(self) -> None:
        self._before, self._written_with_before = {}, {}

    def revert(self) -> None:
        """Takes back every change since `keep`."""
        while self._before:
            written, spellings = self._before.popitem()
            super().forget(written)
            for stored, rewrite in spellings.items():
                super().add(written, stored, rewrite)
        while self._written_with_before:
            super().set_written_with(*self._written_with_before.popitem())
