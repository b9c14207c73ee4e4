"""Judges each reference of an aspect: its status, its cause, and what would heal it."""

from collections import Counter
from functools import lru_cache, partial

from msgspec import Struct
from msgspec.structs import replace

from streamheal.analysis.causes import cause_of_rule
from streamheal.analysis.diagnosis import status_of
from streamheal.analysis.entities import tool_of
from streamheal.analysis.estate import Estate
from streamheal.analysis.model import NearMiss, Status
from streamheal.analysis.remedies import MakeHealer, RemedyFinder, WhatIf
from streamheal.heal import Healer, Reason, Resolution, Verdict
from streamheal.heal.flow import Outcome, examine
from streamheal.heal.rewriter import HeldPairs
from streamheal.lineage.edges import apply_write
from streamheal.lineage.graph import references_in
from streamheal.lineage.locations import ENTITY_FIELDS, LOCATIONS
from streamheal.lineage.proposal import Proposal
from streamheal.names.display import UNKNOWN
from streamheal.names.urns import LINKED_ENTITY_PREFIXES, parse_dataset, parse_field
from streamheal.settings import HealSettings

_EXACT = Verdict.EXACT  # an enum's member is slow to look up
_NOTHING: tuple[str, ...] = ()
_NAME_ENTITIES = {name for name, locations in LOCATIONS.items() if any(each.entities for each in locations)}
_HAVE_OUTPUTS = {name for name, locations in LOCATIONS.items() if any(each.downstream for each in locations)}
"""Every aspect that a dataset holds is among these, so no scope bears on a whole write of any other."""


class ReferenceFinding(Struct, frozen=True, gc=False):
    """The verdict on one reference. It is equal for all that a report would put on one line."""

    status: Status
    platform: str
    cause: str = ""
    reference: str = ""
    """Empty where there is nothing to show."""
    healed: str = ""
    remedies: tuple[tuple[str, ...], ...] = ()
    """Each is enough by itself."""
    near_misses: tuple[NearMiss, ...] = ()


