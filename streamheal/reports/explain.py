"""Everything that can be said of one reference."""

from streamheal.analysis.causes import cause_of_rule
from streamheal.analysis.diagnosis import Diagnoser, status_of
from streamheal.analysis.model import NearMiss, Remedy, Status
from streamheal.analysis.name_index import NameIndex
from streamheal.analysis.remedies import MakeHealer, RemedyFinder
from streamheal.catalog import Table
from streamheal.heal import Healer, Resolution
from streamheal.names.fields import plain_path
from streamheal.names.urns import escape, field_urn, parse_field
from streamheal.reports.model import VERSION, Candidate, Explanation
from streamheal.settings import HealSettings
from streamheal.wire.scratch import scratch_database


def explain(
    reference: str,
    table: Table,
    make_healer: MakeHealer,
    settings: HealSettings,
    *,
    pipeline: str | None,
    entity: str = "",
    scan: bool,
) -> Explanation:
    """With `scan`, the whole table is searched for near misses if the dataset is missing."""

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
    with scratch_database() as database:
        diagnoser = Diagnoser(table, NameIndex(table, database) if scan else None)
        if status is Status.UNRESOLVED:
            cause, near_misses = diagnoser.diagnose(what_if.obstacle)
        candidates = _candidates(found, diagnoser)
    if remedies or status is Status.HEALABLE:
        cause = cause_of_rule(remedies[0].rule if remedies else found.rule or "")
    return Explanation(
        VERSION,
        reference,
        status,
        found.verdict,
        found.urn,
        found.rule,
        found.reason,
        cause,
        candidates,
        near_misses,
        remedies,
        found.source,
    )


def _candidates(found: Resolution, diagnoser: Diagnoser) -> list[Candidate]:
    """The datasets that were considered, then the columns of the chosen one."""
    candidates = [Candidate(urn, urn == found.dataset) for urn in diagnoser.datasets(found)]
    columns, chosen = diagnoser.columns(found), None
    if found.dataset and not found.reason and (field := parse_field(found.urn)):
        chosen = field_urn(found.dataset, plain_path(escape(field[1])))
        columns = list(dict.fromkeys([*columns, chosen]))
    return candidates + [Candidate(urn, urn == chosen) for urn in columns]
