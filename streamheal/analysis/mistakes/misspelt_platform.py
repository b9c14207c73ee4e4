"""Another name of the same product: `postgresql` for `postgres`."""

from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart
from streamheal.names.platforms import (
    are_one_product,
)


def spot(names: NameDifference) -> Risk | None:
    return Risk.SAME_TABLE if are_one_product(names.change.platform, names.change.to_platform) else None


MISTAKE = PartMistake("misspelt platform", UrnPart.PLATFORM, "other_platform", spot)
