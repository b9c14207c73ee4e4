"""The example files, and what the manual says of them."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from datahub.ingestion.source.file import read_metadata_file

from streamheal.analysis.causes import CAUSES
from streamheal.heal import Reason

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/reference/reports.md").read_text()
PAGES = "".join(page.read_text() for page in sorted(ROOT.glob("docs/*/*.md")))


def test_the_examples_are_what_their_script_writes_and_datahub_reads_them(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples" / "make.py", tmp_path], check=True)
    for name in ("warehouse.json", "bi.json", "shop.json", "estate.json", "events.jsonl"):
        assert (ROOT / "examples" / name).read_text() == (tmp_path / name).read_text()
    for name in ("warehouse.json", "bi.json", "shop.json", "estate.json"):
        assert all(each.validate() for each in read_metadata_file(tmp_path / name))


@pytest.mark.parametrize("session", re.findall(r"```console\n\$ streamheal (.*?)```", PAGES, re.DOTALL))
def test_a_command_in_the_manual_prints_what_the_manual_shows(streamheal, monkeypatch, tmp_path, session):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    command, _, shown = session.replace("\\\n", "").partition("\n")
    result = streamheal(*shlex.split(command))
    printed = result.stderr if " -o " in command else result.stdout
    assert re.fullmatch(".*".join(map(re.escape, shown.split("...\n"))), printed, re.DOTALL), printed


def test_the_manual_has_every_cause():
    assert [cause for cause in CAUSES if f"`{cause}`" not in MANUAL] == []


def test_every_reason_that_a_report_can_meet_is_a_cause():
    assert set(Reason) - CAUSES.keys() == {Reason.AMBIGUOUS_DATASET, Reason.SAME_PLATFORM}
