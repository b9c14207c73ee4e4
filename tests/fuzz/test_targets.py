import random

import pytest

from tests.fuzz.targets import SEEDS


@pytest.mark.parametrize("target", SEEDS, ids=lambda target: target.__name__)
def test_the_fuzz_targets_hold_for_seeded_mutations(target):
    rng = random.Random(1)
    for _ in range(5000):
        data = bytearray(rng.choice(SEEDS[target]))
        for _ in range(rng.randrange(4)):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(3)] = rng.choice(
                [b"\0", b"\2", b"\xff", b"(", b",", rng.randbytes(1)]
            )
        target(bytes(data))
