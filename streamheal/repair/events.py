"""Reads changelog events as observations of stored lineage."""

from collections.abc import Collection

from streamheal.heal.written import written_by
from streamheal.ledger.records import SeenAspect
from streamheal.lineage.locations import SCHEMA
from streamheal.names.urns import entity_type
from streamheal.wire.aspects import may_have_foreign_keys, parse_aspect
from streamheal.wire.codec import Codec
from streamheal.wire.conditional import WRITER_HEADER
from streamheal.wire.layout import Tail


class Observation(SeenAspect, frozen=True, kw_only=True):
    """An aspect that was just seen, with what only its changelog event can tell of the write."""

    writer: str | None = None
    """`repair` or `undo`, if the write was streamheal's own."""
    restated: bool = False
    entity_deleted: bool = False
    created: int = 0
    """When GMS says that it made the write, if it does."""

    @property
    def is_ui_edit(self) -> bool:
        """Whether a person has edited the lineage in DataHub's UI, which writes by GraphQL and in no run."""
        properties = self.system_metadata.get("properties") or {}
        by_graphql = properties.get("eventSource") == "GRAPHQL" or properties.get("appSource") == "ui"
        is_edit = self.aspect is not None and not (self.restated or self.writer)
        return by_graphql and is_edit and written_by(self.system_metadata).run is None


def read_observations(
    event: bytes | None,
    aspects: Collection[str],
    codec: Codec,
    *,
    time: int,
    partition: int,
    offset: int,
) -> list[Observation]:
    """None for most events, and one for each of `aspects` when an entity is deleted."""
    head = codec.decode(event)
    name, deleted = head.aspect_name, head.change_type == "DELETE"
    whole_entity = deleted and (name is None or name.lower() == f"{head.entity_type}key".lower())
    names = aspects if whole_entity else [name] if name in aspects else []
    if not names or entity_type(head.entity) is None or not (deleted or head.aspect):
        return []
    # A schema with no foreign key counts as absent, or the ledger would hold every schema.
    deleted |= name == SCHEMA and not may_have_foreign_keys(head.aspect or b"")
    tail = Tail({}, {}) if deleted else codec.tail(head)
    return [
        Observation(
            entity=head.entity,
            aspect_name=each or "",
            aspect=None if deleted else parse_aspect(head.aspect or b""),
            system_metadata=tail.system_metadata,
            time=time,
            unmodified_since=max(time, tail.created),
            partition=partition,
            offset=offset,
            writer=tail.headers.get(WRITER_HEADER),
            restated=head.change_type == "RESTATE",
            entity_deleted=whole_entity,
            created=tail.created,
        )
        for each in names
    ]
