"""Adds up the fits of each writer, change by change, into corrections and questions."""

from collections.abc import Iterable, Sequence

from more_itertools import map_reduce

from streamheal.analysis.matching.decide import TO_RECOMMEND
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.matching.fitter import Fitter
from streamheal.analysis.matching.model import Correction, Question, strongest
from streamheal.analysis.mentions import Mentions
from streamheal.analysis.mistakes.kind import Risk


def corrections_of(accepted: Iterable[Fit], fitter: Fitter, mentions: Mentions) -> list[Correction]:
    """One for each writer, change, and database or schema that the change leaves as it is."""
    same = map_reduce(
        (fit for fit in accepted if fit.targets),
        lambda fit: (fit.group.writer, fit.change, fit.group.place.parts[: len(fit.change.head) + 1]),
    )
    return [_correction(same[key], fitter, mentions) for key in sorted(same)]


def questions_of(contests: Iterable[list[Fit]], fitter: Fitter, mentions: Mentions) -> list[Question]:
    """The same choice in several schemas of one writer is one question."""
    offered = (sorted((fit for fit in fits if fit.targets), key=lambda fit: fit.change) for fits in contests)
    same = map_reduce(
        filter(None, offered), lambda fits: (fits[0].group.writer, tuple(fit.change for fit in fits))
    )
    questions = []
    for key in sorted(same):
        alternatives = tuple(_correction(fits, fitter, mentions) for fits in zip(*same[key], strict=True))
        questions.append(Question(_reason(alternatives), alternatives))
    return questions


def _reason(alternatives: Sequence[Correction]) -> str:
    if len(alternatives) > 1:
        return "rivals"
    (correction,) = alternatives
    if against := [clue for clue in correction.clues if clue.weight < -1]:
        return min(against, key=lambda clue: clue.weight).kind
    return "may_be_a_copy" if correction.risk >= Risk.COULD_BE_A_COPY else "too_few"


def _correction(fits: Sequence[Fit], fitter: Fitter, mentions: Mentions) -> Correction:
    fits = sorted(fits, key=lambda fit: (-len(fit.tables), fit.group.place))
    first, spelled = fits[0], fitter.places.spelled
    change, writer, kept = first.change, first.group.writer, len(first.change.head)
    targets = {name: target for fit in fits for name, target in fit.targets.items()}
    columns = [counts for fit in fits for counts in fit.columns.values()]
    return Correction(
        change=change,
        head="".join(spelled[first.group.place][:kept]),
        to_head=fitter.real_head(change, change.applied_to(first.group.place)),
        titles=tuple(mistake.title for mistake in first.mistakes),
        causes=tuple(mistake.cause for mistake in first.mistakes),
        risk=max(fit.risk for fit in fits),
        writers=(writer,),
        connector=mentions.connector(writer),
        clues=strongest([fit.clues for fit in fits]),
        leans=not first.rivals and first.score >= TO_RECOMMEND[first.risk],
        schemas=frozenset(spelled[fit.group.place][kept:] for fit in fits),
        targets=targets,
        applies=sum(fit.applies for fit in fits),
        references=sum(mentions.doubtful[writer][name].references for name in targets),
        columns_found=sum(has for has, _ in columns),
        columns_lacking=sum(lacks for _, lacks in columns),
        rules=frozenset(rule for name in targets for rule in fitter.reading[name].rules),
    )
