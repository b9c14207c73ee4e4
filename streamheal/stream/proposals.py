"""Heals proposals from bytes to bytes. It knows nothing of how they are fetched or delivered."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from streamheal.errors import StreamhealError, UnreadableError
from streamheal.heal import Healer, Resolution
from streamheal.logs import Throttle
from streamheal.stream.metrics import Metrics
from streamheal.stream.sender import Send
from streamheal.wire.aspects import dump_aspect, parse_aspect
from streamheal.wire.envelope import FRAME_BYTES, read_head, skim_aspect_name, splice
from streamheal.wire.registry import Registry

log = logging.getLogger(__name__)


class Record(Protocol):
    """The part of confluent-kafka's Message that healing reads."""

    def value(self) -> bytes | None: ...
    def topic(self) -> str | None: ...
    def partition(self) -> int | None: ...
    def offset(self) -> int | None: ...


@dataclass(slots=True)
class Work:
    """What a batch calls for. Records are named by their place in it; any not named goes on as it came."""

    values: list[bytes | None]
    """The batch as it came."""
    healed: dict[int, bytes] = field(default_factory=dict)
    unreadable: dict[int, str] = field(default_factory=dict)
    ledger: list[Send] = field(default_factory=list)
    """To be acknowledged before any record of the batch is sent."""
    facts: list[Send] = field(default_factory=list)
    audit: dict[int, list[Send]] = field(default_factory=dict)
    """To be sent only for the records that go out healed."""

    outcomes: dict[int, str] = field(default_factory=dict)
    aspects: list[str] = field(default_factory=list)
    skipped_patches: list[str] = field(default_factory=list)
    resolutions: list[Resolution] = field(default_factory=list)


def place(record: Record) -> str:
    return f"{record.topic()}[{record.partition()}] at offset {record.offset()}"


class ProposalHealer:
    """For one thread. Raises TryAgainError while the registry is away; bad input never raises."""

    def __init__(self, healer: Healer, registry: Registry, metrics: Metrics) -> None:
        self._healer = healer
        self._registry = registry
        self._metrics = metrics
        self._throttle = Throttle(log)
        self._known_frames: set[bytes] = set()
        self._wanted = {None, *(name.encode() for name in healer.locations)}

    def heal(self, batch: Sequence[Record]) -> Work:
        work = Work([record.value() for record in batch])
        frames, wanted = self._known_frames, self._wanted
        for index, value in enumerate(work.values):
            if value is None or value[:FRAME_BYTES] not in frames or skim_aspect_name(value) in wanted:
                self._guarded(index, batch[index], work)
        return work

    def count(self, work: Work) -> None:
        """Call once the batch is delivered, so that one which comes again is not counted twice."""
        metrics = self._metrics
        metrics.records.labels("forwarded").inc(len(work.values) - len(work.outcomes))
        for metric, labels in (
            (metrics.records, work.outcomes.values()),
            (metrics.unreadable, work.unreadable.values()),
            (metrics.aspects, work.aspects),
            (metrics.patch_skipped, work.skipped_patches),
        ):
            for label, n in Counter(labels).items():
                metric.labels(label).inc(n)
        metrics.count_references(work.resolutions)

    def _guarded(self, index: int, record: Record, work: Work) -> None:
        try:
            self._examine(index, record, work)
        except UnreadableError as error:
            work.outcomes[index], work.unreadable[index] = "unreadable", error.reason
            self._throttle.warn(error.reason, "cannot read the record in %s: %s", place(record), error)
        except StreamhealError:
            raise
        except Exception as error:  # a fault in healing must not stop the catalog's writes
            work.outcomes[index] = "unchanged"
            work.healed.pop(index, None)
            self._metrics.exceptions.inc()
            self._throttle.warn("exception", "failed to heal the record in %s: %r", place(record), error)

    def _examine(self, index: int, record: Record, work: Work) -> None:
        head = read_head(work.values[index])
        value = work.values[index] or b""
        layout = self._registry.layout(head.schema_id)
        self._known_frames.add(value[:FRAME_BYTES])
        tail = layout.read_tail(value, head)
        name = head.aspect_name or ""
        if name not in self._healer.locations or head.aspect is None or head.change_type == "DELETE":
            return
        if self._healer.skips(tail.pipeline, tail.run):
            work.outcomes[index] = "skipped"
        elif head.change_type == "PATCH":
            work.outcomes[index] = "skipped"
            work.skipped_patches.append(name)
            self._throttle.warn("patch", "a patch of %s passed unhealed, in %s", name, place(record))
        else:
            healed = self._healer.heal(head.entity, name, parse_aspect(head.aspect), pipeline=tail.pipeline)
            work.aspects.append(name)
            work.resolutions += healed.resolutions
            work.outcomes[index] = (
                "healed" if healed.rewrites else "stamped" if healed.changed else "unchanged"
            )
            if healed.changed:
                work.healed[index] = splice(value, head, dump_aspect(healed.aspect))
