import subprocess
import sys


def test_the_demo_shows_each_verdict_a_column_and_a_skipped_patch(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "streamheal", "demo"], cwd=tmp_path, capture_output=True, text=True
    )

    assert result.returncode == 0, result.stderr
    for line in (
        "A miscased table: NORMALIZED",
        "A table spelled right: EXACT",
        "A table that DataHub lacks: UNRESOLVED",
        "SALES.PUBLIC.ORDERS,PROD),AMOUNT)",
        "skipped by default: no verdict, passed on byte for byte",
    ):
        assert line in result.stdout
    assert not list(tmp_path.iterdir())
