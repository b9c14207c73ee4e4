"""A file or folder inside a folder that is a dataset: `s3:lake/orders/eu/part-0.csv` for `s3:lake/orders`."""

from streamheal.analysis.matching.lookups import NameLookups, folders_above
from streamheal.analysis.mistakes.kind import WholeNameMistake
from streamheal.names.urns import DatasetUrn


def find(urn: DatasetUrn, lookups: NameLookups) -> tuple[str, str] | None:
    for folder in folders_above(urn):
        if real := lookups.described(urn._replace(name=folder)):
            return folder, real
    return None


MISTAKE = WholeNameMistake(
    "path inside a dataset", "inside_dataset", "A connector has described a folder that holds the path.", find
)
