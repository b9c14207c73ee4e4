"""The facets that hold lineage or a dataset's identity. OpenLineage's client writes most of the events."""

import importlib
import inspect
import json
import pkgutil
import re
from pathlib import Path

import msgspec
import pytest
from openlineage.client import generated
from openlineage.client.generated import base, lineage
from openlineage.client.serde import Serde

from streamheal.openlineage.events import DatasetFacets, JobFacets, RunFacets
from streamheal.openlineage.lineage import UnusedLineage
from tests.support.metadata import col, ds, write_catalog
from tests.support.openlineage import FLOW, JOB, RUN, convert, dataset, event, lineage_of, stored, write_lines

PAGE = (Path(__file__).parents[2] / "docs/reference/openlineage-facets.md").read_text()
PG = "postgres://h:5432"
A, B, OUT, OTHER = (ds(f"postgres:db.s.{name}") for name in ("a", "b", "out", "other"))
CATALOG = {A: ["id"], B: ["id"], OUT: ["total"], OTHER: ["total"]}
TOTAL = (col(A, "id"), col(OUT, "total"))


def source(name, field=None):
    return lineage.LineageDatasetInput(namespace=PG, name=f"DB.S.{name}", type="DATASET", field=field)


def job_source(name=None, namespace="etl"):
    return lineage.LineageJobInput(type="JOB", namespace=name and namespace, name=name)


def fields(**sources):
    return {name: lineage.LineageFieldEntry([each]) for name, each in sources.items()}


def entry(name, *inputs, **columns):
    return lineage.LineageDatasetEntry(
        namespace=PG, name=f"DB.S.{name}", type="DATASET", inputs=list(inputs), fields=fields(**columns)
    )


def own_job(*inputs):
    return lineage.LineageJobEntry(type="JOB", inputs=list(inputs))


def with_job_facets(facets, **members):
    return event(job={"namespace": "etl", "name": "daily.load", "facets": facets}, **members)


def with_entries(*entries, **members):
    return with_job_facets({"lineage": Serde.to_dict(lineage.LineageJobFacet(list(entries)))}, **members)


def with_run_facets(facets, given=None):
    given = given or event()
    return {**given, "run": {**given["run"], "facets": facets}}


def described(name, *inputs, older=None, **columns):
    """A dataset with a lineage facet. `older` is its columnLineage."""
    given = dataset(PG, f"DB.S.{name}", columns=older)
    facet = lineage.LineageDatasetFacet(inputs=list(inputs), fields=fields(**columns))
    given["facets"]["lineage"] = Serde.to_dict(facet)
    return given


def dataset_event(given):
    return {"eventTime": "2026-01-01T12:00:00Z", "dataset": given}


@pytest.fixture
def run(streamheal, tmp_path):
    """Gives DataHub after it took the command's output, and what the command printed."""

    def run(*events, catalog=CATALOG):
        catalog = write_catalog(tmp_path / "catalog.json", catalog)
        result = streamheal("openlineage", write_lines(tmp_path / "events", events), "--catalog", catalog)
        return stored(json.loads(result.stdout)), result.stderr

    return run


@pytest.mark.parametrize(
    "given",
    [
        with_entries(entry("OUT", source("A"), TOTAL=source("A", "ID"))),
        with_entries(entry("OUT", job_source(), TOTAL=source("A", "ID"))),
        event(outputs=[described("OUT", source("A"), TOTAL=source("A", "ID"))]),
        with_run_facets(with_entries(entry("OUT", TOTAL=source("A", "ID")))["job"]["facets"]),
    ],
    ids=["job", "fields alone", "output", "run"],
)
def test_an_event_with_only_the_lineage_facet_gives_its_edges(run, given):
    model, printed = run(given)
    assert lineage_of(model) == ([A], [OUT], [TOTAL])
    assert "warning" not in printed


def test_the_lineage_facet_finds_the_tables_that_the_event_lists_by_their_paths(run):
    listed = {
        "inputs": [dataset("s3://b", "a", (PG, "db.s.a"))],
        "outputs": [dataset("s3://b", "o", (PG, "db.s.out"))],
    }
    path = lineage.LineageDatasetInput(namespace="s3a://b", name="/a", type="DATASET", field="ID")
    assert lineage_of(run(with_entries(entry("OUT", path, TOTAL=path), **listed))[0]) == ([A], [OUT], [TOTAL])


