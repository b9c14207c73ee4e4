"""`streamheal run`: starts the enabled parts in order, and keeps them until told to stop."""

import logging
import threading
from collections.abc import Callable
from functools import partial

from streamheal.openlineage.start import start_openlineage
from streamheal.ops.failed_proposals import follow_failed_proposals
from streamheal.ops.http import probes, serve_http
from streamheal.relay.relay import start_relay
from streamheal.repair.retiring_loop import start_retirement
from streamheal.repair.step import start_repair
from streamheal.runtime.handover import take_over
from streamheal.runtime.replica import Replica, open_replica
from streamheal.runtime.runtime import Runtime, open_runtime
from streamheal.settings import Settings
from streamheal.stream.graph_gauges import start_graph_gauges
from streamheal.stream.preflight import (
    create_topics,
    preflight,
    refuse_unsafe_writes,
    relax_collector,
    routes,
)
from streamheal.stream.topic_watch import watch_topics
from streamheal.stream.watch import watch
from streamheal.sync.deletes import Deletes
from streamheal.sync.expiry import start_expiry
from streamheal.sync.freshness import watch_freshness
from streamheal.sync.lead import Lead
from streamheal.sync.materializer import start_materializer
from streamheal.sync.snapshots import start_snapshots

log = logging.getLogger(__name__)


def run_service(settings: Settings, stop: threading.Event) -> None:
    """Returns once `stop` is set and the work in hand is delivered. Raises if any part fails."""
    with open_runtime(settings, stop) as runtime:
        serve(runtime)


def serve(runtime: Runtime, relay: Callable[[Runtime, Replica], None] = start_relay) -> None:
    """Runs the service in an open runtime. `relay` starts the relay, and Faust passes its own."""
    settings, health = runtime.settings, runtime.health
    refuse_unsafe_writes(settings)
    relax_collector()
    http = serve_http(settings.http, probes(health, runtime.metrics), routes(runtime))
    runtime.resources.enter_context(http)
    preflight(runtime)
    replica = open_replica(runtime)
    catch_up = partial(replica.ledger_follower.catch_up_to_open_transaction, health)
    health.keep_trying(lambda: take_over(settings, runtime.clients, replica.ledger, catch_up))
    topics = watch_topics(runtime)
    deletes, lead = Deletes(runtime, replica), Lead(health)
    materializer = start_materializer(runtime, replica, deletes, lead)
    start_expiry(runtime, replica, lead, deletes)
    watch_freshness(runtime, replica)
    health.keep_trying(lambda: create_topics(runtime))
    if settings.datahub.server:
        start_snapshots(runtime, replica, lead)
    start_retirement(runtime, replica, materializer)
    if settings.relay.enabled:
        health.keep_trying(lambda: relay(runtime, replica))
    if replica.repairs:
        health.keep_trying(lambda: start_repair(runtime, replica))
    if settings.openlineage.topic:
        start_openlineage(runtime, replica, settings.openlineage.topic)
    follow_failed_proposals(runtime)
    if settings.datahub.server and settings.graph_metrics.enabled:
        start_graph_gauges(runtime, lead)
    topics.look()  # at those that the parts have just made
    health.waiting_for = None
    log.info("ready")
    watch(runtime, replica)
