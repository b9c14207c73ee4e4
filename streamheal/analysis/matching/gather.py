"""Runs the steps in order: respell, try changes, set rivals against each other, weigh."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain

from streamheal.analysis.inventory import Inventory
from streamheal.analysis.matching.changes import Change, Place, split
from streamheal.analysis.matching.fits import Fit, Fitter, Group, spellings
from streamheal.analysis.matching.model import Correction, Evidence, Question, Respelling
from streamheal.analysis.matching.namesakes import Places, place_key, take_apart
from streamheal.analysis.matching.needs import needs
from streamheal.analysis.matching.rivals import contests
from streamheal.analysis.matching.weighing import Basis, Context, Doubt, Weighed, doubt_disputed, pool, weigh
from streamheal.analysis.mentions import Mentions
from streamheal.analysis.writers import RUNS, Writer
from streamheal.heal import Healer
from streamheal.lineage.graph import Graph, GraphEdge
from streamheal.names.places import PATH_PLATFORMS
from streamheal.names.rules import RULES
from streamheal.names.urns import DatasetUrn, parse_dataset
from streamheal.settings import HealSettings

_Unknown = dict[str, tuple[DatasetUrn, dict[str, tuple[str, ...]]]]


def gather(inventory: Inventory, mentions: Mentions, edges: Iterable[GraphEdge]) -> Evidence:
    """It rests on the data alone, so no setting changes it."""
    evidence = Evidence()
    unknown = _respell(inventory, dict.fromkeys(chain.from_iterable(mentions.doubtful.values())), evidence)
    fitter = Fitter(inventory, Graph(edges, meant=dict(evidence.meant)), unknown)
    weighed = {
        writer: _weigh_writer(writer, names, fitter, mentions, evidence)
        for writer in sorted(mentions.doubtful.keys() - {RUNS})
        if (names := mentions.doubtful[writer].keys() & unknown.keys())
    }
    pool(list(weighed.values()))
    doubt_disputed(list(weighed.values()))
    summary = _Summary(fitter, mentions)
    for each in weighed.values():
        evidence.corrections += summary.corrections(each.accepted)
        evidence.questions += summary.questions(each.doubted)
        evidence.ties |= summary.ties(fit.group for fit, _ in each.accepted)
    _settle(evidence, inventory)
    _add_runs(evidence, mentions)
    unexplained = unknown.keys() - evidence.meant.keys() - evidence.undecided
    for used in mentions.doubtful.values():
        for name in used.keys() & unexplained:
            reading = fitter.reading[name]
            if fitter.namesakes.is_too_common(reading.place, reading.table):
                evidence.ties[name] = []
                evidence.undecided.add(name)
            else:
                evidence.never_ingested[name] += used[name].references
    evidence.needs = needs(evidence, inventory, mentions)
    return evidence


def _respell(inventory: Inventory, names: Iterable[str], evidence: Evidence) -> _Unknown:
    """Notes what the built-in rules find. Returns the other names, each with its spellings."""
    healer = Healer(inventory.table, HealSettings(rules=RULES, stubs="merge"))
    unknown: _Unknown = {}
    for name in names:
        if (urn := parse_dataset(name)) is None:
            continue
        if len(casings := inventory.casings(urn.key)) == 1:  # as most are, and quicker than the healer
            evidence.respelled[name], evidence.meant[name] = Respelling(casings[0], "case"), casings[0]
            continue
        spelled = spellings(urn)
        if casings or len(spelled) > 1 or urn.platform in PATH_PLATFORMS:
            found = healer.resolve(name)
            if found.urn in inventory.described:
                evidence.respelled[name] = Respelling(found.urn, found.rule or "")
                evidence.meant[name] = found.urn
                continue
            if len(tied := {each for key in found.keys for each in inventory.casings(key)}) > 1:
                evidence.ties[name] = sorted(tied)
                continue
        unknown[name] = urn, spelled
    return unknown


def _weigh_writer(
    writer: Writer, names: set[str], fitter: Fitter, mentions: Mentions, evidence: Evidence
) -> Weighed:
    groups = fitter.groups(writer, names)
    found = [each for group in groups for each in contests(fitter.fits(group, mentions.doubtful[writer]))]
    if not found:
        return Weighed()
    places = Places()
    respelled = {
        each.urn: None for name in mentions.doubtful[writer] if (each := evidence.respelled.get(name))
    }
    sound = Counter(map(place_key, mentions.sound[writer] | respelled))
    in_env: Counter[tuple[str, str]] = Counter()
    for (platform, env, _), tables in sound.items():
        in_env[platform, env] += tables
    databases = {_database(*key) for key in sound}
    homes = {places.locate(*take_apart(urn))[0].database for urn in mentions.holders[writer]}
    plain = {group.place: len(group.tables) for group in groups if not group.suffix}
    return weigh(found, Context(sound, in_env, databases, homes, plain, fitter.namesakes))


@lru_cache(100_000)
def _database(platform: str, env: str, text: str) -> Place:
    """Of the place with this key."""
    return Place(platform, env, split(f"{text}_")[0]).database


class _Summary:
    """Adds the fits of one writer up, change by change."""

    def __init__(self, fitter: Fitter, mentions: Mentions) -> None:
        self._fitter = fitter
        self._mentions = mentions

    def corrections(self, accepted: Sequence[tuple[Fit, Basis]]) -> list[Correction]:
        by_change: dict[Change, list[tuple[Fit, Basis]]] = defaultdict(list)
        for fit, basis in accepted:
            by_change[fit.change].append((fit, basis))
        found = (
            self._correction([fit for fit, _ in same], same[0][1]) for _, same in sorted(by_change.items())
        )
        return [each for each in found if each.targets]

    def questions(self, doubted: Sequence[tuple[list[Fit], Doubt]]) -> list[Question]:
        """The same choice in several schemas is one question."""
        by_choice: dict[tuple[Doubt, tuple[Change, ...]], list[list[Fit]]] = defaultdict(list)
        for fits, doubt in doubted:
            ordered = sorted(fits, key=lambda fit: fit.change)
            by_choice[doubt, tuple(fit.change for fit in ordered)].append(ordered)
        questions = []
        for (doubt, _), schemas in sorted(by_choice.items()):
            found = (self._correction(fits, None) for fits in zip(*schemas, strict=True))
            if alternatives := tuple(each for each in found if each.targets):
                questions.append(Question(doubt, alternatives))
        return questions

    def ties(self, groups: Iterable[Group]) -> dict[str, list[str]]:
        return {
            name: sorted(filter(None, {self._fitter.target(fit, name) for fit in fits}))
            for group in groups
            for table, fits in group.tied.items()
            for name in group.tables[table]
        }

    def _correction(self, fits: Sequence[Fit], basis: Basis | None) -> Correction:
        fitter, change, writer = self._fitter, fits[0].change, fits[0].group.writer
        mentions, spelled, kept = self._mentions.doubtful[writer], fitter.places.spelled, len(change.head)
        targets = {
            name: target
            for fit in fits
            for table in fit.tables
            for name in fit.group.tables[table]
            if (target := fitter.target(fit, name))
        }
        columns = [counts for fit in fits for counts in fit.columns.values()]
        return Correction(
            change,
            "".join(spelled[fits[0].group.place][:kept]),
            "".join(fitter.namesakes.places.spelled[fits[0].to][: len(change.to_head)]),
            (writer,),
            self._mentions.connector(writer),
            basis,
            frozenset(spelled[fit.group.place][kept:] for fit in fits),
            targets,
            sum(fit.applies for fit in fits),
            sum(mentions[name].references for name in targets),
            sum(has for has, _ in columns),
            sum(lacks for _, lacks in columns),
            frozenset(rule for name in targets for rule in fitter.reading[name].rules),
        )


def _settle(evidence: Evidence, inventory: Inventory) -> None:
    """Gives each name the one meaning on which its writers agree."""
    disputed = evidence.disputed
    for correction in evidence.corrections:
        for name, target in correction.targets.items():
            if evidence.meant.setdefault(name, target) != target:
                disputed.add(name)
                evidence.ties[name] = sorted({*evidence.ties.get(name, [evidence.meant[name]]), target})
    for name in disputed & inventory.stubs.keys():
        del evidence.meant[name]
    asked = {
        name for question in evidence.questions for each in question.alternatives for name in each.targets
    }
    evidence.undecided = (asked | evidence.ties.keys()) - evidence.meant.keys()


def _add_runs(evidence: Evidence, mentions: Mentions) -> None:
    """Runs of no known pipeline prove nothing, and follow the writers that use the same names."""
    left = mentions.doubtful.get(RUNS, {}).keys() - evidence.ties.keys()
    for at, correction in enumerate(evidence.corrections):
        if not correction.writers[0].pipeline and not left.isdisjoint(correction.targets):
            evidence.corrections[at] = replace(correction, writers=(*correction.writers, RUNS))
