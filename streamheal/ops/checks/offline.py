"""Finds the settings that pass validation and would still stop the service, without a broker or DataHub."""

import os
import pkgutil
from contextlib import closing

from streamheal.errors import SettingsError
from streamheal.kafka.clients import Clients
from streamheal.kafka.msk_iam import require_signer
from streamheal.settings import Settings
from streamheal.wire.framings import codec_for


def try_settings(settings: Settings) -> None:
    """Raises SettingsError."""
    kafka, datahub = settings.kafka, settings.datahub
    if kafka.oauth_callback:
        try:
            pkgutil.resolve_name(kafka.oauth_callback)
        except (ImportError, AttributeError) as error:
            raise SettingsError(f"kafka.oauth_callback: {error}") from None
    if kafka.msk_iam:
        require_signer()
    codec_for(settings)
    # Only librdkafka knows its properties. With no address and no callback, a client asks nobody.
    client = {**kafka.client, "bootstrap.servers": ""}
    alone = kafka.model_copy(update={"client": client, "oauth_callback": None, "msk_iam": None})
    with closing(Clients(alone)) as clients:
        clients.producer()
        clients.reader().close()

    auth = kafka.schema_registry_auth
    files = {
        "kafka.schema_registry_auth.ca_file": auth.ca_file,
        "kafka.schema_registry_auth.cert_file": auth.cert_file,
        "kafka.schema_registry_auth.key_file": auth.cert_file and auth.key_file,
        "datahub.ca_file": datahub.ca_file if (datahub.server or "").startswith("https") else None,
    }
    for setting, path in files.items():
        if path and not os.access(path, os.R_OK):
            raise SettingsError(f"{setting}: cannot read {path}")
