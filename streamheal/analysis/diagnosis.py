"""The one diagnosis of a broken reference, which `report`, `plan` and `explain` all show."""

from collections import defaultdict
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from streamheal.analysis.causes import cause_of_rule
from streamheal.analysis.inventory import Inventory
from streamheal.analysis.matching.model import Correction, Evidence
from streamheal.analysis.model import NearMiss, Status
from streamheal.analysis.near_misses import MAX_OF_A_KIND, NearMissFinder
from streamheal.catalog import Table
from streamheal.heal import Reason, Resolution, Verdict
from streamheal.names.fields import plain_path
from streamheal.names.urns import DATASET_PREFIX, escape, field_urn, fold, parse_dataset, parse_field
from streamheal.resolve.casing import Columns

SIMILARITY = 0.75
MAX_COMPARED_COLUMNS = 10_000
MAX_TIED = 10

_BROKEN = {Reason.NO_COLUMN, Reason.AMBIGUOUS_COLUMN, Reason.SELF_LOOP, Reason.MALFORMED}
_STATUS = {Verdict.EXACT: Status.EXACT, Verdict.NORMALIZED: Status.HEALABLE, None: Status.UNCHECKED}
_WEIGHED = {"other_environment", "missing_instance", "extra_instance", "other_platform", "other_instance"}
"""The kinds of near miss for which the planner weighs the evidence."""


def status_of(found: Resolution) -> Status:
    """Stricter than the verdict: a column that its healed table lacks is still broken."""
    if found.verdict is Verdict.UNRESOLVED or found.reason in _BROKEN:
        return Status.UNRESOLVED
    return _STATUS[found.verdict]


class Prospect(IntEnum):
    """Whether a name leads to something real. An edge has the prospect of its worse end, the greater one."""

    REAL = 0
    """The name is right, or the evidence tells the right one."""
    UNDECIDED = 1
    """Something real fits it, but the evidence does not decide."""
    STALE = 2
    """It names a soft-deleted dataset or a column that its table lacks, or it is no valid URN."""
    NEVER_INGESTED = 3
    """Nothing in the catalog fits it."""


class Diagnosis(NamedTuple):
    """Why a reference is broken, and what it means or may mean."""

    cause: str
    """A key of CAUSES. It is empty if nothing is wrong."""
    prospect: Prospect
    near_misses: tuple[NearMiss, ...] = ()
    means: str | None = None
    """The real entity, where the evidence decides."""
    correction: Correction | None = None
    """The mistake of its writer that tells what it means."""


class _SearchableSchema(NamedTuple):
    """A table's columns, prepared for a search for similar names."""

    columns: Columns
    names: list[str]
    squeezed: list[str]


