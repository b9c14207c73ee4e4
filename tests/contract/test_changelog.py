"""What GMS announces on its changelog, and the systemMetadata that it keeps."""

import json

from tests.live.datahub import LONG_PATIENCE, once_indexed
from tests.support.metadata import lineage, upstream, upstreams_of
from tests.support.world import eventually

LINEAGE = "upstreamLineage"


def events_of(datahub, urn, name, count):
    """The aspect's events, of which there must come to be just so many."""

    def found():
        return [each for each in datahub.events(urn) if each["aspectName"] == name]

    eventually(lambda: len(found()) >= count, LONG_PATIENCE)
    assert len(found()) == count
    return found()


def value(event, field="aspect"):
    return event[field] and json.loads(event[field]["value"])


def test_a_new_dataset_gets_a_key_and_default_aspects_from_its_first_write(datahub, view, tables):
    datahub.write(view, LINEAGE, lineage(tables[0]), runId="run", pipelineName="looker")
    eventually(lambda: len(datahub.events(view)) >= 4)
    first, *defaults = datahub.events(view)
    assert first["aspectName"] == LINEAGE
    platform, name = "urn:li:dataPlatform:looker", view.split(",")[1]
    assert {each["aspectName"]: value(each) for each in defaults} == {
        "datasetKey": {"platform": platform, "name": name, "origin": "PROD"},
        "browsePathsV2": {"path": [{"id": "shop"}]},
        "dataPlatformInstance": {"platform": platform},
    }
    for each in defaults:
        assert (each["systemMetadata"]["runId"], each["systemMetadata"]["pipelineName"]) == ("run", "looker")
        assert each["headers"]["If-None-Match"] == "*"
    assert datahub.entity(tables[0], "datasetKey") == {}, "to be named as an upstream creates nothing"


def test_any_new_entity_gets_its_key(datahub, tables):
    query = datahub.names.tagged("urn:li:query:q")
    datahub.write(query, "querySubjects", {"subjects": [{"entity": tables[0]}]})
    assert value(events_of(datahub, query, "queryKey", 1)[0]) == {"id": query.split(":")[3]}


def test_an_event_has_the_value_before_it_and_the_headers_of_its_proposal(datahub, view, tables):
    datahub.write(view, LINEAGE, lineage(tables[0]), runId="one")
    datahub.write(view, LINEAGE, lineage(tables[1]), headers={"X-Mark": "mine"}, runId="two")
    first, second = events_of(datahub, view, LINEAGE, 2)
    assert (first["previousAspectValue"], first["previousSystemMetadata"]) == (None, None)
    assert value(second, "previousAspectValue") == lineage(tables[0])
    assert (second["previousSystemMetadata"]["runId"], second["systemMetadata"]["version"]) == ("one", "2")
    assert second["headers"].items() >= {"X-Mark": "mine", "X-DataHub-Database-Aspect-Version": "0"}.items()


def test_a_missing_run_id_is_null(datahub, view):
    datahub.send(view, "datasetProperties", {"name": "x"})
    (event,) = events_of(datahub, view, "datasetProperties", 1)
    assert (event["systemMetadata"]["runId"], event["systemMetadata"]["lastRunId"]) == (None, None)


def test_a_write_that_changes_nothing_is_announced_for_lineage_alone(datahub, view, tables):
    for run in ("one", "two"):
        datahub.write(view, "datasetProperties", {"name": "x"}, runId=run)
        datahub.write(view, LINEAGE, lineage(tables[0]), runId=run)
    again = events_of(datahub, view, LINEAGE, 2)[1]
    metadata = again["systemMetadata"]
    assert (again["changeType"], metadata["version"], metadata["runId"]) == ("UPSERT", "1", "two")
    events_of(datahub, view, "datasetProperties", 1)


def test_the_stored_pipeline_is_the_first_writers_and_an_events_is_its_own(datahub, view, tables):
    datahub.write(view, LINEAGE, lineage(tables[0]), runId="one", pipelineName="first")
    datahub.write(view, LINEAGE, lineage(tables[1]), runId="two", pipelineName="second")
    assert events_of(datahub, view, LINEAGE, 2)[1]["systemMetadata"]["pipelineName"] == "second"
    stored = datahub.entity(view, LINEAGE)[LINEAGE]["systemMetadata"]
    expected = {"pipelineName": "first", "runId": "two", "lastRunId": "one", "version": "2"}
    assert stored.items() >= expected.items()


