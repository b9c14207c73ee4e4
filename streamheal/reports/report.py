"""Surveys lineage and adds it up."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import chain

from msgspec.structs import replace

from streamheal.analysis.causes import FAILURES
from streamheal.analysis.diagnosis import Diagnoser
from streamheal.analysis.dry_run import dry_run
from streamheal.analysis.estate import Estate
from streamheal.analysis.model import Status
from streamheal.analysis.name_index import NameIndex
from streamheal.analysis.ownership import ReadOwners
from streamheal.analysis.related import count_related
from streamheal.analysis.remedies import MakeHealer
from streamheal.analysis.survey import Survey
from streamheal.analysis.wholeness import EdgeCounter
from streamheal.analysis.writers import writer_of
from streamheal.catalog import Table
from streamheal.errors import SettingsError, TryAgainError
from streamheal.heal.flow import History, Outcome
from streamheal.lineage.locations import RELATED
from streamheal.lineage.proposal import Proposal
from streamheal.names.display import counted, writer_name
from streamheal.reports.impact import faults, largest_breaks, lost_dashboards
from streamheal.reports.model import VERSION, Dashboards, Faults, Report, Selection
from streamheal.reports.owners import WriterEntities, owners_of
from streamheal.reports.selection import selects
from streamheal.reports.tally import Tally
from streamheal.reports.work import Install, WorkDone
from streamheal.settings import HealSettings
from streamheal.wire.scratch import scratch_database

_EVERYTHING = Selection()


def build_report(
    lineage: Iterable[Proposal],
    table: Table,
    make_healer: MakeHealer,
    settings: HealSettings,
    *,
    sources: list[str],
    notes: list[str],
    top: int | None,
    selection: Selection = _EVERYTHING,
    install: Install | None = None,
    read_owners: ReadOwners | None = None,
) -> Report:
    """`notes` may grow while `lineage` is read. Raises SettingsError if `selection` leaves nothing."""
    holders, work = WriterEntities(), None
    if install:  # a carried edge is stored under another writer's name, so this needs all of the lineage
        estate = Estate(lineage, table)
        work = WorkDone(estate, table, install).summary(make_healer, settings, selection, holders, top)
        lineage = chain(estate.proposals(), estate.related())
    if selection != _EVERYTHING:
        estate = Estate(filter(selects(selection), lineage), table)
        if not (any(estate.proposals()) or any(estate.related()) or (work and work.total)):
            raise SettingsError(
                "no lineage matches --pipeline and --entity: a report without them has the names"
            )
    elif not install:
        estate = Estate(lineage, table)
    undone = (install or History()).undone
    with scratch_database() as database:
        survey = Survey(make_healer, settings, Diagnoser(table, NameIndex(table, database)), estate.evidence)
        tally = Tally(database, top)

        def count(proposal: Proposal, outcome: Outcome) -> None:
            if proposal.aspect_name not in RELATED:
                findings = survey.findings(proposal, outcome, undone(proposal))
                tally.add(proposal.entity, writer_name(proposal.pipeline, proposal.run), findings)
                if any(each.reference for each in findings):
                    holders.add(writer_of(proposal).name, proposal.entity)

        run = dry_run(estate, make_healer(settings), count, undone=undone)
        counter = EdgeCounter(estate, run.moves)
        writers, dashboards = faults(estate), lost_dashboards(estate, counter)
        report = Report(
            VERSION,
            datetime.now(UTC).isoformat(timespec="seconds"),
            sources,
            notes,
            table.size,
            run.aspects,
            run.unreadable,
            tally.totals(),
            tally.healable_with_more(),
            tally.causes(),
            tally.ranking("platform"),
            tally.ranking("pipeline"),
            tally.ranking("entity"),
            tally.targets(Status.UNRESOLVED),
            tally.targets(Status.HEALABLE),
            tally.gains(survey.rules_off),
            *counter.compare(run.stored.table_edges(), run.stored),
            Faults(len(writers), writers[:top]),
            Dashboards(len(dashboards), dashboards[:top]),
            largest_breaks(estate.edges, counter.meant),
            count_related(estate, make_healer, settings, undone),
            tally.all_unresolved(),
            selection,
            work,
        )
    try:
        return replace(report, owners=owners_of(report, holders, read_owners)) if read_owners else report
    except TryAgainError as error:
        notes.append(f"Owners are left out: {error}")
        return report


def objections(report: Report) -> list[str]:
    """Why a gate must not pass. What could not be checked counts, or an outage would look like health."""
    failed = sum(cause.unchecked for cause in report.causes if cause.name in FAILURES)
    found = {"unresolved reference": report.totals.unresolved}
    unreadable = {"unreadable aspect": report.unreadable_aspects}
    if before := report.baseline:
        found = {"new break": before.new_total}
        unreadable = {"more unreadable aspect": report.unreadable_aspects - before.unreadable_aspects}
    return [
        counted(n, noun) for noun, n in {**found, "failed look-up": failed, **unreadable}.items() if n > 0
    ]
