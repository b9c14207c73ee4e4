"""What `streamheal openlineage` tells of its work."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from streamheal.heal.links import Ruled
from streamheal.openlineage.lineage import LINKED, ConvertedEvent, DatasetLink, UnusedLineage

REASONS = {
    "no_dataset": "no dataset of the catalog has this name, or a path expression that covers it",
    "ambiguous_dataset": "several datasets fit this name equally well",
    "out_of_scope": "heal.upstream_platforms leaves its platform out",
    "never": "heal.never forbids the dataset that it would link to",
    "incomplete_table": "the catalog is not known to be complete, so only an exact name links",
    "lookup_failed": "GMS did not answer",
    "unknown_source": "its namespace matches none of openlineage.sources",
    "ambiguous_source": "several of openlineage.sources match it equally well",
    "not_a_topic": "only Pub/Sub topics link, and subscriptions do not",
    "no_name": "its name is empty",
}


@dataclass
class ConversionSummary:
    """Counts the events, and lists the datasets that linked and why the others did not."""

    converted: int = 0
    ignored: int = 0
    invalid: int = 0
    links: set[DatasetLink] = field(default_factory=set)
    facets: Counter[str] = field(default_factory=Counter)
    """Those that had the wrong shape."""
    unused: Counter[UnusedLineage] = field(default_factory=Counter)
    """The events whose lineage is not written in full, by the reason."""
    looping: set[Ruled] = field(default_factory=set)

    def add(self, converted: ConvertedEvent) -> None:
        self.converted += not converted.is_ignored
        self.ignored += converted.is_ignored
        self.unused.update(converted.unused)
        self.links.update(converted.links)

    def lines(self) -> Iterator[str]:
        """Each dataset once, under its result, and then the totals."""
        results = Counter(
            result for *_, result in {(each.label, each.urn, each.result) for each in self.links}
        )
        for result in sorted(results, key=lambda result: (result != LINKED, result)):
            why = f": {REASONS[result]}" if result in REASONS else ""
            yield LINKED if result == LINKED else f"not linked ({result}){why}"
            yield from sorted(
                {f"  {link.label} -> {link.urn}" for link in self.links if link.result == result}
            )
        if self.looping:
            yield "left as written (self_loop): a rule would make a job or a column feed itself"
            yield from sorted({f"  {end.written}" for end in self.looping})
        if self.facets:
            counts = (f"{n} {name}" for name, n in sorted(self.facets.items()))
            yield f"facets ignored for their shape: {', '.join(counts)}"
        for reason, n in sorted(self.unused.items()):
            events = "1 event" if n == 1 else f"{n} events"
            yield f"warning: lineage not written for {events} ({reason}): {reason.explanation}"
        yield f"events: {self.converted} converted, {self.ignored} ignored, {self.invalid} invalid"
        yield f"datasets: {results[LINKED]} linked, {results.total() - results[LINKED]} not linked"
