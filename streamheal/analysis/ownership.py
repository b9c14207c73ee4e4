"""Reads the owners of entities, from metadata files or from DataHub."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from streamheal.errors import UnreadableError
from streamheal.gms.client import Gms
from streamheal.gms.lineage import holders_of
from streamheal.lineage.edges import operations_of
from streamheal.lineage.proposal import Proposal
from streamheal.names.urns import entity_type

OWNERSHIP = "ownership"

ReadOwners = Callable[[Collection[str]], Mapping[str, list[str]]]


class FileOwners:
    """Collects the owners that metadata files give their entities."""

    def __init__(self) -> None:
        self._owners: dict[str, list[str]] = {}

    def __call__(self, urns: Collection[str]) -> Mapping[str, list[str]]:
        return self._owners

    def take(self, write: Proposal) -> None:
        """For a write of `ownership`."""
        if not write.is_patch:
            self._owners[write.entity] = _owners_in(write.aspect)
            return
        with suppress(UnreadableError):  # DataHub refuses it too
            for operation in operations_of(write.aspect):
                if isinstance(operation, dict) and str(operation.get("path")).startswith("/owners/"):
                    owner = operation["path"].split("/")[2]
                    others = [each for each in self._owners.get(write.entity, ()) if each != owner]
                    self._owners[write.entity] = (
                        others if operation.get("op") == "remove" else [*others, owner]
                    )


def owners_in_gms(gms: Gms, urns: Collection[str]) -> Mapping[str, list[str]]:
    kinds = holders_of([OWNERSHIP])
    found = gms.read([urn for urn in sorted(urns) if entity_type(urn) in kinds], [OWNERSHIP])
    return {urn: _owners_in(entity.aspects.get(OWNERSHIP)) for urn, entity in found.items()}


def _owners_in(aspect: Any) -> list[str]:
    entries = aspect.get("owners") if isinstance(aspect, dict) else None
    owners = (
        [each.get("owner") for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []
    )
    return list(dict.fromkeys(each for each in owners if isinstance(each, str)))
