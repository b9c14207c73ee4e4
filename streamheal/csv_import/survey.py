"""What one scan of the catalog tells: its platforms, their instances, and how they spell."""

from collections import defaultdict

from streamheal.catalog import Table
from streamheal.names.platforms import NAME_PARTS, PLATFORMS
from streamheal.names.urns import parse_dataset

_MAX_INSTANCE_PARTS = 4


class CatalogSurvey:
    """The catalog's platforms, platform instances and soft-deleted datasets.

    It is taken before the import creates anything, so that a row cannot vouch for another's connection.
    """

    def __init__(self, table: Table) -> None:
        self.platforms: dict[str, str] = {}
        """The catalog's spelling of each platform, by its lower case."""
        self.instances: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
        """Spellings and environments, by platform and instance in lower case.

        An instance is only a prefix of the name. Where a platform's names have no fixed number of parts,
        any prefix may be one.
        """
        self.removed: dict[str, str] = {}
        """The soft-deleted datasets, by key."""
        self.lower_cased = {each.name for each in PLATFORMS if each.lower_cased}
        for dataset in table.datasets():
            urn = parse_dataset(dataset.urn)
            if urn is None:
                continue
            if dataset.removed:
                self.removed[urn.key] = dataset.urn
                continue
            self.platforms.setdefault(urn.platform.lower(), urn.platform)
            parts = urn.name.partition("/")[0].split(".")
            for length in range(min(len(parts) - NAME_PARTS.get(urn.platform, 1), _MAX_INSTANCE_PARTS)):
                instance = ".".join(parts[: length + 1])
                self.instances[urn.platform, instance.lower()].add((instance, urn.env))
            if (dataset.described or dataset.columns) and parts[-1] != parts[-1].lower():
                self.lower_cased.discard(urn.platform)
