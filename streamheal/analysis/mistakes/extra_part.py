"""An instance, database or schema that the catalog's names lack: `pdb1.crm.leads` for `crm.leads`."""

from streamheal.analysis.matching.changes import DEFAULT_SCHEMAS
from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart


def spot(names: NameDifference) -> Risk | None:
    if not names.change.drops:
        return None
    if names.is_topic and len(names.old_parts) > 1:  # only one part of a topic's name can be an instance
        return Risk.LOOKS_LIKE_A_COPY
    if names.names_a_copy:
        return Risk.LOOKS_LIKE_A_COPY
    is_nameless = names.kept and (names.names_an_alias or not names.old_words)  # `warehouse`, `catalog`
    if is_nameless or DEFAULT_SCHEMAS.issuperset(names.old_parts):
        return Risk.SELDOM_REAL
    return Risk.COULD_BE_A_COPY


MISTAKE = PartMistake("extra instance or database", UrnPart.PREFIX, "extra_instance", spot)
