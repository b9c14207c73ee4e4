"""Makes a plan: the drafted settings, their evidence, what is left open, and the dry run."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from streamheal.analysis.advice.advisor import Advisor
from streamheal.analysis.dry_run import DryRun
from streamheal.analysis.estate import Estate
from streamheal.analysis.matching.changes import split
from streamheal.analysis.matching.fits import spellings
from streamheal.analysis.matching.model import Correction, Question, combine
from streamheal.analysis.matching.weighing import Doubt
from streamheal.analysis.remedies import MakeHealer
from streamheal.analysis.wholeness import EdgeCounter
from streamheal.names.display import short
from streamheal.names.urns import DatasetUrn, fold, parse_dataset
from streamheal.plan.draft import Draft, Trial, try_settings
from streamheal.plan.model import VERSION, NeverIngested, Outlook, Plan, Proposed, Tie, Undecided
from streamheal.plan.rewrites import as_rewrite
from streamheal.plan.secrets import without_secrets
from streamheal.resolve.overrides import Overrides, pin_name, rewrite_name
from streamheal.settings import HealSettings, Settings
from streamheal.settings.heal import RewriteRule

_MEMBERS = ("name", "pipeline", "entity", "platform", "env", "match", "replace")
"""Of a rewrite, in the order in which a person reads them: whose references, which, and what they become."""


def make_plan(
    estate: Estate,
    make_healer: MakeHealer,
    settings: Settings,
    *,
    sources: list[str],
    notes: list[str],
    proposes: bool = True,
) -> Plan:
    """Unless it `proposes`, the plan is the given settings with their dry run."""
    draft = Draft(estate, settings.heal, make_healer)
    tried = draft.finish() if proposes else try_settings(estate, make_healer, settings.heal, quiet=False)
    evidence, run, advisor = estate.evidence, tried.run, Advisor(estate)
    written, secrets = without_secrets(settings.model_copy(update={"heal": tried.settings}))
    if tried.settings.rewrites:
        written["heal"]["rewrites"] = list(map(_as_written, tried.settings.rewrites))
    taken = {rewrite.name or "" for rewrite in tried.settings.rewrites}
    return Plan(
        VERSION,
        sources,
        notes,
        written,
        secrets,
        _added(settings.heal, tried.settings),
        dict(sorted(evidence.needs.items())),
        [_proposed(rewrite, correction, advisor) for rewrite, correction in draft.rewrites],
        _undecided([*evidence.questions, *draft.questions], run.left, taken, advisor),
        [Tie(name, tied) for name, tied in sorted(estate.diagnoser.open_names().items()) if name in run.left],
        _never_ingested(
            {name: n for name, n in estate.diagnoser.never_ingested().items() if name not in run.moves}
        ),
        _outlook(estate, tried),
    )


def _as_written(rewrite: RewriteRule) -> dict[str, Any]:
    members = rewrite.model_dump(mode="json", exclude_defaults=True)
    return {name: members[name] for name in _MEMBERS if name in members} | members


def _proposed(rewrite: RewriteRule, correction: Correction, advisor: Advisor) -> Proposed:
    return Proposed(
        _as_written(rewrite),
        [writer.name for writer in correction.writers],
        correction.change.causes,
        correction.basis,
        correction.tables,
        max(correction.applies, correction.tables),
        correction.references,
        correction.columns_found,
        correction.columns_lacking,
        *correction.example,
        advisor.fix_for(correction),
    )


def _undecided(
    questions: Iterable[Question], open_names: set[str], taken: set[str], advisor: Advisor
) -> list[Undecided]:
    """The same choice by several writers without a pipelineName is asked once. The largest come first."""
    same: dict[tuple[Doubt, object, str, str], list[Correction]] = defaultdict(list)
    for doubt, alternatives in questions:
        if doubt is Doubt.CONTRADICTS_SETTINGS or any(
            open_names & each.targets.keys() for each in alternatives
        ):
            first = alternatives[0]
            changes = tuple(each.change for each in alternatives)
            same[doubt, changes, first.writers[0].pipeline, first.connector] += alternatives
    undecided = []
    for (doubt, *_), corrections in same.items():
        proposed = []
        for correction in combine(corrections):
            rewrite = as_rewrite(correction, taken)
            taken.add(rewrite.name or "")
            proposed.append(_proposed(rewrite, correction, advisor))
        undecided.append(Undecided(doubt, proposed))
    return sorted(undecided, key=lambda each: -each.alternatives[0].references)


def _never_ingested(references: dict[str, int]) -> list[NeverIngested]:
    by_place: dict[str, list[str]] = defaultdict(list)
    for name in sorted(references):
        if urn := parse_dataset(name):
            place = "".join(split(urn.name.lower())[0])
            by_place[short(str(DatasetUrn(urn.platform, f"{place}*", urn.env)))].append(name)
    found = [
        NeverIngested(place, sum(map(references.__getitem__, names)), names)
        for place, names in by_place.items()
    ]
    return sorted(found, key=lambda each: (-each.references, each.place))


def _outlook(estate: Estate, tried: Trial) -> Outlook:
    run, settings = tried.run, tried.settings
    tables, columns = EdgeCounter(estate, run.moves).compare(tried.edges, run.stored)
    return Outlook(tables, columns, tried.cuts, _unmatched(settings, run), run.unreadable)


def _unmatched(settings: HealSettings, run: DryRun) -> list[str]:
    rewrites = [rewrite_name(at, rewrite) for at, rewrite in enumerate(settings.rewrites)]
    overrides, idle = Overrides(settings), set(rewrites) - run.decided_by.keys()
    for name, target, pipeline, entity in run.uses:  # of rewrites that agree, a resolution names only one
        if not idle or (urn := parse_dataset(name)) is None:
            break
        context, key = overrides.context(pipeline, entity), fold(target)
        for spelled in spellings(urn):
            proposed = overrides.rewritten(urn._replace(name=spelled), context)
            idle -= {rule.name for rule, each in proposed if each.key == key}
    pins = [name for name in map(pin_name, settings.pins) if name not in run.decided_by]
    return [name for name in rewrites if name in idle] + pins


def _added(given: HealSettings, planned: HealSettings) -> list[str]:
    scopes = ("same_platform", "downstream", "related", "patches", "stubs")
    return [
        *(f"rule {rule}" for rule in planned.rules[len(given.rules) :]),
        *(name for name in scopes if getattr(given, name) != getattr(planned, name)),
        *(
            f"platform {each.platform}"
            for each in planned.upstream_platforms[len(given.upstream_platforms) :]
        ),
        *(f"rewrite {rewrite.name}" for rewrite in planned.rewrites[len(given.rewrites) :]),
        *(f"pin {name}" for name in planned.pins if name not in given.pins),
        *(f"never {glob}" for glob in planned.never[len(given.never) :]),
    ]
