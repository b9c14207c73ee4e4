"""Whom to ask about an entity or a writer, and where DataHub's UI shows it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from urllib.parse import urlsplit

from streamheal.analysis.ownership import ReadOwners
from streamheal.names.urns import entity_type, is_text
from streamheal.reports.model import LineageReport, Owners

MAX_OWNERS = 3
MAX_ASKED = 50
"""A writer's owners are those of its first so many entities."""


_FLOW = re.compile(r"urn:li:dataJob:\((urn:li:dataFlow:\(.+?\)),", re.DOTALL)
_HAVE_PAGES = ("dataset", "chart", "dashboard", "dataJob")


class WriterEntities:
    """For each writer, some of the entities in which it wrote a wrong name."""

    def __init__(self) -> None:
        self.by_writer: dict[str, set[str]] = defaultdict(set)

    def add(self, writer: str, entity: str) -> None:
        if len(entities := self.by_writer[writer]) < MAX_ASKED:
            entities.add(entity)


def owners_of(report: LineageReport, holders: WriterEntities, read: ReadOwners) -> Owners:
    """Of the entities and the writers that the report lists. A task without owners has those of its flow."""
    writers = {name for row in report.writers.rows for name in row.writers}
    writers.update(row.writer for row in (report.work.rows if report.work else ()))
    entities = _entities(report)
    asked = entities.union(*(holders.by_writer[name] for name in writers))
    flows = {urn: match[1] for urn in asked if (match := _FLOW.match(urn))}
    stored = read(asked.union(flows.values()))

    def commonest(urns: Iterable[str]) -> list[str]:
        uses = Counter(
            owner for urn in sorted(urns) for owner in stored.get(urn) or stored.get(flows.get(urn, "")) or []
        )
        return [owner for owner, _ in uses.most_common(MAX_OWNERS)]

    return Owners(
        {urn: found for urn in sorted(entities) if (found := commonest([urn]))},
        {name: found for name in sorted(writers) if (found := commonest(holders.by_writer[name]))},
    )


def links_of(report: LineageReport, frontend_url: str) -> dict[str, str]:
    """The page of each entity that the report lists."""
    from datahub.ingestion.graph.links import make_url_for_urn  # slow to import

    urns = _entities(report) | {each.real.urn for each in report.breaks}
    url = urlsplit(frontend_url)
    base = (
        url._replace(netloc=url.netloc.rpartition("@")[2]).geturl().rstrip("/")
    )  # a report is passed around
    # The UI's router decodes twice, so the UI writes a `%` of the URN itself this way.
    return {
        urn: make_url_for_urn(base, urn.replace("%", "{{encoded_percent}}"))
        for urn in sorted(urns)
        if entity_type(urn) in _HAVE_PAGES and is_text(urn)
    }


def _entities(report: LineageReport) -> set[str]:
    return {
        *(row.name for row in report.entities.rows),
        *(row.urn for row in report.dashboards.rows),
        *(row.example_entity for row in (*report.unresolved.rows, *report.healable.rows)),
        *(row.example_entity for row in (report.work.rows if report.work else ())),
    }
