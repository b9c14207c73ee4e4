"""Finds the rewrites that would make a job's input its own output."""

from collections.abc import Callable, Iterable
from typing import Any

from streamheal.lineage.locations import LOCATIONS, list_in
from streamheal.resolve.results import Rewrite

Loops = frozenset[tuple[bool, str]]
"""The tables that must stay as they are written, each with whether that is as an output."""

StoredAt = Callable[[tuple[str, str, str]], Iterable[Rewrite]]
"""Gives the origins of one stored reference, from its list, scope and URN."""

JOB_ASPECTS = frozenset({"dataJobInputOutput", "dataProcessInfo"})
"""Those that hold both ends of a job."""

_IS_OUTPUT = {
    each.path: each.downstream for name in JOB_ASPECTS for each in LOCATIONS[name] if not each.columns
}


def job_loops(
    name: str, aspects: Iterable[Any], rewrites: Iterable[Rewrite], stored: StoredAt = lambda slot: ()
) -> Loops:
    """For a write that adds `aspects`, healed by `rewrites`, to the references that are `stored`.

    A job that names one table on both sides in the same spelling has the loop already, and keeps it.
    """
    healed = {(each.field, each.before): each.after for each in rewrites}
    written = [
        Rewrite(location.path, "", urn, healed.get((location.path, urn), urn), "")
        for aspect in aspects
        for location in LOCATIONS[name]
        if not location.columns
        for entry in list_in(aspect, location.name)
        if isinstance(urn := location.reference(entry), str)
    ]
    inputs: dict[str, set[str]] = {}
    outputs: dict[str, set[str]] = {}
    urns = {each.after for each in written}
    lists = [each.path for each in LOCATIONS[name] if not each.columns]
    standing = [each for field in lists for urn in urns for each in stored((field, "", urn))]
    for each in (*written, *standing):
        if (is_output := _IS_OUTPUT.get(each.field)) is not None:
            (outputs if is_output else inputs).setdefault(each.after, set()).add(each.before)
    stored_inputs = {each.after for each in standing if not _IS_OUTPUT[each.field]}
    loops: set[tuple[bool, str]] = set()
    for urn in inputs.keys() & outputs.keys():
        read, made = inputs[urn], outputs[urn]
        if len(read | made) > 1 and urn not in read & made:
            input_stays = urn in read or urn in stored_inputs
            loops.update((input_stays, spelling) for spelling in (made if input_stays else read))
    return frozenset(loops)
