"""What the service does before it reads the table."""

from streamheal.errors import StreamhealError
from streamheal.stream.cutover import replay_danger
from streamheal.stream.passthrough import PREFIX, PassThrough
from streamheal.stream.runtime import Runtime


def preflight(runtime: Runtime) -> None:
    """Opens the registry pass-through, waits for Kafka, and refuses a start that needs a cut-over."""
    settings, health = runtime.settings, runtime.health
    if settings.http.registry_passthrough:  # first: DataHub may need it while Kafka is away
        runtime.http.routes[PREFIX] = PassThrough(settings)
    health.insist(runtime.clients.cluster)
    if settings.relay.enabled and (danger := health.insist(lambda: replay_danger(settings, runtime.clients))):
        raise StreamhealError(f"{danger}. Stop DataHub's consumer and run `streamheal cutover`")
