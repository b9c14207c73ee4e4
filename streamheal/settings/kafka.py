"""Settings for the brokers, the schema registry and the topics."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from streamheal.settings.section import HttpUrl, Section

TopicName = Annotated[str, Field(pattern=r"^[a-zA-Z0-9._-]{1,249}$")]
AwsRegion = Annotated[str, Field(pattern=r"^[a-z]+(-[a-z]+)+-[0-9]+$")]

# The delivery guarantees rest on these, so `kafka.client` may not set them.
_OWNED = frozenset(
    {
        "acks",
        "auto.offset.reset",
        "delivery.report.only.error",
        "enable.auto.commit",
        "enable.auto.offset.store",
        "enable.idempotence",
        "enable.partition.eof",
        "group.id",
        "group.protocol",
        "isolation.level",
        "partition.assignment.strategy",
        "partitioner",
        "request.required.acks",
        "transactional.id",
    }
)


class RegistryAuth(Section):
    """Basic credentials or a bearer token, and TLS files."""

    username: str | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None


class GlueSettings(Section):
    """`kafka.glue`: DataHub's records are in AWS Glue's framing, and their schemas in this registry."""

    region: AwsRegion
    registry: str = Field(default="default-registry", pattern=r"^[a-zA-Z0-9_$#.-]{1,255}$")


class MskIamSettings(Section):
    """`kafka.msk_iam`: the brokers are Amazon MSK's, and take an IAM login."""

    region: AwsRegion


class KafkaSettings(Section):
    """`kafka`: how to reach the brokers and the registry, and the delivery guarantee."""

    bootstrap: str = ""
    schema_registry_url: HttpUrl = "http://localhost:8080/schema-registry/api/"
    schema_registry_auth: RegistryAuth = Field(default_factory=RegistryAuth)
    glue: GlueSettings | None = None
    msk_iam: MskIamSettings | None = None
    client: dict[str, str | bool | int | float] = Field(default_factory=dict, repr=False)
    oauth_callback: str | None = Field(default=None, pattern=r"^[\w.]+:\w+$")
    group: str = Field(default="streamheal", min_length=1)
    delivery: Literal["at_least_once", "exactly_once"] = "at_least_once"
    fencing: Literal["auto", "required", "off"] = "auto"
    batch_size: int = Field(default=5000, ge=1, le=100_000)
    batch_bytes: int = Field(default=16 << 20, ge=1)
    drain_seconds: float = Field(default=20, ge=0)

    @model_validator(mode="after")
    def _one_source_of_tokens(self) -> Self:
        if self.msk_iam and self.oauth_callback:
            raise ValueError("msk_iam makes its own tokens, so remove oauth_callback")
        return self

    @field_validator("fencing", mode="before")
    @classmethod
    def _off(cls, fencing: Any) -> Any:
        """YAML reads a bare `off` as false."""
        return "off" if fencing is False else fencing

    @field_validator("client", mode="before")
    @classmethod
    def _librdkafka_names(cls, client: Any) -> Any:
        """An environment variable cannot hold a dot, so SASL_PASSWORD stands for sasl.password."""
        if not isinstance(client, dict):
            return client or {}
        named = {
            key if "." in key or key == "log_level" else key.replace("_", "."): value
            for key, value in zip(map(str, client), client.values(), strict=True)
        }
        if owned := sorted(_OWNED.intersection(named)):
            raise ValueError(f"streamheal sets {', '.join(owned)} itself, to keep its delivery guarantees")
        return named


class Topics(Section):
    """`topics`: the name of each topic, and how streamheal creates its own."""

    input: TopicName = "MetadataChangeProposal_v1"
    output: TopicName = "MetadataChangeProposal_Healed_v1"
    changelog: TopicName = "MetadataChangeLog_Versioned_v1"
    failed: TopicName = "FailedMetadataChangeProposal_v1"
    catalog: TopicName = "streamheal_catalog_v1"
    ledger: TopicName = "streamheal_ledger_v1"
    audit: TopicName = "streamheal_audit_v1"
    dead_letter: TopicName | None = None
    audit_retention_days: float = Field(default=30, gt=0)
    replication_factor: int | None = Field(default=None, ge=1)
    max_message_bytes: int = Field(default=32 << 20, ge=1 << 20, le=32 << 20)
    segment_bytes: int = Field(default=128 << 20, ge=1 << 20, lt=1 << 31)

    @model_validator(mode="after")
    def _a_record_fits_in_a_segment(self) -> Self:
        if self.segment_bytes < self.max_message_bytes:
            raise ValueError("segment_bytes must be at least max_message_bytes")
        return self
