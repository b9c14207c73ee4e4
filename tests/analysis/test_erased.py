"""A second writer's whole aspect erases the first one's edges, and the report names both."""

import json

import pytest

from tests.support.metadata import ds, item, lineage, upstream
from tests.support.plans import described

TABLE, A, B, C = (ds(f"hive:d.{name}") for name in "tabc")
CATALOG = described("hive:d.t", "hive:d.a", "hive:d.b", "hive:d.c")


def wrote(writer, *urns):
    return item(TABLE, "upstreamLineage", lineage(*urns), pipelineName=writer)


def patched(writer, op, urn):
    operation = {"op": op, "path": f"/upstreams/{urn}", "value": upstream(urn)}
    return item(TABLE, "upstreamLineage", [operation], "PATCH", pipelineName=writer)


def run_of(source, day, *urns):
    return item(TABLE, "upstreamLineage", lineage(*urns), runId=f"{source}-2026_01_0{day}-02_00_00")


def erased(plans, writes):
    rows = json.loads(plans.run("report", CATALOG + writes, "--json").stdout)["erased"]["rows"]
    return [(row["writer"], row["erased_by"], [start for start, _ in row["edges"]]) for row in rows]


@pytest.mark.parametrize(
    ("writes", "expected"),
    [
        ([wrote("dbt", A, B), wrote("log", B, C)], [("dbt", "log", [A])]),
        ([wrote("dbt", A), wrote("log", B), wrote("dbt", A)], [("log", "dbt", [B])]),
        ([patched("script", "add", A), wrote("log", B), wrote("log", B)], [("script", "log", [A])]),
        ([run_of("dbt", 1, A), run_of("hive", 2, B)], [("dbt", "hive", [A])]),
    ],
)
def test_the_edges_and_both_writers_are_named(plans, writes, expected):
    assert erased(plans, writes) == expected


@pytest.mark.parametrize(
    "writes",
    [
        [wrote("dbt", A, B), wrote("dbt", B)],
        [run_of("dbt", 1, A), run_of("dbt", 2, B)],
        [wrote("dbt", A), patched("script", "add", B)],
        [wrote("dbt", A), patched("script", "remove", A), wrote("log", B)],
        [wrote("dbt", A), wrote("log", B), patched("dbt", "add", A)],
        [wrote("dbt", ds("hive:D.A")), wrote("log", A)],
        [item(TABLE, "upstreamLineage", lineage(urn), runId=run) for run, urn in (("1", A), ("2", B))],
    ],
)
def test_an_edge_that_was_dropped_on_purpose_or_still_stands_is_not_erased(plans, writes):
    assert erased(plans, writes) == []


@pytest.mark.parametrize("arguments", [[], ["--html"]])
def test_the_report_no_longer_says_that_nothing_is_broken(plans, arguments):
    text = plans.run("report", [*CATALOG, wrote("dbt", A), wrote("log", B)], *arguments).stdout
    assert "none is broken" not in text
    for part in ("1 edge was erased by another writer", "log erased what dbt wrote", "hive:d.a"):
        assert part in text


def test_from_datahub_the_earlier_version_tells_them(streamheal, gms):
    def erased_after(source, day, *urns):
        metadata = {"pipelineName": source, "runId": f"{source}-2026_01_0{day}-02_00_00"}
        gms.model.write(TABLE, "upstreamLineage", lineage(*urns), system_metadata=metadata)
        report = json.loads(
            streamheal("report", "--json", env={"STREAMHEAL_DATAHUB__SERVER": gms.url}).stdout
        )
        return [(row["writer"], row["erased_by"], row["edges"]) for row in report["erased"]["rows"]]

    assert erased_after("dbt", 1, A, C) == erased_after("dbt", 2, A) == []
    assert erased_after("hive", 2, B) == erased_after("hive", 3, B, C) == [("dbt", "hive", [[A, TABLE]])]
    assert erased_after("hive", 4, A, B) == []
