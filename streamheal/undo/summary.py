"""Counts rewrites by writer and rule."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from streamheal.ledger.audit import Audit
from streamheal.names.display import writer_name


@dataclass(frozen=True)
class SummaryRow:
    """What one rule did for one writer."""

    pipeline: str
    rule: str
    source: str | None
    """The rewrite or the pin."""
    references: int
    """Each counted once, however often its writer has sent it."""
    entities: int
    rewrites: int
    last: int
    """Epoch milliseconds."""


@dataclass
class _Tally:
    """The counts behind one row. It keeps hashes, so that a month of records fits in memory."""

    references: set[int] = field(default_factory=set)
    entities: set[int] = field(default_factory=set)
    rewrites: int = 0
    last: int = 0


def summarise(records: Iterable[Audit]) -> list[SummaryRow]:
    """The rows with the most references come first."""
    tallies = defaultdict[tuple[str, str, str | None], _Tally](_Tally)
    for each in records:
        tally = tallies[writer_name(each.pipeline, each.run), each.rule, each.source or None]
        tally.references.add(
            hash((each.entity, each.aspect, each.field, each.scope, each.before, each.after))
        )
        tally.entities.add(hash(each.entity))
        tally.rewrites += 1
        tally.last = max(tally.last, each.time)
    rows = [
        SummaryRow(*key, len(each.references), len(each.entities), each.rewrites, each.last)
        for key, each in tallies.items()
    ]
    return sorted(rows, key=lambda row: (-row.references, row.pipeline, row.rule, row.source or ""))
