"""Starts the loop that turns OpenLineage events into proposals."""

from streamheal.errors import SettingsError
from streamheal.kafka.sender import Sender
from streamheal.kafka.topics import audit_config, batch_config, ensure_topic, size_limit
from streamheal.openlineage.lineage import UnusedLineage
from streamheal.openlineage.runs import follow_runs
from streamheal.openlineage.step import OpenLineageStep
from streamheal.runtime.replica import Replica
from streamheal.runtime.runtime import Runtime
from streamheal.settings import Settings

OUTCOMES = ("converted", "ignored", "invalid", "failed", "unauthorized", "rejected", "unavailable")


def check_topics(settings: Settings) -> None:
    taken = {name for _, name in settings.topics if isinstance(name, str)}
    if len({settings.openlineage.topic, settings.openlineage.runs_topic} - taken) < 2:
        raise SettingsError("openlineage.topic and openlineage.runs_topic must each be a topic of its own")


def start_openlineage(runtime: Runtime, replica: Replica, topic: str) -> None:
    """Waits for the topics that it needs, and returns once the loop runs."""
    settings, clients, keep_trying = runtime.settings, runtime.clients, runtime.health.keep_trying
    for outcome in OUTCOMES:
        runtime.metrics.openlineage_events.labels(outcome)
    for reason in UnusedLineage:
        runtime.metrics.openlineage_lineage_unused.labels(reason)
    keep_trying(lambda: ensure_topic(clients, settings.topics, topic))
    keep_trying(lambda: clients.partitions(topic))
    group, sender, runs = f"{settings.kafka.group}-openlineage", None, None
    if settings.shadow:
        group += "-shadow"  # the real group's offsets stay, so these events are written later
    else:
        sender = keep_trying(lambda: _sender(runtime, group))
        audit = audit_config(settings.topics)
        keep_trying(lambda: ensure_topic(clients, settings.topics, settings.topics.audit, audit))
        store = runtime.state.store("openlineage-runs")
        runs = keep_trying(lambda: follow_runs(runtime, store))
        keep_trying(runs.catch_up)
    step = OpenLineageStep(runtime, replica, runs)
    runtime.loop("openlineage", step, topic, group=group, sender=sender)


def _sender(runtime: Runtime, group: str) -> Sender:
    settings, clients = runtime.settings, runtime.clients
    clients.partitions(settings.topics.output)
    config = batch_config(size_limit(clients, settings.topics.output))
    return runtime.sender(group, config, atomic=settings.kafka.delivery == "exactly_once")