def test_a_column_that_feeds_a_whole_dataset_or_the_job_is_an_input_field(run):
    model, _ = run(with_entries(entry("OUT", source("A", "ID")), own_job(source("B", "ID"))))
    assert lineage_of(model) == ([A, B], [OUT], [])
    assert model.aspect(JOB, "dataJobInputOutput")["inputDatasetFields"] == [col(A, "id"), col(B, "id")]


def test_the_lineage_facet_supersedes_column_lineage_where_it_describes_columns(run):
    older = {"total": (PG, "db.s.b", "id")}
    on_output = event(outputs=[described("OUT", older=older, TOTAL=source("A", "ID"))])
    on_job = with_entries(
        entry("OUT", TOTAL=source("A", "ID")), outputs=[dataset(PG, "db.s.out", columns=older)]
    )
    for given in (on_output, on_job):
        assert lineage_of(run(given)[0]) == ([A], [OUT], [TOTAL])
    tables_only = event(outputs=[described("OUT", source("B"), older=older)])
    assert lineage_of(run(tables_only)[0]) == ([B], [OUT], [(col(B, "id"), col(OUT, "total"))])


def test_a_deleted_facet_states_nothing(run):
    given = with_entries(entry("OUT", source("A")))
    given["job"]["facets"]["lineage"]["_deleted"] = True
    assert lineage_of(run(given)[0]) == ([], [], [])


def test_a_deleted_column_lineage_facet_states_nothing(run):
    output = dataset(PG, "db.s.out", columns={"total": (PG, "db.s.a", "id")})
    output["facets"]["columnLineage"]["_deleted"] = True
    assert lineage_of(run(event(outputs=[output]))[0]) == ([], [OUT], [])


def test_outputs_that_the_job_itself_feeds_are_written_in_full(run):
    model, printed = run(
        with_entries(own_job(source("A")), entry("OUT", job_source()), entry("OTHER", job_source()))
    )
    assert lineage_of(model) == ([A], [OTHER, OUT], [])
    assert "warning" not in printed


@pytest.mark.parametrize(
    "given",
    [
        described("OUT", source("A"), TOTAL=source("A", "ID")),
        described("OUT", older={"TOTAL": (PG, "DB.S.A", "ID")}),
    ],
    ids=["lineage", "columnLineage"],
)
def test_a_dataset_event_gives_its_dataset_upstreams(run, given):
    model, printed = run(dataset_event(given))
    aspect = model.aspect(OUT, "upstreamLineage")
    assert [each["dataset"] for each in aspect["upstreams"]] == [A]
    assert [(*each["upstreams"], *each["downstreams"]) for each in aspect["fineGrainedLineages"]] == [TOTAL]
    assert (set(model.entities), "events: 1 converted" in printed) == ({OUT}, True)


@pytest.mark.parametrize(
    "given",
    [
        with_entries(own_job(job_source("daily.extract"), job_source())),
        with_run_facets(
            {"jobDependencies": {"upstream": [{"job": {"namespace": "etl", "name": "daily.extract"}}]}}
        ),
    ],
)
def test_a_job_of_the_same_namespace_that_feeds_the_job_is_its_upstream(run, given):
    edges = run(given)[0].aspect(JOB, "dataJobInputOutput")["inputDatajobEdges"]
    assert edges == [{"destinationUrn": f"urn:li:dataJob:({FLOW},daily.extract)"}]


UNUSED = [
    ("other_job", with_entries(own_job(job_source("x", "elsewhere")))),
    ("other_job", with_entries(entry("OUT", job_source("x")))),
    (
        "other_job",
        with_entries(lineage.LineageJobEntry(type="JOB", namespace="etl", name="x", inputs=[source("A")])),
    ),
    ("other_job", dataset_event(described("OUT", source("A"), job_source("x")))),
    ("table_pairs", with_entries(entry("OUT", source("A")), entry("OTHER", source("B")))),
    ("unknown_entity", with_job_facets({"lineage": {"entries": [{"type": "MODEL", "name": "m"}]}})),
    ("on_input", event(inputs=[described("OUT", source("A"))])),
    ("dataset_not_linked", dataset_event(described("MISSING", source("A")))),
    ("sql_only", with_job_facets({"sql": {"query": "insert into t select * from a"}})),
    (
        "extraction_error",
        with_run_facets({"extractionError": {"totalTasks": 2, "failedTasks": 1, "errors": []}}),
    ),
]


