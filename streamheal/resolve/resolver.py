"""Decides which dataset or column a reference means."""

from msgspec.structs import replace

from streamheal.catalog import Table
from streamheal.catalog.events import upstream_digest
from streamheal.names.rules import label
from streamheal.names.urns import field_urn, fold, parse_field
from streamheal.resolve.casing import Columns
from streamheal.resolve.column_rules import find_column
from streamheal.resolve.datasets import Datasets
from streamheal.resolve.memo import Memo
from streamheal.resolve.overrides import Context, Overrides
from streamheal.resolve.renames import Renames
from streamheal.resolve.results import Reason, Resolution, Verdict
from streamheal.settings import HealSettings

_NORMALIZED = Verdict.NORMALIZED
_UNSETTLED = (Reason.INCOMPLETE_TABLE, Reason.LOOKUP_FAILED, Reason.SCHEMA_LOOKUP_FAILED)


class Resolver:
    """Resolves references against a table. For one thread. It sees a change at the next `refresh`."""

    def __init__(
        self,
        table: Table,
        settings: HealSettings,
        *,
        in_flight: bool = True,
        waits_for_carrying: bool = False,
    ) -> None:
        self._table = table
        self._rules = frozenset(settings.rules)
        self._by_case = "case" in self._rules
        self.overrides = Overrides(settings)
        self._memo = Memo(table, in_flight=in_flight)
        self._waits = waits_for_carrying
        self._old_names = settings.renames
        parts = table, settings, self.overrides, self._memo
        self._renames = Renames(*parts) if settings.renames else None
        self._resolve_dataset = (self._renames or Datasets(*parts)).resolve
        self.refresh = self._memo.refresh
        self.known_datasets = self._memo.tables
        self.known_columns = self._memo.columns
        """By context, what `dataset` and `column` would give, for a caller that cannot afford the call."""

    def dataset(self, reference: str, context: Context | None) -> Resolution:
        known = self.known_datasets[context]
        found = known.get(reference)
        if found is None:
            found = known[reference] = self._resolve_dataset(reference, context, self._waits)
            self._memo.depends(known, reference, found.keys)
        return found

    def without_waiting(self, reference: str, context: Context | None) -> Resolution:
        """As `dataset`, for a stub's own lineage, which cannot wait for itself to be carried."""
        found = self.dataset(reference, context)
        is_waiting = self._waits and found.reason is Reason.STUB_HAS_UPSTREAMS
        return self._resolve_dataset(reference, context, False) if is_waiting else found

    def column(self, reference: str, context: Context | None) -> Resolution:
        """Resolves a schemaField URN: first its table, then its path in that table's schema."""
        known = self._memo.columns[context]
        found = known.get(reference)
        if found is None:
            found = self._resolve_column(reference, context)
            if self.overrides.has_pins and found.table and found.verdict is not Verdict.EXACT:
                found = self._pinned_column(found, context)
            if self._table.behind and found.dataset and found.verdict is not Verdict.EXACT:
                found = found.withheld(Reason.INCOMPLETE_TABLE)
            found = known[reference] = self.overrides.unless_forbidden(found)
            self._memo.depends(known, reference, found.keys)
        return found

    def column_of(self, table: Resolution, reference: str) -> Resolution:
        """Resolves a schemaField URN whose table is resolved already."""
        return self.overrides.unless_forbidden(self._resolve_column(reference, None, table))

    def described(self, urn: str) -> bool:
        """Whether exactly this dataset is live, and no stub."""
        dataset = self._memo.dataset(urn)
        return dataset is not None and dataset.described

    def new_name(self, urn: str) -> str | None:
        """The dataset that exactly this URN is renamed to, if that exists."""
        return self._renames.new_name(urn).dataset if self._renames and urn in self._old_names else None

    def has_upstream(self, urn: str, reference: str) -> bool:
        """Whether DataHub is known to store an edge to `urn` from this table, or this column's table."""
        dataset, field = self._memo.dataset(urn), parse_field(reference)
        return dataset is not None and upstream_digest(field[0] if field else reference) in dataset.upstreams

    def path_dataset(self, url: str) -> str | None:
        """The dataset that `heal.paths` gives a storage URL, whether or not it exists. None for a tie too."""
        found = self.overrides.at_url(url)
        return str(found[0]) if len(found) == 1 else None

    def _resolve_column(
        self, reference: str, context: Context | None, table: Resolution | None = None
    ) -> Resolution:
        field = parse_field(reference)
        if field is None:
            return Resolution(reference, reference, reason=Reason.MALFORMED, column=True)
        parent, path = field
        table = table or self.dataset(parent, context)
        schema = table.dataset and (self._memo.schemas.get(table.dataset) or self._schema(table.dataset))
        if schema and self._by_case and (name := schema.plain.get(path.lower())):  # as most references are
            verdict, rule = (table.verdict, table.rule) if name == path else (_NORMALIZED, "case")
            if table.rule in (None, rule):
                urn = field_urn(table.urn, name) if rule else reference
                return replace(table, reference=reference, urn=urn, verdict=verdict, rule=rule, column=True)
        found = replace(table, reference=reference, urn=field_urn(table.urn, path), column=True)
        if table.dataset is None:
            return found
        if not schema:
            return self._without_schema(found, table.dataset)
        column = find_column(schema, path, self._rules, table.dataset)
        if isinstance(column, Reason):
            verdict = Verdict.UNRESOLVED if table.verdict is Verdict.EXACT else table.verdict
            return replace(found, verdict=verdict, reason=column)
        if not column.rules:
            return found
        rule = label((*table.rule.split("+"), *column.rules) if table.rule else column.rules)
        return replace(
            found, urn=field_urn(table.dataset, column.path), verdict=Verdict.NORMALIZED, rule=rule
        )

    def _pinned_column(self, found: Resolution, context: Context | None) -> Resolution:
        """A pin also takes a reference that healing would turn into its key, or healing again would."""
        pinned = self.overrides.pin
        pin = pinned(found.reference, context) or (pinned(found.urn, context) if found.reason else None)
        if pin is None or found.reason is Reason.OUT_OF_SCOPE:
            return found
        target = self._resolve_column(pin[0], None)
        keys = tuple(dict.fromkeys(found.keys + target.keys))
        if reason := next((each.reason for each in (found, target) if each.reason in _UNSETTLED), None):
            return replace(found.withheld(reason), keys=keys, unanswered=found.unanswered + target.unanswered)
        if target.reason or target.urn == found.reference:
            return replace(found.withheld(Reason.NO_COLUMN), verdict=Verdict.UNRESOLVED, keys=keys)
        rule = label(("pin", *(target.rule or "").split("+")))
        return replace(
            found,
            urn=target.urn,
            verdict=Verdict.NORMALIZED,
            reason=None,
            rule=rule,
            dataset=target.dataset,
            source=pin[1].name,
            keys=keys,
        )

    def _without_schema(self, found: Resolution, dataset: str) -> Resolution:
        """The table is still healed, but nothing has checked the column, so it is not EXACT."""
        verdict = None if found.verdict is Verdict.EXACT else found.verdict
        key = fold(dataset) or ""
        if self._table.has_gms and not self._memo.find(key).complete:
            return replace(found, verdict=verdict, reason=Reason.SCHEMA_LOOKUP_FAILED, unanswered=(key,))
        return replace(found, verdict=verdict, reason=Reason.COLUMN_UNCHECKED)

    def _schema(self, urn: str) -> Columns | None:
        dataset = self._memo.dataset(urn)
        if dataset is None or not dataset.columns:
            return None
        self._memo.depends(self._memo.schemas, urn, [fold(urn) or ""])
        return self._memo.schemas.setdefault(urn, Columns(dataset.columns))
