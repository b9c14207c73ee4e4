"""Makes one choice for a person of each mistake that the evidence leaves open, whoever makes it."""

from base64 import b32encode
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b

from streamheal.analysis.estate import Estate
from streamheal.analysis.evidence.clue import Clue
from streamheal.analysis.matching.model import Correction, Question, together
from streamheal.analysis.matching.shared_names import parted_from, shared_name_clue
from streamheal.analysis.mistakes.kind import Risk
from streamheal.analysis.writers import Writer

ACCEPT, REJECT = "accept", "reject"


def short_id(*facts: object) -> str:
    """Six letters and digits that are the same for the same facts, in any run and on any machine."""
    digest = blake2b(ascii(facts).encode(), digest_size=5).digest()
    return f"c{b32encode(digest).decode().lower()[:5]}"


def id_of(correction: Correction) -> str:
    """It rests on the change and on who needs it. More tables or a new run do not alter it."""
    if correction.is_whole_name:
        return short_id(correction.titles)
    writers = () if correction.is_move else sorted({writer.name for writer in correction.writers})
    return short_id(tuple(correction.change), writers)


@dataclass(frozen=True)
class Alternative:
    """One answer to a choice."""

    corrections: Sequence[Correction]
    is_shared: bool = False
    """Whether it takes in, or parts from, other writers that use the same names."""

    @cached_property
    def total(self) -> Correction:
        return together(self.corrections)

    @cached_property
    def id(self) -> str:
        return id_of(self.total)

    @property
    def recommendation(self) -> str | None:
        if self.total.has_objection:
            return REJECT if self.total.risk >= Risk.COULD_BE_A_COPY else None
        return ACCEPT if self.total.leans and not self.is_shared else None


@dataclass(frozen=True)
class OpenChoice:
    """A person accepts one of the alternatives, or rejects them all."""

    reason: str
    alternatives: tuple[Alternative, ...]


def open_choices(
    questions: Iterable[Question], estate: Estate, healed_to: Callable[[Writer, str], str | None]
) -> list[OpenChoice]:
    """The largest come first. `healed_to` says where the settings already send one writer's name."""
    same: dict[Hashable, list[Question]] = defaultdict(list)
    for question in questions:
        same[_mistake_of(question)].append(question)
    asked = [each for group in same.values() for question in group for each in question.alternatives]
    cover = _Cover(estate, asked, healed_to)
    choices = [
        OpenChoice(
            max(group, key=lambda each: each.alternatives[0].references).reason,
            tuple(map(cover.widened, zip(*(each.alternatives for each in group), strict=True))),
        )
        for group in same.values()
    ]
    # Two writers that cover each other have the same answer, which is offered once.
    offered, distinct = set[str](), []
    for choice in sorted(choices, key=lambda each: -len(each.alternatives)):
        if not offered.issuperset(ids := [each.id for each in choice.alternatives]):
            offered.update(ids)
            distinct.append(choice)
    return sorted(
        distinct, key=lambda each: (-each.alternatives[0].total.references, each.alternatives[0].id)
    )


def _mistake_of(question: Question) -> Hashable:
    """An alias means the same to every writer. An environment or an instance is each recipe's own."""
    first = question.alternatives[0]
    if first.is_whole_name:
        return first.titles
    changes, writer = tuple(each.change for each in question.alternatives), first.writers[0]
    if first.is_move or (len(changes) == 1 and not first.change.changes_env):
        return changes, first.is_move
    # The flows of one tool share its connections, unless something sets one apart.
    return changes, writer.family if writer.is_flow and not first.has_objection else writer.name


class _Cover:
    """Widens an answer to the other writers of its names, where it would otherwise cut their paths."""

    def __init__(
        self, estate: Estate, asked: Iterable[Correction], healed_to: Callable[[Writer, str], str | None]
    ) -> None:
        self._estate = estate
        self._healed_to = healed_to
        self._asked: dict[Hashable, list[Correction]] = defaultdict(list)
        for each in asked:
            if not each.has_objection:
                self._asked[each.writers[0], each.change].append(each)

    def widened(self, corrections: Sequence[Correction]) -> Alternative:
        if corrections[0].is_whole_name or corrections[0].is_move:  # their rules are for all writers
            return Alternative(corrections)
        found, change, seen = list(corrections), corrections[0].change, set[Writer]()
        while parted := sorted(set(self._parted(found)) - seen):
            seen.update(parted)
            found += [each for writer in parted for each in self._asked.get((writer, change), ())]
        if left_out := sorted(seen.difference(*(each.writers for each in found))):
            found = [replace(each, clues=_with_warning(each, left_out[0])) for each in found]
        return Alternative(found, is_shared=bool(seen))

    def _parted(self, corrections: list[Correction]) -> Iterator[Writer]:
        mentions = self._estate.mentions
        targets: dict[str, dict[Writer, str]] = defaultdict(dict)
        for each in corrections:
            for name in each.targets.keys() & mentions.shared.keys():
                targets[name] |= dict.fromkeys(each.writers, each.targets[name])
        for name, own in targets.items():
            others = {writer: self._healed_to(writer, name) for writer in mentions.shared[name]}
            after = {writer: target for writer, target in others.items() if target} | own
            for writer in own:
                yield from parted_from(mentions, name, writer, after)


def _with_warning(correction: Correction, other: Writer) -> tuple[Clue, ...]:
    clue = shared_name_clue(other)
    return (*(each for each in correction.clues if each.kind != clue.kind), clue)
