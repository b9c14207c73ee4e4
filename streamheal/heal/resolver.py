"""Decides which dataset or column a reference means."""

from msgspec.structs import replace

from streamheal.catalog import Table
from streamheal.heal.candidates import Candidate, rounds
from streamheal.heal.casing import Columns
from streamheal.heal.column_rules import find_column
from streamheal.heal.memo import Memo
from streamheal.heal.overrides import Context, Overrides
from streamheal.heal.results import Reason, Resolution, Verdict
from streamheal.heal.search import Hit, Search, pick
from streamheal.names.rules import label
from streamheal.names.urns import DatasetUrn, entity_type, field_urn, fold, parse_dataset, parse_field
from streamheal.settings import HealSettings


class Resolver:
    """For one thread. It sees a change to the table at the next `refresh`.

    `pipeline` selects the rewrites that name one. `url` is the storage URL that a reference was made from.
    """

    def __init__(self, table: Table, settings: HealSettings, *, in_flight: bool = True) -> None:
        self._table = table
        self._platforms = settings.platforms
        self._rules = frozenset(settings.rules)
        self._overrides = Overrides(settings)
        self._memo = Memo(table, in_flight=in_flight)
        self.refresh = self._memo.refresh

    def dataset(self, reference: str, pipeline: str | None = None, url: str | None = None) -> Resolution:
        """Resolves a dataset URN."""
        context = self._overrides.context(pipeline, url) if self._overrides.has_context else None
        return self._dataset(reference, context)

    def column(self, reference: str, pipeline: str | None = None, url: str | None = None) -> Resolution:
        """Resolves a schemaField URN: first its table, then its path in that table's schema."""
        context = self._overrides.context(pipeline, url) if self._overrides.has_context else None
        name = (reference, context) if context else reference
        found = self._memo.columns.get(name)
        if found is None:
            found = self._resolve_column(reference, context)
            if self._overrides.pins and found.table and found.verdict is not Verdict.EXACT:
                found = self._pinned_column(found)
            found = self._memo.columns[name] = self._unless_forbidden(found)
            self._memo.depends(name, found.keys, len(reference))
        return found

    def path_dataset(self, url: str) -> str | None:
        """The dataset that `heal.paths` gives a storage URL, whether or not it exists. None for a tie too."""
        found = self._overrides.at_url(url)
        return str(found[0]) if len(found) == 1 else None

    def _dataset(self, reference: str, context: Context | None) -> Resolution:
        name = (reference, context) if context else reference
        found = self._memo.tables.get(name)
        if found is None:
            found = self._memo.tables[name] = self._resolve_dataset(reference, context)
            self._memo.depends(name, found.keys, len(reference))
        return found

    def _resolve_dataset(self, reference: str, context: Context | None) -> Resolution:
        urn = parse_dataset(reference)
        if urn is None:
            is_other = entity_type(reference) not in (None, "dataset")
            return Resolution(
                reference, reference, reason=Reason.NOT_A_DATASET if is_other else Reason.MALFORMED
            )
        unchanged = Resolution(reference, reference, platform=urn.platform, table=reference)
        if self._platforms is not None and urn.platform not in self._platforms:
            return replace(unchanged, reason=Reason.OUT_OF_SCOPE)
        key = urn.key
        entry = self._memo.find(key)
        exact = next((dataset for dataset in entry.datasets if dataset.urn == reference), None)
        if exact and (exact.described or "twins" not in self._rules):
            return replace(unchanged, verdict=Verdict.EXACT, dataset=reference, keys=(key,))
        pin = None if exact else self._overrides.pins.get(reference)
        # Most references end here, before any rule that proposes names has cost anything.
        if entry.complete and not pin and (hit := pick(reference, key, entry.datasets, self._rules)):
            return self._verdict(unchanged, hit, (key,))
        return self._search(unchanged, urn, pin, context)

    def _search(
        self, unchanged: Resolution, urn: DatasetUrn, pin: str | None, context: Context | None
    ) -> Resolution:
        search = Search(self._table, self._memo, self._rules, urn.key)
        if pin and (pinned := parse_dataset(pin)):
            hit = search.run([[[Candidate(pinned, ("pin",))]]])
        else:
            hit = search.run(rounds(urn, self._rules, self._overrides, context))
        keys = tuple(search.keys)
        if search.unanswered or search.partial:
            can_ask = search.unanswered and self._table.has_gms
            reason = Reason.LOOKUP_FAILED if can_ask else Reason.INCOMPLETE_TABLE
            return replace(unchanged, reason=reason, keys=keys, unanswered=tuple(search.unanswered))
        return self._verdict(unchanged, hit, keys)

    def _verdict(self, unchanged: Resolution, hit: Hit | None, keys: tuple[str, ...]) -> Resolution:
        if hit is None or hit.dataset is None:
            reason = Reason.AMBIGUOUS_DATASET if hit else Reason.NO_DATASET
            return replace(unchanged, verdict=Verdict.UNRESOLVED, reason=reason, keys=keys)
        urn = hit.dataset.urn
        if urn == unchanged.reference:
            return replace(unchanged, verdict=Verdict.EXACT, dataset=urn, keys=keys)
        rule = label(hit.rules)
        healed = replace(unchanged, urn=urn, verdict=Verdict.NORMALIZED, rule=rule, dataset=urn, keys=keys)
        return self._unless_forbidden(healed)

    def _unless_forbidden(self, found: Resolution) -> Resolution:
        if found.verdict is Verdict.NORMALIZED and self._overrides.forbids(found):
            return found.withheld(Reason.NEVER)
        return found

    def _resolve_column(self, reference: str, context: Context | None) -> Resolution:
        field = parse_field(reference)
        if field is None:
            return Resolution(reference, reference, reason=Reason.MALFORMED, column=True)
        parent, path = field
        table = self._dataset(parent, context)
        found = replace(table, reference=reference, urn=field_urn(table.urn, path), column=True)
        if table.dataset is None:
            return found
        schema = self._schema(table.dataset)
        if schema is None:
            return self._without_schema(found, table.dataset)
        column = find_column(schema, path, self._rules)
        if isinstance(column, Reason):
            verdict = Verdict.UNRESOLVED if table.verdict is Verdict.EXACT else table.verdict
            return replace(found, verdict=verdict, reason=column)
        if not column.rules:
            return found
        rule = label((*table.rule.split("+"), *column.rules) if table.rule else column.rules)
        return replace(
            found, urn=field_urn(table.dataset, column.path), verdict=Verdict.NORMALIZED, rule=rule
        )

    def _pinned_column(self, found: Resolution) -> Resolution:
        """A pin also takes a reference that healing would turn into its key, or healing again would."""
        pins = self._overrides.pins
        pin = pins.get(found.reference) or (pins.get(found.urn) if found.reason else None)
        if pin is None or found.reason is Reason.OUT_OF_SCOPE:
            return found
        target = self._resolve_column(pin, None)
        keys = tuple(dict.fromkeys(found.keys + target.keys))
        if found.unanswered or target.unanswered:
            reason = Reason.LOOKUP_FAILED if self._table.has_gms else Reason.INCOMPLETE_TABLE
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
        schema = self._memo.schemas.get(urn)
        if schema is None:
            key = fold(urn) or ""
            paths = next(
                (dataset.columns for dataset in self._memo.find(key).datasets if dataset.urn == urn), ()
            )
            if not paths:
                return None
            schema = self._memo.schemas[urn] = Columns(paths)
            self._memo.depends(urn, (key,), len(urn))
        return schema
