"""AWS Glue's framing: byte 3, a compression byte, the UUID of a schema version, and then Avro.

The registry is asked through boto3, which finds its credentials and its endpoint in its usual places.
"""

import zlib
from functools import cached_property
from importlib.util import find_spec
from typing import Any
from uuid import UUID

from streamheal.errors import SettingsError, TryAgainError, UnreadableError
from streamheal.formats import MAX_RECORD_BYTES
from streamheal.settings import Settings
from streamheal.wire.codec import Codec
from streamheal.wire.envelope import Frame

_PLAIN, _ZLIB = b"\3\0", b"\3\5"
_FRAME_BYTES = 18
_TIMEOUT_SECONDS = 5


class GlueCodec(Codec):
    """Records in Glue's framing. A changed record keeps its compression. A new one has none, as DataHub's."""

    frame = Frame(_PLAIN, 16, "AWS Glue's header, which kafka.glue asks for")
    registry_setting = "kafka.glue"
    registry_advice = (
        "Correct kafka.glue, or give streamheal AWS credentials that allow glue:GetSchemaVersion."
    )

    def __init__(self, settings: Settings, refresh_seconds: float = 60) -> None:
        super().__init__(settings, refresh_seconds)
        assert settings.kafka.glue is not None
        self._glue = settings.kafka.glue
        if find_spec("boto3") is None:
            raise SettingsError("kafka.glue needs the aws extra: pip install 'streamheal[aws]'")

    @classmethod
    def is_chosen(cls, settings: Settings) -> bool:
        return settings.kafka.glue is not None

    @property
    def registry_name(self) -> str:
        return f"the Glue registry {self._glue.registry} in {self._glue.region}"

    def unpack(self, record: bytes) -> bytes:
        if not record.startswith(_ZLIB):
            return record
        inflater = zlib.decompressobj()
        try:
            avro = inflater.decompress(record[_FRAME_BYTES:], MAX_RECORD_BYTES + 1)
        except zlib.error as error:
            raise UnreadableError("bad_avro", f"the record's compressed part is damaged: {error}") from None
        if len(avro) > MAX_RECORD_BYTES:
            raise UnreadableError("bad_avro", f"the record unpacks to more than {MAX_RECORD_BYTES >> 20} MiB")
        if not inflater.eof:
            raise UnreadableError("truncated", "the record's compressed part ends early")
        return _PLAIN + record[len(_ZLIB) : _FRAME_BYTES] + avro

    def repack(self, unpacked: bytes, original: bytes) -> bytes:
        if not original.startswith(_ZLIB):
            return unpacked
        return original[:_FRAME_BYTES] + zlib.compress(unpacked[_FRAME_BYTES:])

    def fetch_schema(self, schema_id: int) -> str:
        version = self._get_version(SchemaVersionId=str(UUID(int=schema_id)))
        if version is None:
            raise UnreadableError("unknown_schema", f"Glue has no schema version {UUID(int=schema_id)}")
        return str(version["SchemaDefinition"])

    def latest(self, subject: str) -> tuple[int, str] | None:
        """Glue also numbers the versions that are pending or that it refused, so those are passed over."""
        schema = {"RegistryName": self._glue.registry, "SchemaName": subject}
        version = self._get_version(SchemaId=schema, SchemaVersionNumber={"LatestVersion": True})
        while version and version["Status"] != "AVAILABLE":
            if version["VersionNumber"] == 1:
                return None
            earlier = {"VersionNumber": version["VersionNumber"] - 1}
            version = self._get_version(SchemaId=schema, SchemaVersionNumber=earlier)
        return (
            None if version is None else (UUID(version["SchemaVersionId"]).int, version["SchemaDefinition"])
        )

    def _get_version(self, **question: Any) -> dict[str, Any] | None:
        """None if Glue has no such version."""
        from botocore.exceptions import ClientError

        try:
            version: dict[str, Any] = self._client.get_schema_version(**question)
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code")
            if code == "EntityNotFoundException":
                return None
            raise TryAgainError(f"{self.registry_name} answered {code}") from None
        except Exception as error:  # only its kind: the text of some holds a header, and so a secret
            raise TryAgainError(f"{self.registry_name} gave no answer: {type(error).__name__}") from None
        if not {"SchemaDefinition", "SchemaVersionId", "Status", "VersionNumber"} <= version.keys():
            raise TryAgainError(f"{self.registry_name} did not answer with a schema")
        return version

    @cached_property
    def _client(self) -> Any:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import NoCredentialsError

        session = boto3.Session(region_name=self._glue.region)
        if session.get_credentials() is None:  # a client that was made without them would never look again
            raise NoCredentialsError
        # The loops retry by themselves, and keep their place in the group meanwhile.
        quick = Config(
            connect_timeout=_TIMEOUT_SECONDS, read_timeout=_TIMEOUT_SECONDS, retries={"total_max_attempts": 1}
        )
        return session.client("glue", config=quick)
