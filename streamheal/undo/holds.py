"""The rewrites that `undo` holds back: what is kept of each, and which of them a selection means."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing

from msgspec.structs import replace

from streamheal.formats import Pair
from streamheal.gms.client import Gms
from streamheal.heal import Healer
from streamheal.kafka.clients import Clients
from streamheal.ledger.audit import Audit
from streamheal.ledger.ledger import Ledger, pair
from streamheal.ledger.records import HeldRewrite, Undone
from streamheal.ledger.selection import Selection
from streamheal.runtime.audit_trail import read_audit
from streamheal.runtime.holds import Holds, read_holds
from streamheal.settings import Settings

About = tuple[str, str]
"""An entity, and the name of one of its aspects."""
Known = dict[tuple[About, tuple[str, str]], list[HeldRewrite]]
"""What is known of each held (before, after)."""


@dataclasses.dataclass
class SelectedHolds:
    """The held rewrites that a selection means."""

    records: Holds
    """All that the ledger holds."""
    chosen: dict[About, list[HeldRewrite]] = dataclasses.field(default_factory=dict)
    total: int = 0
    """How many are held, selected or not."""
    undecided: int = 0
    """How many might be meant too, but the selection asks what is no longer known of them."""

    def __iter__(self) -> Iterator[tuple[About, HeldRewrite]]:
        return ((about, each) for about, held in self.chosen.items() for each in held)

    def __len__(self) -> int:
        return sum(map(len, self.chosen.values()))

    @property
    def none_is_meant(self) -> bool:
        """Whether there are holds, and the selection is known to mean none of them."""
        return bool(self.total) and not (self.chosen or self.undecided)

    def all_held(self) -> Iterator[tuple[str, HeldRewrite]]:
        """Selected or not, as the ledger has them, each after its entity."""
        for ((entity, _), ends), held in _from_ledger(self.records).items():
            yield from ((entity, each) for each in held or [HeldRewrite(*ends)])


def as_held(record: Audit, undone_at: int | None = None) -> HeldRewrite:
    made = record.rule, record.source or None, record.pipeline, record.run, record.time
    return HeldRewrite(record.before, record.after, *made, undone_at)


def holding(about: str, ledger: Ledger, known: Undone | None, records: Iterable[Audit], now: int) -> Pair:
    """The ledger's record of an aspect, once these rewrites are held back too."""
    added = [as_held(each, now) for each in records]
    return _record(about, ledger, ledger.undone(about) | ends_of(added), known, added)


def lifting(about: str, ledger: Ledger, known: Undone | None, lifted: Iterable[HeldRewrite]) -> Pair:
    """The ledger's record of an aspect, once these rewrites are no longer held back."""
    return _record(about, ledger, ledger.undone(about) - ends_of(lifted), known, [])


def ends_of(held: Iterable[HeldRewrite]) -> set[tuple[str, str]]:
    return {(each.before, each.after) for each in held}


def _record(
    about: str,
    ledger: Ledger,
    pairs: Collection[tuple[str, str]],
    known: Undone | None,
    added: list[HeldRewrite],
) -> Pair:
    """It keeps the last details of each writer and rule, if there is room."""
    latest = {
        (each.before, each.after, each.rule, each.source, each.pipeline): each
        for each in (*((known and known.details) or ()), *added)
        if (each.before, each.after) in pairs
    }
    record = pair("undone", about, Undone(sorted(pairs), details=list(latest.values())) if pairs else None)
    return record if ledger.fits(record) else pair("undone", about, Undone(sorted(pairs)))


def select_holds(
    settings: Settings, selection: Selection, make_healer: Callable[[], Healer]
) -> SelectedHolds:
    """A hold is selected by what the ledger keeps of it, or by any audit record of the same rewrite.

    With neither, the stored aspect tells the writer, and the rules as they are now tell the rule.
    """
    known = _from_ledger(records := read_holds(settings))
    result = SelectedHolds(records, total=len(known))
    by_name = dataclasses.replace(selection, rules=(), pipelines=(), runs=(), since=None, until=None)
    known = {
        (about, ends): held
        for (about, ends), held in known.items()
        if by_name.matches(about[0], HeldRewrite(*ends))
    }
    if any(_first_match(selection, about, held) is None for (about, _), held in known.items()):
        _add_audited(known, settings, selection)
    if settings.datahub.server and not all(known.values()):
        _add_inferred(known, Gms(settings.datahub), make_healer() if selection.rules else None)
    for (about, ends), held in sorted(known.items()):
        held = held or [HeldRewrite(*ends)]
        if found := _first_match(selection, about, held):
            result.chosen.setdefault(about, []).append(found)
        elif held[0].time is None:
            result.undecided += _as_far_as_known(selection, held[0]).matches(about[0], held[0])
    return result


def _first_match(selection: Selection, about: About, held: Iterable[HeldRewrite]) -> HeldRewrite | None:
    return next((each for each in held if selection.matches(about[0], each)), None)


def _from_ledger(holds: Holds) -> Known:
    known: Known = {(about, ends): [] for about, record in holds.items() for ends in record.pairs}
    for about, record in holds.items():
        for each in reversed(record.details or ()):
            known.get((about, (each.before, each.after)), []).append(each)
    return known


def _add_audited(known: Known, settings: Settings, selection: Selection) -> None:
    """Adds the last audit record of each hold that the selection means, or else its last of all."""
    last: dict[tuple[About, tuple[str, str]], tuple[bool, Audit]] = {}
    with closing(Clients(settings.kafka)) as clients:
        topic = settings.topics.audit
        for record in read_audit(clients, topic) if topic in clients.cluster().topics else ():
            key = (record.entity, record.aspect), (record.before, record.after)
            if key in known and not record.shadow:
                is_meant = selection.matches(record.entity, record)
                if is_meant or not (key in last and last[key][0]):
                    last[key] = is_meant, record
    for key, (_, record) in last.items():
        known[key].append(as_held(record, known[key][0].undone_at if known[key] else None))


def _add_inferred(known: Known, gms: Gms, healer: Healer | None) -> None:
    """An undo keeps the aspect's systemMetadata, which so names its last producer."""
    unknown, entities = [key for key, held in known.items() if not held], defaultdict[str, set[str]](set)
    for (entity, name), _ in unknown:
        entities[name].add(entity)
    found = {name: gms.read(sorted(urns), [name]) for name, urns in entities.items()}
    for (entity, name), ends in unknown:
        written = found[name][entity].system_metadata.get(name, {}) if entity in found[name] else {}
        held = HeldRewrite(*ends, pipeline=written.get("pipelineName"), run=written.get("runId"))
        now = healer.resolve(held.before, pipeline=held.pipeline, entity=entity) if healer else None
        if now and now.urn == held.after:
            held = replace(held, rule=now.rule, source=now.source)
        known[(entity, name), ends].append(held)


def _as_far_as_known(selection: Selection, held: HeldRewrite) -> Selection:
    """For a hold whose audit records are gone: the selection without what cannot be told of it."""
    has_writer = bool(held.pipeline or held.run)
    return dataclasses.replace(
        selection,
        rules=selection.rules if held.rule else (),
        pipelines=selection.pipelines if has_writer else (),
        runs=selection.runs if has_writer else (),
        since=None,
        until=None,
    )
