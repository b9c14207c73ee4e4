"""Surveys lineage and adds it up."""

from collections.abc import Collection, Container, Mapping
from datetime import UTC, datetime

from msgspec.structs import replace

from streamheal.analysis.causes import FAILURES
from streamheal.analysis.dry_run import dry_run
from streamheal.analysis.erased import find_erasures, history_in_gms
from streamheal.analysis.estate import Estate
from streamheal.analysis.health import measure_health
from streamheal.analysis.model import JSON_VERSION, Erasure, Status
from streamheal.analysis.ownership import ReadOwners
from streamheal.analysis.reading import EstateReader
from streamheal.analysis.related import count_related
from streamheal.analysis.remedies import MakeHealer
from streamheal.analysis.survey import ReferenceSurvey
from streamheal.analysis.wholeness import EdgeCounter
from streamheal.errors import SettingsError, TryAgainError
from streamheal.heal.flow import Outcome
from streamheal.lineage.graph import GraphEdge, StoredLineage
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
from streamheal.reports.work import WorkDone
from streamheal.settings import HealSettings
from streamheal.wire.scratch import scratch_database

_EVERYTHING = ReportFilter()


def build_report(
    estate: Estate,
    reader: EstateReader,
    make_healer: MakeHealer,
    *,
    sources: list[str],
    notes: list[str],
    top: int | None,
    selection: ReportFilter = _EVERYTHING,
    read_owners: ReadOwners | None = None,
) -> LineageReport:
    """`estate` is what `reader` has read. Raises SettingsError if `selection` leaves nothing of it."""
    settings, undone, holders, work = reader.healer.settings, reader.undone, WriterEntities(), None
    if reader.install:
        work = WorkDone(estate, reader, reader.install).summary(make_healer, selection, holders, top)
    if selection != _EVERYTHING:
        estate = reader.narrowed(estate, selects(selection, estate))
        if not (any(estate.all_writes()) or (work and work.total)):
            raise SettingsError(
                "no lineage matches --pipeline and --entity: a report without them has the names"
            )
    stored = reader.today or estate.stored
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
        today, table_edges, column_edges = measure_health(estate, run, stored)
        edges, other_edges = _edges_today(estate, stored, counter.meant, is_narrowed=selection != _EVERYTHING)
        writers, dashboards = faults(estate), lost_dashboards(estate, counter, edges, other_edges)
        erased = _erasures(estate, reader, counter.meant, run.stored.table_edges(), notes)
        links = estate.entities.broken(run.stored.other_edges()).values()
        report = LineageReport(
            version=JSON_VERSION,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            sources=sources,
            notes=notes,
            datasets=reader.healer.table.size,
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
            breaks=largest_breaks(edges, counter.meant),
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


def _edges_today(
    estate: Estate, stored: StoredLineage, meant: Mapping[str, str], *, is_narrowed: bool
) -> tuple[Collection[GraphEdge], Collection[GraphEdge]]:
    """The table edges and the other edges that are stored. A narrowed report has those of its entities."""
    if stored is estate.stored:
        return estate.edges, stored.other_edges()
    if not is_narrowed:
        return stored.table_edges(), stored.other_edges()
    own = {urn for write in estate.proposals() for urn in (write.entity, meant.get(write.entity))}
    edges = {edge for edge in stored.table_edges() if not own.isdisjoint(edge)}
    return edges, {edge for edge in stored.other_edges() if edge[1] in own}


def _erasures(
    estate: Estate,
    reader: EstateReader,
    meant: Mapping[str, str],
    standing: Container[GraphEdge],
    notes: list[str],
) -> list[Erasure]:
    """Files hold each write. DataHub holds the last one, and is asked for the one before."""
    if reader.gms is None:
        return find_erasures(estate.proposals, meant, standing)
    in_estate = {write.entity for write in estate.proposals()}
    try:
        history = history_in_gms(
            reader.gms, (write for write in reader.stored() if write.entity in in_estate)
        )
    except TryAgainError as error:
        notes.append(f"Erased edges are left out: {error}")
        return []
    return find_erasures(lambda: history, meant, standing)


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
