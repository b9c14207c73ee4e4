"""The cost of many stubs of one table, in counts that no other process can disturb."""

from tests.stories.cases import Case
from tests.stories.estate import Edge
from tests.stories.site import Site

SETTINGS = {
    "heal": {"stubs": "merge", "same_platform": True, "rewrites": [{"match": r"_\d+$", "replace": ""}]},
    "repair": {"enabled": True},
}


def cost_of(count):
    """The ledger's reads and written bytes, for stubs that arrive ten a second, one to a batch."""
    with Site() as site:
        case = Case(site)
        site.start(SETTINGS)
        case.describe(case.table)
        site.rest()
        sources = [case.name(f"a{day}") for day in range(count)]
        for day, source in enumerate(sources):
            stub = case.name(f"c_{day}")
            case.write(stub, Edge(source, stub))
            site.now += 0.1
            site.step("everything")
        site.rest()
        assert case.edges(case.table) == {Edge(source, case.table) for source in sources}
        return site.streamheal.ledger_reads, site.streamheal.ledger_bytes()


def test_ten_times_the_dated_stubs_cost_ten_times_as_much():
    few, many = cost_of(40), cost_of(400)
    assert many[0] < 13 * few[0]
    assert many[1] < 13 * few[1]
