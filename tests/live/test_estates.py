"""Whole estates of real connector output, under the settings that `plan` writes for them."""

import json

import pytest
from datahub.metadata.schema_classes import ASPECT_NAME_MAP

from tests.live.datahub import LONG_PATIENCE, lineage_edges
from tests.plan.test_service import records_of
from tests.support import avro
from tests.support.aspect_schema import relationships
from tests.support.datahub import DataHubModel
from tests.support.metadata import item

pytestmark = pytest.mark.timeout(1800)
LEAST_SHARE_MENDED = {"estate": 1.0, "estate-lake": 0.8}
"""Of the broken table edges whose real ends the estate's truth names."""


def items_of(path):
    """The file's writes as proposals. Timeseries aspects are left out: they hold no lineage."""
    for urn, record in records_of(path):
        fields = avro.unframe(record)
        name, metadata = fields["aspectName"], fields["systemMetadata"] or {}
        if ASPECT_NAME_MAP[name].ASPECT_TYPE != "timeseries":
            metadata = {key: value for key, value in metadata.items() if value is not None}
            yield item(urn, name, avro.aspect_of(record), fields["changeType"], **metadata)


def graph_of(path):
    """The edges that DataHub would hold after the writes in this file."""
    model = DataHubModel()
    for _, record in records_of(path):
        model.consume(record)
    return lineage_edges(
        (urn, kind, destination)
        for urn, aspects in model.entities.items()
        for name, (aspect, _) in aspects.items()
        for kind, destination in relationships(name, aspect)
    )


def as_the_file_source_reads(items):
    """It takes a patch only as text."""
    for each in items:
        if each["changeType"] == "PATCH":
            text = json.dumps(each["aspect"]["json"])
            each = each | {"aspect": {"value": text, "contentType": "application/json-patch+json"}}
        yield each


def mended_share(written, graph, truth):
    """Fails on an edge that joins two things that no producer joined."""

    def meant(urn):
        return truth["datasets"].get(urn, urn) or urn.lower()  # a name that was never ingested has no case

    def image(edge):
        return tuple(map(meant, edge))

    def is_knowable(urn):
        return truth["datasets"].get(urn, urn) and urn not in truth["ambiguous"]

    allowed = set(map(image, written))
    assert {edge for edge in graph if image(edge) not in allowed} == set()
    broken = {image(edge) for edge in written if all(map(is_knowable, edge))} - written
    print(f"mended {len(broken & graph)} of {len(broken)} broken table edges, in a graph of {len(graph)}")
    return len(broken & graph) / len(broken)


@pytest.mark.parametrize("layout", ["repair alone", "relay"])
@pytest.mark.parametrize("estate", list(LEAST_SHARE_MENDED))
def test_the_service_mends_the_estate(datahub, names, install, streamheal, corpus, tmp_path, estate, layout):
    files = sorted((corpus / estate).glob("[0-9]*.json"))
    written, healed = tmp_path / "written.json", tmp_path / "healed.json"
    written.write_text(names.tagged(json.dumps([each for path in files for each in items_of(path)])))
    items = list(as_the_file_source_reads(json.loads(written.read_text())))
    assert all(names.owns(each["entityUrn"]) for each in items)

    heal = json.loads(streamheal("plan", "--json", "--catalog", written).stdout)["settings"]["heal"]
    repair = {"enabled": True, "writes_per_second": 200, "max_backoff_seconds": 2}
    install.start(heal=heal, repair=repair, relay={"enabled": layout == "relay"})
    install.command("heal", written, "--catalog", written, "-o", healed)
    if layout == "relay":
        install.ingest(items)
        install.await_relay()
    else:
        datahub.ingest(items)

    datahub.assert_graph(graph_of(healed), LONG_PATIENCE / 2)
    truth = json.loads(names.tagged((corpus / estate / "truth.json").read_text()))
    assert mended_share(graph_of(written), datahub.graph(), truth) >= LEAST_SHARE_MENDED[estate]
