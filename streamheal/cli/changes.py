"""Lists what `repair scan` and `undo` change, as JSON Lines."""

import json
from collections.abc import Iterable
from typing import TextIO

from streamheal.repair.decisions import Repair


def list_changes(repairs: Iterable[Repair], out: TextIO) -> int:
    """Gives the number of references."""
    lines = [
        {
            "entity": repair.stored.entity,
            "aspect": repair.stored.aspect_name,
            "before": change.before,
            "after": change.after,
            "rule": change.rule,
        }
        for repair in repairs
        for change in repair.changes
    ]
    out.writelines(json.dumps(line) + "\n" for line in lines)
    return len(lines)
