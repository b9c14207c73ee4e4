"""The work done in a live install: the edges that stand only because streamheal healed them.

A healed reference looks exact in DataHub. The ledger tells what its producer wrote, and still writes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from more_itertools import map_reduce
from msgspec.structs import replace

from streamheal.analysis.advice.advisor import Advisor
from streamheal.analysis.as_written import Install, known_to
from streamheal.analysis.causes import cause_of_rule
from streamheal.analysis.diagnosis import status_of
from streamheal.analysis.estate import Estate
from streamheal.analysis.model import Status
from streamheal.analysis.reading import EstateReader
from streamheal.analysis.remedies import MakeHealer
from streamheal.analysis.writers import connector_of
from streamheal.errors import UnreadableError
from streamheal.heal import Healer, Resolution, Rewrite
from streamheal.heal.carrying import can_be_carried
from streamheal.heal.flow import examine
from streamheal.heal.origins import Provenance, target
from streamheal.ledger.records import Stored
from streamheal.lineage.locations import LOCATIONS, RELATED
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import references
from streamheal.names.display import short
from streamheal.names.rules import ALWAYS, CARRIED, RENAME, STUB, rules_in
from streamheal.names.urns import DATASET_PREFIX, fold, parse_dataset, parse_field
from streamheal.reports.model import HeldUp, ReportFilter, Work
from streamheal.reports.owners import WriterEntities
from streamheal.reports.selection import selects
from streamheal.resolve.overrides import pin_name, rename_name, rewrite_name
from streamheal.settings import HealSettings

_COLUMN_UPSTREAMS, _COLUMN_DOWNSTREAMS = "fineGrainedLineages.upstreams", "fineGrainedLineages.downstreams"
_EVERY_SCOPE = {"same_platform": True, "downstream": True, "related": True, "patches": "heal"}


class _Mistake(NamedTuple):
    """What one row of the work is about."""

    writer: str
    cause: str
    source: str | None


@dataclass
class _Row:
    """The edges that are held up for one mistake, and the commonest wrong name among them."""

    connector: str
    entity: str
    table_edges: int = 0
    column_edges: int = 0
    names: Counter[tuple[str, str]] = field(default_factory=Counter)


class WorkDone:
    """Goes through the aspects that DataHub has stored, beside the ledger."""

    def __init__(self, estate: Estate, reader: EstateReader, install: Install) -> None:
        """`estate` is what `reader` has read: the lineage as its producers wrote it."""
        self._estate = estate
        self._reader = reader
        self._install = install
        self._advisor = Advisor(estate)

    def summary(
        self, make_healer: MakeHealer, selection: ReportFilter, holders: WriterEntities, top: int | None
    ) -> Work:
        """`holders` is told the entities of each writer."""
        rows: dict[_Mistake, _Row] = {}
        is_selected, healer = selects(selection, self._estate), self._reader.healer
        for stored in self._reader.stored():
            known = known_to(self._install, stored)
            # The edges of a merged stub count where they are carried to.
            if not (known and known.provenance) or self._is_merged(stored, healer):
                continue
            for origin, is_column in _edges_held_up(stored, known.provenance):
                write = _write_of(origin, known)
                if is_selected(write) or is_selected(replace(write, entity=stored.entity)):
                    mistake = _Mistake(self._estate.writer_of(write).name, _cause(origin), origin.source)
                    row = rows.setdefault(mistake, _Row(connector_of(write), stored.entity))
                    row.table_edges += not is_column
                    row.column_edges += is_column
                    row.names[_names(origin, stored)] += 1
                    holders.add(mistake.writer, stored.entity)
        ranked = sorted(rows, key=lambda each: (-rows[each].table_edges, -rows[each].column_edges, str(each)))
        return Work(
            sum(row.table_edges for row in rows.values()),
            sum(row.column_edges for row in rows.values()),
            len(ranked),
            [self._held_up(each, rows[each]) for each in ranked[:top]],
            self._unused_rules(make_healer, healer.settings),
        )

    def _is_merged(self, stored: Proposal, healer: Healer) -> bool:
        may_be = healer.settings.merges_stubs and can_be_carried(stored.entity, stored.aspect_name)
        return may_be and healer.merged_into(stored.entity, stored.pipeline).merged_into is not None

    def _held_up(self, mistake: _Mistake, row: _Row) -> HeldUp:
        before, after = min(
            row.names, key=lambda pair: (parse_field(pair[0]) is not None, -row.names[pair], pair)
        )
        fix = self._fix(mistake, row.connector, before, after)
        return HeldUp(*mistake, row.table_edges, row.column_edges, before, after, row.entity, fix)

    def _fix(self, mistake: _Mistake, connector: str, before: str, after: str) -> str:
        wrong, real = parse_dataset(before), parse_dataset(after)
        if not (wrong and real):
            return "spell each column as its table's schema does"
        if mistake.cause != RENAME:
            writers = [each for each in self._estate.mentions.doubtful if each.name == mistake.writer]
            return self._advisor.fix(writers, connector, {before: after})
        return f"write `{short(after)}` in place of `{short(before)}`, and so on"

    def _unused_rules(self, make_healer: MakeHealer, settings: HealSettings) -> list[str]:
        """Those that decide no reference as its producer wrote it, in any scope, held back or not.

        A pin or a rename whose target is missing decides nothing, yet is needed while its name is written.
        """
        healer, used = (
            make_healer(settings.model_copy(update=_EVERY_SCOPE)),
            set[str | None](self._estate.rules_in_use),
        )
        later_names, overrides = settings.later_names(), healer.resolver.overrides
        waiting = map_reduce((old for old in later_names if not healer.resolver.new_name(old)), fold)

        def note(resolutions: Iterable[Resolution]) -> None:
            for each in resolutions:
                used.update((each.source, *each.rules))
                old_names = [each.old_name] if each.old_name else []
                old_names += [old for key in each.keys for old in waiting.get(key, ())]
                used.update(rename_name(name) for old in old_names for name in (old, *later_names[old]))
                names = (each.reference, each.table or "") if overrides.has_pins else ()
                for to, pin in chain.from_iterable(map(overrides.pins_of, names)):
                    if pin.name not in used and status_of(healer.resolve(to)) is Status.UNRESOLVED:
                        used.add(pin.name)

        for write in self._estate.all_writes():
            with suppress(UnreadableError):  # the dry run says where
                healed = examine(write, healer, learns=False).healed
                note(healed.resolutions if healed else ())
            if settings.merges_stubs and write.entity.startswith(DATASET_PREFIX):
                note([healer.merged_into(write.entity, write.pipeline)])
        names = [
            *(rule for rule in settings.rules if rule != "case"),
            *(rewrite_name(index, rule) for index, rule in enumerate(settings.rewrites)),
            *map(pin_name, settings.pins),
            *map(rename_name, settings.renames),
        ]
        return [name for name in names if name not in used]


def _edges_held_up(stored: Proposal, origins: Provenance) -> Iterator[tuple[Rewrite, bool]]:
    """One origin for each edge that no producer wrote as it stands, and whether the edge joins columns."""
    name = stored.aspect_name
    if name in RELATED:
        return
    locations = {each.path: each for each in LOCATIONS[name]}
    as_written = set(origins.as_written)
    moved = {target(each): each for each in origins.changes() if target(each) not in as_written}
    by_scope = {each.scope: each for each in moved.values() if each.field == _COLUMN_DOWNSTREAMS}
    edges: dict[object, list[Rewrite | None]] = defaultdict(list)
    for slot in references(name, stored.aspect):
        path, scope, urn = slot
        if (
            path != _COLUMN_DOWNSTREAMS and not locations[path].entities
        ):  # a job may hold one edge in two lists
            origin = moved.get(slot) or (by_scope.get(scope) if path == _COLUMN_UPSTREAMS else None)
            edges[locations[path].downstream, scope, urn].append(origin)
    for first, *others in edges.values():
        if first and all(others):
            yield first, locations[first.field].columns


def _write_of(origin: Rewrite, stored: Stored) -> Proposal:
    """Stands for the write that named the reference. A carried edge was written on its stub."""
    writer = stored.authors.of(origin.before, origin.pipeline)
    entity, (pipeline, run) = stored.entity, (writer.pipeline, writer.run)
    if CARRIED in rules_in(origin.rule):
        entity, (pipeline, run) = origin.before, origin.written_by or (None, None)
    return Proposal(
        entity, stored.aspect_name, None, system_metadata={"pipelineName": pipeline, "runId": run}
    )


def _cause(origin: Rewrite) -> str:
    """What the producer got wrong. That its wrong name has become a stub is no mistake of its own."""
    rules = [each for each in rules_in(origin.rule) if each not in (ALWAYS, STUB, CARRIED, "twins")]
    return cause_of_rule("+".join(rules) or "case")


def _names(origin: Rewrite, stored: Proposal) -> tuple[str, str]:
    """What was written and what it became: the tables alone, unless a column's rule is the cause."""
    if CARRIED in rules_in(origin.rule):
        return origin.before, stored.entity
    old, new = parse_field(origin.before), parse_field(origin.after)
    is_of_tables = old and new and old[0] != new[0] and "column" not in _cause(origin)
    return (old[0], new[0]) if old and new and is_of_tables else (origin.before, origin.after)
