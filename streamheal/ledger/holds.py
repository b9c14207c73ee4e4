"""Adds to the rewrites that are held back in one aspect, and lifts them."""

from collections.abc import Collection, Iterable

from streamheal.formats import Pair
from streamheal.ledger.ledger import Ledger, pair
from streamheal.ledger.records import HeldRewrite, Undone


def ends_of(held: Iterable[HeldRewrite]) -> set[tuple[str, str]]:
    return {(each.before, each.after) for each in held}


def holding(ledger: Ledger, about: str, added: Collection[HeldRewrite]) -> Pair:
    """The ledger's record of an aspect's holds, once these rewrites are held back too."""
    known = ledger.holds(about) or Undone([])
    return _record(ledger, about, [*known.held, *added], _without(known.redoing, added))


def lifting(ledger: Ledger, about: str, lifted: Collection[HeldRewrite]) -> Pair:
    """The same once `redo` has lifted these holds, and before it has healed the aspect."""
    known, ends = ledger.holds(about) or Undone([]), ends_of(lifted)
    redoing = [each for each in known.held if (each.before, each.after) in ends]
    return _record(ledger, about, _without(known.held, lifted), [*known.redoing, *redoing])


def redone(ledger: Ledger, about: str, lifted: Collection[HeldRewrite]) -> Pair:
    """The same once `redo` has healed the aspect."""
    known = ledger.holds(about) or Undone([])
    return _record(ledger, about, known.held, _without(known.redoing, lifted))


def _without(held: list[HeldRewrite], others: Iterable[HeldRewrite]) -> list[HeldRewrite]:
    ends = ends_of(others)
    return [each for each in held if (each.before, each.after) not in ends]


def _record(ledger: Ledger, about: str, held: list[HeldRewrite], redoing: list[HeldRewrite]) -> Pair:
    """It keeps the last details for each writer and rule, if there is room for them."""
    if not (held or redoing):
        return pair("undone", about, None)
    latest = {(each.before, each.after, each.rule, each.source, each.pipeline): each for each in held}
    record = pair("undone", about, Undone(list(latest.values()), redoing))
    if ledger.fits(record):
        return record
    bare_held, bare_redoing = (
        [HeldRewrite(*ends) for ends in sorted(ends_of(each))] for each in (held, redoing)
    )
    return pair("undone", about, Undone(bare_held, bare_redoing))
