"""`streamheal run`: starts the enabled parts in order, and keeps them until told to stop."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial

from streamheal.logs import Throttle
from streamheal.settings import Settings
from streamheal.stream.live import LiveCatalog
from streamheal.stream.preflight import preflight
from streamheal.stream.relay import start_relay
from streamheal.stream.runtime import Runtime, open_runtime
from streamheal.stream.topics import LARGE, ensure_topic

log = logging.getLogger(__name__)

Part = Callable[[Runtime, LiveCatalog], None]
"""Starts something, once the table has caught up, and returns. It is called again after TryAgainError."""


def run_service(settings: Settings, stop: threading.Event, parts: Sequence[Part] = ()) -> None:
    """Returns once `stop` is set and the work in hand is delivered. Raises if any part fails."""
    with open_runtime(settings, stop) as runtime:
        serve(runtime, parts)


def serve(runtime: Runtime, parts: Sequence[Part] = (), relay: Part = start_relay) -> None:
    """Runs the service with more `parts`, or with another engine for the relay."""
    preflight(runtime)
    catalog = LiveCatalog(runtime)
    starts: list[Part] = [_create_topics, *([relay] if runtime.settings.relay.enabled else []), *parts]
    for start in starts:
        runtime.health.insist(partial(start, runtime, catalog))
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


def _create_topics(runtime: Runtime, _: LiveCatalog) -> None:
    clients, topics = runtime.clients, runtime.settings.topics
    if runtime.settings.relay.enabled:
        ensure_topic(clients, topics, topics.output, LARGE, len(clients.partitions(topics.input)))
    if topics.dead_letter:
        ensure_topic(clients, topics, topics.dead_letter, {**LARGE, "retention.ms": "-1"})
