"""What else the same writer names: rightly, or with the same mistake."""

from collections.abc import Iterator

from streamheal.analysis.evidence.clue import DECISIVE, OBJECTION, VETO, Clue
from streamheal.analysis.matching.context import FitContext
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.mistakes.kind import Risk
from streamheal.names.platforms import are_one_product

_FAR_MORE = 4
"""A writer with this many broken tables for each sound one beside them may still be wrong."""


def clues(fit: Fit, context: FitContext) -> Iterator[Clue]:
    yield from _for(fit, context)
    if fit.risk is not Risk.SAME_TABLE:
        yield from _against(fit, context)


def _for(fit: Fit, context: FitContext) -> Iterator[Clue]:
    habits = context.habits(fit.group.writer)
    if fit.rivals and fit.to.outermost in habits.homes:
        text = "The writer's own datasets are in this instance or database."
        yield Clue("same_mistake", 2, text, settles_a_tie=True)
    if context.is_accepted_for_writer(fit):
        text = "The same change is right for this writer's other names."
        yield Clue("same_mistake", DECISIVE if fit.explains_all else 2, text, settles_a_tie=True)
    elif (
        fit.risk is Risk.NO_REAL_NAME and _is_telling(fit) and context.schemas_with_the_same_mistakes(fit) > 1
    ):
        yield Clue("same_mistake", 2, "The writer makes the same kind of mistake with other tables.")


def _is_telling(fit: Fit) -> bool:
    return fit.explains_all and (fit.is_distinctive or bool(fit.columns))


def _against(fit: Fit, context: FitContext) -> Iterator[Clue]:
    place, change, habits = fit.group.place, fit.change, context.habits(fit.group.writer)
    sound = habits.in_env[place.platform, place.env] if change.changes_env else habits.in_place[place.key]
    if sound:
        weight = OBJECTION if context.in_recipe(fit).tables >= _FAR_MORE * sound else VETO
        text = "The writer rightly names tables beside these, so it may mean these as they are written."
        yield Clue("sound_references", weight, text, shows_a_copy=True)
    elif _uses_the_written_platform(fit, context):
        yield Clue("sound_references", OBJECTION, f"The writer rightly names tables on {change.platform}.")
    elif change.changes_env and (place.platform, place.env) in habits.kept_envs:
        yield Clue("sound_references", OBJECTION, f"The writer's other names are of tables in {change.env}.")
    if context.leads_to_another_instance(fit):
        text = "The writer's other names in this database lead to another instance."
        yield Clue("rivals", OBJECTION, text)


def _uses_the_written_platform(fit: Fit, context: FitContext) -> bool:
    """Only a name that no real table can have says that such a writer means another platform here."""
    change = fit.change
    if are_one_product(change.platform, change.to_platform) or not (change.adds or change.replaces):
        return False
    return context.habits(fit.group.writer).in_env[change.platform, change.env] > 0
