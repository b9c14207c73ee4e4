"""The given `heal` settings, and the few changes that a plan makes to them."""

from collections.abc import Collection, Iterable
from typing import Any

from streamheal.analysis.dry_run import RuleUse
from streamheal.errors import SettingsError
from streamheal.names.display import short
from streamheal.names.globs import any_glob
from streamheal.names.literals import literal_glob
from streamheal.plan.review import rules_by_name
from streamheal.plan.rewrites import content_of, excluding, including
from streamheal.resolve.overrides import pin_name, rewrite_name
from streamheal.settings import HealSettings
from streamheal.settings.heal import Limits, RewriteRule


class KeptSettings:
    """Notes each change, by the name of the rule."""

    def __init__(self, given: HealSettings) -> None:
        self.heal = given
        self.changed: dict[str, str] = {}
        self.removed: list[str] = []

    def set_always(self, *, but: Collection[str]) -> None:
        """Sets `always` on the rules that are limited to a writer and do not say otherwise."""
        lacking = [name for name, rules in rules_by_name(self.heal).items() if any(map(_lacks_always, rules))]
        names = [name for name in lacking if name not in but]
        self.heal = with_always(self.heal, names)
        self.changed |= dict.fromkeys(
            names, "gains `always: true`, so that it holds once its names are real."
        )

    def remove(self, names: Collection[str]) -> None:
        """Removes the rewrites and pins that have these names."""
        heal = self.heal
        self.removed += [name for name in rules_by_name(heal) if name in names]
        rewrites = tuple(rule for at, rule in enumerate(heal.rewrites) if rewrite_name(at, rule) not in names)
        pins = {urn: given for urn, given in heal.pins.items() if pin_name(urn) not in names}
        self.heal = _with(heal, rewrites=rewrites, pins=pins)

    def lift_never(self, urns: Collection[str]) -> None:
        """Removes these URNs from `never`. Raises SettingsError if a wider glob still covers one."""
        own = {literal_glob(urn).lower() for urn in urns}
        never = tuple(glob for glob in self.heal.never if glob.lower() not in own)
        for glob in never:
            matches = any_glob([glob.lower()])
            if blocked := [urn for urn in urns if matches(urn.lower())]:
                raise SettingsError(f"heal.never has {glob!r}, which forbids healing {short(min(blocked))}")
        self.removed += [f"never {glob}" for glob in self.heal.never if glob not in never]
        self.heal = _with(self.heal, never=never)

    def exclude(self, uses: Collection[RuleUse]) -> None:
        """Makes each of these rewrites leave the name that it healed."""
        rewrites = enumerate(self.heal.rewrites)
        self._replace(
            excluding(rule, [use.name for use in uses if use.rule == rewrite_name(at, rule)])
            for at, rule in rewrites
        )

    def include(self, like: RewriteRule, urns: Collection[str]) -> None:
        """Makes a rewrite that differs from `like` only by its exclusions heal these names too."""
        same = content_of(like)
        self._replace(
            including(rule, urns) if content_of(rule) == same else rule for rule in self.heal.rewrites
        )

    def _replace(self, rewrites: Iterable[RewriteRule]) -> None:
        new = tuple(rewrites)
        for at, (before, after) in enumerate(zip(self.heal.rewrites, new, strict=True)):
            if before != after:
                self.changed[rewrite_name(at, before)] = "its `exclude` changes, for an accepted choice."
        self.heal = _with(self.heal, rewrites=new)


def with_always(settings: HealSettings, names: Collection[str]) -> HealSettings:
    """A copy in which those of the named rules that lack `always` have it."""

    def changed(rule: Any, name: str) -> Any:
        if isinstance(rule, tuple):
            return tuple(changed(each, name) for each in rule)
        is_due = name in names and isinstance(rule, Limits) and _lacks_always(rule)
        return rule.model_copy(update={"always": True}) if is_due else rule

    rewrites = tuple(changed(rule, rewrite_name(at, rule)) for at, rule in enumerate(settings.rewrites))
    pins = {urn: changed(given, pin_name(urn)) for urn, given in settings.pins.items()}
    return _with(settings, rewrites=rewrites, pins=pins)


def _lacks_always(rule: Limits) -> bool:
    return bool(rule.pipeline or rule.entity) and "always" not in rule.model_fields_set


def _with(settings: HealSettings, **members: object) -> HealSettings:
    """Only what changes counts as set, so that the plan's file gains no empty key."""
    return settings.model_copy(
        update={key: new for key, new in members.items() if new != getattr(settings, key)}
    )
