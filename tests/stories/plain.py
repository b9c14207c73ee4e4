"""A DataHub without streamheal, which gets the producers' writes in the order in which they landed."""

from collections import defaultdict
from dataclasses import dataclass

from tests.stories.estate import aspect_name, edges_in, spelling_of
from tests.support.datahub import DataHubModel


@dataclass(frozen=True)
class Statement:
    """Who states an edge."""

    writers: frozenset
    """The last writer to state it. There are several if the changelog cannot tell which one that was."""
    earlier: frozenset = frozenset()
    """The writers whose entry a patch has overwritten. Their meaning of it may stand too."""
    relayed: frozenset = frozenset()
    """Those of all these whose write the relay has seen. The meaning of each must stand."""


def is_removed(model, urn):
    return bool((model.aspect(urn, "status") or {}).get("removed"))


def lineage_of(model, urn):
    return model.aspect(urn, aspect_name(urn))


def holders(model):
    return [urn for urn in model.entities if urn.split(":")[2] in ("dataset", "dataJob", "chart")]


class PlainDataHub:
    """Besides the aspects, it keeps who stated each edge, and when each writer wrote each aspect."""

    def __init__(self):
        self.model = DataHubModel()
        self.statements = defaultdict(dict)
        """By holder and edge."""
        self.writes = defaultdict(list)
        """By holder and writer, the (lastObserved, runId) of each write of its lineage."""
        self.deleted_writes = defaultdict(list)
        """The same, for the writes before the holder was last hard-deleted."""

    def live(self):
        return {urn for urn in holders(self.model) if not is_removed(self.model, urn)}

    def described(self):
        return {urn for urn in self.live() if self.is_table(urn)}

    def soft_deleted_tables(self):
        return {urn for urn in self.datasets() if self.is_table(urn)} - self.live()

    def is_table(self, urn):
        return self.model.aspect(urn, "datasetProperties") is not None

    def datasets(self):
        return [urn for urn in self.model.entities if spelling_of(urn)]

    def note_lineage(self, holder, stated, metadata, *, is_patch, relayed, is_idle=False):
        """Call once the model has a write or a patch that states these edges."""
        writer, before = metadata.get("pipelineName"), self.statements[holder]
        after = {edge: before.get(edge) for edge in edges_in(holder, lineage_of(self.model, holder))}
        if is_idle and not relayed:  # it looks like a whole write that has stated them all again
            stated = list(after)
        for edge in stated:
            old = before.get(edge, Statement(frozenset()))
            if not relayed:  # its event may show the entry unchanged, like one that a patch passed over
                after[edge] = Statement(old.writers | {writer}, old.earlier)
            elif is_patch:
                after[edge] = Statement(
                    frozenset({writer}), old.writers | old.earlier, old.relayed | {writer}
                )
            else:
                after[edge] = Statement(frozenset({writer}), relayed=frozenset({writer}))
        self.statements[holder] = after
        if writer:
            self.writes[holder, writer].append((metadata["lastObserved"], metadata["runId"]))

    def drop_lineage(self, holder):
        self.model.delete(holder, aspect_name(holder))
        self.statements.pop(holder, None)

    def delete(self, urn):
        self.model.delete(urn)
        self.statements.pop(urn, None)
        for key in [key for key in self.writes if key[0] == urn]:
            self.deleted_writes[key] += self.writes.pop(key)

    def has_fixed_recipe(self, writer, stub, table):
        """Whether the writer first wrote `table` in a later run than it last wrote `stub`.

        Gives a set, which holds both answers if they depend on writes from before a hard delete.
        """
        if not self.writes.get((stub, writer)):
            return {False}
        last, current = max(self.writes[stub, writer]), self.writes.get((table, writer), [])
        return {
            bool(writes) and min(writes)[0] > last[0] and min(writes)[1] != last[1]
            for writes in (current, current + self.deleted_writes.get((table, writer), []))
        }
