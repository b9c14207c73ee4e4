from streamheal.wire.scratch import ScratchList


def test_a_scratch_list_gives_back_its_values_in_order_and_again():
    values = ["é \x00", {"half": "\ud800"}, 10**30, 0.5, *(["x" * 1000, n] for n in range(1000))]
    waiting = ScratchList()
    for value in values:
        waiting.append(value)
    assert list(waiting) == list(waiting) == values
