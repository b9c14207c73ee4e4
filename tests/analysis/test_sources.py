import json

import pytest

from streamheal.lineage.locations import LOCATIONS
from tests.support.metadata import CHART, VIEW, chart_info, ds, lineage
from tests.support.reports import by_name, chart

REAL, MISCASED, MISSING = ds("snowflake:db.t"), ds("snowflake:DB.T"), ds("snowflake:db.gone")


@pytest.fixture
def report(streamheal, gms):
    gms.model.ingest(REAL)
    gms.model.write(VIEW, "upstreamLineage", lineage(REAL, MISCASED), system_metadata={"pipelineName": "bi"})
    return lambda *arguments: streamheal(
        "report", "--json", *arguments, env={"STREAMHEAL_DATAHUB__SERVER": gms.url}
    )


def test_stored_lineage_is_read_page_by_page_and_nothing_is_written(report, gms):
    gms.page_limit = 1
    gms.model.write(CHART, "chartInfo", chart_info(MISSING))
    before = json.dumps(gms.model.entities)
    assert by_name(json.loads(report().stdout)["pipelines"]["rows"]) == {
        "bi": {"exact": 1, "healable": 1},
        "(unknown)": {"unresolved": 1},
    }
    assert json.dumps(gms.model.entities) == before


def test_the_lineage_of_a_soft_deleted_entity_is_left_out(report, gms):
    gms.model.write(VIEW, "status", {"removed": True})
    assert json.loads(report().stdout)["aspects"] == 0


def test_runs_are_read_only_on_request_and_then_every_aspect_is(report, gms):
    gms.model.write("urn:li:dataProcessInstance:1", "dataProcessInstanceInput", {"inputs": [MISSING]})
    assert json.loads(report().stdout)["totals"]["unresolved"] == 0
    assert json.loads(report("--runs").stdout)["totals"]["unresolved"] == 1
    asked = {name for call in gms.calls if call.path.endswith("/scroll") for name in call.body["aspects"]}
    assert asked >= LOCATIONS.keys()


def test_a_file_is_checked_against_datahub(report, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps([chart(MISCASED)]))
    assert by_name([json.loads(report(tmp_path / "in.json").stdout)["totals"]]) == {"all": {"healable": 1}}


def refuse(gms, kind):
    def fault(call):
        is_asked = isinstance(call.body, dict) and call.body.get("entities") == [kind]
        return is_asked and (400, {"message": "unknown"})

    gms.fault = fault


def test_a_type_that_an_older_server_lacks_is_noted(report, gms):
    refuse(gms, "metric")
    found = json.loads(report().stdout)
    assert found["totals"]["healable"] == 1
    assert "metricUpstreams of metric" in found["notes"][0]


def test_a_refusal_of_any_other_type_leaves_no_report(report, gms):
    refuse(gms, "chart")
    result = report()
    assert (result.exit_code, result.stdout) == (1, "")
    assert "answered 400" in result.stderr


def test_a_password_in_the_servers_address_stays_out_of_the_report(streamheal, gms):
    server = gms.url.replace("//", "//user:secret@")
    result = streamheal("report", "--html", env={"STREAMHEAL_DATAHUB__SERVER": server})
    assert "***@127.0.0.1" in result.stdout
    assert "secret" not in result.output


def test_without_a_server_a_file_is_checked_against_the_catalog_topic(world, streamheal, tmp_path):
    world.ingest(REAL, "id")
    world.start().ready()
    (tmp_path / "in.json").write_text(
        json.dumps([chart(MISCASED), chart(ds("snowflake:db.t", "DEV"), entity="urn:li:chart:(mode,1)")])
    )
    result = streamheal("report", tmp_path / "in.json", "--json", "--config", world.config())
    assert by_name(json.loads(result.stdout)["causes"]) == {
        "case": {"healable": 1},
        "other_environment": {"unresolved": 1},
    }
