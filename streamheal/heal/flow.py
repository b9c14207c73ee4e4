"""The one healing flow: learn from a proposal, skip it, count it as a patch, or heal it.

The relay, the Faust agent, look-ahead, `heal` and the reports all call `examine`. They differ only in where
proposals come from and go.
"""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from msgspec.structs import replace
from mypy_extensions import mypyc_attr

from streamheal.catalog.events import IN_FLIGHT_ASPECTS, Facets, in_flight_facets
from streamheal.catalog.records import Fact
from streamheal.errors import UnreadableError
from streamheal.formats import Frozen
from streamheal.heal.carrying import can_be_carried
from streamheal.heal.desired import desired
from streamheal.heal.edits import Edit
from streamheal.heal.healer import Healed, Healer
from streamheal.heal.origins import Origins
from streamheal.heal.patches import heal_patch
from streamheal.heal.rewriter import HealScope, HeldPairs
from streamheal.heal.written import Authors, WritersByEdge, Written, as_written
from streamheal.lineage.locations import IN_PLACE, is_plain_schema
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import references
from streamheal.resolve.results import Rewrite


@mypyc_attr(allow_interpreted_subclasses=True)
class History:
    """What became of the earlier writes of an aspect. This one knows of none."""

    def undone(self, proposal: Proposal) -> HeldPairs:
        """The rewrites that were taken back, and must not be made again."""
        return ()

    def origins(self, proposal: Proposal) -> Origins | None:
        """The spellings behind the stored edges, which a patch then brings up to date. None if unknown."""
        return None

    def stubs(self, proposal: Proposal) -> list[Written]:
        """The lineage that repair carries over to this aspect."""
        return []

    def authors(self, proposal: Proposal) -> Authors:
        """Who has written the aspect before."""
        return Authors()

    def writers(self, proposal: Proposal) -> WritersByEdge:
        """Who states each of the aspect's edges. It may take as long as reading the whole aspect."""
        return {}


class Outcome(Frozen, frozen=True):
    """What the flow made of one proposal. The caller sends, stores and counts it."""

    action: Literal["passed", "learned", "skipped", "patch_skipped", "examined"]
    healed: Healed | None = None
    """A skipped patch has one too, if a remove had to follow an edge that was healed."""
    edit: Edit | None = None
    """What the write does to the origins of the aspect's references, for the history."""
    redirected: Sequence[Rewrite] = ()
    """The healed edges that a patch's removes now take away."""
    carried: Sequence[Rewrite] = ()
    """The carried edges that were kept in a whole write, which would have erased them."""
    facts: Sequence[Fact] = ()
    """What was news to the table."""


_NO_HISTORY = History()
_REPLACED = Edit(whole=True)


def examine(
    proposal: Proposal, healer: Healer, history: History = _NO_HISTORY, *, learns: bool = True
) -> Outcome:
    """Raises UnreadableError if lineage has the wrong shape. It blocks only where the healer asks GMS.

    The table learns from the proposal only with `learns`. The caller then has to publish the facts.
    """
    name, aspect = proposal.aspect_name, proposal.aspect
    heals = name in healer.locations and not (
        name in IN_PLACE and (proposal.is_patch or is_plain_schema(name, aspect))
    )
    if not (learns and name in IN_FLIGHT_ASPECTS and (facets := taught_by(proposal))):
        return _heal(proposal, healer, history) if heals else Outcome("passed")
    if not heals:
        return Outcome("learned", facts=healer.table.learn(proposal.entity, facets))
    references(name, aspect)  # DataHub refuses the wrong shape, so that teaches nothing
    facts = healer.table.learn(proposal.entity, facets)  # first, since a key may lead to its own table
    return replace(_heal(proposal, healer, history), facts=facts)


def _heal(proposal: Proposal, healer: Healer, history: History) -> Outcome:
    if proposal.change_type == "DELETE":
        return Outcome("passed", edit=_REPLACED)
    if proposal.aspect is None:
        raise UnreadableError("bad_json", "it is missing, or is not JSON")
    if proposal.is_patch:
        return _patch(proposal, healer, history)
    if healer.skips(proposal.pipeline, proposal.run):
        return Outcome("skipped", edit=_REPLACED)
    return _whole(proposal, healer, history)


def taught_by(proposal: Proposal) -> Facets:
    """What a proposal says of its dataset. DataHub refuses a broken aspect, so that says nothing."""
    if proposal.aspect is None:
        return {}
    return in_flight_facets(proposal.change_type, proposal.aspect_name, proposal.aspect)


def _whole(proposal: Proposal, healer: Healer, history: History) -> Outcome:
    written, holds = as_written(proposal), history.undone(proposal)
    may_receive = healer.merges_stubs and can_be_carried(proposal.entity, proposal.aspect_name)
    stubs = history.stubs(proposal) if may_receive else []
    if stubs:
        written = replace(written, authors=history.authors(proposal).after(written.authors.last))
    result = healer.with_answers(lambda: desired(written, healer, holds, stubs))
    healed, added = result.healed, result.provenance
    if healer.leaves_stubs or healer.settings.patches == "heal":
        # A later patch may be healed onto one of these edges, and its remove must then leave that edge.
        stated = references(proposal.aspect_name, healed.aspect).keys() - added.unowned
        added = replace(added, as_written=Origins(added).complete(sorted(stated)).provenance().as_written)
    carried = [*(each.as_rewrite() for each in added.carried), *added.replaced] if stubs else ()
    return Outcome("examined", healed, Edit(True, added=added) if added else _REPLACED, (), carried)


def _patch(proposal: Proposal, healer: Healer, history: History) -> Outcome:
    heals, excluded = healer.settings.patches == "heal", healer.skips(proposal.pipeline, proposal.run)
    action: Literal["skipped", "patch_skipped"] = "skipped" if excluded else "patch_skipped"
    origins = history.origins(proposal)
    if origins is None and not (heals or healer.leaves_stubs):
        return Outcome(action)
    scope: HealScope = "stubs" if healer.leaves_stubs else "none"
    if excluded or heals:
        scope = "none" if excluded else "all"
    holds, writers = history.undone(proposal), partial(history.writers, proposal)
    patch = heal_patch(healer, proposal, origins or Origins(), scope, holds, writers)
    healed = patch.healed if scope == "all" or patch.healed.changed else None
    return Outcome("examined" if scope == "all" else action, healed, patch.edit, patch.redirected)
