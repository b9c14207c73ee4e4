"""A schema, database or environment that really exists is seldom named by mistake."""

from collections.abc import Iterator

from streamheal.analysis.evidence.clue import OBJECTION, Clue
from streamheal.analysis.matching.context import FitContext
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.mistakes.kind import Risk


def clues(fit: Fit, context: FitContext) -> Iterator[Clue]:
    place, change, catalog = fit.group.place, fit.change, context.catalog
    if fit.risk is Risk.SAME_TABLE or not place.parts or fit.to == place:
        return
    if change.changes_env:
        exists = catalog.has_database(place) or catalog.has_schema(fit.to._replace(env=change.env))
    elif change.adds and not change.head and fit.names.keeps_full_name:
        exists = catalog.has_database(place._replace(platform=change.to_platform))
    else:
        exists = catalog.has_schema(place)
    if exists:
        text = "The catalog has tables where the written names say, so these may only be missing from it."
        yield Clue("sound_references", OBJECTION, text)
