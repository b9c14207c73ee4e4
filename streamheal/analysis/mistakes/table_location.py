"""The storage path of a table in place of the table: `s3:lake/orders` for `glue:sales.orders`."""

from streamheal.analysis.matching.lookups import NameLookups, folders_above
from streamheal.analysis.mistakes.kind import WholeNameMistake
from streamheal.names.urns import DatasetUrn


def find(urn: DatasetUrn, lookups: NameLookups) -> tuple[str, str] | None:
    for folder in (urn.name, *folders_above(urn)):
        if real := lookups.stored_at(urn._replace(name=folder)):
            return folder, real
    return None


MISTAKE = WholeNameMistake(
    "storage path of a table",
    "table_location",
    "The table's properties give this path as its location.",
    find,
)
