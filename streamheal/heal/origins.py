"""Who owns each stored reference. A healed reference looks exact in DataHub, so only this can tell."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from msgspec import Struct

from streamheal.heal.healer import Healed
from streamheal.heal.written import EdgeKey, WrittenBy
from streamheal.lineage.locations import COLUMN_DOWNSTREAMS, COLUMN_UPSTREAMS, FINE_GRAINED, list_in, scope_of
from streamheal.lineage.references import Slot, references
from streamheal.resolve.results import Rewrite

WrittenColumnEdge = tuple[str, str, str]
"""The scope of a column edge, and its upstream and downstream columns as its producer spelled them."""


def source(rewrite: Rewrite) -> Slot:
    """Where the reference would be as its producer spelled it."""
    return rewrite.field, rewrite.scope, rewrite.before


def target(rewrite: Rewrite) -> Slot:
    """Where the healed reference is."""
    return rewrite.field, rewrite.scope, rewrite.after


class CarriedEdge(Struct, frozen=True, gc=False, omit_defaults=True):
    """An edge that a real dataset has because a merged stub has it. Several stubs may own one edge."""

    slot: Slot
    stub: str
    rule: str
    source: str | None = None
    """The rewrite, the pin or the rename that merges the stub."""
    writer: WrittenBy = WrittenBy()
    """Who wrote the edge on the stub."""

    def as_rewrite(self) -> Rewrite:
        """As the audit and `undo` name it: from the stub to the upstream."""
        field, scope, urn = self.slot
        by = self.writer.pipeline, self.writer.run
        return Rewrite(field, scope, self.stub, urn, self.rule, source=self.source, written_by=by)


class Provenance(Struct, frozen=True, gc=False, omit_defaults=True):
    """How the references of a stored aspect differ from what its producers wrote.

    A reference that none of the lists names is stored as it was written.
    """

    rewrites: list[Rewrite] = []  # msgspec copies an empty default
    as_written: list[Slot] = []
    """References that a producer spelled as they are stored, and that a rewrite may lead to as well."""
    carried: list[CarriedEdge] = []
    replaced: list[Rewrite] = []
    """The entries in which the dataset named its own stub. The stub's upstreams have taken their place."""
    abandoned: list[Slot] = []
    """References that are still stored because their producer's remove missed them."""
    column_edges: list[WrittenColumnEdge] = []
    """Where one downstream column has several spellings: which of them each upstream was written with."""
    erased: dict[str, list[Any]] = {}
    """By list, the entries that a producer still states, and that a remove of another spelling took away."""

    def __bool__(self) -> bool:
        spelled = self.rewrites or self.as_written
        return bool(spelled or self.carried or self.replaced or self.abandoned or self.erased)

    @property
    def unowned(self) -> set[Slot]:
        """The stored references that no producer of this aspect states."""
        return {*self.abandoned, *(each.slot for each in self.carried)}

    def changes(self) -> list[Rewrite]:
        """All that streamheal did to the aspect, as the audit names it."""
        return [*self.rewrites, *(each.as_rewrite() for each in self.carried), *self.replaced]


Spellings = Mapping[str, Rewrite | None]
"""URNs, oldest first, each with the rewrite that joins it to another. None where nothing was rewritten."""
_NO_SPELLINGS: Spellings = {}


