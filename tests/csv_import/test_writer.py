import json

import pytest

from streamheal.errors import TryAgainError
from tests.support.metadata import col, ds
from tests.support.sheets import CATALOG, LOAD, ORDERS, RAW, column, column_edges, edges, row, sheet, versions

ID, TOTAL = column("postgres:shop/public/orders/id"), column("postgres:shop/public/orders/total")
AMOUNT = column("snowflake:dw/raw/orders/amount")
A, B = ds("hive:db.a"), ds("hive:db.b")


@pytest.fixture
def to_gms(streamheal, gms, tmp_path):
    for urn, columns in CATALOG.items():
        gms.model.ingest(urn, *columns)

    def to_gms(rows, *arguments, code=0, file="-", **settings):
        config = tmp_path / "settings.yaml"
        config.write_text(
            json.dumps({"datahub": {"server": gms.url}, "state_dir": str(tmp_path), **settings})
        )
        if file != "-":
            (file := tmp_path / file).write_text(sheet(*rows))
        result = streamheal("import", file, "--to", "gms", "--config", config, *arguments, input=sheet(*rows))
        assert (result.exit_code, result.stdout) == (code, ""), result.stderr
        return result.stderr

    return to_gms


def writes(gms):
    return [call.body["proposals"] for call in gms.calls if call.path == "/aspects"]


def test_gms_is_the_catalog_and_the_destination_and_a_second_import_changes_nothing(to_gms, gms):
    rows = [row(TOTAL, AMOUNT, Description="été"), row("hive:db/a")]
    assert to_gms(rows) == "2 linked, 1 healed, 1 created, 0 skipped, 0 failed\n"
    assert edges(gms.model) == ([ORDERS, A], [RAW])
    assert gms.model.aspect(LOAD, "dataJobInfo")["description"] == "été"
    before = versions(gms.model)
    assert to_gms(rows) == "2 linked, 1 healed, 0 created, 0 skipped, 0 failed\n"
    assert versions(gms.model) == before


def test_a_later_ingestion_completes_a_partial_dataset(to_gms, gms):
    to_gms([row(target="snowflake:DW/RAW/NEW")])
    gms.model.ingest(ds("snowflake:dw.raw.new"), "id")
    (target,) = edges(gms.model)[1]
    assert gms.model.entities[target].keys() - {"browsePathsV2", "dataPlatformInstance"} == {
        "datasetKey",
        "datasetProperties",
        "schemaMetadata",
    }


def test_batch_size_bounds_each_call(to_gms, gms):
    to_gms([row(job=f"job{number}") for number in range(3)], "--batch-size", 3)
    assert list(map(len, writes(gms))) == [3, 3, 1]


def test_large_proposals_make_smaller_batches(to_gms, gms):
    to_gms([row(job=f"job{number}", SQL="x" * 250_000) for number in range(20)])
    assert len(writes(gms)) == 2


def test_an_error_in_the_last_row_keeps_everything_from_gms(to_gms, gms):
    to_gms([row("hive:db/a"), row(job="b"), row(Source_Type="x")], "--batch-size", 1, code=1)
    assert writes(gms) == []


@pytest.mark.parametrize(("arguments", "shadow"), [(["--dry-run"], False), ([], True)])
def test_a_dry_run_and_shadow_mode_count_and_write_nothing(to_gms, gms, arguments, shadow):
    said = to_gms([row("hive:db/a")], *arguments, shadow=shadow)
    assert said.endswith(
        ": 4 proposals were not written\n1 linked, 0 healed, 1 created, 0 skipped, 0 failed\n"
    )
    assert writes(gms) == []


def test_a_refusal_says_how_far_the_import_came_and_another_try_finishes_it(to_gms, gms):
    gms.fault = lambda call: len(writes(gms)) == 2 and (422, {"message": "no"})
    said = to_gms([row("hive:db/a")], "--batch-size", 2, code=1)
    assert "answered 422: no\n2 proposals were acknowledged before that" in said
    gms.fault = lambda call: None
    to_gms([row("hive:db/a")])
    assert edges(gms.model) == ([A], [RAW])


