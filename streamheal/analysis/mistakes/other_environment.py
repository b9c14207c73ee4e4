"""The wrong `env` in a recipe: DEV for PROD. A real DEV copy that was never ingested has the same names."""

from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart


def spot(names: NameDifference) -> Risk:
    return Risk.COULD_BE_A_COPY


MISTAKE = PartMistake("another environment", UrnPart.ENV, "other_environment", spot)
