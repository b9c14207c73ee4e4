import json

import pytest
from datahub.configuration.common import OperationalError
from datahub.emitter.rest_emitter import DataHubRestEmitter
from datahub.ingestion.sink.file import write_metadata_file
from datahub.ingestion.source.file import read_metadata_file
from datahub.metadata import schema_classes as model
from datahub.specific.dataset import DatasetPatchBuilder

from benchmarks.column_accuracy import measure
from tests.support.columns import arguments_for, store, table
from tests.support.metadata import JOB, col, ds, fine, item, lineage, schema
from tests.support.oracle import typed

TARGET = ds("hive:t")
DECLARED = fine(col("hive:a", "id"), to=col("hive:t", "id"))
HARMED_BY_A_PATCH = {
    "matchType": [{**DECLARED, "matchType": "EXACT"}],
    "two downstreams": [{**DECLARED, "downstreams": [col("hive:t", "id"), col("hive:t", "x")]}],
    "no upstreams": [DECLARED, fine(to=col("hive:t", "x"))],
    "two scores": [DECLARED, {**DECLARED, "upstreams": [col("hive:a", "x")], "confidenceScore": 0.5}],
}


def join(declared):
    return [*table("a", "id x"), *table("b", "id y"), *table("t", "id x y", "a", "B", declared=declared)]


def added(upstream, downstream, strategy="exact", score=0.9):
    return fine(upstream, to=downstream, transformOperation=f"streamheal:{strategy}", confidenceScore=score)


@pytest.fixture
def infer(streamheal, tmp_path):
    """Gives the result, with its proposals as JSON and as DataHub reads them, which validates each."""

    def infer(items, *options, gms=None, **settings):
        out = tmp_path / "out.json"
        result = streamheal(
            "columns", "infer", "-o", out, *options, *arguments_for(tmp_path, items, gms, **settings)
        )
        result.items, result.proposals = json.loads(out.read_text()), list(read_metadata_file(out))
        return result

    return infer


def send(gms, proposals):
    emitter = DataHubRestEmitter(gms.url, openapi_ingestion=False)
    for proposal in proposals:
        emitter.emit_mcp(proposal)


def test_the_proposal_is_the_patch_that_datahubs_builder_makes(infer, tmp_path):
    items = [item(ds("hive:s/a~"), "schemaMetadata", schema("Sum(x)")), *table("t", "sum(x)", "S/A~")]
    link = model.FineGrainedLineageClass.from_obj(
        added(col("hive:s/a~", "Sum%28x%29"), col("hive:t", "sum%28x%29"), "normalized", 0.8)
    )
    write_metadata_file(
        tmp_path / "wanted.json", DatasetPatchBuilder(TARGET).add_fine_grained_lineage(link).build()
    )

    assert infer(items).items == json.loads((tmp_path / "wanted.json").read_text())


def test_only_an_edge_and_a_column_without_lineage_get_any_and_only_once(infer, gms):
    result = infer(join([DECLARED]), gms=gms)
    send(gms, result.proposals)

    stored = gms.model.aspect(TARGET, "upstreamLineage")
    assert stored["upstreams"] == lineage(ds("hive:a"), ds("hive:B"))["upstreams"]
    assert stored["fineGrainedLineages"] == [
        {**DECLARED, "transformOperation": "NONE"},
        added(col("hive:b", "y"), col("hive:t", "y")),
    ]
    assert typed("upstreamLineage", stored).validate()
    assert "table edges: 2, with column lineage: 1" in result.stderr and "links: 1 (exact 1)" in result.stderr
    assert infer([], gms=gms).items == []


@pytest.mark.parametrize("kind", HARMED_BY_A_PATCH)
def test_what_a_patch_would_harm_is_written_whole_from_gms_and_withheld_from_files(infer, gms, kind):
    items = join(HARMED_BY_A_PATCH[kind])
    items[-1]["systemMetadata"] = {"runId": "nightly", "lastObserved": 5}
    before = items[-1]["aspect"]["json"]
    send(gms, infer(items, gms=gms).proposals)

    aspect, metadata = gms.model.entities[TARGET]["upstreamLineage"]
    wanted = [*before["fineGrainedLineages"], added(col("hive:b", "y"), col("hive:t", "y"))]
    assert aspect == {**before, "fineGrainedLineages": wanted}
    assert (metadata["runId"], metadata["lastObserved"]) == ("nightly", 5)
    from_files = infer(items)
    assert from_files.items == [] and "a patch would lose" in from_files.stderr


