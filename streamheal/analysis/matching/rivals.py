"""Sets the changes that fit one group of names against each other."""

from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.mistakes.kind import Risk

_FAR_MORE = 3
"""A change that undoes more mistakes than its rival must explain this many times as many tables."""


def leading_fits(fits: list[Fit]) -> tuple[list[list[Fit]], dict[str, list[str]]]:
    """The fits of one group that no other beats. A list of one is a winner, and a longer one is a tie.

    Names without a database may belong to several, so what the winner leaves over is contested again. The
    second result has each name that two such databases both hold, with those datasets.
    """
    trusted = [fit for fit in fits if fit.risk < Risk.LOOKS_LIKE_A_COPY]
    if not any(fit.explains_half or len(fit.tables) > 1 for fit in trusted):
        trusted = [fit for fit in fits if fit.explains_half] or trusted
    if len(trusted) < 2:
        return [trusted] if trusted else [], {}
    found: list[list[Fit]] = []
    group, taken = trusted[0].group, set[str]()
    has_database = len(group.place.parts) > 1
    while left := [fit for fit in trusted if len(fit.tables - taken) > len(fit.tables & taken)]:
        best = min(left, key=lambda fit: (-fit.support, fit.cost, fit.to))
        rivals = [fit for fit in left if has_database or fit.tables & best.tables]
        leaders = [fit for fit in rivals if not any(_beats(other, fit) for other in rivals)] or rivals
        for fit in leaders:
            fit.rivals = tuple(other for other in leaders if other is not fit)
            taken |= fit.tables
        found.append(leaders)
        if has_database:
            break
    if len(found) > 1:
        _share_out([fit for leaders in found for fit in leaders], len(group.tables) - len(taken))
    return found, _take_out_ties([leaders[0] for leaders in found if len(leaders) == 1], trusted)


def _share_out(fits: list[Fit], unexplained: int) -> None:
    """A change need not explain the tables that another does, unless that one explains nothing else."""
    singles = {table for fit in fits if len(fit.tables) == 1 for table in fit.tables}
    for fit in fits:
        if len(fit.tables) > 1:
            fit.applies = len(fit.tables) + unexplained + len(singles)


def _take_out_ties(winners: list[Fit], fits: list[Fit]) -> dict[str, list[str]]:
    ties: dict[str, list[str]] = {}
    tied = [(winner, _tied_tables(winner, fits, winners)) for winner in winners]
    for winner, tables in tied:
        for table, rivals in tables.items():
            for name in winner.group.tables[table]:
                ties[name] = sorted({fit.targets[name] for fit in (winner, *rivals) if name in fit.targets})
    for winner, tables in tied:
        winner.leave_out(tables)
        winner.applies -= len(tables)
    return ties


def _tied_tables(winner: Fit, fits: list[Fit], winners: list[Fit]) -> dict[str, list[Fit]]:
    """A writer that leaves the schema out may use several, so a table that two of them have is open."""
    tied: dict[str, list[Fit]] = {}
    for rival in fits:
        if rival is winner or rival.cost > winner.cost:
            continue
        is_in_use = rival in winners or (not winner.names.kept and bool(rival.tables - winner.tables))
        for table in winner.tables & rival.tables:
            (_, lacks), (_, rival_lacks) = (fit.columns.get(table, (0, 0)) for fit in (winner, rival))
            if rival_lacks < lacks or (rival_lacks == lacks and is_in_use):
                tied.setdefault(table, []).append(rival)
    return tied


def _columns_favour(one: Fit, other: Fit) -> bool:
    """Whether a table of `one` has a column referred to that its namesake in `other` lacks."""
    shared = one.columns.keys() & other.columns.keys()
    return any(one.columns[table][1] < other.columns[table][1] for table in shared)


def _beats(one: Fit, other: Fit) -> bool:
    if one is other:
        return False
    if 2 * other.support < one.support and one.cost <= other.cost:
        return True
    if _columns_favour(other, one):
        return False
    if one.cost > other.cost:
        return one.support >= _FAR_MORE * other.support
    is_better = one.cost < other.cost or _columns_favour(one, other)
    return one.support > other.support or (is_better and one.support == other.support)
