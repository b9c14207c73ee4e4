"""Runs the script of docs/how-to/check-a-pull-request.md, with DataHub's own CLI."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.metadata import ds

ROOT = Path(__file__).parent.parent
(SCRIPT,) = re.findall(
    r"```sh\n(.*?)```", (ROOT / "docs/how-to/check-a-pull-request.md").read_text(), re.DOTALL
)
# After each command DataHub's CLI asks the internet for a newer release, which no test may do.
DATAHUB = """
from datahub.upgrade import upgrade
upgrade.check_upgrade_post = lambda **_: None
from datahub.entrypoints import main
main()
"""
COMMANDS = """
datahub() { "$0" -c "$DATAHUB" "$@"; }
streamheal() { "$0" -m streamheal "$@"; }
"""


def test_it_passes_what_is_healed_and_fails_once_the_catalog_lacks_a_table(gms, tmp_path):
    shutil.copytree(ROOT / "examples/pull-request", tmp_path, dirs_exist_ok=True)
    with (tmp_path / "recipe.yaml").open("a") as recipe:
        recipe.write(f"sink: {{type: datahub-rest, config: {{server: '{gms.url}', token: token}}}}")
    gms.token = "token"
    for name in ("orders", "customers"):
        gms.model.ingest(ds(f"snowflake:shop.sales.{name}"))
    env = {name: value for name, value in os.environ.items() if not name.startswith("DATAHUB_")}
    env |= {"DATAHUB": DATAHUB, "DATAHUB_TELEMETRY_ENABLED": "false", "HOME": str(tmp_path)}
    env |= {"STREAMHEAL_DATAHUB__SERVER": gms.url, "STREAMHEAL_DATAHUB__TOKEN": gms.token}

    def check():
        command = ["sh", "-c", COMMANDS + SCRIPT, sys.executable]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    passed = check()
    assert passed.returncode == 0, passed.stdout + passed.stderr
    gms.model.delete(ds("snowflake:shop.sales.customers"))
    failed = check()
    assert failed.returncode == 1
    assert "shop.sales.customers" in failed.stdout.partition("Pipeline finished")[2], failed.stdout
    assert not [call for call in gms.calls if "action" in call.query], "nothing is written"
