"""Carries the lineage of stubs where repair is off, by patches that follow the producers' own records."""

import time
from contextlib import suppress

from msgspec.structs import replace

from streamheal.formats import Pair
from streamheal.heal import Healer
from streamheal.heal.carried_changes import CarriedChanges, LongStub, named_edges
from streamheal.heal.carrying import (
    Addition,
    can_be_carried,
    carried_edges,
    carrying_patch,
    own_edges,
    real_dataset,
    stub_lineage,
)
from streamheal.heal.edits import Edit
from streamheal.heal.origins import Origins, stub_of
from streamheal.ledger.journal import Journal
from streamheal.ledger.ledger import Ledger, carried_pair, pair
from streamheal.ledger.records import Carried, subject
from streamheal.ledger.series import LONG_BYTES, SeriesWriter
from streamheal.lineage.edges_by_slot import edges_after, edges_of
from streamheal.lineage.proposal import Proposal
from streamheal.names.urns import fold


class Carrier:
    """Keeps each merged stub's lineage in the ledger, and patches its real dataset. For one thread.

    A write makes it look at all the edges that are carried to the dataset. Only a patch of a long aspect is
    taken by itself, or many patches would take quadratic time.
    """

    def __init__(self, ledger: Ledger, journal: Journal, healer: Healer, *, shadow: bool) -> None:
        self._ledger = ledger
        self._journal = journal
        self._healer = healer
        self._shadow = shadow
        self._series = SeriesWriter[LongStub](ledger, "carried")
        self._records: list[Pair] = []
        self._due: dict[tuple[str, str], CarriedChanges | None] = {}  # None where all edges are due

    def take(self, proposal: Proposal) -> None:
        """Call for each lineage write, in order. Raises UnreadableError if it has the wrong shape."""
        if not can_be_carried(proposal):
            return
        entity, name, healer = proposal.entity, proposal.aspect_name, self._healer
        about, merged = subject(entity, name), healer.merged_into(entity, proposal.pipeline)
        last = self._ledger.last_carried(about)
        before = last.lineage.target if last else None
        real = before if before and merged.unanswered else real_dataset(merged, healer)
        if proposal.is_patch and self._bears_on_carried(about, proposal):
            self._due[entity, name] = None
        if not (before or real):
            return
        if not (real == before and self._take_alone(about, proposal)):
            if not self._take_whole(about, proposal, real):
                return
            self._due.update({(urn, name): None for urn in (before, real) if urn})
        if real and not self._shadow:
            healer.note_carried(merged, name)

    def finish(self) -> tuple[list[Pair], list[Addition]]:
        """For the writes since the last call: the ledger's records, and the patches to send after them."""
        records, due, self._records, self._due = self._records, self._due, [], {}
        additions = []
        for (entity, name), changes in due.items():
            if addition := self._addition(entity, name, changes):
                with suppress(OverflowError):  # what the ledger cannot hold is not carried
                    records += [] if self._shadow else self._journal.note(addition.proposal, addition.edit)
                    additions.append(addition)
        return records, additions

    def forget(self) -> None:
        self._records, self._due = [], {}
        self._series.forget()

    def _bears_on_carried(self, about: str, patch: Proposal) -> bool:
        """Whether a real dataset's own patch may name its stub again, or take a carried edge away."""
        stubs = {fold(each.partition("|")[2]) for each in self._ledger.stubs_of(about)}
        if not stubs:
            return False
        named = named_edges(patch) if self._journal.is_long(patch) else None
        if named is None or (origins := self._journal.origins(patch)) is None:
            return True
        return any(fold(slot[2]) in stubs or any(map(stub_of, origins.sources(slot))) for slot in named)

    def _take_alone(self, about: str, patch: Proposal) -> bool:
        """False unless it is a patch of single edges of a long stub."""
        series = self._series.get(about)
        if series is None or series.is_full or (named := named_edges(patch)) is None:
            return False
        stub, name = series.state, patch.aspect_name
        if stub.pipeline != patch.pipeline and self._healer.resolver.overrides.has_limits:
            return False  # other rules may apply to all of its edges now
        changes = self._due.setdefault((stub.target, name), CarriedChanges()) or CarriedChanges()
        undone = self._ledger.undone(subject(stub.target, name))
        written, removed = stub.take(patch, named, changes, self._healer, undone)
        record = Carried(stub_lineage(patch, stub.target, written), earlier=series.link, removed=removed)
        self._records += self._series.extend(about, series, pair("carried", about, record))
        return True

    def _take_whole(self, about: str, proposal: Proposal, real: str | None) -> bool:
        """False if the ledger cannot hold it."""
        before = self._ledger.carried_from(about) if proposal.is_patch else None
        edges = edges_after(edges_of(proposal.aspect_name, before.aspect) if before else {}, proposal)
        lineage = stub_lineage(proposal, real, edges) if real else None
        record = carried_pair(about, lineage)
        if not self._ledger.fits(record):
            return False
        self._ledger.hold(record)
        self._records.append(record)
        if proposal.is_patch and lineage and len(whole := record[1] or b"") > LONG_BYTES:
            self._series.begin(about, whole, LongStub(lineage, edges), len(whole), time.time_ns() // 1000)
        return True

    def _addition(self, entity: str, name: str, changes: CarriedChanges | None) -> Addition | None:
        about, known = subject(entity, name), self._journal.origins(Proposal(entity, name, None))
        # In shadow nothing that was carried is noted, so no edge is where it was carried to.
        if changes and (self._shadow or (known and changes.fit(known))):
            return changes.patch(entity, name, own_edges(entity, known, changes.as_carried(), self._healer))
        carried = carried_edges(self._ledger.carried_to(about), self._healer, self._ledger.undone(about))
        own = own_edges(entity, known, carried, self._healer)
        addition = carrying_patch(entity, name, own, carried)
        if addition is None or known:
            return addition
        return replace(addition, edit=Edit(added=list(addition.edit.apply(Origins(own)))))
