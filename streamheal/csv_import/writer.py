"""The second half of an import: turns the spool into proposals, and sends them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import starmap
from typing import TYPE_CHECKING

from more_itertools import chunked, constrained_batches

from streamheal.csv_import.cells import shown
from streamheal.csv_import.jobs import Transformation, add_up
from streamheal.csv_import.options import Options
from streamheal.csv_import.proposals import dataset_proposals, flow_proposal, job_proposals
from streamheal.csv_import.report import Reporter
from streamheal.csv_import.spool import LinkRow, Spool
from streamheal.csv_import.stored import ASPECTS, StoredJob, sort_edges
from streamheal.errors import StreamhealError
from streamheal.gms.client import Gms
from streamheal.lineage.edges import Edge
from streamheal.lineage.proposal import Proposal
from streamheal.names.display import counted
from streamheal.wire.aspects import json_size

if TYPE_CHECKING:  # it loads the Kafka client
    from streamheal.csv_import.trail import Trail

_JOBS_PER_READ = 200
_BATCH_BYTES = 4 << 20


class Proposals:
    """The proposals of an import: new datasets first, then each flow before its jobs.

    With `gms`, a job is read before its patch is made.
    """

    def __init__(
        self, spool: Spool, report: Reporter, gms: Gms | None, file: str, options: Options, *, prune: bool
    ) -> None:
        self._spool = spool
        self._report = report
        self._gms = gms
        self._full = options.unknown == "full"
        self._sort_edges = partial(sort_edges, file=file, takes_over=prune and options.prune is True)
        self._prune = prune
        self.trail: Trail | None = None
        """Set it before the proposals are taken, to have their links audited."""
        self.count = 0
        self.pruned = 0

    def __iter__(self) -> Iterator[Proposal]:
        for self.count, proposal in enumerate(self._all(), 1):  # noqa: B020
            yield proposal
            if not self.count % 100:
                self._report.progress(f"made {self.count:,} proposals")
        self._report.clear()

    def _all(self) -> Iterator[Proposal]:
        for dataset in self._spool.datasets():
            yield from dataset_proposals(dataset, full=self._full)
        flow = None
        for job, stored in self._jobs():
            if job.flow != flow:
                flow = job.flow
                yield flow_proposal(job)
            for end in job.looping:
                self._report.say(
                    f"warning: {shown(end.written)} stays as it is spelled, "
                    f"since {shown(job.urn)} would feed itself through {shown(end.urn)}"
                )
            if self.trail:
                self.trail.note(job.urn, job.rewrites, job.edges)
            yield from job_proposals(job, stored, self._stale(job, stored) if stored and self._prune else ())

    def _stale(self, job: Transformation, stored: StoredJob) -> list[Edge]:
        """The imported edges to remove. Either way, the user is told of a job that has some."""
        stale = sorted(stored.imported - job.edges.keys())
        if not stale:
            return []
        edges = counted(len(stale), "edge")
        if not job.whole:  # a skipped row may be the one that an edge stands on
            self._report.say(f"warning: {shown(job.urn)} has a skipped row, so it keeps {edges} from before")
            return []
        if stored.is_shared:
            self._report.say(
                f"warning: another file adds to {shown(job.urn)}, so it keeps {edges} that this file lacks; "
                "--prune leaves only this file's edges"
            )
            return []
        self._report.say(f"pruned: {shown(job.urn)} loses {edges} that the file no longer has")
        self.pruned += len(stale)
        return stale

    def _add_up(self, urn: str, links: Iterable[LinkRow | None]) -> Transformation:
        if self.trail is None:
            return add_up(urn, links)
        return add_up(urn, links, self.trail.undone(urn), audited=True)

    def _jobs(self) -> Iterator[tuple[Transformation, StoredJob | None]]:
        jobs = (job for job in starmap(self._add_up, self._spool.jobs()) if job.edges)
        if self._gms is None:
            yield from ((job, None) for job in jobs)
            return
        for some in chunked(jobs, _JOBS_PER_READ):
            found = self._gms.read([job.urn for job in some], ASPECTS)
            for job in some:
                yield job, self._sort_edges(found[job.urn].aspects if job.urn in found else {})


def send(proposals: Iterable[Proposal], write: Callable[[Sequence[Proposal]], None], batch_size: int) -> None:
    """`write` returns once a batch is safe. A failure says how far the import came."""
    written = 0
    try:
        for batch in constrained_batches(proposals, _BATCH_BYTES, batch_size, json_size, strict=False):
            write(batch)
            written += len(batch)
    except StreamhealError as error:
        raise StreamhealError(
            f"{error}\n{written:,} proposals were acknowledged before that; it is safe to import again"
        ) from None
