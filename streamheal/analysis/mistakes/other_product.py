"""Another database product: `postgres` for `redshift`. A replica has the same names, so a person decides."""

from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart
from streamheal.names.platforms import (
    holds_tables,
)


def spot(names: NameDifference) -> Risk | None:
    change = names.change
    if holds_tables(change.platform) and holds_tables(change.to_platform) and not change.replaces:
        return Risk.LOOKS_LIKE_A_COPY
    return None


MISTAKE = PartMistake("another platform", UrnPart.PLATFORM, "other_platform", spot)
