"""Finds the rewrites that an `undo` is about: in the ledger, which has all that stand, and in the audit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain

from streamheal.heal import Healer, Rewrite
from streamheal.heal.carrying import CARRIED_ASPECTS
from streamheal.heal.desired import desired
from streamheal.heal.retiring import STATUS
from streamheal.heal.written import Authors, Written, WrittenBy
from streamheal.ledger.audit import LINKERS, Audit
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.links import subject_of_link
from streamheal.ledger.records import HeldRewrite, split_subject, subject
from streamheal.ledger.selection import Selection
from streamheal.names.rules import MERGING, RETIRED, label, rules_in
from streamheal.names.urns import table_of
from streamheal.resolve.results import REMOVED, RESTORED
from streamheal.undo.holds import as_held


@dataclass
class ChosenRewrites:
    """The rewrites to take back."""

    by_subject: dict[str, dict[tuple[str, str], HeldRewrite]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    links: dict[str, list[Rewrite]] = field(default_factory=lambda: defaultdict(list))
    """By subject, those that `openlineage` and `import` made. No provenance of a stored aspect has them."""
    in_shadow: int = 0
    """How many more the selection means that were made only in shadow."""
    cuts_paths: bool = False
    """Whether some edges go back to a stub or an old name, while others stay on its real dataset."""


def choose(selection: Selection, ledger: Ledger, audit: Iterable[Audit]) -> ChosenRewrites:
    """`audit` must go on to the end, whatever `until` says: a wrong clock must not hide a rewrite.

    The audit also has the rewrites that no longer stand, which are held back so that they do not come again.
    """
    chosen = ChosenRewrites()
    is_timed = (selection.since, selection.until) != (None, None)
    # The audit knows when a rewrite was made. The ledger knows only when its producer wrote the reference.
    dated: set[int] = set()
    for record in audit:
        about, ends = subject(record.entity, record.aspect), (record.before, record.after)
        if record.by == "undo" or record.rule in (RESTORED, REMOVED):
            continue
        if not selection.matches(record.entity, record):
            dated.update([hash((about, ends))] if is_timed and not record.shadow else [])
        elif record.shadow:
            chosen.in_shadow += 1
        else:
            chosen.by_subject[about][ends] = as_held(record)
            audited = Rewrite(record.field, record.scope, *ends, record.rule, merged=record.merged)
            chosen.links[about] += [audited] if record.by in LINKERS else []
    merged: dict[bool, set[str]] = {True: set(), False: set()}  # the names that were left, by whether chosen
    for about, each, link in chain(((*each, None) for each in standing_rewrites(ledger)), _links(ledger)):
        ends = each.before, each.after
        if hash((about, ends)) not in dated and selection.matches(split_subject(about)[0], each):
            chosen.by_subject[about].setdefault(ends, each)
            chosen.links[about] += [link] if link else []
        if not MERGING.isdisjoint(rules_in(each.rule)):
            merged[ends in chosen.by_subject.get(about, ())].add(table_of(each.before))
    chosen.cuts_paths = not merged[True].isdisjoint(merged[False])
    return chosen


def add_latent_rewrites(
    chosen: ChosenRewrites, selection: Selection, ledger: Ledger, make_healer: Callable[[], Healer]
) -> None:
    """Adds the selected rewrites that DataHub does not hold now, and that this undo would give rise to.

    Only the catalog can tell what they are. `make_healer` is called only if merged stubs are concerned.
    """
    healer = cache(make_healer)
    for about in list(chosen.by_subject):
        entity, name = split_subject(about)
        latent = _of_collected_lineage if name == STATUS else _of_shared_edges
        for place, each in latent(about, ledger, healer):
            if selection.matches(entity, each):
                chosen.by_subject[place].setdefault((each.before, each.after), each)


def _of_shared_edges(
    about: str, ledger: Ledger, healer: Callable[[], Healer]
) -> Iterator[tuple[str, HeldRewrite]]:
    """A stub's edge that equals a healed edge of the real dataset would be carried once that is undone."""
    real = Written(*split_subject(about), None)
    for stub in ledger.carried_to(about):
        result = healer().with_answers(partial(desired, real, healer(), stubs=[stub]))
        yield from (
            (about, _held(each.as_rewrite(), Authors(each.writer))) for each in result.provenance.carried
        )


def _of_collected_lineage(
    status: str, ledger: Ledger, healer: Callable[[], Healer]
) -> Iterator[tuple[str, HeldRewrite]]:
    """A stub that comes back after garbage collection gets its lineage again, which would be healed."""
    for name in CARRIED_ASPECTS:
        about = subject(split_subject(status)[0], name)
        if (carried := ledger.carried_from(about)) and carried.outlived:
            result = healer().with_answers(partial(desired, carried.lineage, healer()))
            for each in result.provenance.rewrites:
                yield about, _held(each, carried.lineage.authors)


def standing_rewrites(ledger: Ledger) -> Iterator[tuple[str, HeldRewrite]]:
    """Each rewrite, carried edge and retirement that DataHub holds or may be about to, after its subject."""
    for about in sorted({*ledger.subjects(), *ledger.names("relayed")}):
        stored = ledger.stored(about)
        if stored:
            for provenance in (stored.provenance, *(each.provenance for each in stored.under_way)):
                yield from ((about, _held(each, stored.authors)) for each in provenance.changes())
        for write in ledger.writes(about, stored.relayed_until if stored else 0):
            for each in write.edit.added.changes():
                yield about, _held(each, write.authors)
    for stub in ledger.names("merge"):
        if (merge := ledger.merge(stub)) and merge.retired:
            rule = label((*rules_in(merge.rule), RETIRED))
            retirement = HeldRewrite(
                stub, merge.target, rule, merge.source, merge.pipeline, None, merge.since
            )
            yield subject(stub, STATUS), retirement


def _links(ledger: Ledger) -> Iterator[tuple[str, HeldRewrite, Rewrite]]:
    for name in ledger.names("linked"):
        if record := ledger.linked(name):
            authors = Authors(WrittenBy(time=record.time))
            yield from ((subject_of_link(name), _held(each, authors), each) for each in record.links)


def _held(rewrite: Rewrite, authors: Authors) -> HeldRewrite:
    writer = authors.of(rewrite.before, rewrite.pipeline)
    pipeline, run = rewrite.written_by or (writer.pipeline, writer.run)
    return HeldRewrite(
        rewrite.before, rewrite.after, rewrite.rule, rewrite.source, pipeline, run, writer.time or None
    )
