"""A table that only one of two views of a metastore has: `athena:db.t` for `glue:db.t`."""

from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart


def spot(names: NameDifference) -> Risk | None:
    return Risk.SAME_TABLE if names.are_views else None


MISTAKE = PartMistake("another view of the same tables", UrnPart.PLATFORM, "other_platform", spot)
