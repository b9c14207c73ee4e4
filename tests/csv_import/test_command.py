import pytest

from tests.support.metadata import write_catalog
from tests.support.sheets import CATALOG, row, sheet


def test_the_template_imports_as_it_is(streamheal, imported):
    template = streamheal("import", "--template").stdout
    catalog = {"postgres:shop.public.orders": ["id"], "snowflake:analytics.raw.orders": ["order_id"]}
    assert imported(template, catalog=catalog).counts == "2 linked, 0 healed, 0 created, 0 skipped, 0 failed"


def test_a_dry_run_writes_no_file(imported):
    result = imported([row("hive:db/a")], "--dry-run")
    assert (result.items, result.counts) == (None, "1 linked, 0 healed, 1 created, 0 skipped, 0 failed")


def test_a_failed_import_leaves_the_old_output_and_never_writes_over_its_input(streamheal, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.json"
    source.write_text(sheet(row(), row(Source_Name="")))
    output.write_text("old")
    arguments = "import", source, "--catalog", write_catalog(tmp_path / "catalog.json", CATALOG)
    assert streamheal(*arguments, "--fail-on-errors", "-o", output).exit_code == 1
    assert output.read_text() == "old"
    assert streamheal(*arguments).stdout == ""
    assert "-o names the file that is being imported" in streamheal(*arguments, "-o", source).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--to", "kafka"], "-o and --to kafka exclude each other"),
        (["--prune"], "--prune needs datahub.server"),
        (["--separator", ";;"], "one character"),
        (["--separator", '"'], "one character"),
        (["--encoding", "hex"], "the name of a text encoding"),
        (["--batch-size", "0"], "--batch-size"),
    ],
)
def test_bad_usage_exits_with_2(refused, arguments, message):
    assert message in refused([row()], *arguments, code=2)


def test_gms_must_be_configured_to_be_written_to(streamheal):
    assert "--to gms needs datahub.server" in streamheal("import", "-", "--to", "gms").stderr


def test_the_example_prints_what_the_manual_shows(imported, pytestconfig):
    root = pytestconfig.rootpath
    result = imported((root / "examples/lineage.csv").read_text(), catalog=root / "examples/warehouse.json")
    assert f"-o lineage.json\n{result.stderr}```" in (root / "docs/reference/csv.md").read_text()
