"""Counts the references that are no lineage edges, and finds those that only `heal.related` would heal."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from streamheal.analysis.diagnosis import status_of
from streamheal.analysis.estate import Estate
from streamheal.analysis.model import ReferenceCounts, Related, Status
from streamheal.analysis.remedies import MakeHealer
from streamheal.errors import UnreadableError
from streamheal.heal import Healer, Resolution
from streamheal.heal.flow import examine
from streamheal.heal.rewriter import HeldPairs
from streamheal.lineage.proposal import Proposal
from streamheal.settings import HealSettings


def count_related(
    estate: Estate, make_healer: MakeHealer, settings: HealSettings, undone: Callable[[Proposal], HeldPairs]
) -> Related:
    """As for lineage, a reference is broken whether or not the settings let it be healed."""
    actual = make_healer(settings)
    wide = make_healer(settings.model_copy(update={"related": True, "patches": "heal"}))
    counts, with_more = Counter[Status](), 0
    for proposal in estate.related():
        healed, held = _healed(proposal, actual), undone(proposal)
        for found in _resolutions(proposal, wide):
            status = status_of(found)
            if (found.reference, found.urn) in held:
                status = Status.UNRESOLVED
            elif status is Status.HEALABLE and found.reference not in healed:
                status, with_more = Status.UNRESOLVED, with_more + 1
            elif status is Status.EXACT and found.dataset in estate.evidence.meant:  # it ends at a stub
                status = Status.UNRESOLVED
            counts[status] += 1
    return Related(ReferenceCounts("related", *(counts[status] for status in Status)), with_more)


def names_that_need_related(estate: Estate, make_healer: MakeHealer, settings: HealSettings) -> set[str]:
    """The tables and columns that these settings would heal somewhere only with `related`."""
    off, on = (make_healer(settings.model_copy(update={"related": each})) for each in (False, True))
    return {name for each in estate.related() for name in _healed(each, on) - _healed(each, off)}


def rules_that_heal_related(estate: Estate, make_healer: MakeHealer, settings: HealSettings) -> set[str]:
    """The names of the rewrites and pins that heal such a reference, or would with `related`."""
    healer = make_healer(settings.model_copy(update={"related": True}))
    return {found.source for each in estate.related() for found in _resolutions(each, healer) if found.source}


def _healed(proposal: Proposal, healer: Healer) -> set[str]:
    return {found.reference for found in _resolutions(proposal, healer) if found.urn != found.reference}


def _resolutions(proposal: Proposal, healer: Healer) -> list[Resolution]:
    with suppress(UnreadableError):  # DataHub refuses such a write, so it holds no reference
        if healed := examine(proposal, healer, learns=False).healed:
            return healed.resolutions
    return []
