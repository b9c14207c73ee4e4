"""A scan's repairs on a live GMS, beside 8 plain clients: `python -m benchmarks.live_repairs [ASPECTS]`.

It needs the variables of the live suite. It writes only entities with names of its own, and deletes them.
The scan's search for entities is left out, since that would also find those of DataHub's other users.
"""

import statistics
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from more_itertools import chunked

from benchmarks.cluster import cluster
from benchmarks.timing import check, show, timed
from streamheal.heal import Healer
from streamheal.ledger.records import subject
from streamheal.repair.decisions import Decider
from streamheal.repair.session import BATCH, RepairSession, open_session
from tests.live import topics
from tests.live.datahub import LiveDataHub, address
from tests.support.metadata import lineage, table_of, upstreams_of

_CLIENTS = 8
_ROUNDS = 5


def _side_by_side(call: Callable[[str], object], urns: Sequence[str]) -> list[object]:
    with ThreadPoolExecutor(_CLIENTS) as pool:
        return list(pool.map(call, urns))


def _rates(gms: LiveDataHub, session: RepairSession, views: list[str]) -> tuple[float, float]:
    """The writes a second of the plain clients, which break the views' lineage, and of repair."""
    real, broken = gms.names.dataset("snowflake:DB.ORDERS"), gms.names.dataset("snowflake:db.orders")
    decider = Decider(session.ledger, Healer(table_of([real])))

    def write(upstream: str) -> None:
        _side_by_side(lambda view: gms.write(view, "upstreamLineage", lineage(upstream)), views)

    def repair() -> None:
        for batch in chunked([subject(view, "upstreamLineage") for view in views], BATCH):
            session.repair(session.read(batch, decider), decider)

    def rate(work: Callable[[], None]) -> float:
        gms.await_group(topics.INDEXER, topics.CHANGELOG)  # or it pays for indexing the other side's writes
        return len(views) / timed(work)[0]

    write(real)  # creating an entity costs GMS more than changing one, so it is not timed
    rates = rate(lambda: write(broken)), rate(repair)
    stored = _side_by_side(lambda view: upstreams_of(gms.aspect(view, "upstreamLineage")), views)
    check(stored == [[real]] * len(views), "the repaired lineage")
    return rates


def live_repairs(aspects: int = 1000) -> None:
    with cluster() as world, closing(LiveDataHub(*address(), world.folder)) as gms:
        datahub = {"server": gms.url, "token": gms.token}
        settings = world.settings(datahub=datahub, repair={"writes_per_second": 1e6})
        with open_session(settings, "scan", apply=True) as session:
            rounds = [
                _rates(gms, session, [gms.names.dataset(f"looker:view_{turn}_{n}") for n in range(aspects)])
                for turn in range(_ROUNDS)
            ]
    for name, rates in zip((f"{_CLIENTS} plain clients", "repair"), zip(*rounds, strict=True), strict=True):
        show(name, f"{statistics.median(rates):.1f} writes/s")
    ratios = sorted(repair / plain for plain, repair in rounds)
    show("repair / plain clients", f"{statistics.median(ratios):.0%} ({ratios[0]:.0%} to {ratios[-1]:.0%})")


if __name__ == "__main__":
    live_repairs(*map(int, sys.argv[1:]))
