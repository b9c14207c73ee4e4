"""What keeps a merged stub from being soft-deleted: references to it, and the work of people."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from streamheal.lineage.proposal import Proposal
from streamheal.names.urns import DATASET_PREFIX

STATUS = "status"
CURATED = {
    "globalTags": "tags",
    "glossaryTerms": "terms",
    "ownership": "owners",
    "editableDatasetProperties": "description",
    "editableSchemaMetadata": "editableSchemaFieldInfo",
    "documentation": "documentations",
    "institutionalMemory": "elements",
    "domains": "domains",
    "structuredProperties": "properties",
}
"""The aspects in which people put their work, each with the member that holds it."""

_FREE_TEXT = ("properties", "customProperties")


@dataclass
class Usage:
    """What would be lost from sight if a stub were soft-deleted."""

    referrers: set[str] = field(default_factory=set)
    """The entities that point at it."""
    curated: set[str] = field(default_factory=set)
    """Those of CURATED that it has."""


class UsageIndex:
    """Works out the usage of some stubs from proposals. A mention counts even if a later write drops it."""

    def __init__(self, stubs: Container[str]) -> None:
        self._stubs = stubs
        self.usage: dict[str, Usage] = defaultdict(Usage)

    def add(self, proposal: Proposal) -> None:
        if proposal.entity in self._stubs and curated_in({proposal.aspect_name: proposal.aspect}):
            self.usage[proposal.entity].curated.add(proposal.aspect_name)
        for urn in _datasets_in(proposal.aspect):
            if urn in self._stubs and urn != proposal.entity:
                self.usage[urn].referrers.add(proposal.entity)


def curated_in(aspects: Mapping[str, Any]) -> set[str]:
    """Those of the aspects that hold people's work. Any patch of one may."""
    return {
        name
        for name, aspect in aspects.items()
        if name in CURATED
        and (aspect.get(CURATED[name]) or aspect.get("patch") if isinstance(aspect, dict) else aspect)
    }


def _datasets_in(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.startswith(DATASET_PREFIX):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _datasets_in(each)
    elif isinstance(value, dict) and value.get("op") != "remove":
        yield from _datasets_in([each for name, each in value.items() if name not in _FREE_TEXT])
