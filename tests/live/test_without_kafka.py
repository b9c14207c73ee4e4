"""An install that has only GMS's address and a token."""

import json

import pytest
import yaml

from tests.live.datahub import LONG_PATIENCE
from tests.live.test_estates import as_the_file_source_reads, graph_of, items_of, mended_share
from tests.support.world import merged

pytestmark = pytest.mark.timeout(1800)


def test_plan_and_a_scan_mend_the_estate_and_undo_gives_the_graph_back(
    datahub, names, install, streamheal, corpus, tmp_path
):
    given, plan = tmp_path / "given.yaml", tmp_path / "plan.yaml"
    settings = {"datahub": install.addresses()["datahub"], "state_dir": str(tmp_path / "no-kafka")}
    given.write_text(yaml.safe_dump(settings | {"repair": {"writes_per_second": 200}}))

    def run(*arguments, config=plan):
        result = streamheal(*arguments, "--config", config)
        assert result.exit_code == 0, result.output
        return result

    files, written = sorted((corpus / "estate").glob("[0-9]*.json")), tmp_path / "written.json"
    written.write_text(names.tagged(json.dumps([each for path in files for each in items_of(path)])))
    datahub.ingest(list(as_the_file_source_reads(json.loads(written.read_text()))))
    datahub.await_proposals()
    datahub.assert_graph(graph_of(written), LONG_PATIENCE / 2)

    run("check", config=given)
    run("plan", "-o", plan, config=given)
    healed = tmp_path / "healed.json"
    # DataHub stores the results of patches, so the scan heals those too.
    with_patches = tmp_path / "with-patches.yaml"
    with_patches.write_text(
        yaml.safe_dump(merged(yaml.safe_load(plan.read_text()), {"heal": {"patches": "heal"}}))
    )
    run("heal", written, "--catalog", written, "-o", healed, config=with_patches)
    run("repair", "scan", "--apply")
    datahub.assert_graph(graph_of(healed), LONG_PATIENCE / 2)
    truth = json.loads(names.tagged((corpus / "estate/truth.json").read_text()))
    assert mended_share(graph_of(written), datahub.graph(), truth) == 1

    assert run("repair", "scan", "--apply").stdout == ""
    run("undo", "--all", "--apply")
    datahub.assert_graph(graph_of(written), LONG_PATIENCE / 2)
