"""Another platform instance before a name that is right: `warehouse.db.s.t` for `corp.db.s.t`."""

import re

from streamheal.analysis.matching.words import GENERIC, REGION_OR_NUMBER, first_of, words_in
from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart

_SNOWFLAKE_ACCOUNT = re.compile(r"[a-z]{2,3}\d{5}\.")


def spot(names: NameDifference) -> Risk | None:
    if not names.keeps_full_name:
        return None
    if names.names_a_copy:
        return Risk.LOOKS_LIKE_A_COPY
    if names.change.platform == "snowflake" and _SNOWFLAKE_ACCOUNT.fullmatch("".join(names.old_parts)):
        return Risk.SELDOM_REAL
    if names.old_words and first_of(REGION_OR_NUMBER, names.new_words):  # `eu` is one of several
        return Risk.LOOKS_LIKE_A_COPY
    # Some recipes can give only one instance to a whole platform, so `fin-prod` may stand for `shop-prod`.
    if names.are_two_of_a_kind and not _share_only_generic_words(names):
        return Risk.LOOKS_LIKE_A_COPY
    # A name such as `warehouse` or `main` is that of no second system.
    return Risk.COULD_BE_A_COPY if names.old_words else Risk.SELDOM_REAL


def _share_only_generic_words(names: NameDifference) -> bool:
    shared = set(words_in(*names.old_parts)) & set(words_in(*names.new_parts))
    has_own_words = names.old_words and names.new_words and not first_of(REGION_OR_NUMBER, names.old_words)
    return bool(has_own_words) and shared <= GENERIC


MISTAKE = PartMistake("another instance", UrnPart.PREFIX, "other_instance", spot)
