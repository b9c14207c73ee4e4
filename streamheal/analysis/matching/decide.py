"""Adds the clues up, and decides which changes are accepted, which a person is asked about, and which go."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from streamheal.analysis.evidence import (
    catalog,
    columns,
    graph,
    other_writers,
    own_name,
    own_references,
    support,
    words,
)
from streamheal.analysis.evidence.clue import OBJECTION, Clue
from streamheal.analysis.matching.context import FitContext
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.mistakes.kind import Risk
from streamheal.analysis.writers import Writer

EVIDENCE: list[Callable[[Fit, FitContext], Iterable[Clue]]] = [
    support.clues,
    columns.clues,
    catalog.clues,
    own_references.clues,
    other_writers.clues,
    graph.clues,
    words.clues,
    own_name.clues,
]

TO_ACCEPT = {Risk.SAME_TABLE: 1, Risk.NO_REAL_NAME: 3, Risk.SELDOM_REAL: 3, Risk.COULD_BE_A_COPY: 6}
"""The score from which a change is planned. One that looks like a copy never is."""
TO_RECOMMEND = {
    Risk.SAME_TABLE: 1,
    Risk.NO_REAL_NAME: 2,
    Risk.SELDOM_REAL: 2,
    Risk.COULD_BE_A_COPY: 5,
    Risk.LOOKS_LIKE_A_COPY: 7,
}
"""The score from which a person is advised to accept it."""

_ROUNDS = (Risk.SELDOM_REAL, Risk.COULD_BE_A_COPY, Risk.COULD_BE_A_COPY)
"""The highest risk that each round accepts. What one round finds, for or against, is evidence in the next."""


@dataclass
class Decisions:
    """What became of the leading fits."""

    accepted: list[Fit] = field(default_factory=list)
    open: list[list[Fit]] = field(default_factory=list)
    """Each list is one choice for a person."""
    refuted: dict[Writer, set[str]] = field(default_factory=dict)
    """The names that the evidence says each writer means as they are written."""


def decide(contests: Sequence[list[Fit]], context: FitContext) -> Decisions:
    """Each contest has the fits that explain one group of names equally well. Mostly that is a single one."""
    decisions, weighed_with = Decisions(), dict[Fit, object]()
    for highest_risk in _ROUNDS:
        for fit in chain.from_iterable(contests):
            if weighed_with.get(fit) != (findings := context.findings_on(fit)):
                weighed_with[fit] = findings
                fit.clues = tuple(clue for clues in EVIDENCE for clue in clues(fit, context))
        still_open = []
        for rivals in contests:
            winner = _winner(rivals)
            if winner and winner.risk <= highest_risk and winner.score >= TO_ACCEPT[winner.risk]:
                decisions.accepted.append(winner)
                context.note_accepted(winner)
            else:
                still_open.append(rivals)
                if len(rivals) == 1 and _shows_a_copy(rivals[0]):
                    context.note_copy(rivals[0])
        contests = still_open
    for rivals in contests:
        if offered := [fit for fit in rivals if not _is_vetoed(fit)]:
            decisions.open.append(offered)
        if all(map(_shows_a_copy, rivals)):
            decisions.refuted.setdefault(rivals[0].group.writer, set()).update(
                *(fit.targets for fit in rivals)
            )
    for fit in (*decisions.accepted, *(fit for rivals in decisions.open for fit in rivals)):
        fit.leave_out(context.loops(fit).tables)
        if not fit.is_distinctive:
            fit.leave_out(fit.contradicted)  # `customers` alone may be any of many tables
    return decisions


def _winner(rivals: list[Fit]) -> Fit | None:
    possible = [fit for fit in rivals if not _is_vetoed(fit)]
    if len(possible) > 1:
        possible = [fit for fit in possible if any(clue.settles_a_tie for clue in fit.clues)]
    return possible[0] if len(possible) == 1 else None


def _is_vetoed(fit: Fit) -> bool:
    return any(clue.weight < OBJECTION for clue in fit.clues)


def _shows_a_copy(fit: Fit) -> bool:
    return any(clue.shows_a_copy for clue in fit.clues)
