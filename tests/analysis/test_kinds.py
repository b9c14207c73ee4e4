"""A kind of mistake or of evidence stays only if some made-up estate gets worse without it."""

from collections import Counter

import pytest

from streamheal.analysis import estate as estate_module
from streamheal.analysis.matching.decide import EVIDENCE
from streamheal.analysis.matching.gather import gather
from streamheal.analysis.mistakes import MISTAKES, mistakes_in
from streamheal.analysis.mistakes.kind import Risk
from tests.support.estates import make_estate

SEEDS = range(40)
KINDS = {each.title: (MISTAKES, each) for each in MISTAKES} | {
    each.__module__: (EVIDENCE, each) for each in EVIDENCE
}


def harm(truth, arguments):
    """How many names are wrongly healed for all writers, planned, recommended and offered, and rightly."""
    mistakes_in.cache_clear()
    evidence, counts = gather(*arguments), Counter()
    offered = [each for question in evidence.questions for each in question.alternatives]
    recommended = [each for each in offered if each.leans and not each.has_objection]
    planned = evidence.corrections
    for_all = [each for each in planned if each.risk <= Risk.NO_REAL_NAME]
    for level, corrections in enumerate([for_all, planned, planned + recommended, planned + offered]):
        for name, target in {pair for each in corrections for pair in each.targets.items()}:
            is_right = truth.get(name) == target
            counts[level, is_right] += -1 if is_right else 1
    return counts


@pytest.fixture(scope="module")
def estates():
    """By seed: the truth, what the planner is given, and its harm with every kind in place."""
    return {}


@pytest.fixture
def estate_of(plans, estates, monkeypatch):
    def read(seed):
        if seed not in estates:
            made, given = make_estate(seed), []
            monkeypatch.setattr(estate_module, "gather", lambda *each: given.extend(each) or gather(*each))
            plans.run("plan", made.items, "--check")
            tables = given[0].described
            locations = given.pop()(tables)  # the next estate takes the place of this one's file
            given.append(lambda _: locations)
            estates[seed] = made.truth, given, harm(made.truth, given)
        return estates[seed]

    return read


@pytest.mark.parametrize(("kinds", "kind"), KINDS.values(), ids=KINDS)
def test_some_estate_gets_worse_without_it(estate_of, kinds, kind):
    def is_worse_without(seed):
        truth, arguments, with_it = estate_of(seed)
        at = kinds.index(kind)
        del kinds[at]
        try:
            without = harm(truth, arguments)
        finally:
            kinds.insert(at, kind)
            mistakes_in.cache_clear()
        return any(without[key] > with_it[key] for key in {*without, *with_it})

    assert any(map(is_worse_without, SEEDS))
