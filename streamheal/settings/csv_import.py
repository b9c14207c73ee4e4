"""Settings for importing lineage from CSV files."""

from pydantic import Field

from streamheal.settings.section import Section


class Connection(Section):
    platform_instance: str | None = None
    env: str = "PROD"


class CsvSettings(Section):
    connections: dict[str, Connection] = Field(default_factory=dict)
