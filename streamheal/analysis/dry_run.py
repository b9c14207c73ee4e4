"""Heals a whole estate with the healer that `heal` and the service use, and writes nothing."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from sys import intern

from msgspec import Struct
from msgspec.structs import replace

from streamheal.analysis.estate import Estate
from streamheal.analysis.writers import Writer
from streamheal.errors import UnreadableError
from streamheal.heal import Healer, Resolution
from streamheal.heal.flow import Outcome
from streamheal.heal.offline import OfflineHealer
from streamheal.heal.rewriter import HeldPairs
from streamheal.lineage.graph import StoredLineage
from streamheal.lineage.locations import LOCATIONS
from streamheal.lineage.proposal import Proposal
from streamheal.logs import Throttle
from streamheal.names.display import visible

log = logging.getLogger(__name__)


@dataclass
class DryRun:
    """What some settings would do to an estate."""

    stored: StoredLineage = field(default_factory=StoredLineage)
    moves: dict[str, str] = field(default_factory=dict)
    """The dataset that each name is healed to. Where writers differ, the first in order of URN."""
    decided_by: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """The same for each rewrite and pin, by its name."""
    uses: list["RuleUse"] = field(default_factory=list)
    references: Counter[str] = field(default_factory=Counter)
    """How many references each rewrite and pin heals, by its name."""
    left_by: dict[Writer, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The names that each writer's references still have, though no connector has described them."""
    aspects: int = 0
    unreadable: int = 0

    @cached_property
    def left(self) -> set[str]:
        """Those of all writers. Read it only once the run has ended."""
        return set().union(*self.left_by.values())

    def note(self, proposal: Proposal, resolutions: Iterable[Resolution], estate: Estate) -> None:
        described, writer = estate.inventory.described, None
        for found in resolutions:
            name, target = found.table, found.dataset
            if not name and found.source:  # the pin of a job, a chart or a dashboard
                self.decided_by[found.source][found.reference] = found.urn
            if not name or (name in described and not found.source):
                continue
            name, target = intern(name), target and intern(target)
            if target and found.source and found.urn != found.reference:
                writer = writer or estate.writer_of(proposal)
                self.decided_by[found.source][name] = target
                self.references[found.source] += 1
                use = RuleUse(found.source, name, target, writer, proposal.pipeline, proposal.entity)
                if self.uses[-1:] != [use]:
                    self.uses.append(use)
            if target and target != name:
                self.moves[name] = min(target, self.moves.get(name, target))
                for passed in found.left:
                    if passed in described:  # the name led to a table that has moved
                        self.moves.setdefault(passed, target)
            elif name not in described:
                writer = writer or estate.writer_of(proposal)
                self.left_by[writer].add(name)


class RuleUse(Struct, frozen=True, gc=False):
    """A name that a rewrite or a pin healed, and where it stood."""

    rule: str
    name: str
    target: str
    writer: Writer
    pipeline: str | None
    entity: str


class _HeldBack(OfflineHealer):
    """Heals as the service would, which does not make a rewrite again once it is undone."""

    def __init__(self, healer: Healer, undone: Callable[[Proposal], HeldPairs]) -> None:
        super().__init__(healer)
        self._undone = undone

    def undone(self, proposal: Proposal) -> HeldPairs:
        return self._undone(proposal)


def dry_run(
    estate: Estate,
    healer: Healer,
    watch: Callable[[Proposal, Outcome], None] | None = None,
    *,
    quiet: bool = False,
    undone: Callable[[Proposal], HeldPairs] = lambda proposal: (),
) -> DryRun:
    """`watch` is shown each write that could be read. Unless `quiet`, the log says where one could not."""
    offline, run, throttle = _HeldBack(healer, undone), DryRun(), Throttle(log, seconds=1)
    run.decided_by.update({name: {} for name in estate.rules_in_use})
    stubs, may_have_moved = estate.inventory.stubs, healer.settings.has_always
    for proposal in estate.proposals() if healer.settings.merges_stubs else ():  # the table knows the rest
        offline.foresee(proposal)
    for proposal in estate.proposals():
        run.aspects += proposal.change_type != "DELETE"
        try:
            outcome = offline.heal(proposal)
            healed = outcome.healed
            run.stored.apply(
                replace(proposal, aspect=healed.aspect) if healed and healed.changed else proposal
            )
            if watch and proposal.change_type != "DELETE":
                watch(proposal, outcome)
        except UnreadableError as error:
            run.unreadable += 1
            if not quiet:
                message = f"{proposal.place}: cannot read {proposal.aspect_name}: {error}"
                throttle.warn(error.reason, "%s", visible(message))
            continue
        resolutions = healed.resolutions if healed else []
        if proposal.entity in stubs:
            # Its own columns stay on it whether or not it is merged, so they say nothing.
            merged = healer.merged_into(proposal.entity, proposal.pipeline)
            resolutions = [*(each for each in resolutions if each.table != proposal.entity), merged]
        elif may_have_moved and proposal.entity in estate.inventory.described:
            resolutions = [*resolutions, healer.merged_into(proposal.entity, proposal.pipeline)]
        run.note(proposal, resolutions, estate)
    for proposal in offline.additions():
        if proposal.aspect_name in LOCATIONS:
            run.stored.apply(proposal)
    return run
