"""Looks up, one by one, the names that no change to a part of them explains."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from streamheal.analysis.evidence.clue import Clue
from streamheal.analysis.matching.changes import NameChange, take_apart
from streamheal.analysis.matching.fitter import NameSpellings
from streamheal.analysis.matching.lookups import NameLookups
from streamheal.analysis.matching.model import Correction, Question
from streamheal.analysis.mentions import Mentions
from streamheal.analysis.mistakes import MISTAKES
from streamheal.analysis.mistakes.kind import Risk, WholeNameMistake
from streamheal.lineage.graph import Graph
from streamheal.names.urns import DatasetUrn

_Found = tuple[WholeNameMistake, DatasetUrn, str]
"""A mistake, the name or folder that stands for a real dataset, and the URN of that dataset."""


def whole_name_questions(
    names: Mapping[str, tuple[DatasetUrn, NameSpellings]],
    lookups: NameLookups,
    graph: Graph,
    mentions: Mentions,
) -> Iterator[Question]:
    """One for each real dataset that some of the names lead to."""
    mistakes = [each for each in MISTAKES if isinstance(each, WholeNameMistake)]
    found: dict[_Found, dict[str, tuple[str, ...]]] = defaultdict(dict)
    for name in sorted(names):
        if first := next(_look_up(*names[name], mistakes, lookups), None):
            found[first[0]][name] = first[1]
    writers = mentions.writers_of({name for each in found.values() for name in each})
    for (mistake, start, real), rules in found.items():
        # A table whose connector names the path as its upstream has that path for a dataset of its own.
        if any(graph.are_adjacent(name, real) for name in (str(start), *rules)):
            continue
        uses = [(writer, name) for name in rules for writer in writers[name]]
        platform, real_name, env = take_apart(real)
        correction = Correction(
            change=NameChange(start.platform, platform, start.env, env),
            head=start.name,
            to_head=real_name,
            titles=(mistake.title,),
            causes=(mistake.cause,),
            risk=Risk.SELDOM_REAL,
            writers=tuple(sorted({writer for writer, _ in uses})),
            connector=mentions.connector(min(uses)[0]),
            clues=(Clue("properties", 2, mistake.reason),),
            leans=True,
            schemas=frozenset({()}),
            targets=dict.fromkeys(rules, real),
            applies=1,
            references=sum(mentions.doubtful[writer][name].references for writer, name in uses),
            rules=frozenset().union(*rules.values()),
            is_whole_name=True,
        )
        yield Question("another_name", (correction,))


def _look_up(
    urn: DatasetUrn, spellings: NameSpellings, mistakes: list[WholeNameMistake], lookups: NameLookups
) -> Iterator[tuple[_Found, tuple[str, ...]]]:
    for mistake in mistakes:
        for spelled, rules in spellings.items():
            if found := mistake.find(urn._replace(name=spelled), lookups):
                yield (mistake, urn._replace(name=found[0]), found[1]), rules
