"""Heals a lineage patch, so that it does to the healed aspect what it would have done to the original."""

from collections.abc import Callable
from functools import cache

from msgspec.structs import replace

from streamheal.formats import Frozen
from streamheal.heal.edits import Edit, combine
from streamheal.heal.healer import Healed, Healer
from streamheal.heal.loops import JOB_ASPECTS, job_loops
from streamheal.heal.origins import Origins, Spellings, WrittenColumnEdge, all_origins
from streamheal.heal.outgoing import Outgoing
from streamheal.heal.rewriter import HealScope, HeldPairs, Rewriter
from streamheal.heal.written import WritersByEdge, as_written, key_of
from streamheal.lineage.edges import operations_of
from streamheal.lineage.operations import Ends, Operation, read_operations
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import Slot, references
from streamheal.resolve.results import REMOVED, Rewrite


class HealedPatch(Frozen, frozen=True):
    """A patch after healing, and what it does to the origins of its aspect."""

    healed: Healed
    """Its `aspect` is the payload."""
    edit: Edit
    redirected: list[Rewrite]
    """The healed edges that its removes now take away."""


def heal_patch(
    healer: Healer,
    proposal: Proposal,
    origins: Origins,
    scope: HealScope,
    holds: HeldPairs = (),
    writers: Callable[[], WritersByEdge] = dict,
) -> HealedPatch:
    """Heals the adds that are in `scope`. Removes follow `origins`, which this brings up to date.

    An add takes the place of what its spelling was stored as before, unless `writers` says that another
    pipeline, to which other rules may apply, states that edge too.

    A list that the patch also changes in a way that is not understood, such as by `move`, is left as it came.

    Raises UnreadableError, before it changes `origins`, if the patch has the wrong shape.
    """
    name, payload = proposal.aspect_name, proposal.aspect
    operations, as_they_came = read_operations(name, payload)
    # GMS has taken `move` since before it took matchType, and only in a bare array.
    moves = healer.stamp and isinstance(payload, list)

    written = as_written(proposal)
    terms = replace(healer.terms(written, holds, scope), stamps=healer.stamp and scope == "all")

    def heals(operation: Operation) -> bool:
        is_in_scope = scope != "none" and operation.field not in as_they_came
        return is_in_scope and (moves if operation.below else operation.adds)

    def walk(rewriter: Rewriter) -> list[Healed | None]:
        return [
            _heal_one(healer, name, each, rewriter if heals(each) else None) if each else None
            for each in operations
        ]

    found = healer.with_answers(lambda: healer.rewrite(written, terms, walk))
    if found.rewrites and name in JOB_ASPECTS:
        added = [each.as_aspect() for each in operations if each]
        named = {each.slot(*each.own) for each in operations if each and each.parts and not each.below}

        def stored(slot: Slot) -> Spellings:
            spellings = origins.written_as(slot).items()
            return {urn: rewrite for urn, rewrite in spellings if (slot[0], slot[1], urn) not in named}

        if loops := job_loops(name, added, found.rewrites, stored):
            found = healer.rewrite(written, replace(terms, loops=loops), walk)
    known = cache(writers) if healer.resolver.overrides.has_limits else None
    patch = _Patch(proposal, origins, known, heals=scope == "all")
    for given, operation, healed in zip(operations_of(payload), operations, found.aspect, strict=True):
        if operation is None:
            patch.outgoing.append(given)
        elif operation.field in as_they_came:
            patch.pass_on(operation, healed)
        else:
            patch.take(operation, healed)
    patch.move_edited_edges()
    if patch.changed:
        sent = patch.outgoing.operations()
        payload = {**payload, "patch": sent} if isinstance(payload, dict) else sent
    whole = Healed(payload, patch.changed, found.resolutions, patch.rewrites, found.watched)
    return HealedPatch(whole, combine(patch.edits), patch.redirected)


def _heal_one(healer: Healer, name: str, operation: Operation, rewriter: Rewriter | None) -> Healed:
    aspect = operation.as_aspect()
    references(name, aspect)  # checks its shape
    if rewriter is None:
        return Healed(aspect, False, [], [])
    resolved, rewritten = len(rewriter.resolutions), len(rewriter.rewrites)
    healed = rewriter.aspect(aspect, healer.locations[name])
    return Healed(
        healed, healed is not aspect, rewriter.resolutions[resolved:], rewriter.rewrites[rewritten:]
    )


