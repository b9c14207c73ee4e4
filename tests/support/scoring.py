"""Scores healed items against the truth of an estate. Nothing here comes from the product."""

from collections import defaultdict
from dataclasses import dataclass

_READS = {"upstreams", "inputs", "inputEdges", "inputDatasets", "inputDatasetEdges", "datasetEdges", "charts"}
_WRITES = {"outputDatasets", "outputDatasetEdges"}
_ASPECTS = {"upstreamLineage", "dataJobInputOutput", "chartInfo", "dashboardInfo"}
_COLUMNS = "fineGrainedLineages"


@dataclass
class Score:
    """Edges are (upstream, downstream, the entity that holds the edge)."""

    broken: set
    """The real edges that were stored only under wrong names, and that the evidence can decide."""
    missed: set
    wrong: set
    cut: set

    def mended(self, *, columns):
        """How many table edges or column edges are mended, and of how many."""
        broken = {edge for edge in self.broken if ("schemaField" in edge[0]) == columns}
        return len(broken - self.missed), len(broken)


def stored_edges(items):
    """What DataHub holds after these writes."""
    lists = defaultdict(set)
    for item in items:
        if item.get("aspectName") not in _ASPECTS:
            continue
        entity, aspect = item["entityUrn"], item["aspect"]["json"]
        held = lists[entity, item["aspectName"]]
        if item["changeType"] != "PATCH":
            held.clear()
            held.update(_entries(aspect))
            continue
        for operation in aspect["patch"] if isinstance(aspect, dict) else aspect:
            name, *steps = (
                step.replace("~1", "/").replace("~0", "~") for step in operation["path"].split("/")[1:]
            )
            entry = (name, steps[3], steps[1]) if name == _COLUMNS else (name, steps[0], None)
            (held.discard if operation["op"] == "remove" else held.add)(entry)
    return {
        (entity, urn, entity) if name in _WRITES else (urn, downstream or entity, entity)
        for (entity, _), held in lists.items()
        for name, urn, downstream in held
    }


def _entries(aspect):
    for name in _READS | _WRITES:
        for entry in aspect.get(name) or ():
            members = (
                [entry] if isinstance(entry, str) else map(entry.get, ("dataset", "string", "destinationUrn"))
            )
            yield name, next(filter(None, members)), None
    for entry in aspect.get(_COLUMNS) or ():
        yield from ((_COLUMNS, up, down) for up in entry["upstreams"] for down in entry["downstreams"])


def score(estate, after):
    """`after` is what `stored_edges` gives once the estate is healed."""
    before, described = stored_edges(estate.items), estate.described
    folded = {wrong.lower(): right.lower() for wrong, right in estate.truth.items()}

    def real(edge):
        return tuple(estate.truth.get(urn, urn) for urn in edge)

    def in_any_case(edge):
        """A table that was never ingested has no right spelling, and nor have its columns."""
        ends = (_table_and_column(folded.get(urn.lower(), urn.lower())) for urn in edge)
        return tuple((folded.get(table, table), column) for table, column in ends)

    def is_decidable(urn):
        table, _ = _table_and_column(urn)
        is_ingested = table not in estate.truth or estate.truth[table] in described
        return is_ingested and estate.undecidable.isdisjoint((urn, table))

    broken = {real(edge) for edge in before if all(map(is_decidable, edge))} - before
    allowed = set(map(in_any_case, before))
    wrong = {edge for edge in after if in_any_case(edge) not in allowed}
    renamed = {urn for pair in estate.truth.items() for urn in pair} - described | estate.undecidable
    joined = {pair for pair in _paths(before) if renamed.isdisjoint(pair)}
    return Score(broken, broken - after, wrong, joined - _paths(after))


def _table_and_column(urn):
    is_column = urn.lower().startswith("urn:li:schemafield:(")
    return tuple(urn.partition("(")[2][:-1].rsplit(",", 1)) if is_column else (urn, "")


def _paths(edges):
    """Every pair of tables, jobs, charts or dashboards that a path joins."""
    reach = defaultdict(set)
    for start, end, _ in edges:
        if "schemaField" not in start:
            reach[start].add(end)
    for middle in list(reach):
        for ends in reach.values():
            if middle in ends:
                ends |= reach[middle]
    return {(start, end) for start, ends in reach.items() for end in ends}
