"""Tells which edges of the tree streamheal has healed, and from which names."""

from collections.abc import Callable
from contextlib import suppress

from streamheal.analysis.as_written import Install, known_to
from streamheal.errors import UnreadableError
from streamheal.explain.lineage import UpstreamLink
from streamheal.explain.model import HealedEdge
from streamheal.heal import Healer
from streamheal.heal.carrying import CARRIED_FROM
from streamheal.heal.origins import Provenance, target
from streamheal.lineage.edges import apply_write
from streamheal.lineage.locations import ORIGINAL_URN, property_of
from streamheal.names.rules import CARRIED, rules_in

OpenInstall = Callable[[], Install | None]
"""It may read the whole ledger the first time."""


def healed_edge(link: UpstreamLink, open_install: OpenInstall, healer: Healer) -> HealedEdge | None:
    """From the ledger, or else from the marks in the edge's properties. Not every edge has properties."""
    urn, install = link.output or link.urn, open_install()
    known = known_to(install, link.write) if install else None
    return _in_ledger(urn, known.provenance) if known else _as_marked(urn, link, healer)


def _in_ledger(urn: str, provenance: Provenance) -> HealedEdge | None:
    for change in provenance.changes():
        if change.after == urn and target(change) not in provenance.as_written:
            return HealedEdge(change.before, change.rule, change.source, CARRIED in rules_in(change.rule))
    return None


def _as_marked(urn: str, link: UpstreamLink, healer: Healer) -> HealedEdge | None:
    """A mark has no rule, so this gives the one by which today's settings lead to the same dataset."""
    write = link.write
    with suppress(UnreadableError):
        for entry in (entry for edge, entry in apply_write({}, write).items() if edge.urn == urn):
            stub = property_of(entry, CARRIED_FROM)
            if isinstance(original := stub or property_of(entry, ORIGINAL_URN), str):
                holder = original if stub else write.entity
                found = healer.resolve(original, pipeline=write.pipeline, entity=holder, waits=False)
                rule, source = (
                    (found.rule, found.source) if found.urn in (urn, write.entity) else (None, None)
                )
                return HealedEdge(original, rule, source, bool(stub))
    return None