class _Patch:
    """Takes a patch's operations in turn, and updates the origins to what they will have done."""

    def __init__(
        self,
        proposal: Proposal,
        origins: Origins,
        writers: Callable[[], WritersByEdge] | None,
        *,
        heals: bool,
    ) -> None:
        self.outgoing = Outgoing()
        self.changed = False
        self.edits: list[Edit] = []
        self.rewrites: list[Rewrite] = []
        self.redirected: list[Rewrite] = []
        self._name, self._pipeline = proposal.aspect_name, proposal.pipeline
        self._origins = origins
        self._writers = writers
        self._heals = heals
        self._to_move: dict[str, tuple[Operation, Healed]] = {}

    def take(self, operation: Operation, healed: Healed) -> None:
        if not operation.parts:
            self._replace_list(operation, healed)
        elif operation.below:
            self._edit(operation, healed)
        else:
            self._to_move.pop(operation.path(*operation.own), None)
            if operation.adds:
                self._add(operation, healed)
            else:
                self._remove(operation)

    def pass_on(self, operation: Operation, unhealed: Healed) -> None:
        """Sends the operation as it came. Repair takes away a healed edge that such a remove misses."""
        self.outgoing.append(operation.given)
        if not operation.parts:
            self._note(Edit(cleared=[operation.field]))
        elif not (operation.adds or operation.below):
            self._release(operation)
        self._note_added(operation, unhealed)

    def move_edited_edges(self) -> None:
        """An edge that is stored unhealed was edited where it is, since only GMS knows the rest of it."""
        for operation, healed in self._to_move.values():
            if len(self._origins.written_as(operation.slot(*operation.own))) == 1:
                self._clear_spelling(operation, but=[operation.own, operation.ends(healed.aspect)])
                self.outgoing.append(*operation.move(healed.aspect))
                self._note_added(operation, healed)

    def _replace_list(self, operation: Operation, healed: Healed) -> None:
        self._to_move = {
            path: each for path, each in self._to_move.items() if each[0].field != operation.field
        }
        self._note(Edit(cleared=[operation.field]))
        self.outgoing.append(operation.from_aspect(healed.aspect) if healed.changed else operation.given)
        self._note_added(operation, healed)

    def _add(self, operation: Operation, healed: Healed) -> None:
        ends = operation.ends(healed.aspect)
        if (self._heals or healed.rewrites) and not self._is_shared(operation, ends):
            self._clear_spelling(operation, but=[ends])
        elif operation.given["op"] == "replace" and self._origins_of(operation).keys() - {ends}:
            self.changed = True  # its key may be gone, so it has to become an add
        sent = operation.from_aspect(healed.aspect) if healed.changed else operation.given
        self.outgoing.add(operation.path(*ends), sent, operation.own)
        self._note_added(operation, healed)

    def _is_shared(self, operation: Operation, ends: Ends) -> bool:
        """Whether its spelling is stored with other ends than these, and another pipeline states it."""
        if self._writers is None or not self._origins_of(operation).keys() - {ends}:
            return False
        writers = self._writers().get(key_of(operation.edge(*operation.own)), ())
        return any(each.pipeline != self._pipeline for each in writers)

    def _edit(self, operation: Operation, healed: Healed) -> None:
        """A part of an edge is written where the edge is stored."""
        if not (known := self._origins_of(operation)):
            self._note_added(operation, Healed(operation.as_aspect(), False, [], []))
        ends = next(reversed(known), operation.own)
        merged = len(self._origins.written_as(operation.slot(*ends))) > 1
        self.changed |= ends != operation.own or (merged and operation.given["op"] == "replace")
        if merged and operation.below[1:] and operation.below[0] != "properties":
            self.changed = True  # half a stamp is invalid, and the other half may have been merged away
        else:
            self.outgoing.edit(operation.path(*ends), operation.at(*ends), operation.own)
        if ends == operation.own and healed.rewrites:
            self._to_move[operation.path(*ends)] = operation, healed

    def _remove(self, operation: Operation) -> None:
        own = operation.own
        known = self._origins_of(operation)
        # A producer that read the graph removes an edge by its healed name, and means it.
        edges = self._release(operation) if known else [own]
        self.changed |= edges != [own]
        for ends in edges:
            self.outgoing.remove(operation.path(*ends), operation.at(*ends))
            if ends != own:
                self.redirected.append(Rewrite(*operation.slot(*ends), "", REMOVED))
        if not known:
            slot = operation.slot(*own)
            spellings = [(slot[0], slot[1], urn) for urn in self._origins.written_as(slot)]
            self._note(Edit(removed=spellings))
            self._forget(operation)

    def _clear_spelling(self, operation: Operation, but: list[Ends]) -> None:
        """Removes what an earlier add of this spelling stored, healed or not."""
        for ends in self._release(operation):
            if ends not in but:
                self.outgoing.remove(operation.path(*ends), operation.removal(*ends))
                self.changed = True

    def _release(self, operation: Operation) -> list[Ends]:
        """Forgets the operation's spelling. Gives the ends of its edges that no other spelling stands for."""
        edges = {operation.own: None, **self._origins_of(operation)}
        self._forget(operation)
        released = [ends for ends in edges if not self._origins.written_as(operation.slot(*ends))]
        if others := [operation.slot(*ends) for ends in released if ends != operation.own]:
            self.edits.append(Edit(redirected=others))
        return released

    def _forget(self, operation: Operation) -> None:
        """Takes the operation's edge, as its producer spelled it, out of the origins."""
        if operation.location is None:
            self._note(Edit(removed_columns=self._column_edges(operation)))
        else:
            self._note(Edit(removed=[operation.slot(*operation.own)]))

    def _column_edges(self, operation: Operation) -> list[WrittenColumnEdge]:
        """The operation's column edge, in each scope that it may be stored in."""
        urn, downstream = operation.own
        stored = dict.fromkeys([downstream, *self._origins.downstreams(downstream)])
        return [(operation.slot(urn, each)[1], urn, downstream) for each in stored]

    def _origins_of(self, operation: Operation) -> dict[Ends, Rewrite | None]:
        """The stored edges that stand for the operation's spelling, by their ends."""
        downstreams = [operation.downstream, *self._origins.downstreams(operation.downstream)]
        if operation.location is None:
            places = [
                slot for edge in self._column_edges(operation) for slot in self._origins.places_of(edge)
            ]
            downstreams = [each for each in downstreams if operation.slot(operation.urn, each) in places]
        return {
            (stored, downstream): rewrite
            for downstream in downstreams
            for stored, rewrite in self._origins.stored_as(operation.slot(operation.urn, downstream)).items()
        }

    def _note_added(self, operation: Operation, healed: Healed) -> None:
        self.changed |= healed.changed
        self.rewrites += healed.rewrites
        self._note(Edit(added=all_origins(self._name, operation.as_aspect(), healed)))

    def _note(self, edit: Edit) -> None:
        edit.apply(self._origins)
        self.edits.append(edit)
