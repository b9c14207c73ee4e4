"""Decides which changes the evidence supports, and which are left to a person."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from streamheal.analysis.matching.changes import Change, Place
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.matching.namesakes import Namesakes
from streamheal.analysis.matching.risks import Risk, leads_out_of_production
from streamheal.analysis.matching.rivals import columns_favour
from streamheal.names import platforms

_STRONG_TABLES, _STRONG_SHARE = 3, 0.8
_FULL_NAME_SHARE = 1 / 3
"""Enough where only the instance is wrong: a query log also names tables that have been dropped."""
_TELLING_COLUMNS = 3
_FEW_SOUND = 4
"""A writer with this many broken tables for each sound one may still be wrong, so a person is asked."""


class Basis(StrEnum):
    """Why a change is believed."""

    SUPPORT = "support"
    SPELLING = "spelling"
    COLUMNS = "columns"
    SAME_MISTAKE = "same_mistake"
    OTHER_WRITERS = "other_writers"


class Doubt(StrEnum):
    """Why a change is left to a person."""

    RIVALS = "rivals"
    TOO_FEW = "too_few"
    MAY_BE_A_COPY = "may_be_a_copy"
    SOUND_REFERENCES = "sound_references"
    CONTRADICTS_SETTINGS = "contradicts_settings"


@dataclass
class Context:
    """What else is known of one writer."""

    sound: dict[tuple[str, str, str], int]
    """How many described tables it names in each place, by its key."""
    sound_in_env: dict[tuple[str, str], int]
    """The same for each platform and environment."""
    sound_databases: set[Place]
    """The outermost places of those tables."""
    homes: set[Place]
    """The databases of the described datasets on which it writes lineage."""
    unexplained: dict[Place, int]
    """How many tables without a suffix it names in each place, that lead nowhere as they are."""
    catalog: Namesakes


@dataclass
class Weighed:
    """What became of the fits of one writer."""

    accepted: list[tuple[Fit, Basis]] = field(default_factory=list)
    weak: list[Fit] = field(default_factory=list)
    """Nothing speaks against these, and other writers may yet speak for them."""
    doubted: list[tuple[list[Fit], Doubt]] = field(default_factory=list)
    refuted: list[Fit] = field(default_factory=list)
    """The writer means these names as they are."""


def weigh(contests: list[list[Fit]], context: Context) -> Weighed:
    """Judges all the groups of one writer together."""
    weighed = Weighed()
    winners = list(_unopposed([fits[0] for fits in contests if len(fits) == 1], context, weighed))
    proven = {change for change, fits in _by_change(winners).items() if _is_proven(fits, context)}
    for fits in (fits for fits in contests if len(fits) > 1):
        favoured = [fit for fit in fits if fit.change in proven or fit.to.database in context.homes]
        if len(favoured) == 1 and not any(columns_favour(other, favoured[0]) for other in fits):
            winners += _unopposed(favoured, context, weighed)
        elif any(map(_is_worth_asking, fits)) and not _sound_tables(fits[0], context):
            weighed.doubted.append((fits, Doubt.RIVALS))
    winners = list(_one_for_each_database(winners, weighed))
    proven |= {change for change, fits in _by_change(winners).items() if _is_proven(fits, context)}
    repeated = _repeated_mistakes(winners, proven)
    for fit in winners:
        change, is_usual = fit.change, not _needs_more(fit, context)
        if not fit.is_distinctive:
            fit.leave_out(fit.contradicted)  # `customers` alone may be any of many
        if fit.risk is Risk.SPELLING and (fit.support or change in proven):
            weighed.accepted.append((fit, Basis.SUPPORT if change in proven else Basis.SPELLING))
        elif change in proven and (fit.explains_half or (is_usual and fit.is_distinctive)):
            weighed.accepted.append((fit, Basis.SUPPORT))
        elif fit.is_odd_one_out or not _is_worth_asking(fit):
            continue
        elif not is_usual:
            weighed.doubted.append(([fit], Doubt.TOO_FEW if fit.risk < Risk.HIGH else Doubt.MAY_BE_A_COPY))
        elif fit.support == fit.applies and _columns_tell(fit):
            weighed.accepted.append((fit, Basis.COLUMNS))
        elif fit in repeated:
            weighed.accepted.append((fit, Basis.SAME_MISTAKE))
        else:
            weighed.weak.append(fit)
    return weighed


def pool(writers: list[Weighed]) -> None:
    """Many small writers, such as the flows of one Airflow, prove together what none does alone."""
    explained: dict[object, set[tuple[Place, str]]] = defaultdict(set)
    named: dict[object, set[tuple[Place, str]]] = defaultdict(set)
    wanted = {_pooled_by(fit) for each in writers for fit in each.weak}
    for each in writers:
        for fit in (*(fit for fit, _ in each.accepted), *each.weak):
            if (key := _pooled_by(fit)) in wanted:
                place = fit.group.place
                explained[key].update((place, table) for table in fit.tables - fit.contradicted)
                named[key].update((place, table) for table in fit.group.tables)
    for each in writers:
        for fit in each.weak:
            key = _pooled_by(fit)
            tables, of = len(explained[key]), len(named[key])
            if _is_enough(tables, of) and (fit.is_distinctive or fit.confirmed or fit.support == fit.applies):
                each.accepted.append((fit, Basis.OTHER_WRITERS))
            else:
                each.doubted.append(([fit], Doubt.TOO_FEW))
        each.weak = []


def doubt_disputed(writers: list[Weighed]) -> None:
    """Where one writer rightly names a table that was never ingested, so may another that names it."""
    rightly = {
        (fit.group.place, table) for each in writers for fit in each.refuted for table in fit.group.tables
    }
    for each in writers if rightly else ():
        disputed = {
            fit
            for fit, _ in each.accepted
            if any((fit.group.place, table) in rightly for table in fit.tables)
        }
        each.doubted += [([fit], Doubt.SOUND_REFERENCES) for fit, _ in each.accepted if fit in disputed]
        each.accepted = [(fit, basis) for fit, basis in each.accepted if fit not in disputed]


def _pooled_by(fit: Fit) -> object:
    """That one database has the wrong environment says nothing of another."""
    return fit.change, fit.group.place.database if fit.change.env != fit.change.to_env else None


def _unopposed(fits: list[Fit], context: Context, weighed: Weighed) -> Iterator[Fit]:
    """Those against which the writer's other references do not speak."""
    stays = {
        (fit.change.platform, fit.change.env) for fit in fits if fit.explains_half and not _moves_env(fit)
    }
    support = {change: sum(fit.support for fit in same) for change, same in _by_change(fits).items()}
    reached = {fit.to for fit in fits if fit.risk < Risk.HIGH}
    for fit in fits:
        place, sound = fit.group.place, _sound_tables(fit, context)
        if fit.change.suffix and fit.risk >= Risk.HIGH:
            fit.applies += context.unexplained.get(place, 0)
        if fit.risk is Risk.SPELLING:
            yield fit
        elif sound and support[fit.change] < _FEW_SOUND * sound:
            weighed.refuted.append(fit)
        elif not (doubt := _doubt(fit, context, stays, reached)):
            yield fit
        elif _is_worth_asking(fit):
            weighed.doubted.append(([fit], doubt))


