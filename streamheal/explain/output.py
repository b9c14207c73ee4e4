"""An answer as JSON, or for a terminal. Names are never read as markup, and never cut to fit."""

import json
from collections.abc import Iterable, Iterator

import msgspec
from rich.console import Console
from rich.text import Text

from streamheal.analysis.causes import describe
from streamheal.analysis.model import JSON_VERSION, Status
from streamheal.analysis.remedies import settings_text
from streamheal.explain.dead_ends import redo_command, target_advice
from streamheal.explain.model import (
    DeadEnd,
    ExplainResult,
    Explanation,
    HealedEdge,
    Hold,
    Node,
    RuleResult,
    TriedRule,
)
from streamheal.explain.tried import missing_target
from streamheal.explain.walk import nodes_of
from streamheal.names.display import counted, short, visible

MAX_LINES = 10
"""Under one label."""

_RESULTS = {
    RuleResult.USED: "used",
    RuleResult.NO_DATASET: "which does not exist",
    RuleResult.OTHER_WRITER: "but it is limited to another pipeline or entity",
    RuleResult.TIE: "which ties with another",
    RuleResult.NEVER: "which heal.never forbids",
    RuleResult.OUTRANKED: "but an earlier step decided",
}
_MAY_BE_SOUND = "no_upstream"

_Group = tuple[str, str]
"""Dead ends of one cause and one fix share a number."""


def as_json(found: ExplainResult) -> str:
    """In ASCII, so that it too is safe to print."""
    members = msgspec.to_builtins(found)
    verdict = members.pop("verdict") or {"version": JSON_VERSION}
    return json.dumps(verdict | members, indent=2) + "\n"


def print_answer(found: ExplainResult, console: Console) -> None:
    lines = list(_verdict(found.verdict, found.tried, found.held)) if found.verdict else []
    if found.tree:
        groups: dict[_Group, list[Node]] = {}
        for node in nodes_of(found.tree):
            if node.dead_end:
                groups.setdefault(_group(node.dead_end), []).append(node)
        numbers = {group: number for number, group in enumerate(groups, 1)}
        lines += [Text(), *_tree(found.tree, numbers)] if lines else _tree(found.tree, numbers)
        for group, nodes in groups.items():
            lines += [Text(), *_dead_ends(numbers[group], nodes)]
    lines += [Text()] if lines and found.notes else []
    for line in (*lines, *(Text(visible(note), "yellow") for note in found.notes)):
        console.print(line, soft_wrap=True)


def _verdict(found: Explanation, tried: tuple[TriedRule, ...], held: list[Hold]) -> Iterator[Text]:
    """URNs stay whole and on one line, so that they can be copied."""
    cause = describe(found.cause) if found.cause else None
    verdict, advice = str(found.verdict or "none"), cause.advice if cause else ""
    if found.urn != found.reference and found.status is Status.UNRESOLVED:
        verdict += " for the table, but the column is unresolved"
    if failed := missing_target(tried):
        advice = target_advice(failed)
    if held:
        verdict += f" in {counted(len(held), 'aspect')}; anywhere else it becomes {held[0].urn}"
        advice = f"Lift it with `{redo_command(held[0].entity)}`{', and so on' * (len(held) > 1)}."
    candidates = [each.urn + ("  (chosen)" if each.chosen else "") for each in found.candidates]
    listed = {each.urn for each in found.candidates}
    sections: dict[str, list[str]] = {
        "Reference": [found.reference],
        "Verdict": [verdict],
        "Becomes": [found.urn] if found.urn != found.reference else [],
        "Rule": [found.rule] if found.rule else [],
        "Decided by": [found.source] if found.source else [],
        "Cause": [cause.title] if cause else [],
        "Candidates": candidates or ["none"] * (found.status is Status.UNRESOLVED),
        "Near misses": [
            f"{each.urn}  ({describe(each.kind).title.lower()})"
            for each in found.near_misses
            if each.urn not in listed
        ],
        "Tried": [_tried(each) for each in tried if each.source != found.source],
        "Held in": _first(f"{each.aspect} of {each.entity}" for each in held),
        "Would heal": [f"{each.urn}  (with {settings_text(each.enable)})" for each in found.remedies],
        "Advice": [advice] if advice else [],
    }
    return _labelled(sections, "", {"Verdict": f"bold {found.status.colour}"})


def _tree(node: Node, numbers: dict[_Group, int], start: str = "", indent: str = "") -> Iterator[Text]:
    alias = "(written as) " if node.dead_end and node.dead_end.means else "(maybe written as) "
    line = Text.assemble((start, "dim"), (alias * node.is_alias, "yellow"), short(node.urn))
    if node.title:
        line.append(f'  "{visible(node.title)}"')
    if node.healed:
        line.append(f"  ({_healed(node.healed)})", "green")
    if end := node.dead_end:
        colour = "dim" if end.cause == _MAY_BE_SOUND else "red"
        line.append(f"  [{numbers[_group(end)]}] {end.title}", colour)
        if end.means and end.means != node.urn and not node.is_alias:
            line.append(f": it means {short(end.means)}", "cyan")
    line.append("  (see elsewhere)" * node.is_repeated + "  (cut)" * node.is_cut, "dim")
    yield line
    for each in node.upstreams:
        branch, stem = ("└─ ", "   ") if each is node.upstreams[-1] else ("├─ ", "│  ")
        yield from _tree(each, numbers, indent + branch, indent + stem)


def _healed(edge: HealedEdge) -> str:
    how = "carried from" if edge.is_carried else "healed from"
    rule = ", ".join(filter(None, (edge.rule, edge.source)))
    return f"{how} {short(edge.original)}" + (f", by {visible(rule)}" if rule else "")


def _dead_ends(number: int, nodes: list[Node]) -> Iterator[Text]:
    ends = [node.dead_end for node in nodes if node.dead_end]
    yield Text(f"[{number}] {ends[0].title}", "bold")
    sections = {
        "Name": _first(node.urn for node in nodes if ends[0].cause != _MAY_BE_SOUND),
        "Written by": _first(end.writer for end in ends if end.writer),
        "Near misses": _first(each.urn for end in ends for each in end.near_misses),
        "Tried": _first(_tried(each) for end in ends for each in end.tried),
        "Fix": [ends[0].fix] if ends[0].fix else [],
    }
    yield from _labelled(sections, "    ", {})


def _labelled(sections: dict[str, list[str]], indent: str, styles: dict[str, str]) -> Iterator[Text]:
    for label, lines in sections.items():
        for at, line in enumerate(lines):
            start = f"{indent}{'' if at else label:<13}"
            yield Text.assemble((start, "bold"), (visible(line), styles.get(label, "")))


def _tried(tried: TriedRule) -> str:
    return f"{tried.source} gives {tried.urn}, {_RESULTS[tried.result]}"


def _first(lines: Iterable[str]) -> list[str]:
    distinct = list(dict.fromkeys(lines))
    more = [f"and {len(distinct) - MAX_LINES:,} more; see --json"] if len(distinct) > MAX_LINES else []
    return distinct[:MAX_LINES] + more


def _group(end: DeadEnd) -> _Group:
    return end.cause, end.fix
