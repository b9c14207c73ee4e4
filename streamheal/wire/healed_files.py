"""Puts the items of metadata files through the healing flow, and counts what it did."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from streamheal.errors import UnreadableError
from streamheal.heal import Verdict
from streamheal.heal.flow import Outcome
from streamheal.heal.offline import OfflineHealer
from streamheal.logs import Throttle
from streamheal.wire.files import Item, as_item, ascii_json, parse_item, read_metadata
from streamheal.wire.scratch import ScratchList

log = logging.getLogger(__name__)


@dataclass
class HealCounts:
    """The counts that `streamheal heal` prints when it is done."""

    items: int = 0
    aspects: int = 0
    changed: int = 0
    patches_skipped: int = 0
    unreadable: int = 0
    additions: int = 0
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    no_verdict: Counter[str] = field(default_factory=Counter)
    platforms: set[str | None] = field(default_factory=set)

    def add(self, outcome: Outcome) -> None:
        self.patches_skipped += outcome.action == "patch_skipped"
        if outcome.healed is None:
            return
        self.aspects += 1
        self.changed += outcome.healed.changed
        for resolution in outcome.healed.resolutions:
            self.platforms.add(resolution.platform)
            if resolution.verdict:
                self.verdicts[resolution.verdict] += 1
            else:
                self.no_verdict[str(resolution.reason)] += 1

    def __str__(self) -> str:
        reasons = ", ".join(f"{reason} {n}" for reason, n in self.no_verdict.most_common())
        return (
            f"items: {self.items}, lineage aspects: {self.aspects}, changed: {self.changed}, "
            f"patches skipped: {self.patches_skipped}, unreadable: {self.unreadable}\n"
            f"references: {', '.join(f'{self.verdicts[verdict]} {verdict}' for verdict in Verdict)}, "
            f"{self.no_verdict.total()} with no verdict{f' ({reasons})' if reasons else ''}"
            + (f"\nwrites added for stubs: {self.additions}" if self.additions else "")
        )


def heal_files(
    paths: Iterable[Path], offline: OfflineHealer, summary: HealCounts
) -> Iterator[dict[str, Any]]:
    """Each item of the files, healed, then those that healing adds. An unreadable aspect stays as it is."""
    throttle = Throttle(log, seconds=1)
    for item in _foreseen(paths, offline):
        summary.items += 1
        for index, each in enumerate(item.proposals):
            try:
                outcome = offline.heal(each)
            except UnreadableError as error:
                summary.unreadable += 1
                throttle.warn(
                    error.reason, "%s: %s is left as it is: %s", each.place, each.aspect_name, error
                )
                continue
            summary.add(outcome)
            if outcome.healed and outcome.healed.changed:
                item.replace_aspect(index, outcome.healed.aspect)
        yield item.json
    for proposal in offline.additions():
        summary.additions += 1
        yield as_item(proposal)


def _foreseen(paths: Iterable[Path], offline: OfflineHealer) -> Iterator[Item]:
    """Shows the healer all items before it gives the first. They wait on disk, since a pipe is read once."""
    waiting = ScratchList()
    for path in paths:
        for item in read_metadata(path, msgspec.Raw):
            for proposal in item.proposals:
                offline.foresee(proposal)
            waiting.append((ascii_json(item.json), item.place))  # as text, so that numbers stay as written
    return (parse_item(json.loads(text, parse_float=msgspec.Raw), at, msgspec.Raw) for text, at in waiting)
