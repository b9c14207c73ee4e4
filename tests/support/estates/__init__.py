"""Makes up a company's metadata from a seed: warehouses, decoys, and writers that get names wrong.

`make_estate(seed)` gives the items and the truth. Nothing here comes from the product.
"""

import random

from tests.support.estates.maker import PLATFORMS, Maker
from tests.support.estates.situations import SITUATIONS
from tests.support.estates.warehouse import warehouse

WRITTEN_WITH = (("runId",), ("runId", "pipelineName"), ("runId", "pipelineName"), ("runId",), ())
"""The system metadata of an estate's records, by its seed. Some have only a runId, and some nothing."""


def make_estate(seed):
    """Two warehouses with writers that make up to two mistakes each, and some of the harder situations."""
    maker = Maker(random.Random(seed), WRITTEN_WITH[seed % len(WRITTEN_WITH)])
    for platform in maker.random.sample(sorted(PLATFORMS), 2):
        warehouse(maker, platform)
    in_turn = [SITUATIONS[(3 * seed + n) % len(SITUATIONS)] for n in range(3)]  # so that few seeds have all
    for situation in in_turn + maker.random.sample([each for each in SITUATIONS if each not in in_turn], 3):
        maker.estate.situations.append(situation.__name__)
        situation(maker)
    return maker.estate