@pytest.mark.parametrize(("reason", "given"), UNUSED)
def test_lineage_that_is_not_written_is_counted_and_warned_of(run, reason, given):
    model, printed = run(given, given)
    assert re.findall(r"warning: lineage not written for (.*?):", printed) == [f"2 events ({reason})"]
    assert ds("postgres:DB.S.MISSING") not in model.entities


@pytest.mark.parametrize("facet", [{"entries": [{"name": "no type"}]}, {"edges": []}, []])
def test_a_lineage_facet_of_the_wrong_shape_is_counted(run, facet):
    assert "facets ignored for their shape: 1 lineage" in run(with_job_facets({"lineage": facet}))[1]


def test_every_reason_is_tested_and_documented():
    assert {reason for reason, _ in UNUSED} == set(UnusedLineage)
    assert [reason for reason in UnusedLineage if f"| `{reason}` |" not in PAGE] == []


@pytest.mark.parametrize(
    ("namespace", "name", "levels", "expected"),
    [
        (PG, "s.a", "db s a", "postgres:db.s.a"),
        (PG, "db.s.a", "cluster db s a", "postgres:db.s.a"),
        (PG, "s.a", "db s unrelated", "postgres:s.a"),
        ("mysql://h", "db.a", "def db a", "mysql:db.a"),
        ("bigquery", "d.a", "p d a", "bigquery:p.d.a"),
    ],
)
def test_the_hierarchy_facet_fills_in_the_database_that_a_name_lacks(namespace, name, levels, expected):
    facet = {"hierarchy": [{"type": "LEVEL", "name": each} for each in levels.split()]}
    given = {"namespace": namespace, "name": name, "facets": {"hierarchy": facet}}
    assert [each.urn for each in convert(event(inputs=[given])).links] == [ds(expected)]


def mounted(points, given, keys=("mountPoint", "source")):
    listed = [dict(zip(keys, each, strict=True)) for each in points.items()]
    return with_run_facets(
        {"environment-properties": {"environment-properties": {"mountPoints": listed}}}, given
    )


MOUNTS = {
    "/": "DatabricksRoot",
    "/mnt/m": "abfss://c@account.dfs.core.windows.net/",
    "/mnt/m/deep/": "s3a://key:secret@b/folder",
    "/mnt/m/samples": "databricks-datasets",
    "/mnt/broken": None,
}


@pytest.mark.parametrize("keys", [("mountPoint", "source"), ("MountPoint", "Source")])
@pytest.mark.parametrize(
    ("namespace", "name", "expected"),
    [
        ("dbfs", "/mnt/m/t", "abs:c/t"),
        ("dbfs", "dbfs:/mnt/m/deep/t", "s3:b/folder/t"),
        ("dbfs", "/mnt/m/deeper", "abs:c/deeper"),
        ("file", "/dbfs/mnt/m/t", "abs:c/t"),
        ("dbfs", "/mnt/m/samples/t", "dbfs:mnt/m/samples/t"),
        ("dbfs", "/mnt/more/t", "dbfs:mnt/more/t"),
        ("dbfs", "/mnt/m/known", "dbfs:mnt/m/known"),
        ("hdfs://h", "/mnt/m/t", "hdfs:h/mnt/m/t"),
    ],
)
def test_a_path_is_the_storage_behind_its_longest_mount_point(run, namespace, name, expected, keys):
    output = dataset(PG, "db.s.out", columns={"total": (namespace, name, "id")})
    given = mounted(MOUNTS, event(inputs=[dataset(namespace, name)], outputs=[output]), keys)
    model, printed = run(given, catalog=["abs:c/t", "dbfs:mnt/m/known"])
    assert lineage_of(model) == ([ds(expected)], [OUT], [(col(expected, "id"), col(OUT, "total"))])
    assert "secret" not in printed


def test_mount_points_hold_for_the_later_events_of_their_run_and_for_no_other_run(run):
    read, written = [dataset("dbfs", "/mnt/m/t")], [dataset("dbfs", "/mnt/m/u")]
    events = (
        mounted(MOUNTS, event("START", read)),
        event("COMPLETE", read),
        event(outputs=written, run="next"),
    )
    assert lineage_of(run(*events)[0])[:2] == ([ds("abs:c/t")], [ds("dbfs:mnt/m/u")])


