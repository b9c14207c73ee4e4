"""Works out what a write that did not pass the relay has done. The changelog shows only its result.

A whole write states every edge anew, while a patch or an edit in the UI leaves the others to their owners.
The marks that streamheal puts on its entries tell the two apart: a producer's own entries lack them.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from streamheal.heal.carrying import is_marked
from streamheal.heal.origins import CarriedEdge, Origins, Provenance, source, target
from streamheal.heal.restoring import unmarked
from streamheal.heal.written import WritersByEdge, joined, written_by
from streamheal.ledger.records import Stored, version_of
from streamheal.lineage.locations import (
    COLUMN_DOWNSTREAMS,
    COLUMN_UPSTREAMS,
    LOCATIONS,
    MATCH_TYPE,
    ORIGINAL_URN,
    property_of,
)
from streamheal.lineage.references import Slot, references
from streamheal.names.urns import table_of
from streamheal.repair.events import Observation
from streamheal.resolve.results import Rewrite, Verdict

EntriesBySlot = Mapping[Slot, Any]
"""Each reference of an aspect, with its entry."""


def after_direct_write(
    known: Stored, seen: Observation, present: EntriesBySlot
) -> tuple[Provenance, WritersByEdge]:
    """The provenance of what is stored now, and the writers of the edges that are not this write's alone."""
    was = known.provenance
    before = references(known.aspect_name, known.aspect or {})
    kept = {slot for slot, entry in present.items() if before.get(slot) == entry}
    is_edit = _is_edit(known, seen, before, present)
    if not is_edit and _states_everything(known, seen, before, present):
        is_shared = bool(known.earlier_writers) and known.aspect == seen.aspect  # as after an idle patch
        provenance = _of_lost_repairs(known, seen, before, present)
        return provenance, _writers(known, seen, provenance, kept) if is_shared else {}
    # A producer that has corrected the name of a table has corrected it in that table's columns too.
    changed = present.keys() - kept
    restated = {(each.before, each.after) for each in was.rewrites if target(each) in changed}
    rewrites = [
        each
        for each in was.rewrites
        if target(each) in kept and (table_of(each.before), table_of(each.after)) not in restated
    ]
    lost = _of_lost_repairs(known, seen, before, present)
    as_written = [slot for slot in was.as_written if slot in kept]
    origins = Origins(Provenance([*rewrites, *lost.rewrites], as_written, column_edges=was.column_edges))
    # An upstream that joins a column entry was written with that entry's downstream as it is stored.
    joined = [slot for slot in changed if slot[0] == COLUMN_UPSTREAMS and not origins.written_as(slot)]
    if scopes := {slot[1] for slot in joined} & {slot[1] for slot in kept}:
        downstreams = [slot for slot in present if slot[0] == COLUMN_DOWNSTREAMS and slot[1] in scopes]
        origins.complete(kept - was.unowned).extend(Provenance(as_written=[*downstreams, *joined]))
    spellings = origins.provenance(present)
    provenance = Provenance(
        spellings.rewrites,
        spellings.as_written,
        still_carried([*was.carried, *lost.carried], before, present),
        [each for each in (*was.replaced, *lost.replaced) if is_edit and source(each) not in present],
        [slot for slot in was.abandoned if slot in kept],
        spellings.column_edges,
    )
    # Only lists of records are patched by one writer beside another. Any other list has one writer.
    unpatched = _unmarkable_lists(known.aspect_name)
    untouched = (slot for slot in kept if is_edit or slot[0] not in unpatched or origins.written_as(slot))
    return provenance, _writers(known, seen, provenance, set(untouched), is_edit=is_edit)


def _writers(
    known: Stored, seen: Observation, provenance: Provenance, untouched: set[Slot], *, is_edit: bool = False
) -> WritersByEdge:
    """The `untouched` references stay their writers'. After an edit, so does one that it has stated again."""
    writer, was = written_by(seen.system_metadata), known.provenance
    if known.authors.pipelines() == {writer.pipeline}:
        return {}
    before, present = (
        references(known.aspect_name, each or {}).keys() for each in (known.aspect, seen.aspect)
    )
    old, new = Origins(was).complete(before - was.unowned), Origins(provenance)
    healed = set(map(target, provenance.rewrites))  # perhaps by a repair whose event was lost
    new.complete(present - provenance.unowned)
    kept, stated = new.edge_keys(untouched | healed), new.edge_keys(present - untouched - healed)
    kept.update((each.before, each.field) for each in provenance.replaced)
    # If one edge was stored as two writers meant it and one of those has gone, its writer goes too.
    limited = {(each.before, each.pipeline) for each in was.rewrites}
    gone = {
        (key, rewrite and rewrite.pipeline)
        for slot in before - present
        for rewrite in old.written_as(slot).values()
        for key in old.edge_keys([slot])
    }
    writers: WritersByEdge = {}
    for key, earlier in known.written().writers().items():
        if key in kept or (is_edit and key in stated):
            own = [each.pipeline if (key[0], each.pipeline) in limited else None for each in earlier]
            staying = [
                each for each, pipeline in zip(earlier, own, strict=True) if (key, pipeline) not in gone
            ]
            writers[key] = joined(staying, [writer]) if key in stated else tuple(staying) or earlier
    return writers


