"""SASL and TLS against a real broker; credentials and TLS against the stand-ins."""

import base64
import json
import ssl
import time
from contextlib import closing

import pytest

from scripts.local_kafka import LocalKafka, free_port
from streamheal.errors import TryAgainError
from streamheal.gms.client import Gms
from streamheal.kafka.clients import Clients
from streamheal.settings import Settings
from streamheal.settings.kafka import KafkaSettings
from streamheal.settings.service import DataHubSettings
from streamheal.wire.framings import codec_for
from tests.support import avro
from tests.support.brokers import Broker, jvm_obstacle, unavailable
from tests.support.gms import GmsStandIn
from tests.support.metadata import VIEW
from tests.support.registry import BuiltInRegistry
from tests.support.world import World, eventually

SECRET = "s3cr3t-of-this-test"
MODULES = {
    "plain": f'plain.PlainLoginModule required user_relay="{SECRET}";',
    "scram-sha-512": "scram.ScramLoginModule required;",
    "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";',
}


def token(config):
    """An OAuth callback, with the unsigned token that a broker takes by default."""
    expires = time.time() + 3600
    parts = {"alg": "none"}, {"sub": "relay", "iat": int(time.time()) - 5, "exp": int(expires)}
    return ".".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts
    ) + ".", expires


@pytest.fixture(scope="module")
def secured(pem, tmp_path_factory):
    """A broker, and the address of its SASL_SSL listener."""
    if obstacle := jvm_obstacle():
        unavailable(f"needs a broker that it can configure: {obstacle}")
    guarded = free_port()
    properties = {
        "ssl.keystore.location": pem / "store.p12",
        "ssl.keystore.password": "changeit",
        "ssl.keystore.type": "PKCS12",
        "sasl.enabled.mechanisms": ",".join(MODULES).upper(),
    }
    for name, module in MODULES.items():
        properties[f"listener.name.sasl_ssl.{name}.sasl.jaas.config"] = (
            f"org.apache.kafka.common.security.{module}"
        )
    folder = tmp_path_factory.mktemp("secured")
    with LocalKafka(folder, properties, listeners={"SASL_SSL": guarded}, users={"relay": SECRET}) as kafka:
        yield kafka, f"127.0.0.1:{guarded}"


def kafka_settings(address, pem, mechanism, password=SECRET):
    client = {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": mechanism,
        "ssl.ca.location": str(pem / "cert.pem"),
    }
    if mechanism == "OAUTHBEARER":
        return {"bootstrap": address, "client": client, "oauth_callback": "tests.kafka.test_security:token"}
    return {"bootstrap": address, "client": {**client, "sasl.username": "relay", "sasl.password": password}}


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512", "OAUTHBEARER"])
def test_it_relays_over_tls_with_each_mechanism(secured, pem, registry, tmp_path, mechanism):
    kafka, address = secured
    with closing(World(Broker(kafka.bootstrap), registry, tmp_path)) as world:
        sent = world.propose(VIEW, "status", {"removed": False})
        service = world.start(kafka=kafka_settings(address, pem, mechanism), log={"level": "debug"}).ready()
        assert [message.value() for message in world.read(at_least=1)] == [sent]
        assert SECRET not in service.log


def test_a_wrong_password_is_named_as_such_and_not_shown(secured, pem, caplog):
    settings = KafkaSettings.model_validate(kafka_settings(secured[1], pem, "PLAIN", "wrong-" + SECRET))
    with closing(Clients(settings)) as clients, pytest.raises(TryAgainError) as raised:
        clients.cluster()
    eventually(lambda: "authentication" in caplog.text.lower(), 1)
    assert SECRET not in caplog.text + str(raised.value) + repr(settings)


def tls(pem, *, mutual=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem / "cert.pem", pem / "key.pem")
    if mutual:
        context.load_verify_locations(pem / "cert.pem")
        context.verify_mode = ssl.CERT_REQUIRED
    return context


@pytest.mark.parametrize(
    ("credentials", "header"),
    [({"username": "u", "password": "p"}, "Basic dTpw"), ({"token": SECRET + "\n"}, f"Bearer {SECRET}")],
)
def test_the_registry_gets_its_credentials_over_mutual_tls(pem, credentials, header):
    def layout(**auth):
        return codec_for(
            Settings(kafka=KafkaSettings(schema_registry_url=server.url, schema_registry_auth=auth))
        ).layout(avro.PROPOSAL)

    files = {"ca_file": pem / "cert.pem", "cert_file": pem / "cert.pem", "key_file": pem / "key.pem"}
    with BuiltInRegistry(tls(pem, mutual=True)) as server:
        server.fault = lambda call: call.headers["Authorization"] != header and (401, {})
        assert layout(**credentials, **files).schema_id == avro.PROPOSAL
        with pytest.raises(TryAgainError, match=r"401: check kafka\.schema_registry_auth"):
            layout(**files)
        with pytest.raises(TryAgainError, match="SSLError"):
            layout(**credentials)


def test_gms_is_trusted_only_by_its_certificate(pem):
    with GmsStandIn(token=SECRET, tls=tls(pem)) as server:
        assert Gms(DataHubSettings(server=server.url, token=SECRET, ca_file=pem / "cert.pem")).aliases_ready()
        with pytest.raises(TryAgainError, match="SSLError"):
            Gms(DataHubSettings(server=server.url, token=SECRET), retries=0).aliases_ready()
