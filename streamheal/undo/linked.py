"""The origins of the edges that `openlineage` and `import` wrote, which only the audit has."""

from collections.abc import Iterable

from msgspec.structs import replace

from streamheal.heal import Rewrite
from streamheal.heal.origins import as_written, target
from streamheal.ledger.audit import LINKERS, Audit
from streamheal.ledger.records import Stored
from streamheal.lineage.references import references


def with_linked(stored: Stored, records: Iterable[Audit]) -> Stored:
    """`stored` with an origin for each of the audited links that still stands."""
    present, origins = references(stored.aspect_name, stored.aspect), list(stored.origins)
    for each in records:
        link = Rewrite(each.field, each.scope, each.before, each.after, each.rule)
        if each.by in LINKERS and target(link) in present:
            # With `merged`, the writer also named the dataset itself, so that edge stays.
            origins += (
                [link]
                if each.merged is None
                else [replace(link, merged=each.merged), as_written(target(link))]
            )
    return replace(stored, origins=origins)
