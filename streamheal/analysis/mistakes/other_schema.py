"""Another schema: the default one, which a tool assumes where SQL names none, or that of a CI build."""

from streamheal.analysis.matching.changes import DEFAULT_SCHEMAS
from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart


def spot(names: NameDifference) -> Risk:
    if DEFAULT_SCHEMAS.issuperset(names.old_parts) and not names.names_a_copy:
        return Risk.COULD_BE_A_COPY
    return Risk.LOOKS_LIKE_A_COPY


MISTAKE = PartMistake("another schema", UrnPart.PREFIX, "other_instance", spot)
