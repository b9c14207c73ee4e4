"""Surveys lineage and adds it up."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import chain

from msgspec.structs import replace

from streamheal.analysis.causes import FAILURES
from streamheal.analysis.dry_run import dry_run
from streamheal.analysis.entities import EntityCatalog
from streamheal.analysis.erased import find_erasures
from streamheal.analysis.estate import Estate
from streamheal.analysis.health import measure_health
from streamheal.analysis.matching.lookups import ReadLocations, no_locations
from streamheal.analysis.model import JSON_VERSION, Status
from streamheal.analysis.ownership import ReadOwners
from streamheal.analysis.related import count_related
from streamheal.analysis.remedies import MakeHealer
from streamheal.analysis.survey import ReferenceSurvey
from streamheal.analysis.wholeness import EdgeCounter
from streamheal.catalog import Table
from streamheal.errors import SettingsError, TryAgainError
from streamheal.heal.flow import History, Outcome
from streamheal.lineage.locations import RELATED
from streamheal.lineage.proposal import Proposal
from streamheal.names.display import counted, writer_name
from streamheal.reports.impact import faults, largest_breaks, lost_dashboards
from streamheal.reports.model import (
    Dashboards,
    EntityReferences,
    Erasures,
    Faults,
    LineageReport,
    ReportFilter,
)
from streamheal.reports.owners import WriterEntities, owners_of
from streamheal.reports.selection import selects
from streamheal.reports.tally import Tally
from streamheal.reports.work import Install, WorkDone
from streamheal.settings import HealSettings
from streamheal.wire.scratch import scratch_database

_EVERYTHING = ReportFilter()


def build_report(
    lineage: Iterable[Proposal],
    table: Table,
    make_healer: MakeHealer,
    settings: HealSettings,
    *,
    sources: list[str],
    notes: list[str],
    top: int | None,
    selection: ReportFilter = _EVERYTHING,
    install: Install | None = None,
    read_owners: ReadOwners | None = None,
    entities: EntityCatalog | None = None,
    locations: ReadLocations = no_locations,
) -> LineageReport:
    """`notes` may grow while `lineage` is read. Raises SettingsError if `selection` leaves nothing."""
    holders, work = WriterEntities(), None
    if install:  # a carried edge is stored under another writer's name, so this needs all of the lineage
        estate = Estate(lineage, table, entities, locations)
        work = WorkDone(estate, table, install).summary(make_healer, settings, selection, holders, top)
        lineage = chain(estate.proposals(), estate.related())
    if selection != _EVERYTHING:
        estate = Estate(filter(selects(selection), lineage), table, entities, locations)
        if not (any(estate.proposals()) or any(estate.related()) or (work and work.total)):
            raise SettingsError(
                "no lineage matches --pipeline and --entity: a report without them has the names"
            )
    elif not install:
        estate = Estate(lineage, table, entities, locations)
    undone = (install or History()).undone
    with scratch_database() as database:
        survey, tally = ReferenceSurvey(estate, make_healer, settings), Tally(database, top)

        def count(proposal: Proposal, outcome: Outcome) -> None:
            if proposal.aspect_name not in RELATED:
                findings = survey.findings(proposal, outcome, undone(proposal))
                tally.add(proposal.entity, writer_name(proposal.pipeline, proposal.run), findings)
                if any(each.reference for each in findings):
                    holders.add(estate.writer_of(proposal).name, proposal.entity)

        run = dry_run(estate, make_healer(settings), count, undone=undone)
        counter = EdgeCounter(estate, run.moves)
        today, table_edges, column_edges = measure_health(estate, run, estate.stored)
        writers = faults(estate)
        dashboards = lost_dashboards(estate, counter, estate.edges, estate.stored.other_edges())
        erased = find_erasures(estate.proposals, counter.meant, run.stored.table_edges())
        links = estate.entities.broken(run.stored.other_edges()).values()
        report = LineageReport(
            version=JSON_VERSION,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            sources=sources,
            notes=notes,
            datasets=table.size,
            aspects=run.aspects,
            unreadable_aspects=run.unreadable,
            totals=tally.totals(),
            healable_with_more=tally.healable_with_more(),
            causes=tally.causes(),
            platforms=tally.ranking("platform"),
            pipelines=tally.ranking("pipeline"),
            entities=tally.ranking("entity"),
            unresolved=tally.targets(Status.UNRESOLVED),
            healable=tally.targets(Status.HEALABLE),
            gains=tally.gains(survey.rules_off),
            table_edges=table_edges,
            column_edges=column_edges,
            writers=Faults(len(writers), writers[:top]),
            dashboards=Dashboards(len(dashboards), dashboards[:top]),
            breaks=largest_breaks(estate.edges, counter.meant),
            related=count_related(estate, make_healer, settings, undone),
            all_unresolved=tally.all_unresolved(),
            selection=selection,
            work=work,
            today=today,
            erased=Erasures(sum(len(each.edges) for each in erased), len(erased), erased[:top]),
            entity_references=EntityReferences(len(links), sum(each.means is not None for each in links)),
            has_settings=settings != HealSettings(),
        )
    try:
        return replace(report, owners=owners_of(report, holders, read_owners)) if read_owners else report
    except TryAgainError as error:
        notes.append(f"Owners are left out: {error}")
        return report


def objections(report: LineageReport) -> list[str]:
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
