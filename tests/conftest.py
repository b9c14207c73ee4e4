import logging
import os
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from streamheal.cli.main import cli
from tests.support import refusals
from tests.support.aws import GlueRegistry, use_dummy_credentials
from tests.support.brokers import find_broker, unavailable
from tests.support.gms import GmsStandIn
from tests.support.registry import BuiltInRegistry
from tests.support.world import World

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def refused_writes():
    """Fails any test in which the stand-in refused a write because of streamheal."""
    with refusals.watched() as refused:
        yield refused


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with find_broker(tmp_path_factory.mktemp("kafka")) as found:
        yield found


@pytest.fixture(scope="session")
def real_broker(broker):
    if broker.why_mock:
        unavailable(f"needs a real broker: {broker.why_mock}")
    return broker


@pytest.fixture
def registry():
    with BuiltInRegistry() as server:
        yield server


@pytest.fixture
def glue_registry(monkeypatch):
    """While it lasts, boto3 has dummy keys and calls only this server."""
    with GlueRegistry() as server:
        use_dummy_credentials(monkeypatch, server.url)
        yield server


@pytest.fixture
def gms():
    with GmsStandIn() as server:
        yield server


@pytest.fixture
def any_world(broker, registry, tmp_path):
    """For what librdkafka's mock can do too."""
    with closing(World(broker, registry, tmp_path)) as made:
        yield made
    if not broker.why_mock:
        made.delete_topics()


@pytest.fixture
def world(real_broker, any_world):
    return any_world


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("STREAMHEAL_CORPUS")
    if not folder:
        pytest.skip("set STREAMHEAL_CORPUS to real connector output; see docs/reference/testing.md")
    return Path(folder)


@pytest.fixture
def streamheal():
    """Runs a command in this process. A traceback fails the test."""
    handlers = logging.root.handlers[:]
    yield lambda *arguments, **options: CliRunner().invoke(
        cli, list(map(str, arguments)), catch_exceptions=False, **options
    )
    logging.root.handlers[:] = handlers
    logging.getLogger("streamheal").setLevel(logging.NOTSET)
