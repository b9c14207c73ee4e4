"""A scan's repairs on a live GMS, beside 8 plain clients: `python -m benchmarks.live_repairs [ASPECTS]`.

It needs the variables of the live suite. It writes only entities with names of its own, and deletes them.
The scan's search for entities is left out, since that would also find those of DataHub's other users.
"""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from more_itertools import chunked

from benchmarks.cluster import cluster
from benchmarks.timing import check, show, timed
from streamheal.heal import Healer
from streamheal.ledger.records import subject
from streamheal.repair.decisions import Decider
from streamheal.repair.session import BATCH, open_session
from tests.live.api import GmsApi
from tests.live.datahub import address
from tests.live.names import OwnNames
from tests.support.metadata import lineage, table_of, upstreams_of

_CLIENTS = 8


def _side_by_side(call: Callable[[str], object], urns: Sequence[str]) -> list[object]:
    with ThreadPoolExecutor(_CLIENTS) as pool:
        return list(pool.map(call, urns))


def live_repairs(aspects: int = 2000) -> None:
    url, token, _ = address()
    gms, names = GmsApi(url, token), OwnNames()
    real, broken = names.dataset("snowflake:DB.ORDERS"), names.dataset("snowflake:db.orders")
    views = [names.dataset(f"looker:view_{number}") for number in range(aspects)]

    def write(upstream: str) -> None:
        _side_by_side(lambda view: gms.write(view, "upstreamLineage", lineage(upstream)), views)

    with cluster() as world:
        settings = world.settings(datahub={"server": url, "token": token}, repair={"writes_per_second": 1e6})
        try:
            write(real)  # creating an entity costs GMS more than changing one, so it is not timed
            with open_session(settings, "scan", apply=True) as session:
                decider = Decider(session.ledger, Healer(table_of([real])))

                def repair() -> int:
                    batches = chunked([subject(view, "upstreamLineage") for view in views], BATCH)
                    return sum(
                        len(session.repair(session.read(each, decider), decider).repairs) for each in batches
                    )

                plain, _ = timed(lambda: write(broken))
                repairing, repaired = timed(repair)
            stored = _side_by_side(lambda view: upstreams_of(gms.aspect(view, "upstreamLineage")), views)
            check(repaired == aspects and stored == [[real]] * aspects, "the repaired lineage")
        finally:
            _side_by_side(gms.hard_delete, views)
    show(f"{_CLIENTS} plain clients", f"{aspects / plain:.1f} writes/s")
    show("repair", f"{aspects / repairing:.1f} writes/s")
    show("repair / plain clients", f"{plain / repairing:.0%}")


if __name__ == "__main__":
    live_repairs(*map(int, sys.argv[1:]))
