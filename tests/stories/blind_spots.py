"""The writes that stories leave out, because no reader of the changelog can tell what they did.

The changelog shows the aspect that a write leaves, and not the write. It does not even say whether that
was a patch. None of this concerns lineage that passes the relay, which sees the write itself.
"""

from tests.stories.estate import entries, is_carried
from tests.stories.events import Patch
from tests.stories.meaning import ever_meant
from tests.stories.plain import is_removed, lineage_of

WITHOUT_REPAIR = "with no repair running, a relayed patch or a command meets a write past the relay"
"""Nothing reads lineage from the changelog then. So the relay cannot know who else states an edge, and a read
from GMS does not show who wrote what. Such a story turns repair on before its final undo."""


def hides_lineage_write(event, after, gms, plain, setups):
    """Why a write or a patch past the relay, which would leave the aspect `after`, is left out, or None."""
    holder = event.urn
    before = lineage_of(gms, holder)
    old = {edge: entry for edge, entry in entries(holder, before) if not is_carried(entry)}
    new = {edge: entry for edge, entry in entries(holder, after) if not is_carried(entry)}
    stated = plain.statements[holder]
    # The stored edges that stand, or may stand, for another spelling.
    healed = {
        stored
        for stored in old
        for edge, statement in stated.items()
        if edge != stored and may_stand_for(stored, edge, statement, setups)
    }
    if not isinstance(event, Patch):
        # It looks like a patch that left the healed entry alone. If the whole aspect is as it was, the
        # write is taken for a fixed recipe, so that case stays in.
        kept = [edge for edge in healed if edge in new and _looks_unchanged(edge, old[edge], new[edge])]
        is_repeat = _unmarked(holder, before) == _unmarked(holder, after)
        return "a whole write repeats a healed entry, and changes others" if kept and not is_repeat else None
    for edge in event.remove:
        # GMS finds no such key, or finds only the copy that the producer's last write put back.
        if edge in stated and any(
            each != edge and may_stand_for(each, edge, stated[edge], setups) for each in old
        ):
            return "a patch removes a spelling that is stored healed"
        if edge in healed:  # it looks like a whole write that has dropped both spellings
            return "a patch removes an edge that stands for another spelling too"
    if not healed.isdisjoint(event.add):  # it looks like no write at all, or like one that corrects the name
        return "a patch adds an edge that is already stored for another spelling"
    if healed and old.keys() == new.keys():  # it looks like the first run of a fixed recipe
        return "a patch changes no edge of an aspect that has healed ones"
    return None


def hides_delete(urn, gms, plain):
    """A soft delete of a retired stub changes nothing, and a hard delete looks like garbage collection."""
    if is_removed(gms, urn) and not is_removed(plain.model, urn):
        return "a stub is deleted while it is retired"
    return None


def may_stand_for(stored, edge, statement, setups):
    return stored.column == edge.column and any(
        stored.source in ever_meant(edge.source, writer, setups)
        and stored.target in ever_meant(edge.target, writer, setups)
        for writer in statement.writers | statement.earlier
    )


def _unmarked(holder, aspect):
    """Its entries, without the stamp and the original URN that streamheal adds."""
    return [
        (edge, {name: value for name, value in entry.items() if name not in ("matchType", "properties")})
        for edge, entry in entries(holder, aspect)
    ]


def _looks_unchanged(edge, old, new):
    """Any patch takes `matchType` off every column edge, so its absence says nothing of those."""
    return edge.column or old == new
