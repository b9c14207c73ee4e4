"""Where the two names stand in the lineage graph. A copy has a place of its own there."""

from collections.abc import Iterator

from streamheal.analysis.evidence.clue import OBJECTION, VETO, Clue
from streamheal.analysis.matching.context import FitContext
from streamheal.analysis.matching.fits import Fit
from streamheal.analysis.mistakes.kind import Risk
from streamheal.analysis.writers import is_job
from streamheal.names.display import short
from streamheal.names.urns import DATASET_PREFIX

_DBT_NODE = f"{DATASET_PREFIX}dbt,"


def clues(fit: Fit, context: FitContext) -> Iterator[Clue]:
    if fit.risk is Risk.SAME_TABLE:
        return
    if context.loops(fit).is_most:
        text = "One of the two tables is made from the other, so the change would make a loop."
        yield Clue("loop", VETO, text, shows_a_copy=True)
    elif fit.risk >= Risk.SELDOM_REAL:
        yield from _other_producer(fit, context)
        yield from _reader_of_both(fit, context)


def _other_producer(fit: Fit, context: FitContext) -> Iterator[Clue]:
    """A table is built by one job or model. If the real one has its own, this writer builds a copy."""
    built, others = 0, []
    for name, target in fit.targets.items():
        if own := _producers(name, context):
            built += 1
            names = [target, *context.other_names(fit, target)]
            if producers := {each for other in names for each in _producers(other, context)} - own:
                others.append(min(producers))
    if others and 2 * len(others) >= built:
        text = f"The real tables have another producer, such as {short(min(others))}."
        yield Clue("may_be_a_copy", OBJECTION, text, shows_a_copy=True)


def _producers(name: str, context: FitContext) -> set[str]:
    return {
        each for each in context.graph.upstream.get(name, ()) if is_job(each) or each.startswith(_DBT_NODE)
    }


def _reader_of_both(fit: Fit, context: FitContext) -> Iterator[Clue]:
    downstream = context.graph.downstream
    for name, target in sorted(fit.targets.items()):
        if target in downstream and (
            readers := set(downstream.get(name, ())).intersection(downstream[target])
        ):
            text = f"{short(min(readers))} reads a table under both names, as if they were two."
            yield Clue("may_be_a_copy", OBJECTION, text, shows_a_copy=True)
            return
