"""The engine, driver or protocol by which a table was reached: `hive` for `glue`, `mysql` for `mariadb`."""

from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart
from streamheal.names.platforms import (
    PlatformKind,
    known_platform,
    may_be_one_system,
)


def spot(names: NameDifference) -> Risk | None:
    written, real = names.change.platform, names.change.to_platform
    if not may_be_one_system(written, real):
        return None
    # The tables of Trino's catalog `postgres` are in no metastore.
    if any(known_platform(word).parts and not may_be_one_system(word, real) for word in names.old_words):
        return Risk.LOOKS_LIKE_A_COPY
    # A driver has no tables of its own, and nor has Athena, which shows those of Glue.
    if known_platform(written).kind is PlatformKind.DRIVER or (written, real) == ("athena", "glue"):
        return Risk.NO_REAL_NAME
    return Risk.SELDOM_REAL


MISTAKE = PartMistake("another engine of the same system", UrnPart.PLATFORM, "other_platform", spot)
