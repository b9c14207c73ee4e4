"""Drafts the `heal` settings, and narrows or widens them until a dry run finds nothing wrong."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from streamheal.analysis.dry_run import DryRun, dry_run
from streamheal.analysis.estate import Estate
from streamheal.analysis.matching.model import Correction, Question, combine
from streamheal.analysis.matching.weighing import Doubt
from streamheal.analysis.related import names_that_need_related
from streamheal.analysis.remedies import MakeHealer
from streamheal.lineage.graph import GraphEdge
from streamheal.names.display import counted
from streamheal.names.globs import any_glob
from streamheal.names.literals import literal_glob
from streamheal.names.rules import RULES
from streamheal.plan.cuts import find_cuts
from streamheal.plan.model import Cut
from streamheal.plan.rewrites import as_rewrite
from streamheal.settings import HealSettings
from streamheal.settings.heal import RewriteRule

log = logging.getLogger(__name__)

MAX_DRY_RUNS = 8

_SCOPES = {"same_platform": True, "downstream": True, "patches": "heal", "stubs": "merge"}


@dataclass
class Trial:
    """Some settings, and what a dry run of them gave."""

    settings: HealSettings
    run: DryRun
    edges: Collection[GraphEdge]
    cuts: list[Cut]


def try_settings(estate: Estate, make_healer: MakeHealer, settings: HealSettings, *, quiet: bool) -> Trial:
    run = dry_run(estate, make_healer(settings), quiet=quiet)
    edges, meant = run.stored.table_edges(), estate.evidence.meant | run.moves
    return Trial(settings, run, edges, find_cuts(estate.edges, edges, estate.stored.other_edges(), meant))


@dataclass
class Draft:
    """The given settings and what is added to them. Nothing that was given is taken away."""

    estate: Estate
    given: HealSettings
    make_healer: MakeHealer
    rewrites: list[tuple[RewriteRule, Correction]] = field(default_factory=list)
    """Those that the evidence supports, whether or not the given settings have them already."""
    questions: list[Question] = field(default_factory=list)
    pins: dict[str, str] = field(default_factory=dict)
    never: set[str] = field(default_factory=set)

    def finish(self) -> Trial:
        """The last dry run has cuts only where the given pins and rewrites make them."""
        self._choose_rewrites()
        for attempt in range(MAX_DRY_RUNS):
            tried = try_settings(self.estate, self.make_healer, self.settings(), quiet=attempt > 0)
            if not (self._exclude_strays(tried.run) or self._mend_cuts(tried)):
                break
            log.info("the dry run cut %s; trying again", counted(len(tried.cuts), "path"))
        # Last, since the rules decide what it heals. It moves no edge, so the dry run stands.
        if names := names_that_need_related(self.estate, self.make_healer, tried.settings):
            self.estate.evidence.needs["related"] = len(names)
            tried.settings = tried.settings.model_copy(update={"related": True})
        return tried

    def settings(self) -> HealSettings:
        given, needs = self.given, self.estate.evidence.needs
        added: dict[str, Any] = {
            "rules": [rule for rule in RULES if needs[rule] and rule not in given.rules],
            "rewrites": [rewrite for rewrite, _ in self.rewrites if rewrite not in given.rewrites],
            "never": sorted(set(map(literal_glob, self.never)) - set(given.never)),
            "upstream_platforms": [{"platform": each} for each in self._platforms_to_add()],
        }
        members = {name: getattr(given, name) for name in given.model_fields_set}
        members |= {name: [*getattr(given, name), *more] for name, more in added.items() if more}
        for name, value in _SCOPES.items():
            if needs[name] and getattr(given, name) == HealSettings.model_fields[name].default:
                members[name] = value
        if self.pins:
            members["pins"] = {**given.pins, **dict(sorted(self.pins.items()))}
        return HealSettings.model_validate(members)

    def _choose_rewrites(self) -> None:
        """The user's own rules come first: nothing is added for the names that they heal, or forbid to."""
        given, evidence = self.given, self.estate.evidence
        has_rules = given.rewrites or given.pins or given.paths or given.skip_pipelines
        own = dry_run(self.estate, self.make_healer(self.settings()), quiet=True) if has_rules else None
        forbidden = any_glob(glob.lower() for glob in given.never)
        known = {rewrite.model_copy(update={"name": None}): rewrite for rewrite in given.rewrites}
        taken = {rewrite.name or "" for rewrite in given.rewrites}
        for correction in combine(filter(self._is_in_scope, evidence.corrections)):
            rewrite = as_rewrite(correction, taken)
            targets = {name: to for name, to in correction.targets.items() if name not in given.pins}
            if same := known.get(rewrite.model_copy(update={"name": None})):
                self.rewrites.append((same, correction))
            elif all(forbidden(name.lower()) or (own and name not in own.left) for name in targets):
                continue
            elif own and any(own.moves.get(name, to) != to for name, to in targets.items()):
                self.questions.append(Question(Doubt.CONTRADICTS_SETTINGS, (correction,)))
            else:
                self.rewrites.append((rewrite, correction))
                taken.add(rewrite.name or "")

    def _is_in_scope(self, correction: Correction) -> bool:
        platforms, change, writer = self.given.platforms, correction.change, correction.writers[0]
        if writer.pipeline and any_glob(self.given.skip_pipelines)(writer.name):
            return False
        return platforms is None or not platforms.isdisjoint(
            [change.platform.lower(), change.to_platform.lower()]
        )

    def _platforms_to_add(self) -> list[str]:
        """A reference is in scope by the platform that it names, which may be the wrong one."""
        if (listed := self.given.platforms) is None:
            return []
        return sorted({each.change.platform.lower() for _, each in self.rewrites} - listed)

    def _exclude_strays(self, run: DryRun) -> bool:
        """A pattern may take a name that the evidence does not explain. Returns whether there was one."""
        evidence, stubs = self.estate.evidence, self.estate.inventory.stubs
        # Patterns and `never` ignore case, so another casing of an explained name goes with that name.
        explained = {
            (name.lower(), target) for _, each in self.rewrites for name, target in each.targets.items()
        }
        strays = {
            name
            for rewrite, _ in self.rewrites
            if rewrite not in self.given.rewrites
            for name, target in run.decided_by.get(rewrite.name or "", {}).items()
            if (target != evidence.meant.get(name) and (name.lower(), target) not in explained)
            or (name in evidence.disputed and name in stubs)
        }
        return self._forbid(strays)

    def _mend_cuts(self, tried: Trial) -> bool:
        """Heals a name for all its writers if only some were, and else for none. Returns whether it could."""
        run, disputed = tried.run, self.estate.evidence.disputed
        planned = {rewrite.name for rewrite, _ in self.rewrites if rewrite not in self.given.rewrites}
        users = {name for source, names in run.decided_by.items() if source not in planned for name in names}
        pins, stay = dict[str, str](), set[str]()
        for cut in tried.cuts:
            moved = run.moves.keys() & cut.through
            if partly := (moved & run.left) - disputed - self.pins.keys() - self.given.pins.keys():
                pins |= {name: run.moves[name] for name in partly}
            else:
                stay |= {name for name in moved if name in self.pins or name not in users}
        self.pins |= pins
        return self._forbid(stay) or bool(pins)

    def _forbid(self, names: set[str]) -> bool:
        if names <= self.never:
            return False
        self.never |= names
        self.pins = {name: to for name, to in self.pins.items() if name not in names}
        self.rewrites = [
            (rewrite, correction)
            for rewrite, correction in self.rewrites
            if rewrite in self.given.rewrites or not correction.targets.keys() <= self.never
        ]
        return True
