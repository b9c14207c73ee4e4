"""What the names of flows, pipelines, schemas and buckets say."""

import re
from collections.abc import Iterator

from streamheal.analysis.evidence.clue import OBJECTION, Clue
from streamheal.analysis.matching.changes import split, take_apart
from streamheal.analysis.matching.context import FitContext
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.matching.words import NOT_LIVE, STAGING, first_of, words_in
from streamheal.analysis.mistakes.kind import Risk
from streamheal.analysis.writers import flow_of
from streamheal.names.display import short, visible

_CI_BUILD = re.compile(r"(?<![a-z])(?:pr|mr|ci|pull|build)[_-]?\d+")


def clues(fit: Fit, context: FitContext) -> Iterator[Clue]:
    if fit.rivals:
        yield from _names_this_rival(fit, context)
    if fit.risk >= Risk.SELDOM_REAL:
        yield from _works_on_test_data(fit, context)
    if fit.risk is Risk.SELDOM_REAL:
        yield from _runs_on_the_real_platform(fit, context)
    if fit.risk is Risk.LOOKS_LIKE_A_COPY:
        yield _in_the_names(fit)


def _words_of_writer(fit: Fit, context: FitContext) -> set[str]:
    """A flow's cluster is left out where it only repeats the environment of the names."""
    flows = {flow_of(job) for job in context.jobs_of(fit)}
    clusters = [flow.cluster for flow in flows if flow.cluster.upper() != fit.change.env]
    return set(words_in(fit.group.writer.pipeline, *(flow.name for flow in flows), *clusters))


def _names_this_rival(fit: Fit, context: FitContext) -> Iterator[Clue]:
    own = fit.names.new_words.difference(*(rival.names.new_words for rival in fit.rivals))
    if named := {word for word in own & _words_of_writer(fit, context) if not word.isdigit()}:
        text = f"The name of its flow, cluster or pipeline says '{visible(min(named))}'."
        yield Clue("words", 2, text, settles_a_tie=True)


def _runs_on_the_real_platform(fit: Fit, context: FitContext) -> Iterator[Clue]:
    """A flow's name will not do: `to_glue` may well read its tables elsewhere."""
    clusters = words_in(*(flow_of(job).cluster for job in context.jobs_of(fit)))
    if fit.change.to_platform in clusters and fit.change.platform not in clusters:
        yield Clue("words", 3, f"Its flow runs on {fit.change.to_platform}.")


def _works_on_test_data(fit: Fit, context: FitContext) -> Iterator[Clue]:
    """Such a writer is likely to mean a copy for tests, unless the real tables have the same word."""
    expected = set(words_in(fit.to.env, *fit.to.parts))
    written = set(words_in(*fit.group.place.parts))
    if word := _test_word(_words_of_writer(fit, context) - expected):
        text = f"The name of its flow, cluster or pipeline says '{word}'."
        yield Clue("may_be_a_copy", OBJECTION, text, shows_a_copy=True)
        return
    for urn in sorted(context.other_ends(fit)):
        outermost = split(take_apart(urn)[1])[0][:1]
        if _test_word(set(words_in(*outermost)) - expected - written):
            text = f"Its jobs also use {short(urn)}, which looks like a copy for tests."
            yield Clue("may_be_a_copy", OBJECTION, text, shows_a_copy=True)
            return


def _test_word(words: set[str]) -> str | None:
    return first_of(NOT_LIVE, words) or first_of(STAGING, words)


def _in_the_names(fit: Fit) -> Clue:
    names = fit.names
    if _CI_BUILD.search("".join(names.old_parts)) and not names.new_words:
        text = (
            "The written schema is the real one with the number of a CI build, which leaves no tables behind."
        )
        return Clue("words", 2, text)
    return Clue("may_be_a_copy", -1, "The names read like those of two different sets of tables.")
