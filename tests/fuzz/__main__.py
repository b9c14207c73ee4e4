"""python -m tests.fuzz envelope|urns SECONDS. A crash or a hang leaves its input in build/fuzz/."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["streamheal.wire", "streamheal.names"]):
    from tests.fuzz import targets

name, seconds = sys.argv[1:]
target, folder = getattr(targets, name), Path("build/fuzz", name)
folder.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(targets.SEEDS[target]):
    (folder / f"seed-{number}").write_bytes(seed)
flags = [f"-max_total_time={seconds}", "-timeout=5", "-max_len=9000", f"-artifact_prefix={folder}-"]
atheris.Setup([sys.argv[0], str(folder), *flags], target)
atheris.Fuzz()
