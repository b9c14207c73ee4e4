"""Which names each writer uses, and how."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from enum import IntFlag
from functools import cached_property

from msgspec import Struct

from streamheal.analysis.inventory import Inventory
from streamheal.analysis.writers import RUNS, Writer
from streamheal.lineage.edges import Edge
from streamheal.lineage.graph import GraphEdge, references_in
from streamheal.lineage.locations import LOCATIONS, SIBLINGS
from streamheal.names.urns import DATASET_PREFIX, parse_field

_LOCATIONS = {name: {each.path: each for each in locations} for name, locations in LOCATIONS.items()}


class Scope(IntFlag):
    """The settings without which a reference is not healed, where it stands."""

    SAME_PLATFORM = 1
    DOWNSTREAM = 2
    PATCHES = 4


_SAME_PLATFORM, _DOWNSTREAM, _PATCHES = (each.value for each in Scope)  # a flag is slow to combine


class WriteEdges(Struct, gc=False):
    """All that the mentions need of a proposal, to be kept until the catalog is known."""

    writer: Writer
    run: str
    connector: str
    entity: str
    aspect_name: str
    is_patch: bool
    edges: tuple[Edge, ...]

    def drawn(self) -> Iterator[GraphEdge]:
        """Those that join tables, jobs, charts and dashboards, each from its upstream."""
        for edge in self.edges:
            location = _LOCATIONS[self.aspect_name].get(edge.field)
            if location and not location.related:
                yield (self.entity, edge.urn) if location.downstream else (edge.urn, self.entity)


class Mention(Struct, gc=False):
    """One writer's use of a name that no connector has described."""

    references: int = 0
    scopes: int = 0
    columns: set[str] | None = None
    is_read: bool = False
    is_written: bool = False
    """These two say whether the writer states an edge from it, and whether it states one to it."""


class Mentions:
    """Collects, proposal by proposal, the names that each writer refers to or writes lineage on."""

    def __init__(self, inventory: Inventory) -> None:
        self._described = inventory.described
        self.doubtful: dict[Writer, dict[str, Mention]] = defaultdict(dict)
        self.sound: dict[Writer, dict[str, None]] = defaultdict(dict)
        """The described datasets that it names as they are spelled."""
        self.holders: dict[Writer, set[str]] = defaultdict(set)
        """Those of them on which it writes lineage."""
        self.entities: dict[Writer, dict[str, bool]] = defaultdict(dict)
        """Each entity that it writes, and whether that is or refers to a name that is not described."""
        self.columns: dict[str, dict[str, int]] = defaultdict(dict)
        """By table, the columns that anyone refers to, with their scopes."""
        self._connectors: dict[Writer, Counter[str]] = defaultdict(Counter)

    def add(self, write: WriteEdges) -> None:
        writer, holder, has_doubts = write.writer, write.entity, False
        doubtful, sound, locations = (
            self.doubtful[writer],
            self.sound[writer],
            _LOCATIONS[write.aspect_name],
        )
        self._connectors[writer][write.connector] += 1
        own_platform = holder[: holder.find(",") + 1] if holder.startswith(DATASET_PREFIX) else None
        if holder in self._described:
            sound[holder] = None
            self.holders[writer].add(holder)
        elif own_platform:
            own = doubtful.setdefault(holder, Mention())
            own.is_written |= bool(write.edges) and write.aspect_name != SIBLINGS
            has_doubts = True
        for path, reference in references_in(write.edges):
            location, column = locations[path], None
            if location.columns:
                reference, column = parse_field(reference) or ("", None)
            scopes = _PATCHES if write.is_patch else 0
            if location.downstream:
                scopes |= _DOWNSTREAM
            elif own_platform and reference.startswith(own_platform):
                scopes |= _SAME_PLATFORM
            if column:
                columns = self.columns[reference]
                columns[column] = columns.get(column, 0) | scopes
            if reference in self._described:
                sound[reference] = None
            elif reference.startswith(DATASET_PREFIX):
                mention = doubtful.get(reference) or doubtful.setdefault(reference, Mention())
                mention.references += 1
                mention.scopes |= scopes
                mention.is_written |= location.downstream
                mention.is_read |= not (location.downstream or location.related)
                has_doubts = True
                if column:
                    mention.columns = mention.columns or set()
                    mention.columns.add(column)
        entities = self.entities[writer]
        entities[holder] = has_doubts or entities.get(holder, False)

    @cached_property
    def shared(self) -> dict[str, list[Writer]]:
        """The names that several writers use and no connector has described. Runs are not counted."""
        uses = Counter(name for writer, names in self.doubtful.items() if writer != RUNS for name in names)
        found = self.writers_of({name for name, writers in uses.items() if writers > 1})
        return {name: [each for each in writers if each != RUNS] for name, writers in found.items()}

    def writers_of(self, names: Collection[str]) -> dict[str, list[Writer]]:
        """For each of these names that no connector has described, the writers that use it."""
        found = defaultdict(list)
        for writer in sorted(self.doubtful) if names else ():
            for name in self.doubtful[writer]:
                if name in names:
                    found[name].append(writer)
        return dict(found)

    def connector(self, writer: Writer) -> str:
        """The type of source that most of its records point to, or nothing."""
        found = self._connectors[writer]
        return min(filter(None, found), key=lambda name: (-found[name], name), default="")