class Origins:
    """Maps the URNs that producers wrote to the URNs that are stored, and back.

    Several spellings may be stored as one URN, and one spelling may have been stored as several.
    """

    def __init__(self, provenance: Provenance | None = None) -> None:
        self._stored_as: dict[Slot, dict[str, Rewrite | None]] = {}
        self._written_as: dict[Slot, dict[str, Rewrite | None]] = {}
        self._downstreams: dict[str, dict[str, None]] = {}
        self._in_scope: dict[str, dict[str, None]] = {}  # by scope, the spellings of its downstream column
        self._written_with: dict[Slot, tuple[str, ...]] = {}  # only in the scopes that have several
        if provenance is not None:
            self.extend(provenance)

    def written_as(self, stored: Slot) -> Spellings:
        return self._written_as.get(stored, _NO_SPELLINGS)

    def stored_as(self, written: Slot) -> Spellings:
        return self._stored_as.get(written, _NO_SPELLINGS)

    def downstreams(self, urn: str) -> Collection[str]:
        """What the downstream column `urn` has been stored as. Each names a scope of its own."""
        return self._downstreams.get(urn, {}).keys()

    def written_with(self, upstream: Slot) -> Collection[str]:
        """The spellings of the downstream column that a producer wrote with this spelling of an upstream."""
        return self._written_with.get(upstream) or self._in_scope.get(upstream[1], {}).keys()

    def edge_keys(self, stored: Iterable[Slot] | None = None) -> set[EdgeKey]:
        """The edges as they were written: all, or those behind some stored references."""
        keys: set[EdgeKey] = set()
        for field, scope, stored_urn in self._written_as if stored is None else stored:
            for urn in self.written_as((field, scope, stored_urn)):
                places = self.written_with((field, scope, urn)) if field == COLUMN_UPSTREAMS else [field]
                keys.update((urn, each) for each in places)
        return keys

    def extend(self, provenance: Provenance) -> None:
        self._pair_columns(provenance)
        for rewrite in provenance.rewrites:
            known = self.stored_as(source(rewrite)).get(rewrite.after)
            # A repeat of one of several entries must not hide the others, which all have to go back.
            if not (known and known.entries and rewrite.merged is not None):
                self.add(source(rewrite), rewrite.after, rewrite)
        for slot in provenance.as_written:
            self.add(slot, slot[2], None)

    def add(self, written: Slot, stored: str, rewrite: Rewrite | None) -> None:
        field, scope, urn = written
        if field == COLUMN_DOWNSTREAMS:
            self._downstreams.setdefault(urn, {})[stored] = None
            self._in_scope.setdefault(scope, {})[urn] = None
        self._stored_as.setdefault(written, {})[stored] = rewrite
        self._written_as.setdefault((field, scope, stored), {})[urn] = rewrite

    def forget(self, written: Slot) -> None:
        """Forgets one spelling."""
        for stored in self._stored_as.pop(written, {}):
            del self._written_as[written[0], written[1], stored][written[2]]
        if written[0] == COLUMN_DOWNSTREAMS:
            self._in_scope.get(written[1], {}).pop(written[2], None)
        elif written in self._written_with:
            self.set_written_with(written, ())

    def forget_column_edge(self, edge: WrittenColumnEdge) -> None:
        """Forgets the edge wherever it is stored."""
        for slot in self.places_of(edge):
            if others := tuple(each for each in self.written_with(slot) if each != edge[2]):
                self.set_written_with(slot, others)
            else:
                self.forget(slot)

    def places_of(self, edge: WrittenColumnEdge) -> list[Slot]:
        """The spelling of a column edge's upstream, in its own scope and in that of a healed downstream."""
        scope, upstream, downstream = edge
        scopes = dict.fromkeys(
            [scope, *(scope.replace(downstream, to) for to in self.downstreams(downstream))]
        )
        slots = [(COLUMN_UPSTREAMS, each, upstream) for each in scopes]
        return [
            slot
            for slot in slots
            if self.stored_as(slot) and downstream in (self.written_with(slot) or [downstream])
        ]

    def set_written_with(self, upstream: Slot, downstreams: tuple[str, ...]) -> None:
        if downstreams:
            self._written_with[upstream] = downstreams
        else:
            self._written_with.pop(upstream, None)

    def clear(self, field: str) -> None:
        for slot in [slot for slot in self._stored_as if slot[0].partition(".")[0] == field]:
            self.forget(slot)

    def complete(self, slots: Iterable[Slot]) -> "Origins":
        """Takes each of the stored `slots` that has no origin to be as it was written."""
        for slot in slots:
            if not self.written_as(slot):
                self.add(slot, slot[2], None)
        return self

    def pairs(self) -> set[tuple[Slot, str]]:
        """Each spelling, with a URN that it is stored as, or a downstream column that it was written with."""
        pairs = {(slot, urn) for slot, stored in self._stored_as.items() for urn in stored}
        return pairs.union(
            (slot, urn) for slot, downstreams in self._written_with.items() for urn in downstreams
        )

    def provenance(self, present: Collection[Slot] | None = None) -> Provenance:
        """Everything. Given the references that are `present`, only what `complete` cannot tell again."""
        result = Provenance()
        for slot, spellings in self._written_as.items():
            if present is None or (slot in present and spellings.keys() != {slot[2]}):
                result.rewrites.extend(filter(None, spellings.values()))
                result.as_written.extend([slot] if slot[2] in spellings else [])
        for (field, scope, urn), downstreams in self._written_with.items():
            places = self.stored_as((field, scope, urn)) or [urn]
            if present is None or any((field, scope, each) in present for each in places):
                result.column_edges.extend((scope, urn, each) for each in downstreams)
        return result

    def _pair_columns(self, added: Provenance) -> None:
        """Before a downstream column gets a further spelling, notes which upstreams go with which."""
        spellings = [source(each) for each in added.rewrites if each.field == COLUMN_DOWNSTREAMS]
        if not (spellings or self._in_scope or added.column_edges):
            return
        in_scope: dict[str, dict[str, None]] = {}
        for field, scope, urn in (*spellings, *added.as_written):
            if field == COLUMN_DOWNSTREAMS and " urn:li:" not in scope:  # not of an entry with several
                in_scope.setdefault(scope, {})[urn] = None
        shared = {
            scope
            for scope, urns in in_scope.items()
            if scope in self._in_scope and len(self._in_scope[scope] | urns) > 1
        }
        pairs: dict[Slot, list[str]] = {}
        for scope, upstream, downstream in added.column_edges:
            pairs.setdefault((COLUMN_UPSTREAMS, scope, upstream), []).append(downstream)
        if shared:
            for slot in self._stored_as:
                if slot[0] == COLUMN_UPSTREAMS and slot[1] in shared:
                    self.set_written_with(slot, tuple(self.written_with(slot)))
            for slot in (*map(source, added.rewrites), *added.as_written):
                if slot[0] == COLUMN_UPSTREAMS and slot[1] in shared:
                    pairs.setdefault(slot, list(in_scope[slot[1]]))
        for slot, downstreams in pairs.items():
            self.set_written_with(
                slot, tuple(dict.fromkeys([*self._written_with.get(slot, ()), *downstreams]))
            )


