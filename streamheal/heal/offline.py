"""Heals proposals that are all at hand, as those of a file are, with no ledger."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from msgspec.structs import replace

from streamheal.catalog.events import facts
from streamheal.errors import UnreadableError
from streamheal.heal.carrying import (
    EMPTY,
    OWN_RUN,
    can_be_carried,
    marked_edges,
    merge_targets,
    owns_edges,
)
from streamheal.heal.desired import desired
from streamheal.heal.edits import Edit, writers_after
from streamheal.heal.flow import History, Outcome, examine, taught_by
from streamheal.heal.healer import Healer, left_by
from streamheal.heal.origins import Origins, Provenance
from streamheal.heal.restoring import restore
from streamheal.heal.retiring import STATUS, Usage, UsageIndex
from streamheal.heal.written import Authors, WritersByEdge, Written, WrittenBy, joined, keys_of, written_by
from streamheal.lineage.edges import Edges, apply_write, edges_of, with_edges
from streamheal.lineage.locations import FINE_GRAINED, list_in
from streamheal.lineage.patches import patch_between
from streamheal.lineage.pointers import addition
from streamheal.lineage.proposal import Proposal
from streamheal.names.urns import DATASET_PREFIX

_OWN_METADATA = {"runId": OWN_RUN}


class StoredMetadata:
    """What a catalog holds of some datasets beyond the table's facts. This one holds nothing."""

    def lineage(self, datasets: Collection[str]) -> Iterable[Proposal]:
        """The writes that made their lineage, their siblings and their status."""
        return ()

    def usage(self, stubs: Collection[str]) -> Mapping[str, Usage]:
        return {}


@dataclass
class _Replay:
    """One aspect of a dataset after some writes, as GMS would store it."""

    last: Proposal | None = None
    edges: Edges = field(default_factory=dict)
    authors: Authors = field(default_factory=Authors)
    is_primary: bool = False

    def take(self, write: Proposal) -> None:
        with suppress(UnreadableError):  # DataHub refuses it too
            writer, before = written_by(write.system_metadata), keys_of(self.edges if write.is_patch else ())
            stated, self.edges = keys_of(apply_write({}, write)), apply_write(self.edges, write)
            writers = {
                key: joined(self.authors.of_edge(key), [writer] if key in stated else [])
                for key in before & keys_of(self.edges)
            }
            self.last, self.authors = write, self.authors.after(writer, writers)
            self.is_primary = write.aspect.get("primary") is True if _is_whole(write) else self.is_primary

    def written(self, entity: str, name: str) -> Written:
        if self.last is None or _is_whole(self.last):
            return Written(entity, name, self.last and self.last.aspect, self.authors)
        empty = {**EMPTY[name], "primary": True} if self.is_primary else EMPTY[name]
        return Written(entity, name, with_edges(empty, self.edges), self.authors)