class Diagnoser:
    """Finds the cause of a broken reference.

    With an inventory, it also finds the datasets that are near a missing one. With the evidence of all
    lineage, it knows what the planner makes of each name.
    """

    def __init__(
        self, table: Table, inventory: Inventory | None = None, evidence: Evidence | None = None
    ) -> None:
        self._table = table
        self._inventory = inventory
        self._evidence = evidence or Evidence()
        unexplained = chain(self._evidence.never_ingested, self._evidence.undecided)
        self._finder = NearMissFinder(inventory, unexplained) if inventory else None
        self._schema = lru_cache(100)(self._read_schema)
        self.of_name = lru_cache(10_000)(self._diagnose_name)
        """For the URN of a dataset that is not described: a missing one, or a stub."""

    def of_reference(self, found: Resolution) -> Diagnosis:
        """For a reference whose status is unresolved."""
        if found.reason is Reason.NO_DATASET:
            return self.of_name(found.table or "")
        if found.reason is Reason.AMBIGUOUS_DATASET:
            return _tie("tie", self.datasets(found))
        if found.reason is Reason.AMBIGUOUS_COLUMN:
            return _tie("ambiguous_column", self.columns(found))
        if found.reason is Reason.NO_COLUMN:
            similar = self._similar_columns(found)
            return Diagnosis("similar_column" if similar else "no_column", Prospect.STALE, similar)
        return Diagnosis(str(found.reason), Prospect.UNDECIDED)

    def never_ingested(self) -> dict[str, int]:
        """The names in the lineage that nothing fits, with the number of references to each."""
        unexplained = self._evidence.never_ingested.items()
        return {name: n for name, n in unexplained if self.of_name(name).prospect is Prospect.NEVER_INGESTED}

    def open_names(self) -> dict[str, list[str]]:
        """The names that only a pin can settle, each with the datasets that it may mean."""
        near = {
            name: [each.urn for each in found.near_misses]
            for name in self._evidence.never_ingested
            if (found := self.of_name(name)).prospect is Prospect.UNDECIDED
        }
        return near | self._evidence.ties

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

    def _diagnose_name(self, name: str) -> Diagnosis:
        evidence = self._evidence
        if means := evidence.meant.get(name):
            correction, respelled = self._corrections.get(name), evidence.respelled.get(name)
            rule = respelled.rule if respelled else "rewrite"
            cause = correction.causes[-1] if correction else cause_of_rule(rule)
            return Diagnosis(cause, Prospect.REAL, (NearMiss(cause, means),), means, correction)
        if self._inventory and self._inventory.stubs.get(name) and name not in evidence.undecided:
            return Diagnosis("", Prospect.REAL)  # it has a schema, though no connector has described it
        if offered := self._offered.get(name):
            return Diagnosis(offered[0].kind, Prospect.UNDECIDED, tuple(dict.fromkeys(offered))[:MAX_TIED])
        if name in evidence.ties:
            return _tie("tie", evidence.ties[name])
        return self._by_near_misses(name)

    def _by_near_misses(self, name: str) -> Diagnosis:
        urn = parse_dataset(name)
        if urn is None or self._inventory is None or self._finder is None:
            return Diagnosis("no_dataset", Prospect.NEVER_INGESTED)
        near = self._finder.near(urn)
        # The planner has weighed the described tables of the same name, and found them to be other tables.
        described = self._inventory.described if name in self._evidence.never_ingested else {}
        fitting = next((each for each in near if not (each.kind in _WEIGHED and each.urn in described)), None)
        if fitting:
            prospect = Prospect.STALE if fitting.kind == "soft_deleted" else Prospect.UNDECIDED
            return Diagnosis(fitting.kind, prospect, near)
        cause = "no_dataset" if urn.platform in self._platforms else "empty_platform"
        return Diagnosis(cause, Prospect.NEVER_INGESTED, near)

    @cached_property
    def _corrections(self) -> dict[str, Correction]:
        meant = self._evidence.meant
        return {
            name: correction
            for correction in self._evidence.corrections
            for name, target in correction.targets.items()
            if meant.get(name) == target
        }

    @cached_property
    def _offered(self) -> dict[str, list[NearMiss]]:
        """For each name that `plan` asks about, the tables that it offers."""
        offered = defaultdict(list)
        for question in self._evidence.questions:
            for choice in question.alternatives:
                for name, target in choice.targets.items():
                    offered[name].append(NearMiss(choice.causes[-1], target))
        return offered

    @cached_property
    def _platforms(self) -> set[str]:
        """Those that have a live dataset."""
        live = chain(self._inventory.described, self._inventory.stubs) if self._inventory else ()
        return {urn[len(DATASET_PREFIX) : urn.find(",")] for urn in live}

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

    def _read_schema(self, urn: str) -> _SearchableSchema:
        datasets = self._table.find(fold(urn) or "").datasets
        paths = next((dataset.columns for dataset in datasets if dataset.urn == urn), ())
        names = list(dict.fromkeys(plain_path(escape(path)) for path in paths[:MAX_COMPARED_COLUMNS]))
        return _SearchableSchema(Columns(paths), names, [_squeeze(name) for name in names])


def _tie(cause: str, sides: list[str]) -> Diagnosis:
    return Diagnosis(cause, Prospect.UNDECIDED, tuple(NearMiss(cause, urn) for urn in sides[:MAX_TIED]))


def _squeeze(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower())) or name
