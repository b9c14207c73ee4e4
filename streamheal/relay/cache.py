"""Keeps the result of healing an aspect, since most of tonight's lineage is the same as last night's.

A result is found by the digest of the aspect. It is used again only if everything else that `desired` read
is still the same: the catalog's datasets under each name that it looked up, the holds, and the stamps. That
is checked by value, so a snapshot that restates the whole catalog costs no result. Any other setting changes
only with a restart.
"""

import re
from collections.abc import Sequence
from hashlib import sha256
from itertools import chain

from cachetools import RRCache
from msgspec import Raw, Struct
from msgspec.structs import replace

from streamheal.catalog.events import IN_FLIGHT_ASPECTS
from streamheal.heal import Healer, Resolution
from streamheal.heal.flow import History, Outcome, examine
from streamheal.heal.healer import Healed
from streamheal.heal.rewriter import HeldPairs
from streamheal.lineage.proposal import Proposal
from streamheal.metrics import labels_of
from streamheal.wire.aspects import dump_aspect, parse_aspect
from streamheal.wire.codec import Codec
from streamheal.wire.envelope import Head

Examined = tuple[Proposal, Outcome, bytes | None]
"""A proposal, what the flow made of it, and the JSON of its aspect if that has changed."""

_TIME = re.compile(rb'"time": ?([1-9]\d{0,17}|0)(?=[,}])')
"""The time of an audit stamp, which many connectors set to the time of their run."""

# What Python needs beside the text, in bytes. A test compares the sum with the memory that is really held.
_RESULT_BYTES, _PART_BYTES, _REWRITE_BYTES, _NAME_BYTES = 1500, 80, 350, 200
_MAX_EXAMPLES = 1024


class _Result(Struct, frozen=True, gc=False):
    """What the flow made of one aspect, and all that this depends on besides the aspect and its writer."""

    outcome: Outcome
    """It has no parsed aspect, and its resolutions are good only for the metrics."""
    parts: list[bytes]
    """The healed JSON, cut at its times. It is empty if nothing changed."""
    times: list[bytes] | None
    """If set, the result holds only for these times, and `parts` is in one piece."""
    holds: HeldPairs
    keys: tuple[str, ...]
    digests: list[bytes | None]
    """For each of `keys`, the digest of what the catalog had."""
    lineage_known: dict[str, bool]
    """By stub, whether the ledger knew its lineage."""
    size: int


