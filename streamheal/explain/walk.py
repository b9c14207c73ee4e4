"""Walks upstream from one entity, nearest first, and marks where the lineage ends."""

from collections import deque
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from streamheal.explain.dead_ends import DeadEnds, dead_end
from streamheal.explain.lineage import LineageReader, UpstreamLink, upstreams
from streamheal.explain.model import DeadEnd, HealedEdge, Node
from streamheal.lineage.proposal import Proposal
from streamheal.names.urns import DATASET_PREFIX

MAX_NODES = 500


class Walk:
    """Builds one tree. It opens each entity once, so a cycle ends."""

    def __init__(
        self,
        lineage: LineageReader,
        dead_ends: DeadEnds,
        healed: Callable[[UpstreamLink], HealedEdge | None],
        max_depth: int,
    ) -> None:
        self._healed = healed
        self._lineage = lineage
        self._dead_ends = dead_ends
        self._max_depth = max_depth
        self._opened: set[str] = set()
        self._room = MAX_NODES - 1

    def tree(self, urn: str, writer: Proposal) -> Node:
        """`writer` stands for whatever refers to `urn`, and selects the rules that are limited to one."""
        root = self._node(UpstreamLink(urn, writer))
        queue = deque([(root, 0)])
        while queue:
            node, depth = queue.popleft()
            self._open(node, may_grow=depth < self._max_depth)
            queue.extend((each, depth + 1) for each in node.upstreams)
        return root

    def _node(self, link: UpstreamLink) -> Node:
        if link.urn.startswith(DATASET_PREFIX):
            return Node(link.urn, dead_end=self._dead_ends.of_name(link.urn, link.write))
        entity = self._lineage.entities([link.urn]).get(link.urn)
        if entity is None or entity.removed:
            end = self._dead_ends.of_entity(link.urn, link.write, is_removed=entity is not None)
            return Node(link.urn, dead_end=end)
        return Node(link.urn, entity.title)

    def _open(self, node: Node, *, may_grow: bool) -> None:
        end = node.dead_end
        if end and end.cause in ("removed_entity", "no_entity", "malformed"):
            return
        means = end.means if end and not node.is_alias else None
        names = list(dict.fromkeys(filter(None, (node.urn, means))))
        links = {link.urn: link for name in names for link in upstreams(self._lineage, name)}
        links = {urn: link for urn, link in links.items() if urn != means}
        aliases = [] if node.is_alias else list(self._aliases(names[-1], names, links))
        if not (links or aliases):
            node.dead_end = end or self._end_of(node.urn)
            return
        if self._opened.issuperset(names):
            node.is_repeated = True
            return
        room = self._room if may_grow else 0
        kept = list(links.values())[:room]
        self._lineage.entities([link.urn for link in kept if not link.urn.startswith(DATASET_PREFIX)])
        node.upstreams = [*(replace(self._node(link), healed=self._healed(link)) for link in kept), *aliases][
            :room
        ]
        node.is_cut = len(node.upstreams) < len(links) + len(aliases)
        self._room -= len(node.upstreams)
        self._opened.update(names if node.upstreams else ())

    def _aliases(self, dataset: str, shown: list[str], links: dict[str, UpstreamLink]) -> Iterator[Node]:
        """The wrong names of a dataset that have upstreams which it lacks."""
        for name in self._dead_ends.other_names(dataset) if dataset.startswith(DATASET_PREFIX) else ():
            if name in shown or name in links:
                continue
            for link in upstreams(self._lineage, name):
                if self._dead_ends.healed(link).isdisjoint((*links, dataset)):
                    end = self._dead_ends.of_name(name, link.write)
                    # A name that is only near the dataset's is shown if the dataset has no upstream.
                    may_mean = not links and end and any(each.urn == dataset for each in end.near_misses)
                    if end and (end.means == dataset or may_mean):
                        yield Node(name, dead_end=end, is_alias=True)
                        break

    def _end_of(self, urn: str) -> DeadEnd:
        if not urn.startswith(DATASET_PREFIX):
            return dead_end("no_inputs")
        return dead_end("no_upstream" if self._dead_ends.is_described(urn) else "not_described")


def nodes_of(node: Node) -> Iterator[Node]:
    """Depth first, as the tree is drawn."""
    yield node
    for each in node.upstreams:
        yield from nodes_of(each)
