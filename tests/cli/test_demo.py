import os
import subprocess
import sys

# A slow exit gives any client that outlives the broker the time to complain.
LINGERS = """
import atexit, time
from streamheal.cli.main import main

atexit.register(time.sleep, 0.5)
main()
"""


def test_the_demo_shows_each_verdict_and_an_estate_broken_planned_and_whole(tmp_path, registry):
    behind_proxy = {**os.environ, "http_proxy": registry.url, "no_proxy": "example.com"}
    result = subprocess.run(
        [sys.executable, "-c", LINGERS, "demo"],
        cwd=tmp_path,
        env=behind_proxy,
        capture_output=True,
        text=True,
    )

    assert result.returncode == 0, result.stderr
    assert result.stderr == "Starting streamheal on an embedded Kafka broker...\n"
    assert not registry.calls
    for line in (
        "A miscased table: NORMALIZED",
        "A table spelled right: EXACT",
        "A table that DataHub lacks: UNRESOLVED",
        "SALES.PUBLIC.ORDERS,PROD),AMOUNT)",
        "skipped by default: no verdict, passed on byte for byte",
        "12 of 16 table edges are broken",
        "set `target_platform_instance: eu` in this recipe",
        "15 of 16 table edges join real datasets",
    ):
        assert line in result.stdout
    assert not list(tmp_path.iterdir())
