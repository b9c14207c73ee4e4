"""Decides which dataset a reference means."""

from collections.abc import Iterable

from msgspec.structs import replace

from streamheal.catalog import Dataset, Table
from streamheal.names.rules import NAME_RULES, STUB, label
from streamheal.names.urns import DatasetUrn, entity_type, parse_dataset
from streamheal.resolve.candidates import Candidate, Line, rounds
from streamheal.resolve.memo import Memo
from streamheal.resolve.overrides import Context, Overrides
from streamheal.resolve.results import Reason, Resolution, Verdict
from streamheal.resolve.search import Find, Hit, Search, Targets, pick
from streamheal.settings import HealSettings

_EXACT = Verdict.EXACT
_MAX_HOPS = 3
"""From one stub to the next."""


class Datasets:
    """Resolves dataset references: exact, else pinned, else by case, else by the other rules.

    A stub, which exists though no connector has described it, is exact only if nothing leads away from it.
    """

    def __init__(
        self,
        table: Table,
        settings: HealSettings,
        overrides: Overrides,
        memo: Memo,
        *,
        find: Find | None = None,
    ) -> None:
        """`find` stands in for the memo's, to resolve against other datasets than the table's."""
        self._table = table
        self._platforms = settings.platforms
        self._rules = frozenset(settings.rules)
        self._overrides = overrides
        self._memo = memo
        self._find = find or memo.find
        self._merges = settings.stubs != "keep"
        self._leaves_stubs = settings.leaves_stubs
        self._has_name_rules = not self._rules.isdisjoint(NAME_RULES)

    def resolve(self, reference: str, context: Context | None, waits: bool, hops: int = 0) -> Resolution:
        """With `waits`, references stay on a stub until its notes say that its upstreams are carried."""
        urn = parse_dataset(reference)
        if urn is None:
            is_other = entity_type(reference) not in (None, "dataset")
            return Resolution(
                reference, reference, reason=Reason.NOT_A_DATASET if is_other else Reason.MALFORMED
            )
        if self._platforms is not None and urn.platform.lower() not in self._platforms:
            return Resolution(reference, reference, None, Reason.OUT_OF_SCOPE, None, urn.platform, reference)
        key, stub = urn.key, None
        entry = self._find(key)
        for dataset in entry.datasets:
            if dataset.urn == reference and (dataset.described or not self._leaves_stubs):
                return _exact(reference, urn.platform, (key,))
            stub = dataset if dataset.urn == reference else stub
        if self._table.behind:
            return Resolution(
                reference, reference, reason=Reason.INCOMPLETE_TABLE, platform=urn.platform, table=reference
            )
        if self._leaves_stubs and (known := stub or _named(reference, entry.deleted_stubs)):
            return self._from_stub(known, urn, self._overrides.shared(context, known.notes), waits, hops)
        unchanged = Resolution(reference, reference, platform=urn.platform, table=reference)
        # Most references end here, before any rule that proposes names has cost anything.
        if entry.complete and not (self._overrides.has_pins and self._overrides.pin(reference, context)):
            hit = pick(reference, key, entry.datasets, self._rules)
            is_settled = hit and hit.dataset and hit.dataset.described
            may_lead_on = self._leaves_stubs and bool(entry.datasets)
            if is_settled or not (may_lead_on or (not hit and self._proposes(urn, context))):
                return self._verdict(unchanged, hit, (key,))
        return self._search(unchanged, urn, context, None, waits, hops)

    def _proposes(self, urn: DatasetUrn, context: Context | None) -> bool:
        """Whether any rule could give it another name."""
        return self._has_name_rules or self._overrides.may_propose(urn, context)

    def _from_stub(
        self, stub: Dataset, urn: DatasetUrn, context: Context | None, waits: bool, hops: int
    ) -> Resolution:
        """A reference leaves a stub only for a dataset that has the stub's upstreams, or is given them."""
        unchanged = Resolution(stub.urn, stub.urn, platform=urn.platform, table=stub.urn)
        found = self._search(unchanged, urn, context, stub, waits, hops)
        if found.verdict is Verdict.UNRESOLVED and stub.live:
            return _exact(stub.urn, urn.platform, found.keys)
        if found.verdict is not Verdict.NORMALIZED:
            return found
        rules = tuple((found.rule or "").split("+"))
        is_merged = self._merges or "pin" in rules
        if not (is_merged or stub.live):
            return found
        real = self._memo.dataset(found.urn)
        writer = found.writer if is_merged and found.writer not in stub.notes else None
        is_carried = is_merged and (not waits or found.urn in stub.notes)
        if not (is_carried or (real and set(stub.upstreams).issubset(real.upstreams))):
            stays = _exact(stub.urn, urn.platform, found.keys) if stub.live else unchanged
            return replace(stays, reason=Reason.STUB_HAS_UPSTREAMS, keys=found.keys, writer=writer)
        rule = label((*rules, STUB)) if is_merged else found.rule
        return replace(found, stub=True, rule=rule, writer=writer)

    def _search(
        self,
        unchanged: Resolution,
        urn: DatasetUrn,
        context: Context | None,
        stub: Dataset | None,
        waits: bool,
        hops: int,
    ) -> Resolution:
        pin = self._overrides.pin(unchanged.reference, context)
        pinned = pin and parse_dataset(pin[0])
        if stub and stub.live and not (pinned or self._merges or "twins" in self._rules):
            return _exact(stub.urn, urn.platform, (urn.key,))

        def names() -> Iterable[list[Line]]:
            if pin and pinned:
                return [[[Candidate(pinned, ("pin",), source=pin[1])]]]
            return rounds(urn, self._rules, self._overrides, context)

        search, hit = Search(self._table, self._memo, self._find, self._rules, urn.key), None
        if self._merges:
            hit = search.run(names(), Targets.ONLY_DESCRIBED if stub else Targets.DESCRIBED)
        # Where a name finds nothing at all, as most do, a second search would find the same.
        if not self._merges or (hit.dataset is None if hit else self._has_datasets(search.keys)):
            hit = search.run(names(), Targets.ANY)
        keys = tuple(search.keys)
        if search.unanswered or search.partial:
            can_ask = search.unanswered and self._table.has_gms
            reason = Reason.LOOKUP_FAILED if can_ask else Reason.INCOMPLETE_TABLE
            return replace(unchanged, reason=reason, keys=keys, unanswered=tuple(search.unanswered))
        found = self._verdict(unchanged, hit, keys)
        if found.verdict is not Verdict.NORMALIZED or not (hit and hit.dataset) or hit.dataset.described:
            return found
        return self._onward(found, context, waits, hops) if self._leaves_stubs and hops < _MAX_HOPS else found

    def _has_datasets(self, keys: Iterable[str]) -> bool:
        return any(self._find(key).datasets for key in keys)

    def _onward(self, found: Resolution, context: Context | None, waits: bool, hops: int) -> Resolution:
        """The rules have led to a stub. If references leave that one, so does this."""
        further = self.resolve(found.urn, context, waits, hops + 1)
        keys = tuple(dict.fromkeys(found.keys + further.keys))
        if not further.stub or further.urn == found.reference:
            return replace(found, keys=keys)
        rule = label(tuple(f"{found.rule}+{further.rule}".split("+")))
        return replace(found, urn=further.urn, dataset=further.urn, rule=rule, keys=keys)

    def _verdict(self, unchanged: Resolution, hit: Hit | None, keys: tuple[str, ...]) -> Resolution:
        if hit is None or hit.dataset is None:
            reason = Reason.AMBIGUOUS_DATASET if hit else Reason.NO_DATASET
            return replace(unchanged, verdict=Verdict.UNRESOLVED, reason=reason, keys=keys)
        urn = hit.dataset.urn
        if urn == unchanged.reference:
            return replace(unchanged, verdict=Verdict.EXACT, dataset=urn, keys=keys)
        rule = label(hit.rules)
        healed = replace(unchanged, urn=urn, verdict=Verdict.NORMALIZED, rule=rule, dataset=urn, keys=keys)
        if hit.source:
            healed = replace(healed, source=hit.source.name, writer=hit.source.writer)
        return self._overrides.unless_forbidden(healed)


def _exact(urn: str, platform: str, keys: tuple[str, ...]) -> Resolution:
    return Resolution(urn, urn, _EXACT, None, None, platform, urn, urn, False, keys)


def _named(urn: str, datasets: Iterable[Dataset]) -> Dataset | None:
    return next((dataset for dataset in datasets if dataset.urn == urn), None)
