"""Says why lineage stops at a name, and what would mend it."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from streamheal.analysis.advice.advisor import Advisor
from streamheal.analysis.causes import cause_of_rule, describe
from streamheal.analysis.diagnosis import Diagnoser, Prospect
from streamheal.analysis.estate import Estate
from streamheal.analysis.remedies import MakeHealer, settings_text
from streamheal.analysis.writers import writer_of
from streamheal.errors import UnreadableError
from streamheal.explain.lineage import UpstreamLink
from streamheal.explain.model import DeadEnd, TriedRule
from streamheal.explain.tried import missing_target, rules_tried
from streamheal.heal import Reason, Resolution, Verdict
from streamheal.heal.flow import examine
from streamheal.ledger.records import Undone
from streamheal.lineage.proposal import Proposal
from streamheal.names.display import UNKNOWN, writer_name
from streamheal.names.rules import RULES, STUB
from streamheal.names.urns import fold
from streamheal.settings import Settings

ReadHolds = Callable[[], Mapping[tuple[str, str], Undone]]
"""Gives what `undo` holds back, by entity and aspect name. It may read the whole ledger."""

_RUN_A_SCAN = "These settings heal it. {} `streamheal repair scan --apply`."
_SCOPES = {Reason.SAME_PLATFORM: "same_platform", Reason.OUT_OF_SCOPE: "downstream"}


def dead_end(cause: str, fix: str = "") -> DeadEnd:
    """With the cause's usual advice, unless there is a `fix`."""
    title, advice = describe(cause)
    return DeadEnd(cause, title, fix or advice)


def redo_command(entity: str) -> str:
    return f"streamheal redo --entity {shlex.quote(entity)} --apply"


def target_advice(tried: TriedRule) -> str:
    return f"Correct the target of heal.{tried.source}, or ingest it: {tried.urn}"


