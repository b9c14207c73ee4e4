"""Repair's writes slow down when GMS does."""

import threading
import time
from functools import partial

from streamheal.gms.client import Gms
from streamheal.lineage.proposal import Proposal
from streamheal.repair.rest import CONNECTIONS, RestWrite, RestWriter
from streamheal.settings.service import DataHubSettings
from tests.support.metadata import ds, lineage
from tests.support.world import PATIENCE, eventually


def writer_and_writes(gms, count):
    connect = partial(Gms, DataHubSettings(server=gms.url), retries=0)
    aspect = lineage(ds("snowflake:DB.T"))
    proposals = [Proposal(ds(f"looker:view_{n}"), "upstreamLineage", aspect) for n in range(count)]
    return RestWriter(connect, lambda: None, patient=False), [RestWrite(each, False) for each in proposals]


def test_no_more_is_sent_until_gms_has_answered(gms):
    (writer, writes), results, answering = writer_and_writes(gms, 2 * CONNECTIONS), [], threading.Event()
    gms.fault = lambda call: answering.wait(PATIENCE) and None
    thread = threading.Thread(target=lambda: results.extend(writer.write_all(writes)))
    thread.start()
    try:
        eventually(lambda: len(gms.calls) >= CONNECTIONS)
        time.sleep(0.3)
        assert len(gms.calls) == CONNECTIONS
    finally:
        answering.set()
        thread.join()
    assert results == ["written"] * len(writes)


def test_after_a_429_nothing_is_sent_for_a_second(gms):
    (writer, writes), times = writer_and_writes(gms, 1), []
    gms.fault = lambda call: times.append(time.monotonic()) or (len(times) == 1 and (429, {}))
    assert writer.write_all(writes) == ["written"]
    assert times[1] - times[0] >= 1
