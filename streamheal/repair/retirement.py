"""`heal.stubs: retire` on a live DataHub: soft-deletes merged stubs, and brings back those still needed."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from more_itertools import chunked

from streamheal.errors import TryAgainError, UnreadableError
from streamheal.gms.client import Entity, Gms
from streamheal.heal import Healer, Resolution, Rewrite
from streamheal.heal.carrying import CARRIED_ASPECTS, RUN, carried_edges, real_dataset, stub_lineage
from streamheal.heal.retiring import CURATED, curated_in
from streamheal.kafka.loop import Loop
from streamheal.kafka.sender import Sender
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.records import Attempt, Stored, subject
from streamheal.lineage.edges_by_slot import edges_of
from streamheal.lineage.proposal import Proposal
from streamheal.names.rules import RETIRED, STUB, label
from streamheal.repair.decisions import Repair
from streamheal.repair.pacing import RateLimiter
from streamheal.repair.session import RepairSession
from streamheal.repair.writer import RepairWriter, repair_config
from streamheal.resolve.results import RESTORED
from streamheal.runtime.replica import Replica
from streamheal.runtime.runtime import Runtime

log = logging.getLogger(__name__)

STATUS = "status"
_BATCH = 200


@dataclass
class StubReview:
    """What is to be done about one batch of stubs."""

    repairs: list[Repair] = field(default_factory=list)
    """Writes of `status`."""
    curated: dict[str, str] = field(default_factory=dict)
    """The real dataset of each stub that stays because people have worked on it."""


def review_stubs(healer: Healer, gms: Gms, ledger: Ledger) -> Iterator[StubReview]:
    """The healer's table must list every dataset."""
    stubs = [each for each in healer.table.datasets() if not each.described]
    found = {each.urn: healer.merged_into(each.urn, None) for each in stubs}
    merged = {urn: each for urn, each in found.items() if real_dataset(each, healer)}
    due = [
        each.urn for each in stubs if each.urn in merged or (each.removed and not found[each.urn].unanswered)
    ]
    for urns in chunked(due, _BATCH):
        review = StubReview()
        real = gms.read({merged[urn].urn for urn in urns if urn in merged}, CARRIED_ASPECTS)
        for urn, stub in gms.read(urns, ["datasetKey", STATUS, *CARRIED_ASPECTS, *CURATED]).items():
            into = merged.get(urn)
            if _is_removed(stub):
                if (back := bring_back(stub)) and (into is None or _is_used(urn, gms, merged)):
                    review.repairs.append(back)
            elif into and curated_in(stub.aspects):
                review.curated[urn] = into.urn
            elif (
                into
                and (urn, into.urn) not in ledger.undone(subject(urn, STATUS))
                and _is_carried(stub, into.urn, real.get(into.urn), healer)
                and not _is_used(urn, gms, merged)
            ):
                review.repairs.append(_soft_delete(stub, into))
        yield review


def bring_back(stub: Entity) -> Repair | None:
    """Takes back a soft delete, if it is streamheal's own."""
    if not (_is_removed(stub) and stub.system_metadata[STATUS].get("runId") == RUN["runId"]):
        return None
    return _status_write(stub, False, Rewrite("removed", "", "", stub.urn, RESTORED))


def start_retirement(runtime: Runtime, replica: Replica, materializer: Loop) -> None:
    if runtime.settings.datahub.server:
        runtime.workers.spawn("retirement", lambda: _keep_retiring(runtime, replica, materializer))
    else:
        log.warning(
            "stubs are merged but not retired: only GMS can say what points at one, so set datahub.server"
        )


def _keep_retiring(runtime: Runtime, replica: Replica, materializer: Loop) -> None:
    """It is the turn of whichever replica materializes the changelog's first partition."""
    settings, health = runtime.settings, runtime.health
    gms, healer = Gms(settings.datahub, sleep=health.sleep), replica.healer(in_flight=False)
    shadowed: set[str] = set()  # each is audited once
    while True:
        health.sleep(settings.repair.retire_interval_seconds)
        if 0 not in materializer.partitions:
            continue
        try:
            replica.catch_up()
            with _session(runtime, replica) as session:
                curated = 0
                for review in review_stubs(healer, gms, replica.ledger):
                    curated += len(review.curated)
                    session.deliver(
                        (), [each for each in review.repairs if each.stored.entity not in shadowed]
                    )
                    shadowed.update(each.stored.entity for each in review.repairs if settings.shadow)
                    health.sleep(0)
            runtime.metrics.curated_stubs.set(curated)
        except TryAgainError as error:
            log.warning("could not retire stubs: %s; trying again later", error)


@contextmanager
def _session(runtime: Runtime, replica: Replica) -> Iterator[RepairSession]:
    settings, clients = runtime.settings, runtime.clients
    writer = RepairWriter(settings, clients, runtime.codec, "repair", shadow=settings.shadow)
    limiter = RateLimiter(settings.repair.writes_per_second)
    with closing(Sender(clients, config=repair_config(settings, clients))) as sender:
        yield RepairSession(
            clients,
            replica.ledger,
            None,
            runtime.health,
            1,
            settings.topics.catalog,
            limiter,
            (writer, sender),
        )


def _is_removed(stub: Entity) -> bool:
    return stub.aspects.get(STATUS, {}).get("removed") is True


def _is_used(urn: str, gms: Gms, merged: Collection[str]) -> bool:
    """What another merged stub says of it has been carried over."""
    return any(each != urn and each not in merged for each in gms.referrers(urn))


def _is_carried(stub: Entity, urn: str, real: Entity | None, healer: Healer) -> bool:
    """Whether DataHub already stores, on the real dataset, each table edge and sibling of the stub."""
    for name in filter(stub.aspects.__contains__, CARRIED_ASPECTS):
        write = Proposal(stub.urn, name, stub.aspects[name], "UPSERT", stub.system_metadata[name])
        try:
            wanted = carried_edges([stub_lineage(write, urn, edges_of(name, write.aspect))], healer).edges
            present = edges_of(name, real.aspects.get(name, {}) if real else {})
        except UnreadableError:
            return False
        if any(not scope and (member, scope, other) not in present for member, scope, other in wanted):
            return False
    return True


def _soft_delete(stub: Entity, merged: Resolution) -> Repair:
    rule = label((*(merged.rule or "").split("+"), STUB, RETIRED))
    written = stub.system_metadata.get("upstreamLineage") or stub.system_metadata.get(STATUS) or {}
    by = written.get("pipelineName"), written.get("runId")
    return _status_write(
        stub, True, Rewrite("removed", "", stub.urn, merged.urn, rule, source=merged.source, written_by=by)
    )


def _status_write(stub: Entity, removed: bool, change: Rewrite) -> Repair:
    status, now = stub.aspects.get(STATUS), time.time()
    version = stub.system_metadata[STATUS].get("version") if status is not None else "-1"
    stored = Stored(
        entity=stub.urn,
        aspect_name=STATUS,
        aspect=status,
        system_metadata={**RUN, "version": version},
        time=int(now * 1000),
        unmodified_since=int(now * 1000),
        partition=0,
        offset=None,
        attempts=[Attempt("", [], version, now, 1)],
    )
    return Repair(stored, {**(status or {}), "removed": removed}, [change])
