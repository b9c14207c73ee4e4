"""The name under which a tool builds a table before it swaps it in: `orders__dbt_tmp` for `orders`."""

import re

from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart

_SUFFIX = re.compile(r"(?<=.)(?:__dbt_(?:tmp|backup)|__te?mp|_airbyte_tmp)\Z")


def spot(names: NameDifference) -> Risk | None:
    return Risk.SAME_TABLE if _SUFFIX.search(f"_{names.change.suffix}") else None


MISTAKE = PartMistake("temporary name of a table", UrnPart.SUFFIX, "suffix", spot, _SUFFIX)
