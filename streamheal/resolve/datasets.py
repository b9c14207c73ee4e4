"""Decides which dataset a reference means."""

from collections.abc import Iterable
from itertools import chain

from msgspec.structs import replace

from streamheal.catalog import Dataset, Table
from streamheal.names.rules import ALWAYS, NAME_RULES, STUB
from streamheal.names.urns import DatasetUrn, entity_type, fold, parse_dataset, with_escaped_name
from streamheal.resolve.candidates import Candidate, Line, always_rewritten, rounds
from streamheal.resolve.memo import Memo
from streamheal.resolve.overrides import Context, Overrides
from streamheal.resolve.results import Reason, Resolution, Verdict
from streamheal.resolve.search import Find, Hit, Search, Targets, pick
from streamheal.settings import HealSettings

Via = tuple[str, ...]
"""The names that the rules have already led through on their way to a reference."""

_EXACT = Verdict.EXACT
_MAX_HOPS = 3
"""How often one reference may be sent on from a stub or a moved table to the next."""


class Datasets:
    """Resolves dataset references: by `always` rules, else exactly, by a pin, by case or by the other rules.

    A stub, which exists though no connector has described it, is exact only if no rule leads away from it.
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
        """`find` stands in for the memo's, to resolve against other datasets than the catalog's."""
        self._table = table
        self._platforms = settings.platforms
        self._rules = frozenset(settings.rules)
        self._overrides = overrides
        self._memo = memo
        self._find = find or memo.find
        self._merges = settings.stubs != "keep"
        self._leaves_stubs = settings.leaves_stubs
        self._has_name_rules = not self._rules.isdisjoint(NAME_RULES)

    def resolve(self, reference: str, context: Context | None, via: Via = ()) -> Resolution:
        urn = parse_dataset(reference)
        if urn is None:
            is_other = entity_type(reference) not in (None, "dataset")
            return self._other_entity(reference, context) if is_other else self._malformed(reference, context)
        if self._platforms is not None and urn.platform.lower() not in self._platforms:
            return Resolution(reference, reference, None, Reason.OUT_OF_SCOPE, (), urn.platform, reference)
        if not self._overrides.has_always:
            return self._onward(self._by_rules(reference, urn, context, via), context, via)
        found = self._by_always_rules(reference, urn, context)
        if found.left or found.is_unsettled:
            return self._onward(found, context, via)
        found = self._onward(_with_keys(self._by_rules(reference, urn, context, via), found), context, via)
        found = self._past_deleted_table(found, urn, context)
        return self._to_soft_deleted_table(found, urn, context)

    def _past_deleted_table(self, found: Resolution, urn: DatasetUrn, context: Context | None) -> Resolution:
        """A name that a rule sends to a moved table still follows it once the old table has been deleted."""
        if found.left or found.reason not in (None, Reason.NO_DATASET):
            return found
        reference, real = found.reference, self._memo.dataset(found.urn)
        is_live = self._memo.dataset(reference) is not None
        lines = self._always_lines(reference, urn, context)
        if not ((real and real.described) or (is_live and not self._merges)):
            lines += [line for some in rounds(urn, self._rules, self._overrides, context) for line in some]
        old_names = [each for line in lines for each in line if each.source]
        # With no context, only the rules for every writer count, as a move is one of those.
        tried = [(each, self._by_always_rules(str(each.urn), each.urn, None)) for each in old_names]
        for _, each in tried:
            found = _with_keys(found, each)
            if each.is_unsettled:
                return replace(
                    found.withheld(each.reason or Reason.LOOKUP_FAILED), unanswered=each.unanswered
                )
        moves = {
            each.urn: (old, each) for old, each in reversed(tried) if each.left and each.urn != reference
        }
        if len(moves) != 1:
            return found
        ((old, moved),) = moves.values()
        is_always = old.source is not None and old.source.always
        is_stub = self._merges and (is_live or _named(reference, self._find(urn.key).deleted_stubs))
        followed = replace(
            moved,
            reference=reference,
            table=reference,
            platform=urn.platform,
            rules=(*old.rules, *moved.rules, *([STUB] if is_stub and not is_always else [])),
            left=(reference, *moved.left) if is_stub or is_always else moved.left,
            source=old.source.name if old.source else None,
            keys=found.keys,
        )
        return self._overrides.unless_forbidden(followed)

    def _to_soft_deleted_table(
        self, found: Resolution, urn: DatasetUrn, context: Context | None
    ) -> Resolution:
        """A writer whose `always` rule leads to a soft-deleted table means that one, and not a live copy."""
        real = self._memo.dataset(found.urn) if context and found.dataset else None
        if real is None or not real.described or fold(real.urn) != urn.key:
            return found
        for each in chain.from_iterable(self._always_lines(found.reference, urn, context)):
            if each.source and each.source.writer and (table := self._memo.soft_deleted_table(each.urn)):
                hit = Hit(Dataset(table, True, True, (), True, False), (*each.rules, ALWAYS), each.source)
                held = self._verdict(_unchanged(found.reference, urn), hit, found.keys)
                return replace(held, left=(found.reference,)) if held.verdict is Verdict.NORMALIZED else found
        return found

    def _other_entity(self, reference: str, context: Context | None) -> Resolution:
        """Only a pin heals a job, a chart or a dashboard. The catalog cannot check its target."""
        pin = self._overrides.pin(reference, context)
        if pin is None or pin[0] == reference:
            return Resolution(reference, reference, reason=Reason.NOT_A_DATASET)
        pinned = Resolution(reference, pin[0], Verdict.NORMALIZED, rules=("pin",), source=pin[1].name)
        return self._overrides.unless_forbidden(pinned)

    def _malformed(self, reference: str, context: Context | None) -> Resolution:
        """A name with a bare comma is healed by its pin, or else by `quotes`, which escapes it."""
        pin = self._overrides.pin(reference, context)
        target = pin[0] if pin else with_escaped_name(reference) if "quotes" in self._rules else None
        if target is None:
            return Resolution(reference, reference, reason=Reason.MALFORMED)
        found = replace(self.resolve(target, context), reference=reference, table=reference)
        if found.dataset is None:
            reason = found.reason if found.reason and found.is_unsettled else Reason.MALFORMED
            return replace(found.withheld(reason), unanswered=found.unanswered)
        rules, source = ("pin" if pin else "quotes", *found.rules), pin[1].name if pin else found.source
        healed = replace(found, verdict=Verdict.NORMALIZED, rules=rules, source=source)
        return self._overrides.unless_forbidden(healed)

    def _by_always_rules(self, reference: str, urn: DatasetUrn, context: Context | None) -> Resolution:
        """The result has `left` only if such a rule leads to another dataset that exists."""
        unchanged = _unchanged(reference, urn)
        lines = self._always_lines(reference, urn, context)
        if not lines:
            return unchanged
        if self._table.behind:
            return replace(unchanged, reason=Reason.INCOMPLETE_TABLE)
        search = self._new_search(urn)
        targets = Targets.ANY if self._pinned(reference, context) else Targets.DESCRIBED
        found = self._result(unchanged, search, search.run([lines], targets))
        if found.verdict is not Verdict.NORMALIZED:
            return found
        casings = [
            each.urn for each in self._find(urn.key).datasets if each.urn not in (reference, found.urn)
        ]
        return replace(found, rules=(*found.rules, ALWAYS), left=(reference, *casings))

    def _always_lines(self, reference: str, urn: DatasetUrn, context: Context | None) -> list[Line]:
        if pinned := self._pinned(reference, context):
            return [line for line in pinned if line[0].source and line[0].source.always]
        return always_rewritten(urn, self._rules, self._overrides, context)

    def _by_rules(self, reference: str, urn: DatasetUrn, context: Context | None, via: Via) -> Resolution:
        key = urn.key
        entry = self._find(key)
        same = _named(reference, entry.datasets)
        if same and (same.is_detailed or not self._leaves_stubs):
            return _exact(reference, urn.platform, (key,))
        unchanged = _unchanged(reference, urn)
        if self._table.behind:
            return replace(unchanged, reason=Reason.INCOMPLETE_TABLE)
        if self._leaves_stubs and (stub := same or _named(reference, entry.deleted_stubs)):
            return self._from_stub(stub, urn, context, via)
        # Most references end here, before any rule that proposes names has cost anything.
        if entry.complete and not (self._overrides.has_pins and self._overrides.pin(reference, context)):
            hit = pick(reference, key, entry.datasets, self._rules)
            is_settled = hit and hit.dataset and hit.dataset.described
            may_lead_on = self._leaves_stubs and bool(entry.datasets or entry.deleted_stubs)
            if is_settled or not (may_lead_on or (not hit and self._proposes(urn, context))):
                return self._verdict(unchanged, hit, (key,))
        return self._search(unchanged, urn, context, via, Targets.DESCRIBED)

    def _proposes(self, urn: DatasetUrn, context: Context | None) -> bool:
        """Whether any rule could give the reference another name."""
        return self._has_name_rules or self._overrides.may_propose(urn, context)

    def _from_stub(self, stub: Dataset, urn: DatasetUrn, context: Context | None, via: Via) -> Resolution:
        """A reference leaves a stub for a dataset that is given the stub's upstreams, or has them already."""
        is_pinned = bool(self._pinned(stub.urn, context))
        is_merged = self._merges or is_pinned
        if stub.live and not (is_merged or "twins" in self._rules):
            return _exact(stub.urn, urn.platform, (urn.key,))
        targets = Targets.ONLY_DETAILED if stub.described else Targets.ONLY_DESCRIBED
        found = self._search(_unchanged(stub.urn, urn), urn, context, via, targets)
        stays = _exact(stub.urn, urn.platform, found.keys)
        if found.verdict is not Verdict.NORMALIZED:
            return stays if found.verdict is Verdict.UNRESOLVED and stub.live else found
        real = self._memo.dataset(found.urn)
        if stub.live and stub.described and not (real and real.is_detailed):
            return stays
        # A deleted stub's name may lead to another stub. That is no merge, since a live stub would stay.
        if is_merged and (is_pinned or stub.live or (real and real.described)):
            return replace(found, rules=(*found.rules, STUB), left=(stub.urn, *found.left))
        if not stub.live:
            return found
        if real and set(stub.upstreams).issubset(real.upstreams):
            return replace(found, left=(stub.urn,))
        return replace(stays, reason=Reason.STUB_HAS_UPSTREAMS)

    def _search(
        self, unchanged: Resolution, urn: DatasetUrn, context: Context | None, via: Via, preferred: Targets
    ) -> Resolution:
        """Where stubs are merged, it looks among the `preferred` datasets before it settles for a stub."""
        pinned, search = self._pinned(unchanged.reference, context), self._new_search(urn)

        def run(targets: Targets) -> Hit | None:
            return search.run(
                [pinned] if pinned else rounds(urn, self._rules, self._overrides, context), targets
            )

        hit = run(preferred) if self._merges else None
        if hit and hit.dataset:
            return self._result(unchanged, search, hit)
        entries = [self._find(key) for key in search.keys]
        # Where a name finds nothing at all, as most do, a further search would find the same.
        if not self._merges or any(entry.datasets for entry in entries):
            hit = run(Targets.ANY)
        found = self._result(unchanged, search, hit)
        if hit or not self._leaves_stubs or not any(self._find(key).deleted_stubs for key in search.keys):
            return found
        through = self._onward(self._result(unchanged, search, run(Targets.DELETED_STUBS_TOO)), context, via)
        return through if through.left else _with_keys(found, through)

    def _pinned(self, reference: str, context: Context | None) -> list[Line]:
        pin = self._overrides.pin(reference, context)
        target = pin and parse_dataset(pin[0])
        return [[Candidate(target, ("pin",), source=pin[1])]] if pin and target else []

    def _onward(self, found: Resolution, context: Context | None, via: Via) -> Resolution:
        """The rules may have led to a stub or a moved table. If references leave that one, so does this."""
        if not self._leaves_stubs or found.verdict is not Verdict.NORMALIZED or len(via) >= _MAX_HOPS:
            return found
        further = self.resolve(found.urn, context, (*via, found.reference))
        found = _with_keys(found, further)
        if further.is_unsettled:
            return replace(
                found.withheld(further.reason or Reason.INCOMPLETE_TABLE), unanswered=further.unanswered
            )
        if not further.left or further.urn == found.reference or further.urn in via:
            return found
        onward = replace(
            found,
            urn=further.urn,
            dataset=further.urn,
            rules=found.rules + further.rules,
            left=found.left + further.left,
            source=found.source or further.source,
        )
        return self._overrides.unless_forbidden(onward)

    def _new_search(self, urn: DatasetUrn) -> Search:
        return Search(self._table, self._memo, self._find, self._rules, urn.key)

    def _result(self, unchanged: Resolution, search: Search, hit: Hit | None) -> Resolution:
        keys = tuple(search.keys)
        if not (search.unanswered or search.partial):
            return self._verdict(unchanged, hit, keys)
        can_ask = search.unanswered and self._table.has_gms
        reason = Reason.LOOKUP_FAILED if can_ask else Reason.INCOMPLETE_TABLE
        return replace(unchanged, reason=reason, keys=keys, unanswered=tuple(search.unanswered))

    def _verdict(self, unchanged: Resolution, hit: Hit | None, keys: tuple[str, ...]) -> Resolution:
        if hit is None or hit.dataset is None:
            reason = Reason.AMBIGUOUS_DATASET if hit else Reason.NO_DATASET
            return replace(unchanged, verdict=Verdict.UNRESOLVED, reason=reason, keys=keys)
        urn = hit.dataset.urn
        if urn == unchanged.reference:
            return replace(unchanged, verdict=Verdict.EXACT, dataset=urn, keys=keys)
        source = hit.source.name if hit.source else None
        healed = replace(
            unchanged,
            urn=urn,
            verdict=Verdict.NORMALIZED,
            rules=hit.rules,
            dataset=urn,
            keys=keys,
            source=source,
        )
        return self._overrides.unless_forbidden(healed)


def _unchanged(reference: str, urn: DatasetUrn) -> Resolution:
    return Resolution(reference, reference, None, None, (), urn.platform, reference)


def _exact(urn: str, platform: str, keys: tuple[str, ...]) -> Resolution:
    return Resolution(urn, urn, _EXACT, None, (), platform, urn, urn, False, keys)


def _with_keys(found: Resolution, other: Resolution) -> Resolution:
    """`found`, which now also depends on all that `other` depends on."""
    return replace(found, keys=tuple(dict.fromkeys(found.keys + other.keys)))


def _named(urn: str, datasets: Iterable[Dataset]) -> Dataset | None:
    for dataset in datasets:
        if dataset.urn == urn:
            return dataset
    return None
