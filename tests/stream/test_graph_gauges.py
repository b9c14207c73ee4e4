"""The service exports the whole graph as gauges, which agree with `report`."""

import json

import requests
from prometheus_client.parser import text_string_to_metric_families

from streamheal.analysis.model import EdgeCounts, GraphHealth
from streamheal.metrics import Metrics
from streamheal.stream.graph_gauges import MAX_LABEL_LENGTH, MAX_WRITERS, export
from tests.repair.test_stubs_on_kafka import REPAIR_ONLY
from tests.support.datahub import on_kafka
from tests.support.metadata import VIEW, col, ds, fine, lineage
from tests.support.world import eventually

ORDERS, ITEMS = ds("postgres:shop.public.orders"), ds("postgres:shop.public.items")


def gauges(service):
    """The values of the graph's gauges, by the end of their name and the values of their labels."""
    families = text_string_to_metric_families(requests.get(f"{service.url}/metrics", timeout=10).text)
    return {
        (sample.name.removeprefix("streamheal_graph_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
        if sample.name.startswith("streamheal_graph_") and not sample.name.endswith("_seconds")
    }


def as_gauges(today):
    expected = {("failures",): 0, ("broken_edges", "other"): 0}
    expected |= {("broken_edges", writer): n for writer, n in today["broken_by_writer"].items()}
    for kind in ("table", "column"):
        edges = today[f"{kind}_edges"]
        expected["edges", kind, "whole"] = edges["whole"]
        expected["edges", kind, "broken"] = edges["mendable"] + edges["undecided"] + edges["stale"]
        expected["edges", kind, "never_ingested"] = edges["never_ingested"]
        expected["healed_edges", kind] = today[f"healed_{kind}_edges"]
    return expected


def test_the_gauges_are_the_figures_of_the_report(world, gms, streamheal):
    miscased = ds("postgres:SHOP.PUBLIC.ORDERS")
    aspect = lineage(miscased, ds("postgresql:shop.public.items"), ds("s3:never/ingested"))
    aspect["fineGrainedLineages"] = [fine(col(miscased, name)) for name in ("id", "gone")]
    settings = {**REPAIR_ONLY, "datahub": {"server": gms.url}, "graph_metrics": {"interval_seconds": 1}}
    with on_kafka(gms.model, world):
        for urn, column in ((ORDERS, "id"), (ITEMS, "id"), (VIEW, "out")):
            gms.model.ingest(urn, column)
        gms.model.write(VIEW, "upstreamLineage", aspect, system_metadata={"pipelineName": "looker"})
        service = world.start(**settings).ready()
        eventually(lambda: gauges(service).get(("healed_edges", "table")) == 1, 180)
        today = json.loads(streamheal("report", "--json", "--config", world.config(**settings)).stdout)[
            "today"
        ]
        found = gauges(service)
        assert service.stop() == 0

    assert found == as_gauges(today)
    states = [found["edges", "table", state] for state in ("whole", "broken", "never_ingested")]
    assert (states, found["broken_edges", "looker"]) == ([1, 1, 1], 1)
    assert (found["edges", "column", "broken"], found["healed_edges", "column"]) == (1, 1)


def test_a_measurement_that_runs_out_of_memory_is_counted_and_the_service_goes_on(world, gms):
    limits = {"interval_seconds": 1, "max_memory_mb": 1}
    service = world.start(datahub={"server": gms.url}, graph_metrics=limits).ready()
    eventually(lambda: gauges(service)["failures",] >= 1, 180)
    assert "the graph could not be measured" in service.log
    assert requests.get(f"{service.url}/readyz", timeout=10).ok
    assert service.stop() == 0


def test_the_writers_labels_are_bounded_and_a_mended_writer_loses_its_series():
    def writers(broken):
        edges = EdgeCounts(0, sum(broken.values()), 0, 0)
        export(metrics, GraphHealth(edges, edges, 0, 0, broken))
        return {each.labels["writer"]: each.value for each in metrics.graph_broken_edges.collect()[0].samples}

    metrics = Metrics()
    many = writers({f"{n}\n{'x' * 500}": 2 for n in range(MAX_WRITERS + 10)})
    assert (len(many), many["other"], sum(many.values())) == (MAX_WRITERS + 1, 20, 2 * (MAX_WRITERS + 10))
    assert all(len(label) <= MAX_LABEL_LENGTH and label.isprintable() for label in many)
    assert writers({"dbt": 3}) == {"dbt": 3, "other": 0}
