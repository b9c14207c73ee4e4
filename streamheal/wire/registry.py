"""The schema registry, asked once for each schema id."""

import threading
import time
from typing import Any

import requests

from streamheal.errors import StreamhealError, TryAgainError, UnreadableError
from streamheal.logs import redact
from streamheal.settings.kafka import KafkaSettings
from streamheal.wire.layout import Layout

STOCK_SUBJECT = "MetadataChangeProposal_v1-value"

_TIMEOUT_SECONDS = 5
_REFUSAL_SECONDS = 600
_MAX_REFUSALS = 10_000


def registry_session(settings: KafkaSettings) -> requests.Session:
    """A session with the registry's credentials and TLS files."""
    auth = settings.schema_registry_auth
    session = requests.Session()
    if auth.username:
        session.auth = auth.username, auth.password.get_secret_value() if auth.password else ""
    if auth.token:
        session.headers["Authorization"] = f"Bearer {auth.token.get_secret_value().strip()}"
    if auth.ca_file:
        session.verify = str(auth.ca_file)
    if auth.cert_file:
        session.cert = (str(auth.cert_file), str(auth.key_file)) if auth.key_file else str(auth.cert_file)
    return session


class Registry:
    """Safe to share between threads. Raises TryAgainError while the registry gives no usable answer."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._url = settings.schema_registry_url.rstrip("/")
        self._session = registry_session(settings)
        self._layouts: dict[int, Layout] = {}
        self._refusals: dict[int, tuple[float, str, str]] = {}
        self._lock = threading.Lock()

    def layout(self, schema_id: int) -> Layout:
        """Raises UnreadableError for an unknown or foreign schema, and remembers that for ten minutes."""
        if layout := self._layouts.get(schema_id):
            return layout
        with self._lock:
            until, reason, detail = self._refusals.get(schema_id, (0, "", ""))
            if time.monotonic() < until:
                raise UnreadableError(reason, detail)
            try:
                return self._layouts.get(schema_id) or self._layouts.setdefault(
                    schema_id, self._fetch(schema_id)
                )
            except UnreadableError as error:
                if len(self._refusals) >= _MAX_REFUSALS:
                    self._refusals.clear()
                self._refusals[schema_id] = time.monotonic() + _REFUSAL_SECONDS, error.reason, str(error)
                raise

    def proposal_layout(self) -> Layout:
        """The schema to write proposals with. Not cached: an upgrade of DataHub changes it."""
        latest = self._call(f"subjects/{STOCK_SUBJECT}/versions/latest", "schema")
        if latest and isinstance(latest.get("id"), int):
            return Layout(latest["id"], latest["schema"])
        # A new registry has no such subject yet, and an old built-in one does not serve it. Both answer
        # what DataHub's own emitter sends.
        from datahub.metadata.schemas import getMetadataChangeProposalSchema

        registered = self._call(f"subjects/{STOCK_SUBJECT}/versions", "id", getMetadataChangeProposalSchema())
        if registered is None:
            raise TryAgainError(f"the schema registry at {redact(self._url)} has no subject {STOCK_SUBJECT}")
        return self._fetch(registered["id"])

    def _fetch(self, schema_id: int) -> Layout:
        # Registries hold ids as signed 32-bit numbers, and some answer 500 to a larger one.
        answer = self._call(f"schemas/ids/{schema_id}", "schema") if schema_id < 1 << 31 else None
        if answer is None:
            raise UnreadableError("unknown_schema", f"the registry has no schema {schema_id}")
        return Layout(schema_id, answer["schema"])

    def _call(self, path: str, expected: str, schema: str | None = None) -> dict[str, Any] | None:
        place = f"the schema registry at {redact(self._url)}"
        try:
            response = self._session.request(
                "POST" if schema else "GET",
                f"{self._url}/{path}",
                json=schema and {"schema": schema},
                timeout=_TIMEOUT_SECONDS,
                verify=self._session.verify,  # or REQUESTS_CA_BUNDLE would override it
            )
            if response.status_code in (400, 404, 422, 501):
                return None
            if response.status_code in (401, 403):
                raise TryAgainError(
                    f"{place} answered {response.status_code}: check kafka.schema_registry_auth"
                )
            if not response.ok:
                raise TryAgainError(f"{place} answered {response.status_code}")
            answer = response.json()
        except requests.RequestException as error:
            raise TryAgainError(f"{place} gave no answer: {type(error).__name__}") from None
        except UnicodeError:  # its repr holds the secret
            raise StreamhealError("kafka.schema_registry_auth holds a character outside Latin-1") from None
        except OSError as error:
            raise StreamhealError(f"kafka.schema_registry_auth: {error}") from None
        if not (isinstance(answer, dict) and expected in answer):
            raise TryAgainError(f"{place} did not answer with a schema: check kafka.schema_registry_url")
        return answer
