"""streamheal knows how each producer spelled an edge, whatever has been written since."""

import pytest

from tests.stories.cases import with_columns
from tests.stories.estate import Edge


@pytest.mark.parametrize("via", ["kafka", "rest"])
def test_the_miscased_input_of_a_job_that_writes_the_same_table_is_healed(case, via):
    case.start_with_tables()
    case.site.start({"heal": {}, "repair": {"enabled": True}})
    case.write(case.job, Edge(case.name("c", "upper"), case.job), Edge(case.job, case.table), via=via)
    case.site.rest()
    assert case.edges(case.job) == {Edge(case.table, case.job), Edge(case.job, case.table)}


def test_a_rule_does_not_turn_a_copy_from_one_table_to_another_into_a_loop(case):
    edges = {Edge(case.name("c", "dev"), case.job), Edge(case.job, case.table)}
    case.start_with_tables(dev_rule="limited")
    case.write(case.job, *sorted(edges))
    case.site.rest()
    assert case.edges(case.job) == edges


@pytest.mark.parametrize("via", ["kafka", "rest"])
def test_the_edges_of_a_fixed_recipe_are_its_own_and_outlast_the_rule(case, via):
    broken = with_columns(Edge(case.name("a", "short"), case.table))
    right = with_columns(Edge(case.source, case.table))
    case.start_with_tables()
    case.write(case.table, *broken, via=via)
    case.site.rest()
    assert case.edges(case.table) == set(right)
    case.write(case.table, *right, via=via)
    case.site.rest()
    case.start(prefix_rule=False)
    case.site.rest()
    assert case.edges(case.table) == set(right)


def test_undo_leaves_the_original_alone_after_the_relay_healed_a_patch_twice(case):
    original = with_columns(Edge(case.name("a", "upper"), case.table))
    case.start_with_tables(stubs="keep", repair=False)
    for _ in range(2):
        case.patch(case.table, add=original)
        case.site.rest()
    assert case.edges(case.table) == set(with_columns(Edge(case.source, case.table)))
    case.start(stubs="keep", repair=True)
    case.site.rest()
    case.site.undo_all()
    case.site.rest()
    assert case.edges(case.table) == set(original)


def test_a_column_patch_that_is_repeated_past_the_relay_adds_no_entries(case):
    broken = [Edge(case.name(table, "upper"), case.name("c", "upper"), True) for table in "abd"]
    case.start_with_tables()
    case.describe(case.name("d"))
    for _ in range(3):
        case.patch(case.job, add=broken, via="rest")
        case.site.rest()
        stored = sorted(edge for edge, _ in case.entries(case.job))
        assert stored == [Edge(case.name(table), case.table, True) for table in "abd"]