def provenance_of(name: str, given: Any, healed: Healed, *, has_standing: bool = False) -> Provenance:
    """The rewrites of `healed`, and which of their targets the aspect as `given` names as well.

    With `has_standing`, rewrites may have been kept among references that have no resolution.
    """
    resolutions = [*healed.resolutions, *healed.watched] if healed.watched else healed.resolutions
    rewrites = healed.rewrites
    if any(each.field == COLUMN_DOWNSTREAMS for each in rewrites):
        return _with_healed_downstreams(name, given, healed)
    if not (rewrites and has_standing) and (
        len(rewrites) in (0, len(resolutions))  # a producer usually misspells all or nothing
        or {each.after for each in rewrites}.isdisjoint([each.reference for each in resolutions])
    ):
        return Provenance(rewrites)
    return Provenance(rewrites, _also_as_written(rewrites, references(name, given)))


def all_origins(name: str, given: Any, healed: Healed, *, has_standing: bool = False) -> Provenance:
    """As `provenance_of`, with every reference that is stored as it was written."""
    provenance = provenance_of(name, given, healed, has_standing=has_standing)
    return Origins(provenance).complete(references(name, healed.aspect)).provenance()


def _with_healed_downstreams(name: str, given: Any, healed: Healed) -> Provenance:
    """A column entry whose downstream is healed has another scope, which it may share with other entries."""
    written = {slot for slot in references(name, given) if not slot[1]}
    edges: dict[str, list[WrittenColumnEdge]] = {}
    for old, new in zip(list_in(given, FINE_GRAINED), list_in(healed.aspect, FINE_GRAINED), strict=True):
        scope = scope_of(new)
        upstreams, downstreams = (
            [str(urn) for urn in list_in(old, end)] for end in ("upstreams", "downstreams")
        )
        written.update((COLUMN_UPSTREAMS, scope, urn) for urn in upstreams)
        written.update((COLUMN_DOWNSTREAMS, scope, urn) for urn in downstreams)
        if len(downstreams) == 1:
            edges.setdefault(scope, []).extend((scope, urn, downstreams[0]) for urn in upstreams)
    shared = [edge for some in edges.values() if len({each[2] for each in some}) > 1 for edge in some]
    return Provenance(healed.rewrites, _also_as_written(healed.rewrites, written), column_edges=shared)


def _also_as_written(rewrites: list[Rewrite], written: Collection[Slot]) -> list[Slot]:
    replaced = {target(rewrite) for rewrite in rewrites if rewrite.merged is None}
    return [slot for slot in dict.fromkeys(map(target, rewrites)) if slot in written or slot not in replaced]
