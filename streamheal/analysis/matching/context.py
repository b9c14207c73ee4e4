"""What the kinds of evidence may ask about the rest of the estate. Each answer is worked out once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple, TypeVar

from more_itertools import map_reduce

from streamheal.analysis.matching.changes import NameChange, PlaceKey, TablePlace, locate, place_of
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.matching.namesakes import Namesakes
from streamheal.analysis.mentions import Mentions
from streamheal.analysis.mistakes.kind import Risk
from streamheal.analysis.writers import FlowName, Writer, flow_of, is_job
from streamheal.lineage.graph import Graph
from streamheal.names.platforms import METASTORE, known_platform
from streamheal.names.urns import DATASET_PREFIX

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

_MAX_TRACED = 20
"""So many tables of one fit have their paths in the graph followed."""


class Support(NamedTuple):
    """How many distinct tables a change explains, `of` how many it applies to."""

    tables: int
    of: int

    @property
    def is_majority(self) -> bool:
        return self.tables >= 2 and 2 * self.tables + (self.tables > 2) > self.of


class WriterHabits(NamedTuple):
    """Where the tables are that one writer names rightly, or at worst in another spelling."""

    in_place: Counter[PlaceKey]
    in_env: Counter[tuple[str, str]]
    """By platform and environment."""
    homes: set[TablePlace]
    """The instances or databases of the described datasets on which it writes lineage."""
    databases: set[TablePlace]
    """The databases that it names rightly."""
    kept_envs: set[tuple[str, str]]
    """The platforms and environments in which its wrong names have their real tables too."""


class LoopingTables(NamedTuple):
    """The tables of a fit that an edge or one job joins to their supposed real table."""

    tables: set[str]
    is_most: bool
    """Whether these, with those that a longer path joins, are half of its tables or more."""


class FitContext:
    """`leaders` are the fits that no other beats. `respelled` has the names that the built-in rules heal."""

    def __init__(
        self,
        leaders: Sequence[Fit],
        catalog: Namesakes,
        graph: Graph,
        mentions: Mentions,
        respelled: dict[str, str],
    ) -> None:
        self.catalog = catalog
        self.graph = graph
        self._mentions = mentions
        self._respelled = respelled
        self._leaders = leaders
        self._winners = [fit for fit in leaders if not fit.rivals]
        self._of_writer = map_reduce(self._winners, lambda fit: fit.group.writer)
        self._in_recipe = _SupportIndex(self._winners, lambda fit: (fit.group.writer.recipe, fit.change))
        self._in_estate = _SupportIndex(self._winners, lambda fit: fit.change)
        self._accepted: dict[Hashable, set[Fit]] = defaultdict(set)
        self._copies: dict[tuple[NameChange, TablePlace], set[Writer]] = defaultdict(set)
        # A cached method would refer back to this object, and keep the graph in memory through the dry run.
        self._known_habits: dict[Writer, WriterHabits] = {}
        self._known_loops: dict[Fit, LoopingTables] = {}
        self._known_jobs: dict[Fit, set[str]] = {}

    def habits(self, writer: Writer) -> WriterHabits:
        return _remembered(self._known_habits, writer, self._habits)

    def loops(self, fit: Fit) -> LoopingTables:
        return _remembered(self._known_loops, fit, self._loops)

    def jobs_of(self, fit: Fit) -> set[str]:
        """The jobs of its writer that read or write its names."""
        return _remembered(self._known_jobs, fit, self._jobs_of)

    def note_accepted(self, fit: Fit) -> None:
        self._accepted[_for_writer(fit)].add(fit)
        self._accepted[_for_database(fit)].add(fit)
        if _changes_the_engine(fit):
            self._accepted[fit.to].add(fit)

    def note_copy(self, fit: Fit) -> None:
        """Notes that the fit's writer seems to mean its names as they are written."""
        self._copies[fit.change, fit.group.place].add(fit.group.writer)

    def findings_on(self, fit: Fit) -> tuple[object, ...]:
        """Every answer about it that a note can change. While these stay the same, so do its clues."""
        return (
            self.is_accepted_for_writer(fit),
            self.is_accepted_for_others(fit),
            self.is_reached_by_another_engine(fit),
            self.who_shows_a_copy(fit),
        )

    def is_accepted_for_writer(self, fit: Fit) -> bool:
        """Whether its change is accepted for other names of its writer, on any platform."""
        return _for_writer(fit) in self._accepted

    def is_accepted_for_others(self, fit: Fit) -> bool:
        """Whether its change is accepted for another writer's names in the same database."""
        return any(
            each.group.writer != fit.group.writer for each in self._accepted.get(_for_database(fit), ())
        )

    def is_reached_by_another_engine(self, fit: Fit) -> bool:
        """Whether it changes the engine, and a change from some other engine to its schema is accepted."""
        return _changes_the_engine(fit) and fit.to in self._accepted

    def who_shows_a_copy(self, fit: Fit) -> Writer | None:
        return min(self._copies.get((fit.change, fit.group.place), set()) - {fit.group.writer}, default=None)

    def in_recipe(self, fit: Fit) -> Support:
        """The support for its change among all the names of one pipeline or run."""
        return self._in_recipe.of(fit)

    def in_estate(self, fit: Fit) -> Support:
        """The support for its change among the names of all writers."""
        return self._in_estate.of(fit)

    def columns_of_writer(self, fit: Fit) -> list[tuple[int, int]]:
        """For each table that its writer needs this change for, how many columns it has and lacks."""
        others = self._columns.get(_for_columns(fit), [])
        return [*others, *fit.columns.values()] if fit.rivals else others

    def connectors_that_need(self, fit: Fit) -> set[str]:
        """Only those that are known: without a runId, dbt's writes on tables have none."""
        return self._connectors.get(fit.change, set()) - {""}

    def schemas_with_the_same_mistakes(self, fit: Fit) -> int:
        """In how many schemas of its platform these mistakes explain all that its writer names."""
        return self._same_mistakes[fit.group.writer, fit.change.platform, fit.mistakes]

    def leads_to_another_instance(self, fit: Fit) -> bool:
        """Whether as many of its writer's names in the same database lead to another instance."""
        if not _adds_an_instance(fit):
            return False
        support = self._instances.get((fit.group.writer, fit.group.place.outermost), Counter())
        own = support[fit.to.outermost] + (fit.support if fit.rivals else 0)
        return any(tables >= own for instance, tables in support.items() if instance != fit.to.outermost)

    def instance_that_is_named_more(self, fit: Fit) -> str | None:
        """For a fit that adds an instance: one that the catalog lacks, and that writers name more often."""
        if not (fit.change.adds and fit.names.keeps_full_name):
            return None
        rivals = self._unknown_instances.get(fit.to.outermost, Counter()).most_common(1)
        return rivals[0][0] if rivals and rivals[0][1] > self._named_rightly[fit.to.outermost] else None

    def other_names(self, fit: Fit, target: str) -> list[str]:
        """The names that reach the same real table by another change, and by one that is no less likely."""
        return [
            name
            for name, other in self._shared_targets.get(target, ())
            if other.change != fit.change and other.cost <= fit.cost and not other.change.suffix
        ]

    def other_ends(self, fit: Fit) -> set[str]:
        """The other datasets that its writer's jobs read or write along with its names."""
        sides = self.graph.upstream, self.graph.downstream
        ends = {urn for job in self.jobs_of(fit) for side in sides for urn in side.get(job, ())}
        return {urn for urn in ends if urn.startswith(DATASET_PREFIX) and urn not in fit.targets}

    def flows_that_name(self, place: TablePlace) -> set[FlowName]:
        """The flows whose jobs name a dataset of this place rightly, or at worst in another spelling."""
        return self._flows.get(place.key, set())

    def _habits(self, writer: Writer) -> WriterHabits:
        mentions = self._mentions
        respelled = filter(None, map(self._respelled.get, mentions.doubtful[writer]))
        in_place = Counter(locate(urn)[0] for urn in {*mentions.sound[writer], *respelled})
        in_env: Counter[tuple[str, str]] = Counter()
        for (platform, env, _), tables in in_place.items():
            in_env[platform, env] += tables
        homes = {place_of(locate(urn)[0]).outermost for urn in mentions.holders[writer]}
        kept = [fit.change for fit in self._of_writer.get(writer, ()) if fit.explains_half]
        kept_envs = {(each.platform, each.env) for each in kept if not each.changes_env}
        return WriterHabits(in_place, in_env, homes, {place_of(key).database for key in in_place}, kept_envs)

    def _jobs_of(self, fit: Fit) -> set[str]:
        sides, own = (self.graph.upstream, self.graph.downstream), self._mentions.entities[fit.group.writer]
        near = {urn for name in fit.targets for side in sides for urn in side.get(name, ())}
        return {urn for urn in near if urn in own and is_job(urn)}

    def _loops(self, fit: Fit) -> LoopingTables:
        adjacent, joined = set(), 0
        for at, table in enumerate(sorted(fit.tables) if fit.risk is not Risk.SAME_TABLE else ()):
            pairs = [
                (name, other)
                for name in fit.group.tables[table]
                if (target := fit.targets.get(name))
                for other in (target, *self.other_names(fit, target))
            ]
            if any(self.graph.are_adjacent(*pair) for pair in pairs):
                adjacent.add(table)
            elif at < _MAX_TRACED:
                joined += any(self.graph.are_joined(*pair) for pair in pairs)
        traced = max(len(adjacent), min(len(fit.tables), _MAX_TRACED))
        return LoopingTables(adjacent, 0 < traced <= 2 * (len(adjacent) + joined))

    @cached_property
    def _columns(self) -> dict[Hashable, list[tuple[int, int]]]:
        found: dict[Hashable, list[tuple[int, int]]] = defaultdict(list)
        for fit in self._winners:
            if fit.columns:
                found[_for_columns(fit)] += fit.columns.values()
        return found

    @cached_property
    def _connectors(self) -> dict[NameChange, set[str]]:
        connector = cache(self._mentions.connector)
        return map_reduce(self._winners, lambda fit: fit.change, lambda fit: connector(fit.group.writer), set)

    @cached_property
    def _same_mistakes(self) -> Counter[Hashable]:
        whole = (fit for fit in self._winners if fit.explains_all and (fit.is_distinctive or fit.columns))
        return Counter((fit.group.writer, fit.change.platform, fit.mistakes) for fit in whole)

    @cached_property
    def _instances(self) -> dict[tuple[Writer, TablePlace], Counter[TablePlace]]:
        found: dict[tuple[Writer, TablePlace], Counter[TablePlace]] = defaultdict(Counter)
        for fit in filter(_adds_an_instance, self._winners):
            found[fit.group.writer, fit.group.place.outermost][fit.to.outermost] += fit.support
        return found

    @cached_property
    def _unknown_instances(self) -> dict[TablePlace, Counter[str]]:
        """By instance, how many namesakes of its tables writers name in each one that looks like its twin."""
        found: dict[TablePlace, Counter[str]] = defaultdict(Counter)
        for fit in self._winners:
            if fit.change.replaces and fit.names.keeps_full_name and fit.risk is Risk.LOOKS_LIKE_A_COPY:
                found[fit.to.outermost]["".join(fit.change.head)[:-1]] += len(fit.group.tables)
        return found

    @cached_property
    def _named_rightly(self) -> Counter[TablePlace]:
        """By instance, how many of its tables writers name rightly, or at worst in another spelling."""
        found: Counter[TablePlace] = Counter()
        for writer in self._mentions.doubtful:
            for key, tables in self.habits(writer).in_place.items():
                found[place_of(key).outermost] += tables
        return found

    @cached_property
    def _shared_targets(self) -> dict[str, list[tuple[str, Fit]]]:
        """The real tables that several names lead to, with each name and its fit."""
        fits = [fit for fit in self._leaders if fit.explains_half]
        uses = Counter(target for fit in fits for target in fit.targets.values())
        found = defaultdict(list)
        for fit in fits:
            for name, target in fit.targets.items():
                if uses[target] > 1:
                    found[target].append((name, fit))
        return found

    @cached_property
    def _flows(self) -> dict[PlaceKey, set[FlowName]]:
        wanted = {fit.to.key for fit in self._leaders if fit.risk >= Risk.SELDOM_REAL}
        found: dict[PlaceKey, set[FlowName]] = defaultdict(set)
        for side in (self.graph.upstream, self.graph.downstream):
            for urn, neighbours in side.items():
                if urn.startswith(DATASET_PREFIX) and (key := locate(urn)[0]) in wanted:
                    found[key].update(map(flow_of, filter(is_job, neighbours)))
        return found


