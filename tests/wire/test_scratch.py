import math

import msgspec

from streamheal.wire.scratch import ScratchList


def test_a_scratch_list_gives_back_all_that_a_json_file_can_hold_in_order_and_again():
    values = [
        {"text": "é \ud800 \x00", "large": 10**30, "infinite": math.inf},
        *(["x" * 1000, n] for n in range(1000)),
    ]
    waiting = ScratchList()
    for value in values:
        waiting.append(value)
    assert list(waiting) == list(waiting) == values


def test_a_scratch_list_keeps_a_number_as_it_was_written():
    waiting = ScratchList(msgspec.Raw)
    waiting.append([msgspec.Raw("1.10e400")])
    assert [bytes(number) for (number,) in waiting] == [b"1.10e400"]
