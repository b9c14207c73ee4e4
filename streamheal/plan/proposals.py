"""Describes each new rule and each open choice: its evidence, what it would mend, and the advice."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from more_itertools import map_reduce

from streamheal.analysis.advice.advisor import Advisor
from streamheal.analysis.estate import Estate
from streamheal.analysis.matching.model import Correction, combine
from streamheal.analysis.mistakes.kind import Risk
from streamheal.names.display import visible
from streamheal.names.urns import parse_field
from streamheal.plan.choices import id_of
from streamheal.plan.draft import Draft
from streamheal.plan.model import Proposed, Undecided
from streamheal.plan.rewrites import PlannedRule, as_written

_MAX_FIXES = 5


def describe_draft(draft: Draft, estate: Estate) -> tuple[list[Proposed], list[Undecided]]:
    """The rewrites that the evidence supports, and the choices, those that would mend most first."""
    rules = [rule for rule in draft.known if rule.rewrite.name not in draft.kept.removed] + draft.rules
    alternatives = [each for choice in draft.choices for each in choice.alternatives]
    totals = [each.total for each in rules] + [each.total for each in alternatives]
    edges = dict(zip(map(id, totals), _count_edges(estate, totals), strict=True))
    advisor = Advisor(estate)

    def proposed(
        own: Sequence[PlannedRule], total: Correction, recommendation: str | None, *, is_open: bool
    ) -> Proposed:
        return Proposed(
            rewrite=as_written(own[0].rewrite),
            writers=list(dict.fromkeys(writer.name for writer in total.writers)),
            causes=total.causes,
            basis=None if is_open else _basis(total),
            tables=total.tables,
            of_tables=max(total.applies, total.tables),
            references=total.references,
            columns_found=total.columns_found,
            columns_lacking=total.columns_lacking,
            before=total.example[0],
            after=total.example[1],
            fix=_fix([each for rule in own for each in rule.corrections], advisor),
            id=id_of(total),
            mistakes=total.titles,
            more_rewrites=[as_written(rule.rewrite) for rule in own[1:]],
            speaks_for=[clue.text for clue in total.clues if clue.weight > 0],
            against=[clue.text for clue in total.clues if clue.weight < 0],
            table_edges=edges[id(total)][0],
            column_edges=edges[id(total)][1],
            recommendation=recommendation,
        )

    undecided = []
    for choice in draft.choices:
        offered = [
            proposed(own, each.total, each.recommendation, is_open=True)
            for each in choice.alternatives
            if (own := draft.maker.rules_for(each.corrections))
        ]
        undecided += [Undecided(choice.reason, offered)] if offered else []
    undecided.sort(key=lambda each: -max(one.table_edges for one in each.alternatives))
    return [proposed([rule], rule.total, None, is_open=False) for rule in rules], undecided


def _basis(correction: Correction) -> str:
    """The kind of evidence that decided it."""
    strongest = max(correction.clues, key=lambda clue: clue.weight)
    if correction.risk is Risk.SAME_TABLE and correction.tables == 1:
        return "spelling"
    return (
        "support"
        if any(clue.kind == "support" and clue.weight > 1 for clue in correction.clues)
        else strongest.kind
    )


def _fix(corrections: list[Correction], advisor: Advisor) -> str:
    """Where several recipes make the mistake, each has a fix of its own."""
    if corrections[0].is_move:
        return "give each recipe and job that refers to these tables their new names"
    if corrections[0].is_whole_name:
        return "name each table as the connector of its platform does"
    recipes = combine(corrections)
    if len(recipes) == 1:
        return advisor.fix_for(recipes[0])
    same = map_reduce(recipes[:_MAX_FIXES], advisor.fix_for, _name_of_recipe)
    return "; ".join(f"for {' and '.join(names)}, {fix}" for fix, names in same.items())


def _name_of_recipe(correction: Correction) -> str:
    writer = correction.writers[0]
    return visible(writer.pipeline or correction.connector or writer.name)


def _count_edges(estate: Estate, corrections: Sequence[Correction]) -> list[tuple[int, int]]:
    """For each correction, how many table edges and column edges have one of its names at an end."""
    by_name: dict[str, tuple[int, ...]] = defaultdict(tuple)
    for at, correction in enumerate(corrections):
        own = (at,)
        for name in correction.targets:
            by_name[name] += own
    columns = ((_table_of(start), _table_of(end)) for start, end, _ in estate.stored.column_edges())
    counts = (_count(edges, by_name, len(corrections)) for edges in (estate.edges, columns))
    return list(zip(*counts, strict=True)) if corrections else []


def _count(edges: Iterable[tuple[str, str]], by_name: Mapping[str, tuple[int, ...]], size: int) -> list[int]:
    counts = [0] * size
    for start, end in edges:
        if start in by_name or end in by_name:
            for at in {*by_name.get(start, ()), *by_name.get(end, ())}:
                counts[at] += 1
    return counts


def _table_of(column: str) -> str:
    field = parse_field(column)
    return field[0] if field else ""