class ReferenceSurvey:
    """Judges the references of one proposal after another.

    A reference is broken whether or not the settings let it be healed. So every scope is checked, and where
    the settings would leave a reference broken, the scope is its remedy. One that ends at a stub is broken
    if the evidence says that the stub stands for a real table.
    """

    def __init__(self, estate: Estate, make_healer: MakeHealer, settings: HealSettings) -> None:
        every_scope = {"patches": "heal", "skip_pipelines": (), "same_platform": True, "downstream": True}
        wide = settings.model_copy(update=every_scope)
        self._settings = settings
        self._wide = make_healer(wide)
        self._skips = make_healer(settings).skips
        self._remedies = RemedyFinder(make_healer, wide)
        self._diagnoser = estate.diagnoser
        self._evidence = estate.evidence
        self._entities = estate.entities
        self.rules_off = self._remedies.off

    def findings(
        self, proposal: Proposal, outcome: Outcome, undone: HeldPairs = ()
    ) -> list[ReferenceFinding]:
        """One for each reference. `outcome` is what the settings as they are made of the proposal."""
        actual = outcome.healed.resolutions if outcome.healed and outcome.action == "examined" else []
        if proposal.aspect_name not in _NAME_ENTITIES:
            return self._of_datasets(proposal, actual, undone)
        of_datasets = self._of_datasets(proposal, _without_entities(proposal, actual), undone)
        return of_datasets + self._of_entities(proposal, actual, undone)

    def _of_entities(
        self, proposal: Proposal, actual: list[Resolution], undone: HeldPairs
    ) -> list[ReferenceFinding]:
        """The findings for its references to jobs, charts and dashboards."""
        names = [edge.urn for edge in apply_write({}, proposal) if edge.field in ENTITY_FIELDS]
        if self._skips(proposal.pipeline, proposal.run):
            return [ReferenceFinding(Status.UNCHECKED, tool_of(name), "skipped_pipeline") for name in names]
        healed = {each.reference: each.urn for each in actual}
        return [self._of_entity(name, healed.get(name, name), proposal, undone) for name in names]

    def _of_entity(self, name: str, healed: str, proposal: Proposal, undone: HeldPairs) -> ReferenceFinding:
        tool = tool_of(name)
        if not self._entities.is_complete:
            return ReferenceFinding(Status.UNCHECKED, tool, "not_a_dataset")
        found = self._entities.diagnose(healed, proposal.entity)
        if healed != name:
            status, cause = (Status.UNRESOLVED, "no_target") if found.cause else (Status.HEALABLE, "pin")
            return ReferenceFinding(status, tool, cause, name, healed)
        if not found.cause:
            return _exact(tool)
        pinned = self._wide.resolve(name, pipeline=proposal.pipeline, entity=proposal.entity).urn
        if (name, pinned) in undone:
            return ReferenceFinding(Status.UNRESOLVED, tool, "undone", name, pinned)
        if pinned != name and proposal.is_patch:
            return ReferenceFinding(Status.UNRESOLVED, tool, "pin", name, pinned, (("patches",),))
        return ReferenceFinding(Status.UNRESOLVED, tool, found.cause, name, near_misses=found.near_misses)

    def _of_datasets(
        self, proposal: Proposal, actual: list[Resolution], undone: HeldPairs
    ) -> list[ReferenceFinding]:
        """The findings for its references to datasets and columns."""
        attempt = partial(_resolve, proposal)
        is_narrower = not actual or bool(undone) or proposal.aspect_name in _HAVE_OUTPUTS
        found = attempt(self._wide) if is_narrower else actual
        if self._skips(proposal.pipeline, proposal.run):
            return [
                ReferenceFinding(Status.UNCHECKED, each.platform or UNKNOWN, "skipped_pipeline")
                for each in found
            ]
        findings, what_ifs = [], []
        if any(map(self._may_gain, found)):
            what_ifs = self._remedies.run(attempt, found)
        else:
            for each in found:
                if each.verdict is _EXACT and not (each.reason or undone or each.table == proposal.entity):
                    findings.append(_exact(each.platform))
                else:
                    what_ifs.append(WhatIf(each, [], each))
        if not what_ifs:
            return findings
        healed = (
            Counter(each.reference for each in actual if each.urn != each.reference) if is_narrower else None
        )
        outputs = _outputs(proposal) if proposal.aspect_name in _HAVE_OUTPUTS else ()
        for what_if in what_ifs:
            each, in_the_way = what_if.found, _NOTHING
            if healed and healed[each.reference]:
                healed[each.reference] -= 1
            elif is_narrower and (what_if.remedies or each.urn != each.reference):
                in_the_way = self._in_the_way(proposal, each, is_output=each.reference in outputs)
            finding = self._finding(what_if, in_the_way)
            if wrong := self._off_stub(each):  # `twins` may heal it too
                finding = (
                    replace(finding, status=wrong.status, cause=wrong.cause) if what_if.remedies else wrong
                )
            if (each.reference, each.urn) in undone:
                finding = ReferenceFinding(
                    Status.UNRESOLVED, finding.platform, "undone", *_rewrite(each.reference, each.urn)
                )
            is_own_column = each.table == proposal.entity and each.reference in outputs
            # A stub keeps its own columns when it is merged, and only its edges are carried over.
            if not is_own_column or (not wrong and self._counts_own_column(each, finding)):
                findings.append(finding)
        return findings

    def _counts_own_column(self, found: Resolution, finding: ReferenceFinding) -> bool:
        """Without `downstream`, a dataset's own columns count only where they are wrong."""
        is_wrong = found.dataset is not None and finding.status is Status.UNRESOLVED
        return self._settings.downstream or bool(finding.healed) or is_wrong

    def _may_gain(self, found: Resolution) -> bool:
        """False where no rule that is off can change anything, which is so for most references."""
        evidence, settings = self._evidence, self._settings
        if found.reason is None and found.dataset not in evidence.meant:
            return False
        is_known = found.table in evidence.respelled or found.table in evidence.ties or found.dataset
        return bool(
            is_known
            or found.reason is Reason.MALFORMED
            or settings.rewrites
            or settings.pins
            or settings.paths
        )

    def _in_the_way(self, proposal: Proposal, found: Resolution, *, is_output: bool) -> tuple[str, ...]:
        settings, own = self._settings, parse_dataset(proposal.entity)
        off = {
            "patches": proposal.is_patch and settings.patches != "heal",
            "same_platform": own
            and own.platform == found.platform
            and not (is_output or settings.same_platform),
            "downstream": is_output and not settings.downstream,
        }
        return tuple(scope for scope, is_off in off.items() if is_off)

    def _off_stub(self, found: Resolution) -> ReferenceFinding | None:
        """For a reference that ends at a wrong name, though the healer takes it as exact, or never looks."""
        name = found.table if found.reason is Reason.OUT_OF_SCOPE else found.dataset
        if name is None or (real := self._evidence.meant.get(name)) is None:
            return None
        table, platform = found.table or name, found.platform or UNKNOWN
        if (diagnosis := self._diagnoser.of_name(name)).correction:
            return ReferenceFinding(
                Status.UNRESOLVED, platform, diagnosis.cause, table, near_misses=diagnosis.near_misses
            )
        if found.reason is Reason.OUT_OF_SCOPE:
            return ReferenceFinding(Status.UNRESOLVED, platform, "out_of_scope", table, real)
        rules = self._evidence.respelled[name].rule.split("+")
        enable = (*(rule for rule in self.rules_off if rule in rules), "stubs")
        return ReferenceFinding(Status.UNRESOLVED, platform, "stub", table, real, (enable,))

    def _finding(self, what_if: WhatIf, in_the_way: tuple[str, ...]) -> ReferenceFinding:
        found, remedies = what_if.found, what_if.remedies
        status, platform = status_of(found), found.platform or UNKNOWN
        if status is Status.HEALABLE:
            cause, rewrite = cause_of_rule(found.rule or ""), _rewrite(found.reference, found.urn)
            if in_the_way:
                return ReferenceFinding(Status.UNRESOLVED, platform, cause, *rewrite, (in_the_way,))
            return ReferenceFinding(status, platform, cause, *rewrite)
        cause = str(found.reason) if status is Status.UNCHECKED else ""
        if remedies:
            first = remedies[0]
            return ReferenceFinding(
                status,
                platform,
                cause_of_rule(first.rule) if status is Status.UNRESOLVED else cause,
                *_rewrite(found.reference, first.urn),
                tuple((*each.enable, *in_the_way) for each in remedies),
            )
        if status is not Status.UNRESOLVED:
            return ReferenceFinding(status, platform, cause)
        diagnosis = self._diagnoser.of_reference(what_if.obstacle)
        subject = found.reference if what_if.obstacle.dataset else found.table or found.reference
        return ReferenceFinding(
            status, platform, diagnosis.cause, subject or "(no URN)", near_misses=diagnosis.near_misses
        )


@lru_cache(1000)
def _exact(platform: str | None) -> ReferenceFinding:
    return ReferenceFinding(Status.EXACT, platform or UNKNOWN)


def _resolve(proposal: Proposal, healer: Healer) -> list[Resolution]:
    healed = examine(proposal, healer).healed
    return _without_entities(proposal, healed.resolutions) if healed else []


def _without_entities(proposal: Proposal, found: list[Resolution]) -> list[Resolution]:
    if proposal.aspect_name not in _NAME_ENTITIES:
        return found
    return [each for each in found if not each.reference.startswith(LINKED_ENTITY_PREFIXES)]


def _outputs(proposal: Proposal) -> set[str]:
    """The references that only `downstream` puts in scope."""
    paths = {each.path for each in LOCATIONS[proposal.aspect_name] if each.downstream}
    return {urn for path, urn in references_in(apply_write({}, proposal)) if path in paths}


def _rewrite(before: str, after: str) -> tuple[str, str]:
    """The tables alone, where a column's path stays."""
    old = parse_field(before)
    new = old and parse_field(after)
    return (old[0], new[0]) if old and new and old[1] == new[1] else (before, after)
