"""Recognises a database that has moved to another platform or instance, or has been renamed.

Its tables are in the catalog twice: under old names, which lineage still uses, and under new ones. If the
old ones are soft-deleted, the move is accepted. While both are live a replica looks the same, so a person is
asked.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice

from more_itertools import map_reduce

from streamheal.analysis.evidence.clue import Clue
from streamheal.analysis.inventory import Inventory
from streamheal.analysis.matching.changes import (
    NameChange,
    PlaceKey,
    TablePlace,
    between,
    locate,
    place_of,
    split,
    take_apart,
)
from streamheal.analysis.matching.model import Correction
from streamheal.analysis.matching.namesakes import MAX_NAMESAKES
from streamheal.analysis.matching.views import Views
from streamheal.analysis.matching.words import COPY, REGION_OR_NUMBER, first_of
from streamheal.analysis.mentions import Mentions
from streamheal.analysis.mistakes.kind import NameDifference, Risk
from streamheal.analysis.writers import Writer, is_job
from streamheal.lineage.graph import Graph
from streamheal.names.platforms import holds_tables
from streamheal.names.urns import fold

_MIN_TABLES = 3
_MOVED_SHARE = 0.8
_MAX_COMPARED = 20
"""So many tables of a database have their columns compared."""

_DELETED = Clue("move", 6, "The tables under the old names are soft-deleted.")
_SAME_TABLES = Clue(
    "move", 2, "Nearly all tables of the old database are in the new one, and no edge joins them."
)
_BOTH_LIVE = Clue("may_be_a_copy", -1, "Both are still in the catalog, as they would be for a replica.")


@dataclass
class _Move:
    """One database, and one place that it may have moved to."""

    names: NameDifference
    database: TablePlace
    targets: dict[str, str] = field(default_factory=dict)
    """The new URN of each old table."""
    deleted: int = 0

    @property
    def is_deleted(self) -> bool:
        """A writer that names a soft-deleted table may bring it back, so half of them are enough."""
        return 2 * self.deleted >= len(self.targets)


_Uses = dict[str | None, list[tuple[Writer, str, int]]]
"""By the case-folded URN of an old table: each writer, its spelling, and how often it refers to that."""


def find_moves(
    inventory: Inventory, schemas: Counter[PlaceKey], views: Views, graph: Graph, mentions: Mentions
) -> tuple[list[Correction], list[Correction]]:
    """The moves that are certain, and those that are possible. `schemas` counts the described tables."""
    sizes = schemas + Counter(locate(urn)[0] for urn in inventory.removed)
    tables_in: Counter[TablePlace] = Counter()
    for key, size in sizes.items():
        tables_in[place_of(key).database] += size
    moves = [
        move
        for move in _moves_by_name(list(_schema_pairs(sizes, schemas, views)), inventory)
        if len(move.targets) >= max(_MIN_TABLES, _MOVED_SHARE * tables_in[move.database])
        and _could_be_one_database(move, inventory, graph)
    ]
    destinations = Counter(move.database for move in moves)
    uses = _uses_of_old_names(moves, mentions)
    certain, possible = list[Correction](), list[Correction]()
    for same in map_reduce(moves, lambda move: (move.names.change, move.is_deleted)).values():
        if correction := _as_correction(same, uses, graph, mentions):
            is_certain = same[0].is_deleted and all(destinations[move.database] == 1 for move in same)
            (certain if is_certain else possible).append(correction)
    return certain, possible


def _schema_pairs(
    old: Iterable[PlaceKey], new: Mapping[PlaceKey, int], views: Views
) -> Iterator[tuple[TablePlace, TablePlace]]:
    """The schemas of one name in one environment. A common name is told by its database too."""
    places = [place_of(key) for key in old if key[2].endswith(".") and holds_tables(key[0])]
    for same in map_reduce(places, lambda place: (place.env, place.parts[-1])).values():
        is_common = len(same) > MAX_NAMESAKES
        for alike in map_reduce(same, lambda place: place.parts[-2:]).values() if is_common else [same]:
            if 1 < len(alike) <= MAX_NAMESAKES:
                live = sorted(each for each in alike if each.key in new)
                for place in alike:
                    same_tables = {place, *views.of(place)}
                    yield from ((place, other) for other in live if other not in same_tables)


def _moves_by_name(pairs: list[tuple[TablePlace, TablePlace]], inventory: Inventory) -> Iterable[_Move]:
    tables: dict[TablePlace, dict[str, str]] = {place: {} for place in set(chain.from_iterable(pairs))}
    by_key = {place.key: found for place, found in tables.items()}
    for urn in chain(inventory.removed, inventory.described) if pairs else ():
        key, table = locate(urn)
        if key in by_key:
            by_key[key][table] = urn
    moves: dict[tuple[NameChange, TablePlace], _Move] = {}
    for old, new in pairs:
        if tables[old].keys().isdisjoint(tables[new]):
            continue
        change, database = between(old, new), old.database
        names = NameDifference(change, len(old.parts) - len(change.head))
        move = moves.setdefault((change, database), _Move(names, database))
        for table, urn in tables[old].items():
            if (target := tables[new].get(table)) and target in inventory.described:
                move.targets[urn] = target
                move.deleted += urn not in inventory.described
    return [moves[key] for key in sorted(moves)]


def _could_be_one_database(move: _Move, inventory: Inventory, graph: Graph) -> bool:
    names = move.names
    are_regions = first_of(REGION_OR_NUMBER, names.old_words) and first_of(REGION_OR_NUMBER, names.new_words)
    if are_regions or first_of(COPY, (names.old_words | names.new_words) - {"new", "v", "old", "legacy"}):
        return False
    if any(graph.are_adjacent(old, new) for old, new in move.targets.items()):
        return False
    compared = [
        _have_the_same_columns(*pair, inventory)
        for pair in islice(sorted(move.targets.items()), _MAX_COMPARED)
    ]
    return sum(compared) >= _MOVED_SHARE * len(compared)


def _have_the_same_columns(old: str, new: str, inventory: Inventory) -> bool:
    """True also where either has no schema to compare."""
    before, after = inventory.schema(old), inventory.schema(new)
    if not (before and after and before.plain):
        return True
    return sum(bool(after.casings(column)) for column in before.plain) >= _MOVED_SHARE * len(before.plain)


def _uses_of_old_names(moves: list[_Move], mentions: Mentions) -> _Uses:
    wanted, uses = {fold(old) for move in moves for old in move.targets}, defaultdict(list)
    for writer, doubtful in mentions.doubtful.items() if moves else ():
        for name in chain(doubtful, mentions.sound[writer]):
            if (key := fold(name)) in wanted:
                uses[key].append((writer, name, doubtful[name].references if name in doubtful else 1))
    return uses


def _as_correction(moves: list[_Move], uses: _Uses, graph: Graph, mentions: Mentions) -> Correction | None:
    """For the databases that moved in one and the same way. None if lineage has left their old names."""
    names, is_deleted = moves[0].names, moves[0].is_deleted
    tables = {old: new for move in moves for old, new in move.targets.items()}
    used = [(*use, new) for old, new in tables.items() for use in uses.get(fold(old), ())]
    old_readers, new_readers = (
        sum(urn in graph.downstream for urn in urns) for urns in (tables, tables.values())
    )
    if not used or not (is_deleted or old_readers > new_readers):
        return None
    signs = [_DELETED] if is_deleted else [*_signs_of_a_move(names, tables, graph), _BOTH_LIVE]
    writers = tuple(sorted({writer for writer, *_ in used}))
    targets = {name: target for _, name, _, target in used}
    (old, new), head = min(tables.items()), len(names.change.head)
    return Correction(
        change=names.change,
        head="".join(_parts(old)[:head]),
        to_head="".join(_parts(new)[: len(names.change.to_head)]),
        titles=("a database that has moved",),
        causes=("moved",),
        risk=Risk.COULD_BE_A_COPY,
        writers=writers,
        connector=mentions.connector(writers[0]),
        clues=(_SAME_TABLES, *signs),
        leans=not is_deleted and len(signs) > 1,
        schemas=frozenset(_parts(min(move.targets))[head : len(move.database.parts)] for move in moves),
        targets=targets,
        applies=len(set(targets.values())),
        references=sum(references for _, _, references, _ in used),
        is_move=True,
    )


def _parts(urn: str) -> tuple[str, ...]:
    return split(take_apart(urn)[1])[0]


def _signs_of_a_move(names: NameDifference, tables: dict[str, str], graph: Graph) -> Iterator[Clue]:
    def are_built(urns: Iterable[str]) -> bool:
        return any(is_job(each) for urn in urns for each in graph.upstream.get(urn, ()))

    gains_an_instance = names.change.platform == names.change.to_platform and not names.change.head
    is_unread = not any(urn in graph.downstream for urn in tables.values())
    if gains_an_instance and is_unread and not first_of(REGION_OR_NUMBER, names.new_words):
        yield Clue("move", 2, "The new names only gain a platform instance, and nothing reads them yet.")
    elif are_built(tables.values()) and not are_built(tables):
        yield Clue("move", 2, "Jobs write the new tables, and none writes the old ones.")
