"""Tells which of the limits on rewrites and pins a record's writer meets."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b

from streamheal.names.globs import any_glob
from streamheal.settings.heal import Limits

_Matcher = Callable[[str], object]
_WILDCARD = re.compile(r"[*?]")


class Writers:
    """The distinct limits of the user's rules, indexed so that a record is not tried against each."""

    def __init__(self) -> None:
        self.ids: set[str] = set()
        self._pipelines: dict[str, _Matcher] = {}
        self._any_entity: set[str] = set()
        self._by_prefix: dict[int, dict[str, list[tuple[str, _Matcher]]]] = defaultdict(dict)
        """By the length of the literal text that a glob starts with, then by that text."""
        self._of_pipeline = lru_cache(maxsize=1024)(self._match_pipeline)

    def add(self, limits: Limits) -> str | None:
        """Gives the limits an id that is the same on every replica, and after a restart."""
        if not (limits.pipeline or limits.entity):
            return None
        writer = blake2b(repr((limits.pipeline, limits.entities)).encode(), digest_size=6).hexdigest()
        if writer in self.ids:
            return writer
        self.ids.add(writer)
        if limits.pipeline:
            self._pipelines[writer] = any_glob([limits.pipeline])
        if not limits.entities:
            self._any_entity.add(writer)
        for glob in limits.entities:
            prefix = _WILDCARD.split(glob, maxsplit=1)[0]
            self._by_prefix[len(prefix)].setdefault(prefix, []).append((writer, any_glob([glob])))
        return writer

    def of(self, pipeline: str | None, entity: str) -> frozenset[str]:
        """The ids of the limits that are met. Call it only once all are added."""
        in_pipeline, anywhere = self._of_pipeline(pipeline)
        on_entity = [
            writer
            for length, globs in self._by_prefix.items()
            for writer, matches in globs.get(entity[:length], ())
            if (writer in in_pipeline or writer not in self._pipelines) and matches(entity)
        ]
        return anywhere.union(on_entity) if on_entity else anywhere

    def _match_pipeline(self, pipeline: str | None) -> tuple[frozenset[str], frozenset[str]]:
        """The limits whose pipeline matches, and those of them that ask nothing more."""
        met = frozenset(
            writer for writer, matches in self._pipelines.items() if pipeline and matches(pipeline)
        )
        return met, met & self._any_entity
