"""Follows docs/walkthrough.md on a live DataHub, with the test's tag in each name and none in the output."""

import json
import re
import shlex
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.live.datahub import once_indexed, run_ingest
from tests.live.test_estates import graph_of
from tests.live.topics import CHANGELOG, INDEXER
from tests.support.world import eventually, merged
from tests.test_walkthrough import CHART, CHART_READS, NEW, OLD, ROOT, SETTINGS, shows, steps

pytestmark = pytest.mark.timeout(900)


class LiveReader:
    """Does what the page says, with the test's addresses and names in place of the page's."""

    def __init__(self, datahub, install, streamheal):
        self.datahub, self.install, self.streamheal = datahub, install, streamheal
        self.names = datahub.names

    def load_the_example(self):
        recipe = yaml.safe_load((ROOT / "examples/estate.recipe.yaml").read_text())
        run_ingest(recipe, Path.cwd(), DATAHUB_GMS_URL=self.datahub.url, DATAHUB_GMS_TOKEN=self.datahub.token)
        self.datahub.assert_graph(graph_of(Path("examples/estate.json")))

    def edit_settings(self, text):
        if "# Fix at the source" in text:  # an excerpt of what `plan` wrote
            assert set(text.splitlines()) <= set(self.names.untagged(SETTINGS.read_text()).splitlines())
            return
        if "bootstrap" in text:
            self.load_the_example()
        if "renames" in text:
            self.datahub.describe(self.names.tagged(NEW), "fare")
            self.datahub.await_group(INDEXER, CHANGELOG)  # `report` finds datasets by the search index
        settings = merged(yaml.safe_load(SETTINGS.read_text()), yaml.safe_load(self.names.tagged(text)))
        SETTINGS.write_text(yaml.safe_dump(merged(settings, self.install.addresses())))

    def run(self, command, shown):
        command = re.sub(r"(?<=--dataset )\S+", lambda name: self.names.tagged_name(name[0]), command)
        arguments = shlex.split(self.names.tagged(command))
        if arguments[0] == "run":
            self.install.start(**yaml.safe_load(SETTINGS.read_text()))
            return

        def is_as_shown():
            self.result = self.streamheal(*arguments)
            printed = self.names.untagged(self.result.output)
            # The tag widens columns, so any run of spaces counts as one.
            self.matches = shows(*(re.sub(" +", " ", text) for text in (printed, shown)))
            return self.matches

        # The service works meanwhile, so a command that only reads is asked again.
        is_repeated = self.install.service and "--apply" not in arguments
        with suppress(AssertionError):
            eventually(is_as_shown, 30 if is_repeated else 0)
        print(f"$ streamheal {command}\n{self.names.untagged(self.result.output)}")
        assert self.matches, command
        assert self.result.exit_code == 0, command

    def chart_reads(self):
        (read,) = self.datahub.aspect(self.names.tagged(CHART), "chartInfo")["inputs"]
        return self.names.untagged(read["string"])


@pytest.fixture
def example(names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path("examples/estate.json")
    path.parent.mkdir()
    path.write_text(names.tagged((ROOT / path).read_text()))
    return path


def test_the_walkthrough_does_and_prints_what_it_shows(datahub, names, install, streamheal, example):
    reader, checked = LiveReader(datahub, install, streamheal), []
    for command, text in steps():
        if command is None:
            reader.edit_settings(text)
            continue
        reader.run(command, text)
        for start in filter(command.startswith, CHART_READS):
            assert reader.chart_reads() == CHART_READS[start], command
            checked.append(start)
    assert checked == list(CHART_READS)

    old, new, chart = map(names.tagged, (OLD, NEW, CHART))
    renamed = {tuple(new if urn == old else urn for urn in edge) for edge in graph_of(Path("healed.json"))}
    once_indexed(lambda: renamed <= datahub.graph())
    assert datahub.upstreams(chart) == {new}
    assert datahub.refused_writes() == []


def test_the_relay_heals_the_example_with_its_plan(datahub, install, streamheal, example):
    heal = json.loads(streamheal("plan", "--json", "--catalog", example).stdout)["settings"]["heal"]
    service = install.start(heal=heal, repair={"enabled": True})
    install.command("heal", example, "--catalog", example, "-o", "healed.json")
    for _ in range(2):  # the second run finds the catalog whole, so the relay heals it in flight
        install.ingest(json.loads(example.read_text()))
        install.await_relay()
        datahub.assert_graph(graph_of(Path("healed.json")))
    assert " relay " in install.command("history").output, service.log
