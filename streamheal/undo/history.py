"""Finds the audit records that an operator asks about."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

from streamheal.kafka.clients import Clients
from streamheal.ledger.audit import Audit
from streamheal.ledger.selection import Selection
from streamheal.runtime.audit_trail import read_audit, read_local_audit
from streamheal.settings import Settings


@dataclass
class AuditSearch:
    """Gives the selected records that were made in shadow, or else those that were not, and counts both."""

    settings: Settings
    selection: Selection
    shadow: bool
    found: int = 0
    in_other_mode: int = 0

    def __iter__(self) -> Iterator[Audit]:
        for entity, record in in_span(self.settings, self.selection):
            if not self.selection.matches(entity, record):
                continue
            if record.shadow == self.shadow:
                self.found += 1
                yield record
            else:
                self.in_other_mode += 1


def in_span(settings: Settings, selection: Selection) -> Iterator[tuple[str, Audit]]:
    """Every record of the selection's span of time, after its entity."""
    span = Selection(since=selection.since, until=selection.until)
    for record in whole_audit(settings, span.since, span.until):
        if span.matches(record.entity, record):
            yield record.entity, record


def whole_audit(settings: Settings, since: int | None = None, until: int | None = None) -> Iterator[Audit]:
    """The audit's records, or those from about `since` to about `until`. None if nothing was ever audited."""
    if not settings.has_kafka:
        yield from read_local_audit(settings.state_dir)
        return
    with closing(Clients(settings.kafka)) as clients:
        if settings.topics.audit in clients.cluster().topics:
            yield from read_audit(clients, settings.topics.audit, since, until)


def newest(records: Iterable[Audit], top: int) -> list[Audit]:
    """The last `top` records, or all for 0, oldest first."""
    if not top:
        return sorted(records, key=lambda record: record.time)
    kept = heapq.nlargest(top, enumerate(records), key=lambda each: (each[1].time, each[0]))
    return [record for _, record in reversed(kept)]
