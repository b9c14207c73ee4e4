"""A database or instance with a name of its own may be a copy, which has the same tables and columns."""

from collections.abc import Iterator

from streamheal.analysis.evidence.clue import Clue
from streamheal.analysis.matching.changes import DEFAULT_SCHEMAS
from streamheal.analysis.matching.context import FitContext
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.mistakes.kind import Risk
from streamheal.names.display import visible
from streamheal.names.platforms import known_platform


def clues(fit: Fit, context: FitContext) -> Iterator[Clue]:
    if fit.risk is Risk.COULD_BE_A_COPY and _could_hold_tables(fit) and not _is_an_alias(fit, context):
        name = visible("".join(fit.names.old_parts)[:-1])
        text = f"Nothing shows that '{name}' is an alias, and a copy of that name would look the same."
        yield Clue("may_be_a_copy", -2, text)


def _could_hold_tables(fit: Fit) -> bool:
    names = fit.names
    if names.keeps_full_name and known_platform(fit.change.to_platform).has_global_names:
        return False
    return bool(names.old_words) and not (DEFAULT_SCHEMAS.issuperset(names.old_parts) or names.names_an_alias)


def _is_an_alias(fit: Fit, context: FitContext) -> bool:
    """Several tools share an alias, and a tool that reaches some tables by it names others in full."""
    return (
        len(context.connectors_that_need(fit)) > 1
        or fit.to.database in context.habits(fit.group.writer).databases
        or context.is_accepted_for_writer(fit)
        or context.is_accepted_for_others(fit)
    )
