"""Keeps the gauges of the whole graph up to date on the replica that leads.

A measurement reads all of DataHub's lineage, as `report` does. It runs in a child process at the lowest
priority and with a limit on its memory, so that it can neither slow the relay down nor get it killed.
"""

import logging
import os
import pickle
import subprocess
import sys
import time
from tempfile import TemporaryFile

import msgspec

from streamheal.analysis.model import GraphHealth
from streamheal.errors import StreamhealError
from streamheal.kafka.health import Health
from streamheal.metrics import Metrics
from streamheal.names.display import printable
from streamheal.runtime.runtime import Runtime
from streamheal.settings import Settings
from streamheal.sync.lead import Lead

log = logging.getLogger(__name__)

MAX_WRITERS = 50
"""The writers with the most broken edges get a label each. The rest share `other`."""
MAX_LABEL_LENGTH = 100
_FIRST_PAUSE_SECONDS = 300
"""A new leader has a snapshot to take and repairs to make first."""
_LOWEST_PRIORITY = 19
_MAX_MEASURING_SECONDS = 6 * 3600


def start_graph_gauges(runtime: Runtime, lead: Lead) -> None:
    runtime.workers.spawn("graph", lambda: _keep_measuring(runtime, lead))


def export(metrics: Metrics, graph: GraphHealth) -> None:
    """Sets the gauges. A writer that is no longer broken loses its series."""
    kinds = {
        "table": (graph.table_edges, graph.healed_table_edges),
        "column": (graph.column_edges, graph.healed_column_edges),
    }
    for kind, (edges, healed) in kinds.items():
        metrics.graph_edges.labels(kind, "whole").set(edges.whole)
        metrics.graph_edges.labels(kind, "broken").set(edges.broken)
        metrics.graph_edges.labels(kind, "never_ingested").set(edges.never_ingested)
        metrics.graph_healed_edges.labels(kind).set(healed)
    metrics.graph_broken_edges.clear()
    metrics.graph_broken_edges.labels("other").set(0)
    for at, (writer, n) in enumerate(graph.broken_by_writer.items()):
        label = printable(writer)[:MAX_LABEL_LENGTH] if at < MAX_WRITERS else "other"
        metrics.graph_broken_edges.labels(label).inc(n)
    metrics.graph_measured.set_to_current_time()


def _keep_measuring(runtime: Runtime, lead: Lead) -> None:
    health, metrics, interval = (
        runtime.health,
        runtime.metrics,
        runtime.settings.graph_metrics.interval_seconds,
    )
    while True:
        term, due = lead.term, time.monotonic() + min(interval, _FIRST_PAUSE_SECONDS)
        while term and not term.is_over:
            if time.monotonic() >= due:
                _measure_once(runtime)
                due = time.monotonic() + interval
            health.sleep(0.25)
        # Only the leader exports the graph, so that no replica's figures grow old.
        for gauge in (metrics.graph_edges, metrics.graph_healed_edges, metrics.graph_broken_edges):
            gauge.clear()
        metrics.graph_failures.set(0)
        health.sleep(0.25)


def _measure_once(runtime: Runtime) -> None:
    try:
        export(runtime.metrics, _measure_in_a_child(runtime.settings, runtime.health))
    except (StreamhealError, OSError) as error:
        runtime.metrics.graph_failures.inc()
        log.warning("the graph could not be measured, so its gauges stay as they were: %s", error)
    else:
        runtime.metrics.graph_failures.set(0)


def _measure_in_a_child(settings: Settings, health: Health) -> GraphHealth:
    """The settings hold secrets, so they go through a pipe. A service that stops kills the child."""
    deadline = time.monotonic() + _MAX_MEASURING_SECONDS
    command = [sys.executable, "-P", "-m", "streamheal.stream.graph_measurement"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        TemporaryFile() as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, env=environment) as child,
    ):
        try:
            os.setpriority(os.PRIO_PROCESS, child.pid, _LOWEST_PRIORITY)
            assert child.stdin
            with child.stdin:
                pickle.dump(settings, child.stdin)
            while child.poll() is None and time.monotonic() < deadline:
                health.sleep(0.25)
        finally:
            child.kill()
        output.seek(0)
        answer = output.read()
    if child.returncode != 0:
        raise StreamhealError(
            f"its process ended with {child.returncode}; is graph_metrics.max_memory_mb too low?"
        )
    found: GraphHealth | str = msgspec.json.decode(answer, type=GraphHealth | str)
    if isinstance(found, str):
        raise StreamhealError(found)
    return found
