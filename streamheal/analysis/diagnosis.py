"""Says what state a reference is in, and why one that does not resolve is broken."""

from functools import lru_cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from streamheal.analysis.model import NearMiss, Status
from streamheal.analysis.name_index import MAX_OF_A_KIND, NameIndex
from streamheal.catalog import Table
from streamheal.heal import Reason, Resolution, Verdict
from streamheal.names.fields import plain_path
from streamheal.names.urns import escape, field_urn, fold, parse_dataset, parse_field
from streamheal.resolve.casing import Columns

SIMILARITY = 0.75
MAX_COMPARED_COLUMNS = 10_000
MAX_TIED = 10

_BROKEN = {Reason.NO_COLUMN, Reason.AMBIGUOUS_COLUMN, Reason.SELF_LOOP, Reason.MALFORMED}
_STATUS = {Verdict.EXACT: Status.EXACT, Verdict.NORMALIZED: Status.HEALABLE, None: Status.UNCHECKED}


def status_of(found: Resolution) -> Status:
    """Stricter than the verdict: a column that its healed table lacks is still broken."""
    if found.verdict is Verdict.UNRESOLVED or found.reason in _BROKEN:
        return Status.UNRESOLVED
    return _STATUS[found.verdict]


class Diagnosis(NamedTuple):
    """Why a reference is broken, as a key of CAUSES, and what it may have meant."""

    cause: str
    near_misses: tuple[NearMiss, ...] = ()


class _Schema(NamedTuple):
    """A table's columns, prepared for a search for similar names."""

    columns: Columns
    names: list[str]
    squeezed: list[str]


class Diagnoser:
    """Finds the cause of a broken reference. It needs an index to find datasets near a missing one."""

    def __init__(self, table: Table, index: NameIndex | None) -> None:
        self._table = table
        self._index = index
        self._missing = lru_cache(10_000)(self._diagnose_missing)
        self._schema = lru_cache(100)(self._read_schema)

    def diagnose(self, found: Resolution) -> Diagnosis:
        """For a reference whose status is unresolved."""
        if found.reason is Reason.AMBIGUOUS_DATASET:
            return Diagnosis("tie", tuple(NearMiss("tie", urn) for urn in self.datasets(found)[:MAX_TIED]))
        if found.reason is Reason.NO_DATASET:
            return self._missing(found.table or "")
        if found.reason is Reason.AMBIGUOUS_COLUMN:
            tied = self.columns(found)[:MAX_TIED]
            return Diagnosis("ambiguous_column", tuple(NearMiss("ambiguous_column", urn) for urn in tied))
        if found.reason is Reason.NO_COLUMN and (similar := self._similar_columns(found)):
            return Diagnosis("similar_column", similar)
        return Diagnosis(str(found.reason))

    def datasets(self, found: Resolution) -> list[str]:
        """The live datasets under every key that the resolver looked at."""
        return sorted({dataset.urn for key in found.keys for dataset in self._table.find(key).datasets})

    def columns(self, found: Resolution) -> list[str]:
        """The columns of the resolved table that differ from the reference by case at most, or that tie."""
        if not (found.dataset and (field := parse_field(found.reference))):
            return []
        columns = self._schema(found.dataset).columns
        names = columns.casings(field[1])
        if not names and found.reason is Reason.AMBIGUOUS_COLUMN:
            names = columns.spellings(field[1])
        return [field_urn(found.dataset, name) for name in names]

    def _diagnose_missing(self, table: str) -> Diagnosis:
        urn = parse_dataset(table)
        if urn is None or self._index is None:
            return Diagnosis("no_dataset")
        if near := self._index.near(urn):
            return Diagnosis(near[0].kind, near)
        return Diagnosis("no_dataset" if urn.platform in self._index.platforms() else "empty_platform")

    def _similar_columns(self, found: Resolution) -> tuple[NearMiss, ...]:
        if not (found.dataset and (field := parse_field(found.reference))):
            return ()
        schema = self._schema(found.dataset)
        matches = process.extract(
            _squeeze(plain_path(escape(field[1]))),
            schema.squeezed,
            scorer=OSA.normalized_similarity,
            score_cutoff=SIMILARITY,
            limit=MAX_OF_A_KIND,
        )
        return tuple(
            NearMiss("similar_column", field_urn(found.dataset, schema.names[at])) for _, _, at in matches
        )

    def _read_schema(self, urn: str) -> _Schema:
        datasets = self._table.find(fold(urn) or "").datasets
        paths = next((dataset.columns for dataset in datasets if dataset.urn == urn), ())
        names = list(dict.fromkeys(plain_path(escape(path)) for path in paths[:MAX_COMPARED_COLUMNS]))
        return _Schema(Columns(paths), names, [_squeeze(name) for name in names])


def _squeeze(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower())) or name
