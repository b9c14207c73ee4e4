"""What the service does before it reads the table."""

from streamheal.stream.runtime import Runtime


def preflight(runtime: Runtime) -> None:
    runtime.health.insist(runtime.clients.cluster)
