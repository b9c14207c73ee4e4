"""What producers wrote: an aspect as DataHub would store it without streamheal, and who wrote each name."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import field

from streamheal.formats import Frozen
from streamheal.lineage.proposal import Proposal
from streamheal.names.urns import table_of

NO_RUN = "no-run-id-provided"
"""The runId that GMS stores for a write that has none."""
_MAX_PIPELINES = 16


class WrittenBy(Frozen, frozen=True):
    """The pipelineName, runId and lastObserved of a write."""

    pipeline: str | None = None
    run: str | None = None
    time: int = 0


def written_by(system_metadata: Mapping[str, Any]) -> WrittenBy:
    pipeline, run, time = map(system_metadata.get, ("pipelineName", "runId", "lastObserved"))
    return WrittenBy(
        pipeline if isinstance(pipeline, str) else None,
        run if isinstance(run, str) and run != NO_RUN else None,
        time if isinstance(time, int) else 0,
    )


class Authors(Frozen, frozen=True):
    """Who has written one aspect. After patches or edits, its references may be from several pipelines."""

    last: WrittenBy = WrittenBy()
    earlier: dict[str, WrittenBy] = field(default_factory=dict)
    """By the name of a table as it was written: its writer, where that is another pipeline than the last."""
    first: dict[str, WrittenBy] = field(default_factory=dict)
    """By pipeline, its first write of the aspect. It tells when a fixed recipe first wrote the real table."""

    def of(self, reference: str) -> WrittenBy:
        """The writer of a reference to a table or to one of its columns."""
        return self.earlier.get(table_of(reference), self.last) if self.earlier else self.last

    def after(self, write: WrittenBy, untouched: Iterable[str] = ()) -> "Authors":
        """The authors after a further write, which left the tables named `untouched` to their writers."""
        earlier = {}
        if self.earlier or write.pipeline != self.last.pipeline:
            writers = ((name, self.earlier.get(name, self.last)) for name in untouched)
            earlier = {name: writer for name, writer in writers if writer.pipeline != write.pipeline}
        first = dict(self.first)
        for each in (self.last, write):
            if each.pipeline and len(first) < _MAX_PIPELINES:
                first.setdefault(each.pipeline, each)
        return Authors(write, earlier, first)


class Written(Frozen, frozen=True):
    """One aspect of one entity with the references that its producers wrote, and no edge of streamheal's."""

    entity: str
    aspect_name: str
    aspect: Any
    """None if no producer has written it."""
    authors: Authors = Authors()


def as_written(proposal: Proposal) -> Written:
    """For a whole write, or for the edges that a patch adds."""
    authors = Authors(written_by(proposal.system_metadata))
    return Written(proposal.entity, proposal.aspect_name, proposal.aspect, authors)
