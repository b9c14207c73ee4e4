"""The store on a machine that is short of disk or of address space."""

import subprocess
import sys

import pytest

OPENS_TWO = """
import sys
from pathlib import Path
from streamheal.catalog.disk import DiskStore
from streamheal.errors import StreamhealError

try:
    stores = [DiskStore(Path(sys.argv[1], name)) for name in ("catalog", "ledger")]
    for number in range(int(sys.argv[2])):
        stores[0].write({b"%d" % number: bytes(1 << 20)})
except StreamhealError as error:
    print(error)
"""


def open_stores(folder, before, megabytes=1, wrapper=()):
    """Runs the shell command `before`, which has the folder as $1, and then opens two stores there."""
    script = f'{before}; exec "$0" -c "$2" "$1" {megabytes}'
    command = [*wrapper, "sh", "-c", script, sys.executable, folder, OPENS_TWO]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("free_pages", range(0, 14, 2))
def test_a_full_disk_is_an_error_that_names_the_setting(tmp_path, free_pages):
    private = ("unshare", "--map-root-user", "--mount")
    mount = 'mount -t tmpfs -o size=128k none "$1"'
    if sys.platform != "linux" or subprocess.run([*private, "sh", "-c", mount, "sh", tmp_path]).returncode:
        pytest.skip("needs the right to mount a small file system in a namespace of its own")
    fill = f'head -c {(32 - free_pages) * 4096} /dev/zero > "$1/other"'
    assert "(state_dir)" in open_stores(tmp_path, f"{mount}; {fill}", wrapper=private)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_stores_share_a_limited_address_space_and_say_when_it_is_used_up(tmp_path):
    assert open_stores(tmp_path, "ulimit -v 8000000") == ""
    assert "ulimit -v" in open_stores(tmp_path, "ulimit -v 400000", megabytes=120)
