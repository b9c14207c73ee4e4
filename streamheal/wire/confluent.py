"""Confluent's framing, which is DataHub's default: byte 0, a schema id of 4 bytes, and then Avro.

Its registry is the one that is built into GMS, or any other with Confluent's API.
"""

import os
from collections.abc import Callable
from functools import cached_property
from operator import methodcaller
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from streamheal.errors import StreamhealError, TryAgainError, UnreadableError
from streamheal.logs import redact
from streamheal.settings import Settings
from streamheal.settings.kafka import KafkaSettings
from streamheal.wire.codec import Codec
from streamheal.wire.envelope import Frame

if TYPE_CHECKING:  # it takes 0.3 s to import, which most commands need not pay
    from confluent_kafka.schema_registry import SchemaRegistryClient


class ConfluentCodec(Codec):
    """Records in Confluent's framing, whose schemas are at `kafka.schema_registry_url`."""

    frame = Frame(b"\0", 4, "byte 0 and a schema id")
    registry_setting = "kafka.schema_registry_url"
    registry_advice = (
        "Correct kafka.schema_registry_url (DataHub's own is /schema-registry/api/ on GMS), "
        "or the credentials and TLS files under kafka.schema_registry_auth."
    )

    @classmethod
    def is_chosen(cls, settings: Settings) -> bool:
        return True

    @property
    def registry_name(self) -> str:
        return f"the schema registry at {redact(self.settings.kafka.schema_registry_url.rstrip('/'))}"

    @staticmethod
    def subject_of(topic: str) -> str:
        return f"{topic}-value"

    def fetch_schema(self, schema_id: int) -> str:
        # Registries hold ids as signed 32-bit numbers, and some answer 500 to a larger one.
        schema = self._ask(lambda client: client.get_schema(schema_id)) if schema_id < 1 << 31 else None
        if schema is None:
            raise UnreadableError("unknown_schema", f"the registry has no schema {schema_id}")
        if schema.schema_str is None:
            self._client.clear_caches()  # type: ignore[no-untyped-call]
            raise self._odd()
        return str(schema.schema_str)

    def latest(self, subject: str) -> tuple[int, str] | None:
        self._client.clear_caches()  # type: ignore[no-untyped-call]
        found = self._ask(lambda client: client.get_latest_version(subject))
        usable = found and isinstance(found.schema_id, int) and found.schema.schema_str
        return (found.schema_id, found.schema.schema_str) if usable else None

    def register_proposal_schema(self) -> tuple[int, str] | None:
        """Registers the schema as DataHub's own emitter does.

        A new registry has no subject for proposals yet, and an old built-in one does not serve it.
        """
        from confluent_kafka.schema_registry import Schema
        from datahub.metadata.schemas import getMetadataChangeProposalSchema

        schema = Schema(getMetadataChangeProposalSchema())
        for subject in self.subjects:
            if (schema_id := self._ask(methodcaller("register_schema", subject, schema))) is not None:
                self._client.clear_caches()  # type: ignore[no-untyped-call]  # the id may be another version's
                return schema_id, self.fetch_schema(schema_id)
        return None

    def _ask(self, question: "Callable[[SchemaRegistryClient], Any]") -> Any:
        """None if the registry has no such thing."""
        from confluent_kafka.schema_registry import SchemaRegistryError

        client = self._client
        try:
            return question(client)
        except SchemaRegistryError as error:
            if (status := error.http_status_code) in (400, 404, 422, 501):
                return None
            hint = ": check kafka.schema_registry_auth" if status in (401, 403) else ""
            raise TryAgainError(f"{self.registry_name} answered {status}{hint}") from None
        except (ValueError, TypeError, LookupError, AttributeError):
            raise self._odd() from None
        except Exception as error:  # only its kind: the text of some holds a header, and so a secret
            kind = "SSLError" if "[SSL" in str(error) else type(error).__name__
            raise TryAgainError(f"{self.registry_name} gave no answer: {kind}") from None

    def _odd(self) -> TryAgainError:
        return TryAgainError(
            f"{self.registry_name} did not answer with a schema: check kafka.schema_registry_url"
        )

    @cached_property
    def _client(self) -> "SchemaRegistryClient":
        try:
            return _connect(self.settings.kafka)
        except UnicodeError:  # its repr holds the secret
            raise StreamhealError("kafka.schema_registry_auth holds a character outside Latin-1") from None
        except OSError as error:
            raise StreamhealError(f"kafka.schema_registry_auth: cannot load a TLS file: {error}") from None


def _connect(settings: KafkaSettings) -> "SchemaRegistryClient":
    from confluent_kafka.schema_registry import SchemaRegistryClient
    from urllib3 import make_headers

    auth, url = settings.schema_registry_auth, urlsplit(settings.schema_registry_url)
    files = {
        "ssl.ca.location": auth.ca_file or os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("CURL_CA_BUNDLE"),
        "ssl.certificate.location": auth.cert_file,
        "ssl.key.location": auth.cert_file and auth.key_file,
    }
    bare = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()  # httpx logs its URLs
    config = {"url": bare, "timeout": 5, "max.retries": 0}
    client = SchemaRegistryClient(config | {name: str(path) for name, path in files.items() if path})
    # The client has no setting for redirects, nor for a token without a Confluent Cloud cluster.
    session = client._rest_client.session
    session.follow_redirects = True
    login = url.username and f"{unquote(url.username)}:{unquote(url.password or '')}"
    if auth.username:
        login = f"{auth.username}:{auth.password.get_secret_value() if auth.password else ''}"
    if login:
        session.headers.update(make_headers(basic_auth=login))
    elif auth.token:
        token = auth.token.get_secret_value().strip().encode("latin-1")
        session.headers.update({b"Authorization": b"Bearer " + token})
    return client
