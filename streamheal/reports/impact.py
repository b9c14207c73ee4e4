"""Who causes the broken lineage, and what it costs: writers' faults, dashboards and the largest breaks."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from heapq import nsmallest

from streamheal.analysis.advice.advisor import Advisor
from streamheal.analysis.causes import cause_of_rule
from streamheal.analysis.estate import Estate
from streamheal.analysis.matching.model import combine
from streamheal.analysis.wholeness import EdgeCounter
from streamheal.analysis.writers import RUNS, Writer
from streamheal.lineage.graph import Graph, GraphEdge
from streamheal.lineage.locations import SIBLINGS
from streamheal.names.platforms import BI_TOOLS
from streamheal.names.urns import DATASET_PREFIX
from streamheal.reports.model import Break, Dashboard, Fault, Neighbours

MAX_BREAKS = 3
MAX_NEIGHBOURS = 3
MAX_WRONG_NAMES = 2

_DASHBOARD = "urn:li:dashboard:"
_IN_A_TOOL = (_DASHBOARD, "urn:li:chart:", *(f"{DATASET_PREFIX}{tool}," for tool in BI_TOOLS))


def faults(estate: Estate) -> list[Fault]:
    """Each writer's mistakes, whether or not the settings heal them. The most referred to come first."""
    advisor = Advisor(estate)
    # DataHub itself pairs dbt's nodes with the names that dbt gave, so siblings alone make no one a writer.
    writers = {write.writer for write in estate.writes if write.aspect_name != SIBLINGS}
    corrections = [each for each in estate.evidence.corrections if not writers.isdisjoint(each.writers)]
    found = [
        Fault(
            [writer.name for writer in each.writers],
            each.causes,
            each.tables,
            each.references,
            *each.example,
            advisor.fix_for(each),
        )
        for each in combine(corrections)
    ]
    return sorted(
        [*found, *_misspellings(estate, advisor, writers - {RUNS})],
        key=lambda each: (-each.references, each.writers, each.causes),
    )


def _misspellings(estate: Estate, advisor: Advisor, blamed: Collection[Writer]) -> list[Fault]:
    mentions, respelled = estate.mentions, estate.evidence.respelled
    same: dict[tuple[str, str, str], list[tuple[Writer, str]]] = defaultdict(list)
    for writer, names in mentions.doubtful.items():
        connector = mentions.connector(writer)
        for name in names.keys() & respelled.keys() if writer in blamed else ():
            cause = cause_of_rule(respelled[name].rule.removesuffix("+stub"))
            same[writer.pipeline, connector, "case" if cause == "twins" else cause].append((writer, name))
    found = []
    for (_, connector, cause), uses in same.items():
        writers, targets = {writer for writer, _ in uses}, {name: respelled[name].urn for _, name in uses}
        found.append(
            Fault(
                sorted({writer.name for writer in writers}),
                (cause,),
                len(set(targets.values())),
                sum(mentions.doubtful[writer][name].references for writer, name in uses),
                *min(targets.items()),
                advisor.fix(writers, connector, targets),
            )
        )
    return found


def lost_dashboards(
    estate: Estate, counter: EdgeCounter, table_edges: Iterable[GraphEdge], links: Collection[GraphEdge]
) -> list[Dashboard]:
    """A dashboard's tables are the first datasets behind its charts that are not of a BI tool.

    `links` are the edges from charts to dashboards. The tables behind a chart with a wrong name are lost too.
    """
    edges = [edge for each in (table_edges, links) for edge in each if edge[1].startswith(_IN_A_TOOL)]
    broken_links = estate.entities.broken(links).items()
    mended_links = [(found.means, holder) for (_, holder), found in broken_links if found.means]
    stored, mended, meant, found = Graph(edges), Graph(edges, mended_links), counter.meant, []
    for dashboard in sorted({end for _, end in edges if end.startswith(_DASHBOARD)}):
        names = [
            each for each in _behind(dashboard, mended) if not each.startswith(_IN_A_TOOL) or each in meant
        ]
        tables = {meant.get(name, name) for name in names}
        reached = _behind(dashboard, stored).intersection(names) if mended_links else names
        if lost := tables - {name for name in reached if counter.is_real(name)}:
            mendable, title = sum(map(counter.is_real, lost)), estate.entities.title(dashboard)
            found.append(Dashboard(dashboard, len(tables), len(lost), mendable, title))
    return sorted(found, key=lambda each: (-each.lost, each.tables))


def _behind(dashboard: str, graph: Graph) -> set[str]:
    seen, todo = {dashboard}, [dashboard]
    while todo:
        new = set(graph.upstream.get(todo.pop(), ())) - seen
        seen |= new
        todo += new
    return seen


def largest_breaks(edges: Collection[GraphEdge], meant: Mapping[str, str]) -> list[Break]:
    """The real tables that have lost the most edges to wrong names."""
    # An edge that is carried over stays on its stub too, and is not lost.
    absent = (
        (start, end)
        for start, end in edges
        if (start in meant or end in meant) and (meant.get(start, start), meant.get(end, end)) not in edges
    )
    taken = Counter(node for edge in absent for node in edge if node in meant)
    lost: dict[str, int] = defaultdict(int)
    for name, n in taken.items():
        lost[meant[name]] += n
    worst = [real for _, real in nsmallest(MAX_BREAKS, ((-n, real) for real, n in lost.items()))]
    wrong = sorted((name for name in taken if meant[name] in worst), key=lambda name: (-taken[name], name))
    names = {real: [name for name in wrong if meant[name] == real] for real in worst}
    shown = {*worst, *(name for each in names.values() for name in each)}
    graph = Graph([edge for edge in edges if edge[0] in shown or edge[1] in shown])

    def around(urn: str, *others: str) -> Neighbours:
        up, down = (
            sorted({meant.get(node, node) for name in (urn, *others) for node in side.get(name, ())} - {urn})
            for side in (graph.upstream, graph.downstream)
        )
        return Neighbours(urn, up[:MAX_NEIGHBOURS], len(up), down[:MAX_NEIGHBOURS], len(down))

    return [
        Break(
            lost[real],
            around(real),
            list(map(around, names[real][:MAX_WRONG_NAMES])),
            around(real, *names[real]),
        )
        for real in worst
    ]
