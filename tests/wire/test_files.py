import json

import pytest

from tests.support.metadata import ds, item, lineage

NUMBERS = ["1.10", "1e400", "0.1234567890123456789012345", "-0.0"]


@pytest.mark.parametrize("as_string", [False, True], ids=["json", "value"])
def test_heal_writes_numbers_as_they_were_read(streamheal, tmp_path, as_string):
    aspect = json.dumps(lineage(ds("hive:É")) | {"numbers": "@"}).replace('"@"', f"[{','.join(NUMBERS)}]")
    generic = json.dumps({"value": aspect}) if as_string else f'{{"json": {aspect}}}'
    proposal = json.dumps(item(ds("dbt:t"), "upstreamLineage", {}) | {"aspect": "@"}).replace('"@"', generic)
    known = json.dumps(item(ds("hive:é"), "status", {"removed": False}))
    (tmp_path / "in.json").write_text(f"[{known}, {proposal}]")

    result = streamheal("heal", tmp_path / "in.json", "--catalog", tmp_path / "in.json")
    healed = json.loads(result.stdout, parse_float=str)[1]["aspect"]["json"]
    assert (healed["upstreams"][0]["dataset"], healed["numbers"]) == (ds("hive:é"), NUMBERS)


@pytest.mark.parametrize(
    "recipe",
    [
        "source:\n  type: looker\n",
        "# Nightly\n---\npipeline_name: bi\r\nsource: {type: looker}\r\n",
        '[source]\ntype = "looker"\n',
        '{"source": {"type": "looker"}}',
    ],
)
@pytest.mark.parametrize("command", ["report", "heal", "plan"])
def test_a_recipe_in_place_of_a_metadata_file_gets_told_what_to_do(streamheal, tmp_path, command, recipe):
    (tmp_path / "recipe.yaml").write_text(recipe)
    (tmp_path / "catalog.json").write_text(json.dumps([item(ds("hive:a"), "status", {"removed": False})]))
    result = streamheal(command, tmp_path / "recipe.yaml", "--catalog", tmp_path / "catalog.json")
    assert (result.exit_code, "not JSON" in result.stderr) == (1, False)
    assert "recipe.yaml" in result.stderr and "datahub ingest" in result.stderr
