"""Carries a stub's lineage over to the real dataset that the stub stands for.

The real dataset's edges are the union of its own and the carried ones. Its origins say which is which.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from streamheal.heal.edits import Edit
from streamheal.heal.healer import Healer
from streamheal.heal.origins import FROM_STUB, Origins, as_written, source, stub_of, target
from streamheal.heal.rewriter import Undone
from streamheal.lineage.edges_by_slot import Edges, edges_of, with_edges
from streamheal.lineage.locations import FINE_GRAINED, MATCH_TYPE, SIBLINGS, scope_of
from streamheal.lineage.operations import COLUMN_UPSTREAMS
from streamheal.lineage.pointers import addition
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import Slot, references
from streamheal.names.rules import CARRIED, STUB, label
from streamheal.names.urns import DATASET_PREFIX
from streamheal.resolve.results import REMOVED, Resolution, Rewrite, Verdict

RUN = {"runId": "streamheal-stubs"}
"""The systemMetadata of a write that only carries."""

_EMPTY: dict[str, dict[str, Any]] = {
    "upstreamLineage": {"upstreams": []},
    SIBLINGS: {SIBLINGS: [], "primary": False},
}
CARRIED_ASPECTS = tuple(_EMPTY)
_SCOPE = re.compile(r"(.*?)/(urn:li:schemaField:\(.*\))/(NONE|urn:li:query:.*)", re.DOTALL)


class StubLineage(Struct, frozen=True):
    """One aspect of a stub as its producer wrote it, and the dataset that it is carried over to."""

    stub: str
    aspect_name: str
    target: str
    aspect: dict[str, Any]
    pipeline: str | None
    run: str | None


class CarriedEdges(Struct):
    """What one aspect of a dataset is given by all of its stubs."""

    edges: Edges = {}  # msgspec copies an empty default
    origins: list[Rewrite] = []
    resolutions: list[Resolution] = []
    """All that the result depends on."""
    is_primary: bool = False
    """For siblings: what the stub's own aspect says."""


class Addition(Struct, frozen=True):
    """A patch of streamheal's own that brings a dataset's carried edges up to date."""

    proposal: Proposal
    edit: Edit
    changes: list[Rewrite]
    """What to audit."""


def can_be_carried(proposal: Proposal) -> bool:
    return proposal.aspect_name in _EMPTY and proposal.entity.startswith(DATASET_PREFIX)


def real_dataset(found: Resolution, healer: Healer) -> str | None:
    """The dataset that takes over the lineage of `found.reference`, if that is a stub to be merged."""
    rules = (found.rule or "").split("+")
    if found.old_name:
        return found.urn
    if found.verdict is not Verdict.NORMALIZED or not ("pin" in rules or healer.settings.stubs != "keep"):
        return None
    real = healer.resolver.described(found.urn)
    return found.urn if real or "pin" in rules else None


def stub_lineage(last: Proposal, real: str, edges: Edges) -> StubLineage:
    """`edges` are the stub's own, once DataHub has taken the write `last`."""
    aspect = with_edges(_EMPTY[last.aspect_name], edges)
    if isinstance(last.aspect, dict) and last.aspect.get("primary") is True:
        aspect["primary"] = True
    return StubLineage(last.entity, last.aspect_name, real, aspect, last.pipeline, last.run)


def carried_edges(stubs: Iterable[StubLineage], healer: Healer, undone: Undone = ()) -> CarriedEdges:
    """Heals the edges of stubs that have one target, as far as the rules still lead them there."""
    carried = CarriedEdges()
    for each in sorted(stubs, key=lambda each: each.stub):
        merged = healer.merged_into(each.stub, each.pipeline)
        carried.resolutions.append(merged)
        if real_dataset(merged, healer) != each.target and not merged.unanswered:
            continue
        carried.is_primary |= each.aspect.get("primary") is True
        rule = label((*(merged.rule or "").split("+"), "" if merged.old_name else STUB, CARRIED))
        for slot, entry in _healed_edges(each, healer, carried.resolutions):
            if (each.stub, slot[2]) not in undone:
                carried.edges.setdefault(slot, entry)
                origin = Rewrite(slot[0], slot[1], FROM_STUB + each.stub, slot[2], rule, source=merged.source)
                carried.origins.append(replace(origin, written_by=(each.pipeline, each.run)))
    return carried


def _healed_edges(stub: StubLineage, healer: Healer, seen: list[Resolution]) -> Iterator[tuple[Slot, Any]]:
    def resolve(urn: str) -> Resolution:
        seen.append(healer.resolve(urn, pipeline=stub.pipeline, entity=stub.stub, waits=False))
        return seen[-1]

    for (field, _, urn), entry in edges_of(stub.aspect_name, stub.aspect).items():
        upstream = resolve(urn)
        if (upstream.dataset or upstream.table) in (stub.target, stub.stub):
            continue
        if field == SIBLINGS:
            yield (field, "", upstream.urn), upstream.urn
            continue
        entry = {member: value for member, value in entry.items() if member != MATCH_TYPE}
        if field != COLUMN_UPSTREAMS:
            properties = {**(entry.get("properties") or {}), "carriedFrom": stub.stub}
            yield (field, "", upstream.urn), {**entry, "dataset": upstream.urn, "properties": properties}
        elif (downstream := resolve(entry["downstreams"][0])).dataset == stub.target:
            entry |= {"upstreams": [upstream.urn], "downstreams": [downstream.urn]}
            yield (field, scope_of(entry), upstream.urn), entry


