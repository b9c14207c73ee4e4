"""What becomes of a stub that `heal.stubs: retire` has soft-deleted."""

import pytest

from tests.stories.cases import with_columns
from tests.stories.estate import Edge


def retire_stub(case):
    """A chart names the stub. A job has a name that one rule takes to the stub, and another onward."""
    case.start_with_tables(stubs="retire", dev_rule="limited")
    case.write(case.job, Edge(case.name("c", "dev_short"), case.job), Edge(case.job, case.other_source))
    case.write(case.chart, Edge(case.stub, case.chart), writer="looker")
    case.feed_stub()
    case.site.rest()
    assert not case.is_live(case.stub)


def assert_merged(case):
    assert case.edges(case.table) == set(with_columns(Edge(case.source, case.table)))
    assert case.edges(case.chart) == {Edge(case.table, case.chart)}
    assert case.edges(case.job) == {Edge(case.table, case.job), Edge(case.job, case.other_source)}


def test_a_name_that_healed_by_way_of_a_stub_stays_healed_when_the_stub_is_retired(case):
    retire_stub(case)
    assert_merged(case)


def test_no_edge_changes_when_a_retired_stub_is_collected(case):
    retire_stub(case)
    case.site.hard_delete(case.stub)
    case.site.rest()
    assert_merged(case)
    assert not case.site.exists(case.stub)


def test_a_stub_that_a_connector_describes_during_a_scan_stays_or_comes_back(case):
    def describe_once():
        case.site.before_own_write = lambda: None
        case.describe(case.stub)

    case.start_with_tables(stubs="retire")
    case.set_status(case.stub, removed=False, via="rest")
    case.site.step("everything")
    case.site.before_own_write = describe_once
    case.site.scan()
    assert case.site.aspect(case.stub, "datasetProperties"), "the scan has not tried to retire the stub"
    case.site.rest()
    assert case.is_live(case.stub)


@pytest.mark.parametrize("is_collected", [False, True])
def test_going_back_to_keep_brings_a_retired_stub_back_with_its_references(case, is_collected):
    retire_stub(case)
    if is_collected:
        case.site.hard_delete(case.stub)
        case.site.rest()
    case.start(stubs="keep", dev_rule="limited")
    case.site.rest()
    assert case.is_live(case.stub)
    assert case.edges(case.stub) == set(with_columns(Edge(case.source, case.stub)))
    assert case.edges(case.chart) == {Edge(case.stub, case.chart)}
    assert case.edges(case.table) == set()
