"""What becomes of a merged stub's edges when the estate changes."""

import json

import pytest

from tests.stories.cases import with_columns
from tests.stories.estate import LINEAGE, Edge, Setup, edges_in, whole
from tests.support.aspect_schema import schema
from tests.support.datahub import DataHubModel

BOTH_WAYS = pytest.mark.parametrize("via", ["kafka", "rest"])


def test_a_whole_write_lands_with_the_column_edges_that_were_patched_onto_the_stub(case):
    case.start_with_tables(repair=False)
    case.set_status(case.stub, removed=False)
    case.site.rest()
    case.patch(case.stub, add=with_columns(Edge(case.source, case.stub)))
    case.site.rest()
    case.write(case.table, Edge(case.other_source, case.table), writer="connector")
    case.site.rest()
    carried = with_columns(Edge(case.source, case.table))
    assert case.edges(case.table) == {Edge(case.other_source, case.table), *carried}


@pytest.mark.parametrize(("replicas", "via"), [(2, "kafka"), (1, "rest")])
def test_an_upstream_that_the_connector_states_stays_when_the_stubs_writer_drops_it(case, replicas, via):
    tables = [(case.name(number), case.name(number, "short")) for number in range(8)]
    case.start_with_tables(repair=False, replicas=replicas)
    for table, stub in tables:
        case.describe(table)
        case.set_status(stub, removed=False)
    case.site.rest()
    for _, stub in tables:
        case.patch(stub, add=[Edge(case.source, stub)])
    case.site.rest()
    assert all(case.edges(table) for table, _ in tables)
    for table, stub in tables:
        case.write(table, Edge(case.source, table), writer="connector", via=via)
        case.patch(stub, remove=[Edge(case.source, stub)])
    case.site.rest()
    assert [case.edges(table) for table, _ in tables] == [{Edge(case.source, table)} for table, _ in tables]


@BOTH_WAYS
def test_a_column_edge_that_the_connector_states_stays_when_the_stubs_writer_drops_it(case, via):
    case.start_with_tables(stamps=False)
    edges = case.feed_stub()
    case.write(case.table, *sorted(edges), writer="connector", via=via)
    case.site.rest()
    case.write(case.stub)
    case.site.rest()
    assert case.edges(case.table) == edges


def test_carried_edges_return_after_the_real_table_is_overwritten_past_the_relay(case):
    case.start_with_tables(repair=False)
    carried = case.feed_stub()
    case.write(case.table, Edge(case.other_source, case.table), writer="connector", via="rest")
    case.site.rest()
    assert case.edges(case.table) == {Edge(case.other_source, case.table), *carried}


def test_carried_edges_return_after_the_real_table_is_deleted_and_ingested_again(case):
    case.start_with_tables(repair=False)
    carried = case.feed_stub()
    case.site.hard_delete(case.table)
    case.site.rest()
    case.describe(case.table)
    case.site.rest()
    assert case.edges(case.table) == carried


@pytest.mark.parametrize("repair", [True, False])
def test_column_edges_are_carried_although_the_real_table_has_the_table_edge(case, repair):
    case.start_with_tables(stubs="keep", repair=repair)
    case.write(case.table, Edge(case.source, case.table), writer="connector")
    case.write(case.stub, *with_columns(Edge(case.source, case.stub)))
    case.site.rest()
    case.start(stubs="merge", repair=repair)
    case.write(case.chart, Edge(case.stub, case.chart), writer="looker")
    case.site.rest()
    assert case.edges(case.chart) == {Edge(case.table, case.chart)}
    assert case.edges(case.table) == set(with_columns(Edge(case.source, case.table)))


def test_heal_carries_column_edges_although_the_real_table_has_the_table_edge(case, heal_files):
    catalog = [
        *_described(case.source, case.table),
        (case.table, LINEAGE, whole(case.table, [Edge(case.source, case.table)]), "connector"),
        (case.stub, LINEAGE, whole(case.stub, with_columns(Edge(case.source, case.stub))), "dbt"),
    ]
    reader = case.name("d")
    stored = heal_files(catalog, (reader, LINEAGE, whole(reader, [Edge(case.stub, reader)]), "looker"))
    assert edges_in(reader, stored.aspect(reader, LINEAGE)) == {Edge(case.table, reader)}
    assert edges_in(case.table, stored.aspect(case.table, LINEAGE)) == {
        *with_columns(Edge(case.source, case.table))
    }


def test_a_chart_written_past_the_relay_leaves_the_stub_together_with_a_jobs_output(case):
    reader = case.chart
    case.start_with_tables(repair=False)
    case.set_status(case.stub, removed=False, writer="airflow")
    case.site.rest()
    case.write(case.job, Edge(case.job, case.stub), writer="airflow")
    case.write(reader, Edge(case.stub, reader), writer="looker", via="rest")
    case.site.rest()
    assert case.edges(case.job) | case.edges(reader) == {Edge(case.job, case.table), Edge(case.table, reader)}


def test_a_real_table_that_is_hard_deleted_stays_deleted(case):
    case.start_with_tables()
    case.feed_stub()
    case.site.hard_delete(case.table)
    case.site.step("repair")  # before the catalog has heard of the delete
    case.site.rest()
    assert not case.site.exists(case.table)


@BOTH_WAYS
def test_a_stub_that_is_soft_deleted_after_the_merge_owns_no_edge(case, via):
    case.start_with_tables()
    case.feed_stub()
    case.write(case.job, Edge(case.stub, case.job), writer="airflow")
    case.site.rest()
    case.set_status(case.stub, removed=True, via=via)
    case.site.rest()
    assert case.edges(case.table) == set()
    assert case.edges(case.job) == {Edge(case.table, case.job)}


