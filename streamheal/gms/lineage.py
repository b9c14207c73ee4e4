"""The one scan of the lineage that GMS has stored, for repair, reports and column lineage."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from streamheal.gms.client import Entity, Gms, MissingFeatureError, RefusedError
from streamheal.gms.datasets import asked_at
from streamheal.heal.carrying import CARRIED_ASPECTS
from streamheal.heal.offline import StoredMetadata
from streamheal.heal.retiring import CURATED, STATUS, Usage, curated_in
from streamheal.lineage.proposal import Proposal

log = logging.getLogger(__name__)

# Column lineage makes a page large, and repair, at its rate limit, must finish one before the scroll expires.
_PAGE_SIZE = 200
_ON_EVERY_SERVER = ("dataset", "dataJob", "chart", "dashboard")


@dataclass(frozen=True)
class LineagePage:
    """Some entities of one type, in the order of their URNs. It may be empty and not the last."""

    entity_type: str
    entities: list[Entity]
    """Each with those of the aspects asked for that it has, which may be none."""
    removed: set[str]
    """The URNs of those that are soft-deleted."""
    total: int
    """How many entities of this type there are."""
    date: int
    """The date for what the page says, in epoch milliseconds."""
    is_last: bool


def holders_of(aspects: Collection[str]) -> dict[str, list[str]]:
    """By entity type, those of `aspects` that DataHub's model lets it have."""
    from datahub.metadata.schema_classes import KEY_ASPECTS  # slow to import

    held = {kind: key.ASPECT_INFO.get("entityAspects", ()) for kind, key in sorted(KEY_ASPECTS.items())}
    return {kind: found for kind, names in held.items() if (found := [n for n in names if n in aspects])}


def warn_skipped(kind: str, error: RefusedError) -> None:
    log.warning("skipping the entity type %s, which this DataHub may not have: %s", kind, error)


def scan_lineage(
    gms: Gms, wanted: Mapping[str, Sequence[str]], skipped: Callable[[str, RefusedError], None] | None = None
) -> Iterator[LineagePage]:
    """Reads the `wanted` aspects, by entity type, with their systemMetadata.

    An older DataHub refuses to list a type that it lacks. `skipped` is told, and the scan goes on.
    Any other refusal is raised.
    """
    for kind, aspects in wanted.items():
        date, started = asked_at(), False
        asked = [f"{kind}Key", "status", *aspects]
        try:
            for page in gms.scroll(kind, asked, system_metadata=True, page_size=_PAGE_SIZE):
                started = True
                entities = [_only(each, aspects) for each in page.entities]
                removed = {e.urn for e in page.entities if e.aspects.get("status", {}).get("removed") is True}
                yield LineagePage(kind, entities, removed, page.total, date, page.cursor is None)
                date = asked_at()
        except RefusedError as error:
            if (
                started
                or kind in _ON_EVERY_SERVER
                or skipped is None
                or isinstance(error, MissingFeatureError)
            ):
                raise
            skipped(kind, error)


@dataclass
class GmsMetadata(StoredMetadata):
    """Asks GMS for what the table does not keep."""

    gms: Gms

    def lineage(self, datasets: Collection[str]) -> Iterator[Proposal]:
        for entity in self.gms.read(sorted(datasets), [*CARRIED_ASPECTS, STATUS]).values():
            for name, aspect in entity.aspects.items():
                yield Proposal(entity.urn, name, aspect, "UPSERT", entity.system_metadata[name])

    def usage(self, stubs: Collection[str]) -> Mapping[str, Usage]:
        found = self.gms.read(sorted(stubs), list(CURATED))
        return {
            urn: Usage(set(self.gms.referrers(urn)), curated_in(found[urn].aspects if urn in found else {}))
            for urn in stubs
        }


def _only(entity: Entity, names: Sequence[str]) -> Entity:
    aspects = {name: entity.aspects[name] for name in names if name in entity.aspects}
    return Entity(entity.urn, aspects, entity.system_metadata)
