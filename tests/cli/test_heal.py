import json

import pytest
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.sink.file import write_metadata_file
from datahub.ingestion.source.file import read_metadata_file
from datahub.metadata import schema_classes as model
from datahub.specific.dataset import DatasetPatchBuilder

from tests.support.metadata import CHART, VIEW, col, ds, healed_lineage, item, lineage, schema, write_catalog
from tests.support.oracle import typed

REAL, MISCASED = ds("snowflake:DB.T"), ds("snowflake:db.t")
FEATURE = "urn:li:mlFeature:(a,b)"


@pytest.fixture
def heal(streamheal, tmp_path):
    catalog = write_catalog(tmp_path / "catalog.json", [REAL])

    def heal(content, *arguments):
        source = tmp_path / "in.json"
        source.write_text(content if isinstance(content, str) else json.dumps(content))
        return streamheal("heal", source, "--catalog", catalog, *arguments)

    return heal


def sink_file(path, urn):
    """A proposal, three snapshots and a patch, written by DataHub."""
    aspect = typed("upstreamLineage", lineage(urn) if urn == MISCASED else healed_lineage(urn, MISCASED))
    chart = model.ChartInfoClass("t", "", model.ChangeAuditStampsClass(), inputs=[urn])
    snapshots = [
        model.DatasetSnapshotClass(VIEW, [model.StatusClass(False), aspect]),
        model.ChartSnapshotClass(CHART, [chart]),
        model.MLFeatureSnapshotClass(FEATURE, [model.MLFeaturePropertiesClass(sources=[urn])]),
    ]
    patch = DatasetPatchBuilder(VIEW).add_upstream_lineage(model.UpstreamClass(MISCASED, "COPY")).build()
    proposal = MetadataChangeProposalWrapper(entityUrn=VIEW, aspect=aspect)
    write_metadata_file(path, [proposal, *map(model.MetadataChangeEventClass, snapshots), *patch])
    return path.read_text()


def test_the_output_is_what_datahubs_sink_would_write_for_healed_items(heal, tmp_path):
    out = tmp_path / "out.json"
    result = heal(sink_file(tmp_path / "given.json", MISCASED), "-o", out)

    assert out.read_text().rstrip() == sink_file(tmp_path / "wanted.json", REAL)
    assert len(list(read_metadata_file(out))) == 5
    assert (result.exit_code, result.stdout) == (0, "")
    assert "4 NORMALIZED" in result.stderr
    assert "patches skipped: 1" in result.stderr


def test_json_lines_with_nested_strings_come_out_as_an_array_with_aspect_json(heal):
    nested = {"value": json.dumps(lineage(MISCASED)), "contentType": "application/json"}
    line = json.dumps({**item(VIEW, "upstreamLineage", None), "aspect": nested, "extra": 1})
    assert (
        json.loads(heal(f"{line}\n{line}\n").stdout)
        == [{**item(VIEW, "upstreamLineage", healed_lineage(REAL, MISCASED)), "extra": 1}] * 2
    )


def test_an_unreadable_aspect_goes_on_as_it_came_with_a_warning(heal):
    items = [
        {
            **item(VIEW, "upstreamLineage", None),
            "aspect": {"value": "{cut", "contentType": "application/json"},
        },
        item(VIEW, "upstreamLineage", {**lineage(MISCASED), "fineGrainedLineages": 1}),
        {**item(VIEW, "upstreamLineage", None), "aspect": {"value": '{"a":' * 500 + "1" + "}" * 500}},
    ]
    result = heal(items)
    assert json.loads(result.stdout) == items
    assert "item 1: upstreamLineage is left as it is" in result.stderr
    assert "unreadable: 3" in result.stderr


def test_a_dataset_is_known_wherever_in_the_file_it_stands_but_a_bare_key_is_not(heal):
    new, stub = ds("hive:New"), ds("hive:Stub")
    asks = item(VIEW, "upstreamLineage", lineage(ds("hive:stub"), columns=[col("hive:new", "a")]))
    items = [asks, item(stub, "datasetKey", {}), item(new, "schemaMetadata", schema("A")), asks]
    first, *_, last = json.loads(heal(items).stdout)
    assert first == last
    assert last["aspect"]["json"] == lineage(ds("hive:stub"), columns=[col(new, "A")])


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        ("{oops}]", "in.json, line 2, column 2: not JSON"),
        ("7]", "in.json, line 2, item 2: expected a proposal"),
        ('{"name": "x"}]', "item 2: not DataHub metadata"),
        ('{"proposedSnapshot": {}}]', "item 2: proposedSnapshot must hold"),
    ],
)
def test_a_bad_file_gets_its_position_and_leaves_no_output(heal, tmp_path, tail, message):
    content = f"[{json.dumps(item(VIEW, 'status', {}))},\n{tail}"
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "kept.json").write_text("before")
    for arguments in ([], ["-o", folder / "kept.json"], ["-o", folder / "new.json"]):
        result = heal(content, *arguments)
        assert (result.exit_code, result.stdout) == (1, "")
        assert message in result.stderr
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"kept.json": "before"}


