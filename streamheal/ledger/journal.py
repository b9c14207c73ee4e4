"""The relay's side of the ledger: it notes what was done to each write, for repair, undo and removes."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from streamheal.formats import Pair
from streamheal.heal import Healer
from streamheal.heal.carrying import can_be_carried
from streamheal.heal.edits import DraftOrigins, Edit, combine, writers_after
from streamheal.heal.flow import History
from streamheal.heal.origins import Origins
from streamheal.heal.patches import heal_patch
from streamheal.heal.rewriter import HeldPairs
from streamheal.heal.written import Authors, WritersByEdge, Written
from streamheal.ledger.ledger import Ledger, pair
from streamheal.ledger.records import Relayed, RelayedWrite, Stored, mark_of, split_subject, subject
from streamheal.ledger.series import LONG_BYTES, SeriesWriter
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import references

_MAX_PENDING = 32
"""Writes that repair has yet to see. Past it the oldest are combined."""


def standing_origins(stored: Stored | None) -> Origins:
    """The origins of all of a stored aspect's references, and of those that a repair is about to write."""
    if stored is None or stored.aspect is None:
        return Origins()
    stated = references(stored.aspect_name, stored.aspect).keys() - stored.provenance.unowned
    origins = Origins(stored.provenance).complete(stated)
    for attempt in stored.under_way:
        origins.extend(attempt.provenance)
    return origins