def _doubt(fit: Fit, context: Context, stays: set[tuple[str, str]], reached: set[Place]) -> Doubt | None:
    """The writer's other changes keep the environments in `stays`, and lead to the places in `reached`."""
    place, change = fit.group.place, fit.change
    if _sound_tables(fit, context) or _knows_the_system(fit, context):
        return Doubt.SOUND_REFERENCES
    if _moves_env(fit) and (place[:2] in stays or context.catalog.has_schema(place)):
        return Doubt.SOUND_REFERENCES
    if leads_out_of_production(change, is_instance=fit.keeps_full_name):
        return Doubt.MAY_BE_A_COPY
    # A writer that knows the name of one schema or database does not mean it by the name of another.
    is_another = change.replaces and fit.risk >= Risk.HIGH and not fit.keeps_full_name
    return Doubt.MAY_BE_A_COPY if is_another and (fit.to in reached or fit.to.key in context.sound) else None


def _knows_the_system(fit: Fit, context: Context) -> bool:
    """Whether the writer rightly names tables in the database, or on the platform, that it would leave."""
    place, change = fit.group.place, fit.change
    if change.platform != change.to_platform:
        is_alias = platforms.are_one_product(change.platform, change.to_platform)
        return not is_alias and change.head != change.to_head and place[:2] in context.sound_in_env
    return _leaves_its_database(fit) and place.database in context.sound_databases


def _leaves_its_database(fit: Fit) -> bool:
    """Whether it puts an instance before a name that is whole without one."""
    place = fit.group.place
    is_prefixed = not fit.change.head and fit.to.database != place.database and not _moves_env(fit)
    return is_prefixed and len(place.parts) > 1


def _one_for_each_database(fits: list[Fit], weighed: Weighed) -> Iterator[Fit]:
    """A database is in one instance. If a schema of it is only in another, this one never had it ingested."""
    support: dict[Place, dict[tuple[str, Place], int]] = defaultdict(lambda: defaultdict(int))
    for fit in fits:
        support[fit.group.place.database][fit.to.platform, fit.to.database] += fit.support
    for fit in fits:
        place, rivals = fit.group.place, support[fit.group.place.database]
        own = rivals[fit.to.platform, fit.to.database]
        is_bare = len(place.parts) < 2 or not fit.change.adds
        if is_bare or sum(other >= own for other in rivals.values()) == 1:
            yield fit
        elif _is_worth_asking(fit):
            weighed.doubted.append(([fit], Doubt.RIVALS))