def with_carried(
    name: str, aspect: Any, own: Iterable[Rewrite], carried: CarriedEdges
) -> tuple[Any, Origins]:
    """A healed aspect, or None, with the carried edges, and the origins of all.

    Where the dataset names its own stub as an upstream, the stub's upstreams take the place of that entry.
    """
    origins = Origins(own)
    if not carried.edges:
        return aspect, origins
    aspect = aspect or {**_EMPTY[name], **({"primary": True} if carried.is_primary else {})}
    present = references(name, aspect)
    origins.complete(slot for slot in carried.edges if slot in present)
    dropped = set()
    for each in carried.origins:
        if (loop := _loop_of(each)) in present:
            dropped.add(loop[2])
            origins.remove(loop)
            each = replace(each, merged=present[loop])
        origins.add(each)
    if dropped:
        aspect = {**aspect, "upstreams": [e for e in aspect["upstreams"] if e.get("dataset") not in dropped]}
    return with_edges(aspect, {slot: e for slot, e in carried.edges.items() if slot not in present}), origins


def carrying_patch(entity: str, name: str, origins: Origins, carried: CarriedEdges) -> Addition | None:
    """The same as a patch, for a dataset of which only the origins are known. None if it needs none."""
    standing = [each for each in origins if stub_of(each)]
    was_dropped = {_loop_of(each): each.merged for each in standing if each.merged}
    dropped = {loop for each in carried.origins if origins.sources(loop := _loop_of(each))}
    had, wanted = ({(source(each), each.after) for each in side} for side in (standing, carried.origins))
    if had == wanted and not dropped:
        return None

    def entry_for(loop: Slot) -> Any:
        return was_dropped.get(loop) or (
            {"dataset": loop[2], "type": "TRANSFORMED"} if loop in dropped else None
        )

    added = [replace(each, merged=entry_for(_loop_of(each))) for each in carried.origins]
    back = was_dropped.keys() - {_loop_of(each) for each in added}
    gone = [each for each in standing if (source(each), each.after) not in wanted]
    unowned = {
        target(each)
        for each in gone
        if target(each) not in carried.edges and all(map(stub_of, origins.sources(target(each))))
    }
    operations = [
        *(_add(slot, entry) for slot, entry in carried.edges.items() if not origins.sources(slot)),
        *(_add(loop, was_dropped[loop]) for loop in sorted(back)),
        *filter(None, map(_remove, sorted(unowned | dropped))),
        *([addition(True, "primary")] if carried.is_primary and not any(origins) else []),
    ]
    edit = Edit(
        removed=sorted({*map(source, standing), *dropped}), added=[*added, *map(as_written, sorted(back))]
    )
    changes = [each for each in added if (source(each), each.after) not in had]
    changes += [Rewrite(each.field, each.scope, each.after, "", REMOVED) for each in gone]
    return Addition(Proposal(entity, name, operations, "PATCH", RUN), edit, changes)


def own_edges(entity: str, origins: Origins | None, carried: CarriedEdges, healer: Healer) -> Origins:
    """`origins`, or where there are none, which of the carried edges the table shows the dataset to have."""
    if origins is not None:
        return origins
    loops = map(_loop_of, carried.origins)
    slots = [slot for slot in (*carried.edges, *loops) if slot[0] != SIBLINGS]
    return Origins(as_written(slot) for slot in slots if healer.resolver.has_upstream(entity, slot[2]))


def _loop_of(origin: Rewrite) -> Slot:
    """Where the dataset would name the stub that this table edge was carried from."""
    return ("upstreams", "", stub_of(origin)) if origin.field == "upstreams" else ("", "", "")


def _add(slot: Slot, entry: Any) -> dict[str, Any]:
    if slot[0] != COLUMN_UPSTREAMS:
        return addition(entry, slot[0], slot[2])
    transform, query = (entry.get(member) or "NONE" for member in ("transformOperation", "query"))
    score = {"confidenceScore": entry.get("confidenceScore", 1.0)}
    return addition(score, FINE_GRAINED, transform, entry["downstreams"][0], query, slot[2])


def _remove(slot: Slot) -> dict[str, Any] | None:
    """None for a column edge whose scope is a digest. It goes with the dataset's next whole write."""
    if slot[0] != COLUMN_UPSTREAMS:
        return {**addition({}, slot[0], slot[2]), "op": "remove"}
    scope = _SCOPE.fullmatch(slot[1])
    return scope and {**addition({}, FINE_GRAINED, *scope.groups(), slot[2]), "op": "remove"}
