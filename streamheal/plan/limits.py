"""The `pipeline` and `entity` globs that limit a rule to some writers, and keep other writers out."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import Any

from streamheal.analysis.matching.changes import PlaceKey, locate
from streamheal.analysis.mentions import Mentions
from streamheal.analysis.writers import RUNS, Writer
from streamheal.names.globs import any_glob
from streamheal.names.literals import literal_glob
from streamheal.names.urns import DATASET_PREFIX

MAX_FLOWS = 25
"""Past so many flows of one tool, a rule names the tool, unless another of its flows uses the same names."""

_SEPARATOR = re.compile(r"[./]")

Selects = Callable[[PlaceKey], bool]
"""Tells whether a rule applies to the names of a place."""


class WriterLimits:
    """Works out limits from the entities that each writer writes, and the places that it names."""

    def __init__(self, mentions: Mentions) -> None:
        self._mentions = mentions
        self._places = cache(self._places_of)

    def limit(self, writers: Collection[Writer], selects: Selects) -> dict[str, Any]:
        """The members of a rule. The writers are one pipeline, or any number that have no pipelineName."""
        if pipeline := next(iter(writers)).pipeline:
            return {"pipeline": pipeline}
        flows = [each for each in writers if each.is_flow]
        globs = set(self._for_flows(flows, selects))
        for writer in set(writers).difference(flows):
            globs.update(writer.entities if writer == RUNS else self._for_entities(writer, writers, selects))
        return {"entity": sorted(globs)}

    def _for_flows(self, flows: list[Writer], selects: Selects) -> Iterator[str]:
        is_many = len(flows) > MAX_FLOWS
        for family in {each.family for each in flows}:
            if is_many and not any(self._others([family], flows, selects)):
                yield family
            else:
                yield from (glob for each in flows if each.family == family for glob in each.entities)

    def _for_entities(self, writer: Writer, writers: Collection[Writer], selects: Selects) -> Iterator[str]:
        """Where two runs write entities of one tool or database, longer prefixes tell them apart."""
        own = [entity for entity, has_doubts in self._mentions.entities[writer].items() if has_doubts]
        for glob in writer.entities:
            others = list(self._others([glob], writers, selects))
            if not others:
                yield glob
                continue
            taken = {each for entity in others for each in _globs_for(entity)}
            for entity in filter(any_glob([glob]), own):
                yield from [each for each in _globs_for(entity) if each not in taken][:1]

    def _others(self, globs: list[str], writers: Collection[Writer], selects: Selects) -> Iterator[str]:
        """The entities that match, of the other writers that use names which the rule applies to."""
        matches, own = any_glob(globs), set(writers)
        for other, entities in self._mentions.entities.items():
            if other not in own and any(map(selects, self._places(other))):
                yield from filter(matches, entities)

    def _places_of(self, writer: Writer) -> set[PlaceKey]:
        names = (*self._mentions.doubtful[writer], *self._mentions.sound[writer])
        return {locate(name)[0] for name in names}


def _globs_for(entity: str) -> list[str]:
    """Ever longer prefixes of its name, and then the URN itself."""
    end = entity[entity.rfind(",") :] if entity.startswith(DATASET_PREFIX) else ""
    prefixes = (entity[: found.end()] for found in _SEPARATOR.finditer(entity))
    return [*(f"{literal_glob(prefix)}*{literal_glob(end)}" for prefix in prefixes), literal_glob(entity)]
