"""One table proves little. One change that explains several tables, and most of them, proves a lot."""

from collections.abc import Iterator

from streamheal.analysis.evidence.clue import VETO, Clue
from streamheal.analysis.matching.context import FitContext, Support
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.mistakes.kind import Risk

_MANY_TABLES = 3
_LARGE_SHARE = 2 / 3
_FULL_NAME_SHARE = 1 / 3
"""Enough where only the instance is missing, since a query log also names tables that have been dropped."""

_MANY = Clue("support", 4, "One change explains three tables or more, and most of those that it applies to.")
_SEVERAL = Clue("support", 3, "One change explains several tables.")
_ONE = Clue("support", 1, "The catalog has a table of the same name there.")
_TOO_FEW = Clue("too_few", VETO, "It explains few of the tables that it applies to.")


def clues(fit: Fit, context: FitContext) -> Iterator[Clue]:
    support = context.in_recipe(fit)
    if _lacks_only_the_instance(fit):
        yield _SEVERAL
    elif not (_is_worth_a_look(fit, support) or (fit.explains_all and context.is_accepted_for_writer(fit))):
        yield _TOO_FEW
    elif support.tables >= _MANY_TABLES and support.tables >= _LARGE_SHARE * support.of:
        yield _MANY
    elif support.is_majority and (fit.is_distinctive or fit.columns or support.tables == support.of):
        yield _SEVERAL
    else:
        yield _ONE


def _lacks_only_the_instance(fit: Fit) -> bool:
    is_whole = len(fit.mistakes) == 1 and fit.risk is Risk.NO_REAL_NAME and fit.names.keeps_full_name
    return (
        is_whole and fit.is_distinctive and fit.support >= max(_MANY_TABLES, _FULL_NAME_SHARE * fit.applies)
    )


def _is_worth_a_look(fit: Fit, support: Support) -> bool:
    """The higher the risk, the more it takes to rule out that the tables share their names by chance."""
    if fit.risk is Risk.SAME_TABLE:
        return fit.support > 0 or support.is_majority
    if fit.risk < Risk.COULD_BE_A_COPY:
        return fit.explains_half or (fit.is_distinctive and support.is_majority)
    if fit.is_distinctive and fit.names.kept and not fit.change.suffix:
        return fit.explains_half and (fit.risk is Risk.COULD_BE_A_COPY or support.tables > 1)
    return support.tables > 1 and fit.support >= _LARGE_SHARE * fit.applies
