"""`heal.renames`: sends whatever the other rules take for an old name on to the new one."""

from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from streamheal.catalog import Dataset, Entry, Table
from streamheal.names.rules import RENAME
from streamheal.names.urns import fold
from streamheal.resolve.datasets import Datasets
from streamheal.resolve.memo import Memo
from streamheal.resolve.overrides import Context, Overrides, rename_name
from streamheal.resolve.results import Reason, Resolution, Verdict
from streamheal.settings import HealSettings


class Renames:
    """Resolves dataset references where some tables were renamed. A rename counts once its new name exists.

    An old name is left as a merged stub is: by every reference, in scope or not, and only together with its
    own upstreams. So is any stub that the rules take for it, whatever `heal.stubs` says.
    """

    def __init__(self, table: Table, settings: HealSettings, overrides: Overrides, memo: Memo) -> None:
        self._memo = memo
        self._overrides = overrides
        self._later_names = settings.later_names()
        self._old_names: dict[str, list[str]] = {}
        for old in settings.renames:
            self._old_names.setdefault(fold(old) or "", []).append(old)

        def resolver(changed: dict[str, object]) -> partial[Datasets]:
            return partial(Datasets, table, settings.model_copy(update=changed), overrides, memo)

        self._as_named = resolver({})().resolve
        self._on_any_platform = resolver({"resolve_all_platforms": True})().resolve
        self._with_old_names = resolver({"stubs": "merge"})(find=self._find_with_old_names).resolve

    def resolve(self, reference: str, context: Context | None) -> Resolution:
        """As `Datasets.resolve`."""
        plain = self._as_named(reference, context)
        if reference not in self._later_names and self._is_real(plain):
            return plain
        meant = self._with_old_names(reference, context)
        keys = _union(plain.keys, meant.keys)
        new = {old: self.new_name(old) for key in keys for old in self._old_names.get(key, ())}
        keys = _union(keys, *(each.keys for each in new.values()))
        if new and (unsettled := [each for each in (meant, *new.values()) if each.is_unsettled]):
            unanswered = _union(plain.unanswered, *(each.unanswered for each in unsettled))
            reason = unsettled[0].reason or Reason.INCOMPLETE_TABLE
            return replace(plain.withheld(reason), keys=keys, unanswered=unanswered)
        meant = meant if meant.dataset in new else plain
        old = meant.dataset or ""
        target = new[old].dataset if old in new else None
        if target is None or target == reference:
            return replace(plain, keys=keys)
        renamed = replace(
            meant,
            urn=target,
            verdict=Verdict.NORMALIZED,
            reason=None,
            rules=(*meant.rules, RENAME),
            dataset=target,
            keys=keys,
            left=(*meant.left, old),
            source=meant.source or rename_name(old),
            old_name=old,
        )
        return self._overrides.unless_forbidden(renamed)

    def new_name(self, old: str) -> Resolution:
        """Its `dataset` is the last of the later names that exists, if any does."""
        keys: tuple[str, ...] = ()
        unsettled: list[Resolution] = []
        dataset = None
        for name in reversed(self._later_names[old]):
            found = self._on_any_platform(name, None)
            keys = _union(keys, found.keys)
            if found.is_unsettled:
                unsettled.append(found)
            elif found.dataset and (found.dataset == name or found.dataset not in self._later_names):
                dataset = found.dataset
                break
        if unsettled:
            unanswered = _union(*(each.unanswered for each in unsettled))
            return Resolution(old, old, reason=unsettled[0].reason, keys=keys, unanswered=unanswered)
        return Resolution(old, old, dataset=dataset, keys=keys)

    def _is_real(self, found: Resolution) -> bool:
        dataset = self._memo.dataset(found.reference) if found.verdict is Verdict.EXACT else None
        return dataset is not None and dataset.is_detailed

    def _find_with_old_names(self, key: str) -> Entry:
        """What the table has under `key`, as if each old name were still live and described."""
        entry = self._memo.find(key)
        if key not in self._old_names:
            return entry
        datasets = {each.urn: each for each in entry.datasets}
        for old in self._old_names[key]:
            known = datasets.get(old) or self._memo.dataset(self._later_names[old][-1])
            is_shard_set = known is not None and known.shard_set
            datasets[old] = Dataset(old, True, False, (), True, is_shard_set, detailed=True)
        return replace(entry, datasets=tuple(datasets[urn] for urn in sorted(datasets)))


def _union(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each for group in groups for each in group))
