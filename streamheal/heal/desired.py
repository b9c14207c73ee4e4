"""The one function that decides what DataHub should store.

    stored = desired(what producers wrote, catalog and settings, holds, merged stubs)

The relay calls it for the record in hand. Repair, `repair scan`, `undo` and `redo` call it for what DataHub
has stored, and write where the two differ. Files and dry runs call it for everything, in memory.
"""

from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from streamheal.formats import Frozen
from streamheal.heal.carrying import Standing, carry
from streamheal.heal.healer import Healed, Healer
from streamheal.heal.loops import JOB_ASPECTS, Loops, job_loops
from streamheal.heal.origins import Origins, Provenance, all_origins, provenance_of
from streamheal.heal.rewriter import HealScope, HeldPairs
from streamheal.heal.written import Written, WrittenBy
from streamheal.lineage.references import references, united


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
    healed, provenance = Healed(None, False, [], []), Provenance()
    if written.aspect is not None and written.authors.earlier:
        healed, provenance = _heal_by_writer(written, healer, holds, standing, scope)
    elif written.aspect is not None:
        terms = healer.terms(written, holds, scope, standing.provenance.rewrites if standing else ())
        healed = healer.heal_references(written, terms)
        provenance = provenance_of(
            written.aspect_name, written.aspect, healed, has_standing=bool(terms.standing)
        )
    if not stubs:
        return Desired(healed, provenance)
    merged = carry(written, healed.aspect, stubs, healer, holds, standing)
    changed, watched = merged.aspect is not written.aspect, [*healed.watched, *merged.resolutions]
    return Desired(
        Healed(merged.aspect, changed, healed.resolutions, healed.rewrites, watched),
        replace(provenance, carried=merged.carried, replaced=merged.replaced),
    )


def _heal_by_writer(
    written: Written, healer: Healer, holds: HeldPairs, standing: Standing | None, scope: HealScope
) -> tuple[Healed, Provenance]:
    """Heals each writer's edges apart where their rules differ, since one name may then mean two tables."""
    name, rewrites = written.aspect_name, standing.provenance.rewrites if standing else []
    limited = {each.pipeline for each in rewrites if each.pipeline}
    stored = {(field, urn) for field, _, urn in references(name, standing.aspect or {})} if standing else ()

    def kind(writer: WrittenBy) -> Hashable:
        has_rules = writer.pipeline in limited or healer.resolver.overrides.context(
            writer.pipeline, written.entity
        )
        return bool(has_rules) and writer.pipeline, healer.skips(writer.pipeline, writer.run)

    def heal(part: Written, loops: Loops = frozenset()) -> Healed:
        """Another pipeline's rewrite stands for this one too, unless the name is also stored as written."""
        own = (None, part.authors.last.pipeline)
        stands = [
            each for each in rewrites if each.pipeline in own or (each.field, each.before) not in stored
        ]
        stands.sort(key=lambda each: (each.pipeline in own, each.pipeline is not None))  # the last one counts
        return healer.heal_references(part, replace(healer.terms(part, holds, scope, stands), loops=loops))

    parts = written.by_writer(kind)
    results = list(map(heal, parts))
    if len(parts) == 1:
        return results[0], provenance_of(name, written.aspect, results[0], has_standing=bool(rewrites))
    made = [each for result in results for each in result.rewrites]
    if name in JOB_ASPECTS and (loops := job_loops(name, [written.aspect], made)):
        results = [heal(part, loops) for part in parts]
    aspect, origins = results[0].aspect, Origins()
    for part, result in zip(parts, results, strict=True):
        aspect = aspect if result is results[0] else united(name, aspect, result.aspect)
        origins.extend(all_origins(name, part.aspect, result, has_standing=bool(rewrites)))
    provenance = origins.provenance(references(name, aspect))
    resolutions = [each for result in results for each in result.resolutions]
    watched = [each for result in results for each in result.watched]
    return Healed(aspect, True, resolutions, provenance.rewrites, watched), provenance