def still_carried(
    carried: Iterable[CarriedEdge], before: EntriesBySlot, present: EntriesBySlot
) -> list[CarriedEdge]:
    """Those that are still stored, and that no producer has written over with an entry of its own."""
    return list(
        {
            (each.slot, each.stub): each
            for each in carried
            if each.slot in present
            and (is_marked(each.slot, present[each.slot]) or not is_marked(each.slot, before.get(each.slot)))
        }.values()
    )


def removed_by_a_person(known: Stored, seen: Observation) -> set[str]:
    """The upstreams that an edit in DataHub's UI has taken away."""
    # GMS keeps the properties of earlier writes, so to a read the aspect may look edited for ever.
    is_old_news = (
        seen.offset is None and version_of(seen.system_metadata) != version_of(known.system_metadata) + 1
    )
    if not seen.is_ui_edit or is_old_news or known.aspect is None:
        return set()
    gone = (
        references(known.aspect_name, known.aspect).keys() - references(known.aspect_name, seen.aspect).keys()
    )
    return {urn for _, _, urn in gone}


def _is_edit(known: Stored, seen: Observation, before: EntriesBySlot, present: EntriesBySlot) -> bool:
    """Whether the write is known to have left part of the aspect as it was."""
    if seen.is_ui_edit or any(_has_a_mark(slot, entry) for slot, entry in present.items()):
        return True
    # A patch that is repeated adds the old spelling beside the healed one.
    added = {(field, urn) for field, _, urn in present.keys() - before.keys()}
    return any(
        target(each) in present and (each.field, each.before) in added for each in known.provenance.rewrites
    )


def _states_everything(
    known: Stored, seen: Observation, before: EntriesBySlot, present: EntriesBySlot
) -> bool:
    """Whether a write that left no mark is taken for a whole one, such as that of a fixed recipe."""
    if any(_is_healed_or_carried(slot, entry) for slot, entry in before.items()):
        return True
    if _without_marks(known.aspect) == _without_marks(seen.aspect):
        return True
    dropped = (known.aspect or {}).keys() - seen.aspect.keys()
    if any(each.name in dropped for each in LOCATIONS[known.aspect_name]):
        return True  # a patch empties a list, but never takes it away
    pipeline, unmarkable = written_by(seen.system_metadata).pipeline, _unmarkable_lists(known.aspect_name)
    was = known.provenance
    if before.keys() == present.keys() and any(each.slot[0] in unmarkable for each in was.carried):
        return True  # the same siblings, with another `primary`
    writers = [(target(each), known.authors.of(each.before)) for each in was.rewrites]
    writers += [(each.slot, each.writer) for each in was.carried]
    return pipeline is not None and any(
        slot[0] in unmarkable and slot in present and writer.pipeline == pipeline for slot, writer in writers
    )


def _of_lost_repairs(
    known: Stored, seen: Observation, before: EntriesBySlot, present: EntriesBySlot
) -> Provenance:
    """The work of a repair that landed before this write, if its event or GMS's answer was lost."""
    missed_a_write = seen.offset is None and version_of(seen.system_metadata) > max(0, int(known.version)) + 1

    def is_its_work(slot: Slot) -> bool:
        return slot in present and slot not in before and (missed_a_write or _has_a_mark(slot, present[slot]))

    attempts = [each.provenance for each in known.under_way]
    rewrites: list[Rewrite] = [each for one in attempts for each in one.rewrites if is_its_work(target(each))]
    carried = [each for one in attempts for each in one.carried if is_its_work(each.slot)]
    return Provenance(rewrites, [], carried, [each for one in attempts for each in one.replaced if carried])


def _unmarkable_lists(aspect_name: str) -> set[str]:
    return {each.path for each in LOCATIONS[aspect_name] if not (each.has_properties or each.fine_grained)}


def _has_a_mark(slot: Slot, entry: Any) -> bool:
    return _is_healed_or_carried(slot, entry) or (isinstance(entry, dict) and MATCH_TYPE in entry)


def _is_healed_or_carried(slot: Slot, entry: Any) -> bool:
    is_stamped = isinstance(entry, dict) and entry.get(MATCH_TYPE) == Verdict.NORMALIZED
    return is_stamped or property_of(entry, ORIGINAL_URN) is not None or is_marked(slot, entry)


def _without_marks(aspect: Any) -> Any:
    """Numbers are left out too, since the ledger and GMS's API give them in different forms."""
    if isinstance(aspect, list):
        return list(map(_without_marks, aspect))
    if isinstance(aspect, dict):
        return {
            name: _without_marks(value)
            for name, value in unmarked(aspect).items()
            if name != "confidenceScore"
        }
    return aspect
