"""Turns corrections into rewrites."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from more_itertools import map_reduce

from streamheal.analysis.estate import Estate
from streamheal.analysis.matching.changes import split, take_apart
from streamheal.analysis.matching.model import Correction, together
from streamheal.names.literals import literal_pattern, literal_template
from streamheal.names.quoting import unquote
from streamheal.plan.limits import WriterLimits
from streamheal.plan.reach import ReachFinder, RuleReach
from streamheal.settings.heal import RewriteRule

_MAX_NAME = 60
_ORDER = ("name", "pipeline", "entity", "always", "platform", "env", "starts_with", "match")
"""How a person reads a rewrite: whose references, which of them, and then what they become."""


@dataclass
class PlannedRule:
    """A rewrite, and the corrections that it makes."""

    rewrite: RewriteRule
    corrections: Sequence[Correction]
    total: Correction
    """The corrections added up."""


def as_written(rewrite: RewriteRule) -> dict[str, Any]:
    members = rewrite.model_dump(mode="json", exclude_unset=True)
    return {name: members[name] for name in _ORDER if name in members} | members


def content_of(rewrite: RewriteRule) -> str:
    """It is equal for two rewrites that differ only in their names, in `always` or in `exclude`."""
    return rewrite.model_dump_json(exclude={"name", "always", "exclude"})


def excluding(rewrite: RewriteRule, urns: Iterable[str]) -> RewriteRule:
    """A copy of the rewrite that leaves these datasets alone."""
    more = sorted(_names_in(urns) - {name.lower() for name in rewrite.exclude})
    return rewrite.model_copy(update={"exclude": (*rewrite.exclude, *more)}) if more else rewrite


def including(rewrite: RewriteRule, urns: Iterable[str]) -> RewriteRule:
    """A copy of the rewrite that no longer excludes these datasets."""
    names, members = _names_in(urns), rewrite.model_dump(exclude_unset=True, exclude={"exclude"})
    if left := [name for name in rewrite.exclude if name.lower() not in names]:
        members["exclude"] = left
    return RewriteRule.model_validate(members) if len(left) < len(rewrite.exclude) else rewrite


def _names_in(urns: Iterable[str]) -> set[str]:
    """With and without their quotes, since a rewrite is tried on both."""
    return {spell(take_apart(urn)[1]).lower() for urn in urns for spell in (str, unquote)}


def named_apart(rewrite: RewriteRule, others: Iterable[RewriteRule]) -> RewriteRule:
    """A copy whose name none of the others has."""
    taken = {each.name for each in others}
    names = (rewrite.name if n == 1 else f"{rewrite.name}-{n}" for n in count(1))
    return rewrite.model_copy(update={"name": next(name for name in names if name not in taken)})


class RuleMaker:
    """Makes as few rewrites as cover some corrections, each as wide as its mistake."""

    def __init__(self, estate: Estate) -> None:
        self._reach = ReachFinder(estate)
        self._limits = WriterLimits(estate.mentions)

    def rules_for(self, corrections: Iterable[Correction]) -> list[PlannedRule]:
        """The largest come first."""
        rules = [
            rule for same in map_reduce(corrections, self._rule_key).values() for rule in self._rules(same)
        ]
        return sorted(rules, key=lambda each: (-each.total.references, each.total.writers, each.total.change))

    def _rule_key(self, each: Correction) -> tuple[object, ...]:
        if each.is_move or each.is_whole_name or self._reach.is_wrong_for_everyone(each):
            return each.change, each.head.lower(), each.is_move
        return each.change, each.writers[0].pipeline, each.connector, "limited"

    def _rules(self, same: list[Correction], *, is_limited: bool = False) -> Iterator[PlannedRule]:
        total = together(same)
        if total.is_whole_name:
            reach = RuleReach(is_limited=False, starts=("",))
        elif total.is_move:
            reach = RuleReach(is_limited=False, starts=tuple(sorted(map("".join, total.schemas))))
        else:
            is_limited = is_limited or not all(map(self._reach.is_wrong_for_everyone, same))
            reach = self._reach.widest(same, total, is_limited=is_limited)
        recipes = map_reduce(same, lambda each: each.writers[0].pipeline)
        if reach.is_limited and len(recipes) > 1:  # a rule can name only one pipeline
            yield from (rule for part in recipes.values() for rule in self._rules(part, is_limited=True))
            return
        members = {"name": _name(total, reach), **_selection(total, reach), **_destination(total)}
        if reach.is_limited:
            members |= self._limits.limit(total.writers, reach.selector(total.change))
        if members.get("entity") == [] or reach.exclude.issuperset(total.targets):
            return  # no rule can tell these references from another writer's
        members["always"] = reach.is_limited or total.is_move
        rewrite = RewriteRule.model_validate({key: value for key, value in members.items() if value})
        yield PlannedRule(excluding(rewrite, reach.exclude), same, total)


def _selection(correction: Correction, reach: RuleReach) -> dict[str, Any]:
    """The members that say which names a rewrite takes, and what it makes of them."""
    change, head, to_head = correction.change, correction.head, correction.to_head
    members: dict[str, Any] = {"platform": change.platform, "env": change.env}
    if correction.is_whole_name:
        return members | {"match": f"^{literal_pattern(head)}(?:/.*)?$", "replace": literal_template(to_head)}
    if change.suffix:
        starts = f"(?:{'|'.join(map(literal_pattern, reach.starts))})" if any(reach.starts) else ""
        match = f"^{literal_pattern(head)}({starts}.+){literal_pattern(change.suffix)}$"
        return members | {"match": match, "replace": literal_template(to_head) + r"\1"}
    if any(reach.starts):
        prefixes = [head + start for start in reach.starts]
        members["starts_with"] = prefixes[0] if len(prefixes) == 1 else prefixes
    return members | {"drop_prefix": head, "add_prefix": to_head}


def _destination(correction: Correction) -> dict[str, Any]:
    change, members = correction.change, dict[str, Any]()
    if change.fallbacks:
        members["to_platform"] = [change.to_platform, *change.fallbacks]
    elif change.to_platform != change.platform:
        members["to_platform"] = change.to_platform
    if change.changes_env:
        members["to_env"] = change.to_env
    return members


def _name(correction: Correction, reach: RuleReach) -> str:
    """Such as `postgres-add-fin-prod`, or `nightly-etl-to-prod` for a rule that is limited."""
    change, writers = correction.change, correction.writers
    who = change.platform
    if reach.is_limited:
        who = writers[0].pipeline or correction.connector or who
    words = [who[:40], "moved" if correction.is_move else ""]
    old, new = (split(f"{head}_".lower())[0] for head in (correction.head, correction.to_head))
    if change.platform != change.to_platform:
        words += ["to", change.to_platform]
    if change.changes_env:
        words += ["to", change.to_env]
    if correction.is_whole_name:
        words += [split(correction.to_head)[1]]
    elif change.drops:
        words += ["drop", *(part for part in old if part not in new)]
    elif old != new:
        words += ["add" if change.adds else "to", *(part for part in new if part not in old)]
    if change.suffix:
        words += ["drop", change.suffix]
    return "-".join(re.findall(r"[a-z0-9]+", " ".join(words).lower()))[:_MAX_NAME].rstrip("-") or "rewrite"
