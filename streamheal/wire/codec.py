"""Reads and writes DataHub's Kafka records. Each framing is one subclass of `Codec`.

A record is a frame, which names a schema in a registry, and then Avro. A subclass says what its frame looks
like and how to ask its registry. Everything else is the same for all framings, and is done here.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar

from cachetools import TTLCache
from cachetools.func import ttl_cache

from streamheal.errors import TryAgainError, UnreadableError
from streamheal.lineage.proposal import Proposal
from streamheal.settings import Settings
from streamheal.wire.envelope import Frame, Head, IsRepeat, never_a_repeat, read_head, record_filter, splice
from streamheal.wire.layout import Layout, Tail

STOCK_TOPIC = "MetadataChangeProposal_v1"


def proposal_topics(settings: Settings) -> list[str]:
    """The topics under whose names a registry may hold the proposals' schema, likeliest first.

    GMS's own registry knows only the topic that GMS is configured with, which is the input or the output
    by layout. The stock topic comes last: in a shared registry it may belong to another DataHub.
    """
    source, sink = settings.topics.input, settings.topics.output
    pair = (source, sink) if settings.relay.enabled and sink != STOCK_TOPIC else (sink, source)
    return list(dict.fromkeys((*pair, STOCK_TOPIC)))


class Codec(ABC):
    """The records of one framing. Any thread may call it, and it asks the registry once for each schema.

    A method that needs a schema raises TryAgainError while the registry is away. A method that is given a
    record raises UnreadableError if the record is damaged, or is not in this framing.
    """

    frame: ClassVar[Frame]
    registry_setting: ClassVar[str]
    """The setting that names the registry, for messages."""
    registry_advice: ClassVar[str]
    """What `check` advises when the registry does not answer."""

    def __init__(self, settings: Settings, refresh_seconds: float = 60) -> None:
        """The schema to write with is looked up again after `refresh_seconds`, since upgrades change it."""
        self.settings = settings
        self.subjects = [self.subject_of(topic) for topic in proposal_topics(settings)]
        self.writing_layout = ttl_cache(1, refresh_seconds)(self.proposal_layout)
        self._layouts: dict[int, Layout] = {}
        self._refusals: TTLCache[int, tuple[str, str]] = TTLCache(maxsize=10_000, ttl=600)
        self._lock = threading.Lock()

    def select(
        self,
        records: Sequence[bytes | None],
        aspects: Collection[str],
        dataset_aspects: Collection[str],
        is_repeat: IsRepeat = never_a_repeat,
    ) -> Iterator[int]:
        """The indexes of the records that are worth decoding, as `record_filter` describes them."""
        known = list(self._layouts)
        return record_filter(self.frame, known, aspects, dataset_aspects, is_repeat)(records)

    def decode(self, record: bytes | None) -> Head:
        """The record up to and including its aspect. This needs no schema, so it never waits."""
        if record is None:
            raise UnreadableError("tombstone", "the record has no value")
        return read_head(self.unpack(record), self.frame)

    def tail(self, head: Head) -> Tail:
        """The rest of a decoded record."""
        return self.layout(head.schema_id).read_tail(head)

    def proposal(self, head: Head) -> Proposal:
        """The whole of a decoded record, with its aspect parsed."""
        return self.layout(head.schema_id).read(head)

    def replace_aspect(self, record: bytes, head: Head, aspect: bytes) -> bytes:
        """`record` with another aspect. Its schema and all of its other fields stay as they were."""
        return self.repack(splice(head, aspect), record)

    def encode(self, proposal: Proposal) -> bytes:
        """A new record, in the newest schema that the registry has for proposals."""
        return self.writing_layout().write(proposal)

    def layout(self, schema_id: int) -> Layout:
        """Raises UnreadableError for an unknown or foreign schema, and remembers that for ten minutes."""
        if layout := self._layouts.get(schema_id):
            return layout
        with self._lock:
            if refusal := self._refusals.get(schema_id):
                raise UnreadableError(*refusal)
            try:
                layout = Layout(self.frame, schema_id, self.fetch_schema(schema_id))
            except UnreadableError as error:
                self._refusals[schema_id] = error.reason, str(error)
                raise
            return self._layouts.setdefault(schema_id, layout)

    def proposal_layout(self) -> Layout:
        """Asks the registry for the schema to write proposals with."""
        found = next(filter(None, map(self.latest, self.subjects)), None) or self.register_proposal_schema()
        if found is None:
            raise TryAgainError(
                f"{self.registry_name} has no subject {' or '.join(self.subjects)}: "
                "topics.input or topics.output must be DataHub's proposal topic"
            )
        return Layout(self.frame, *found)

    # What a framing must provide.

    @classmethod
    @abstractmethod
    def is_chosen(cls, settings: Settings) -> bool:
        """Whether the settings ask for this framing."""

    @property
    @abstractmethod
    def registry_name(self) -> str:
        """The registry as messages name it. It holds no secret."""

    @abstractmethod
    def fetch_schema(self, schema_id: int) -> str:
        """The schema's text. Raises UnreadableError with the reason `unknown_schema` if there is none."""

    @abstractmethod
    def latest(self, subject: str) -> tuple[int, str] | None:
        """The id and the text of the subject's newest schema, if it has one. It must not be cached."""

    # What a framing may change.

    @staticmethod
    def subject_of(topic: str) -> str:
        """The name under which the registry keeps the schema of a topic's values."""
        return topic

    def register_proposal_schema(self) -> tuple[int, str] | None:
        """The last resort when none of `subjects` has a schema. It returns what `latest` would."""
        return None

    def unpack(self, record: bytes) -> bytes:
        """The record as `frame` and plain Avro. A framing that compresses records undoes that here."""
        return record

    def repack(self, unpacked: bytes, original: bytes) -> bytes:
        """The reverse of `unpack`, for a changed copy of `original`."""
        return unpacked