def test_a_file_can_be_healed_in_place(heal, tmp_path):
    heal([item(VIEW, "upstreamLineage", lineage(MISCASED))], "-o", tmp_path / "in.json")
    assert json.loads((tmp_path / "in.json").read_text()) == [
        item(VIEW, "upstreamLineage", healed_lineage(REAL, MISCASED))
    ]


def test_bad_settings_exit_with_2(heal, tmp_path):
    (tmp_path / "c.yaml").write_text("heal: {same_platfrom: true}")
    result = heal([], "--config", tmp_path / "c.yaml")
    assert result.exit_code == 2
    assert "'same_platfrom'; the nearest known one is 'same_platform'" in result.stderr


def test_a_broken_schema_does_not_make_its_dataset_known(heal):
    broken = {**item(ds("hive:New"), "schemaMetadata", None), "aspect": {"value": "{cut"}}
    items = [broken, item(VIEW, "upstreamLineage", lineage(ds("hive:new")))]
    assert json.loads(heal(items).stdout) == items


def test_a_remove_does_not_follow_a_rewrite_that_a_skipped_pipeline_has_replaced(heal, tmp_path):
    (tmp_path / "c.yaml").write_text("heal: {skip_pipelines: [legacy]}")
    healed = item(VIEW, "upstreamLineage", lineage(MISCASED))
    skipped = item(VIEW, "upstreamLineage", lineage(MISCASED, REAL), pipelineName="legacy")
    remove = item(VIEW, "upstreamLineage", [{"op": "remove", "path": f"/upstreams/{MISCASED}"}], "PATCH")
    for items, follows in (([healed, remove], True), ([healed, skipped, remove], False)):
        last = json.loads(heal(items, "--config", tmp_path / "c.yaml").stdout)[-1]
        assert (REAL in json.dumps(last)) == follows


def test_an_empty_catalog_gets_a_warning(heal, tmp_path):
    assert "0 datasets" not in heal([]).stderr
    (tmp_path / "catalog.json").write_text("")
    assert "0 datasets" in heal([]).stderr


def test_a_listed_platform_that_nothing_names_is_warned_of(streamheal, tmp_path):
    file, config = tmp_path / "bi.json", tmp_path / "config.yaml"
    file.write_text(json.dumps([item(VIEW, "upstreamLineage", lineage(ds("snowflake:t")))]))
    config.write_text("heal: {upstream_platforms: [{platform: snowflak}]}")
    assert "names snowflak of" in streamheal("heal", file, "--catalog", file, "--config", config).stderr


def test_with_json_logs_the_last_error_is_json_too(streamheal, tmp_path):
    file, config = tmp_path / "bi.json", tmp_path / "config.yaml"
    file.write_text("[")
    config.write_text("log: {format: json}")
    result = streamheal("heal", file, "--catalog", file, "--config", config)
    assert (result.exit_code, json.loads(result.stderr)["level"]) == (1, "critical")


@pytest.fixture
def estate(tmp_path):
    folder = tmp_path / "estate"
    (folder / "bi").mkdir(parents=True)
    write_catalog(folder / "1.json", [REAL])
    for name in ("2.json", "3.json", "bi/4.jsonl", ".hidden.json"):
        (folder / name).write_text(
            json.dumps(item(ds(f"looker:{name}"), "upstreamLineage", lineage(MISCASED)))
        )
    (folder / "report.json").write_text('{"version": 1}')
    return folder


def test_a_folder_stands_for_the_metadata_files_in_it_by_name(streamheal, estate):
    result = streamheal("heal", estate, "--catalog", estate)
    assert [each["entityUrn"] for each in json.loads(result.stdout)] == [
        REAL,
        *(ds(f"looker:{name}") for name in ("2.json", "3.json", "bi/4.jsonl")),
    ]
    assert "3 NORMALIZED" in result.stderr
    assert "report.json is not DataHub metadata" in result.stderr


def test_a_glob_after_catalog_is_warned_of_and_an_empty_folder_refused(streamheal, estate, tmp_path):
    assert "only" not in streamheal("heal", estate / "2.json", "--catalog", estate / "1.json").stderr
    result = streamheal("heal", "--catalog", *sorted(estate.glob("[0-9].json")))
    assert f"only {estate / '1.json'} is the catalog" in result.stderr
    (tmp_path / "empty").mkdir()
    assert streamheal("heal", tmp_path / "empty", "--catalog", estate).exit_code == 2


def test_with_no_catalog_and_no_address_it_names_the_option(streamheal, estate, monkeypatch):
    monkeypatch.setattr("streamheal.runtime.following.read_catalog", None)  # so that no default is dialled
    result = streamheal("heal", estate / "2.json")
    assert (result.exit_code, "--catalog" in result.stderr) == (2, True)
