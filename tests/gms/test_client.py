"""The stand-in answers DataHub's own client as it answers streamheal's, so the two make the same calls."""

import json

import pytest
from datahub.cli.migration_utils import get_incoming_relationships
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.graph.client import DatahubClientConfig, DataHubGraph
from datahub.metadata.schema_classes import DataHubUpgradeResultClass, StatusClass

from streamheal.errors import TryAgainError
from streamheal.gms.client import ALIAS_MARKER, Gms
from streamheal.gms.datasets import Slice, scroll_slice
from streamheal.lineage.proposal import Proposal
from streamheal.settings.service import DataHubSettings
from streamheal.wire.aspects import parse_aspect
from tests.support.metadata import (
    CHART,
    JOB,
    VIEW,
    chart_info,
    col,
    ds,
    healed_lineage,
    item,
    lineage,
    upstreams_of,
    write_catalog,
)

LOWER, UPPER, GONE = ds("snowflake:db.t"), ds("snowflake:DB.T"), ds("snowflake:Db.T")


def client(gms, pauses=None, **settings):
    return Gms(DataHubSettings(server=gms.url, **settings), sleep=([] if pauses is None else pauses).append)


def test_datahubs_own_client_gets_the_same_answers(gms):
    for urn in (LOWER, UPPER, GONE, ds("snowflake:db.t", "DEV"), ds("mysql:db.t")):
        gms.model.ingest(urn, "Id")
    gms.token, gms.page_limit = "token", 1
    graph, own = DataHubGraph(DatahubClientConfig(server=gms.url, token="token")), client(gms, token="token")
    graph.emit(MetadataChangeProposalWrapper(entityUrn=GONE, aspect=StatusClass(removed=True)))

    assert graph.server_config.service_version == own.version() == "v1.7.0"
    assert graph.get_aspect(ALIAS_MARKER, DataHubUpgradeResultClass).state == "SUCCEEDED"
    assert own.aliases_ready()
    assert set(graph.get_dataset_urns_ignoring_case(LOWER)) == own.casings([LOWER]) == {LOWER, UPPER}

    theirs = graph.get_entities("dataset", [UPPER, VIEW], ["schemaMetadata"], with_system_metadata=True)
    ours = own.read([UPPER, VIEW], ["schemaMetadata"])
    their_call, our_call = gms.calls[-2:]
    assert (their_call.path, their_call.query, their_call.body) == (
        our_call.path,
        our_call.query,
        our_call.body,
    )
    assert theirs.keys() == ours.keys() == {UPPER}
    assert (
        theirs[UPPER]["schemaMetadata"][1].version == ours[UPPER].system_metadata["schemaMetadata"]["version"]
    )

    gms.page_limit = 100
    ((page, _),) = scroll_slice(own, Slice("snowflake", "PROD"))
    our_call = gms.calls[-1]
    result = graph.scroll_entities(
        entity_names=["dataset"],
        aspects=our_call.body["aspects"],
        count=500,
        sort_field="urn",
        with_system_metadata=False,
        skip_cache=True,
        include_soft_delete=True,
        filter=[{"and": our_call.body["filter"]["and"][0]["criteria"]}],
        sort_criteria=[{"field": "urn", "order": "ASCENDING"}],
    )
    assert (gms.calls[-1].query, gms.calls[-1].body) == (our_call.query, our_call.body)
    assert list(result.entities) == [entity.urn for entity in page.entities] == sorted([LOWER, UPPER, GONE])


@pytest.mark.parametrize(
    ("version", "has"),
    [
        ("v1.7.0", True),
        ("1.10.2rc1", True),
        ("v1.6.9", False),
        ("v0.3.17", False),
        (None, False),
        ("head", False),
    ],
)
def test_only_a_server_known_to_have_match_type_has_it(gms, version, has):
    gms.version = version
    assert client(gms).has_match_type() == has


def test_a_busy_server_is_tried_again_after_the_pause_it_asks_for(gms):
    answers, pauses = iter([(429, {}, {"Retry-After": "7"}), (503, {}), "hang up"]), []
    gms.fault = lambda call: next(answers, None)
    assert client(gms, pauses).aliases_ready()
    assert pauses == [7, 0.5, 1]


@pytest.mark.parametrize("token", ["secret", "sec\nret", "secret\u20ac"])
def test_a_bad_token_fails_without_being_shown(gms, token):
    gms.token = "right"
    with pytest.raises(TryAgainError) as raised:
        client(gms, token=token).aliases_ready()
    assert "sec" not in str(raised.value)
    assert len(gms.calls) <= 1


@pytest.mark.parametrize("answer", [{}, [], {"entities": [{}]}, {"entities": [], "scrollId": "same"}])
def test_an_odd_page_is_a_failure_not_an_empty_catalog(gms, answer):
    gms.fault = lambda call: (200, answer)
    with pytest.raises(TryAgainError):
        list(client(gms).scroll("dataset", ["datasetKey"]))


@pytest.mark.parametrize("alias_state", ["SUCCEEDED", None])
def test_heal_uses_gms_unless_given_a_catalog_and_stamps_only_then(gms, streamheal, tmp_path, alias_state):
    gms.model.ingest(UPPER)
    gms.alias_state = alias_state
    file, config = tmp_path / "bi.json", tmp_path / "config.yaml"
    file.write_text(json.dumps([item(VIEW, "upstreamLineage", lineage(LOWER))]))
    config.write_text(f"datahub: {{server: '{gms.url}'}}")
    aspect = json.loads(streamheal("heal", file, "--config", config).stdout)[0]["aspect"]["json"]
    assert (upstreams_of(aspect), aspect["upstreams"][0]["matchType"]) == ([UPPER], "NORMALIZED")
    offline = streamheal(
        "heal", file, "--config", config, "--catalog", write_catalog(tmp_path / "c.json", [GONE])
    )
    assert json.loads(offline.stdout)[0]["aspect"]["json"] == healed_lineage(GONE, LOWER)


def test_referrers_are_those_that_datahubs_own_migration_finds(gms):
    gms.page_limit, edge = 1, {"destinationUrn": UPPER}
    gms.model.write(VIEW, "upstreamLineage", lineage(UPPER, LOWER))
    gms.model.write(VIEW, "status", {"removed": True})
    gms.model.write(CHART, "chartInfo", chart_info(UPPER))
    gms.model.write(
        JOB, "dataJobInputOutput", {"inputDatasets": [], "outputDatasets": [], "outputDatasetEdges": [edge]}
    )
    gms.model.write(LOWER, "siblings", {"siblings": [UPPER], "primary": True})
    gms.model.write(GONE, "upstreamLineage", lineage(LOWER))
    theirs = get_incoming_relationships(UPPER, DataHubGraph(DatahubClientConfig(server=gms.url)))
    assert client(gms).referrers(UPPER) == sorted(each.urn for each in theirs) == [CHART, JOB, VIEW, LOWER]


@pytest.mark.parametrize(("server_env", "known"), [("core", True), (None, True), ("cloud", False)])
def test_the_version_of_datahub_cloud_says_nothing_of_match_type(gms, server_env, known):
    gms.version, gms.server_env = "v2.0.1", server_env
    assert client(gms).has_match_type() is known


def test_a_write_keeps_text_and_numbers_as_they_were_read(gms):
    aspect = lineage(ds("s3:größe😀"), columns=[col("s3:größe😀", "a")])
    client(gms).write_one(Proposal(VIEW, "upstreamLineage", parse_aspect(json.dumps(aspect))))
    assert gms.model.aspect(VIEW, "upstreamLineage") == aspect
