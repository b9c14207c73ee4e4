"""Narrows a report to some writers or entities."""

from collections.abc import Callable

from streamheal.analysis.estate import Estate
from streamheal.lineage.proposal import Proposal
from streamheal.names.display import decoded, writer_name
from streamheal.names.globs import any_glob
from streamheal.reports.model import ReportFilter


def selects(selection: ReportFilter, estate: Estate) -> Callable[[Proposal], bool]:
    """A pipeline goes by either name that a report shows for it. A write must meet both lists."""
    in_pipeline, on_entity = any_glob(selection.pipelines or ["*"]), any_glob(selection.entities or ["*"])

    def is_selected(write: Proposal) -> bool:
        names = writer_name(write.pipeline, write.run), estate.writer_of(write).name
        return bool(on_entity(write.entity)) and any(map(in_pipeline, (*names, *map(decoded, names))))

    return is_selected
