"""Finds the paths that healing would cut."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from streamheal.lineage.graph import Graph, GraphEdge
from streamheal.plan.model import Cut


def find_cuts(
    before: Collection[GraphEdge],
    after: Collection[GraphEdge],
    unchanged: Collection[GraphEdge],
    meant: Mapping[str, str],
) -> list[Cut]:
    """`meant` has every name that stands for another, and `unchanged` the edges that are never healed.

    Any path that is cut has such a stretch in it, so an empty list means that none is.
    """
    lost = [
        (start, end)
        for start, end in before
        if (image := (meant.get(start, start), meant.get(end, end))) not in after and image[0] != image[1]
    ]
    if not lost:
        return []
    around = [edge for edge in before if edge[0] in meant or edge[1] in meant]
    near, graph = Graph(around), Graph(after, unchanged)
    stretches: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for first, second in lost:
        starts, up = _ends(first, near.upstream, meant)
        ends, down = _ends(second, near.downstream, meant) if starts else ((), set())
        for start in starts:
            for end in ends:
                stretches[start][end] |= up | down
    return [
        Cut(start, end, tuple(sorted(ends[end])))
        for start, ends in sorted(stretches.items())
        for end in sorted(graph.unreached(start, ends))
    ]


def _ends(
    node: str, steps: Mapping[str, list[str]], wrong: Collection[str]
) -> tuple[Collection[str], set[str]]:
    """The nearest entities in one direction that are no wrong names, and the wrong names on the way."""
    ends, passed, todo = set(), set(), [node]
    while todo:
        if (node := todo.pop()) not in wrong:
            ends.add(node)
        elif node not in passed:
            passed.add(node)
            todo += steps.get(node, ())
    return ends, passed