class ResultCache:
    """Does what `examine` does, from a cache of at most `size` bytes where it can. For one thread.

    When it is full, it drops results at random. Dropping the oldest would leave no hit at all for a nightly
    run that is larger than the cache.
    """

    def __init__(self, healer: Healer, history: History, codec: Codec, size: int) -> None:
        self._healer = healer
        self._resolver = healer.resolver
        self._history = history
        self._codec = codec
        self._results = RRCache[tuple[object, ...], _Result](size, getsizeof=lambda result: result.size)
        self._examples: dict[object, Resolution] = {}

    def examine(self, head: Head) -> Examined:
        """Raises as `examine` does. After a hit, the proposal's aspect is its JSON, unparsed."""
        if head.aspect is None or not self._may_keep(head):
            return self._examine(self._codec.proposal(head))
        metadata = self._codec.tail(head).system_metadata
        proposal = Proposal(head.entity, head.aspect_name or "", Raw(head.aspect), head.change_type, metadata)
        healer = self._healer
        # The edges that stubs give depend on the run and its time, so they are worked out each time.
        if healer.skips(proposal.pipeline, proposal.run) or self._has_stubs(proposal):
            return self._examine(replace(proposal, aspect=parse_aspect(head.aspect)))

        pieces = _TIME.split(head.aspect)
        digest, times = sha256(b"\0".join(pieces[::2])).digest(), pieces[1::2]
        key = digest, len(times), head.entity, head.aspect_name, proposal.pipeline, healer.stamp
        holds = self._history.undone(proposal)
        self._resolver.refresh()
        result = self._results.get(key)
        if result is not None and self._is_current(result, times, holds):
            return proposal, result.outcome, _joined(result.parts, times)
        return self._examine_and_keep(proposal, head.aspect, key, times, holds)

    def _may_keep(self, head: Head) -> bool:
        """A patch depends on the writes before it, and a schema also teaches the table."""
        return (
            self._results.maxsize > 0
            and head.change_type not in ("PATCH", "DELETE")
            and head.aspect_name not in IN_FLIGHT_ASPECTS
            and head.entity not in self._healer.settings.renames
            and not self._healer.table.behind
        )

    def _has_stubs(self, proposal: Proposal) -> bool:
        return self._healer.merges_stubs and bool(self._history.stubs(proposal))

    def _is_current(self, result: _Result, times: list[bytes], holds: HeldPairs) -> bool:
        resolver = self._resolver
        return (
            result.times in (None, times)
            and result.holds == holds
            and result.digests == list(map(resolver.digest, result.keys))
            and all(resolver.knows_lineage(stub) == known for stub, known in result.lineage_known.items())
        )

    def _examine(self, proposal: Proposal) -> Examined:
        outcome = examine(proposal, self._healer, self._history)
        healed = outcome.healed
        return proposal, outcome, dump_aspect(healed.aspect) if healed and healed.changed else None

    def _examine_and_keep(
        self, unparsed: Proposal, given: bytes, key: tuple[object, ...], times: list[bytes], holds: HeldPairs
    ) -> Examined:
        resolver, stamp = self._resolver, self._healer.stamp
        generation = resolver.generation
        lineage_known = resolver.lineage_known = {}
        try:
            examined = proposal, outcome, text = self._examine(replace(unparsed, aspect=parse_aspect(given)))
        finally:
            resolver.lineage_known = None
        healed = outcome.healed
        if healed is None:
            return examined
        resolutions = (*healed.resolutions, *healed.watched)
        keys = tuple({key for each in resolutions for key in each.keys})
        digests = list(map(resolver.digest, keys))
        if None in digests or any(each.is_unsettled for each in resolutions):
            return examined
        # Another thread may have changed the catalog, the stamps or the ledger meanwhile.
        now = resolver.generation, self._healer.stamp, self._history.undone(proposal)
        if now != (generation, stamp, holds) or self._has_stubs(proposal):
            return examined

        parts, takes_any_times = _cut(given, text, times, healed)
        lean = Healed(None, healed.changed, self._for_metrics(healed.resolutions), healed.rewrites)
        size = _size(outcome, parts, [proposal.entity, *keys, *lineage_known, *chain(*holds)])
        if size <= self._results.maxsize:
            fixed = None if takes_any_times else times
            self._results[key] = _Result(
                replace(outcome, healed=lean), parts, fixed, holds, keys, digests, lineage_known, size
            )
        return examined

    def _for_metrics(self, resolutions: list[Resolution]) -> list[Resolution]:
        """For each, one that the metrics count alike. All results share these few, which saves memory."""
        if len(self._examples) > _MAX_EXAMPLES:
            self._examples.clear()
        return list(map(self._examples.setdefault, map(labels_of, resolutions), resolutions))


def _cut(given: bytes, text: bytes | None, times: list[bytes], healed: Healed) -> tuple[list[bytes], bool]:
    """The healed JSON in parts, and whether other times can be put between them.

    They cannot where entries were merged or compared, or where an escape may hide a member's name.
    """
    if text is None:
        return [], True
    pieces = _TIME.split(text)
    has_merged = any(each.merged is not None or each.entries for each in healed.rewrites)
    has_escapes = b"\\" in given and (b"\\u006" in given or b"\\u007" in given)
    if has_merged or has_escapes or pieces[1::2] != times:
        return [text], False
    return [*(part + b'"time":' for part in pieces[:-1:2]), pieces[-1]], True


def _joined(parts: list[bytes], times: list[bytes]) -> bytes | None:
    if len(parts) <= 1:
        return parts[0] if parts else None
    pieces = [b""] * (len(parts) + len(times))
    pieces[::2], pieces[1::2] = parts, times
    return b"".join(pieces)


def _size(outcome: Outcome, parts: list[bytes], names: Sequence[str]) -> int:
    size = _RESULT_BYTES + sum(map(len, parts)) + _PART_BYTES * len(parts)
    size += sum(map(len, names)) + _NAME_BYTES * len(names)
    if outcome.healed:
        size += 8 * len(outcome.healed.resolutions)
        for each in outcome.healed.rewrites:
            size += _REWRITE_BYTES + len(each.scope) + len(each.before) + len(each.after)
            if each.merged is not None:
                size += _RESULT_BYTES + 4 * len(dump_aspect(each.merged))
    for _, scope, urn in outcome.edit.added.as_written if outcome.edit else ():
        size += _NAME_BYTES + len(scope) + len(urn)
    return size
