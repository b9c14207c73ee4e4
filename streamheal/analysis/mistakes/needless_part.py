"""A part that DataHub's names never have: a doubled database, or a catalog such as `awsdatacatalog`."""

from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart
from streamheal.names.platforms import (
    known_platform,
)

_DEFAULT_CATALOGS = frozenset({"hive_metastore.", "spark_catalog."})


def spot(names: NameDifference) -> Risk | None:
    change = names.change
    if not change.drops:
        return None
    implied = f"{known_platform(change.platform).implied_catalog}."
    is_catalog = all(part == implied or part in _DEFAULT_CATALOGS for part in names.old_parts)
    return Risk.NO_REAL_NAME if is_catalog or names.is_doubled else None


MISTAKE = PartMistake("doubled part or implied catalog", UrnPart.PREFIX, "extra_instance", spot)