class DeadEnds:
    """Judges the names in a walk. With an estate, it also knows what the evidence says that they mean."""

    def __init__(
        self,
        make_healer: MakeHealer,
        settings: Settings,
        diagnoser: Diagnoser,
        holds: ReadHolds,
        estate: Estate | None,
    ) -> None:
        self._settings = settings.heal
        self._shadow = settings.shadow
        self._healer = make_healer(settings.heal)
        self._with_all = make_healer(settings.heal.model_copy(update={"rules": RULES, "stubs": "merge"}))
        self._with_patches = make_healer(settings.heal.model_copy(update={"patches": "heal"}))
        self._diagnoser = diagnoser
        self._holds = holds
        self._estate = estate
        self._advisor = estate and Advisor(estate)

    def of_name(self, name: str, write: Proposal) -> DeadEnd | None:
        """For a dataset URN that `write` refers to, or is about. None if the name is as good as any."""
        found = self._healer.resolve(name, pipeline=write.pipeline, entity=write.entity, waits=False)
        tried = rules_tried(found, self._healer, write.pipeline, write.entity)
        if failed := missing_target(tried):
            end: DeadEnd | None = replace(dead_end("no_target", target_advice(failed)), means=found.dataset)
        elif found.verdict is Verdict.NORMALIZED:
            end = replace(self._not_yet_healed(found, write), means=found.urn)
        elif self.is_described(name):
            return None
        else:
            end = self._healed_with_more(found, write) or self._diagnosed(found)
        writer = writer_name(write.pipeline, write.run)
        writer = writer_of(write).name if writer == UNKNOWN else writer
        return end and replace(end, tried=tried, writer=writer if write.aspect_name else None)

    def of_entity(self, urn: str, write: Proposal, *, is_removed: bool) -> DeadEnd:
        """For a job, a chart or a dashboard that is missing or soft-deleted. `write` refers to it."""
        pinned = self._healer.resolve(urn, pipeline=write.pipeline, entity=write.entity).urn
        if pinned != urn:
            return replace(dead_end("pin", _RUN_A_SCAN.format("Run")), means=pinned)
        found = self._estate.entities.diagnose(urn, write.entity) if self._estate else None
        if found and found.means:
            return replace(dead_end(found.cause, "`streamheal plan` writes a pin for it."), means=found.means)
        end = dead_end("removed_entity" if is_removed else "no_entity")
        return replace(end, near_misses=found.near_misses if found else ())

    def is_described(self, urn: str) -> bool:
        self._healer.resolve(urn)  # which asks GMS, if the table cannot tell
        return self._healer.resolver.described(urn)

    def healed(self, link: UpstreamLink) -> set[str]:
        """The link's URN as it is written, and as it would be carried over."""
        return {
            link.urn,
            self._healer.resolve(link.urn, pipeline=link.write.pipeline, entity=link.write.entity).urn,
        }

    def other_names(self, dataset: str) -> list[str]:
        """The names under which some of this dataset's lineage may have been written."""
        casings = self._healer.table.find(fold(dataset) or "").datasets
        stubs = {each.urn for each in casings if not each.described}
        return sorted((stubs | self._wrong_names.get(dataset, set())) - {dataset})

    @cached_property
    def _wrong_names(self) -> dict[str, set[str]]:
        names, found = {*self._settings.renames, *self._settings.pins}, defaultdict(set)
        if self._estate:
            names.update(*self._estate.mentions.doubtful.values())
            for name, real in self._estate.evidence.meant.items():
                found[real].add(name)
            for name in (*self._estate.evidence.undecided, *self._estate.evidence.never_ingested):
                for near in self._diagnoser.of_name(name).near_misses:
                    found[near.urn].add(name)
        for name in names:
            found[self._healer.resolve(name, waits=False).urn].add(name)
        return found

    def _not_yet_healed(self, found: Resolution, write: Proposal) -> DeadEnd:
        """The rules heal the name, so something else has kept it as it is."""
        cause, name = cause_of_rule(found.rule or ""), found.reference
        if self._is_held(found, write):
            holder = found.urn if write.entity == name else write.entity
            return dead_end("undone", f"Lift it with `{redo_command(holder)}`.")
        if self._healer.skips(write.pipeline, write.run):
            return dead_end("skipped_pipeline")
        reason = self._withheld(name, write)
        if reason is Reason.SELF_LOOP:
            return dead_end("self_loop")
        if write.entity == name and not found.merged_into:
            return dead_end(cause, _turn_on(("stubs",)))
        if reason in _SCOPES:
            return dead_end(cause, _turn_on((_SCOPES[reason],)))
        first = "Turn shadow off, then run" if self._shadow else "Run"
        return dead_end(cause, _RUN_A_SCAN.format(first))

    def _is_held(self, found: Resolution, write: Proposal) -> bool:
        """The lineage that a stub owns is held back in the dataset that it would be carried to."""
        is_own = write.entity == found.reference
        held = self._holds().get((found.urn if is_own else write.entity, write.aspect_name))
        pairs = held.pairs if held else []
        return any(before == found.reference and (is_own or after == found.urn) for before, after in pairs)

    def _withheld(self, name: str, write: Proposal) -> Reason | None:
        """Why the name would stay in this very aspect, once it is stored. Repair heals patches too."""
        if write.aspect_name not in self._healer.locations or write.entity == name:
            return None
        with suppress(UnreadableError):
            healed = examine(write, self._with_patches).healed
            for each in healed.resolutions if healed else ():
                if each.reference == name:
                    return each.reason
        return Reason.OUT_OF_SCOPE

    def _healed_with_more(self, found: Resolution, write: Proposal) -> DeadEnd | None:
        best = self._with_all.resolve(
            found.reference, pipeline=write.pipeline, entity=write.entity, waits=False
        )
        if best.verdict is not Verdict.NORMALIZED:
            return None
        used = (best.rule or "").split("+")
        enable = [rule for rule in RULES if rule in used and rule not in self._settings.rules]
        enable += ["stubs"] if STUB in used or write.entity == found.reference else []
        return replace(dead_end(cause_of_rule(best.rule or ""), _turn_on(tuple(enable))), means=best.urn)

    def _diagnosed(self, found: Resolution) -> DeadEnd | None:
        """For a name that no rule heals. A stub that nothing else fits is no dead end."""
        name, is_unresolved = found.reference, found.verdict is Verdict.UNRESOLVED
        diagnosis = self._diagnoser.of_reference(found) if is_unresolved else self._diagnoser.of_name(name)
        if diagnosis.correction and self._advisor and found.reason is not Reason.NEVER:
            advice = self._advisor.fix_for(diagnosis.correction)
            fix = f"`streamheal plan` writes a rule for it. At the source: {advice}."
            return replace(dead_end(diagnosis.cause, fix), means=diagnosis.means)
        is_stub = any(each.urn == name for each in self._healer.table.find(fold(name) or "").datasets)
        if is_unresolved or (is_stub and diagnosis.prospect is Prospect.UNDECIDED):
            return replace(dead_end(diagnosis.cause), near_misses=diagnosis.near_misses)
        return None if is_stub else dead_end(str(found.reason))


def _turn_on(enable: tuple[str, ...]) -> str:
    return f"Turn on, under heal: {settings_text(enable)}."
