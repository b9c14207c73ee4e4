"""Decides which dataset or column a reference means."""

from msgspec.structs import replace

from streamheal.catalog import Table
from streamheal.catalog.events import upstream_digest
from streamheal.names.urns import FIELD_PREFIX, field_urn, fold, parse_field
from streamheal.resolve.casing import Columns
from streamheal.resolve.column_rules import find_column
from streamheal.resolve.datasets import Datasets
from streamheal.resolve.memo import Memo
from streamheal.resolve.merges import Merges
from streamheal.resolve.overrides import Context, Overrides
from streamheal.resolve.renames import Renames
from streamheal.resolve.results import Reason, Resolution, Verdict
from streamheal.settings import HealSettings

_NORMALIZED = Verdict.NORMALIZED


class Resolver:
    """Resolves references against a table. For one thread. It sees a change at the next `refresh`."""

    def __init__(
        self, table: Table, settings: HealSettings, merges: Merges, *, in_flight: bool = True
    ) -> None:
        self._table = table
        self.settings = settings
        self._rules = frozenset(settings.rules)
        self._by_case = "case" in self._rules
        self.overrides = Overrides(settings)
        self._memo = Memo(table, merges, in_flight=in_flight)
        self._merges = merges
        self._old_names = settings.renames
        parts = table, settings, self.overrides, self._memo
        self._renames = Renames(*parts) if settings.renames else None
        self._resolve_dataset = (self._renames or Datasets(*parts)).resolve
        self.refresh = self._memo.refresh
        self.digest = self._memo.digest
        self.lineage_known: dict[str, bool] | None = None
        """Given a dict, `knows_lineage` adds its answers. No key of a resolution stands for those."""

    @property
    def generation(self) -> int:
        """For as long as it stays the same, so do all resolutions."""
        return self._memo.generation

    def knows_lineage(self, stub: str) -> bool:
        """Whether the stub's upstreams are known, so that they can be carried over."""
        if self.lineage_known is None:
            return self._merges.knows_lineage(stub)
        if stub not in self.lineage_known:
            self.lineage_known[stub] = self._merges.knows_lineage(stub)
        return self.lineage_known[stub]

    def resolve(self, reference: str, context: Context | None) -> Resolution:
        """Resolves a dataset URN or a schemaField URN."""
        return (self.column if reference.startswith(FIELD_PREFIX) else self.dataset)(reference, context)

    def dataset(self, reference: str, context: Context | None) -> Resolution:
        known = self._memo.tables[context]
        found = known.get(reference)
        if found is None:
            found = known[reference] = self._resolve_dataset(reference, context)
            self._memo.depends(known, reference, found.keys)
        return found

    def column(self, reference: str, context: Context | None) -> Resolution:
        """Resolves a schemaField URN: first its table, then its path in that table's schema."""
        known = self._memo.columns[context]
        found = known.get(reference)
        if found is None:
            found = self._resolve_column(reference, context)
            if self.overrides.has_pins and found.table:
                found = self._pinned_column(found, context)
            if self._table.behind and found.dataset and found.verdict is not Verdict.EXACT:
                found = found.withheld(Reason.INCOMPLETE_TABLE)
            found = known[reference] = self.overrides.unless_forbidden(found)
            self._memo.depends(known, reference, found.keys)
        return found

    def unless_waiting(self, found: Resolution) -> Resolution:
        """Keeps a reference on its stub while the stub has upstreams that nothing can carry over yet."""
        unknown = tuple(urn for urn in found.left if self._has_unknown_upstreams(urn, found.dataset or ""))
        if not unknown:
            return found
        waiting = replace(found.withheld(Reason.STUB_HAS_UPSTREAMS), left=unknown)
        is_on_stub = self._memo.dataset(found.table or "") is not None
        return replace(waiting, verdict=Verdict.EXACT, dataset=found.table) if is_on_stub else waiting

    def is_stub(self, urn: str) -> bool:
        """Whether exactly this dataset, live or deleted, has too little to count as a table of its own."""
        dataset = self._memo.dataset(urn)
        return not dataset.is_detailed if dataset else self.is_deleted_stub(urn)

    def is_deleted_stub(self, urn: str) -> bool:
        return any(each.urn == urn for each in self._memo.find(fold(urn) or "").deleted_stubs)

    def described(self, urn: str) -> bool:
        """Whether exactly this dataset is live, and no stub."""
        dataset = self._memo.dataset(urn)
        return dataset is not None and dataset.described

    def new_name(self, urn: str) -> str | None:
        """The dataset that exactly this URN is renamed to, if that exists."""
        return self._renames.new_name(urn).dataset if self._renames and urn in self._old_names else None

    def path_dataset(self, url: str) -> str | None:
        """The dataset that `heal.paths` gives a storage URL, whether or not it exists. None for a tie too."""
        found = self.overrides.at_url(url)
        return str(found[0]) if len(found) == 1 else None

    def _has_unknown_upstreams(self, urn: str, target: str) -> bool:
        left = self._memo.dataset(urn)
        if left is None or not left.upstreams or self.knows_lineage(urn):
            return False
        real = self._memo.dataset(target)
        return not set(left.upstreams) <= {*(real.upstreams if real else ()), upstream_digest(target)}

    def _resolve_column(self, reference: str, context: Context | None) -> Resolution:
        field = parse_field(reference)
        if field is None:
            return Resolution(reference, reference, reason=Reason.MALFORMED, column=True)
        parent, path = field
        table = self.dataset(parent, context)
        schema = table.dataset and (self._memo.schemas.get(table.dataset) or self._schema(table.dataset))
        if schema and self._by_case and (name := schema.plain.get(path.lower())):  # as most references are
            verdict, rules = (
                (table.verdict, table.rules) if name == path else (_NORMALIZED, (*table.rules, "case"))
            )
            urn = field_urn(table.urn, name) if rules else reference
            return replace(table, reference=reference, urn=urn, verdict=verdict, rules=rules, column=True)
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
        urn = field_urn(table.dataset, column.path)
        return replace(found, urn=urn, verdict=Verdict.NORMALIZED, rules=table.rules + column.rules)

    def _pinned_column(self, found: Resolution, context: Context | None) -> Resolution:
        """A pin also takes a reference that healing would turn into its key, or healing again would."""
        pinned = self.overrides.pin
        pin = pinned(found.reference, context) or (pinned(found.urn, context) if found.reason else None)
        if pin is None or found.reason is Reason.OUT_OF_SCOPE:
            return found
        is_exact = found.verdict is Verdict.EXACT
        if is_exact and not pin[1].always:
            return found
        target = self._resolve_column(pin[0], None)
        keys = tuple(dict.fromkeys(found.keys + target.keys))
        if reason := next((each.reason for each in (found, target) if each.is_unsettled), None):
            return replace(found.withheld(reason), keys=keys, unanswered=found.unanswered + target.unanswered)
        if target.reason or target.urn == found.reference:
            missing = replace(found.withheld(Reason.NO_COLUMN), verdict=Verdict.UNRESOLVED)
            return replace(found if is_exact else missing, keys=keys)
        return replace(
            found,
            urn=target.urn,
            verdict=Verdict.NORMALIZED,
            reason=None,
            rules=("pin", *target.rules),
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
