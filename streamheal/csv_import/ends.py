"""Resolves a source or a target, and has the table learn the ones that the import creates."""

from itertools import filterfalse
from unicodedata import normalize

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from streamheal.catalog import Table
from streamheal.catalog.events import facts
from streamheal.csv_import.cells import CellError, length_fault, shown
from streamheal.csv_import.options import PIPELINE, Options
from streamheal.csv_import.platforms import COLUMN
from streamheal.csv_import.references import Asset, References
from streamheal.csv_import.survey import CatalogSurvey
from streamheal.heal import Healer
from streamheal.heal.links import End, Ruled, end_of
from streamheal.names.urns import fold, parse_dataset
from streamheal.resolve.results import Reason, Resolution
from streamheal.settings import HealSettings
from streamheal.settings.section import ENVIRONMENTS

_AFTER_EVERY_EVENT = 1 << 62
_REMEMBERED = 300_000
_RULES_THAT_IGNORE_CASE = frozenset({"case", "twins", "column_spelling"})
_UNKNOWN = {
    Reason.NO_DATASET: "is not in the catalog",
    Reason.NO_COLUMN: "is not in its dataset's schema",
    Reason.COLUMN_UNCHECKED: "is a column of a dataset that has no schema",
}


class Found(Struct, frozen=True, gc=False):
    """A source or target that is in the catalog."""

    dataset: End
    column: End
    """Empty for a whole dataset."""

    @property
    def healed(self) -> bool:
        """Whether the file spelled it otherwise."""
        return isinstance(self.column or self.dataset, Ruled)


class Missing(Struct, frozen=True):
    """A source or target that the catalog lacks and that may not be created, so its row is skipped."""

    why: str


class New(Struct, frozen=True):
    """A dataset that the catalog lacks, and that the import will create under `urn`."""

    urn: str
    asset: Asset


def import_rules(settings: HealSettings, *, case_sensitive: bool) -> HealSettings:
    """The user's rules, for every platform: the settings of scope only guard what a connector wrote."""
    if case_sensitive:
        rules = [rule for rule in settings.rules if rule not in _RULES_THAT_IGNORE_CASE]
    else:
        rules = list(dict.fromkeys(("case", *settings.rules)))
    return settings.model_copy(update={"rules": tuple(rules), "resolve_all_platforms": True})


class EndFinder:
    """Finds each row's source and target in the catalog, through the resolver.

    `table` must be the import's own: what `create` teaches it is never taken back.
    """

    def __init__(
        self,
        references: References,
        table: Table,
        healer: Healer,
        survey: CatalogSurvey,
        options: Options,
        *,
        is_encoding_assumed: bool,
    ) -> None:
        self._is_encoding_assumed = is_encoding_assumed
        self._references = references
        self._table = table
        self._healer = healer
        self._has_limits = healer.resolver.overrides.has_limits
        self._exact = Healer(table, HealSettings(rules=()))
        self._survey = survey
        self._options = options
        # The table only grows, and by no name that resolves, so a dataset that was found stays found.
        self._datasets: LRUCache[str, Found] = LRUCache(_REMEMBERED)

    def find(self, cells: tuple[str, ...], job: str) -> Found | Missing | New:
        """Takes the five cells of one end. Raises CellError for a fault in them, and for a tie."""
        key = "\0".join((*cells, job) if self._has_limits else cells)
        if remembered := self._datasets.get(key):
            return remembered
        asset = self._references.asset(*cells)
        found = self._healer.resolve(asset.urn, pipeline=PIPELINE, entity=job)
        if never := found.reason is Reason.NEVER:
            found = self._exact.resolve(asset.urn)  # it stands as it is spelled, or not at all
        if found.dataset is None or found.reason not in (None, Reason.STUB_HAS_UPSTREAMS):
            why = self._why_unknown(found)
            composed = tuple(normalize("NFC", cell) for cell in cells)
            if composed != cells and not asset.given:  # an accent saved apart from its letter
                return self.find(composed, job)
            if asset.kind == COLUMN or self._options.unknown == "skip":
                return Missing(f"{shown(asset.urn)} {why}")
            if self._is_encoding_assumed and (doubted := next(filterfalse(str.isascii, cells), None)):
                fault = (
                    f"no dataset is created from {shown(doubted)}, which may be garbled, since the file is "
                    "not Unicode; save it as UTF-8, or give --encoding, such as cp1252 or cp1250"
                )
                raise CellError(("Identity", fault))
            return New(self._new_urn(asset, job, as_spelled=never), asset)
        if found.column:
            table = replace(found, reference=found.table, urn=found.dataset)
            return Found(end_of(table), end_of(found))
        end = self._datasets[key] = Found(end_of(found), "")
        return end

    def create(self, urn: str) -> list[str]:
        """Returns the datasets that `urn` differs from only by case."""
        twins = [dataset.urn for dataset in self._table.find(fold(urn) or "").datasets]
        self._table.apply(facts(urn, {"exists": True, "removed": False}, "changelog", _AFTER_EVERY_EVENT))
        return twins

    def _why_unknown(self, found: Resolution) -> str:
        if found.reason in _UNKNOWN:
            return _UNKNOWN[found.reason]
        if found.reason is Reason.AMBIGUOUS_DATASET:
            twins = [each.urn for key in found.keys for each in self._table.find(key).datasets]
            fault = f"could be {' or '.join(map(shown, twins))}; spell it as one of them"
        elif found.reason is Reason.AMBIGUOUS_COLUMN:
            if self._options.case_sensitive:
                return _UNKNOWN[Reason.NO_COLUMN]
            fault = "could be more than one column; spell it as the schema does"
        else:
            fault = (
                f"cannot be settled ({found.reason}); give --catalog or datahub.server, or sync the catalog"
            )
        raise CellError(("Identity", f"{shown(found.reference)} {fault}"))

    def _new_urn(self, asset: Asset, job: str, *, as_spelled: bool) -> str:
        """The URN that a later ingestion would give it."""
        urn = parse_dataset(asset.urn)
        assert urn is not None
        overrides = self._healer.resolver.overrides
        if removed := self._survey.removed.get(urn.key):
            fault: str | None = f"{shown(removed)} is soft-deleted; restore it, or take the row out"
        elif pin := overrides.pin(asset.urn, overrides.context(PIPELINE, job)):
            fault = f"heal.pins sends it to {shown(pin[0])}, which is not in the catalog"
        elif urn.env not in ENVIRONMENTS:
            fault = f"{shown(urn.env)} is not one of DataHub's environments"
        else:
            fault = length_fault(asset.urn)
        if fault:
            raise CellError(("Identity", fault))
        lower = urn.platform in self._survey.lower_cased and not (as_spelled or self._options.case_sensitive)
        return asset.lowered if lower and asset.lowered else asset.urn
