"""What the service does before its parts start."""

import gc
import logging

from streamheal.errors import StreamhealError, TryAgainError
from streamheal.gms.client import Gms
from streamheal.gms.features import FEATURES
from streamheal.kafka.fencing import UNFENCED, must_fence, obstacle
from streamheal.kafka.topics import KEPT_FOREVER, audit_config, ensure_topic
from streamheal.openlineage.route import PATH, LineageRoute
from streamheal.openlineage.start import check_topics
from streamheal.ops.cutover import replay_danger
from streamheal.ops.http import Route
from streamheal.ops.passthrough import PREFIX, PassThrough
from streamheal.repair.writer import require_a_way_to_write
from streamheal.runtime.runtime import Runtime
from streamheal.settings import Settings

log = logging.getLogger(__name__)


def relax_collector() -> None:
    """A batch makes many objects and no cycles, so frequent collections would find nothing."""
    gc.freeze()
    gc.set_threshold(100_000)


def refuse_unsafe_writes(settings: Settings) -> None:
    """Raises SettingsError if repair has to run and has no safe way to write. In shadow it writes nothing."""
    if settings.runs_repair and not settings.shadow:
        why = (
            "" if settings.repair.enabled else ", which runs because the settings merge stubs or move tables,"
        )
        require_a_way_to_write(settings, f"repair{why}")


def routes(runtime: Runtime) -> dict[str, Route]:
    """The enabled routes. They open first: they need no table, and a client would drop an event on a 404."""
    settings, lineage = runtime.settings, runtime.settings.openlineage
    enabled: dict[str, Route] = {PREFIX: PassThrough(settings)} if settings.http.registry_passthrough else {}
    if lineage.topic:
        check_topics(settings)
        if lineage.http.enabled:
            enabled[PATH] = LineageRoute(lineage.http, lineage.topic, runtime.clients, runtime.metrics)
    return enabled


def preflight(runtime: Runtime) -> None:
    """Waits for Kafka, and refuses a start that could lose or displace a write."""
    settings, health, lineage = runtime.settings, runtime.health, runtime.settings.openlineage
    _require_features(settings)
    health.keep_trying(runtime.clients.cluster)
    runtime.fencing = health.keep_trying(lambda: _can_fence(runtime))
    runtime.metrics.fencing.set(runtime.fencing)
    if lineage.http.enabled and (topic := lineage.topic):  # the route needs it before the table is read
        health.keep_trying(lambda: ensure_topic(runtime.clients, settings.topics, topic))
    if settings.relay.enabled and (
        danger := health.keep_trying(lambda: replay_danger(settings, runtime.clients))
    ):
        raise StreamhealError(f"{danger}. Stop DataHub's consumer and run `streamheal cutover`")


def _can_fence(runtime: Runtime) -> bool:
    """Whether the loops write in transactions. Raises StreamhealError if they must and cannot."""
    kafka, is_needed = runtime.settings.kafka, must_fence(runtime.settings)
    if kafka.fencing == "off" and not is_needed:
        return False
    found = obstacle(runtime.clients)
    if found is None:
        return True
    message = f"cannot use transactions, {UNFENCED}: {found.cause}. {found.fix}"
    if not is_needed:
        log.warning("%s", message)
        return False
    if kafka.delivery == "at_least_once":
        message += " Or accept that risk with `kafka.fencing: off`."
    raise StreamhealError(message)


def _require_features(settings: Settings) -> None:
    """Raises StreamhealError if DataHub is known to be too old for the settings. It never waits for GMS."""
    needed = [feature for feature in FEATURES if feature.stops_service(settings)]
    if not needed or settings.datahub.server is None:
        return
    quick = settings.datahub.model_copy(update={"timeout_seconds": settings.datahub.lookup_seconds})
    gms = Gms(quick, retries=0)
    try:
        version = gms.core_version()
    except TryAgainError:
        return
    for feature in needed:
        if feature.is_in(version) is False:
            raise gms.missing(feature, version)


def create_topics(runtime: Runtime) -> None:
    settings, clients, topics = runtime.settings, runtime.clients, runtime.settings.topics
    if settings.relay.enabled:
        ensure_topic(clients, topics, topics.output, partitions=len(clients.partitions(topics.input)))
    if settings.relay.enabled or settings.runs_repair:
        ensure_topic(clients, topics, topics.audit, audit_config(topics))
    if topics.dead_letter:
        ensure_topic(clients, topics, topics.dead_letter, KEPT_FOREVER)
