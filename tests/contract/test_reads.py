"""The reads that streamheal makes: the database, the search index, the graph and the schema registry."""

import json

import pytest
import requests

from tests.live.api import GmsApi
from tests.live.datahub import once_indexed
from tests.support.gms import MARKER
from tests.support.metadata import lineage
from tests.support.world import eventually

LINEAGE = "upstreamLineage"


def scroll(datahub, urns, aspects, query="includeSoftDelete=true"):
    """The pages of a scroll over these datasets."""
    body = {
        "entities": ["dataset"],
        "aspects": aspects,
        "sortCriteria": [{"field": "urn", "order": "ASCENDING"}],
        "filter": {"and": [{"criteria": [{"field": "urn", "values": urns, "condition": "EQUAL"}]}]},
    }
    path = f"/openapi/v3/entity/scroll?count=2&sort=urn&skipCache=true&{query}"
    pages = [datahub.ask(path, body)]
    while "scrollId" in pages[-1]:
        pages.append(datahub.ask(f"{path}&scrollId={requests.utils.quote(pages[-1]['scrollId'])}", body))
    return [[entity["urn"] for entity in page["entities"]] for page in pages]


def test_only_the_config_is_open_without_a_token(datahub, view):
    stranger = GmsApi(datahub.url)
    config = stranger.ask("/config")
    assert config["noCode"] == "true"
    assert config["versions"]["acryldata/datahub"]["version"].startswith("v")
    response = stranger.call("/openapi/v3/entity/dataset/batchGet", [{"urn": view, LINEAGE: {}}])
    if response.ok and datahub.token == "unused":
        pytest.skip("this DataHub has authentication off, as the quickstart does")
    assert (response.status_code, response.json()["error"]) == (401, "Unauthorized")


def test_a_batch_get_leaves_out_what_is_not_stored(datahub, view, tables):
    datahub.write(view, LINEAGE, lineage(tables[0]))
    wanted = [{"urn": urn, LINEAGE: {}, "ownership": {}} for urn in (view, tables[0])]
    (found,) = datahub.ask("/openapi/v3/entity/dataset/batchGet", wanted)
    assert (found.keys(), found[LINEAGE]["value"]) == ({"urn", LINEAGE}, lineage(tables[0]))


def test_a_scroll_pages_by_urn_and_drops_entities_without_the_aspects(datahub, tables):
    for table in tables:
        datahub.write(table, "datasetProperties", {})
    datahub.soft_delete(tables[1])
    once_indexed(lambda: scroll(datahub, tables, ["datasetKey"], "")[0] == [tables[0], tables[2]])
    assert scroll(datahub, tables, ["datasetKey"]) == [tables[:2], tables[2:]]
    assert scroll(datahub, tables, ["status"]) == [[tables[1]], []]


def test_aliases_are_written_only_where_their_backfill_has_a_marker(datahub):
    table = datahub.names.dataset("snowflake:DB.S.ORDERS")
    datahub.write(table, "datasetProperties", {})
    marker = datahub.call(f"/aspects/{requests.utils.quote(MARKER)}?aspect=dataHubUpgradeResult&version=0")
    assert marker.status_code in (200, 404)
    datahub.write(table, "status", {"removed": False})
    eventually(lambda: datahub.events(table)[-1:] and datahub.events(table)[-1]["aspectName"] == "status")
    assert any(each["aspectName"] == "aliases" for each in datahub.events(table)) == marker.ok


def test_the_graph_follows_the_aspect_and_has_edges_to_missing_datasets(datahub, view, tables):
    datahub.write(view, LINEAGE, lineage(tables[0]))
    assert once_indexed(lambda: datahub.edges_to(tables[0])) == {(view, "DownstreamOf")}
    datahub.write(view, LINEAGE, lineage(tables[1]))
    once_indexed(lambda: datahub.edges_to(tables[1]) and not datahub.edges_to(tables[0]))


def test_a_hard_delete_drops_incoming_edges_until_indices_are_restored(datahub, view, tables):
    datahub.write(tables[0], "datasetProperties", {})
    datahub.write(view, LINEAGE, lineage(tables[0]))
    once_indexed(lambda: datahub.edges_to(tables[0]))
    datahub.hard_delete(tables[0])
    once_indexed(lambda: not datahub.edges_to(tables[0]))
    assert datahub.aspect(view, LINEAGE) == lineage(tables[0])
    datahub.restore_indices(view)
    once_indexed(lambda: datahub.edges_to(tables[0]))


def test_the_registry_knows_only_the_topics_of_gms(datahub):
    def get(path):
        return requests.get(datahub.registry_url + path, timeout=30)

    for topic, record in [
        ("MetadataChangeProposal_v1", "MetadataChangeProposal"),
        ("MetadataChangeLog_Versioned_v1", "MetadataChangeLog"),
    ]:
        latest = get(f"subjects/{topic}-value/versions/latest").json()
        assert json.loads(get(f"schemas/ids/{latest['id']}").json()["schema"])["name"] == record
    assert get(f"subjects/{datahub.names.tag}-value/versions/latest").status_code == 404
