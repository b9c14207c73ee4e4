"""Decides which edges a real dataset is given by the stubs that are merged into it.

A carried edge is marked in DataHub: an upstream by the property `carriedFrom`, and a column edge in its
`transformOperation`. So if the real dataset's own writer states the same edge, that is a visible change.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from streamheal.heal.healer import Healer
from streamheal.heal.origins import CarriedEdge, Provenance
from streamheal.heal.rewriter import HeldPairs
from streamheal.heal.written import Authors, Written, WrittenBy, key_of
from streamheal.lineage.edges import Edge, Edges, edges_of, with_edges
from streamheal.lineage.locations import FINE_GRAINED, MATCH_TYPE, NONE, SIBLINGS, property_of, with_property
from streamheal.lineage.references import Slot, without_references
from streamheal.names.display import short
from streamheal.names.rules import CARRIED, STUB, label
from streamheal.names.urns import DATASET_PREFIX
from streamheal.resolve.results import Resolution, Rewrite

OWN_RUN = "streamheal-stubs"
"""The runId of an aspect that holds only carried edges, and of the status that retires a stub."""
CARRIED_FROM = "carriedFrom"
COLUMN_MARK = "[carried from "

EMPTY: dict[str, dict[str, Any]] = {
    "upstreamLineage": {"upstreams": []},
    SIBLINGS: {SIBLINGS: [], "primary": False},
}
CARRIED_ASPECTS = tuple(EMPTY)


class Standing(NamedTuple):
    """An aspect as DataHub has it now, and how that differs from what its producers wrote."""

    aspect: Any
    provenance: Provenance


class GivenEdge(NamedTuple):
    """One edge that a stub gives to its real dataset."""

    edge: Edge
    entry: Any
    owner: CarriedEdge


class WithCarried(Struct):
    """An aspect with the edges of its stubs."""

    aspect: Any
    carried: list[CarriedEdge] = []  # msgspec copies an empty default
    replaced: list[Rewrite] = []
    resolutions: list[Resolution] = []
    """All that the result depends on."""


def can_be_carried(entity: str, aspect_name: str) -> bool:
    return aspect_name in EMPTY and entity.startswith(DATASET_PREFIX)


def stub_resolutions(stub: Written, healer: Healer) -> dict[str | None, Resolution]:
    """By pipeline, what the stub's name means to each writer of its lineage."""
    resolver = healer.resolver
    resolver.refresh()
    return {
        each: resolver.dataset(stub.entity, resolver.overrides.context(each, stub.entity))
        for each in stub.authors.pipelines()
    }


def merge_targets(stub: Written, healer: Healer) -> set[str]:
    """The datasets that the stub is merged into, for any writer of its lineage."""
    return {each.merged_into for each in stub_resolutions(stub, healer).values() if each.merged_into}


def owns_edges(stub: str, healer: Healer, *, is_retired: bool, is_removed: bool = False) -> bool:
    """A stub that its writer or a person has deleted owns no edge. One that streamheal retired still does.

    `is_removed` tells of a soft delete that the catalog may not have.
    """
    is_deleted = healer.resolver.is_stub(stub) if is_removed else healer.resolver.is_deleted_stub(stub)
    return is_retired or not is_deleted


def carry(
    real: Written,
    own: Any,
    stubs: Sequence[Written],
    healer: Healer,
    holds: HeldPairs,
    standing: Standing | None,
) -> WithCarried:
    """Adds to the healed aspect `own`, which may be None, each edge of the stubs that it lacks.

    Where the dataset names its own stub as an upstream, the stub's upstreams take the place of that entry.
    """
    name, result = real.aspect_name, WithCarried(own)
    own_edges = edges_of(name, own or {})
    own_ends = set(map(ends_of, own_edges))
    authors = {each.entity: each.authors for each in (*stubs, real)}
    added: Edges = {}
    chosen: dict[tuple[str, str, str], Edge] = {}
    for stub in sorted(stubs, key=lambda each: each.entity):
        loop = Edge("upstreams", stub.entity)
        given, is_settled = _given(
            stub, real, {} if loop in own_edges else authors, healer, result.resolutions
        )
        if not is_settled and standing:
            given = _standing_edges(name, stub.entity, standing)
        given = [each for each in given if (stub.entity, each.edge.urn) not in holds]
        for edge, entry, owner in given:
            if ends_of(edge) not in own_ends:
                first = chosen.setdefault(ends_of(edge), edge)
                added.setdefault(first, entry)
                result.carried.append(
                    CarriedEdge(first.slot, owner.stub, owner.rule, owner.source, owner.writer)
                )
        upstreams = [each.owner for each in given if each.edge.field == "upstreams"]
        if loop in own_edges and upstreams and (stub.entity, real.entity) not in holds:
            place, rule, source = list(own_edges).index(loop), upstreams[0].rule, upstreams[0].source
            result.replaced.append(
                Rewrite("upstreams", "", stub.entity, real.entity, rule, place, own_edges[loop], source)
            )
    if result.replaced:
        own = without_references(name, own, {("upstreams", "", each.before) for each in result.replaced})
    if added and own is None:
        is_primary = any(stub.aspect.get("primary") is True for stub in stubs)
        own = {**EMPTY[name], "primary": True} if is_primary else EMPTY[name]
    result.aspect = with_edges(own, added) if added else own
    return result


