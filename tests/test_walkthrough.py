"""Follows docs/walkthrough.md from top to bottom, as its reader would, on a real broker."""

import json
import re
import shlex
from contextlib import suppress
from pathlib import Path

import yaml

from tests.support.datahub import on_kafka
from tests.support.metadata import ds, upstreams_of
from tests.support.world import eventually, merged

ROOT = Path(__file__).parent.parent
SETTINGS = Path("streamheal.yaml")
OLD, NEW = ds("snowflake:eu.bikes.mart.revenue"), ds("snowflake:eu.bikes.mart.income")
CHART = "urn:li:chart:(tableau,revenue)"
AS_WRITTEN = ds("snowflake:xy12345.BIKES.MART.REVENUE")
CHART_READS = {
    "history --shadow": AS_WRITTEN,
    "explain": OLD,
    "undo --pipeline tableau --config": OLD,
    "undo --pipeline tableau --apply": AS_WRITTEN,
    "redo": OLD,
    "history --dataset": NEW,
}
"""What DataHub must hold after each of these commands."""


def steps():
    """Each block of settings, and each command with what the page shows of its output."""
    page = (ROOT / "docs/walkthrough.md").read_text().replace("\\\n", "")
    for kind, text in re.findall(r"```(\w*)\n(.*?)```", page, re.DOTALL):
        assert kind in ("yaml", "console"), f"this block would not be run: {text}"
        if kind == "yaml":
            yield None, text
        else:
            yield from (each.split("\n", 1) for each in text.split("$ streamheal ")[1:])


def shows(printed, shown):
    """A line of `...` stands for any lines, a time for any time, and a topic for any topic."""
    printed, shown = (re.sub(r"Kafka topic \S+", "TOPIC", each) for each in (printed, shown))
    printed, shown = (re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "TIME", each) for each in (printed, shown))
    return re.fullmatch(".*".join(map(re.escape, shown.split("...\n"))), printed.lstrip("\n"), re.DOTALL)


class Reader:
    """Does what the page says, with the test's addresses in place of the page's."""

    def __init__(self, world, gms, streamheal):
        self.world, self.gms, self.streamheal = world, gms, streamheal
        self.service = None

    def edit_settings(self, text):
        settings, added = yaml.safe_load(SETTINGS.read_text()), yaml.safe_load(text)
        if "# Fix at the source" in text:  # an excerpt of what `plan` wrote
            assert set(text.splitlines()) <= set(SETTINGS.read_text().splitlines())
            return
        if "renames" in text:
            self.gms.model.ingest(NEW, "fare")
        addresses = self.world.raw_settings(datahub={"server": self.gms.url})
        SETTINGS.write_text(yaml.safe_dump(merged(merged(settings, added), addresses)))

    def run(self, command, shown):
        arguments = shlex.split(command)
        if arguments[0] == "run":
            assert arguments[1:] == ["--config", SETTINGS.name]
            assert not self.service or self.service.stop() == 0
            self.service = self.world.start(**yaml.safe_load(SETTINGS.read_text())).ready()
            return

        def is_as_shown():
            self.result = self.streamheal(*arguments)
            return shows(self.result.output, shown)

        # The service works meanwhile, so a command that only reads is asked again.
        with suppress(AssertionError):
            eventually(is_as_shown, 90 if self.service and "--apply" not in arguments else 0)
        print(f"$ streamheal {command}\n{self.result.output}")
        assert shows(self.result.output, shown), command
        assert self.result.exit_code == 0, command

    def chart_reads(self):
        return self.gms.model.aspect(CHART, "chartInfo")["inputs"][0]["string"]


def test_the_walkthrough_does_and_prints_what_it_shows(world, gms, streamheal, monkeypatch, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    reader, checked = Reader(world, gms, streamheal), []
    with on_kafka(gms.model, world) as datahub:
        for each in json.loads(Path("examples/estate.json").read_text()):
            written = each["entityUrn"], each["aspectName"], each["aspect"]["json"]
            datahub.write(*written, system_metadata=each["systemMetadata"])
        for command, text in steps():
            if command is None:
                reader.edit_settings(text)
                continue
            reader.run(command, text)
            for start in filter(command.startswith, CHART_READS):
                assert reader.chart_reads() == CHART_READS[start], command
                checked.append(start)
        assert checked == list(CHART_READS)
        carried = eventually(lambda: datahub.aspect(NEW, "upstreamLineage"))
        assert upstreams_of(carried) == [ds("dbt:bikes.mart.revenue")]
        assert "streamheal,probe" in datahub.invalid.pop(0)  # how `check` asks whether it may write
