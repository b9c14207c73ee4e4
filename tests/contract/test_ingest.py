"""What the real `datahub ingest` leaves in DataHub of the example that the walk-through loads."""

from pathlib import Path

import yaml

from tests.live.datahub import run_ingest

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_examples_recipe_keeps_its_pipeline_names(datahub, tmp_path):
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples/estate.json").write_text(
        datahub.names.tagged((EXAMPLES / "estate.json").read_text())
    )
    recipe = yaml.safe_load((EXAMPLES / "estate.recipe.yaml").read_text())
    run_ingest(recipe, tmp_path, DATAHUB_GMS_URL=datahub.url, DATAHUB_GMS_TOKEN=datahub.token)
    datahub.await_proposals()
    chart = datahub.entity(datahub.names.tagged("urn:li:chart:(tableau,revenue)"), "chartInfo")
    assert chart["chartInfo"]["systemMetadata"].get("pipelineName") == "tableau"