def _is_proven(fits: list[Fit], context: Context) -> bool:
    """Whether one writer's references are enough for one change."""
    if fits[0].risk is Risk.PERSON:
        return False
    needs_more = any(_needs_more(fit, context) for fit in fits)
    counted = fits if needs_more else [fit for fit in fits if fit.explains_half]
    tables, of = sum(fit.support for fit in counted), sum(fit.applies for fit in counted)
    is_strong = tables >= _STRONG_TABLES and tables >= _STRONG_SHARE * of
    confirmed = any(fit.confirmed for fit in counted)
    distinctive = any(fit.is_distinctive for fit in counted)
    if needs_more:
        # Any two tables share a column such as `id`.
        telling = any(has > 1 and not lacks for fit in counted for has, lacks in fit.columns.values())
        names_tell = not fits[0].change.suffix and (distinctive or not fits[0].is_within_schema)
        return is_strong and (telling or names_tell)
    if any(map(_lacks_only_the_instance, fits)):
        return True
    return _is_enough(tables, of) and (distinctive or confirmed or is_strong or tables == of)


def _lacks_only_the_instance(fit: Fit) -> bool:
    is_whole = fit.change.causes == ("missing_instance",) and fit.keeps_full_name and fit.is_distinctive
    return is_whole and fit.support >= max(_STRONG_TABLES, _FULL_NAME_SHARE * fit.applies)


def _is_enough(tables: int, of: int) -> bool:
    return tables >= 2 and 2 * tables + (tables > 2) > of


def _needs_more(fit: Fit, context: Context) -> bool:
    """A place that really exists is seldom named by mistake."""
    place = fit.group.place
    if fit.risk is Risk.SPELLING:
        return False
    is_by_database = _moves_env(fit) or _leaves_its_database(fit)
    exists = context.catalog.has_database(place) if is_by_database else context.catalog.has_schema(place)
    return fit.risk >= Risk.HIGH or (bool(place.parts) and exists)


def _sound_tables(fit: Fit, context: Context) -> int:
    place = fit.group.place
    return context.sound_in_env.get(place[:2], 0) if _moves_env(fit) else context.sound.get(place.key, 0)


def _is_worth_asking(fit: Fit) -> bool:
    if fit.risk < Risk.HIGH or _keeps_schema(fit):
        return fit.support > (fit.risk is Risk.PERSON) and fit.explains_half
    return fit.support > 1 and fit.support >= _STRONG_SHARE * fit.applies


def _keeps_schema(fit: Fit) -> bool:
    return fit.is_distinctive and not fit.change.suffix and fit.to.parts[-1:] == fit.group.place.parts[-1:]


def _columns_tell(fit: Fit) -> bool:
    """A copy has the same columns, so they tell only where the name merely lacks a part."""
    lacks_a_part = fit.change.causes == ("missing_instance",)
    return lacks_a_part and any(has >= _TELLING_COLUMNS and not lacks for has, lacks in fit.columns.values())


def _repeated_mistakes(fits: list[Fit], proven: set[Change]) -> set[Fit]:
    """Those that explain all their tables, by a mistake that the writer makes elsewhere too."""
    whole = [fit for fit in fits if fit.support == fit.applies]
    telling = [fit for fit in whole if fit.is_distinctive or fit.confirmed]
    kinds = {_kind(change) for change in proven}
    lacking = Counter(_kind(fit.change) for fit in telling if fit.change.causes == ("missing_instance",))
    kinds.update(kind for kind, places in lacking.items() if places > 1)
    # One `env` or instance in a recipe is applied to all its platforms.
    anywhere = {_on_any_platform(change) for change in proven} - {None}
    proven_on = {change.platform for change in proven}
    elsewhere = [fit for fit in whole if fit.change.platform not in proven_on]
    return {fit for fit in telling if _kind(fit.change) in kinds} | {
        fit for fit in elsewhere if _on_any_platform(fit.change) in anywhere
    }


def _kind(change: Change) -> tuple[str, str, tuple[str, ...]]:
    return change.platform, change.to_platform, change.causes


def _on_any_platform(change: Change) -> Change | None:
    return change._replace(platform="", to_platform="") if change.platform == change.to_platform else None


def _moves_env(fit: Fit) -> bool:
    return fit.change.env != fit.change.to_env


def _by_change(fits: Iterable[Fit]) -> dict[Change, list[Fit]]:
    found = defaultdict(list)
    for fit in fits:
        found[fit.change].append(fit)
    return found
