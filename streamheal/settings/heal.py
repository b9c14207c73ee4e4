"""Settings that decide which references are healed, and how."""

from typing import Literal, Self

from pydantic import field_validator, model_validator

from streamheal.settings.section import Section


class UpstreamPlatform(Section):
    """Puts `platform` in scope. The instance and environment only say what a snapshot reads."""

    platform: str
    platform_instance: str | None = None
    env: str = "PROD"

    @field_validator("platform")
    @classmethod
    def _bare_name(cls, platform: str) -> str:
        return platform.strip().removeprefix("urn:li:dataPlatform:")

    @field_validator("env")
    @classmethod
    def _upper_case(cls, env: str) -> str:
        return env.upper()


class HealSettings(Section):
    upstream_platforms: tuple[UpstreamPlatform, ...] = ()
    resolve_all_platforms: bool | None = None
    same_platform: bool = False
    downstream: bool = False
    patches: Literal["skip", "heal"] = "skip"
    stamp_match_type: bool | Literal["auto"] = "auto"
    rules: tuple[Literal["case"], ...] = ("case",)
    skip_pipelines: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _something_is_in_scope(self) -> Self:
        if self.resolve_all_platforms is False and not self.upstream_platforms:
            raise ValueError(
                "resolve_all_platforms is false and upstream_platforms is empty, so nothing would be healed"
            )
        return self

    @property
    def platforms(self) -> frozenset[str] | None:
        """The platforms in scope, or None for all."""
        if self.resolve_all_platforms or not self.upstream_platforms:
            return None
        return frozenset(entry.platform for entry in self.upstream_platforms)