def test_a_patch_is_announced_as_the_whole_aspect(datahub, view, tables):
    datahub.write(view, LINEAGE, lineage(tables[0]))
    add = {"op": "add", "path": f"/upstreams/{tables[1]}", "value": upstream(tables[1])}
    datahub.send(view, LINEAGE, [add], "PATCH", runId="patch")
    event = events_of(datahub, view, LINEAGE, 2)[1]
    assert (event["changeType"], event["systemMetadata"]["runId"]) == ("UPSERT", "patch")
    assert set(upstreams_of(value(event))) == set(tables[:2])


def test_a_generic_patch_loses_its_system_metadata(datahub, view, tables):
    add = {"op": "add", "path": f"/upstreams/{tables[0]}", "value": upstream(tables[0])}
    patch = {"patch": [add], "arrayPrimaryKeys": {"upstreams": ["dataset"]}, "forceGenericPatch": True}
    datahub.send(view, LINEAGE, patch, "PATCH", runId="patch", pipelineName="dbt")
    (event,) = events_of(datahub, view, LINEAGE, 1)
    assert (event["systemMetadata"]["runId"], event["systemMetadata"]["pipelineName"]) == (None, None)


def test_a_hard_delete_is_one_event_and_versions_start_again(datahub, view, tables):
    datahub.write(view, LINEAGE, lineage(tables[0]))
    datahub.write(view, LINEAGE, lineage(tables[1]))
    datahub.hard_delete(view)
    assert datahub.entity(view, "datasetKey", LINEAGE) == {}
    datahub.write(view, LINEAGE, lineage(tables[2]))
    assert events_of(datahub, view, LINEAGE, 3)[2]["systemMetadata"]["version"] == "1"
    (deleted,) = [each for each in datahub.events(view) if each["changeType"] == "DELETE"]
    assert (deleted["aspectName"], deleted["aspect"], deleted["systemMetadata"]) == ("datasetKey", None, None)
    assert value(deleted, "previousAspectValue")["origin"] == "PROD"


def test_restoring_indices_restates_what_is_stored(datahub, view, tables):
    datahub.write(view, LINEAGE, lineage(tables[0]), runId="one")
    datahub.restore_indices(view)
    event = events_of(datahub, view, LINEAGE, 2)[1]
    assert (event["changeType"], value(event), event["headers"]) == ("RESTATE", lineage(tables[0]), None)
    assert (event["systemMetadata"]["version"], event["systemMetadata"]["runId"]) == ("1", "one")


def test_a_rollback_goes_back_past_each_write_of_the_run(datahub, view, tables):
    first, second = (datahub.names.tag + run for run in ("one", "two"))
    for table, run in zip(tables, (first, second, second), strict=True):
        datahub.write(view, LINEAGE, lineage(table), runId=run)
    events_of(datahub, view, LINEAGE, 3)
    once_indexed(lambda: datahub.edges_to(tables[2]))  # GMS finds a run's aspects in its index

    def is_rolled_back():
        datahub.roll_back(second)
        return datahub.aspect(view, LINEAGE) == lineage(tables[0])

    once_indexed(is_rolled_back)
    event = events_of(datahub, view, LINEAGE, 4)[3]
    assert (event["changeType"], value(event)) == ("UPSERT", lineage(tables[0]))
    assert (event["systemMetadata"]["version"], event["systemMetadata"]["runId"]) == ("1", first)


def test_an_edit_in_the_ui_is_a_whole_write_that_keeps_column_edges(datahub, view, tables):
    for table in tables[:2]:
        datahub.write(table, "datasetProperties", {})
    written = lineage(tables[0], columns=[f"urn:li:schemaField:({tables[0]},id)"])
    written["fineGrainedLineages"][0]["downstreams"] = [f"urn:li:schemaField:({view},id)"]
    datahub.write(view, LINEAGE, written, runId="run", pipelineName="looker")
    datahub.edit_lineage(view, add=[tables[1]], remove=[tables[0]])
    event = events_of(datahub, view, LINEAGE, 2)[1]
    (added,) = value(event)["upstreams"]
    assert (added["dataset"], added["properties"]) == (tables[1], {"source": "UI"})
    assert value(event)["fineGrainedLineages"] == written["fineGrainedLineages"]
    metadata = event["systemMetadata"]
    assert (metadata["pipelineName"], metadata["properties"]["eventSource"]) == (None, "GRAPHQL")


def test_a_table_with_one_dbt_upstream_becomes_its_sibling(datahub, tables):
    node = datahub.names.dataset("dbt:db.s.a")
    datahub.write(tables[0], LINEAGE, lineage(node), pipelineName="dbt")
    (of_node,), (of_table,) = (events_of(datahub, urn, "siblings", 1) for urn in (node, tables[0]))
    assert value(of_node) == {"siblings": [tables[0]], "primary": True}
    assert value(of_table)["primary"] is False
    assert of_node["systemMetadata"]["pipelineName"] is None
