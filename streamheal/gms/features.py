"""The parts of GMS's API that streamheal uses, and the DataHub version that each came in."""

import re
from collections.abc import Callable
from typing import NamedTuple

from streamheal.settings import Settings


class Feature(NamedTuple):
    """One part of GMS's API. docs/how-to/check.md is checked against the list of these."""

    name: str
    since: tuple[int, int]
    needed_for: str
    stops_service: Callable[[Settings], bool] = lambda settings: False
    """Whether the service cannot do what these settings ask without it."""
    limits_service: bool = False
    """Whether the service does less without it, whatever the settings."""

    @property
    def since_text(self) -> str:
        return ".".join(map(str, self.since))

    def is_in(self, version: str | None) -> bool | None:
        """Whether a server of this version has the feature. None if the version has no numbers."""
        numbers = re.match(r"v?(\d+)\.(\d+)", version or "")
        return None if numbers is None else (int(numbers[1]), int(numbers[2])) >= self.since


BATCH_GET = Feature("batchGet", (0, 14), "every read of stored aspects", limits_service=True)
CONDITIONAL_WRITES = Feature(
    "a conditional write",
    (0, 14),
    "repair, undo and the merging of stubs",
    lambda settings: not settings.shadow and settings.runs_repair,
)
ENTITY_SCROLL = Feature(
    "the entity scroll", (0, 15), "snapshots, scans, reports and plans", limits_service=True
)
RELATIONSHIP_SCROLL = Feature(
    "the relationship scroll",
    (1, 6),
    "heal.stubs: retire, and the jobs that explain lists",
    lambda settings: settings.heal.stubs == "retire",
)
MATCH_TYPE = Feature("matchType", (1, 7), "heal.stamp_match_type")

FEATURES = (BATCH_GET, CONDITIONAL_WRITES, ENTITY_SCROLL, RELATIONSHIP_SCROLL, MATCH_TYPE)
