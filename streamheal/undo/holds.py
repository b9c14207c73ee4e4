"""Says which of the rewrites that `undo` holds back a selection means."""

import dataclasses
from collections.abc import Iterable, Iterator

from streamheal.ledger.audit import Audit
from streamheal.ledger.records import HeldRewrite
from streamheal.ledger.selection import Selection
from streamheal.runtime.holds import Holds

About = tuple[str, str]
"""An entity, and the name of one of its aspects."""
_Known = dict[tuple[About, tuple[str, str]], list[HeldRewrite]]
"""What is known of each held (before, after), newest first."""


@dataclasses.dataclass
class SelectedHolds:
    """The held rewrites that a selection means."""

    every: list[tuple[str, HeldRewrite]]
    """All that the ledger holds, each after its entity."""
    total: int
    """How many rewrites those are."""
    chosen: dict[About, list[HeldRewrite]] = dataclasses.field(default_factory=dict)
    undecided: int = 0
    """How many might be meant too, but the selection asks what the ledger does not know of them."""

    def __iter__(self) -> Iterator[tuple[About, HeldRewrite]]:
        return ((about, each) for about, held in self.chosen.items() for each in held)

    def __len__(self) -> int:
        return sum(map(len, self.chosen.values()))

    @property
    def none_is_meant(self) -> bool:
        """Whether there are holds, and the selection is known to mean none of them."""
        return bool(self.total) and not (self.chosen or self.undecided)


def as_held(record: Audit, undone_at: int | None = None) -> HeldRewrite:
    made = record.rule, record.source or None, record.pipeline, record.run, record.time
    return HeldRewrite(record.before, record.after, *made, undone_at)


def select_holds(
    holds: Holds, selection: Selection, audit: Iterable[Audit], *, redoing: bool = False
) -> SelectedHolds:
    """A hold is selected by what the ledger keeps of it, or by any audit record of the same rewrite.

    `audit` is read only if need be. With `redoing`, what an interrupted `redo` has lifted counts as held.
    """
    known: _Known = {}
    for about, record in holds.items():
        for each in reversed([*record.held, *(record.redoing if redoing else ())]):
            known.setdefault((about, (each.before, each.after)), []).append(each)
    result = SelectedHolds(
        [(about[0], each) for (about, _), held in known.items() for each in held], len(known)
    )
    by_name = dataclasses.replace(selection, rules=(), pipelines=(), runs=(), since=None, until=None)
    known = {key: held for key, held in known.items() if by_name.matches(key[0][0], held[0])}
    if any(_first_match(selection, about, held) is None for (about, _), held in known.items()):
        _add_audited(known, audit, selection)
    for (about, _), held in sorted(known.items(), key=lambda each: each[0]):
        if found := _first_match(selection, about, held):
            result.chosen.setdefault(about, []).append(found)
        else:
            result.undecided += all(each.rule is None for each in held)
    return result


def _first_match(selection: Selection, about: About, held: Iterable[HeldRewrite]) -> HeldRewrite | None:
    matching = [each for each in held if selection.matches(about[0], each)]
    return max(matching, key=lambda each: each.rule is not None, default=None)


def _add_audited(known: _Known, audit: Iterable[Audit], selection: Selection) -> None:
    """Adds the last audit record of each hold that the selection means, or else its last of all."""
    last: dict[tuple[About, tuple[str, str]], tuple[bool, Audit]] = {}
    for record in audit:
        key = (record.entity, record.aspect), (record.before, record.after)
        if key in known and not record.shadow:
            is_meant = selection.matches(record.entity, record)
            if is_meant or not (key in last and last[key][0]):
                last[key] = is_meant, record
    for key, (_, record) in last.items():
        known[key].append(as_held(record, known[key][0].undone_at))
