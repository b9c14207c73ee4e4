"""All settings together, and the rules that span sections."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from streamheal.settings.columns import ColumnSettings
from streamheal.settings.csv_import import CsvSettings
from streamheal.settings.heal import HealSettings
from streamheal.settings.kafka import KafkaSettings, Topics
from streamheal.settings.openlineage import OpenLineageSettings
from streamheal.settings.plan import PlanSettings
from streamheal.settings.section import Section
from streamheal.settings.service import (
    CatalogSettings,
    DataHubSettings,
    GraphMetricsSettings,
    HttpSettings,
    LedgerSettings,
    LogSettings,
    RelaySettings,
    RepairSettings,
)


class Settings(Section):
    """Every setting, by section, as a settings file holds them."""

    kafka: KafkaSettings = Field(default_factory=KafkaSettings)
    topics: Topics = Field(default_factory=Topics)
    datahub: DataHubSettings = Field(default_factory=DataHubSettings)
    catalog: CatalogSettings = Field(default_factory=CatalogSettings)
    ledger: LedgerSettings = Field(default_factory=LedgerSettings)
    state_dir: Path = Path(".streamheal")
    http: HttpSettings = Field(default_factory=HttpSettings)
    graph_metrics: GraphMetricsSettings = Field(default_factory=GraphMetricsSettings)
    log: LogSettings = Field(default_factory=LogSettings)
    relay: RelaySettings = Field(default_factory=RelaySettings)
    repair: RepairSettings = Field(default_factory=RepairSettings)
    shadow: bool = False
    heal: HealSettings = Field(default_factory=HealSettings)
    plan: PlanSettings = Field(default_factory=PlanSettings)
    columns: ColumnSettings = Field(default_factory=ColumnSettings)
    openlineage: OpenLineageSettings = Field(default_factory=OpenLineageSettings)
    csv: CsvSettings = Field(default_factory=CsvSettings)

    @property
    def runs_repair(self) -> bool:
        """Only repair carries lineage, so it also runs where the settings merge stubs or rename tables."""
        return self.repair.enabled or self.heal.merges_stubs

    @property
    def has_kafka(self) -> bool:
        """Without Kafka there is no service, and commands keep the ledger in the state folder."""
        return bool(self.kafka.bootstrap or self.kafka.client.get("bootstrap.servers"))

    @property
    def repairs_by_rest(self) -> bool:
        """Whether writes to stored lineage go to GMS's API. They go by Kafka only if `repair.via` says so."""
        return self.repair.via != "kafka"

    @property
    def can_repair(self) -> bool:
        return self.datahub.server is not None or not self.repairs_by_rest

    @model_validator(mode="after")
    def _rest_has_a_server(self) -> Self:
        if self.repair.via == "rest" and self.datahub.server is None:
            raise ValueError("repair.via is rest, so datahub.server must be set")
        return self

    @model_validator(mode="after")
    def _topics_are_distinct(self) -> Self:
        roles = ["output", "changelog", "catalog", "ledger", "audit", "dead_letter"]
        if self.relay.enabled:
            roles.insert(0, "input")
        taken: dict[str, str] = {}
        for role in roles:
            name = getattr(self.topics, role)
            if name and taken.setdefault(name, role) != role:
                raise ValueError(
                    f"topics.{taken[name]} and topics.{role} are both '{name}'; they must differ"
                )
        return self

    @model_validator(mode="after")
    def _dead_letters_have_a_topic(self) -> Self:
        if self.relay.unreadable == "dead_letter" and not self.topics.dead_letter:
            raise ValueError("relay.unreadable is dead_letter, so topics.dead_letter must be set")
        return self
