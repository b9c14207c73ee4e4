"""Spots the proposals that say of a dataset only what the table has already, as most do."""

from streamheal.catalog import Dataset, Table
from streamheal.wire.aspects import field_paths
from streamheal.wire.envelope import aspect_at

_REMEMBERED = 1000


class RepeatFilter:
    """Spares the relay the parsing of a schema or a description that would teach nothing. For one thread."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._version = -1
        self._known: dict[bytes, Dataset] = {}
        """What the changelog and the snapshots say of recent datasets, where nothing in flight differs."""

    def is_repeat(self, urn: bytes, aspect_name: bytes, record: bytes, start: int) -> bool:
        """For a record with one of the aspects that teach the table. `start` is as in its `Head`."""
        if self._table.changes.version != self._version or len(self._known) > _REMEMBERED:
            self._version, self._known = self._table.changes.version, {}
        known = self._known.get(urn) or self._table.settled(urn.decode(errors="replace"))
        if known is None or not known.exists:
            return False
        self._known[urn] = known
        if aspect_name == b"schemaMetadata":
            return known.columns == field_paths(aspect_at(record, start))
        if aspect_name == b"container":
            return known.described
        return known.detailed and (
            aspect_name != b"subTypes" or not (known.shard_set or b"Sharded" in record or b"\\u" in record)
        )
