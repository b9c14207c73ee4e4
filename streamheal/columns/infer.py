"""Proposes column lineage for the table edges that have none."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from streamheal.columns.graph import WIDE_JOB, ColumnGraph
from streamheal.columns.matcher import STRATEGIES
from streamheal.columns.metadata import lineage_aspect
from streamheal.columns.model import ColumnLink
from streamheal.columns.render import limit_notes
from streamheal.gms.client import Entity
from streamheal.lineage.edges import Edge, Edges, column_entry, with_edges
from streamheal.lineage.locations import FINE_GRAINED
from streamheal.lineage.patches import add_edge
from streamheal.lineage.proposal import Proposal

log = logging.getLogger(__name__)

_UNREADABLE = "its lineage could not be read in full"
_NEEDS_GMS = "a patch would lose part of its lineage; infer from GMS, without --catalog"


@dataclass
class InferSummary:
    """The totals that `columns infer` prints when it ends."""

    edges: int = 0
    declared: int = 0
    no_schema: int = 0
    tied: int = 0
    proposals: int = 0
    withheld: int = 0
    links: Counter[str] = field(default_factory=Counter)
    limits: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        strategies = ", ".join(f"{each.name} {n}" for each in STRATEGIES if (n := self.links[each.name]))
        lines = [
            f"table edges: {self.edges}, with column lineage: {self.declared}, "
            f"lacking a schema: {self.no_schema}",
            f"proposals: {self.proposals}, withheld: {self.withheld}, ties refused: {self.tied}, "
            f"links: {self.links.total()}{f' ({strategies})' if strategies else ''}",
        ]
        return "\n".join([*lines, *limit_notes(self.limits)])


def missing_links(graph: ColumnGraph, summary: InferSummary) -> dict[str, list[ColumnLink]]:
    """The links to add, by the dataset or job that holds their edge."""
    by_owner: dict[str, list[ColumnLink]] = defaultdict(list)
    summary.limits |= {WIDE_JOB} if graph.wide_outputs else set()
    for dataset, inbound in sorted(graph.inbound.items()):
        declared = {upstream.dataset for links in inbound.declared.values() for upstream in links}
        bare = inbound.owners.keys() - declared
        names = graph.schema(dataset).names
        matchable = {upstream for upstream in bare if names and graph.schema(upstream).names}
        summary.edges += len(inbound.owners)
        summary.declared += len(inbound.owners) - len(bare)
        summary.no_schema += len(bare) - len(matchable)
        if not matchable:
            continue
        matcher = graph.matcher(dataset)
        for link in (link for name in names if name not in inbound.declared for link in matcher.match(name)):
            if link.upstream.dataset not in matchable:
                continue
            owners = inbound.owners[link.upstream.dataset]
            links = by_owner[dataset if dataset in owners else owners[0]]
            if link.tied:
                summary.tied += 1
            elif len(links) < graph.settings.max_results:
                links.append(link)
            else:
                summary.limits.add("max_results")
        summary.limits |= matcher.limits
    return {owner: links for owner, links in by_owner.items() if links}


def proposals(graph: ColumnGraph, summary: InferSummary) -> Iterator[Proposal]:
    """Each is a patch that only adds, unless a patch would harm what is stored."""
    metadata = graph.metadata
    for owner, links in missing_links(graph, summary).items():
        name, unreadable = lineage_aspect(owner) or "", owner in metadata.unreadable
        survives_patch = metadata.lineage[owner].survives_patch
        if unreadable or not (survives_patch or owner in metadata.versioned):
            log.warning("no proposal for %r: %s", owner, _UNREADABLE if unreadable else _NEEDS_GMS)
            summary.withheld += 1
            continue
        summary.proposals += 1
        summary.links.update(link.strategy for link in links)
        edges = dict(_edge(graph, link) for link in links)
        if survives_patch:
            yield Proposal(owner, name, [add_edge(edge, entry) for edge, entry in edges.items()], "PATCH")
        else:
            yield _conditional_write(edges, metadata.versioned[owner], name)


def _edge(graph: ColumnGraph, link: ColumnLink) -> tuple[Edge, dict[str, float]]:
    """The transform marks the link as inferred, since it is the one free text that a patch can set."""
    transform = f"streamheal:{link.strategy}"
    edge = Edge(FINE_GRAINED, graph.urn(link.upstream), graph.urn(link.downstream), transform)
    return edge, {"confidenceScore": link.score}


def _conditional_write(edges: Edges, entity: Entity, name: str) -> Proposal:
    """The whole aspect, which GMS refuses if it has changed since it was read."""
    added = {edge: column_entry(edge, entry) for edge, entry in edges.items()}
    whole, stored = with_edges(entity.aspects[name], added), entity.system_metadata[name]
    # The run stays the connector's, or rolling that run back would miss the aspect.
    run: dict[str, object] = {key: stored[key] for key in ("runId", "lastObserved") if key in stored}
    headers = {"If-Version-Match": str(stored.get("version") or 1)}
    return Proposal(entity.urn, name, whole, "UPSERT", run, headers=headers)
