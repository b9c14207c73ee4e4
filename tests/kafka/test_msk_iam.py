"""The IAM login, with dummy keys, on a real broker that checks the token's signature as MSK does."""

import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from scripts import local_kafka
from streamheal.errors import TryAgainError
from streamheal.kafka import msk_iam
from streamheal.kafka.clients import Clients
from streamheal.settings.kafka import KafkaSettings
from tests.support.aws import REGION, SECRET_KEY
from tests.support.brokers import Broker, jvm_obstacle, unavailable
from tests.support.metadata import VIEW
from tests.support.world import World, eventually


@pytest.fixture(autouse=True)
def dummy_credentials(glue_registry):
    msk_iam._token.cache_clear()


@pytest.fixture(scope="module")
def msk(pem, tmp_path_factory):
    """A broker, and the settings that log in to its second listener."""
    if obstacle := jvm_obstacle():
        unavailable(obstacle)
    folder, source = tmp_path_factory.mktemp("msk"), Path(__file__).with_name("MskIamValidator.java")
    subprocess.run(["javac", "-cp", f"{local_kafka.fetch()}/*", "-d", folder / "classes", source], check=True)
    port, listener = local_kafka.free_port(), "listener.name.sasl_ssl.oauthbearer.sasl"
    properties = {
        "ssl.keystore.location": pem / "store.p12",
        "ssl.keystore.password": "changeit",
        "ssl.keystore.type": "PKCS12",
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        f"{listener}.server.callback.handler.class": "MskIamValidator",
        f"{listener}.jaas.config": "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule "
        f'required unsecuredLoginStringClaim_sub="broker" region="{REGION}" secret="{SECRET_KEY}";',
    }
    login = {"bootstrap": f"127.0.0.1:{port}", "msk_iam": {"region": REGION}}
    login["client"] = {"ssl.ca.location": str(pem / "cert.pem")}
    with local_kafka.LocalKafka(
        folder, properties, listeners={"SASL_SSL": port}, plugins=folder / "classes"
    ) as kafka:
        yield Broker(kafka.bootstrap), login


def test_the_service_logs_in_with_the_region_alone_and_relays(msk, registry, tmp_path):
    broker, login = msk
    with closing(World(broker, registry, tmp_path)) as world:
        sent = world.propose(VIEW, "status", {"removed": False})
        service = world.start(kafka=login, log={"level": "debug"}).ready()
        assert [message.value() for message in world.read(at_least=1)] == [sent]
        assert SECRET_KEY not in service.log and "aHR0cHM6Ly9rYWZrYS" not in service.log  # how a token starts


def test_check_names_a_wrong_region_and_missing_credentials(msk, registry, tmp_path, streamheal, monkeypatch):
    broker, login = msk
    with closing(World(broker, registry, tmp_path)) as world:
        elsewhere = world.config(kafka={**login, "msk_iam": {"region": "us-east-2"}})
        assert "Correct kafka.msk_iam.region" in streamheal("check", "--config", elsewhere).stdout

        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        config = world.config(kafka=login)
        assert "found no AWS credentials" in streamheal("check", "--config", config).stdout
        assert streamheal("check", "--settings-only", "--config", config).exit_code == 0


def test_the_expiry_is_given_in_seconds():
    _, expiry = msk_iam.login_config(REGION)["oauth_cb"]("")
    assert expiry == pytest.approx(time.time() + 900, abs=120)


def test_a_client_outlasts_a_failure_to_renew_its_token(msk, monkeypatch):
    token, calls = msk_iam._token(REGION)[0], []

    def short_lived(region):
        calls.append(region)
        if len(calls) == 3:
            raise TryAgainError("STS is away")
        return token, time.time() + 1

    monkeypatch.setattr(msk_iam, "_token", short_lived)
    with (
        closing(Clients(KafkaSettings.model_validate(msk[1]))) as clients,
        closing(clients.reader()) as reader,
    ):
        eventually(lambda: (reader.poll(0.05), len(calls))[1] > 3)
        assert reader.list_topics(timeout=30).brokers
