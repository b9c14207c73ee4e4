"""Finds the rewrites that would make a job's input its own output."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

from streamheal.lineage.locations import LOCATIONS, list_in
from streamheal.lineage.references import Slot
from streamheal.names.rules import CHANGING_THE_TABLE, rules_in
from streamheal.resolve.results import Rewrite

Loops = frozenset[tuple[bool, str]]
"""The tables that must stay as they are written, each with whether that is as an output."""

StoredAt = Callable[[Slot], Mapping[str, Rewrite | None]]
"""Gives the spellings behind one stored reference, each with its rewrite if it has one."""

JOB_ASPECTS = frozenset({"dataJobInputOutput", "dataProcessInfo"})
"""Those that hold both ends of a job."""


def job_loops(
    name: str, aspects: Iterable[Any], rewrites: Iterable[Rewrite], stored: StoredAt = lambda slot: {}
) -> Loops:
    """For a write that adds `aspects`, healed by `rewrites`, to the references that are `stored`.

    A job may well read the table that it writes. The loop is false only if a rule has turned one table's
    name into another's to close it.
    """
    healed = {(each.field, each.before): each for each in rewrites}
    locations = [each for each in LOCATIONS[name] if not each.columns]
    names: dict[bool, dict[str, set[str]]] = {False: {}, True: {}}  # of inputs and outputs, by stored URN
    for location, aspect in product(locations, aspects):
        for entry in list_in(aspect, location.name):
            if isinstance(urn := location.reference(entry), str):
                rewrite = healed.get((location.path, urn))
                names[location.downstream].setdefault(rewrite.after if rewrite else urn, set()).add(
                    _name(urn, rewrite)
                )
    stored_inputs = set()
    for location, urn in product(locations, {*names[False], *names[True]}):
        for spelling, rewrite in stored((location.path, "", urn)).items():
            names[location.downstream].setdefault(urn, set()).add(_name(spelling, rewrite))
            stored_inputs.update([] if location.downstream else [urn])
    loops: set[tuple[bool, str]] = set()
    for urn in names[False].keys() & names[True].keys():
        read, made = names[False][urn], names[True][urn]
        if len(read | made) > 1 and urn not in read & made:
            input_stays = urn in read or urn in stored_inputs
            loops.update((input_stays, spelling) for spelling in (made if input_stays else read))
    return frozenset(loops)


def _name(spelling: str, rewrite: Rewrite | None) -> str:
    """The table that a reference names, once its spelling alone is corrected."""
    return rewrite.after if rewrite and CHANGING_THE_TABLE.isdisjoint(rules_in(rewrite.rule)) else spelling