class Journal(History):
    """The history of each aspect as the ledger has it, and the records that add the relay's writes to it.

    For one thread. Give it each aspect's writes in their order.
    """

    def __init__(
        self,
        ledger: Ledger,
        healer: Healer,
        *,
        repair: bool,
        shadow: bool,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._ledger = ledger
        self._healer = healer
        self._repair = repair
        self._shadow = shadow
        self._clock = clock
        self._last_at = 0
        self._series = SeriesWriter(ledger)

    def undone(self, proposal: Proposal) -> HeldPairs:
        return self._ledger.undone(subject(proposal.entity, proposal.aspect_name))

    def origins(self, proposal: Proposal) -> Origins | None:
        """As they will be once the relay's writes and any repair have landed. Good until the next call."""
        about = subject(proposal.entity, proposal.aspect_name)
        if series := self._series.get(about):
            basis = self._ledger.basis(about)
            if series.origins is None or series.basis != basis:
                series.origins, series.basis = DraftOrigins(self._read_origins(about).provenance()), basis
            series.origins.revert()
            return series.origins
        return (
            self._read_origins(about)
            if self._ledger.has("relayed", about) or self._is_watched(about)
            else None
        )

    def stubs(self, proposal: Proposal) -> list[Written]:
        return self._ledger.carried_to(subject(proposal.entity, proposal.aspect_name))

    def authors(self, proposal: Proposal) -> Authors:
        stored = self._ledger.stored(subject(proposal.entity, proposal.aspect_name))
        return stored.authors if stored else Authors()

    def writers(self, proposal: Proposal) -> WritersByEdge:
        stored = self._ledger.stored(about := subject(proposal.entity, proposal.aspect_name))
        writes = ((each.edit, each.authors) for each in self._pending(about, stored))
        return writers_after(stored.written().writers() if stored else {}, writes)

    def note(self, proposal: Proposal, edit: Edit) -> list[Pair]:
        """The ledger's records of a write, if it needs any. The broker must have them before the write.

        Raises OverflowError, with nothing noted, if they are too large.
        """
        return self.note_unhealed(proposal) if self._shadow else self._note(proposal, edit)

    def note_unhealed(self, proposal: Proposal) -> list[Pair]:
        """As `note`, for a write that goes out as it came."""
        patch = proposal.is_patch and heal_patch(self._healer, proposal, Origins(), "none")
        return self._note(proposal, patch.edit if patch else Edit(whole=True))

    def entry(self, proposal: Proposal) -> Pair:
        """The aspect's entry as it is now, for `go_back`."""
        about = subject(proposal.entity, proposal.aspect_name)
        return pair("relayed", about, None)[0], self._ledger.raw("relayed", about)

    def go_back(self, entry: Pair) -> list[Pair]:
        """Takes back what was noted of an aspect since `entry`, and gives the records that say so."""
        self._ledger.cache(entry)
        return [entry]

    def forget(self) -> None:
        """Drops what was noted of proposals that were not delivered after all."""
        self._ledger.clear_cache()
        self._series.forget()

    def _note(self, proposal: Proposal, edit: Edit) -> list[Pair]:
        about = subject(proposal.entity, proposal.aspect_name)
        if not (proposal.is_patch or edit.added or self._is_watched(about)):
            # Only so that no older origin is taken for this write's own.
            return [self._record(about, [])] if self._ledger.has("relayed", about) else []
        self._last_at = max(self._last_at + 1, int(self._clock() * 1_000_000))
        write = RelayedWrite(self._last_at, mark_of(proposal.system_metadata), edit, proposal.pipeline)
        if proposal.is_patch:
            return self._note_patch(about, write)
        return [self._record(about, self._with_whole(about, write))]

    def _note_patch(self, about: str, write: RelayedWrite) -> list[Pair]:
        series = self._series.get(about)
        if series is None or series.is_full:
            record = pair("relayed", about, Relayed(self._with_patch(about, write)))
            if series is None or self._ledger.fits(record):
                self._ledger.cache(self._checked(record))
                whole = record[1] or b""
                if (size := len(whole) + self._ledger.seen_bytes(about)) > LONG_BYTES:
                    self._series.begin(about, whole, size, write.at)
                return [record]
            series.limit *= 2  # no one record can replace it, so it goes on
        record = self._checked(pair("relayed", about, Relayed([write], series.link)))
        if origins := series.origins:
            origins.revert()
            write.edit.apply(origins)
            origins.keep()
        return self._series.extend(about, series, record)

    def _read_origins(self, about: str) -> Origins:
        stored = self._ledger.stored(about)
        origins = standing_origins(stored)
        for write in self._pending(about, stored):
            origins = write.edit.apply(origins)
        return origins

    def _with_whole(self, about: str, write: RelayedWrite) -> list[RelayedWrite]:
        """Earlier writes are dropped, unless repair would take the event of one for this write's.

        One that may be a pipeline's first stays too, since DataHub's batch consumer may give it no event.
        """
        earlier = self._ledger.writes(about) if self._repair else ()
        is_needed = any(each.mark == write.mark or each.pipeline != write.pipeline for each in earlier)
        if earlier and not is_needed and self._healer.merges_stubs and can_be_carried(*split_subject(about)):
            seen = self._ledger.summary(about)
            is_needed = seen is None or seen.time < earlier[-1].at // 1000
        if not is_needed:
            return [write]
        return [*self._pending(about, self._ledger.stored(about)), write][-_MAX_PENDING:]

    def _with_patch(self, about: str, write: RelayedWrite) -> list[RelayedWrite]:
        writes = [*self._pending(about, self._ledger.stored(about)), write]
        if not self._is_watched(about):  # then nothing but these writes holds an origin that a remove cancels
            combined = _combined(writes)
            return [replace(combined, edit=Edit(combined.edit.whole, added=combined.edit.added))]
        cut = len(writes) - (_MAX_PENDING if self._repair else 1) + 1
        return writes if cut <= 1 else [_combined(writes[:cut]), *writes[cut:]]

    def _pending(self, about: str, stored: Stored | None) -> list[RelayedWrite]:
        """The writes that repair has yet to see."""
        return self._ledger.writes(about, stored.relayed_until if stored else 0)

    def _is_watched(self, about: str) -> bool:
        return self._repair or self._ledger.is_tracked(about)

    def _record(self, about: str, writes: list[RelayedWrite]) -> Pair:
        record = self._checked(pair("relayed", about, Relayed(writes) if writes else None))
        self._ledger.cache(record)
        return record

    def _checked(self, record: Pair) -> Pair:
        if not self._ledger.fits(record):
            raise OverflowError("its rewrites do not fit in one record of the ledger")
        return record


def _combined(writes: Sequence[RelayedWrite]) -> RelayedWrite:
    """One write that stands for these. It keeps who wrote each edge."""
    first, last = writes[0], writes[-1]
    if first is last:
        return last
    edit, writers = combine(each.edit for each in writes), {}
    if any(each.pipeline != last.pipeline or each.earlier_writers for each in writes):
        writers = writers_after({}, ((each.edit, each.authors) for each in writes))
    since = first.at if first.since is None else first.since
    return RelayedWrite(
        last.at, last.mark, edit, last.pipeline, since, Authors().after(last.authors.last, writers).earlier
    )
