"""Adds up the rows of one transformation."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from streamheal.csv_import.header import DESCRIPTION, SQL
from streamheal.csv_import.spool import LinkRow
from streamheal.heal import Rewrite
from streamheal.heal.links import (
    INPUT_FIELDS,
    INPUTS,
    OUTPUT_FIELDS,
    OUTPUTS,
    DraftEdge,
    JobLinks,
    Ruled,
    column_edge,
)
from streamheal.heal.rewriter import HeldPairs
from streamheal.lineage.edges import Edge

TRANSFORM = "CSV_IMPORT"
"""Part of a column edge's key in DataHub, so it keeps imported edges apart from all others."""


class Transformation(Struct):
    """One dataJob, with the edges, SQL and properties of all its rows."""

    urn: str
    name: str = ""
    flow_name: str = ""
    description: str | None = None
    properties: dict[str, str] = {}
    statements: dict[str, None] = {}
    edges: dict[Edge, None] = {}
    rewrites: list[Rewrite] = []
    looping: Collection[Ruled] = ()
    """The ends that stay as the file spells them, since a rule would make the job or a column feed itself."""
    whole: bool = True
    """Whether none of its rows was skipped."""

    @property
    def flow(self) -> str:
        return self.urn[self.urn.index("(") + 1 : self.urn.rindex(",")]


def add_up(
    urn: str, links: Iterable[LinkRow | None], undone: HeldPairs = (), *, audited: bool = False
) -> Transformation:
    """Edges and SQL statements gather, each once. Of any other value, the last that is not blank stands."""
    job, drafts = Transformation(urn), dict[DraftEdge, None]()
    for link in links:
        if link is None:
            job.whole = False
            continue
        job.name, job.flow_name = link.name, link.flow_name
        drafts[INPUTS, link.source] = drafts[OUTPUTS, link.target] = None
        if link.source_column and link.target_column:
            drafts[column_edge(TRANSFORM, link.target_column, link.source_column)] = None
        elif link.source_column:
            drafts[INPUT_FIELDS, link.source_column] = None
        elif link.target_column:
            drafts[OUTPUT_FIELDS, link.target_column] = None
        job.properties.update(link.extras)
        if SQL in link.extras:
            job.statements[job.properties.pop(SQL)] = None
    job.description = job.properties.pop(DESCRIPTION, None)
    decided = JobLinks(drafts, undone)
    job.edges, job.looping = dict.fromkeys(map(decided.edge, drafts)), decided.looping
    job.rewrites = decided.rewrites(drafts) if audited else []
    return job