def test_a_path_from_before_the_mount_points_gives_way_to_its_storage_path(run):
    read = [dataset("dbfs", "/mnt/m/t"), dataset("dbfs", "/unmounted")]
    written = [dataset(PG, "db.s.out", columns={"total": ("dbfs", "/mnt/m/t", "id")})]
    model, _ = run(
        event("START", read, written),
        mounted(MOUNTS, event("RUNNING", read)),
        event("COMPLETE", read, written),
    )
    inputs = [ds("abs:c/t"), ds("dbfs:unmounted")]
    assert lineage_of(model) == (inputs, [OUT], [(col("abs:c/t", "id"), col(OUT, "total"))])
    assert model.aspect(RUN, "dataProcessInstanceInput")["inputs"] == inputs


@pytest.mark.parametrize(
    ("inputs", "file", "catalog", "expected"),
    [
        ([dataset("s3://b", "t")], "t/part-0.parquet", ["s3:b/t"], "s3:b/t"),
        ([dataset("s3a://b", "/t/")], "t/day=1/part-0.parquet", [], "s3:b/t"),
        ([dataset("s3://b", "t"), dataset("s3://b", "t/u")], "t/u/x", [], "s3:b/t/u"),
        ([dataset("s3://b", "t/*.csv")], "t/x.csv", [], "s3:b/t/*.csv"),
        ([dataset("s3://b", "t", ("hive://h", "d.t"))], "t/x", ["hive:d.t"], "hive:d.t"),
        ([dataset("s3://b", "t")], "t/x", ["s3:b/t/x"], "s3:b/t/x"),
        ([dataset("s3://b", "t")], "t2/x", ["s3:b/t"], "s3:b/t2/x"),
        ([dataset("s3://other", "t")], "t/x", [], "s3:b/t/x"),
    ],
)
def test_a_file_in_an_input_of_the_event_is_that_input(run, inputs, file, catalog, expected):
    output = dataset(PG, "db.s.out", columns={"total": ("s3://b", file, "id")})
    model, _ = run(event(inputs=inputs, outputs=[output]), catalog=[OUT, *catalog])
    assert lineage_of(model)[2] == [(col(expected, "id"), col(OUT, "total"))]


def test_a_file_under_the_location_symlink_of_an_input_is_that_table(run):
    table = dataset("hive://h", "d.t")
    table["facets"]["symlinks"] = {"identifiers": [{"namespace": "gs://b", "name": "/t", "type": "LOCATION"}]}
    output = dataset(PG, "db.s.out", columns={"total": ("gs://b", "t/0", "id")})
    model, printed = run(event(inputs=[table], outputs=[output]), catalog=[OUT, "hive:d.t"])
    assert lineage_of(model) == ([ds("hive:d.t")], [OUT], [(col("hive:d.t", "id"), col(OUT, "total"))])
    assert "2 linked, 0 not linked" in printed


def rows_under(heading):
    """The cells of each row in the table of one section of the page."""
    section = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
    return [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]


def test_the_docs_place_every_facet_of_the_installed_client():
    modules = [
        importlib.import_module(f"{generated.__name__}.{each.name}")
        for each in pkgutil.iter_modules(generated.__path__)
    ]
    installed = {
        name
        for module in modules
        for name, kind in inspect.getmembers(module, inspect.isclass)
        if issubclass(kind, base.BaseFacet) and kind.__module__ != base.__name__
    }
    documented = re.findall(r"`([A-Z]\w+Facet)`", PAGE)
    assert len(installed) > 30
    assert sorted(documented) == sorted(installed)


def test_the_docs_list_as_used_just_the_facets_that_are_read():
    read = {
        (holder, each.encode_name)
        for holder, facets in {"dataset": DatasetFacets, "job": JobFacets, "run": RunFacets}.items()
        for each in msgspec.structs.fields(facets)
    }
    listed = {(row[1].strip(), row[0].strip(" `")) for row in rows_under("Facets that are used")}
    assert listed == read
    assert all(row[-1].strip() for row in rows_under("Facets that are not used"))
