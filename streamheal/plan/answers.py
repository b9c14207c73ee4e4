"""A person's answers to the plan's choices: those that the settings record, and those given just now."""

from collections.abc import Collection, Iterable, Mapping

from streamheal.errors import SettingsError
from streamheal.names.display import visible
from streamheal.plan.choices import ACCEPT
from streamheal.settings.plan import PlanSettings

RECOMMENDED = "recommended"
"""Stands for the ids of all choices that the plan recommends."""


class Answers:
    """A new answer overrides a recorded one. A new id that no choice has is an error."""

    def __init__(
        self, recorded: PlanSettings, accept: Collection[str] = (), reject: Collection[str] = ()
    ) -> None:
        if both := sorted(set(accept) & set(reject)):
            raise SettingsError(f"{visible(both[0])} is both accepted and rejected")
        self._recorded = recorded
        self._takes_recommended = RECOMMENDED in accept
        self._new_accepts = [each for each in accept if each != RECOMMENDED]
        self._accepted = dict.fromkeys(
            each for each in (*recorded.accepted, *self._new_accepts) if each not in reject
        )
        self._rejected = dict.fromkeys(each for each in (*recorded.rejected, *reject) if each not in accept)
        self._unknown = {*self._new_accepts, *reject}
        self._unknown -= (set(accept) & set(recorded.accepted)) | (set(reject) & set(recorded.rejected))
        self._regretted = set(reject) & set(recorded.accepted)

    def accepts(self, choice: str) -> bool:
        self._unknown.discard(choice)
        return choice in self._accepted

    def rejects(self, choice: str) -> bool:
        self._unknown.discard(choice)
        return choice in self._rejected

    def accept_too(self, choice: str) -> None:
        """Records an answer that follows from one that the person gave."""
        self._accepted[choice] = None

    def choose(self, recommendations: Mapping[str, str | None]) -> str | None:
        """The accepted one of the alternatives of one choice, given by id with their recommendations."""
        chosen = [each for each in recommendations if self.accepts(each)]
        if len(chosen) > 1:
            raise SettingsError(f"{' and '.join(chosen)} answer the same choice, so accept only one of them")
        if not chosen and self._takes_recommended:
            chosen = [each for each, advice in recommendations.items() if advice == ACCEPT][:1]
            self._accepted |= dict.fromkeys(chosen)
        return chosen[0] if chosen else None

    def record(self, still_open: Iterable[str]) -> PlanSettings:
        """The `plan` section of the new settings. Raises SettingsError for an id that no choice has."""
        if self._unknown:
            unknown = min(self._unknown)
            if unknown in self._regretted:
                raise SettingsError(
                    f"{unknown} was accepted; delete its rule from the settings, then reject it"
                )
            raise SettingsError(
                f"the plan has no choice {visible(unknown)}; run it without answers to see the ids"
            )
        members = {
            "accepted": list(self._accepted),
            "rejected": list(self._rejected),
            "open": sorted(still_open),
        }
        return PlanSettings.model_validate({name: ids for name, ids in members.items() if ids})
