"""A name that lacks its instance, database or schema: `sales.t` or `dw..t` for `dw.sales.t`."""

from streamheal.analysis.matching.words import NOT_LIVE, SECOND_SYSTEM, STAGING, first_of
from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart


def spot(names: NameDifference) -> Risk | None:
    if not (names.change.adds or (names.new_parts and not names.old_parts)):
        return None
    # The dots in a topic's name are no levels, so only one part can be an instance.
    if names.is_topic and (len(names.new_parts) > 1 or names.names_a_copy):
        return Risk.LOOKS_LIKE_A_COPY
    return Risk.LOOKS_LIKE_A_COPY if _leads_to_a_copy(names) else Risk.NO_REAL_NAME


def _leads_to_a_copy(names: NameDifference) -> bool:
    """If so, the writer may mean a live table that was never ingested."""
    change = names.change
    if change.to_env != "PROD" or (change.to_platform == "redshift" and names.new_parts == ["dev."]):
        return False  # `dev` is Redshift's default database
    telling = [NOT_LIVE, STAGING, SECOND_SYSTEM] if names.keeps_full_name else [NOT_LIVE]
    return any(first_of(pattern, names.new_words) for pattern in telling)


MISTAKE = PartMistake("missing instance, database or schema", UrnPart.PREFIX, "missing_instance", spot)
