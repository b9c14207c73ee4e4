"""Turns streamheal's settings into Faust's, and refuses those that Faust cannot honour."""

import ssl
from typing import Any

import faust

from streamheal.errors import SettingsError
from streamheal.settings import Settings

TAKE = 32
"""Faust bounds its buffers in records alone, so each holds only this many."""

_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_MILLISECONDS = {
    "session.timeout.ms": ("broker_session_timeout", 10_000),
    "heartbeat.interval.ms": ("broker_heartbeat_interval", 1000),
    "max.poll.interval.ms": ("broker_max_poll_interval", 300_000),
}
_TRANSLATED = {
    *_MILLISECONDS,
    "client.id",
    "security.protocol",
    *(f"sasl.{name}" for name in ("mechanism", "mechanisms", "username", "password")),
    *(f"ssl.{name}" for name in ("ca.location", "certificate.location", "key.location", "key.password")),
}
# Faust only reads. The producer is librdkafka's, and takes these as they are.
_PRODUCER_ONLY = {"batch.size", "compression.codec", "compression.level", "compression.type", "linger.ms"}


def faust_options(settings: Settings) -> dict[str, Any]:
    """The keyword arguments for `faust.App`."""
    kafka = settings.kafka
    client = {name: str(value) for name, value in kafka.client.items()}
    refused = [f"kafka.client.{name}" for name in sorted(client.keys() - _TRANSLATED - _PRODUCER_ONLY)]
    refused += ["kafka.delivery: exactly_once"] if kafka.delivery == "exactly_once" else []
    refused += ["kafka.oauth_callback"] if kafka.oauth_callback else []
    refused += ["kafka.msk_iam"] if kafka.msk_iam else []
    refused += [] if settings.relay.enabled else ["relay.enabled: false"]
    if refused:
        raise _cannot_honour(", ".join(refused))
    times = {option: _seconds(client, name, default) for name, (option, default) in _MILLISECONDS.items()}
    return {
        **times,
        "broker": [f"kafka://{server.strip().rpartition('://')[2]}" for server in kafka.bootstrap.split(",")],
        "broker_client_id": client.get("client.id", "streamheal"),
        "broker_credentials": _credentials(client),
        "broker_request_timeout": max(90, times["broker_session_timeout"]),
        "broker_max_poll_records": TAKE,
        "stream_buffer_maxsize": 2 * TAKE,
        "consumer_auto_offset_reset": "earliest",
        # A broker that has just restarted may list no partitions, and the group is empty until it asks again.
        "consumer_metadata_max_age_ms": 5000,
        "datadir": settings.state_dir / "faust",
        "table_standby_replicas": 0,
        "topic_allow_declare": False,
        "topic_disable_leader": True,
        "web_enabled": False,  # it would listen on all interfaces
    }


def _seconds(client: dict[str, str], name: str, default: int) -> float:
    try:
        return float(client.get(name, default)) / 1000
    except ValueError:
        raise SettingsError(f"kafka.client.{name} must be a number") from None


def _credentials(client: dict[str, str]) -> object:
    protocol = client.get("security.protocol", "plaintext").upper()
    context = _tls(client) if protocol.endswith("SSL") else None
    if not protocol.startswith("SASL"):
        return context and faust.SSLCredentials(context)
    mechanism = client.get("sasl.mechanism") or client.get("sasl.mechanisms", "GSSAPI")
    if mechanism not in _MECHANISMS:
        raise _cannot_honour(f"kafka.client.sasl.mechanism: {mechanism}")
    return faust.SASLCredentials(
        username=client.get("sasl.username"),
        password=client.get("sasl.password"),
        ssl_context=context,
        mechanism=mechanism,
    )


def _tls(client: dict[str, str]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=client.get("ssl.ca.location"))
        if certificate := client.get("ssl.certificate.location"):
            # With no password at all, OpenSSL would ask for one on the terminal.
            password = client.get("ssl.key.password", "")
            context.load_cert_chain(certificate, client.get("ssl.key.location"), password)
    except OSError as error:
        raise SettingsError(f"kafka.client: cannot load the ssl.* files: {error.strerror}") from None
    return context


def _cannot_honour(what: str) -> SettingsError:
    return SettingsError(f"the Faust application cannot honour {what}. Change that, or use `streamheal run`")
