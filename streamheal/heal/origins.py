"""Who owns each stored reference. A healed reference looks exact in DataHub, so only this can tell."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from msgspec import Struct
from mypy_extensions import mypyc_attr

from streamheal.heal.healer import Healed
from streamheal.heal.written import WrittenBy
from streamheal.lineage.locations import FINE_GRAINED
from streamheal.lineage.references import Slot, references
from streamheal.resolve.results import Rewrite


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

    def __bool__(self) -> bool:
        return bool(self.rewrites or self.as_written or self.carried or self.replaced or self.abandoned)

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


@mypyc_attr(allow_interpreted_subclasses=True)
class Origins:
    """Maps the URNs that producers wrote to the URNs that are stored, and back.

    Several spellings may be stored as one URN, and one spelling may have been stored as several.
    """

    def __init__(self, provenance: Provenance | None = None) -> None:
        self._stored_as: dict[Slot, dict[str, Rewrite | None]] = {}
        self._written_as: dict[Slot, dict[str, Rewrite | None]] = {}
        self._downstreams: dict[str, dict[str, None]] = {}
        if provenance is not None:
            self.extend(provenance)

    def written_as(self, stored: Slot) -> Spellings:
        return self._written_as.get(stored, _NO_SPELLINGS)

    def stored_as(self, written: Slot) -> Spellings:
        return self._stored_as.get(written, _NO_SPELLINGS)

    def downstreams(self, urn: str) -> Collection[str]:
        """What the downstream column `urn` has been stored as. Each names a scope of its own."""
        return self._downstreams.get(urn, {}).keys()

    def extend(self, provenance: Provenance) -> None:
        for rewrite in provenance.rewrites:
            known = self.stored_as(source(rewrite)).get(rewrite.after)
            # A repeat of one of several entries must not hide the others, which all have to go back.
            if not (known and known.entries and rewrite.merged is not None):
                self.add(source(rewrite), rewrite.after, rewrite)
        for slot in provenance.as_written:
            self.add(slot, slot[2], None)

    def add(self, written: Slot, stored: str, rewrite: Rewrite | None) -> None:
        field, scope, urn = written
        if field == f"{FINE_GRAINED}.downstreams":
            self._downstreams.setdefault(urn, {})[stored] = None
        self._stored_as.setdefault(written, {})[stored] = rewrite
        self._written_as.setdefault((field, scope, stored), {})[urn] = rewrite

    def forget(self, written: Slot) -> None:
        """Forgets one spelling."""
        for stored in self._stored_as.pop(written, {}):
            del self._written_as[written[0], written[1], stored][written[2]]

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
        """Each spelling, with a URN that it is stored as."""
        return {(slot, urn) for slot, stored in self._stored_as.items() for urn in stored}

    def provenance(self, present: Collection[Slot] | None = None) -> Provenance:
        """Everything. Given the references that are `present`, only what `complete` cannot tell again."""
        result = Provenance()
        for slot, spellings in self._written_as.items():
            if present is None or (slot in present and spellings.keys() != {slot[2]}):
                result.rewrites.extend(filter(None, spellings.values()))
                result.as_written.extend([slot] if slot[2] in spellings else [])
        return result


def provenance_of(name: str, given: Any, healed: Healed) -> Provenance:
    """The rewrites of `healed`, and which of their targets the aspect as `given` names as well."""
    resolutions = [*healed.resolutions, *healed.watched] if healed.watched else healed.resolutions
    rewrites = healed.rewrites
    if len(rewrites) == len(resolutions) or not rewrites:  # a producer usually misspells all or nothing
        return Provenance(rewrites)
    if {each.after for each in rewrites}.isdisjoint([each.reference for each in resolutions]):
        return Provenance(rewrites)
    written = references(name, given)
    replaced = {target(rewrite) for rewrite in rewrites if rewrite.merged is None}
    shared = dict.fromkeys(map(target, rewrites))
    return Provenance(rewrites, [slot for slot in shared if slot in written or slot not in replaced])
