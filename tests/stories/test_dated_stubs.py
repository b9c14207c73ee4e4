"""The cost of many stubs of one table, in function calls and in bytes, which no other process can disturb."""

import sys

import pytest

from tests.stories.cases import Case
from tests.stories.estate import Edge
from tests.stories.site import Site

RULE = {"match": r"_\d+$", "replace": ""}


def cost_of(count, repair, source_of):
    """The product's function calls and the ledger's bytes, for stubs that arrive one a second."""
    calls = 0

    def note(frame, event, _):
        nonlocal calls
        calls += event == "call" and frame.f_globals.get("__name__", "").startswith("streamheal.")

    with Site() as site:
        case = Case(site)
        heal = {"stubs": "merge", "same_platform": True, "rewrites": [RULE]}
        site.start({"heal": heal, "repair": {"enabled": repair}})
        case.describe(case.table)
        site.rest()
        sources = [case.name(source_of(day)) for day in range(count)]
        sys.setprofile(note)
        try:
            for day, source in enumerate(sources):
                stub = case.name(f"c_{day}")
                case.write(stub, Edge(source, stub))
                site.now += 1
                site.step("everything")
            site.rest()
        finally:
            sys.setprofile(None)
        assert case.edges(case.table) == {Edge(source, case.table) for source in sources}
        return calls, site.streamheal.ledger_bytes()


@pytest.mark.parametrize(
    ("repair", "source_of"),
    [(True, lambda day: "a"), (False, lambda day: f"a{day}")],
    ids=["one upstream", "an upstream for each day"],
)
def test_ten_times_the_dated_stubs_cost_ten_times_as_much(repair, source_of):
    few, many = cost_of(100, repair, source_of), cost_of(1000, repair, source_of)
    assert many[0] < 13 * few[0]
    assert many[1] < 13 * few[1]
