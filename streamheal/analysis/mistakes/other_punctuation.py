"""The right words with other marks between them: `fin_prod` for `fin-prod`, `p:sales` for `p.sales`."""

from streamheal.analysis.matching.words import words_in
from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart


def spot(names: NameDifference) -> Risk | None:
    return Risk.NO_REAL_NAME if words_in(*names.old_parts) == words_in(*names.new_parts) != [] else None


MISTAKE = PartMistake("other punctuation", UrnPart.PREFIX, "other_instance", spot)
