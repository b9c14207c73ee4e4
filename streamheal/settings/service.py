"""Settings for the parts of the service."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr

from streamheal.settings.section import HttpUrl, Section


class DataHubSettings(Section):
    """`datahub`: how to reach GMS, and the group of DataHub's own consumer."""

    server: HttpUrl | None = None
    frontend_url: HttpUrl | None = None
    token: SecretStr | None = None
    ca_file: Path | None = None
    timeout_seconds: float = Field(default=30, gt=0, le=60)
    consumer_group: str = Field(default="generic-mce-consumer-job-client", min_length=1)
    lookup_seconds: float = Field(default=2, gt=0, le=30)


class CatalogSettings(Section):
    """`catalog`: when the table counts as complete, and how often GMS is read again."""

    assume_complete: bool = False
    deleted_retention_days: float = Field(default=7, ge=1)
    max_lag_seconds: float = Field(default=60, gt=0)
    snapshot_interval_seconds: float = Field(default=24 * 3600, gt=0)


class LedgerSettings(Section):
    """`ledger`: how long the entries of runs and of deleted entities are kept."""

    run_retention_days: float = Field(default=30, gt=0)
    deleted_retention_hours: float = Field(default=1, gt=0)


class GraphMetricsSettings(Section):
    """`graph_metrics`: how often the whole graph is measured for its gauges, and with how much memory."""

    enabled: bool = True
    interval_seconds: float = Field(default=3600, gt=0)
    max_memory_mb: int = Field(default=1024, ge=1)


class HttpSettings(Section):
    """`http`: the port for probes, metrics and the optional routes."""

    host: str = "127.0.0.1"
    port: int = Field(default=9464, ge=0, le=65535)
    registry_passthrough: bool = False
    stall_seconds: float = Field(default=120, gt=0)


class RelaySettings(Section):
    """`relay`: whether proposals are healed in flight, and what becomes of unreadable ones."""

    enabled: bool = True
    unreadable: Literal["forward", "dead_letter"] = "forward"
    dead_letters_per_minute: int = Field(default=100, ge=1)
    cache_megabytes: float = Field(default=128, ge=0, le=1_000_000)


class RepairSettings(Section):
    """`repair`: whether stored lineage is healed, by which way, and how fast."""

    enabled: bool = False
    via: Literal["auto", "rest", "kafka"] = "auto"
    writes_per_second: float = Field(default=50, gt=0)
    retire_interval_seconds: float = Field(default=3600, gt=0)
    max_backoff_seconds: float = Field(default=300, gt=0)


class LogSettings(Section):
    """`log`: how much is logged, and in which format."""

    level: Literal["debug", "info", "warning", "error"] = "info"
    format: Literal["text", "json"] = "text"
