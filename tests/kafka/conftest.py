import shutil
import subprocess
from contextlib import closing

import pytest

from streamheal.kafka.clients import Clients
from streamheal.kafka.health import Health
from streamheal.kafka.workers import Workers
from tests.support.brokers import unavailable


@pytest.fixture
def clients(world):
    with closing(Clients(world.settings(kafka={"drain_seconds": 0.2}).kafka)) as made:
        yield made


@pytest.fixture
def spawn(clients):
    """Runs `work(health)` in a thread with a stop signal of its own, and gives its Workers."""
    started = []

    def spawn(work):
        health = Health(stall_seconds=60)
        started.append(Workers(health))
        started[-1].spawn("test", lambda: work(health))
        return started[-1]

    yield spawn
    assert [workers for workers in started if not workers.stop(30)] == []


@pytest.fixture(scope="session")
def pem(tmp_path_factory):
    if not shutil.which("openssl"):
        unavailable("needs openssl, to make a certificate")
    folder = tmp_path_factory.mktemp("tls")
    for command in (
        "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem",
        "pkcs12 -export -in cert.pem -inkey key.pem -out store.p12 -passout pass:changeit",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder
