"""The first half of an import: checks and resolves every row, and writes nothing but the spool."""

from streamheal.csv_import.cells import CellError, CellFault, shown
from streamheal.csv_import.ends import EndFinder, Found, Missing, New
from streamheal.csv_import.header import SQL
from streamheal.csv_import.references import Job, References
from streamheal.csv_import.report import Reporter
from streamheal.csv_import.sheet import Sheet, SheetRow
from streamheal.csv_import.spool import MAX_SQL_BYTES, LinkRow, NewDataset, Spool

_SIDES = {"Source": slice(0, 5), "Target": slice(5, 10)}
_TRANSFORMATION = slice(10, 14)


class Linker:
    """Checks each row, resolves its source and target, and keeps the result in the spool."""

    def __init__(self, references: References, ends: EndFinder, spool: Spool, report: Reporter) -> None:
        self._references = references
        self._ends = ends
        self._spool = spool
        self._report = report
        self._counts = report.counts

    def read(self, sheet: Sheet) -> bool:
        """False if the file could not be read to its end."""
        for done, row in enumerate(sheet, 1):
            self._take(row)
            if not done % 1000:
                self._report.progress(f"checked {done:,} rows ({sheet.share_read:.0%})")
        if sheet.lost_place:
            return False
        if sheet.not_unicode:
            self._report.say(
                f"warning: line {sheet.not_unicode} is not UTF-8, so the file is read as Windows-1252; "
                "if it is in another encoding, give --encoding"
            )
        for column in sorted(sheet.ignored):
            self._report.say(f"warning: column {column} has no header, so its values are not imported")
        for overflow in self._spool.limit_sql():
            fault = f"its job's SQL adds up to more than {MAX_SQL_BYTES >> 20} MiB from this row on"
            self._report.error(overflow, (SQL, fault))
        return True

    def _take(self, row: SheetRow) -> None:
        self._report.error(row, *row.faults)
        if not row.cells:
            self._counts.failed += 1
            return
        faults: list[CellFault] = []
        try:
            job, job_faults = self._references.job(*row.cells[_TRANSFORMATION]), []
        except CellError as error:
            job, job_faults = Job("", "", ""), _under("Transformation", error)
        ends = {}
        for side, cells in _SIDES.items():
            try:
                ends[side] = self._ends.find(row.cells[cells], job.urn)
            except CellError as error:
                faults += _under(side, error)
        faults += job_faults
        if faults:
            self._report.error(row, *faults)
            self._counts.failed += 1
            return
        source, target = ends.values()
        if isinstance(source, Missing) or isinstance(target, Missing):
            self._skip(row, job, ends)
            return
        # Only a row that links creates anything, so no dataset is left without its edge.
        if isinstance(source, New):
            source = self._create(row, "Source", source)
            if isinstance(target, New):  # it may be the dataset that was just created
                again = self._ends.find(row.cells[_SIDES["Target"]], job.urn)
                target = again if isinstance(again, Found) else target
        if isinstance(target, New):
            target = self._create(row, "Target", target)
        self._link(row, job, source, target)

    def _create(self, row: SheetRow, side: str, new: New) -> Found:
        if twins := self._ends.create(new.urn):
            text = (
                f"{shown(new.urn)} is created, and differs only by case from {', '.join(map(shown, twins))}"
            )
            self._report.note("warning", row, (f"{side} Identity", text))
        _, connector, _, identity, _ = row.cells[_SIDES[side]]
        if odd := self._references.odd_shape(connector, identity):
            text = f"{shown(new.urn)} is created, but an ingestion may never complete it: {odd}"
            self._report.note("warning", row, (f"{side} Identity", text))
        self._spool.add_dataset(NewDataset(new.urn, new.asset.kind, new.asset.name, new.asset.instance))
        self._counts.created += 1
        return Found(new.urn, "")

    def _link(self, row: SheetRow, job: Job, source: Found, target: Found) -> None:
        ends = source.dataset, source.column, target.dataset, target.column
        link = LinkRow(row.number, row.line, job.name, job.flow_name, *ends, row.extras)
        self._spool.add_link(job.urn, link)
        self._counts.linked += 1
        self._counts.healed += source.healed + target.healed

    def _skip(self, row: SheetRow, job: Job, ends: dict[str, Found | Missing | New]) -> None:
        for side, end in ends.items():
            if isinstance(end, Missing):
                self._report.note("skipped", row, (f"{side} Identity", end.why))
        self._spool.add_link(job.urn, None)
        self._counts.skipped += 1


def _under(side: str, error: CellError) -> list[CellFault]:
    return [(f"{side} {column}", text) for column, text in error.faults]
