"""Whether the table holds every casing of a name. A partial list would heal onto the wrong twin."""

from collections.abc import Iterable

from streamheal.catalog.records import ChangelogMark, CoverageMark, SnapshotMark


class Coverage:
    """Which platforms and environments the table is known to hold in full. New marks make a new one."""

    def __init__(self, marks: Iterable[CoverageMark], *, assume_complete: bool, has_gms: bool) -> None:
        self.marks = {mark.key: mark for mark in marks}
        changelog = [mark for mark in self.marks.values() if isinstance(mark, ChangelogMark)]
        self.gap = max((mark.gap for mark in changelog), default=0)
        self.snapshots = {
            (mark.platform, mark.env): mark
            for mark in self.marks.values()
            if isinstance(mark, SnapshotMark) and mark.covers >= self.gap
        }
        from_start = (
            bool(changelog) and not self.gap and len(changelog) >= max(mark.partitions for mark in changelog)
        )
        # Where there is a GMS to ask, offset 0 proves too little: the topic may be younger than the catalog.
        self.whole = assume_complete or (None, None) in self.snapshots or (from_start and not has_gms)

    def covers(self, platform: str, env: str) -> bool:
        return self.whole or (platform, env) in self.snapshots
