"""Turns the lineage that a healed DataHub has stored back into what its producers wrote.

A healed reference looks exact in DataHub. Only the ledger knows the name that its producer wrote, and
still writes.
"""

import time
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from streamheal.catalog import Table
from streamheal.catalog.events import facts
from streamheal.errors import UnreadableError
from streamheal.heal.carrying import is_marked
from streamheal.heal.written import Written, WrittenBy
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.records import Stored, split_subject, subject
from streamheal.lineage.edges import edges_of
from streamheal.lineage.locations import ORIGINAL_URN, property_of
from streamheal.lineage.patches import patch_between
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import references


class Install(Protocol):
    """The ledger of a live install, and what it knows of the aspects that DataHub has stored."""

    @property
    def ledger(self) -> Ledger: ...

    def stored(self, stored: Proposal) -> Stored | None:
        """None if the ledger has never heard of it. Raises UnreadableError if it has the wrong shape."""


def known_to(install: Install, stored: Proposal) -> Stored | None:
    """As `Install.stored`, but None for an aspect of the wrong shape too. The dry run says where that is."""
    try:
        return install.stored(stored)
    except UnreadableError:
        return None


def producers_writes(stored: Iterable[Proposal], install: Install, table: Table) -> Iterator[Proposal]:
    """The writes that give a DataHub without streamheal what the same producers gave this one.

    A stub that streamheal has retired would be alive there, so `table` is told that it is.
    """
    ledger = install.ledger
    retired = {stub for stub in ledger.names("merge") if (merge := ledger.merge(stub)) and merge.retired}
    now = int(time.time() * 1000)
    for stub in retired:
        table.apply(facts(stub, {"exists": True, "removed": False}, "changelog", now))
    only_in_ledger = {about for about in ledger.names("carried") if split_subject(about)[0] in retired}
    for write in stored:
        only_in_ledger.discard(subject(write.entity, write.aspect_name))
        known = known_to(install, write)
        yield from _by_writer(known.written(), write.place) if known else [write]
    for carried in filter(None, map(ledger.carried_from, sorted(only_in_ledger))):
        yield from _by_writer(carried.lineage, carried.lineage.entity)


def rules_that_carry_deleted_tables(ledger: Ledger, table: Table) -> set[str]:
    """The moves and renames whose old table is deleted, and has given the new one an edge that it lacks.

    No producer's write shows that they are needed, since the lineage of a deleted table is not read.
    """
    rules: set[str] = set()
    for carried in filter(None, map(ledger.carried_from, ledger.names("carried"))):
        old = carried.lineage
        for target in carried.targets if carried.is_table and not table.confirmed(old.entity)[0].live else ():
            stored = ledger.stored(subject(target, old.aspect_name))
            edges = stored.provenance.carried if stored else []
            rules.update(each.source for each in edges if each.source and each.stub == old.entity)
    return rules


def shows_healing(stored: Proposal) -> bool:
    """Whether an aspect has an entry that is marked as healed or carried. Not every entry can be marked."""
    try:
        entries = references(stored.aspect_name, stored.aspect).items()
    except UnreadableError:
        return False
    return any(property_of(entry, ORIGINAL_URN) or is_marked(slot, entry) for slot, entry in entries)


def _by_writer(written: Written, place: str) -> Iterator[Proposal]:
    """A whole write by the earliest writer of the aspect, and then a patch by each of the others."""
    if written.aspect is None:
        return
    name, (first, *later) = written.aspect_name, written.by_writer()
    yield Proposal(written.entity, name, first.aspect, "UPSERT", _system_metadata(first.authors.last), place)
    for part in later:
        patch = list(patch_between({}, edges_of(name, part.aspect)))
        yield Proposal(written.entity, name, patch, "PATCH", _system_metadata(part.authors.last), place)


def _system_metadata(writer: WrittenBy) -> dict[str, Any]:
    return {"pipelineName": writer.pipeline, "runId": writer.run, "lastObserved": writer.time}
