"""Decides which dataset or column a reference means."""

from msgspec.structs import replace

from streamheal.catalog import Table
from streamheal.heal.casing import Columns, choose
from streamheal.heal.memo import Memo
from streamheal.heal.results import Reason, Resolution, Verdict
from streamheal.names.urns import entity_type, field_urn, fold, parse_dataset, parse_field
from streamheal.settings import HealSettings


class Resolver:
    """For one thread. It sees a change to the table at the next `refresh`."""

    def __init__(self, table: Table, settings: HealSettings, *, in_flight: bool = True) -> None:
        self._platforms = settings.platforms
        self._by_case = "case" in settings.rules
        self._has_gms = table.has_gms
        self._memo = Memo(table, in_flight=in_flight)
        self.refresh = self._memo.refresh

    def dataset(self, reference: str) -> Resolution:
        """Resolves a dataset URN."""
        resolution = self._memo.tables.get(reference)
        if resolution is None:
            resolution = self._memo.tables[reference] = self._resolve_dataset(reference)
            self._memo.depends(reference, resolution.keys)
        return resolution

    def column(self, reference: str) -> Resolution:
        """Resolves a schemaField URN: first its table, then its path in that table's schema."""
        resolution = self._memo.columns.get(reference)
        if resolution is None:
            resolution = self._memo.columns[reference] = self._resolve_column(reference)
            self._memo.depends(reference, resolution.keys)
        return resolution

    def _resolve_dataset(self, reference: str) -> Resolution:
        urn = parse_dataset(reference)
        if urn is None:
            is_other = entity_type(reference) not in (None, "dataset")
            return Resolution(
                reference, reference, reason=Reason.NOT_A_DATASET if is_other else Reason.MALFORMED
            )
        unchanged = Resolution(reference, reference, platform=urn.platform, table=reference)
        if self._platforms is not None and urn.platform not in self._platforms:
            return replace(unchanged, reason=Reason.OUT_OF_SCOPE)
        keys = (urn.key,)
        entry = self._memo.find(urn.key)
        stored = [dataset.urn for dataset in entry.datasets]
        if reference in stored:
            return replace(unchanged, verdict=Verdict.EXACT, dataset=reference, keys=keys)
        if not entry.complete:
            reason = Reason.LOOKUP_FAILED if self._has_gms else Reason.INCOMPLETE_TABLE
            return replace(unchanged, reason=reason, keys=keys, unanswered=keys)
        chosen = choose(reference, urn.key, stored) if self._by_case else None
        if chosen is None:
            reason = Reason.AMBIGUOUS_DATASET if len(stored) > 1 else Reason.NO_DATASET
            return replace(unchanged, verdict=Verdict.UNRESOLVED, reason=reason, keys=keys)
        return replace(
            unchanged, urn=chosen, verdict=Verdict.NORMALIZED, rule="case", dataset=chosen, keys=keys
        )

    def _resolve_column(self, reference: str) -> Resolution:
        field = parse_field(reference)
        if field is None:
            return Resolution(reference, reference, reason=Reason.MALFORMED, column=True)
        parent, path = field
        table = self.dataset(parent)
        found = replace(table, reference=reference, urn=field_urn(table.urn, path), column=True)
        if table.dataset is None:
            return found
        schema = self._schema(table.dataset)
        if schema is None:
            return self._without_schema(found, table.dataset)
        column = schema.match(path)
        if column is None or (column != path and not self._by_case):
            reason = Reason.AMBIGUOUS_COLUMN if len(schema.casings(path)) > 1 else Reason.NO_COLUMN
            verdict = Verdict.UNRESOLVED if table.verdict is Verdict.EXACT else table.verdict
            return replace(found, verdict=verdict, reason=reason)
        if column == path:
            return found
        healed = field_urn(table.dataset, column)
        return replace(found, urn=healed, verdict=Verdict.NORMALIZED, rule=table.rule or "case")

    def _without_schema(self, found: Resolution, dataset: str) -> Resolution:
        """The table is still healed, but nothing has checked the column, so it is not EXACT."""
        verdict = None if found.verdict is Verdict.EXACT else found.verdict
        key = fold(dataset) or ""
        if self._has_gms and not self._memo.find(key).complete:
            return replace(found, verdict=verdict, reason=Reason.SCHEMA_LOOKUP_FAILED, unanswered=(key,))
        return replace(found, verdict=verdict, reason=Reason.COLUMN_UNCHECKED)

    def _schema(self, urn: str) -> Columns | None:
        schema = self._memo.schemas.get(urn)
        if schema is None:
            key = fold(urn) or ""
            paths = next(
                (dataset.columns for dataset in self._memo.find(key).datasets if dataset.urn == urn), ()
            )
            if not paths:
                return None
            schema = self._memo.schemas[urn] = Columns(paths)
            self._memo.depends(urn, (key,))
        return schema