def edges_given(
    stub: Written, real: Written, healer: Healer, others: Iterable[Written] = ()
) -> list[GivenEdge]:
    """All that the stub would give to the real dataset, whether or not that has the edges already.

    `others` are the other stubs and old tables that are merged into it.
    """
    return _given(stub, real, {each.entity: each.authors for each in (*others, real)}, healer, [])[0]


def is_marked(slot: Slot, entry: Any) -> bool:
    """Whether a stored reference is marked as carried."""
    return COLUMN_MARK in slot[1] or property_of(entry, CARRIED_FROM) is not None


def marked_edges(name: str, aspect: Any, stubs: Collection[str]) -> Iterator[CarriedEdge]:
    """The edges of an aspect that are marked as carried from one of `stubs`."""
    by_mark = {_column_mark(stub): stub for stub in stubs}
    for edge, entry in edges_of(name, aspect).items():
        stub = property_of(entry, CARRIED_FROM) or by_mark.get(
            edge.transform[edge.transform.rfind(COLUMN_MARK) :]
        )
        if isinstance(stub, str) and stub in stubs:
            yield CarriedEdge(edge.slot, stub, label((STUB, CARRIED)))


def _given(
    stub: Written, real: Written, authors: Mapping[str, Authors], healer: Healer, seen: list[Resolution]
) -> tuple[list[GivenEdge], bool]:
    """The stub's edges as the real dataset would hold them, and whether the catalog could tell for all.

    `authors` says, by dataset, who has written the aspect there. It tells which recipes have been fixed.
    """
    resolver, merged = healer.resolver, stub_resolutions(stub, healer)
    found, given = list(merged.values()), []
    edges = edges_of(stub.aspect_name, stub.aspect)
    casings = {urn for urn in authors if urn.lower() == stub.entity.lower()}
    for edge, writer in ((each, writer) for each in edges for writer in stub.authors.of_edge(key_of(each))):
        merge = merged[writer.pipeline]
        latest = stub.authors.latest.get(writer.pipeline or "", writer)
        old_names = casings.union(merge.left).intersection(authors)
        old_tables = (urn for urn in old_names if resolver.described(urn) or not resolver.is_stub(urn))
        later_names = {real.entity, *old_tables}.intersection(authors) - {stub.entity}
        if merge.merged_into != real.entity or any(has_moved_on(latest, authors[urn]) for urn in later_names):
            continue
        context = resolver.overrides.context(writer.pipeline, stub.entity)
        ends = [resolver.resolve(urn, context) for urn in (edge.urn, edge.downstream) if urn]
        found += ends
        if moved := _moved(edge, edges[edge], ends, stub.entity, real.entity):
            rule = label((*merge.rules, CARRIED))
            given.append(
                GivenEdge(*moved, CarriedEdge(moved[0].slot, stub.entity, rule, merge.source, writer))
            )
    seen += found
    return given, not any(each.is_unsettled for each in found)


def has_moved_on(writer: WrittenBy, authors: Authors) -> bool:
    """Whether the recipe was fixed: it began to write the real dataset after its last run on the stub."""
    first = authors.first.get(writer.pipeline or "", authors.last)
    is_same_recipe = writer.pipeline is not None and first.pipeline == writer.pipeline
    return is_same_recipe and first.run != writer.run and first.time > writer.time > 0


def _moved(edge: Edge, entry: Any, ends: list[Resolution], stub: str, real: str) -> tuple[Edge, Any] | None:
    """An edge of the stub with its healed ends and its mark. None if it has no place on the real dataset."""
    upstream = ends[0].urn
    if edge.field != FINE_GRAINED:
        if upstream in (real, stub):
            return None
        if edge.field == SIBLINGS:
            return Edge(SIBLINGS, upstream), upstream
        return Edge(edge.field, upstream), with_property(
            _unstamped(entry, dataset=upstream), CARRIED_FROM, stub
        )
    downstream = ends[1].urn
    if ends[1].dataset != real or upstream == downstream:
        return None
    mark = _column_mark(stub)
    transform = mark if edge.transform in ("", NONE) else f"{edge.transform} {mark}"
    entry = _unstamped(entry, upstreams=[upstream], downstreams=[downstream], transformOperation=transform)
    return Edge(FINE_GRAINED, upstream, downstream, transform, edge.query), entry


def _standing_edges(name: str, stub: str, standing: Standing) -> list[GivenEdge]:
    """What DataHub has from this stub now. It stays for as long as the catalog cannot say otherwise."""
    owners = {each.slot: each for each in standing.provenance.carried if each.stub == stub}
    edges: Iterable[tuple[Edge, Any]] = edges_of(name, standing.aspect).items() if owners else ()
    return [GivenEdge(edge, entry, owners[edge.slot]) for edge, entry in edges if edge.slot in owners]


def _unstamped(entry: dict[str, Any], **members: Any) -> dict[str, Any]:
    return {name: value for name, value in entry.items() if name != MATCH_TYPE} | members


def ends_of(edge: Edge) -> tuple[str, str, str]:
    """What two entries share if they join the same tables or columns."""
    return edge.field, edge.urn, edge.downstream


def _column_mark(stub: str) -> str:
    return f"{COLUMN_MARK}{short(stub)}]"
