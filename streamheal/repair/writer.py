"""The one writer of stored lineage. The ledger and the audit have each repair before DataHub gets it."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Literal

from more_itertools import chunked
from msgspec.structs import replace

from streamheal.errors import SettingsError, StreamhealError
from streamheal.formats import Pair
from streamheal.gms.client import Gms
from streamheal.kafka.clients import Clients
from streamheal.kafka.sender import Sender
from streamheal.ledger.audit import Actor, Audit, audit
from streamheal.lineage.proposal import Proposal
from streamheal.logs import Throttle
from streamheal.repair.decisions import Repair
from streamheal.repair.rest import CONNECTIONS, RestWrite, RestWriter, WriteResult
from streamheal.repair.topics import OutputTopic, RecordKeeper, TopicKeeper
from streamheal.settings import Settings
from streamheal.wire.codec import Codec
from streamheal.wire.conditional import NO_WAY_TO_WRITE, conditional

log = logging.getLogger(__name__)

RepairResult = WriteResult | Literal["too_large"]
_MAY_BE_STORED = ("written", "unanswered")
AUDITED_TOGETHER = 8 * CONNECTIONS
"""So many repairs are audited, and then written. After a crash, some of them may not have been."""


class RepairWriter:
    """Sends repairs as conditional writes: by REST, to the output topic, or in shadow not at all."""

    def __init__(
        self, keeper: RecordKeeper, way: RestWriter | OutputTopic | None, by: Actor, changelog: str
    ) -> None:
        self._keeper = keeper
        self._way = way
        self._by: Actor = by
        self._changelog = changelog
        self._throttle = Throttle(log)

    @property
    def is_shadow(self) -> bool:
        return self._way is None

    @property
    def gets_answers(self) -> bool:
        """Whether a write that is `written` is stored by then. Otherwise it has only been sent or audited."""
        return isinstance(self._way, RestWriter)

    def deliver(self, ledger: Iterable[Pair], repairs: Sequence[Repair]) -> list[tuple[Repair, RepairResult]]:
        """Gives what became of each repair. They must be of different aspects."""
        if not isinstance(self._way, RestWriter):
            return list(zip(repairs, self._without_answers(self._way, ledger, repairs), strict=True))
        results: list[RepairResult] = []
        for some in list(chunked(repairs, AUDITED_TOGETHER)) or [[]]:
            results += self._by_rest(self._way, ledger, some)
            ledger = ()
        return list(zip(repairs, results, strict=True))

    def _by_rest(
        self, rest: RestWriter, ledger: Iterable[Pair], repairs: Sequence[Repair]
    ) -> list[WriteResult]:
        audits = list(map(self._audit, repairs))
        self._keeper.keep(ledger, [record for records in audits for record in records])
        results = rest.write_all(
            [
                RestWrite(
                    self._proposal(each), each.stored.aspect is None and not each.recreates, each.deletes
                )
                for each in repairs
            ]
        )
        not_made = [
            records for records, result in zip(audits, results, strict=True) if result not in _MAY_BE_STORED
        ]
        if not_made:
            self._keeper.keep(
                (), [replace(record, withdrawn=True) for records in not_made for record in records]
            )
        rest.raise_interruption()
        if "forbidden" in results:
            entity = repairs[results.index("forbidden")].stored.entity
            denied = f"datahub.token may not edit {entity}: give it the Edit Entity privilege"
            if self._by != "repair":
                raise StreamhealError(denied)
            self._throttle.warn("forbidden", "%s", denied)
        return results

    def _without_answers(
        self, output: OutputTopic | None, ledger: Iterable[Pair], repairs: Sequence[Repair]
    ) -> list[RepairResult]:
        if output is None:
            self._keeper.keep(ledger, [record for each in repairs for record in self._audit(each)])
            return ["written"] * len(repairs)
        # Encoded first, so that no attempt is on record while the registry is known to be away.
        writes = [output.encode(self._proposal(each)) for each in repairs]
        first_tries = [
            each for each, write in zip(repairs, writes, strict=True) if write and _is_first_try(each)
        ]
        self._keeper.keep(ledger, [record for each in first_tries for record in self._audit(each)])
        output.send_all(filter(None, writes))
        output.drain()
        return ["written" if write else "too_large" for write in writes]

    def _proposal(self, repair: Repair) -> Proposal:
        stored, writer = repair.stored, "undo" if self._by == "undo" else "repair"
        metadata = {**stored.system_metadata, "version": stored.version}
        write = Proposal(stored.entity, stored.aspect_name, repair.aspect, "UPSERT", metadata)
        return conditional(write, stored.unmodified_since, writer)

    def _audit(self, repair: Repair) -> list[Audit]:
        stored, now = repair.stored, int(time.time() * 1000)
        place = (
            (None, None, None)
            if stored.offset is None
            else (self._changelog, stored.partition, stored.offset)
        )
        about = stored.entity, stored.aspect_name
        return audit(*about, repair.changes, self._by, self.is_shadow, stored.system_metadata, place, now)


def _is_first_try(repair: Repair) -> bool:
    return not repair.stored.attempts or repair.stored.attempts[-1].tries <= 1


def require_a_way_to_write(settings: Settings, needed_by: str) -> None:
    """Raises SettingsError if stored lineage cannot be written safely."""
    if not settings.can_repair:
        raise SettingsError(f"{needed_by} has no safe way to write stored lineage. {NO_WAY_TO_WRITE}")


def topic_writer(
    settings: Settings,
    clients: Clients,
    codec: Callable[[], Codec],
    sender: Sender,
    by: Actor,
    *,
    shadow: bool,
) -> RepairWriter:
    """A writer that keeps its records on streamheal's topics, and writes as `repair.via` says."""
    keeper = TopicKeeper(settings, clients, sender)
    way: RestWriter | OutputTopic | None = None
    if not shadow and settings.repairs_by_rest:
        way = RestWriter(partial(Gms, settings.datahub, retries=0), keeper.waiting, patient=by == "repair")
    elif not shadow:
        way = OutputTopic(settings, clients, codec(), sender)
    return RepairWriter(keeper, way, by, settings.topics.changelog)
