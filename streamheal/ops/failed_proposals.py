"""Follows DataHub's failed-proposal topic, and reports the refused proposals that streamheal had changed.

DataHub's consumer tells no producer of a refusal, so without this such a write would be lost unnoticed. A
proposal that streamheal wrote says so itself. One that the relay rewrote is recognised by its audit records,
so it does not matter which replica relayed it, or whether that replica has restarted since.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import Message
from more_itertools import map_reduce

from streamheal.errors import UnreadableError
from streamheal.gms.client import is_failed_condition
from streamheal.kafka.clients import Clients
from streamheal.kafka.loop import Step
from streamheal.kafka.messages import event_time, place
from streamheal.kafka.rights import group_rights, topic_rights
from streamheal.kafka.sender import Sender
from streamheal.ledger.audit import Audit
from streamheal.lineage.locations import LOCATIONS
from streamheal.lineage.pointers import escape_step
from streamheal.logs import Throttle
from streamheal.runtime.audit_trail import read_audit
from streamheal.runtime.runtime import Runtime
from streamheal.settings import Settings
from streamheal.wire.aspects import dump_aspect, parse_aspect
from streamheal.wire.conditional import WRITER_HEADER
from streamheal.wire.failed_proposals import FailedProposal, FailedProposalReader

log = logging.getLogger(__name__)

_LOOK_AGAIN_SECONDS = 300
_AUDIT_DELAY_SECONDS = 2
"""The relay sends a proposal's audit records after the proposal, so a refusal can come before them."""
_LONGEST_LAG_MS = 86_400_000
"""How far before a refusal its audit records are looked for, at most."""
_REST_FACTOR, _LONGEST_REST_SECONDS = 10, 60
"""After a search of the audit topic the loop rests ten times as long, to leave the process to the relay."""


class Refusal(NamedTuple):
    """A record of the failed-proposal topic, with its place, and its time in epoch milliseconds."""

    proposal: FailedProposal
    place: str
    time: int

    @property
    def earliest_relayed(self) -> int:
        """The relay cannot have seen the proposal before its producer observed the metadata."""
        observed: int = self.proposal.system_metadata.get("lastObserved") or 0
        return (
            observed if self.time - _LONGEST_LAG_MS < observed <= self.time else self.time - _LONGEST_LAG_MS
        )


def failed_group(settings: Settings) -> str:
    return f"{settings.kafka.group}-failed"


def lacking_rights(settings: Settings, clients: Clients) -> list[str]:
    """What these credentials must be granted to follow the topic. They have it if the broker does not say."""
    topics, group = settings.topics, failed_group(settings)
    visible = [topic for topic in (topics.failed, topics.audit) if topic in clients.cluster().topics]
    granted = {f"the topic {name}": rights for name, rights in topic_rights(clients, visible).items()}
    granted[f"the group {group}"] = group_rights(clients, [group])[group]
    return [
        f"READ on {name}" for name, rights in granted.items() if rights is not None and "READ" not in rights
    ]


def follow_failed_proposals(runtime: Runtime) -> None:
    """Starts the loop as soon as the topic exists and may be read. The service runs without it too."""
    settings, clients, health = runtime.settings, runtime.clients, runtime.health
    topic, throttle = settings.topics.failed, Throttle(log, seconds=86_400)

    def why_not() -> str | None:
        if topic not in clients.cluster().topics:
            return f"{topic} does not exist, or these credentials cannot see it (topics.failed)"
        lacking = lacking_rights(settings, clients)
        return f"these credentials lack {' and '.join(lacking)}" if lacking else None

    def start() -> None:
        while cause := health.keep_trying(why_not):
            throttle.warn(cause, "DataHub's refusals go unnoticed, since %s", cause)
            health.sleep(_LOOK_AGAIN_SECONDS)
        # It writes nothing, so it needs no fencing.
        runtime.loop(
            "failed", RefusalCounter(runtime), topic, group=failed_group(settings), sender=Sender(clients)
        )
        runtime.metrics.failed_followed.set(1)

    runtime.workers.spawn("failed-start", start)


