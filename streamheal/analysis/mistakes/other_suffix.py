"""Any other suffix on a table's name, such as `orders@link` or `orders_tmp`."""

import re

from streamheal.analysis.matching.words import COPY, first_of, words_in
from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart

_SUFFIX = re.compile(r"(?<=[^\W_])(?:__.+|[$@].+|[_-][^_-]+)\Z", re.DOTALL)


def spot(names: NameDifference) -> Risk:
    suffix = names.change.suffix
    words = set(words_in(suffix)) - {"tmp", "temp"}
    # People call a table that is made from `orders` `orders_daily`. Tools add `__x`, `$x` or `@x`.
    is_from_a_person = bool(words) and not suffix.startswith(("__", "$", "@"))
    if is_from_a_person or any(map(str.isdigit, words)) or first_of(COPY, words):
        return Risk.LOOKS_LIKE_A_COPY
    return Risk.COULD_BE_A_COPY


MISTAKE = PartMistake("suffix on the table's name", UrnPart.SUFFIX, "suffix", spot, _SUFFIX)