class OfflineHealer(History):
    """Heals in two passes, so that a dataset is known wherever among the proposals it stands.

    Give all of them to `foresee`, then to `heal` in their order, and write `additions` after them. A remove
    follows only what this has healed.
    """

    def __init__(self, healer: Healer, stored: StoredMetadata | None = None) -> None:
        self._healer = healer
        self._stored = stored or StoredMetadata()
        self._now = int(time.time() * 1000)
        self._last_seen = ""
        # An aspect gets its index at its first patch, since most never get one and it is five times as large.
        self._origins: dict[tuple[str, str], Provenance | Origins] = {}
        self._edits: dict[tuple[str, str], list[tuple[Edit, Authors]]] = defaultdict(list)
        self._writers = set[
            tuple[str, str | None]
        ]()  # each dataset with lineage, and a pipeline that wrote it
        self._as_written: list[Proposal] = []  # the writes on merged stubs
        self._as_healed: list[Proposal] = []  # the writes on their real datasets
        self._retires = healer.settings.stubs == "retire" and stored is not None
        self._healed_entities: set[str] = set()
        self.curated: dict[str, str] = {}
        """After `additions`: the real dataset of each stub that stays because people have worked on it."""
        self._left = healer.left_stubs = set() if healer.left_stubs is None else healer.left_stubs

    def foresee(self, proposal: Proposal) -> None:
        """Adds to the healer's table what the proposal says of its dataset."""
        entity, facets, merges = proposal.entity, taught_by(proposal), self._healer.merges_stubs
        is_new = entity != self._last_seen and entity.startswith(DATASET_PREFIX)
        if is_new and merges and proposal.change_type != "DELETE":
            self._last_seen, facets = entity, {"exists": True, **facets}  # any write makes a stub
        if facets:
            self._healer.table.apply(facts(entity, facets, "changelog", self._now))
        if merges and can_be_carried(entity, proposal.aspect_name):
            self._writers.add((entity, proposal.pipeline))

    def heal(self, proposal: Proposal) -> Outcome:
        """Raises UnreadableError if lineage has the wrong shape."""
        outcome, as_healed = Outcome("passed"), proposal
        try:
            if proposal.aspect_name in self._healer.locations:
                outcome = self._examine(proposal)
                as_healed = replace(proposal, aspect=outcome.healed.aspect) if outcome.healed else proposal
        finally:
            if self._retires:
                self._usage.add(as_healed)
                self._healed_entities.update([proposal.entity] if outcome.edit else [])
        if self._healer.merges_stubs:
            self._left.update(left_by(outcome.healed.resolutions) if outcome.healed else ())
            if can_be_carried(proposal.entity, proposal.aspect_name) or proposal.aspect_name == STATUS:
                stubs, targets = self._merged
                self._as_written += [proposal] if proposal.entity in stubs else []
                self._as_healed += [as_healed] if proposal.entity in targets else []
        return outcome

    def origins(self, proposal: Proposal) -> Origins | None:
        known = self._origins.get(about := (proposal.entity, proposal.aspect_name))
        if isinstance(known, Provenance):
            known = self._origins[about] = Origins(known)
        return known

    def writers(self, proposal: Proposal) -> WritersByEdge:
        return writers_after({}, self._edits[proposal.entity, proposal.aspect_name])

    def additions(self) -> Iterator[Proposal]:
        """The writes that carry the lineage of stubs, and under `retire` those that soft-delete them."""
        carrying = self._carrying() if self._healer.merges_stubs else iter(())
        return chain(carrying, self._retiring() if self._retires else ())

    def _examine(self, proposal: Proposal) -> Outcome:
        outcome = examine(proposal, self._healer, self, learns=False)  # `foresee` has taught the table
        about = proposal.entity, proposal.aspect_name
        if outcome.edit and (outcome.edit.whole or about not in self._origins):
            self._origins.pop(about, None)
            if outcome.edit.added:
                self._origins[about] = outcome.edit.added
        if outcome.edit and self._healer.resolver.overrides.has_limits:
            self._edits[about].append((outcome.edit, Authors(WrittenBy(proposal.pipeline))))
        return outcome

    @cached_property
    def _stubs(self) -> set[str]:
        """The datasets of the catalog that may turn out to be merged."""
        return self._healer.mergeable()

    @cached_property
    def _stored_on_stubs(self) -> list[Proposal]:
        return list(self._stored.lineage(self._stubs)) if self._stubs else []

    @cached_property
    def _merged(self) -> tuple[set[str], set[str]]:
        """The datasets with lineage that are merged for some writer, and those they are merged into."""
        writers = self._writers.union((each.entity, each.pipeline) for each in self._stored_on_stubs)
        merges = [(urn, self._healer.merged_into(urn, pipeline).merged_into) for urn, pipeline in writers]
        return {urn for urn, real in merges if real}, {real for _, real in merges if real}

    @cached_property
    def _usage(self) -> UsageIndex:
        return UsageIndex(self._stubs)

    def _carrying(self) -> Iterator[Proposal]:
        """A write for each dataset whose stub was written or left, or whose own lineage was written."""
        late = self._left - self._stubs  # a table that asks GMS name by name did not list these
        waiting = self._stubs_by_target(
            [*self._stored_on_stubs, *(self._stored.lineage(late) if late else ())]
        )
        targets = {entity for entity, _ in waiting}
        replays = _replayed(chain(self._stored.lineage(targets) if targets else (), self._as_healed))
        written = {entity for entity, _ in self._writers}
        while due := [
            about
            for about, stubs in waiting.items()
            if about[0] in written
            or any(each.entity in written or each.entity in self._left for each in stubs)
        ]:  # a carried edge may leave another stub
            for about in sorted(due):
                yield from self._carry(replays[about], *about, waiting.pop(about))

    def _stubs_by_target(self, stored: Iterable[Proposal]) -> dict[tuple[str, str], list[Written]]:
        """A stub that owns no edge is listed with none, so that those carried from it earlier are removed."""
        writes, healer = [*stored, *self._as_written], self._healer
        status = {each.entity: each for each in writes if each.aspect_name == STATUS and _is_whole(each)}
        by_target: dict[tuple[str, str], list[Written]] = defaultdict(list)
        for (urn, name), replay in _replayed(writes).items():
            stub, last = replay.written(urn, name), status.get(urn)
            is_retired = last is not None and last.run == OWN_RUN
            is_removed = last is not None and last.aspect.get("removed") is True
            if not owns_edges(urn, healer, is_retired=is_retired, is_removed=is_removed):
                stub = replace(stub, aspect=EMPTY[name])
            for real in merge_targets(stub, healer) if stub.aspect is not None else ():
                by_target[real, name].append(stub)
        return by_target

    def _carry(self, replay: _Replay, entity: str, name: str, stubs: list[Written]) -> Iterator[Proposal]:
        """Its own references have been healed by now, as far as these proposals wrote them."""
        stored, healer = replay.written(entity, name), self._healer
        earlier = list(marked_edges(name, stored.aspect or {}, {each.entity for each in stubs}))
        own = replace(stored, aspect=restore(name, stored.aspect, Provenance(carried=earlier)))
        holds = self.undone(Proposal(entity, name, None))
        healed = healer.with_answers(lambda: desired(own, healer, holds, stubs, scope="none")).healed
        self._left.update(left_by(each for each in healed.watched if each.dataset != entity))
        operations = list(patch_between(replay.edges, edges_of(name, healed.aspect or {})))
        if not operations:
            return
        if replay.last and _cannot_be_patched(replay.last) and replay.last in self._as_healed:
            yield replace(replay.last, aspect=healed.aspect)
            return
        if stored.aspect is None and healed.aspect.get("primary"):
            operations.append(addition(True, "primary"))
        yield Proposal(entity, name, operations, "PATCH", _OWN_METADATA)

    def _retiring(self) -> Iterator[Proposal]:
        """Only of stubs that these proposals wrote or left, since only their lineage has been carried."""
        healer, merged = self._healer, {}
        pipelines: dict[str, set[str | None]] = defaultdict(set)
        for entity, pipeline in self._writers.union(
            (each.entity, each.pipeline) for each in self._stored_on_stubs
        ):
            pipelines[entity].add(pipeline)
        for stub in sorted(self._stubs & self._left.union(entity for entity, _ in self._writers)):
            dataset = healer.table.confirmed(stub)[0]
            real, *others = {
                healer.merged_into(stub, each).merged_into for each in pipelines.get(stub, [None])
            }
            if real and not others and dataset.live and not dataset.is_detailed:
                merged[stub] = real
        stored = self._stored.usage(merged) if merged else {}
        for stub, real in merged.items():
            here, there = self._usage.usage[stub], stored.get(stub, Usage())
            if here.curated or there.curated:
                self.curated[stub] = real
            elif (here.referrers | (there.referrers - self._healed_entities)) <= merged.keys():
                yield Proposal(stub, STATUS, {"removed": True}, "UPSERT", _OWN_METADATA)


def _replayed(writes: Iterable[Proposal]) -> defaultdict[tuple[str, str], _Replay]:
    replays = defaultdict[tuple[str, str], _Replay](_Replay)
    for each in writes:
        if each.aspect_name != STATUS:
            replays[each.entity, each.aspect_name].take(each)
    return replays


def _is_whole(write: Proposal) -> bool:
    return not write.is_patch and write.change_type != "DELETE" and isinstance(write.aspect, dict)


def _cannot_be_patched(write: Proposal) -> bool:
    """GMS refuses any patch of an aspect that has a column entry without exactly one downstream."""
    entries = list_in(write.aspect, FINE_GRAINED) if _is_whole(write) else []
    return any(len(list_in(entry, "downstreams")) != 1 for entry in entries)
