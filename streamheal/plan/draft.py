"""Drafts the `heal` settings from the evidence and from a person's answers, and tries them in a dry run."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from streamheal.analysis.estate import Estate
from streamheal.analysis.matching.model import Correction, Question
from streamheal.analysis.related import names_that_need_related
from streamheal.analysis.remedies import MakeHealer
from streamheal.analysis.writers import RUNS, Writer
from streamheal.names.display import counted
from streamheal.names.globs import any_glob
from streamheal.names.rules import RULES
from streamheal.plan.answers import Answers
from streamheal.plan.choices import Alternative, OpenChoice, id_of, open_choices, short_id
from streamheal.plan.given import GivenOutcome
from streamheal.plan.kept import KeptSettings, with_always
from streamheal.plan.model import Tie, Turned
from streamheal.plan.review import objection_id, rules_by_name, turned_rules, unneeded_rules
from streamheal.plan.rewrites import PlannedRule, RuleMaker, content_of, excluding, including, named_apart
from streamheal.plan.trial import Trial, try_settings
from streamheal.resolve.overrides import Overrides, rewrite_name
from streamheal.settings import HealSettings
from streamheal.settings.heal import Pin

log = logging.getLogger(__name__)

MAX_DRY_RUNS = 8

_SCOPES = {"same_platform": True, "downstream": True, "patches": "heal", "stubs": "merge"}


class Draft:
    """The given settings, and what the plan adds to them and changes in them. Call `finish` once."""

    def __init__(
        self, estate: Estate, given: HealSettings, make_healer: MakeHealer, answers: Answers
    ) -> None:
        self._estate = estate
        self._make_healer = make_healer
        self._answers = answers
        self._last: Trial | None = None
        self.maker = RuleMaker(estate)
        self.kept = KeptSettings(given)
        self.needs = Counter(estate.evidence.needs)
        self.rules: list[PlannedRule] = []
        """The new rewrites."""
        self.known: list[PlannedRule] = []
        """The given rewrites that the evidence would write just so."""
        self.pins: dict[str, str | tuple[Pin, ...]] = {}
        self.choices: list[OpenChoice] = []
        self.ties: list[Tie] = []
        self.turned: list[Turned] = []
        self.unneeded: list[str] = []

    def finish(self, *, prunes: bool) -> Trial:
        """With `prunes`, the rules that no producer needs go. Only given rules can leave a path cut."""
        corrections = list(filter(self._is_in_scope, self._estate.evidence.corrections))
        self._review_given_rules(corrections, prunes=prunes)
        # A move comes first, since the given rules may heal other names again once it is in place.
        for is_move in (True, False):
            given = self._what_given_rules_do()
            due = [each for each in corrections if each.is_move is is_move and given.leaves_open(each)]
            due = [each for each in due if not given.forbids(each.targets)]
            contradicted = [each for each in due if given.contradicts(each)]
            rules = self.maker.rules_for(each for each in due if not given.contradicts(each))
            self._add(rule for rule in rules if not self._answers.rejects(id_of(rule.total)))
        questions = [Question("contradicts_settings", (each,)) for each in contradicted]
        self._ask([*self._open_questions(given), *questions], given)
        self._pin_entities(given)
        tried = self._try_until_safe()
        # Last, since the rules decide what it heals. It moves no edge, so the dry run stands.
        if names := names_that_need_related(self._estate, self._make_healer, tried.settings):
            self.needs["related"] = len(names)
            tried.settings = tried.settings.model_copy(update={"related": True})
        return tried

    def check(self) -> Trial:
        """In place of `finish`: tries the given settings as they are, and proposes nothing."""
        tried = try_settings(self._estate, self._make_healer, self.kept.heal, quiet=False)
        self.unneeded = unneeded_rules(self._estate, self._make_healer, self.kept.heal, tried.run)
        given = GivenOutcome(self.kept.heal, tried.run)
        self._ask(self._open_questions(given), given)
        return tried

    def settings(self) -> HealSettings:
        kept = self.kept.heal
        added: dict[str, list[Any]] = {
            "rules": [rule for rule in RULES if self.needs[rule] and rule not in kept.rules],
            "rewrites": [rule.rewrite for rule in self.rules],
            "upstream_platforms": [{"platform": each} for each in self._platforms_to_add()],
        }
        members = {name: getattr(kept, name) for name in kept.model_fields_set}
        members |= {name: [*getattr(kept, name), *more] for name, more in added.items() if more}
        for name, value in _SCOPES.items():
            if self.needs[name] and getattr(kept, name) == HealSettings.model_fields[name].default:
                members[name] = value
        if self.pins:
            members["pins"] = {**kept.pins, **self.pins}
        return HealSettings.model_validate(members)

    def _try(self) -> Trial:
        """A dry run of the draft as it stands. The same settings are not tried twice in a row."""
        settings, is_first = self.settings(), self._last is None
        if self._last is None or self._last.settings != settings:
            self._last = None  # frees the memory of the last run
            self._last = try_settings(self._estate, self._make_healer, settings, quiet=not is_first)
        return self._last

    def _review_given_rules(self, corrections: list[Correction], *, prunes: bool) -> None:
        given, answers = self.kept.heal, self._answers
        if not (given.rewrites or given.pins):
            return
        going = self._find_known_rules(corrections)
        # Each rule is judged as if it had `always`, or one whose names have become real would seem unneeded.
        self.kept.heal = with_always(given, rules_by_name(given))
        trial = self._try()
        self.unneeded = unneeded_rules(self._estate, self._make_healer, trial.settings, trial.run)
        for each in turned_rules(self._estate, trial.settings, trial.run):
            if answers.rejects(each.id):
                going.add(each.rule)
            elif not answers.accepts(each.id):
                self.turned.append(each)
        going.update(self.unneeded if prunes else ())
        # `always` would take references from tables that are real by now, so a person answers first.
        waiting = {each.rule for each in self.turned if each.reason == "now_real"}
        self.kept.heal = given
        self.kept.set_always(but=waiting | going)
        self.kept.remove(going)

    def _find_known_rules(self, corrections: list[Correction]) -> set[str]:
        """Fills `known`, and returns the names of those that a person has rejected."""
        rewrites = self.kept.heal.rewrites
        names = {content_of(rule): rewrite_name(at, rule) for at, rule in enumerate(rewrites)}
        for rule in self.maker.rules_for(corrections):
            if name := names.get(content_of(rule.rewrite)):
                rule.rewrite = rule.rewrite.model_copy(update={"name": name})
                self.known.append(rule)
        return {rule.rewrite.name or "" for rule in self.known if self._answers.rejects(id_of(rule.total))}

    def _what_given_rules_do(self) -> GivenOutcome:
        kept = self.kept.heal
        has_rules = kept.rewrites or kept.pins or kept.paths or kept.renames or self.rules
        return GivenOutcome(kept, self._try().run if has_rules else None)

    def _is_in_scope(self, correction: Correction) -> bool:
        platforms, change, writer = self.kept.heal.platforms, correction.change, correction.writers[0]
        is_skipped = any_glob(self.kept.heal.skip_pipelines) if self.kept.heal.skip_pipelines else None
        if (
            is_skipped
            and not correction.is_move
            and is_skipped(writer.name if writer.pipeline else writer.run)
        ):
            return False
        return platforms is None or not platforms.isdisjoint(
            [change.platform.lower(), change.to_platform.lower()]
        )

    def _platforms_to_add(self) -> list[str]:
        """A reference is in scope by the platform that it names, which may be the wrong one."""
        if (listed := self.kept.heal.platforms) is None:
            return []
        return sorted({rule.total.change.platform.lower() for rule in self.rules} - listed)

    def _add(self, rules: Iterable[PlannedRule]) -> None:
        for rule in rules:
            others = [*self.kept.heal.rewrites, *(each.rewrite for each in self.rules)]
            if not any(content_of(each) == content_of(rule.rewrite) for each in others):
                rule.rewrite = named_apart(rule.rewrite, others)
                self.rules.append(rule)
                if rule.total.is_move:  # every reference follows a move, wherever it stands
                    self.needs |= Counter(dict.fromkeys(_SCOPES, rule.total.tables))

    def _open_questions(self, given: GivenOutcome) -> list[Question]:
        evidence = self._estate.evidence
        questions = [
            *(each for each in evidence.questions if any(map(given.leaves_open, each.alternatives))),
            *(Question("may_have_moved", (each,)) for each in evidence.possible_moves if given.keeps(each)),
        ]
        return [each for each in questions if any(map(self._is_in_scope, each.alternatives))]

    def _ask(self, questions: list[Question], given: GivenOutcome) -> None:
        """Applies the answers that there are, and keeps the other choices open."""
        answers, planned = self._answers, list(self.rules)

        def healed_to(writer: Writer, name: str) -> str | None:
            own = (each for rule in planned for each in rule.corrections if writer in each.writers)
            return next(
                (each.targets[name] for each in own if name in each.targets), given.target(writer, name)
            )

        for choice in open_choices(questions, self._estate, healed_to):
            offered = [each for each in choice.alternatives if not answers.rejects(each.id)]
            if chosen := answers.choose({each.id: each.recommendation for each in offered}):
                self._accept(next(each for each in offered if each.id == chosen), given)
            elif offered:
                self.choices.append(OpenChoice(choice.reason, tuple(offered)))
        for name, datasets in sorted(self._estate.diagnoser.open_names().items()):
            if given.is_left(name) and name not in self._estate.evidence.meant and not given.forbids([name]):
                ids = {key: urn for urn in datasets if not answers.rejects(key := short_id(name, urn))}
                if chosen := answers.choose(dict.fromkeys(ids)):
                    self.pins[name] = ids[chosen]
                elif ids or not datasets:
                    self.ties.append(Tie(name, list(ids.values()), list(ids)))

    def _pin_entities(self, given: GivenOutcome) -> None:
        """Pins the wrong names of jobs, charts and dashboards. The given pins of a name stay in front."""
        entities, kept = self._estate.entities, self.kept.heal
        pinned, overrides = kept.pinned(), Overrides(kept)
        unpinned = [
            (name, holder)
            for name, holder in self._estate.stored.other_edges()
            if not (overrides.pin(name, overrides.context(None, holder)) or given.forbids([name]))
        ]
        for name, pins in entities.pins(unpinned).items():
            if not any(pin.pipeline for pin in pinned.get(name, ())):
                every = (*pinned.get(name, ()), *pins)
                self.pins[name] = pins[0].to if every == (Pin(to=pins[0].to),) else every
                if name in entities.named_in_patches:
                    self.needs["patches"] += 1

    def _accept(self, accepted: Alternative, given: GivenOutcome) -> None:
        """An accepted choice takes effect, so whatever would keep its names from its rules gives way."""
        rules, names = self.maker.rules_for(accepted.corrections), accepted.total.targets
        self.kept.lift_never({*names, *names.values()})
        self.kept.exclude(given.rules_against(accepted.total))
        for rule in rules:
            self.kept.include(rule.rewrite, rule.total.targets)
            for planned in self.rules:
                if content_of(planned.rewrite) == content_of(rule.rewrite):
                    planned.rewrite = including(planned.rewrite, rule.total.targets)
        self._add(rules)
        for rule in rules if accepted.total.has_objection else ():  # the person has seen the objection
            self._answers.accept_too(objection_id(rule.rewrite.name or ""))

    def _try_until_safe(self) -> Trial:
        """Excludes from the new rules any name that they take without evidence, or whose path they cut."""
        for _ in range(MAX_DRY_RUNS - 1):
            tried = self._try()
            cut = {name for each in tried.cuts for name in each.through} & tried.run.left
            cut = cut or {name for each in tried.cuts for name in each.through}
            before = [rule.rewrite for rule in self.rules]
            for rule in self.rules:
                healed = tried.run.decided_by.get(rule.rewrite.name or "", {})
                rule.rewrite = excluding(rule.rewrite, {*self._strays(rule, healed), *(cut & healed.keys())})
            if before == [rule.rewrite for rule in self.rules]:
                return tried
            log.info("the dry run cut %s, or healed too much; trying again", counted(len(tried.cuts), "path"))
            del tried
        return self._try()

    def _strays(self, rule: PlannedRule, healed: dict[str, str]) -> Iterator[str]:
        """The names that a rule sends to a real table, though the evidence does not.

        A name that it sends to a stub is none: to exclude that would block the table once it is ingested.
        """
        total, estate = rule.total, self._estate
        others = set() if total.is_move or total.is_whole_name else healed.keys() - total.targets.keys()
        # Rules ignore case, so another casing of an explained name goes with that name.
        explained = {name.lower() for name in total.targets} if others else set()
        for name in others - estate.mentions.doubtful.get(RUNS, {}).keys():
            is_explained = name.lower() in explained or estate.evidence.meant.get(name) == healed[name]
            if healed[name] in estate.inventory.described and not is_explained:
                yield name