def test_from_files_no_patch_drops_the_stamps_that_only_datahubs_copy_has(infer, gms, monkeypatch):
    monkeypatch.setenv("STREAMHEAL_DATAHUB__SERVER", gms.url)
    assert "a patch would lose" in infer(join([DECLARED])).stderr
    assert infer(join([])).items
    monkeypatch.setenv("STREAMHEAL_HEAL__STAMP_MATCH_TYPE", "false")
    assert infer(join([DECLARED])).items


def test_a_whole_write_never_lands_on_a_newer_aspect(infer, gms):
    result = infer(join(HARMED_BY_A_PATCH["matchType"]), gms=gms)
    store(gms, [item(TARGET, "upstreamLineage", lineage(ds("hive:new")))])
    with pytest.raises(OperationalError, match="Expected version 1, actual version 2"):
        send(gms, result.proposals)


def test_the_edge_of_a_job_gets_its_lineage_on_the_job_unless_it_has_some_anywhere(infer, source):
    edges = {"inputDatasets": [ds("hive:a")], "outputDatasets": [ds("hive:T")]}
    items = [*table("a", "id x"), *table("t", "id x"), item(JOB, "dataJobInputOutput", edges)]
    [proposal] = infer(items, gms=source).proposals
    assert (proposal.entityType, proposal.entityUrn, proposal.aspectName) == (
        "dataJob",
        JOB,
        "dataJobInputOutput",
    )

    on_job = item(JOB, "dataJobInputOutput", {**edges, "fineGrainedLineages": [DECLARED]})
    assert infer([*items, *table("t", "id x", "a"), on_job], gms=source).items == []


def test_lineage_that_was_declared_by_a_patch_counts(infer):
    path = f"/fineGrainedLineages/a/b/{col('hive:t', 'id')}/NONE/{col('hive:a', 'id')}"
    patch = item(TARGET, "upstreamLineage", [{"op": "add", "path": path, "value": {}}], "PATCH")
    assert infer([*table("a", "id x"), *table("t", "id x", "a"), patch]).items == []


def test_dbts_compiled_sql_is_preferred_to_its_template(infer):
    items = [*table("a", "x"), *table("t", "y", "a", sql="select {{ it }} from {{ ref('a') }}")]
    items[-1]["aspect"]["json"]["formattedViewLogic"] = "select x as y from a"
    assert "links: 1 (sql_alias 1)" in infer(items, "--confidence", "high").stderr


def test_ties_and_limits_are_counted(infer):
    assert "ties refused: 2, links: 2" in infer(join(None)).stderr
    limited = infer(join(None), max_results=1)
    assert len(limited.items[0]["aspect"]["json"]) == 1 and "columns.max_results" in limited.stderr


@pytest.mark.parametrize(
    ("aspect", "change_type"),
    [
        (None, "PATCH"),
        ([7], "PATCH"),
        ([{"op": "add", "path": "/fineGrainedLineages/x"}], "PATCH"),
        ({**lineage(ds("hive:a")), "fineGrainedLineages": [{"upstreams": [7]}]}, "UPSERT"),
    ],
)
def test_lineage_that_cannot_be_read_is_named_and_gets_no_proposal(infer, aspect, change_type):
    result = infer([*join(None), item(TARGET, "upstreamLineage", aspect, change_type)])

    assert result.items == []
    assert "item 5: upstreamLineage is not read in full" in result.stderr and "withheld: 1" in result.stderr


def test_hidden_lineage_of_real_connectors_is_inferred_again(corpus):
    results = measure(corpus / "datahub")

    assert results.precision("high").value >= 0.99
    assert results.precision("medium").value >= 0.97
    assert results.recall("high").value >= 0.95
    assert results.recall("medium").value >= 0.96


def test_a_job_past_the_limit_is_named_and_its_outputs_are_not_matched(infer, streamheal, tmp_path):
    inputs, outputs = ([f"{side}{n}" for n in range(1000)] for side in "io")
    edges = {
        "inputDatasets": [ds(f"hive:{name}") for name in inputs],
        "outputDatasets": [ds(f"hive:{name}") for name in outputs],
    }
    items = [each for name in (*inputs, *outputs) for each in table(name, "id")]
    # `a.id` is not the only `id` upstream of o0, though the others are on edges that are left out.
    items += [item(JOB, "dataJobInputOutput", edges), *table("o0", "id", "a"), *table("a", "id")]
    items += table("t", "id", "a")
    note = "cut short: a job's inputs times its outputs pass 50,000"

    result = infer(items)
    assert [each["entityUrn"] for each in result.items] == [TARGET]
    assert note in result.stderr
    for name, direction in (("o1", "upstream"), ("i1", "downstream")):
        arguments = "--direction", direction, *arguments_for(tmp_path, items)
        assert note in streamheal("columns", "trace", col(f"hive:{name}", "id"), *arguments).stdout
