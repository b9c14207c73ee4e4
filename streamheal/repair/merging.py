"""Keeps the ledger's records of merged stubs: that each was merged, and what lineage it has to give."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from streamheal.formats import Pair
from streamheal.heal import Healer, Resolution
from streamheal.heal.carrying import CARRIED_ASPECTS, OWN_RUN, edges_given, owns_edges, stub_resolutions
from streamheal.heal.retiring import STATUS
from streamheal.heal.written import Written, written_by
from streamheal.ledger.holds import holding
from streamheal.ledger.ledger import Ledger, pair
from streamheal.ledger.records import Carried, HeldRewrite, Merge, Stored, subject
from streamheal.names.rules import MERGING
from streamheal.repair.direct_writes import removed_by_a_person
from streamheal.repair.events import Observation

OF_EXISTENCE = (STATUS, "datasetKey")
"""The aspects whose events tell that a stub is soft-deleted or alive. A key is written when it is created."""


class StubReview(NamedTuple):
    """What one aspect of a dataset means for the ledger, if that dataset is or was a merged stub."""

    records: Sequence[Pair] = ()
    resolutions: Sequence[Resolution] = ()
    """What its name resolves to, for each writer of the aspect."""
    to_restore: Written | None = None
    """Its lineage, if the garbage collector has deleted that and the stub is back."""


def review_stub(stored: Stored, ledger: Ledger, healer: Healer) -> StubReview:
    """For an aspect that can be carried."""
    before, stub = ledger.carried_from(stored.subject), stored.entity
    if not (before or healer.merges_stubs):
        return StubReview()
    merge = ledger.merge(stub)
    # Release 0.2 kept no such record, and went on carrying from the stubs that it had retired.
    is_retired = merge.retired if merge else before is not None and healer.resolver.is_deleted_stub(stub)
    dataset, was_table = healer.table.confirmed(stub)[0], before is not None and before.is_table
    is_found_deleted = was_table and stored.offset is None and not dataset.exists  # by a read, with no event
    if stored.aspect is not None:
        record = Carried(stored.written(), [], is_table=dataset.is_detailed if dataset.exists else was_table)
    elif before and (stored.absence == "unseen" or before.outlived or is_retired or is_found_deleted):
        record = replace(before, outlived=before.outlived or stored.absence != "unseen")
    else:
        return StubReview([pair("carried", stored.subject, None)] if before else [])
    merged = stub_resolutions(record.lineage, healer)
    if healer.ask and (questions := {key for each in merged.values() for key in each.unanswered}):
        healer.ask(questions)
        merged = stub_resolutions(record.lineage, healer)
    found = list(merged.values())
    is_owner = record.is_table or owns_edges(stub, healer, is_retired=is_retired)
    # The table may not have the event yet that brought a retired stub back.
    is_lagging = not is_owner and merge is not None and healer.table.confirmed(stub)[1] < merge.since
    if is_lagging or any(each.is_unsettled for each in found):
        targets, is_owner = before.targets if before else [], True
    else:
        targets = sorted({each.merged_into for each in found if each.merged_into and is_owner})
    is_needed = targets or is_retired or (record.outlived and is_owner)
    new = pair("carried", stored.subject, replace(record, targets=targets) if is_needed else None)
    records = [
        each for pipeline, one in merged.items() for each in new_merges([one], pipeline, stub, ledger, healer)
    ]
    if new != pair("carried", stored.subject, before) and ledger.fits(new):
        records.append(new)
    is_back = record.outlived and is_owner and not (is_retired or record.is_table)
    return StubReview(records, found, record.lineage if is_back else None)


def new_merges(
    resolutions: Iterable[Resolution], pipeline: str | None, entity: str, ledger: Ledger, healer: Healer
) -> Iterator[Pair]:
    """The records of the stubs that these references are the first to leave."""
    for found in resolutions:
        for stub in found.left if found.left and not MERGING.isdisjoint(found.rules) else ():
            if not ledger.has("merge", stub) and healer.resolver.is_stub(stub):
                was_carried = any(ledger.has("carried", subject(stub, name)) for name in CARRIED_ASPECTS)
                retired = was_carried and healer.resolver.is_deleted_stub(stub)  # as in `review_stub`
                merge = Merge(found.dataset or "", found.rule or "", found.source, pipeline, entity, retired)
                yield pair("merge", stub, merge)


def after_status(merge: Merge, seen: Observation) -> Merge:
    """A write of a merged stub's `status` or key says whose its soft delete is, or that it is alive again."""
    if seen.restated and seen.aspect_name != STATUS:
        return merge
    is_removed = isinstance(seen.aspect, dict) and seen.aspect.get("removed") is True
    if is_removed and written_by(seen.system_metadata).run == OWN_RUN:
        return replace(merge, retired=True, since=seen.time) if not merge.retired else merge
    if merge.retired and seen.aspect is not None and seen.time >= merge.since:
        return replace(merge, retired=False, since=0 if is_removed else seen.time)
    return merge


def after_hard_delete(known: Stored | None, seen: Observation, ledger: Ledger) -> Pair | None:
    """The lineage of a retired stub or a moved table outlives it. The very next event may create it again."""
    carried = ledger.carried_from(seen.subject) if seen.entity_deleted else None
    if carried and carried.is_table and known and known.aspect is not None:
        return pair("carried", seen.subject, replace(carried, lineage=known.written(), outlived=True))
    merge = carried and ledger.merge(seen.entity)
    return outliving(seen.subject, ledger) if merge and merge.retired else None


def outliving(about: str, ledger: Ledger) -> Pair | None:
    """The record of a stub's carried lineage, once that is its only copy."""
    carried = ledger.carried_from(about)
    return pair("carried", about, replace(carried, outlived=True)) if carried else None


def holds_after_ui_edit(known: Stored, seen: Observation, ledger: Ledger, healer: Healer) -> Pair | None:
    """An edge that a person removes is held back as by `undo`, if a stub would bring it back."""
    removed = removed_by_a_person(known, seen)
    stubs = ledger.carried_to(known.subject) if removed else []
    held = [
        HeldRewrite(
            each.stub,
            each.slot[2],
            each.rule,
            each.source,
            each.writer.pipeline,
            each.writer.run,
            each.writer.time,
            seen.time,
        )
        for stub in stubs
        for _, _, each in edges_given(stub, known.written(), healer)
        if each.slot[2] in removed
    ]
    return holding(ledger, known.subject, held) if held else None
