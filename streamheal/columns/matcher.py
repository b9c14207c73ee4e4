"""The seven strategies, and how they choose the upstream columns of one dataset."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from streamheal.columns.model import ColumnLink, DatasetColumn, DatasetSchema
from streamheal.columns.names import MAX_NAME, ColumnIndex, NameMatch
from streamheal.columns.sql.proximity import SqlWords
from streamheal.columns.sql.reading import SqlLineage
from streamheal.settings.columns import ColumnSettings, Confidence

LEVELS: tuple[Confidence, ...] = ("high", "medium", "low")

MAX_TIED = 25
"""More columns of one table than this, matching equally well, are no evidence for any of them."""


class Strategy(NamedTuple):
    """One way to match columns, with the confidence that turns it on and the score that it gives."""

    name: str
    level: Confidence
    score: float
    same_name: bool = False
    """Whether it is still tried on the other upstreams once one has matched, as a union needs."""


EXACT = Strategy("exact", "high", 0.9, same_name=True)
SQL_ALIAS = Strategy("sql_alias", "high", 0.95)
STRATEGIES = (
    EXACT,
    SQL_ALIAS,
    Strategy("sql_proximity", "medium", 0.6),
    Strategy("suffix", "low", 0.5),
    Strategy("prefix", "low", 0.4),
    Strategy("normalized", "medium", 0.8, same_name=True),
    Strategy("levenshtein", "low", 0.3),
)
_NAME_TESTS = {
    "suffix": ColumnIndex.suffix,
    "prefix": ColumnIndex.prefix,
    "normalized": ColumnIndex.normalized,
}
_LEVEL = {each.name: each.level for each in STRATEGIES}
_BY_NAME = [each for each in STRATEGIES if each is not SQL_ALIAS]
_FIRM = [each for each in _BY_NAME if each.level != "low"]


class ColumnMatcher:
    """Matches the columns of `target` against all its upstreams at once."""

    def __init__(
        self,
        target: DatasetSchema,
        upstreams: Sequence[DatasetSchema],
        sql: SqlLineage,
        settings: ColumnSettings,
        two_way: Collection[str] = (),
    ) -> None:
        """`two_way` holds the upstreams that are themselves made from the dataset."""
        self.limits = {"sql"} if sql.cut_short else set()
        """The limits that have cut the matching short so far."""
        self._target = target
        self._upstreams = {schema.dataset: schema for schema in upstreams}
        self._sql = sql
        self._settings = settings
        self._accepted = LEVELS[: LEVELS.index(settings.confidence) + 1]
        self._undirected = set(two_way) - sql.read
        """The upstreams for which an equal name does not tell which way the column flows."""

    def match(self, name: str) -> list[ColumnLink]:
        """The links into one column. Parsed SQL answers first, and names are compared where it does not."""
        column = DatasetColumn(self._target.dataset, name)
        sources = self._sql.sources(name)
        links = [_from_sql(source, column) for source in sorted(sources or ())]
        if self._sql.exists and self._settings.confidence == "high":
            return links  # SQL that was not followed may fill a column from anywhere, whatever its name
        firm = self._by_name(column, sources, _FIRM)
        if "low" in self._accepted:  # it adds to what medium finds, and takes nothing away
            loose = (
                link for link in self._by_name(column, sources, _BY_NAME) if _LEVEL[link.strategy] == "low"
            )
            links += [replace(link, tied=True) if firm else link for link in loose]
        # A rival is one at any level: `ID` in a second upstream makes `id` in the first a tie at high too.
        return links + [link for link in firm if _LEVEL[link.strategy] in self._accepted]

    def _by_name(
        self, column: DatasetColumn, sources: set[DatasetColumn] | None, strategies: Sequence[Strategy]
    ) -> list[ColumnLink]:
        remaining = dict.fromkeys(
            each for each in self._upstreams if sources is None or each not in self._sql.followed
        )
        found: list[tuple[str, Strategy, list[NameMatch]]] = []
        for strategy in strategies:
            if strategy.same_name or not (found or sources is not None):
                for dataset in list(remaining):
                    if hits := self._hits(strategy, dataset, column.name):
                        found.append((dataset, strategy, hits))
                        del remaining[dataset]
        is_answered = sources is not None and not self._sql.comes_from_elsewhere(column.name)
        contested = len(found) > 1 or is_answered
        links = []
        for dataset, strategy, hits in found:
            tied = len(hits) > 1 or bool(sources) or (contested and dataset not in self._copies)
            tied |= dataset in self._undirected
            links += [
                ColumnLink(DatasetColumn(dataset, hit), column, strategy.name, strategy.score, why, tied)
                for hit, why in hits
            ]
        return links

    def _hits(self, strategy: Strategy, dataset: str, name: str) -> list[NameMatch]:
        if strategy is EXACT:
            hits = [(name, "the same name")] if name in self._upstreams[dataset].names else []
        elif len(name) > MAX_NAME:
            return []
        elif by_name := _NAME_TESTS.get(strategy.name):
            hits = by_name(self._candidates[dataset], name)
        elif strategy.name == "sql_proximity":
            hits = self._nearest(self._candidates[dataset], name)
        else:
            least = self._settings.levenshtein_threshold, self._settings.levenshtein_min_length
            hits = self._candidates[dataset].levenshtein(name, *least)
        if len(hits) > MAX_TIED:
            return []
        return [hit for hit in hits if self._sql.may_feed(DatasetColumn(dataset, hit[0]), name)]

    def _nearest(self, candidates: ColumnIndex, name: str) -> list[NameMatch]:
        for distance, word in self._mentions.near(name, self._settings.proximity_characters):
            if columns := candidates.spelled(word):
                return [(each, f"{distance} characters apart in the SQL") for each in columns]
        return []

    @cached_property
    def _mentions(self) -> SqlWords:
        return SqlWords(self._sql.texts)

    @cached_property
    def _candidates(self) -> dict[str, ColumnIndex]:
        room = self._settings.max_candidates
        candidates = {}
        for dataset, schema in self._upstreams.items():
            candidates[dataset] = ColumnIndex(list(islice(schema.names, max(room, 0))))
            room -= len(schema.names)
        if room < 0:
            self.limits.add("max_candidates")
        return candidates

    @cached_property
    def _copies(self) -> set[str]:
        """The upstreams that look like the dataset as a whole, as the tables of a union do.

        Each has most of its columns, and all those that any upstream has. The tables of a join share a key
        or an `updated_at`, but each brings columns of its own. A likeness is only a guess at a union, so
        `high` takes none.
        """
        if self._settings.confidence == "high":
            return set()
        own = {name.lower() for name in self._target.names}
        shared = {dataset: own & set(map(str.lower, each.names)) for dataset, each in self._upstreams.items()}
        inherited = set().union(*shared.values())
        return {
            dataset for dataset, names in shared.items() if names == inherited and 2 * len(names) > len(own)
        }


def _from_sql(source: DatasetColumn, column: DatasetColumn) -> ColumnLink:
    if source.name == column.name:
        return ColumnLink(
            source, column, EXACT.name, SQL_ALIAS.score, "the same name, and the SQL selects it"
        )
    return ColumnLink(
        source, column, SQL_ALIAS.name, SQL_ALIAS.score, f"the SQL makes {column.name} from {source.name}"
    )
