"""Takes a batch of OpenLineage events, links their datasets, and delivers proposals to DataHub's topic."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Sequence

from confluent_kafka import Message
from msgspec.structs import replace
from prometheus_client import Counter as Metric

from streamheal.errors import StreamhealError, UnreadableError
from streamheal.formats import encode
from streamheal.heal import Rewrite
from streamheal.heal.links import JOB_LINEAGE
from streamheal.kafka.compacted import pairs_to_send
from streamheal.kafka.dead_letters import send_dead_letter
from streamheal.kafka.loop import Start, Step
from streamheal.kafka.messages import place
from streamheal.kafka.publisher import ProposalEncoder
from streamheal.kafka.sender import Sender
from streamheal.ledger.audit import audit
from streamheal.ledger.links import link_records
from streamheal.ledger.records import subject
from streamheal.lineage.edges import Edge
from streamheal.lineage.proposal import Proposal
from streamheal.logs import Throttle
from streamheal.openlineage.changes import DATASET_LINEAGE, EarlierEvents, JobChange, changes_of
from streamheal.openlineage.converter import Converter
from streamheal.openlineage.events import parse_event
from streamheal.openlineage.lineage import LINKED, EventLineage, RunState
from streamheal.openlineage.proposals import SYSTEM_METADATA, dataset_proposals, job_proposals, run_proposals
from streamheal.openlineage.runs import Runs
from streamheal.runtime.replica import Replica
from streamheal.runtime.runtime import Runtime

log = logging.getLogger(__name__)


class OpenLineageStep(Step):
    """The loop's step for OpenLineage: sums up a batch of events, and sends each job and run once."""

    def __init__(self, runtime: Runtime, replica: Replica, runs: Runs | None) -> None:
        """Without `runs` it is in shadow: it links and counts, and sends nothing."""
        self._runtime = runtime
        self._replica = replica
        self._healer = replica.healer()
        self._convert = Converter(self._healer, runtime.settings.openlineage)
        self._runs = runs
        self._sweeps = False
        self._encoder = ProposalEncoder(runtime.codec, runtime.settings.topics.output)
        self._counts: Counter[tuple[Metric, str]] = Counter()  # by label, until the batch is delivered
        self._throttle = Throttle(log)

    def start(self, starts: Sequence[Start], sender: Sender) -> None:
        self._sweeps = any(start.partition == 0 for start in starts)  # so only one replica does

    def process(self, batch: Sequence[Message], sender: Sender) -> None:
        lineage = EventLineage()
        for message in batch:
            self._counts[self._runtime.metrics.openlineage_events, self._take(message, lineage, sender)] += 1
            sender.waiting(1)  # GMS may be asked about each name, and the loop must stay in its group
        if self._runs is None:
            return
        if lineage.jobs or lineage.datasets:
            self._send_lineage(lineage, self._runs, sender)
        if self._sweeps:
            self._runs.sweep(sender)

    def delivered(self) -> None:
        for (metric, label), n in self._counts.items():
            metric.labels(label).inc(n)
        self.forget()

    def forget(self) -> None:
        self._counts.clear()

    def _take(self, message: Message, lineage: EventLineage, sender: Sender) -> str:
        """Adds an event to `lineage`, and returns its outcome."""
        try:
            converted = self._convert(event := parse_event(message.value()))
        except UnreadableError as error:
            self._set_aside(message, error.reason, str(error), sender)
            return "invalid"
        except StreamhealError:
            raise
        except Exception as error:  # a fault in converting one event must not stop the rest
            self._set_aside(message, "exception", repr(error), sender)
            return "failed"
        lineage.add(converted)
        for facet in event.ignored_facets:
            self._counts[self._runtime.metrics.openlineage_facets_ignored, facet] += 1
            self._throttle.warn(facet, "the facet %s in %s has the wrong shape", facet, place(message))
        for link in converted.links:
            self._counts[self._runtime.metrics.openlineage_datasets, link.result] += 1
            if link.result != LINKED:
                self._throttle.warn(
                    link.result, "%r in %s is not linked: %s", link.label, place(message), link.result
                )
        for reason in converted.unused:
            self._counts[self._runtime.metrics.openlineage_lineage_unused, reason] += 1
            self._throttle.warn(
                reason, "lineage in %s is not written (%s): %s", place(message), reason, reason.explanation
            )
        return "ignored" if converted.is_ignored else "converted"

    def _send_lineage(self, lineage: EventLineage, runs: Runs, sender: Sender) -> None:
        ledger, before = self._replica.ledger, runs.read(lineage.runs)
        past = EarlierEvents(before, runs.edges, lambda urn, aspect: ledger.undone(subject(urn, aspect)))
        changes = changes_of(lineage, past, prune=self._runtime.settings.openlineage.prune)
        for change in changes.jobs:
            self._send_job(change, sender)
        for dataset in changes.datasets:
            self._send(dataset_proposals(dataset), sender)
            edges = [*(Edge("upstreams", urn) for urn in dataset.upstreams), *dataset.column_edges]
            self._note_links(dataset.urn, DATASET_LINEAGE, dataset.rewrites, edges, sender)
        for run in changes.runs:
            for aspect_name, rewrites in run.rewrites.items():
                self._note_links(run.state.urn, aspect_name, rewrites, (), sender)
        # Only once the removes are safe: after a crash, they are worked out again from these records.
        sender.drain()
        for change in changes.jobs:
            runs.write_edges(change.job.urn, change.to_remember, sender)
            runs.delete_edges(change.job.urn, change.to_forget, sender)
        self._send_runs({run.state.urn: run.state for run in changes.runs}, before, runs, sender)

    def _send_job(self, change: JobChange, sender: Sender) -> None:
        self._send(job_proposals(change), sender)
        self._note_links(change.job.urn, JOB_LINEAGE, change.rewrites, change.added | change.removed, sender)
        for end in change.looping:
            self._throttle.warn(
                "loop", "%r stays as written, or %r would feed itself", end.written, change.job.urn
            )

    def _note_links(
        self, entity: str, aspect_name: str, rewrites: list[Rewrite], edges: Iterable[Edge], sender: Sender
    ) -> None:
        now, nowhere, about = int(time.time() * 1000), (None, None, None), subject(entity, aspect_name)
        records = link_records(self._replica.ledger, about, rewrites, edges, SYSTEM_METADATA, now)
        sender.send_all(pairs_to_send(self._runtime.settings.topics.ledger, records))
        for each in audit(entity, aspect_name, rewrites, "openlineage", False, SYSTEM_METADATA, nowhere, now):
            sender.send(self._runtime.settings.topics.audit, encode(each), entity.encode())

    def _send_runs(
        self, news: dict[str, RunState], before: dict[str, RunState], runs: Runs, sender: Sender
    ) -> None:
        """Another replica may be writing the same run, and DataHub keeps the last write.

        So each looks again after its own write, and writes again if the run has moved on.
        """
        finished = {urn for urn, run in before.items() if run.ending}
        for urn, run in news.items():
            whole = before.get(urn, run).plus(run)
            runs.write(whole if urn in finished else whole.plus(replace(whole, shown=whole.started)), sender)
        told: dict[str, RunState] = {}
        while True:
            sender.drain()
            due = {urn: run for urn, run in runs.read(news).items() if told.get(urn) != run}
            if not due:
                return
            for urn, run in due.items():
                is_late = urn in finished or (run.ending is not None and news[urn].ending is None)
                is_news = news[urn].started is not None and urn not in told
                self._send(run_proposals(run, with_start=is_news and not is_late), sender)
            told |= due

    def _send(self, proposals: Iterable[Proposal], sender: Sender) -> None:
        now = {"lastObserved": int(time.time() * 1000)}
        for each in proposals:
            sender.send(*self._encoder.encode(replace(each, system_metadata=each.system_metadata | now)))

    def _set_aside(self, message: Message, reason: str, detail: str, sender: Sender) -> None:
        self._throttle.warn(reason, "the event in %s is set aside: %s", place(message), detail)
        topic = self._runtime.settings.topics.dead_letter
        if topic and self._runs is not None:
            send_dead_letter(sender, topic, message, [], reason=reason, detail=detail)
