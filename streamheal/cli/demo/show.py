"""Shows single references getting their verdicts, and then a whole estate: broken, planned, whole."""

import json
from typing import Any

import click
from msgspec.structs import replace

from streamheal.analysis.estate import Estate
from streamheal.analysis.reading import EstateReader
from streamheal.catalog import Table
from streamheal.catalog.events import event_facets, facts
from streamheal.cli.catalogs import Catalog
from streamheal.cli.demo import estate, story
from streamheal.cli.demo.embedded import emit, read, running
from streamheal.heal.offline import OfflineHealer, StoredMetadata
from streamheal.lineage.locations import LOCATIONS
from streamheal.lineage.proposal import Proposal
from streamheal.names.display import short
from streamheal.plan.plan import make_plan
from streamheal.plan.wording import evidence_lines, summary
from streamheal.reports.model import LineageReport
from streamheal.reports.report import build_report
from streamheal.reports.summary import headline, lead
from streamheal.runtime.runtime import Runtime
from streamheal.settings import HealSettings, Settings
from streamheal.wire.aspects import parse_aspect
from streamheal.wire.envelope import Head

_COLOURS = {"EXACT": "green", "NORMALIZED": "cyan", "UNRESOLVED": "yellow"}


def show() -> None:
    click.echo(f"DataHub holds these Snowflake tables: {', '.join(story.WAREHOUSE)}")
    click.echo("Starting streamheal on an embedded Kafka broker...", err=True)
    _show_verdicts()
    _show_estate()


def _show_verdicts() -> None:
    proposals = story.proposals()
    heal = {"upstream_platforms": [{"platform": "snowflake"}], "stamp_match_type": True}
    with running(HealSettings.model_validate(heal), story.schemas()) as runtime:
        emit(runtime.settings, proposals.values())
        before, after = (
            _heads(runtime, topic, len(proposals))
            for topic in (runtime.settings.topics.input, runtime.settings.topics.output)
        )
    for title, proposal in proposals.items():
        _print(title, before[str(proposal.entityUrn)], after[str(proposal.entityUrn)])


def _heads(runtime: Runtime, topic: str, count: int) -> dict[str, Head]:
    """The topic's records by entity, once it has `count` of them."""
    records = read(runtime, topic, lambda all_: len(all_) >= count)
    return {head.entity: head for head in map(runtime.codec.decode, records)}


def _show_estate() -> None:
    writes = list(estate.writes())
    items = json.loads(json.dumps([write.to_obj(simplified_structure=True) for write in writes]))
    proposals = [
        Proposal(
            item["entityUrn"], item["aspectName"], item["aspect"]["json"], "UPSERT", item["systemMetadata"]
        )
        for item in items
    ]
    lineage = [each for each in proposals if each.aspect_name in LOCATIONS]
    catalog = Catalog(Table(assume_complete=True), HealSettings(), stored=StoredMetadata())
    for time, each in enumerate(proposals):
        catalog.table.apply(
            facts(each.entity, event_facets("UPSERT", each.aspect_name, each.aspect), "changelog", time)
        )

    def report(stored: list[Proposal]) -> LineageReport:
        reader = EstateReader(stored, catalog.healer())
        return build_report(reader.read(), reader, catalog.healer, sources=[], notes=[], top=None)

    _print_step("A whole company, broken", "streamheal report", report(lineage))
    plan = make_plan(Estate(lineage, catalog.table), catalog.healer, Settings(), sources=[], notes=[])
    click.echo(f"\n{click.style('Planned', bold=True)}: streamheal plan")
    for line in [
        *(line for each in plan.rewrites for line in (*evidence_lines(each), "")),
        *summary(plan.dry_run),
    ]:
        click.echo(f"  {line}".rstrip())
    healer = OfflineHealer(catalog.healer(Settings.model_validate(plan.settings).heal), catalog.stored)
    _print_step("Whole", "streamheal heal, with that plan", report(_healed(lineage, healer)))


def _healed(lineage: list[Proposal], healer: OfflineHealer) -> list[Proposal]:
    """The service would need a DataHub to carry the edges of stubs to, so these are healed as a file is."""
    for proposal in lineage:
        healer.foresee(proposal)
    results = [(proposal, healer.heal(proposal).healed) for proposal in lineage]
    healed = [replace(each, aspect=result.aspect) if result else each for each, result in results]
    return [*healed, *healer.additions()]


def _print_step(title: str, how: str, report: LineageReport) -> None:
    edges = report.table_edges.before
    click.echo(f"\n{click.style(title, bold=True)}: {how}")
    click.secho(f"  {headline(report)}", fg="red" if edges.broken else "green")
    for line in lead(report):
        click.echo(f"  {line}")
    for each in report.dashboards.rows:
        click.echo(f"  {short(each.urn)} has lost {each.lost} of its {each.tables} tables")


def _print(title: str, before: Head, after: Head) -> None:
    (old, _), (new, verdict) = _reference(before), _reference(after)
    outcome = verdict or "no verdict"
    click.echo(
        f"\n{click.style(title, bold=True)}: {click.style(outcome, fg=_COLOURS.get(outcome))}", nl=False
    )
    click.echo(", passed on byte for byte" if before.record == after.record else "")
    click.echo(f"  before  {old}\n  after   {new}")


def _reference(head: Head) -> tuple[str, str | None]:
    """The one reference that each proposal of the story has, and its stamp."""
    aspect: Any = parse_aspect(head.aspect or b"")
    if isinstance(aspect, list):
        return aspect[0]["value"]["dataset"], None
    entry = (aspect["upstreams"] or aspect["fineGrainedLineages"])[0]
    return entry.get("dataset") or entry["upstreams"][0], entry.get("matchType")
