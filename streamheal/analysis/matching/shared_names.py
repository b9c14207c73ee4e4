"""Keeps a path whole where one writer writes a wrong name and another reads it.

A rule that is limited to one of them would move only its end of the path. So such a name is healed for both
or for neither, and then a person is asked.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from streamheal.analysis.evidence.clue import Clue
from streamheal.analysis.matching.decide import Decisions
from streamheal.analysis.matching.model import Correction
from streamheal.analysis.mentions import Mention, Mentions
from streamheal.analysis.writers import Writer
from streamheal.names.display import visible


def shared_name_clue(other: Writer) -> Clue:
    text = f"{visible(other.name)} uses some of these names too, so healing them here alone parts a path."
    return Clue("shared_name", -10, text)


def parted_from(
    mentions: Mentions, name: str, writer: Writer, targets: Mapping[Writer, str]
) -> Iterator[Writer]:
    """The writers whose path to or from `writer` is cut, if `name` is healed as `targets` say."""
    own = mentions.doubtful[writer].get(name, Mention())
    for other in mentions.shared.get(name, ()):
        theirs = mentions.doubtful[other][name]
        is_joined = (own.is_read and theirs.is_written) or (own.is_written and theirs.is_read)
        if is_joined and targets.get(other) != targets.get(writer):
            yield other


def ask_about_shared_names(decisions: Decisions, mentions: Mentions) -> None:
    """Takes the names that would cut a path out of the accepted fits, and makes open fits of them."""
    targets: dict[str, dict[Writer, str]] = defaultdict(dict)
    for fit in decisions.accepted:
        for name in fit.targets.keys() & mentions.shared.keys():
            targets[name][fit.group.writer] = fit.targets[name]
    withheld = {name: other for name in targets if (other := _left_behind(mentions, name, targets[name]))}
    for fit in decisions.accepted if withheld else ():
        if names := sorted(name for name in fit.targets if name in withheld):
            tables = {table for table in fit.tables if _any_in(fit.group.tables[table], withheld)}
            asked = replace(fit, tables=set(fit.tables), targets=dict(fit.targets), columns=dict(fit.columns))
            asked.leave_out(fit.tables - tables)
            asked.applies, asked.clues = len(tables), (*fit.clues, shared_name_clue(withheld[names[0]]))
            decisions.open.append([asked])
            fit.leave_out(tables)
            fit.applies -= len(tables)


def entities_left(corrections: Iterable[Correction], mentions: Mentions) -> dict[str, set[str]]:
    """For each name that is corrected for only some of its writers, the entities of the others."""
    corrected: dict[str, set[Writer]] = defaultdict(set)
    for each in corrections:
        for name in each.targets.keys() & mentions.shared.keys():
            corrected[name].update(each.writers)

    @cache
    def only_of(others: frozenset[Writer], writers: frozenset[Writer]) -> set[str]:
        entities = {entity for other in others for entity in mentions.entities[other]}
        return entities.difference(*(mentions.entities[writer] for writer in writers))

    return {
        name: only_of(others, frozenset(writers))
        for name, writers in corrected.items()
        if (others := frozenset(mentions.shared[name]) - writers)
    }


def _left_behind(mentions: Mentions, name: str, targets: Mapping[Writer, str]) -> Writer | None:
    if len(targets) == len(mentions.shared[name]) and len(set(targets.values())) == 1:
        return None  # as for most names
    return next(
        (other for writer in sorted(targets) for other in parted_from(mentions, name, writer, targets)), None
    )


def _any_in(names: Iterable[str], withheld: Mapping[str, Writer]) -> bool:
    return any(name in withheld for name in names)
