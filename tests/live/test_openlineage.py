"""What GMS makes of the patches that `streamheal openlineage` writes."""

import json

import pytest

from tests.support.metadata import col, lineage, write_catalog
from tests.support.openlineage import dataset, event, write_lines

PG = "postgres://h:5432"


@pytest.fixture
def load(datahub, streamheal, tmp_path):
    """Converts the events against a catalog of these datasets, and writes the patches to GMS."""

    def load(catalog, *events):
        catalog_file = write_catalog(tmp_path / "catalog.json", {urn: ["id"] for urn in catalog})
        result = streamheal(
            "openlineage", write_lines(tmp_path / "events", events), "--catalog", catalog_file
        )
        for item in json.loads(result.stdout):
            assert datahub.names.owns(item["entityUrn"])
            datahub.write(item["entityUrn"], item["aspectName"], item["aspect"]["json"], item["changeType"])

    return load


def name_of(urn):
    return urn.split(",")[1]


def test_a_dataset_event_adds_upstreams_and_keeps_those_that_were_stored(datahub, names, load):
    source, earlier, target, bare = (names.dataset(f"postgres:db.s.{name}") for name in "abcd")
    datahub.write(target, "upstreamLineage", lineage(earlier))
    column = {"type": "DATASET", "namespace": PG, "name": name_of(source).upper(), "field": "ID"}
    facets = {"lineage": {"fields": {"ID": {"inputs": [column]}}}}
    events = [
        {"eventTime": "2026-01-01T12:00:00Z", "dataset": {**dataset(PG, name_of(urn)), "facets": facets}}
        for urn in (target, bare)
    ]
    load([source, target, bare], *events)
    datahub.assert_graph({(earlier, target), (source, target), (source, bare)})
    (entry,) = datahub.aspect(target, "upstreamLineage")["fineGrainedLineages"]
    assert (entry["upstreams"], entry["downstreams"]) == ([col(source, "id")], [col(target, "id")])


@pytest.mark.parametrize("files", ["one file", "two files"])
def test_a_job_gains_its_upstream_job_and_loses_the_dbfs_path_behind_a_mount_point(
    datahub, names, load, files
):
    folder, target = names.dataset("s3:b/t"), names.dataset("postgres:db.s.out")
    job, upstream_job = (
        {"namespace": "etl", "name": f"{names.tag}daily.{task}"} for task in ("load", "fetch")
    )
    path = "dbfs", f"/mnt/{names.tag}m/t"
    read, written = [dataset(*path)], [dataset(PG, name_of(target), columns={"id": (*path, "id")})]
    start, running = (
        event(kind, read, written, run=f"{names.tag}1", job=job) for kind in ("START", "RUNNING")
    )
    mount = {"mountPoint": f"/mnt/{names.tag}m", "source": f"s3://{names.tag}b"}
    running["run"]["facets"] = {
        "environment-properties": {"environment-properties": {"mountPoints": [mount]}},
        "jobDependencies": {"upstream": [{"job": upstream_job}]},
    }
    if files == "two files":
        load([folder, target], start)
    load([folder, target], start, running)
    flow = f"urn:li:dataFlow:(spark,{names.tag}daily,etl)"
    urn, upstream_urn = (f"urn:li:dataJob:({flow},{each['name']})" for each in (job, upstream_job))
    datahub.assert_graph({(folder, urn), (upstream_urn, urn), (urn, target)})
    entries = datahub.aspect(urn, "dataJobInputOutput")["fineGrainedLineages"]
    assert [each["upstreams"] for each in entries] == [[col(folder, "id")]]
