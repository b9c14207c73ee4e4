"""One import, from the sheet to the proposals that are ready to write."""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from streamheal.catalog import Table
from streamheal.csv_import.connections import Connections
from streamheal.csv_import.ends import EndFinder, import_rules
from streamheal.csv_import.linker import Linker
from streamheal.csv_import.options import Options
from streamheal.csv_import.references import References
from streamheal.csv_import.report import Reporter
from streamheal.csv_import.sheet import Sheet
from streamheal.csv_import.spool import open_spool
from streamheal.csv_import.survey import CatalogSurvey
from streamheal.csv_import.writer import Proposals
from streamheal.errors import StreamhealError
from streamheal.gms.client import Gms
from streamheal.heal import Healer
from streamheal.names.display import counted
from streamheal.settings import HealSettings, Settings


@contextmanager
def prepare(
    sheet: Sheet,
    table: Table,
    make_healer: Callable[[HealSettings], Healer],
    gms: Gms | None,
    settings: Settings,
    options: Options,
    report: Reporter,
) -> Iterator[Proposals]:
    """Checks every row, and raises StreamhealError if nothing may be written. `table` lists every dataset."""
    survey = CatalogSurvey(table)
    references = References(Connections(settings.csv, survey, case_sensitive=options.case_sensitive))
    healer = make_healer(import_rules(settings.heal, case_sensitive=options.case_sensitive))
    ends = EndFinder(references, table, healer, survey, options, is_encoding_assumed=bool(sheet.not_unicode))
    with ExitStack() as stack, open_spool() as spool:
        # An import makes no cycles, and the collector's passes over its caches took a tenth of the time.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(1_000_000)
        if not Linker(references, ends, spool, report).read(sheet):
            raise StreamhealError(f"{sheet.name} cannot be read past that row, so nothing was written")
        if report.errors and options.fail_on_errors:
            raise StreamhealError(
                f"{sheet.name} has {counted(report.errors, 'error')}, so nothing was written. "
                f"With --no-fail-on-errors: {report.counts}"
            )
        prune = gms is not None and options.prune is not False
        if prune and report.counts.failed:  # there may be no telling which job a failed row is of
            prune = False
            report.say("warning: rows failed, so no edge of an earlier import is removed")
        yield Proposals(spool, report, gms, sheet.name, options, prune=prune)
