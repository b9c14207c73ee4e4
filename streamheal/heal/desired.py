"""The one function that decides what DataHub should store.

    stored = desired(what producers wrote, catalog and settings, holds, merged stubs)

The relay calls it for the record in hand. Repair, `repair scan`, `undo` and `redo` call it for what DataHub
has stored, and write where the two differ. Files and dry runs call it for everything, in memory.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from streamheal.formats import Frozen
from streamheal.heal.carrying import Standing, carry
from streamheal.heal.healer import Healed, Healer
from streamheal.heal.origins import Provenance, provenance_of
from streamheal.heal.rewriter import HealScope, HeldPairs
from streamheal.heal.written import Written


class Desired(Frozen, frozen=True):
    """What DataHub should store for one aspect, and how that differs from what its producers wrote."""

    healed: Healed
    """Its `aspect` has the carried edges too, and is None if there should be none."""
    provenance: Provenance

    @property
    def unanswered(self) -> set[str]:
        return self.healed.unanswered


def desired(
    written: Written,
    healer: Healer,
    holds: HeldPairs = (),
    stubs: Sequence[Written] = (),
    standing: Standing | None = None,
    scope: HealScope = "all",
) -> Desired:
    """Heals the references of `written`, and adds the edges of the `stubs` that are merged into its entity.

    It changes nothing and asks nobody: `healer` stands for the catalog and the settings as they are now.
    Where the catalog cannot tell, or a reference is out of `scope`, what is `standing` in DataHub stays,
    unless it is held back. Raises UnreadableError if the aspect has the wrong shape.
    """
    healed = Healed(None, False, [], [])
    if written.aspect is not None:
        terms = healer.terms(written, holds, scope, standing.provenance.rewrites if standing else ())
        healed = healer.heal_references(written, terms)
    provenance = provenance_of(written.aspect_name, written.aspect, healed)
    if not stubs:
        return Desired(healed, provenance)
    merged = carry(written, healed.aspect, stubs, healer, holds, standing)
    changed, watched = merged.aspect is not written.aspect, [*healed.watched, *merged.resolutions]
    return Desired(
        Healed(merged.aspect, changed, healed.resolutions, healed.rewrites, watched),
        replace(provenance, carried=merged.carried, replaced=merged.replaced),
    )