def test_a_stub_that_is_soft_deleted_before_the_merge_owns_no_edge(case):
    case.start_with_tables(stubs="keep")
    case.write(case.stub, *with_columns(Edge(case.source, case.stub)))
    case.set_status(case.stub, removed=True)
    case.site.rest()
    case.start(stubs="merge")
    case.site.rest()
    assert case.edges(case.table) == set()


def test_a_carried_edge_that_a_person_removes_is_held_back(case):
    case.start_with_tables()
    case.feed_stub()
    case.site.edit_in_ui(case.table, remove=[case.source])
    case.site.rest()
    assert Edge(case.source, case.table) not in case.edges(case.table)
    case.write(case.stub, Edge(case.source, case.stub), Edge(case.other_source, case.stub))
    case.write(case.table, writer="connector")
    case.site.rest()
    assert case.edges(case.table) == {Edge(case.other_source, case.table)}


@BOTH_WAYS
def test_a_fixed_recipe_replaces_what_its_writer_had_on_the_stub(case, via):
    case.start_with_tables()
    case.feed_stub()
    case.write(case.table, Edge(case.other_source, case.table), via=via)
    case.site.rest()
    assert case.edges(case.table) == {Edge(case.other_source, case.table)}


def test_a_dataset_with_only_a_name_and_a_container_is_a_stub_if_a_rule_leads_to_a_fuller_one(case):
    lone = case.name("d", "short")
    case.start_with_tables()
    for urn, name, aspect, writer in [*_named(case.stub), *_named(lone)]:
        case.site.write(urn, name, aspect, writer=writer)
    case.feed_stub()
    case.write(case.job, Edge(case.stub, case.job), Edge(lone, case.job))
    case.site.rest()
    assert case.edges(case.job) == {Edge(case.table, case.job), Edge(lone, case.job)}


def test_heal_takes_a_dataset_with_only_a_name_and_a_container_for_a_stub(case, heal_files):
    reader = case.name("d")
    stored = heal_files(
        [*_described(case.table, reader), *_named(case.stub)],
        (reader, LINEAGE, whole(reader, [Edge(case.stub, reader)]), "dbt"),
    )
    assert edges_in(reader, stored.aspect(reader, LINEAGE)) == {Edge(case.table, reader)}


def test_no_empty_siblings_aspect_is_left(case):
    model = case.table.replace("snowflake", "dbt")
    case.start_with_tables()
    case.describe(model)
    case.site.write(case.stub, "siblings", {"siblings": [model], "primary": False}, writer="dbt", via="rest")
    case.site.rest()
    assert case.site.aspect(case.table, "siblings")["siblings"] == [model]
    case.site.hard_delete(case.stub)
    case.site.rest()
    assert case.site.aspect(case.table, "siblings") is None


@BOTH_WAYS
@pytest.mark.parametrize(("writer", "adds_one"), [("dbt", True), ("connector", False)])
def test_a_sibling_that_a_producer_states_on_the_real_table_outlasts_the_stub(case, via, writer, adds_one):
    model, source = (each.replace("snowflake", "dbt") for each in (case.table, case.source))
    case.start_with_tables()
    case.describe(model, source)
    case.site.write(case.stub, "siblings", {"siblings": [model], "primary": False}, writer="dbt")
    case.site.rest()
    stated = {"siblings": [model, source] if adds_one else [model], "primary": True}
    case.site.write(case.table, "siblings", stated, writer=writer, via=via)
    case.site.rest()
    case.site.hard_delete(case.stub)
    case.site.rest()
    assert case.site.aspect(case.table, "siblings") == stated


@pytest.fixture
def heal_files(streamheal, tmp_path):
    """Runs `streamheal heal` on some writes, and gives a DataHub that has ingested its catalog and result."""

    def heal(catalog, *writes):
        known, given, healed, config = (tmp_path / name for name in ("a.json", "b.json", "c.json", "d.yaml"))
        known.write_text(json.dumps([_item(*each) for each in catalog]))
        given.write_text(json.dumps([_item(*each) for each in writes]))
        config.write_text(json.dumps({"heal": Setup().settings()["heal"]}))
        result = streamheal("heal", given, "--catalog", known, "--config", config, "-o", healed)
        assert result.exit_code == 0, result.output
        stored = DataHubModel()
        for item in json.loads(known.read_text()) + json.loads(healed.read_text()):
            aspect = (
                item["aspect"]["json"] if "json" in item["aspect"] else json.loads(item["aspect"]["value"])
            )
            stored.write(item["entityUrn"], item["aspectName"], aspect, item["changeType"])
        return stored

    return heal


def _item(urn, name, aspect, writer):
    return {
        "entityType": "dataset",
        "entityUrn": urn,
        "changeType": "PATCH" if isinstance(aspect, list) else "UPSERT",
        "aspectName": name,
        "aspect": {"json": aspect},
        "systemMetadata": {"pipelineName": writer, "runId": writer},
    }


def _described(*urns):
    aspects = {"datasetProperties": {"description": "A table."}, "schemaMetadata": schema("id")}
    return [(urn, name, aspect, "connector") for urn in urns for name, aspect in aspects.items()]


def _named(urn):
    """What dbt writes on its stubs when it has `target_platform_instance`."""
    return [
        (urn, "datasetProperties", [{"op": "add", "path": "/name", "value": "t"}], "dbt"),
        (urn, "container", {"container": "urn:li:container:schema"}, "dbt"),
    ]
