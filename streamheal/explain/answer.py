"""Puts together all that `explain` says of one URN."""

from dataclasses import dataclass
from functools import cached_property, partial

from msgspec.structs import replace

from streamheal.analysis.diagnosis import Diagnoser
from streamheal.analysis.estate import Estate
from streamheal.analysis.inventory import Inventory
from streamheal.analysis.model import Status
from streamheal.analysis.remedies import MakeHealer
from streamheal.catalog import Table
from streamheal.explain.dead_ends import DeadEnds, ReadHolds
from streamheal.explain.healed import OpenInstall, healed_edge
from streamheal.explain.lineage import LineageReader, has_lineage
from streamheal.explain.model import ExplainResult, Explanation, Hold, Node, TriedRule
from streamheal.explain.tried import missing_target, rules_tried
from streamheal.explain.verdict import verdict_on
from streamheal.explain.walk import MAX_NODES, Walk, nodes_of
from streamheal.heal import Reason, Verdict
from streamheal.lineage.proposal import Proposal
from streamheal.names.display import writer_name
from streamheal.names.urns import entity_type, parse_dataset, parse_field
from streamheal.settings import Settings


@dataclass(frozen=True)
class Inquiry:
    """A URN to explain. `pipeline` and `entity` say who refers to it, where that is known."""

    urn: str
    pipeline: str | None
    entity: str
    depth: int

    @property
    def is_reference(self) -> bool:
        return bool(parse_dataset(self.urn) or parse_field(self.urn))


@dataclass(frozen=True)
class AnswerSources:
    """What an answer is drawn from."""

    table: Table
    make_healer: MakeHealer
    lineage: LineageReader | None
    holds: ReadHolds
    open_install: OpenInstall
    scans: bool
    """Whether to search the whole table for near misses."""
    estate: Estate | None = None

    @cached_property
    def diagnoser(self) -> Diagnoser:
        if self.estate:
            return self.estate.diagnoser
        return Diagnoser(self.table, Inventory(self.table) if self.scans else None)


def answer(question: Inquiry, settings: Settings, sources: AnswerSources) -> ExplainResult:
    verdict, tried, held = _verdict(question, settings, sources) if question.is_reference else (None, (), [])
    start = field[0] if (field := parse_field(question.urn)) else question.urn
    tree, notes = None, []
    if not has_lineage(start):
        notes.append(f"This {entity_type(start)} has no upstreams of its own. Ask about a table or a task.")
    elif sources.lineage and question.depth:
        tree = _tree(start, question, settings, sources, sources.lineage)
        notes += sources.lineage.notes
    if tree and any(node.is_cut for node in nodes_of(tree)):
        notes.append(
            f"The tree stops at --depth {question.depth}, or at {MAX_NODES} nodes. Ask about one that is cut."
        )
    if (
        verdict
        and verdict.status is not Status.EXACT
        and tree
        and not (tree.upstreams or _tells_more(tree, verdict))
    ):
        tree = None
    return ExplainResult(question.urn, verdict, tried, held, tree, notes)


def lacks_near_misses(found: ExplainResult) -> bool:
    """Whether the dataset that was asked about is missing, and no rule would find it."""
    return bool(found.verdict and found.verdict.reason is Reason.NO_DATASET and not found.verdict.remedies)


def has_unexplained_name(found: ExplainResult) -> bool:
    """Whether a name stands upstream that the evidence of all other references might explain."""
    above = list(nodes_of(found.tree))[1:] if found.tree else []
    ends = [node.dead_end for node in above if node.dead_end]
    return any(
        end.means is None and end.cause not in ("no_upstream", "no_inputs", "no_target") for end in ends
    )


def _tells_more(root: Node, verdict: Explanation) -> bool:
    """Whether the evidence says what the name means, where the rules do not."""
    means = root.dead_end and root.dead_end.means
    return bool(means and verdict.reason is Reason.NO_DATASET and not verdict.remedies)


def _verdict(
    question: Inquiry, settings: Settings, sources: AnswerSources
) -> tuple[Explanation, tuple[TriedRule, ...], list[Hold]]:
    urn, pipeline, entity = question.urn, question.pipeline, question.entity
    make_healer, heal = sources.make_healer, settings.heal
    verdict = verdict_on(urn, sources.diagnoser, make_healer, heal, pipeline=pipeline, entity=entity)
    healer = make_healer(heal)
    tried = rules_tried(healer.resolve(urn, pipeline=pipeline, entity=entity), healer, pipeline, entity)
    if verdict.status is Status.UNRESOLVED and missing_target(tried):
        verdict = replace(verdict, cause="no_target")
    held = _held(question, verdict.urn, sources.holds) if verdict.verdict is Verdict.NORMALIZED else []
    if held:
        verdict = replace(
            verdict, status=Status.UNRESOLVED, verdict=None, urn=urn, reason=Reason.UNDONE, cause="undone"
        )
    return verdict, tried, held


def _held(question: Inquiry, healed: str, holds: ReadHolds) -> list[Hold]:
    """Where the question names no writer, wherever the rewrite is held back."""
    pair, found = (question.urn, healed), []
    for (entity, aspect), record in sorted(holds().items()):
        if pair in record.pairs and question.entity in ("", entity):
            details = [each for each in record.held if (each.before, each.after) == pair and each.rule]
            writers = {writer_name(each.pipeline, each.run) for each in details}
            if not (question.pipeline and writers) or question.pipeline in writers:
                found.append(Hold(entity, aspect, healed))
    return found


def _tree(
    start: str, question: Inquiry, settings: Settings, sources: AnswerSources, lineage: LineageReader
) -> Node:
    writer = Proposal(question.entity, "", None, system_metadata={"pipelineName": question.pipeline})
    dead_ends = DeadEnds(sources.make_healer, settings, sources.diagnoser, sources.holds, sources.estate)
    healed = partial(
        healed_edge, open_install=sources.open_install, healer=sources.make_healer(settings.heal)
    )
    return Walk(lineage, dead_ends, healed, question.depth).tree(start, writer)
