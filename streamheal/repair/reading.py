"""Reads aspects from GMS, as the ledger would hold them."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from more_itertools import map_reduce
from msgspec.structs import replace

from streamheal.errors import UnreadableError
from streamheal.gms.client import Entity, Gms
from streamheal.gms.datasets import SKEW_MS
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.records import Stored, split_subject, subject, version_of
from streamheal.repair.events import Observation
from streamheal.repair.observations import observe

log = logging.getLogger(__name__)

Seen = tuple[Stored | None, Observation, Stored]
"""What the ledger held of an aspect, what GMS shows, and what the ledger should hold now."""


@dataclass
class AspectReader:
    """Puts what GMS has stored together with what the ledger knows of it."""

    ledger: Ledger
    gms: Gms
    catch_up: Callable[[], None]
    """Called after a read from GMS. The ledger then has every write of the relay's that the read can show."""
    partition_of: Callable[[str], int]
    """Where GMS puts an entity's events, and so which replica looks after it."""
    clock: Callable[[], float] = time.time
    wait_for_service: Callable[[], None] = lambda: None
    """A command's way to let the service take in the events of the writes that a read can show."""

    def read(self, subjects: Iterable[str]) -> list[Seen]:
        """Also those that GMS does not have. An aspect of the wrong shape is logged and left out."""
        asked_at, found = int(self.clock() * 1000) - SKEW_MS, []
        for name, urns in map_reduce(
            map(split_subject, subjects), lambda each: each[1], lambda each: each[0]
        ).items():
            entities = self.gms.read(urns, [name])
            found += [(entities.get(urn) or Entity(urn, {}, {}), name) for urn in urns]
        return self.observe_all(found, asked_at)

    def observe_all(self, aspects: Iterable[tuple[Entity, str]], asked_at: int) -> list[Seen]:
        self.wait_for_service()
        self.catch_up()
        seen = []
        for entity, name in aspects:
            try:
                seen.append(self.observe(entity, name, asked_at))
            except UnreadableError as error:
                log.warning("cannot repair %s of %s: %s", name, entity.urn, error)
        return seen

    def observe(self, entity: Entity, name: str, asked_at: int) -> Seen:
        """Raises UnreadableError if the aspect has the wrong shape."""
        about = subject(entity.urn, name)
        known = self.ledger.stored(about)
        seen = Observation(
            entity=entity.urn,
            aspect_name=name,
            aspect=entity.aspects.get(name),
            system_metadata=entity.system_metadata.get(name, {}),
            time=asked_at,
            unmodified_since=int(self.clock() * 1000),
            partition=known.partition if known else self.partition_of(entity.urn),
            offset=None,
        )
        if known is None:
            return None, seen, observe(None, self.ledger.writes(about), seen)
        version = max(1, version_of(seen.system_metadata))
        is_overtaken = (
            known.time >= asked_at
            and known.aspect is not None
            and version_of(known.system_metadata) > version
        )
        stored = known if is_overtaken else observe(known, self.ledger.writes(about), seen)
        return known, seen, replace(stored, time=max(asked_at, known.time + 1))  # the newer one counts
