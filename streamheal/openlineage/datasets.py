"""Links the datasets of one event, and finds which of them a name in a lineage facet means."""

from fnmatch import fnmatchcase

from streamheal.heal.links import End
from streamheal.openlineage.events import EventDataset
from streamheal.openlineage.lineage import LINKED, DatasetLink
from streamheal.openlineage.naming.identities import Identity, identities, plain_identity
from streamheal.openlineage.naming.linker import DatasetLinker
from streamheal.openlineage.naming.mounts import Mounts
from streamheal.openlineage.naming.namespaces import Namespace
from streamheal.openlineage.naming.shapes import parts


class EventDatasets:
    """The datasets of one event.

    Lineage facets name a dataset without its facets, and often in another spelling than `inputs` and
    `outputs` do. Add the listed datasets first, so that `find` can tie those names to them.
    """

    def __init__(self, linker: DatasetLinker, mounts: Mounts, entity: str) -> None:
        """`entity` is the URN that rewrites and pins with `entity` are compared with."""
        self.entity = entity
        self.links: dict[DatasetLink, None] = {}
        """Every dataset so far, in order."""
        self._linker = linker
        self._mounts = mounts
        self._by_spelling: dict[tuple[str, str], DatasetLink] = {}
        self._by_last_part: dict[str, dict[Identity, DatasetLink]] = {}
        self._folders: dict[Namespace, DatasetLink] = {}
        self._globs: dict[Namespace, DatasetLink] = {}

    def add(self, dataset: EventDataset, *, is_input: bool = False) -> DatasetLink:
        link = self._link(self._mounts.expand(identities(dataset)))
        self.links[link] = None
        for spelling in dataset.spellings:
            self._by_spelling.setdefault(spelling, link)
            for known in self._identities(*spelling):
                self._by_last_part.setdefault(_last_part(known), {}).setdefault(known, link)
                if is_input and known.url:
                    (self._globs if "*" in known.name else self._folders).setdefault(
                        known.namespaces[0], link
                    )
        return link

    def find(self, namespace: str, name: str, *, is_source: bool = True) -> DatasetLink:
        """The one listed dataset that the name can mean, or else the dataset of that name.

        A source may also be a file in a listed input, and then it stands for that input.
        """
        if link := self._by_spelling.get((namespace, name)):
            return link
        wanted = self._identities(namespace, name)
        listed = self._listed_as(wanted)
        link = listed[0] if len(listed) == 1 else self._link(wanted)
        folder = next(filter(None, map(self._input_holding, wanted)), None) if is_source else None
        # A file that the catalog has says more than a folder that the catalog lacks.
        if folder and not listed and (folder.result == LINKED or link.result != LINKED):
            link = folder
        self._by_spelling[namespace, name] = link
        self.links[link] = None
        return link

    def is_listed(self, namespace: str, name: str) -> bool:
        """Whether the name can mean a listed dataset, even if it can mean several."""
        return bool(self._listed_as(self._identities(namespace, name)))

    def column(self, link: DatasetLink, name: str) -> End:
        return self._linker.column(link, name, self.entity)

    def _identities(self, namespace: str, name: str) -> list[Identity]:
        return self._mounts.expand([plain_identity(namespace, name)])

    def _listed_as(self, wanted: list[Identity]) -> list[DatasetLink]:
        found = {
            link
            for identity in wanted
            for known, link in self._by_last_part.get(_last_part(identity), {}).items()
            if _may_be(identity, known)
        }
        return list(found)

    def _input_holding(self, file: Identity) -> DatasetLink | None:
        """The deepest listed input whose folder, or whose pattern with `*`, covers this path."""
        if not file.url:
            return None
        where = file.namespaces[0]
        for depth in range(len(where.path), -1, -1):
            folder = where._replace(path=where.path[:depth])
            if folder in self._folders:
                return self._folders[folder]
            for pattern, link in self._globs.items():
                if _covers(pattern, folder):
                    return link
        return None

    def _link(self, candidates: list[Identity]) -> DatasetLink:
        return self._linker.link(candidates, self.entity)


def _last_part(identity: Identity) -> str:
    return parts(identity.name.lower())[-1] if identity.platform.is_qualified else identity.name


def _covers(pattern: Namespace, folder: Namespace) -> bool:
    if len(pattern.path) != len(folder.path) or pattern._replace(path=folder.path) != folder:
        return False
    return all(map(fnmatchcase, folder.path, pattern.path))


def _may_be(wanted: Identity, known: Identity) -> bool:
    """Whether they differ only in how the namespace is spelled, or in qualifiers that `wanted` leaves out."""
    mine, theirs = wanted.namespaces[0], known.namespaces[0]
    if (
        mine.platform != theirs.platform
        or mine.path != theirs.path
        or (mine.hosts and mine.hosts != theirs.hosts)
    ):
        return False
    if wanted.url or not wanted.platform.is_qualified:
        return wanted.name == known.name
    short = parts(wanted.name.lower())
    return wanted.database in (None, known.database) and parts(known.name.lower())[-len(short) :] == short
