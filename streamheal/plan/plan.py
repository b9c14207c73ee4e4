"""Makes a plan: the drafted settings, their evidence, what is left open, and the dry run."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from streamheal.analysis.estate import Estate
from streamheal.analysis.matching.changes import split
from streamheal.analysis.remedies import MakeHealer
from streamheal.analysis.wholeness import EdgeCounter
from streamheal.names.display import short
from streamheal.names.urns import DatasetUrn, parse_dataset
from streamheal.plan.answers import Answers
from streamheal.plan.draft import Draft
from streamheal.plan.model import MAX_SHOWN, VERSION, NeverIngested, Outlook, Plan
from streamheal.plan.proposals import describe_draft
from streamheal.plan.review import unmatched_rules
from streamheal.plan.rewrites import as_written
from streamheal.plan.secrets import without_secrets
from streamheal.plan.trial import Trial
from streamheal.settings import HealSettings, Settings


def make_plan(
    estate: Estate,
    make_healer: MakeHealer,
    settings: Settings,
    *,
    sources: list[str],
    notes: list[str],
    proposes: bool = True,
    prunes: bool = False,
    accept: Collection[str] = (),
    reject: Collection[str] = (),
) -> Plan:
    """Unless it `proposes`, the plan is the given settings with their dry run.

    If it `prunes`, the rules that no producer needs are left out. `accept` and `reject` are ids of choices.
    """
    answers = Answers(settings.plan, accept, reject)
    draft = Draft(estate, settings.heal, make_healer, answers)
    tried = draft.finish(prunes=prunes) if proposes else draft.check()
    rewrites, undecided = describe_draft(draft, estate)
    still_open = [
        *(each.id for choice in undecided[:MAX_SHOWN] for each in choice.alternatives),
        *(each for tie in draft.ties[:MAX_SHOWN] for each in tie.ids),
    ]
    planned = settings.model_copy(update={"heal": tried.settings})
    if (record := answers.record(still_open)) != settings.plan:
        planned = planned.model_copy(update={"plan": record})
    written, secrets = without_secrets(planned, as_data(planned))
    unhealed = {
        name: n for name, n in estate.diagnoser.never_ingested().items() if name not in tried.run.moves
    }
    return Plan(
        version=VERSION,
        sources=sources,
        notes=notes,
        settings=written,
        secrets_left_out=secrets,
        added=_added(draft, tried.settings),
        changed=draft.kept.changed,
        removed=draft.kept.removed,
        unneeded=draft.unneeded,
        turned=draft.turned,
        new_choices=[each for each in still_open if each not in settings.plan.open],
        needs=dict(sorted(draft.needs.items())),
        rewrites=rewrites,
        undecided=undecided,
        ties=draft.ties,
        never_ingested=_never_ingested(unhealed),
        dry_run=_outlook(estate, tried),
    )


def as_data(settings: Settings) -> dict[str, Any]:
    """What a file or the environment has set, or a plan has added."""
    data = settings.model_dump(mode="json", exclude_unset=True, by_alias=True)
    if settings.heal.rewrites:
        data["heal"]["rewrites"] = list(map(as_written, settings.heal.rewrites))
    return data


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
    run = tried.run
    tables, columns = EdgeCounter(estate, run.moves).compare(tried.edges, run.stored)
    unmatched = unmatched_rules(tried.settings, run)
    return Outlook(
        tables, columns, tried.cuts, unmatched, run.unreadable, dict(sorted(run.references.items()))
    )


def _added(draft: Draft, planned: HealSettings) -> list[str]:
    given, scopes = draft.kept.heal, ("same_platform", "downstream", "related", "patches", "stubs")
    return [
        *(f"rule {rule}" for rule in planned.rules[len(given.rules) :]),
        *(name for name in scopes if getattr(given, name) != getattr(planned, name)),
        *(
            f"platform {each.platform}"
            for each in planned.upstream_platforms[len(given.upstream_platforms) :]
        ),
        *(f"rewrite {rule.rewrite.name}" for rule in draft.rules),
        *(f"pin {name}" for name in draft.pins),
    ]
