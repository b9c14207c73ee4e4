"""Tries the rules that are off, with the same healer that would run them."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from streamheal.analysis.diagnosis import status_of
from streamheal.analysis.model import Remedy, Status
from streamheal.heal import Healer, Reason, Resolution
from streamheal.names.rules import RULES
from streamheal.settings import HealSettings

MakeHealer = Callable[[HealSettings], Healer]
ResolveWith = Callable[[Healer], Iterable[Resolution]]
"""Resolves the same references, in the same order, with any healer."""

_SETTINGS = {
    "patches": "patches: heal",
    "same_platform": "same_platform: true",
    "downstream": "downstream: true",
    "stubs": "stubs: merge",
}
_TIES = (Reason.AMBIGUOUS_DATASET, Reason.AMBIGUOUS_COLUMN)


def settings_text(enable: tuple[str, ...]) -> str:
    """Words what a remedy turns on under `heal`, such as `rule quotes, stubs: merge`."""
    rules = [name for name in enable if name not in _SETTINGS]
    added = [f"rule{'s' if len(rules) > 1 else ''} {' and '.join(rules)}"] if rules else []
    return ", ".join(added + [_SETTINGS[name] for name in enable if name in _SETTINGS])


class WhatIf(Struct, frozen=True, gc=False):
    """What becomes of one reference today, and what would with more rules turned on."""

    found: Resolution
    """Under the settings as they are."""
    remedies: list[Remedy]
    """Each rule that would heal it alone, or else the rules that would together."""
    with_all: Resolution
    """With every rule on."""

    @property
    def obstacle(self) -> Resolution:
        """What to diagnose: a table that a rule would find is not missing, even if its column is."""
        gets_further = self.with_all.reason in (*_TIES, Reason.NO_COLUMN)
        return self.with_all if self.found.reason is Reason.NO_DATASET and gets_further else self.found


class RemedyFinder:
    """Resolves references again with each rule that is off, to learn which of them would help."""

    def __init__(self, make_healer: MakeHealer, settings: HealSettings) -> None:
        def healer(*more: str) -> Healer:
            return make_healer(settings.model_copy(update={"rules": (*settings.rules, *more)}))

        self.off = tuple(rule for rule in RULES if rule not in settings.rules)
        self._each = {rule: healer(rule) for rule in self.off}
        self._all = healer(*self.off)

    def run(self, attempt: ResolveWith, found: Sequence[Resolution]) -> list[WhatIf]:
        """`found` is what `attempt` gives under the settings as they are."""
        with_all = attempt(self._all) if self.off else found
        what_ifs = [WhatIf(each, [], best) for each, best in zip(found, with_all, strict=True)]
        hopeful = [at for at, what_if in enumerate(what_ifs) if _has_hope(what_if)]
        for rule, healer in self._each.items() if hopeful else ():
            tried = list(attempt(healer))
            for at in hopeful:
                what_ifs[at].remedies.extend(_remedy(tried[at], (rule,)))
        for at in hopeful:
            remedies, best = what_ifs[at].remedies, what_ifs[at].with_all
            if not remedies:
                needed = tuple(rule for rule in self.off if rule in (best.rule or "").split("+"))
                remedies.extend(_remedy(best, needed or self.off))
        return what_ifs


def _has_hope(what_if: WhatIf) -> bool:
    """Where all rules together find nothing, none does alone. But they may tie where one would not."""
    found, best = what_if.found, what_if.with_all
    if found is best or status_of(found) is Status.HEALABLE:
        return False
    return best.reason in _TIES or (best.urn, best.reason) != (found.urn, found.reason)


def _remedy(tried: Resolution, enable: tuple[str, ...]) -> list[Remedy]:
    return [Remedy(enable, tried.urn, tried.rule or "")] if status_of(tried) is Status.HEALABLE else []
