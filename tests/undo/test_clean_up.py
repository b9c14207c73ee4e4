"""What `undo --all` tidies once every rewrite is taken back."""

import json

import pytest

from tests.support.metadata import VIEW, ds, lineage, upstreams_of

LINEAGE, SOURCE = "upstreamLineage", ds("snowflake:db.s.t")


@pytest.fixture
def undo_all(streamheal, gms, tmp_path):
    """VIEW has an aspect that held only carried edges."""
    gms.model.write(VIEW, LINEAGE, {"upstreams": []}, system_metadata={"runId": "streamheal-stubs"})
    config = tmp_path / "streamheal.yaml"
    config.write_text(json.dumps({"datahub": {"server": gms.url}, "state_dir": str(tmp_path / "state")}))
    return lambda: streamheal("undo", "--all", "--apply", "--config", config)


def test_it_cleans_up_a_datahub_that_lacks_the_newer_entity_types(gms, undo_all):
    def refuse_unknown_types(call):
        if call.path == "/openapi/v3/entity/scroll" and call.body["entities"][0] not in (
            "dataset",
            "dataJob",
        ):
            return 400, {"error": "Failed to find entity with name in EntityRegistry"}
        return None

    gms.fault = refuse_unknown_types
    result = undo_all()
    assert (result.exit_code, gms.model.aspect(VIEW, LINEAGE)) == (0, None), result.output


def test_a_write_that_lands_before_gms_has_answered_the_conditional_one_is_not_deleted(gms, undo_all):
    def write_meanwhile(call):
        if call.path != "/aspects":
            return None
        answer = gms.answer(call)
        gms.model.write(VIEW, LINEAGE, lineage(SOURCE), system_metadata={"runId": "nightly"})
        return answer

    gms.fault = write_meanwhile
    assert undo_all().exit_code == 0
    assert upstreams_of(gms.model.aspect(VIEW, LINEAGE) or {"upstreams": []}) == [SOURCE]
