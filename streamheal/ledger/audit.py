"""The records of the audit topic. schemas/audit.v1.json is generated from them."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from streamheal.heal import Rewrite

Actor = Literal["relay", "repair", "scan", "undo", "redo", "openlineage", "import"]
LINKERS = ("openlineage", "import")
"""The actors that write edges of their own. Up to release 0.2, only the audit knew how those were spelled."""
Place = tuple[str | None, int | None, int | None]
"""The topic, partition and offset of the record that a rewrite was made to."""


class Audit(Struct, frozen=True, gc=False):
    """One rewrite of one reference, at `time` (epoch milliseconds). `after` is empty for a removed edge.

    For a carried edge, `before` is the stub and `after` is the upstream that `entity` was given.
    """

    entity: str
    aspect: str
    field: str
    scope: str
    before: str
    after: str
    rule: str
    merged: Any
    """The whole entry, if it was dropped."""
    by: Actor
    shadow: bool
    pipeline: str | None
    run: str | None
    topic: str | None
    partition: int | None
    offset: int | None
    time: int
    v: Literal[1] = 1
    source: str | UnsetType = UNSET
    """The rewrite or the pin that decided it."""
    withdrawn: Literal[True] | UnsetType = UNSET
    """A repair is audited before it is sent. If GMS refuses it, its records are repeated with this set."""


def audit(
    entity: str,
    aspect: str,
    rewrites: Iterable[Rewrite],
    by: Actor,
    shadow: bool,
    metadata: dict[str, Any],
    place: Place,
    time: int,
) -> list[Audit]:
    records = []
    for each in rewrites:
        pipeline, run = each.written_by or (metadata.get("pipelineName"), metadata.get("runId"))
        what = each.field, each.scope, each.before, each.after, each.rule, each.merged
        records.append(
            Audit(entity, aspect, *what, by, shadow, pipeline, run, *place, time, 1, each.source or UNSET)
        )
    return records
