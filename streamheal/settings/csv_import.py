"""Settings for importing lineage from CSV files."""

from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from streamheal.settings.section import Section

ENVIRONMENTS = frozenset(
    {"CERT", "CORP", "DEV", "EI", "NON_PROD", "PRD", "PRE", "PROD", "QA"}
    | {"RVW", "SANDBOX", "SBX", "SIT", "STG", "TEST", "TST", "UAT"}
)
"""DataHub's FabricType. It refuses a dataset in any other environment."""


def _environment(env: str) -> str:
    if env.upper() not in ENVIRONMENTS:
        raise ValueError(f"must be one of DataHub's environments: {', '.join(sorted(ENVIRONMENTS))}")
    return env.upper()


Environment = Annotated[str, AfterValidator(_environment)]


class Connection(Section):
    platform_instance: str | None = None
    env: Environment | None = None


class CsvSettings(Section):
    env: Environment = "PROD"
    connections: dict[str, Connection] = Field(default_factory=dict)
    """By name, or by `platform/name`. The keys are in lower case."""

    @field_validator("connections")
    @classmethod
    def _folded_names(cls, connections: dict[str, Connection]) -> dict[str, Connection]:
        folded: dict[str, Connection] = {}
        for name, connection in connections.items():
            if folded.setdefault(name.strip().lower(), connection) is not connection:
                raise ValueError(f"'{name}' is given twice; names of connections ignore case")
        return folded
