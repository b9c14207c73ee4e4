"""What becomes of the edges that an `always` rule holds up when tables are copied, moved and deleted."""

import pytest

from tests.stories.cases import with_columns
from tests.stories.estate import Edge


def soft_delete(case, urn):
    case.set_status(urn, removed=True, writer="connector")
    case.site.rest()


def hard_delete(case, urn):
    case.site.hard_delete(urn)
    case.site.rest()


def test_production_edges_do_not_move_to_a_dev_copy_while_their_table_is_soft_deleted(case):
    copy = case.name("a", "dev")
    case.start_with_tables(dev_rule="always")
    case.describe(copy)
    for step in (lambda *_: None, soft_delete):
        step(case, case.source)
        case.write(case.table, *with_columns(Edge(copy, case.table)))
        case.site.rest()
        assert case.edges(case.table) == set(with_columns(Edge(case.source, case.table)))
    assert not case.is_live(case.source)
    hard_delete(case, case.source)  # the rule holds only if its target exists
    assert case.edges(case.table) == set(with_columns(Edge(copy, case.table)))


@pytest.mark.parametrize("delete", [soft_delete, hard_delete])
@pytest.mark.parametrize("spelling", ["short", "dev"])
@pytest.mark.parametrize("stubs", ["keep", "merge"])
def test_a_rewritten_name_follows_a_moved_table_after_the_old_one_is_deleted(case, delete, spelling, stubs):
    new = case.name("a", "moved")
    case.start_with_tables(stubs=stubs, dev_rule="always", moved="moved")
    case.describe(new, case.name("a", "dev"))
    case.write(case.chart, Edge(case.name("a", spelling), case.chart))
    case.site.rest()
    delete(case, case.source)
    assert case.edges(case.chart) == {Edge(new, case.chart)}


@pytest.mark.parametrize("move", ["moved", "instance"])
def test_the_upstreams_of_a_moved_table_outlive_the_old_table(case, move):
    new = case.name("c", move)
    case.start_with_tables(moved=move)
    case.describe(new)
    case.write(case.table, *with_columns(Edge(case.source, case.table)), writer="queries")
    case.site.rest()
    for step in (soft_delete, hard_delete, lambda *_: case.start(moved=move), lambda *_: case.site.scan()):
        step(case, case.table)
        case.site.rest()
        assert case.edges(new) == set(with_columns(Edge(case.source, new)))
    assert not case.site.exists(case.table)
    case.write(new, Edge(case.other_source, new), writer="queries")  # its recipe now writes the new table
    case.site.rest()
    assert case.edges(new) == {Edge(case.other_source, new)}


@pytest.mark.parametrize("delete", [soft_delete, hard_delete])
@pytest.mark.parametrize("spelling", ["short", "upper"])
def test_a_recipe_that_was_fixed_before_a_move_stays_fixed_when_the_old_table_is_deleted(
    case, delete, spelling
):
    stub, new = case.name("c", spelling), case.name("c", "moved")
    case.start_with_tables(moved="moved")
    case.write(stub, Edge(case.source, stub))
    case.write(case.table, Edge(case.other_source, case.table))
    case.describe(new)
    case.site.rest()
    delete(case, case.table)
    assert case.edges(new) == {Edge(case.other_source, new)}
