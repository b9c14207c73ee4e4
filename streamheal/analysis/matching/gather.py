"""Runs the steps in order: respell, find moves, try changes, weigh them, and look up what is left."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from streamheal.analysis.inventory import Inventory
from streamheal.analysis.matching.context import FitContext
from streamheal.analysis.matching.corrections import corrections_of, questions_of
from streamheal.analysis.matching.decide import decide
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.matching.fitter import Fitter, NameSpellings, spellings
from streamheal.analysis.matching.lookups import NameLookups, ReadLocations
from streamheal.analysis.matching.model import Evidence, Respelling
from streamheal.analysis.matching.moves import find_moves
from streamheal.analysis.matching.needs import needs
from streamheal.analysis.matching.rivals import leading_fits
from streamheal.analysis.matching.shared_names import ask_about_shared_names, entities_left
from streamheal.analysis.matching.views import Views
from streamheal.analysis.matching.whole_names import whole_name_questions
from streamheal.analysis.mentions import Mentions
from streamheal.analysis.mistakes.kind import Risk
from streamheal.analysis.writers import RUNS
from streamheal.heal import Healer
from streamheal.lineage.graph import Graph, GraphEdge
from streamheal.names.places import PATH_PLATFORMS
from streamheal.names.rules import RULES
from streamheal.names.urns import DatasetUrn, parse_dataset
from streamheal.settings import HealSettings

_Unknown = dict[str, tuple[DatasetUrn, NameSpellings]]


def gather(
    inventory: Inventory,
    mentions: Mentions,
    edges: Iterable[GraphEdge],
    views: Views,
    locations: ReadLocations,
) -> Evidence:
    """Finds out what each name stands for. That rests on the data alone, so no setting changes it."""
    evidence = Evidence()
    unknown = _respell(inventory, dict.fromkeys(chain.from_iterable(mentions.doubtful.values())), evidence)
    respelled = dict(evidence.meant)
    graph, fitter = Graph(edges, meant=respelled), Fitter(inventory, views, unknown)

    moves, evidence.possible_moves = find_moves(inventory, fitter.namesakes.schemas, views, graph, mentions)
    moved = {name for move in moves for name in move.targets}
    contests = _try_changes(unknown.keys() - moved, fitter, mentions, evidence)
    leaders = list(chain.from_iterable(contests))
    decisions = decide(contests, FitContext(leaders, fitter.namesakes, graph, mentions, respelled))
    ask_about_shared_names(decisions, mentions)
    evidence.corrections = [*moves, *corrections_of(decisions.accepted, fitter, mentions)]
    evidence.questions = questions_of(decisions.open, fitter, mentions)
    evidence.left_in = entities_left(evidence.corrections, mentions)
    evidence.refuted_for = decisions.refuted
    evidence.refuted = set().union(*decisions.refuted.values())
    evidence.schemas = fitter.namesakes.schemas
    _add_runs(evidence, mentions)
    _sort_names(evidence, inventory)

    left = {name: unknown[name] for name in unknown.keys() - evidence.meant.keys() - evidence.undecided}
    evidence.questions += whole_name_questions(left, NameLookups(inventory, locations), graph, mentions)
    for name in left:
        if fitter.namesakes.is_too_common(fitter.reading[name].place, fitter.reading[name].table):
            evidence.ties.setdefault(name, [])
    _sort_names(evidence, inventory)
    for used in mentions.doubtful.values():
        for name in (used.keys() & left.keys()) - evidence.undecided:
            evidence.never_ingested[name] += used[name].references
    evidence.needs = needs(evidence, inventory, mentions)
    return evidence


def _respell(inventory: Inventory, names: Iterable[str], evidence: Evidence) -> _Unknown:
    """Notes what the built-in rules find. Returns the other names, each with its spellings."""
    healer = Healer(inventory.table, HealSettings(rules=RULES, stubs="merge"))
    unknown: _Unknown = {}
    for name in names:
        if (urn := parse_dataset(name)) is None:
            if (found := healer.resolve(name)).urn in inventory.described:  # it has a bare comma
                evidence.respelled[name] = Respelling(found.urn, found.rule or "")
                evidence.meant[name] = found.urn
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


def _try_changes(names: set[str], fitter: Fitter, mentions: Mentions, evidence: Evidence) -> list[list[Fit]]:
    """For each group of names, the changes that explain it best. Single names that tie go to `evidence`."""
    contests = []
    for writer in sorted(mentions.doubtful.keys() - {RUNS}):
        used = mentions.doubtful[writer]
        for group in fitter.groups(writer, used.keys() & names):
            leaders, ties = leading_fits(fitter.fits(group, used))
            contests += leaders
            evidence.ties |= ties
    return contests


def _sort_names(evidence: Evidence, inventory: Inventory) -> None:
    """Fills `meant` from the corrections, and `undecided` from the questions and ties."""
    meant = evidence.meant
    for correction in evidence.corrections:
        for name, target in correction.targets.items():
            if name not in inventory.described:
                meant[name] = min(target, meant.get(name, target))
    asked = (each.targets for question in evidence.questions for each in question.alternatives)
    evidence.undecided = set(evidence.ties).union(*asked) - meant.keys()


def _add_runs(evidence: Evidence, mentions: Mentions) -> None:
    """Runs of no known pipeline prove nothing, and follow the writers that use the same names.

    They do not where the name could be a copy's, since a rule cannot tell whose run it is.
    """
    left = mentions.doubtful.get(RUNS, {}).keys() - evidence.ties.keys()
    for at, each in enumerate(evidence.corrections if left else ()):
        if (
            each.risk < Risk.COULD_BE_A_COPY
            and not each.writers[0].pipeline
            and not left.isdisjoint(each.targets)
        ):
            evidence.corrections[at] = replace(each, writers=(*each.writers, RUNS))
