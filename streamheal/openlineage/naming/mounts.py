"""Turns a path under a Databricks mount point into the cloud storage path that is mounted there."""

from collections.abc import Iterable

from cachetools import LRUCache

from streamheal.openlineage.events import EventRun, MountPoint
from streamheal.openlineage.naming.identities import Identity, plain_identity
from streamheal.openlineage.naming.namespaces import parse_namespace, segments

_LOCAL = ("dbfs", "file")
_REMEMBERED_RUNS = 1000


class Mounts:
    """The mount points of one Databricks workspace."""

    def __init__(self, points: Iterable[MountPoint] = ()) -> None:
        self._sources = {segments(point.path.removeprefix("dbfs:")): point.url for point in points}
        self._depths = sorted({len(path) for path in self._sources}, reverse=True)

    def __bool__(self) -> bool:
        return bool(self._sources)

    def expand(self, identities: list[Identity]) -> list[Identity]:
        """Puts the storage path before each path that lies under a mount point, so that it is tried first."""
        return [each for identity in identities for each in (self._mounted(identity), identity) if each]

    def _mounted(self, identity: Identity) -> Identity | None:
        if not self._sources or identity.platform.name not in _LOCAL:
            return None
        path, is_file = identity.namespaces[0].path, identity.platform.name == "file"
        if is_file and path[:1] == ("dbfs",):  # the driver sees DBFS under /dbfs
            path, is_file = path[1:], False
        depth = next(
            (each for each in self._depths if each <= len(path) and path[:each] in self._sources), None
        )
        if depth is None or (is_file and depth == 0):
            return None
        source = self._sources[path[:depth]]
        # Databricks' own mounts have a label for a source, such as DatabricksRoot.
        if "://" not in source or not parse_namespace(source).platform.storage:
            return None
        return plain_identity(source, "/".join(path[depth:]))


class RecentMounts:
    """Remembers the mount points of recent runs, because Spark lists them in only some of a run's events.

    Runs with one parent belong to one Spark application, and so share their mount points.
    """

    def __init__(self) -> None:
        self._by_run: LRUCache[str, Mounts] = LRUCache(_REMEMBERED_RUNS)

    def of(self, run: EventRun | None) -> Mounts:
        if run is None:
            return Mounts()
        ids = [each for each in (run.run_id, run.parent_id) if each]
        if run.mount_points:
            self._by_run.update(dict.fromkeys(ids, Mounts(run.mount_points)))
        return next((self._by_run[each] for each in ids if each in self._by_run), Mounts())