def test_another_writers_edge_and_job_type_are_left_as_they_are(to_gms, gms):
    theirs = {"destinationUrn": ORDERS, "created": {"time": 1, "actor": "urn:li:corpuser:airflow"}}
    lineage = {"inputDatasets": [], "outputDatasets": [RAW], "inputDatasetEdges": [theirs]}
    gms.model.write(LOAD, "dataJobInputOutput", lineage)
    gms.model.write(LOAD, "dataJobInfo", {"name": "x", "type": {"string": "SPARK"}})
    to_gms([row()])
    assert gms.model.aspect(LOAD, "dataJobInputOutput") == lineage
    assert gms.model.aspect(LOAD, "dataJobInfo")["type"] == {"string": "SPARK"}


def test_a_changed_row_replaces_only_what_an_import_added(to_gms, gms):
    theirs = [{"destinationUrn": ds("kafka:theirs")}, {"destinationUrn": B}]
    gms.model.write(
        LOAD, "dataJobInputOutput", {"inputDatasets": [], "outputDatasets": [], "inputDatasetEdges": theirs}
    )
    to_gms([row("hive:db/a"), row("hive:db/b"), row(ID, AMOUNT), row("hive:db/a", job="other")])
    assert to_gms([row(TOTAL, AMOUNT)]) == (
        f"pruned: '{LOAD}' loses 2 edges that the file no longer has\n"
        "1 linked, 1 healed, 0 created, 0 skipped, 0 failed, 2 pruned\n"
    )
    assert edges(gms.model) == ([ds("kafka:theirs"), B, ORDERS], [RAW])
    assert column_edges(gms.model) == [(col(ORDERS, "Total"), col(RAW, "amount"))]
    assert edges(gms.model, LOAD.replace("load", "other")) == ([A], [RAW])


def test_prune_spares_a_job_with_a_skipped_row(to_gms, gms):
    to_gms([row(), row("hive:db/a")])
    said = to_gms([row(), row("hive:db/typo")], "--unknown", "skip")
    assert f"'{LOAD}' has a skipped row, so it keeps 1 edge from before" in said
    assert edges(gms.model)[0] == [ORDERS, A]


def test_a_failed_row_keeps_its_edge(to_gms, gms):
    to_gms([row(), row("hive:db/a")])
    said = to_gms([row(), row("hive:db/a", job="")], "--no-fail-on-errors")
    assert "rows failed, so no edge of an earlier import is removed" in said
    assert edges(gms.model)[0] == [ORDERS, A]


def test_no_prune_lets_two_files_add_to_one_job(to_gms, gms):
    to_gms([row()])
    to_gms([row("hive:db/a")], "--no-prune")
    assert edges(gms.model)[0] == [ORDERS, A]


def test_a_job_that_two_files_add_to_is_pruned_only_on_request(to_gms, gms):
    to_gms([row(ID, AMOUNT)], file="a.csv")
    for _ in range(2):  # the first import marks the same two tables again
        assert "so it keeps 1 edge" in to_gms([row(TOTAL, AMOUNT)], file="b.csv")
    assert len(column_edges(gms.model)) == 2
    to_gms([row(TOTAL, AMOUNT)], "--prune", file="b.csv")
    assert column_edges(gms.model) == [(col(ORDERS, "Total"), col(RAW, "amount"))]
    to_gms([row("hive:db/a")], file="b.csv")
    assert edges(gms.model)[0] == [A]


def test_nothing_is_written_while_the_ledger_is_out_of_reach(to_gms, gms, monkeypatch):
    def away(settings):
        raise TryAgainError("could not reach Kafka")

    monkeypatch.setattr("streamheal.csv_import.trail.open_trail", away)
    assert "could not reach Kafka" in to_gms([row()], code=1, kafka={"bootstrap": "unused.invalid:1"})
    assert writes(gms) == []


def test_with_catalog_files_gms_is_read_only_under_prune(to_gms, gms, imported):
    to_gms([row(), row("hive:db/a")])
    settings = {"datahub": {"server": gms.url}}
    assert edges(imported([row()], settings=settings, model=gms.model).model)[0] == [ORDERS, A]
    assert edges(imported([row()], "--prune", settings=settings, model=gms.model).model)[0] == [ORDERS]
