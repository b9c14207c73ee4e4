"""Carries what a patch changes of a long stub, at a cost that does not depend on the stub's other edges."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from streamheal.heal.carrying import (
    Addition,
    CarriedEdges,
    StubLineage,
    carried_edges,
    carrying_patch,
    stub_lineage,
)
from streamheal.heal.edits import Edit
from streamheal.heal.healer import Healer
from streamheal.heal.origins import Origins, source, stub_of, target
from streamheal.heal.rewriter import Undone
from streamheal.lineage.edges_by_slot import Edges, edges_after
from streamheal.lineage.operations import operations_of, read_operation
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import Slot
from streamheal.resolve.results import Rewrite


def named_edges(proposal: Proposal) -> set[Slot] | None:
    """The edges that a patch may add or remove. None for a write that replaces a whole list."""
    if not proposal.is_patch:
        return None
    operations = [read_operation(proposal.aspect_name, each) for each in operations_of(proposal.aspect)]
    if any(each and not each.parts for each in operations):
        return None
    return {*edges_after({}, proposal), *(each.slot(*each.own) for each in operations if each)}


@dataclass
class CarriedChanges:
    """What patches of its stubs have changed for one aspect of a real dataset."""

    gained: dict[tuple[Slot, str], Rewrite] = field(default_factory=dict)
    lost: dict[tuple[Slot, str], Rewrite] = field(default_factory=dict)
    entries: Edges = field(default_factory=dict)
    """Of the edges that were gained."""

    def gain(self, origin: Rewrite, entry: object) -> None:
        if not self.lost.pop(_identity(origin), None):
            self.gained[_identity(origin)], self.entries[target(origin)] = origin, entry

    def lose(self, origin: Rewrite) -> None:
        if not self.gained.pop(_identity(origin), None):
            self.lost[_identity(origin)] = origin

    def as_carried(self) -> CarriedEdges:
        """The gained edges alone."""
        gained = list(self.gained.values())
        return CarriedEdges({target(each): self.entries[target(each)] for each in gained}, gained)

    def fit(self, origins: Origins) -> bool:
        """False if a lost edge is not where it was carried to, as when the catalog has changed since."""
        return all(
            any(each.before == lost.before for each in origins.sources(target(lost)))
            for lost in self.lost.values()
        )

    def patch(self, entity: str, name: str, origins: Origins) -> Addition | None:
        """As `carrying_patch`, which is shown only the origins that the changes bear on."""
        near = Origins()
        for changed in (*self.gained.values(), *self.lost.values()):
            loop = "upstreams", "", stub_of(changed)
            # Any edge of the stub that stays tells whether the dataset had named the stub itself.
            stays = (each for each in origins.targets(source(changed)) if _identity(each) not in self.lost)
            for each in (
                *origins.sources(target(changed)),
                *origins.sources(loop),
                next(stays, None),
            ):
                if each:
                    near.add(each)
        standing = [each for each in near if stub_of(each)]
        kept = {_identity(each): each for each in standing if _identity(each) not in self.lost}
        edges = {**dict.fromkeys(map(target, kept.values())), **self.as_carried().edges}
        addition = carrying_patch(entity, name, near, CarriedEdges(edges, [*(self.gained | kept).values()]))
        if addition is None:
            return None
        of_stubs = set(map(source, standing))
        removed = [slot for slot in addition.edit.removed if slot not in of_stubs]
        edit = Edit(removed=removed, dropped=list(self.lost.values()), added=addition.edit.added)
        return replace(addition, edit=edit)


class LongStub:
    """One aspect of a stub, with what each of its edges has been carried over as."""

    def __init__(self, lineage: StubLineage, edges: Edges) -> None:
        self.target, self.pipeline = lineage.target, lineage.pipeline
        self.edges = edges
        self._carried_as: dict[Slot, Rewrite] | None = None  # until the next patch, which may never come
        self._spellings = Counter[Slot]()

    def take(
        self, patch: Proposal, named: Iterable[Slot], changes: CarriedChanges, healer: Healer, undone: Undone
    ) -> tuple[Edges, list[Slot]]:
        """Gives the stub's edges that the patch writes, and those that it removes. Adds to `changes`."""
        if self._carried_as is None:
            self._carried_as = {}
            self._carry(self._carried_as, patch, self.edges, CarriedChanges(), healer, undone)
        before = {slot: self.edges[slot] for slot in sorted(named) if slot in self.edges}
        written = edges_after(dict(before), patch)
        for slot in before:
            del self.edges[slot]
            if origin := self._carried_as.pop(slot, None):
                self._spellings[target(origin)] -= 1
                if not self._spellings[target(origin)]:
                    changes.lose(origin)
        self.edges.update(written)
        self._carry(self._carried_as, patch, written, changes, healer, undone)
        return written, [slot for slot in before if slot not in written]

    def _carry(
        self,
        carried_as: dict[Slot, Rewrite],
        patch: Proposal,
        edges: Edges,
        changes: CarriedChanges,
        healer: Healer,
        undone: Undone,
    ) -> None:
        for slot, entry in edges.items():
            carried = carried_edges([stub_lineage(patch, self.target, {slot: entry})], healer, undone)
            for origin in carried.origins:
                carried_as[slot] = origin
                self._spellings[target(origin)] += 1
                if self._spellings[target(origin)] == 1:
                    changes.gain(origin, carried.edges[target(origin)])


def _identity(origin: Rewrite) -> tuple[Slot, str]:
    return source(origin), origin.after
