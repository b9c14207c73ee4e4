"""Settings for matching columns that have no declared lineage."""

from typing import Literal

from streamheal.settings.section import Section


class ColumnSettings(Section):
    confidence: Literal["high", "medium", "low"] = "medium"
