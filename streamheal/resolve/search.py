"""Looks candidates up in the catalog, and records the keys that the result depends on."""

from collections.abc import Callable, Collection, Iterable, Sequence
from enum import Enum, auto

from msgspec import Struct

from streamheal.catalog import Dataset, Entry, Table
from streamheal.names.places import locate
from streamheal.names.urns import parse_dataset
from streamheal.resolve.candidates import Candidate, Line
from streamheal.resolve.casing import choose
from streamheal.resolve.memo import Memo
from streamheal.resolve.overrides import UserRule

Find = Callable[[str], Entry]


class Hit(Struct, frozen=True, gc=False):
    """The dataset that a candidate was found to be, with the rules that led there."""

    dataset: Dataset | None
    """None for a tie."""
    rules: tuple[str, ...] = ()
    source: UserRule | None = None


class Targets(Enum):
    """Which datasets a search may find."""

    ANY = auto()
    """Every live dataset."""
    DELETED_STUBS_TOO = auto()
    """Also the stubs that are deleted, through which a name may still lead to a real dataset."""
    DESCRIBED = auto()
    ONLY_DESCRIBED = auto()
    """As DESCRIBED, but of several casings none is preferred: to merge a stub, the rules must lead to one."""
    ONLY_DETAILED = auto()
    """As ONLY_DESCRIBED, for a dataset that has only a name. It is merged only into one that has more."""

    def among(self, entry: Entry) -> list[Dataset]:
        if not (entry.datasets or entry.deleted_stubs):
            return []
        if self is Targets.ANY:
            return list(entry.datasets)
        if self is Targets.DELETED_STUBS_TOO:
            return [*entry.datasets, *entry.deleted_stubs]
        if self is Targets.ONLY_DETAILED:
            return [each for each in entry.datasets if each.is_detailed]
        return [each for each in entry.datasets if each.described]


TIE = Hit(None)
_MUST_BE_ONE = Targets.ONLY_DESCRIBED, Targets.ONLY_DETAILED


def pick(spelling: str, key: str, datasets: Sequence[Dataset], rules: Collection[str]) -> Hit | None:
    """Which of all the live casings of a name `spelling` means. Picking the result again gives itself."""
    stored = [dataset.urn for dataset in datasets]
    exact = spelling in stored
    if not exact and "case" not in rules:
        return None
    chosen = choose(spelling, key, stored)
    used = () if exact else ("case",)
    if len(stored) > 1 and (real := _only_described(datasets, rules)) and real.urn != chosen:
        return Hit(real, (*used, "twins"))
    if chosen is None:
        return TIE if stored else None
    return Hit(datasets[stored.index(chosen)], used)


def _only_described(datasets: Iterable[Dataset], rules: Collection[str]) -> Dataset | None:
    described = [dataset for dataset in datasets if dataset.described] if "twins" in rules else []
    return described[0] if len(described) == 1 else None


class Search:
    """Looks up the candidates of one reference. It counts only if nothing is `unanswered` or `partial`."""

    def __init__(self, table: Table, memo: Memo, find: Find, rules: Collection[str], key: str) -> None:
        self._table = table
        self._memo = memo
        self._find = find
        self._rules = rules
        self.keys: dict[str, None] = {}
        self.unanswered: dict[str, None] = {}
        self._targets = Targets.ANY
        self.partial = False
        """Whether it met a list of odd spellings that only a snapshot can complete."""
        self._datasets(key)

    def run(self, rounds: Iterable[list[Line]], targets: Targets) -> Hit | None:
        """It goes on past a key that is not settled, so that GMS is asked about all of them at once."""
        self._targets = targets
        for lines in rounds:
            hits = [hit for line in lines if (hit := next(filter(None, map(self._look_up, line)), None))]
            if hits:
                return hits[0] if all(hit.dataset == hits[0].dataset for hit in hits) else TIE
        return None

    def _look_up(self, candidate: Candidate) -> Hit | None:
        key = candidate.urn.key
        datasets = self._datasets(key)
        hit = pick(str(candidate.urn), key, datasets, self._rules) if datasets else None
        if hit and hit.rules and len(datasets) > 1 and self._targets in _MUST_BE_ONE:
            return TIE
        if hit is None and "paths" in self._rules:
            hit = self._among_odd_spellings(candidate, key)
        if hit is None or (hit.dataset and candidate.needs and not getattr(hit.dataset, candidate.needs)):
            return None
        return Hit(hit.dataset, candidate.rules + hit.rules, candidate.source)

    def _among_odd_spellings(self, candidate: Candidate, key: str) -> Hit | None:
        """The catalog's side of `paths`: the dataset whose name has the candidate for its normal form."""
        same, miscased = [], []
        for odd in (
            key,
            *self._memo.keys_with_normal_form(key),
        ):  # `f.CSV` is odd too, but has the key of `f.csv`
            datasets = self._datasets(odd)
            for dataset in datasets:
                urn = parse_dataset(dataset.urn)
                place = urn and locate(urn.platform, urn.name)
                if not place or len({place.account, candidate.account} - {""}) > 1:
                    continue
                real = _only_described(datasets, self._rules) or dataset
                rules = ("paths",) if real is dataset else ("paths", "twins")
                if place.name == candidate.urn.name:
                    same.append(Hit(real, rules))
                elif "case" in self._rules:
                    miscased.append(Hit(real, (*rules, "case")))
        hits = same or miscased
        if not hits:
            return None
        self.partial |= not self._table.covers(key)
        is_tie = any(hit.dataset != hits[0].dataset for hit in hits)
        return TIE if is_tie else min(hits, key=lambda hit: len(hit.rules))

    def _datasets(self, key: str) -> Sequence[Dataset]:
        entry = self._find(key)
        self.keys[key] = None
        if entry.complete:
            return self._targets.among(entry)
        self.unanswered[key] = None
        return ()
