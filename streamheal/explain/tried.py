"""Which of the user's own rules bear on a reference, and what came of each."""

from collections.abc import Iterable, Iterator

from streamheal.explain.model import RuleResult, TriedRule
from streamheal.heal import Healer, Reason, Resolution, Verdict
from streamheal.names.urns import fold, parse_dataset
from streamheal.resolve.candidates import Candidate, rounds
from streamheal.resolve.overrides import UserRule, rename_name
from streamheal.settings import HealSettings

_EXPRESSION = UserRule("paths", None, False)
_OBSTACLES = {Reason.AMBIGUOUS_DATASET: RuleResult.TIE, Reason.NEVER: RuleResult.NEVER}


def rules_tried(
    found: Resolution, healer: Healer, pipeline: str | None, entity: str
) -> tuple[TriedRule, ...]:
    """`found` is what `healer` makes of the reference for this writer."""
    overrides, urn = healer.resolver.overrides, parse_dataset(found.table or "")
    if urn is None or found.reason is Reason.OUT_OF_SCOPE:
        return ()
    context = overrides.context(pipeline, entity)
    by_name = Healer(healer.table, HealSettings(rules=healer.settings.rules), ask=healer.ask)

    is_real = found.verdict is Verdict.EXACT and healer.resolver.described(str(urn))

    def tried(rule: UserRule, urns: list[str]) -> TriedRule:
        live = next(
            (each.urn for each in map(by_name.resolve, urns) if each.dataset and not each.reason), None
        )
        if rule.name == found.source or (rule is _EXPRESSION and "expression" in (found.rule or "")):
            return TriedRule(rule.name, live or urns[0], RuleResult.USED)
        if rule.writer and not (context and rule.writer in context.writers):
            return TriedRule(rule.name, live or urns[0], RuleResult.OTHER_WRITER)
        if is_real:
            return TriedRule(rule.name, live or urns[0], RuleResult.OUTRANKED)
        if live is None:
            return TriedRule(rule.name, urns[0], RuleResult.NO_DATASET)
        return TriedRule(
            rule.name, live, _OBSTACLES.get(found.reason or Reason.NO_DATASET, RuleResult.OUTRANKED)
        )

    references = dict.fromkeys((found.reference, str(urn)))
    results = [tried(rule, [to]) for each in references for to, rule in overrides.pins_of(each)]
    is_pinned = any(each.result is not RuleResult.OTHER_WRITER for each in results)
    if not (is_pinned or healer.resolver.described(str(urn))):
        _, own_rules, _ = rounds(urn, healer.settings.rules, overrides, overrides.of_any_writer())
        results += [tried(_rule_of(line[0]), [str(each.urn) for each in line]) for line in own_rules]
    return (*results, *_renames(found, healer, [each.urn for each in results]))


def missing_target(tried: Iterable[TriedRule]) -> TriedRule | None:
    """The pin or the rename that would have decided, if only its target existed."""
    names_a_target = ("pins[", "renames[")
    failed = (each for each in tried if each.result is RuleResult.NO_DATASET)
    return next((each for each in failed if each.source.startswith(names_a_target)), None)


def _rule_of(candidate: Candidate) -> UserRule:
    return candidate.source or _EXPRESSION


def _renames(found: Resolution, healer: Healer, proposed: list[str]) -> Iterator[TriedRule]:
    keys = {fold(urn) for urn in (found.table or "", found.dataset or "", *proposed)}
    for old, names in healer.settings.later_names().items():
        if old == found.old_name:
            yield TriedRule(rename_name(old), found.dataset or "", RuleResult.USED)
        elif old == found.dataset or (fold(old) in keys and not found.dataset):
            if (new := healer.resolver.new_name(old)) is None:
                yield TriedRule(rename_name(old), names[-1], RuleResult.NO_DATASET)
            elif found.reason in _OBSTACLES:
                yield TriedRule(rename_name(old), new, _OBSTACLES[found.reason])
