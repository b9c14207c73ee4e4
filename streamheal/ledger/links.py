"""Records the links that `openlineage` and `import` make by a rule, so that `undo` needs no audit for them.

Each stored reference has a key of its own, so that two writers of one job cannot drop each other's links.
"""

from collections.abc import Iterable, Mapping

from more_itertools import map_reduce
from msgspec.structs import replace

from streamheal.formats import Pair
from streamheal.heal.origins import target
from streamheal.ledger.ledger import Ledger, pair
from streamheal.ledger.records import Linked
from streamheal.lineage.edges import Edge
from streamheal.lineage.locations import COLUMN_DOWNSTREAMS
from streamheal.lineage.references import Slot, digest
from streamheal.resolve.results import REMOVED, Rewrite


def link_records(
    ledger: Ledger,
    about: str,
    rewrites: Iterable[Rewrite],
    edges: Iterable[Edge],
    metadata: Mapping[str, str],
    now: int,
) -> list[Pair]:
    """What is news to the ledger in a write that adds or removes `edges`, some of them by `rewrites`."""
    writer = metadata.get("pipelineName"), metadata.get("runId")
    made = (replace(each, written_by=writer) for each in rewrites if each.rule != REMOVED)
    by_slot: dict[Slot, list[Rewrite]] = {}
    for edge in edges if ledger.entries["linked"] else ():  # one that no rewrite leads to is no link any more
        by_slot[edge.slot] = by_slot[COLUMN_DOWNSTREAMS, edge.slot[1], edge.downstream] = []
    records = []
    for slot, links in (by_slot | map_reduce(made, target)).items():
        known = ledger.linked(name := f"{digest([slot])}|{about}")
        if links != (known.links if known else []):
            records.append(pair("linked", name, Linked(links, now) if links else None))
    return records


def subject_of_link(name: str) -> str:
    return name.partition("|")[2]
