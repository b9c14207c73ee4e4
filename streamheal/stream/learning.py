"""Teaches the table from proposals that DataHub has not written yet."""

from collections.abc import Sequence
from functools import lru_cache

from streamheal.catalog import Dataset, Table
from streamheal.catalog.events import IN_FLIGHT_ASPECTS, Facets, in_flight_facets
from streamheal.stream.formats import to_send
from streamheal.stream.sender import Send
from streamheal.wire.aspects import field_paths, parse_aspect
from streamheal.wire.envelope import Head

_REMEMBERED = 1000
_SMALL_BYTES = 200


class Learner:
    """For one thread."""

    aspects = IN_FLIGHT_ASPECTS

    def __init__(self, table: Table, topic: str) -> None:
        self._table = table
        self._topic = topic
        self._version = -1
        self._known: dict[str, Dataset] = {}
        """What the changelog and the snapshots say of recent datasets, where nothing in flight differs."""
        self.forget = table.unlearn

    def learn(self, head: Head) -> Sequence[Send]:
        """The next record is healed with this known. What is returned tells the other replicas."""
        if head.entity_type != "dataset" or head.aspect is None:
            return ()
        facets = _facets(head.change_type, head.aspect_name or "", head.aspect)
        if self._table.changes.version != self._version or len(self._known) > _REMEMBERED:
            self._version, self._known = self._table.changes.version, {}
        known = self._known.get(head.entity) or self._table.settled(head.entity)
        if known is not None:
            self._known[head.entity] = known
            for facet, value in facets.items():
                if getattr(known, facet) != value:
                    break
            else:
                return ()
        return [to_send(self._topic, fact) for fact in self._table.learn(head.entity, facets)]


def _facets(change_type: str, name: str, aspect: bytes) -> Facets:
    if name == "schemaMetadata" and change_type not in ("PATCH", "DELETE"):
        return {"exists": True, "columns": field_paths(aspect)}
    if name != "subTypes" or change_type == "PATCH":
        return _small_facets(change_type, name, b"null")
    return (_small_facets if len(aspect) < _SMALL_BYTES else _small_facets.__wrapped__)(
        change_type, name, aspect
    )


@lru_cache(maxsize=_REMEMBERED)
def _small_facets(change_type: str, name: str, aspect: bytes) -> Facets:
    return in_flight_facets(change_type, name, parse_aspect(aspect))
