"""The columns that the writer refers to should be in the schemas of the real tables."""

from collections.abc import Iterator

from streamheal.analysis.evidence.clue import Clue
from streamheal.analysis.matching.context import FitContext
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.mistakes.kind import Risk

_TELLING_COLUMNS = 3
_AGREEING_SHARE = 0.8

_AGREE = Clue("columns", 2, "The columns that it refers to are in the real tables.")
_FEW_AGREE = Clue("columns", 1, "A few columns agree.")
_DISAGREE = "Many of the columns that it refers to are not in the real tables."
_NONE = "There are no columns to compare, and a copy would have the same names."
_WITHOUT_COLUMNS = {Risk.SELDOM_REAL: -4, Risk.COULD_BE_A_COPY: -1, Risk.LOOKS_LIKE_A_COPY: -1}
"""Each weight keeps equal names, however many, below the score from which a change is recommended."""


def clues(fit: Fit, context: FitContext) -> Iterator[Clue]:
    tables = context.columns_of_writer(fit)
    found, lacking = sum(has for has, _ in tables), sum(lacks for _, lacks in tables)
    if not tables or found < _AGREEING_SHARE * (found + lacking):
        if weight := _WITHOUT_COLUMNS.get(fit.risk):
            yield Clue("columns", weight, _DISAGREE) if tables else Clue("may_be_a_copy", weight, _NONE)
    elif any(has > 1 for has, _ in tables):  # any two tables share a column such as `id`
        is_enough = len(tables) > 1 or fit.risk <= Risk.NO_REAL_NAME
        yield _AGREE if is_enough and found >= _TELLING_COLUMNS else _FEW_AGREE
