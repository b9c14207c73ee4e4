"""An alias or a billing project in place of the database: `alias.sales.t` for `acme.sales.t`."""

from streamheal.analysis.matching.words import REGION_OR_NUMBER, first_of
from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart


def spot(names: NameDifference) -> Risk | None:
    if not names.kept:
        return None
    if names.names_a_copy or first_of(REGION_OR_NUMBER, names.old_words) or names.is_topic:
        return Risk.LOOKS_LIKE_A_COPY
    if names.are_two_of_a_kind and not names.names_an_alias:
        return Risk.LOOKS_LIKE_A_COPY
    return Risk.COULD_BE_A_COPY


MISTAKE = PartMistake("another database or project", UrnPart.PREFIX, "other_instance", spot)
