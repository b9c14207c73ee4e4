"""`streamheal run`: starts the enabled parts in order, and keeps them until told to stop."""

import logging
import threading

from streamheal.logs import Throttle
from streamheal.settings import Settings
from streamheal.stream.forwarder import Forwarder
from streamheal.stream.live import LiveCatalog
from streamheal.stream.proposals import ProposalHealer
from streamheal.stream.relay import Relay
from streamheal.stream.runtime import Runtime, open_runtime
from streamheal.stream.sender import Sender
from streamheal.stream.topics import LARGE, ensure_topic

log = logging.getLogger(__name__)


def run_service(settings: Settings, stop: threading.Event) -> None:
    """Returns once `stop` is set and the work in hand is delivered. Raises if any part fails."""
    with open_runtime(settings, stop) as runtime:
        serve(runtime)


def serve(runtime: Runtime) -> None:
    catalog = LiveCatalog(runtime)
    if runtime.settings.relay.enabled:
        runtime.health.insist(lambda: _start_relay(runtime, catalog))
    runtime.health.waiting_for = None
    log.info("ready")
    throttle = Throttle(log, seconds=3600)
    while True:
        if not catalog.table.coverage.whole and not catalog.table.has_gms:
            throttle.warn(
                "incomplete",
                "the changelog was not read from offset 0, so only exact references get a verdict. "
                "Set datahub.server, or catalog.assume_complete",
            )
        runtime.health.sleep(1)


def _start_relay(runtime: Runtime, catalog: LiveCatalog) -> None:
    settings, clients = runtime.settings, runtime.clients
    topics = settings.topics
    ensure_topic(clients, topics, topics.output, LARGE, len(clients.partitions(topics.input)))
    if topics.dead_letter:
        ensure_topic(clients, topics, topics.dead_letter, {**LARGE, "retention.ms": "-1"})
    forwarder = Forwarder(settings, clients, runtime.metrics)
    exactly_once = settings.kafka.delivery == "exactly_once"
    identity = f"{settings.kafka.group}-{runtime.state.identity}" if exactly_once else None
    sender = Sender(clients, transactional_id=identity, config=forwarder.producer_config)
    relay = Relay(ProposalHealer(catalog.healer(), runtime.registry, runtime.metrics), forwarder)
    runtime.loop("relay", relay, topics.input, group=settings.kafka.group, sender=sender)