class _SupportIndex:
    """Adds up the support of the winning fits that share a key."""

    def __init__(self, winners: Iterable[Fit], key: Callable[[Fit], Hashable]) -> None:
        self._key = key
        # Where the risk is low, a schema that was never ingested says nothing against the other schemas.
        self._fits = map_reduce(
            (fit for fit in winners if fit.explains_half or fit.risk >= Risk.COULD_BE_A_COPY), key
        )
        self._totals: dict[Hashable, Support] = {}

    def of(self, fit: Fit) -> Support:
        total = _remembered(self._totals, self._key(fit), self._total_of)
        return Support(total.tables + fit.support, total.of + fit.applies) if fit.rivals else total

    def _total_of(self, key: Hashable) -> Support:
        explained, applies = 0, 0
        for same in map_reduce(self._fits.get(key, ()), lambda fit: fit.group.place).values():
            tables = set().union(*(fit.tables - fit.contradicted for fit in same))
            explained += len(tables)
            applies += len(tables) + max(fit.applies - fit.support for fit in same)
        return Support(explained, applies)


def _remembered(known: dict[_Key, _Value], key: _Key, work_out: Callable[[_Key], _Value]) -> _Value:
    if key not in known:
        known[key] = work_out(key)
    return known[key]


def _for_writer(fit: Fit) -> Hashable:
    """A recipe applies its one `env` or instance to all its platforms."""
    change = fit.change
    return fit.group.writer, change[2:] if change.platform == change.to_platform else change


def _for_columns(fit: Fit) -> Hashable:
    """The flows of one run may have a database each, but they share their engine."""
    writer = fit.group.writer
    return writer.recipe if _changes_the_engine(fit) else writer, fit.change


def _for_database(fit: Fit) -> Hashable:
    return fit.change, fit.group.place.outermost


def _changes_the_engine(fit: Fit) -> bool:
    """Many engines read one metastore. A second MySQL beside MariaDB is rather a replica."""
    written, real = known_platform(fit.change.platform), known_platform(fit.change.to_platform)
    return fit.risk is Risk.SELDOM_REAL and written != real and real.family == METASTORE


def _adds_an_instance(fit: Fit) -> bool:
    return fit.change.adds and len(fit.group.place.parts) > 1
