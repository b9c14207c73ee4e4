"""Judges the rules that the given settings already have: which can go, and whose evidence has turned."""

from collections import defaultdict
from collections.abc import Iterator

from streamheal.analysis.dry_run import DryRun
from streamheal.analysis.estate import Estate
from streamheal.analysis.matching.fitter import spellings
from streamheal.analysis.related import rules_that_heal_related
from streamheal.analysis.remedies import MakeHealer
from streamheal.names.urns import fold, parse_dataset, parse_field
from streamheal.plan.choices import short_id
from streamheal.plan.model import Turned
from streamheal.resolve.overrides import Overrides, pin_name, rewrite_name
from streamheal.settings import HealSettings
from streamheal.settings.heal import Limits


def rules_by_name(settings: HealSettings) -> dict[str, tuple[Limits, ...]]:
    """Each rewrite, and the pins of each reference, by the name that the audit gives them."""
    rewrites = {rewrite_name(at, rule): (rule,) for at, rule in enumerate(settings.rewrites)}
    return {**rewrites, **{pin_name(urn): pins for urn, pins in settings.pinned().items()}}


def unmatched_rules(settings: HealSettings, run: DryRun) -> list[str]:
    """The rewrites and pins that healed nothing in a dry run."""
    overrides, names = Overrides(settings), list(rules_by_name(settings))
    idle = set(names) - run.decided_by.keys()
    for use in run.uses:  # of rewrites that agree, a resolution names only one
        if not idle:
            break
        if urn := parse_dataset(use.name):
            context, key = overrides.context(use.pipeline, use.entity), fold(use.target)
            for spelled in spellings(urn):
                proposed = overrides.rewritten(urn._replace(name=spelled), context)
                idle -= {rule.name for rule, each in proposed if each.key == key}
    return [name for name in names if name in idle]


def unneeded_rules(estate: Estate, make_healer: MakeHealer, settings: HealSettings, run: DryRun) -> list[str]:
    """Those that no producer needs. One whose target is missing is needed while its name is written."""
    unmatched = unmatched_rules(settings, run)
    if not unmatched:
        return []
    needed = {*rules_that_heal_related(estate, make_healer, settings), *_waiting(estate, settings, run)}
    return [name for name in unmatched if name not in needed]


def _waiting(estate: Estate, settings: HealSettings, run: DryRun) -> Iterator[str]:
    for urn, pins in settings.pinned().items():
        table, column = parse_field(urn) or (urn, None)
        is_written = column in estate.mentions.columns.get(table, ()) if column else urn in run.left
        if is_written and any(pin.to not in estate.inventory.described for pin in pins):
            yield pin_name(urn)
    overrides, removed = Overrides(settings), set(map(fold, estate.inventory.removed))
    for name in filter(None, map(parse_dataset, run.left if removed else ())):
        proposed = overrides.rewritten(name, overrides.of_any_writer())
        yield from (rule.name for rule, each in proposed if each.key in removed)


def turned_rules(estate: Estate, settings: HealSettings, run: DryRun) -> list[Turned]:
    """The rules that heal a name which the evidence no longer says is wrong, or not in that way."""
    evidence, rules = estate.evidence, rules_by_name(settings)
    tied = {
        (alternatives[0].writers[0], name)
        for _, alternatives in evidence.questions
        for name in (alternatives[0].targets if len(alternatives) > 1 else ())
        # The old and the new name of a table that has moved are no rivals.
        if len(
            {
                run.moves.get(each.targets[name], each.targets[name])
                for each in alternatives
                if name in each.targets
            }
        )
        > 1
    }
    found: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for use in run.uses:
        if use.rule not in rules:
            continue
        is_limited = any(rule.pipeline or rule.entity for rule in rules[use.rule])
        if use.name in estate.inventory.described:
            if is_limited:  # a rule for all writers that takes real names says that they have moved
                found[use.rule, "now_real"][use.name] = use.target
        elif use.name in evidence.refuted_for.get(use.writer, ()):
            found[use.rule, "meant_as_written"][use.name] = use.target
        elif not is_limited and (use.writer, use.name) in tied:
            found[use.rule, "rivals"][use.name] = use.target
    return [
        Turned(short_id(reason, _identity(name, rules[name])), name, reason, len(names), *min(names.items()))
        for (name, reason), names in sorted(found.items())
    ]


def objection_id(rule_name: str) -> str:
    """The id under which a named rule has turned, if its names seem to be meant as they are written."""
    return short_id("meant_as_written", rule_name)


def _identity(name: str, rules: tuple[Limits, ...]) -> object:
    """A rewrite without a name is called by its position, which changes when another one goes."""
    if not name.startswith("rewrites["):
        return name
    return rules[0].model_dump(exclude_defaults=True, exclude={"always", "exclude"})