class RefusalCounter(Step):
    """Counts and logs each refusal of a proposal that streamheal changed or wrote."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._reader = FailedProposalReader(runtime.codec)
        self._search_after = 0.0
        self._throttle = Throttle(log)

    def process(self, batch: Sequence[Message], sender: Sender) -> None:
        ours, undecided = [], []
        for refusal in self._refusals(batch):
            if by := self._author(refusal.proposal):
                ours.append((refusal, by))
            elif refusal.proposal.aspect_name in LOCATIONS and WRITER_HEADER not in refusal.proposal.headers:
                undecided.append(refusal)
        if undecided:
            ours += [(refusal, "relay") for refusal in self._rewritten(undecided, sender)]
        for (proposal, where, _), by in ours:
            self._runtime.metrics.refused.labels(by).inc()
            message = "DataHub refused the %s of %s, which streamheal (%s) had changed. It is in %s: %.1000r"
            log.error(message, proposal.aspect_name, proposal.entity, by, where, proposal.error)

    def _refusals(self, batch: Sequence[Message]) -> Iterator[Refusal]:
        for message in batch:
            try:
                yield Refusal(self._reader.read(message.value()), place(message), event_time(message))
            except UnreadableError as error:
                self._throttle.warn(error.reason, "cannot read the record in %s: %s", place(message), error)

    def _author(self, proposal: FailedProposal) -> str | None:
        """The part of streamheal that is to blame, where the record itself shows that."""
        settings, metadata = self._runtime.settings, proposal.system_metadata
        if WRITER_HEADER in proposal.headers:
            return None if is_failed_condition(proposal.error) else "repair"
        if metadata.get("runId") == "streamheal-openlineage":
            return "openlineage"
        if metadata.get("pipelineName") == "streamheal-import":
            return "import"
        # A stamp is not audited, and it is a server's only objection if the error names the field.
        may_stamp = (
            settings.relay.enabled and not settings.shadow and settings.heal.stamp_match_type is not False
        )
        return "relay" if may_stamp and "/matchType" in proposal.error else None

    def _rewritten(self, refusals: list[Refusal], sender: Sender) -> list[Refusal]:
        """Those of the refused proposals that the audit topic shows the relay to have rewritten."""
        runtime, topic = self._runtime, self._runtime.settings.topics.audit
        newest = max(each.time for each in refusals)
        audited_at = min(newest / 1000, time.time()) + _AUDIT_DELAY_SECONDS
        while time.time() < max(audited_at, self._search_after):
            runtime.health.sleep(0.25)
            sender.waiting(0)
        if topic not in runtime.clients.cluster().topics:
            return []
        started, since = time.time(), min(each.earliest_relayed for each in refusals)
        waiting = map_reduce(refusals, lambda each: (each.proposal.entity, each.proposal.aspect_name))
        found: dict[str, Refusal] = {}
        for audit in read_audit(runtime.clients, topic, since, newest):
            sender.waiting(0)
            for refusal in waiting.get((audit.entity, audit.aspect), ()):
                if refusal.place not in found and _is_about(audit, refusal.proposal):
                    found[refusal.place] = refusal
        self._search_after = time.time() + min(_LONGEST_REST_SECONDS, _REST_FACTOR * (time.time() - started))
        return list(found.values())


def _is_about(audit: Audit, proposal: FailedProposal) -> bool:
    """Whether the relay made this rewrite in the proposal's run, and the proposal holds its result."""
    if audit.by != "relay" or audit.shadow:
        return False
    # A carried edge is audited under the run of the stub's writer.
    if audit.run != proposal.system_metadata.get("runId") and "stub" not in audit.rule.split("+"):
        return False
    with suppress(UnreadableError):  # the relay passes such an aspect on as it came
        text = dump_aspect(parse_aspect(proposal.aspect))
        return any(dump_aspect(each)[1:-1] in text for each in (audit.after, escape_step(audit.after)))
    return False
