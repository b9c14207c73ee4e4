"""The verdict on one reference: what the rules make of it, and why it is broken."""

from streamheal.analysis.causes import cause_of_rule
from streamheal.analysis.diagnosis import Diagnoser, status_of
from streamheal.analysis.model import JSON_VERSION, NearMiss, Remedy, Status
from streamheal.analysis.remedies import MakeHealer, RemedyFinder
from streamheal.explain.model import ConsideredName, Explanation
from streamheal.heal import Healer, Resolution
from streamheal.names.fields import plain_path
from streamheal.names.urns import escape, field_urn, parse_field
from streamheal.settings import HealSettings


def verdict_on(
    reference: str,
    diagnoser: Diagnoser,
    make_healer: MakeHealer,
    settings: HealSettings,
    *,
    pipeline: str | None,
    entity: str = "",
) -> Explanation:
    """`pipeline` and `entity` say who refers to it, and select the rules that are limited to them."""

    def attempt(healer: Healer) -> list[Resolution]:
        return [healer.resolve(reference, pipeline=pipeline, entity=entity)]

    (found,) = attempt(make_healer(settings))
    status = status_of(found)
    (what_if,) = RemedyFinder(make_healer, settings).run(attempt, [found])
    remedies = what_if.remedies
    if found.dataset and settings.stubs == "keep":
        (merged,) = attempt(make_healer(settings.model_copy(update={"stubs": "merge"})))
        if merged.dataset not in (None, found.dataset):
            remedies.append(Remedy(("stubs",), merged.urn, merged.rule or ""))
    cause = str(found.reason) if status is Status.UNCHECKED else None
    near_misses: tuple[NearMiss, ...] = ()
    if status is Status.UNRESOLVED:
        diagnosis = diagnoser.of_reference(what_if.obstacle)
        cause, near_misses = diagnosis.cause, diagnosis.near_misses
    if remedies or status is Status.HEALABLE:
        cause = cause_of_rule(remedies[0].rule if remedies else found.rule or "")
    return Explanation(
        JSON_VERSION,
        reference,
        status,
        found.verdict,
        found.urn,
        found.rule,
        found.reason,
        cause,
        _candidates(found, diagnoser),
        near_misses,
        remedies,
        found.source,
    )


def _candidates(found: Resolution, diagnoser: Diagnoser) -> list[ConsideredName]:
    """The datasets that were considered, then the columns of the chosen one."""
    candidates = [ConsideredName(urn, urn == found.dataset) for urn in diagnoser.datasets(found)]
    columns, chosen = diagnoser.columns(found), None
    if found.dataset and not found.reason and (field := parse_field(found.urn)):
        chosen = field_urn(found.dataset, plain_path(escape(field[1])))
        columns = list(dict.fromkeys([*columns, chosen]))
    return candidates + [ConsideredName(urn, urn == chosen) for urn in columns]
