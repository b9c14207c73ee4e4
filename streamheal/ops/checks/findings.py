"""What a check is given, and what it says."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal

from streamheal.kafka.clients import Clients
from streamheal.kafka.topics import topic_config
from streamheal.settings import Settings

COMPACTED = ("topics.catalog", "topics.ledger", "openlineage.runs_topic")
"""The settings that name topics which streamheal also reads back."""


@dataclass(frozen=True, slots=True)
class CheckResult:
    """What one check found, and what to change."""

    status: Literal["ok", "warn", "fail", "skip"]
    message: str
    fix: str | None = None


ok = partial(CheckResult, "ok")
warn = partial(CheckResult, "warn")
"""The service runs, but does less than it could."""
fail = partial(CheckResult, "fail")
"""The service would not start, would stop, or would do harm."""


@dataclass
class Setup:
    """What the checks look at: the settings, and the cluster that they name."""

    settings: Settings
    _resources: ExitStack
    _configs: dict[str, dict[str, str]] = field(default_factory=dict)

    @cached_property
    def clients(self) -> Clients:
        """Raises SettingsError without Kafka."""
        return self._resources.enter_context(closing(Clients(self.settings.kafka)))

    @property
    def reads(self) -> dict[str, str]:
        """The topics of DataHub's records that the enabled parts read, by setting."""
        topics = self.settings.topics
        relayed = {"topics.input": topics.input} if self.settings.relay.enabled else {}
        return {**relayed, "topics.changelog": topics.changelog}

    @property
    def writes(self) -> dict[str, str]:
        """The topics that streamheal writes, by setting."""
        roles = ("output", "catalog", "ledger", "audit", "dead_letter")
        named = {f"topics.{role}": getattr(self.settings.topics, role) for role in roles}
        if self.settings.openlineage.topic:
            named["openlineage.runs_topic"] = self.settings.openlineage.runs_topic
        return {setting: topic for setting, topic in named.items() if topic}

    def exists(self, topic: str) -> bool:
        return topic in self.clients.cluster().topics

    def config(self, topic: str) -> dict[str, str]:
        """Empty for a topic that is missing, or whose settings these credentials may not read."""
        if topic not in self._configs:
            self._configs[topic] = topic_config(self.clients, topic) if self.exists(topic) else {}
        return self._configs[topic]
