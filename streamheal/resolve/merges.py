"""What resolving needs to know about stubs beyond the catalog. In a live install, the ledger knows it."""

from collections.abc import Iterable

from mypy_extensions import mypyc_attr

from streamheal.catalog.changes import ChangeFeed


@mypyc_attr(allow_interpreted_subclasses=True)
class Merges:
    """Knows of no earlier merge. That suits a command which reads the lineage of stubs as it needs it."""

    def __init__(self, *, reads_lineage: bool = True) -> None:
        self.merge_changes = ChangeFeed()
        """The case-folded URNs for which one of the answers below has changed."""
        self._reads_lineage = reads_lineage

    def merged_stubs(self, key: str) -> Iterable[str]:
        """The stubs with this case-folded URN that were ever merged. They may have been deleted since."""
        return ()

    def knows_lineage(self, stub: str) -> bool:
        """Whether the stub's upstreams are known, so that they can be carried over."""
        return self._reads_lineage
