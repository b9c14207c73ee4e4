"""What a batch of proposals calls for, as data."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from streamheal.heal import Resolution
from streamheal.heal.flow import Outcome
from streamheal.kafka.sender import Send
from streamheal.metrics import Metrics


@dataclass(frozen=True, slots=True)
class LargeWrite:
    """A write that the broker may refuse. Each function gives the records that correct the ledger."""

    place: str
    unhealed: Callable[[], list[Send]]
    """For when it goes out as it came."""
    unsent: Callable[[], list[Send]]


@dataclass(slots=True)
class HealedBatch:
    """What a batch calls for. Records are named by their place in it; any not named goes on as it came."""

    values: list[bytes | None]
    """The batch as it came."""
    healed: dict[int, bytes] = field(default_factory=dict)
    unreadable: dict[int, str] = field(default_factory=dict)
    ledger: list[Send] = field(default_factory=list)
    """To be sent before any record of the batch."""
    facts: list[Send] = field(default_factory=list)
    audit: dict[int, list[Send]] = field(default_factory=dict)
    """To be sent only for the records that go out healed."""
    large: LargeWrite | None = None
    """If set, it is the batch's last record."""

    sent: int = 0
    outcomes: dict[int, str] = field(default_factory=dict)
    aspects: list[str] = field(default_factory=list)
    skipped_patches: list[str] = field(default_factory=list)
    redirected: list[str] = field(default_factory=list)
    carried: int = 0
    resolutions: list[Resolution] = field(default_factory=list)

    def drop_records(self) -> None:
        """Once they are sent. What stays until the broker has them is only what the metrics need."""
        self.sent += len(self.values)
        self.values, self.healed, self.audit = [], {}, {}
        self.ledger, self.facts = [], []

    def tally(self, index: int, aspect_name: str, outcome: Outcome) -> None:
        """Notes what became of one record, for the metrics."""
        if outcome.action == "examined":
            self.aspects.append(aspect_name)
        elif outcome.action == "patch_skipped":
            self.skipped_patches.append(aspect_name)
        if healed := outcome.healed:
            self.resolutions += healed.resolutions
            self.redirected += [aspect_name] * len(outcome.redirected)
            self.carried += len(outcome.carried)
            rewritten = healed.rewrites or outcome.redirected or outcome.carried
            self.outcomes[index] = "healed" if rewritten else "stamped" if healed.changed else "unchanged"
        elif outcome.action in ("skipped", "patch_skipped"):
            self.outcomes[index] = "skipped"


def count(done: Sequence[HealedBatch], metrics: Metrics) -> None:
    forwarded = sum(batch.sent + len(batch.values) - len(batch.outcomes) for batch in done)
    metrics.records.labels("forwarded").inc(forwarded)
    for metric, labels in (
        (metrics.records, [batch.outcomes.values() for batch in done]),
        (metrics.unreadable, [batch.unreadable.values() for batch in done]),
        (metrics.aspects, [batch.aspects for batch in done]),
        (metrics.patch_skipped, [batch.skipped_patches for batch in done]),
        (metrics.patch_removes, [batch.redirected for batch in done]),
    ):
        for label, n in Counter(chain(*labels)).items():
            metric.labels(label).inc(n)
    metrics.carried.inc(sum(batch.carried for batch in done))
    metrics.count_references(chain(*(batch.resolutions for batch in done)))
