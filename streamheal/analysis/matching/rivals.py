"""Sets the changes that fit one group against each other."""

from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.matching.risks import Risk

_FAR_MORE = 3
"""A change that undoes more mistakes than its rival must explain this many times as much."""


def contests(fits: list[Fit]) -> list[list[Fit]]:
    """The fits that nothing beats. A list of one is a winner, and a longer one is a tie.

    Names without a database may belong to several, so what the winner leaves over is contested again.
    """
    trusted = [fit for fit in fits if fit.risk < Risk.PERSON]
    if not any(fit.explains_half or len(fit.tables) > 1 for fit in trusted):
        trusted = [fit for fit in fits if fit.explains_half] or trusted
    if len(trusted) < 2:
        return [trusted] if trusted else []
    found: list[list[Fit]] = []
    group, taken = trusted[0].group, set[str]()
    has_database = len(group.place.parts) > 1
    while left := [fit for fit in trusted if len(fit.tables - taken) > len(fit.tables & taken)]:
        best = min(left, key=lambda fit: (-fit.support, _cost(fit), fit.to))
        rivals = [fit for fit in left if has_database or fit.tables & best.tables]
        leaders = [fit for fit in rivals if not any(_beats(other, fit) for other in rivals)] or rivals
        found.append(leaders)
        taken.update(*(fit.tables for fit in leaders))
        if has_database:
            break
    if len(found) > 1:
        _share_out([fit for leaders in found for fit in leaders], len(group.tables) - len(taken))
    winners = [leaders[0] for leaders in found if len(leaders) == 1]
    for winner, tied in [(winner, _tied_tables(winner, trusted, winners)) for winner in winners]:
        group.tied |= tied
        winner.leave_out(tied)
        winner.applies -= len(tied)
    return found


def _share_out(fits: list[Fit], unexplained: int) -> None:
    """A change need not explain what another does, unless that one explains nothing else."""
    singles = {table for fit in fits if len(fit.tables) == 1 for table in fit.tables}
    for fit in fits:
        fit.is_odd_one_out = len(fit.tables) == 1
        fit.applies = len(fit.tables) + unexplained + (0 if fit.is_odd_one_out else len(singles))


def _tied_tables(winner: Fit, fits: list[Fit], winners: list[Fit]) -> dict[str, list[Fit]]:
    """A writer that leaves the schema out may use several, so a table that two of them have is open."""
    tied: dict[str, list[Fit]] = {}
    for rival in fits:
        is_in_use = rival in winners or (not winner.is_within_schema and bool(rival.tables - winner.tables))
        for table in (
            winner.tables & rival.tables if rival is not winner and _cost(rival) <= _cost(winner) else ()
        ):
            (_, own), (_, other) = (fit.columns.get(table, (0, 0)) for fit in (winner, rival))
            if other < own or (other == own and is_in_use):
                tied.setdefault(table, [winner]).append(rival)
    return tied


def columns_favour(one: Fit, other: Fit) -> bool:
    """Whether a table of `one` has a column referred to that its namesake in `other` lacks."""
    shared = one.columns.keys() & other.columns.keys()
    return any(one.columns[table][1] < other.columns[table][1] for table in shared)


def _beats(one: Fit, other: Fit) -> bool:
    if one is other:
        return False
    if 2 * other.support < one.support and _cost(one) <= _cost(other):
        return True
    if columns_favour(other, one):
        return False
    if _cost(one) > _cost(other):
        return one.support >= _FAR_MORE * other.support
    is_better = _cost(one) < _cost(other) or columns_favour(one, other)
    return one.support > other.support or (is_better and one.support == other.support)


def _cost(fit: Fit) -> int:
    """How unlikely a mistake it is."""
    risk = max(fit.risk, Risk.HIGH) if fit.change.replaces else fit.risk
    return len(fit.change.causes) + 2 * max(risk - Risk.USUAL, 0)
