"""Heals proposals that are all at hand, as those of a file are, with no ledger."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain

from msgspec.structs import replace

from streamheal.catalog.events import facts
from streamheal.errors import UnreadableError
from streamheal.heal.carrying import (
    RUN,
    StubLineage,
    can_be_carried,
    carried_edges,
    carrying_patch,
    own_edges,
    real_dataset,
    stub_lineage,
)
from streamheal.heal.flow import History, Outcome, examine, taught_by
from streamheal.heal.healer import Healer
from streamheal.heal.origins import Origins
from streamheal.heal.retiring import Usage, UsageIndex
from streamheal.lineage.edges_by_slot import Edges, edges_after
from streamheal.lineage.proposal import Proposal
from streamheal.names.urns import DATASET_PREFIX
from streamheal.resolve.results import Rewrite


class StoredMetadata:
    """What a catalog holds of some datasets beyond the table's facts. This one holds nothing."""

    def lineage(self, datasets: Collection[str]) -> Iterable[Proposal]:
        """The writes that made their lineage and their siblings."""
        return ()

    def usage(self, stubs: Collection[str]) -> Mapping[str, Usage]:
        return {}


class OfflineHealer(History):
    """Heals in two passes, so that a dataset is known wherever among the proposals it stands.

    Give all of them to `foresee`, then to `heal` in their order, and write `additions` after them. A remove
    follows only what this has healed.
    """

    def __init__(self, healer: Healer, stored: StoredMetadata | None = None) -> None:
        self._healer = healer
        self._stored = stored or StoredMetadata()
        self._now = int(time.time() * 1000)
        self._merges = healer.settings.merges_stubs
        self._renamed = healer.settings.renames
        self._last_seen = ""
        self._limited: dict[tuple[str, object], tuple[str | None, str]] = {}
        self._of_stubs: list[Proposal] = []
        # A list until the aspect's first patch, since most never get one and an index is five times as large.
        self._origins: dict[tuple[str, str], list[Rewrite] | Origins] = {}
        self._written: set[str] = set()
        self._retires = healer.settings.stubs == "retire" and stored is not None
        self._healed_entities: set[str] = set()
        self.curated: dict[str, str] = {}
        """After `additions`: the real dataset of each stub that stays because people have worked on it."""
        self._left = healer.left_stubs = set() if healer.left_stubs is None else healer.left_stubs

    def foresee(self, proposal: Proposal) -> None:
        """Adds to the healer's table what the proposal says of its dataset."""
        entity, facets = proposal.entity, taught_by(proposal)
        is_new = entity != self._last_seen and entity.startswith(DATASET_PREFIX)
        if is_new and self._healer.settings.stubs != "keep" and proposal.change_type != "DELETE":
            self._last_seen, facets = entity, {"exists": True, **facets}  # any write makes a stub
        if facets:
            self._healer.table.apply(facts(entity, facets, "changelog", self._now))
        if self._merges and self._healer.resolver.overrides.has_limits:
            self._note_limited(proposal)

    def heal(self, proposal: Proposal) -> Outcome:
        """Raises UnreadableError if lineage has the wrong shape."""
        outcome = Outcome("passed")
        try:
            if proposal.aspect_name in self._healer.locations:
                outcome = self._examine(proposal)
        finally:
            if self._retires:
                self._usage.add(
                    replace(proposal, aspect=outcome.healed.aspect) if outcome.healed else proposal
                )
                self._healed_entities.update([proposal.entity] if outcome.edit else [])
        return outcome

    def _examine(self, proposal: Proposal) -> Outcome:
        while self._limited:  # first, so that every writer follows a stub that one writer's rule merges
            (urn, _), (pipeline, entity) = self._limited.popitem()
            self._healer.resolve(urn, pipeline=pipeline, entity=entity)
        outcome = examine(proposal, self._healer, self, learns=False)  # `foresee` has taught the table
        about = proposal.entity, proposal.aspect_name
        if outcome.edit and (outcome.edit.whole or about not in self._origins):
            self._origins.pop(about, None)
            if outcome.edit.added:
                self._origins[about] = outcome.edit.added
        if self._merges and can_be_carried(proposal):
            self._written.add(proposal.entity)
            if proposal.entity in self._renamed or not self._healer.resolver.described(proposal.entity):
                self._of_stubs.append(proposal)
        return outcome

    def origins(self, proposal: Proposal) -> Origins | None:
        known = self._origins.get(about := (proposal.entity, proposal.aspect_name))
        if isinstance(known, list):
            known = self._origins[about] = Origins(known)
        return known

    def additions(self) -> Iterator[Proposal]:
        """The writes that carry the lineage of stubs, and under `retire` those that soft-delete them."""
        return chain(self._carrying(), self._retiring() if self._retires else ())

    @cached_property
    def _stubs(self) -> set[str]:
        return {each.urn for each in self._healer.table.datasets() if not each.described}

    @cached_property
    def _usage(self) -> UsageIndex:
        return UsageIndex(self._stubs)

    def _retiring(self) -> Iterator[Proposal]:
        """Only of stubs that these proposals wrote or left, since only their lineage has been carried."""
        healer, merged = self._healer, {}
        for stub in sorted(self._stubs & (self._left | self._written)):
            if healer.table.confirmed(stub)[0].live and (
                real := real_dataset(healer.merged_into(stub, None), healer)
            ):
                merged[stub] = real
        stored = self._stored.usage(merged) if merged else {}
        for stub, real in merged.items():
            here, there = self._usage.usage[stub], stored.get(stub, Usage())
            if here.curated or there.curated:
                self.curated[stub] = real
            elif (here.referrers | (there.referrers - self._healed_entities)) <= merged.keys():
                yield Proposal(stub, "status", {"removed": True}, "UPSERT", RUN)

    def _carrying(self) -> Iterator[Proposal]:
        """A patch for each dataset whose stub was written or left, or whose own lineage was written."""
        left = set(self._left)
        waiting = self._stubs_by_target() if self._merges else {}
        self._left &= left  # asking where a stub leads moves no reference
        while due := [
            about
            for about, stubs in waiting.items()
            if about[0] in self._written
            or any(each.stub in self._written or each.stub in self._left for each in stubs)
        ]:  # a carried edge may leave another stub
            for entity, name in sorted(due):
                write = Proposal(entity, name, None)
                carried = carried_edges(waiting.pop((entity, name)), self._healer, self.undone(write))
                known = self.origins(write)
                if known is None and entity in self._written:
                    known = Origins()
                patch = carrying_patch(entity, name, own_edges(entity, known, carried, self._healer), carried)
                if patch and patch.proposal.aspect:
                    yield patch.proposal

    def _stubs_by_target(self) -> dict[tuple[str, str], list[StubLineage]]:
        stubs = self._stubs.union(self._left, self._renamed)
        written: dict[tuple[str, str], tuple[Proposal, Edges]] = {}
        for each in (*(self._stored.lineage(stubs) if stubs else ()), *self._of_stubs):
            about = each.entity, each.aspect_name
            with suppress(UnreadableError):  # DataHub refuses it too
                written[about] = each, edges_after(written[about][1] if about in written else {}, each)
        by_target: dict[tuple[str, str], list[StubLineage]] = {}
        for (stub, name), (last, edges) in written.items():
            if real := real_dataset(self._healer.merged_into(stub, last.pipeline), self._healer):
                by_target.setdefault((real, name), []).append(stub_lineage(last, real, edges))
        return by_target

    def _note_limited(self, proposal: Proposal) -> None:
        healer, writer = self._healer, (proposal.pipeline, proposal.entity)
        if proposal.aspect_name not in healer.locations or healer.skips(proposal.pipeline, proposal.run):
            return
        if context := healer.resolver.overrides.context(*writer):
            with suppress(UnreadableError):  # it is counted when its turn comes
                for urn in (proposal.entity, *(slot[2] for slot in edges_after({}, proposal))):
                    if urn.startswith(DATASET_PREFIX):
                        self._limited[urn, context] = writer
