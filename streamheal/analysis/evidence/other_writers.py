"""What other writers do with the same names, and with the real tables."""

from collections.abc import Iterator

from streamheal.analysis.evidence.clue import DECISIVE, OBJECTION, Clue
from streamheal.analysis.matching.context import FitContext
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.mistakes.kind import Risk
from streamheal.analysis.writers import flow_of
from streamheal.names.display import visible


def clues(fit: Fit, context: FitContext) -> Iterator[Clue]:
    if fit.risk is Risk.SAME_TABLE:
        return
    # Each recipe has an environment of its own, and each writer may mean another of two instances.
    if not (fit.change.changes_env or fit.rivals):
        yield from _for(fit, context)
    if other := context.who_shows_a_copy(fit):
        text = f"{visible(other.name)} seems to mean these names as they are written."
        yield Clue("sound_references", -2 if fit.change.changes_env else OBJECTION, text)
    if instance := context.instance_that_is_named_more(fit):
        text = f"More lineage names the instance '{visible(instance)}', which was never ingested."
        yield Clue("rivals", OBJECTION, text)
    if fit.risk >= Risk.SELDOM_REAL and (flow := _flow_that_names_the_target(fit, context)):
        text = f"The flow {visible(flow)} of the same tool names the real tables rightly."
        yield Clue("may_be_a_copy", OBJECTION if fit.risk is Risk.SELDOM_REAL else -3, text)


def _for(fit: Fit, context: FitContext) -> Iterator[Clue]:
    # Without columns, more writers only repeat the names, as the writers of a copy would.
    is_low_risk = fit.risk is Risk.NO_REAL_NAME or (fit.risk is Risk.SELDOM_REAL and fit.columns)
    if context.is_accepted_for_others(fit):
        yield Clue("other_writers", DECISIVE, "The same change is right for other writers of these names.")
    elif is_low_risk and context.in_estate(fit).is_majority and (fit.is_distinctive or fit.explains_all):
        if context.in_estate(fit).tables > context.in_recipe(fit).tables:
            yield Clue("other_writers", 2, "Other writers need the same change.")
    elif fit.risk is Risk.SELDOM_REAL and context.is_reached_by_another_engine(fit):
        yield Clue("other_writers", 3, "Other writers reach the same schema through another engine.")
    elif not is_low_risk and len(context.connectors_that_need(fit)) > 1:
        yield Clue("other_writers", 1, "Several tools write the same wrong prefix.")


def _flow_that_names_the_target(fit: Fit, context: FitContext) -> str | None:
    """A tool that knows the real name of a schema does not mean that schema by another name."""
    own = {flow_of(job) for job in context.jobs_of(fit)}
    tools = {flow.tool for flow in own}
    others = context.flows_that_name(fit.to) - own if own else set()
    return min((flow.name for flow in others if flow.tool in tools), default=None)
