"""A plan in lines of text, for the comments of its file and for the terminal."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from streamheal.analysis.model import BeforeAndAfter
from streamheal.names.display import counted, short, visible
from streamheal.plan.choices import ACCEPT
from streamheal.plan.model import MAX_SHOWN, Outlook, Plan, Proposed, Tie, Turned, Undecided

_MAX_NAMES = 5

_REASONS = {
    "rivals": "More than one place fits",
    "too_few": "Too few tables speak for this change",
    "may_be_a_copy": "These names may be those of a copy that was never ingested",
    "sound_references": "These names may be meant as they are written",
    "shared_name": "Several writers use these names, and the evidence covers only some of them",
    "another_name": "These names may be other names of real datasets",
    "may_have_moved": "This database may have moved",
    "contradicts_settings": "The given settings send some of these names elsewhere",
}
_TURNS = {
    "now_real": "The names that it rewrites are real tables by now",
    "meant_as_written": "It rewrites names that a writer seems to mean as they are written",
    "rivals": "It is for all writers, and its names now fit more than one place",
}
_HOW_TO_ANSWER = "Answer with `streamheal plan --config FILE -o FILE --accept ID`, or with `--reject ID`."


def headline(plan: Plan) -> str:
    """What the plan adds, and what it leaves to a person."""
    rewrites = sum(each.startswith("rewrite ") for each in plan.added)
    added = f"{counted(rewrites, 'rewrite')} and {counted(len(plan.added) - rewrites, 'other setting')}"
    questions = counted(len(plan.undecided) + len(plan.ties) + len(plan.turned), "choice")
    line = f"The plan adds {added if plan.added else 'nothing'}, and leaves {questions} to you."
    if advised := sum(each.recommendation == ACCEPT for one in plan.undecided for each in one.alternatives):
        line += f" It recommends {advised:,} of them, which `--accept recommended` takes."
    return line


def summary(outlook: Outlook) -> Iterator[str]:
    """The dry run."""
    yield "Dry run"
    yield f"  Table edges:  {_edges(outlook.table_edges)}"
    yield f"  Column edges: {_edges(outlook.column_edges)}"
    yield f"  Paths cut:    {len(outlook.cuts):,}"
    cuts = [
        f"{short(cut.start)} loses {short(cut.end)}, through {_some(list(map(short, cut.through)))}"
        for cut in outlook.cuts[:MAX_SHOWN]
    ]
    yield from (f"    {line}" for line in [*cuts, *_more(outlook.cuts)])
    yield from (f"  Warning: {visible(name)} matches nothing" for name in outlook.unmatched[:MAX_SHOWN])
    yield from _more(outlook.unmatched)
    if outlook.unreadable_aspects:
        yield f"  Warning: {counted(outlook.unreadable_aspects, 'aspect')} could not be read"


def _edges(edges: BeforeAndAfter) -> str:
    after = edges.after
    return (
        f"{edges.mended:,} mended, {after.broken:,} still broken, "
        f"{after.never_ingested:,} to what was never ingested"
    )


def evidence_lines(proposed: Proposed) -> Iterator[str]:
    yield f"{_some(list(map(visible, proposed.writers)))}: {'; '.join(proposed.mistakes)} [{proposed.id}]."
    tables, references = counted(proposed.of_tables, "table"), counted(proposed.references, "reference")
    yield f"Explains {proposed.tables:,} of {tables}, in {references}. {_columns(proposed)}"
    yield f"Example: {short(proposed.before)} -> {short(proposed.after)}"
    if proposed.basis != "support" or proposed.against:
        yield from (f"For: {text}" for text in proposed.speaks_for)
        yield from (f"Against: {text}" for text in proposed.against)
    yield f"Fix at the source: {proposed.fix}."


def _columns(proposed: Proposed) -> str:
    found, total = proposed.columns_found, proposed.columns_found + proposed.columns_lacking
    if not total:
        return "No columns were compared."
    verdict = "agree" if 2 * found > total else "do not agree"
    return f"Columns {verdict}: {found:,} of {total:,} are in the real tables."


def choice_lines(undecided: Sequence[Undecided], ties: Sequence[Tie]) -> Iterator[str]:
    for choice in undecided[:MAX_SHOWN]:
        yield from ["", f"{_REASONS[choice.reason]}."]
        for each in choice.alternatives[:_MAX_NAMES]:
            advice = (
                f"Recommended: --{each.recommendation} {each.id}"
                if each.recommendation
                else f"--accept {each.id}"
            )
            edges = (
                f"{counted(each.table_edges, 'table edge')} and {counted(each.column_edges, 'column edge')}"
            )
            yield f"  {advice}. Accepting it would mend {edges}."
            yield from (f"    {line}" for line in (*evidence_lines(each), f"Rule: {_rule(each.rewrite)}"))
        yield from _more(choice.alternatives, _MAX_NAMES)
    yield from _more(undecided)
    for tie in ties[:MAX_SHOWN]:
        if tie.datasets:
            yield from ["", f"{short(tie.reference)} fits several tables."]
        else:
            yield from ["", f"Too many tables are named as {short(tie.reference)} is. Pin it to one of them."]
        pins = list(zip(tie.ids, tie.datasets, strict=True))
        yield from (f"  --accept {key} pins it to {short(urn)}." for key, urn in pins[:_MAX_NAMES])
        yield from _more(pins, _MAX_NAMES)
    yield from _more(ties)


def turned_lines(turned: Turned) -> Iterator[str]:
    yield f"{visible(turned.rule)}: {_TURNS[turned.reason]} ({counted(turned.tables, 'table')})."
    yield f"  Example: {short(turned.before)} -> {short(turned.after)}"
    yield f"  --accept {turned.id} keeps the rule, and --reject {turned.id} removes it."


def closing_lines(plan: Plan) -> Iterator[str]:
    """All that a plan says besides its settings."""
    yield from plan.notes
    if plan.undecided or plan.ties or plan.turned:
        yield from ["", f"Choices. {_HOW_TO_ANSWER}"]
    for turned in plan.turned[:MAX_SHOWN]:
        yield from ["", *turned_lines(turned)]
    yield from choice_lines(plan.undecided, plan.ties)
    if plan.never_ingested:
        yield from [
            "",
            "Never ingested: lineage names these, and no connector has described them by any name.",
        ]
    for place in plan.never_ingested[:MAX_SHOWN]:
        counts = f"{counted(len(place.datasets), 'table')}, {counted(place.references, 'reference')}"
        yield f"  {place.place} ({counts}), such as {short(place.datasets[0])}"
    yield from _more(plan.never_ingested)
    yield from ["", *summary(plan.dry_run)]


def diff_lines(plan: Plan) -> Iterator[str]:
    """Only what has changed against the given settings."""
    if not plan.differs:
        yield "No change: the settings are as a plan would write them."
        return
    new = set(plan.new_choices)
    undecided = [choice for choice in plan.undecided if any(each.id in new for each in choice.alternatives)]
    choices = list(choice_lines(undecided, [tie for tie in plan.ties if new.intersection(tie.ids)]))
    sections = {
        "To add": list(_additions(plan)),
        "To change": [f"~ {visible(name)}: {what}" for name, what in plan.changed.items()],
        "Can go": [
            f"- {visible(name)}: {'no producer needs it' if name in plan.unneeded else 'as you chose'}."
            for name in plan.removed
        ],
        "Evidence has turned": [line for each in plan.turned for line in turned_lines(each)],
        "New choices": choices and [_HOW_TO_ANSWER, *choices],
    }
    for title, lines in sections.items():
        if lines:
            yield from [title, *(line and f"  {line}" for line in lines), ""]
    yield from summary(plan.dry_run)


def _additions(plan: Plan) -> Iterator[str]:
    rewrites = {f"rewrite {each.rewrite.get('name')}": each for each in plan.rewrites}
    heal = plan.settings.get("heal", {})
    for added in plan.added:
        if proposed := rewrites.get(added):
            yield f"+ {added}: {_rule(proposed.rewrite)}"
            yield from (f"    {line}" for line in evidence_lines(proposed))
        elif needed := plan.needs.get(added.removeprefix("rule ")):
            value = f": {str(heal[added]).lower()}" if added in heal else ""
            yield f"+ {added}{value}, for {counted(needed, 'wrong name')}"
        else:
            yield f"+ {visible(added)}"


def _rule(rewrite: dict[str, Any]) -> str:
    return visible(
        json.dumps({key: value for key, value in rewrite.items() if key != "name"}, ensure_ascii=False)
    )


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES:,} more" if names[_MAX_NAMES:] else ""
    return ", ".join(names[:_MAX_NAMES]) + more


def _more(rows: Sequence[object], shown: int = MAX_SHOWN) -> list[str]:
    return [f"  and {len(rows) - shown:,} more; --json lists all"] if len(rows) > shown else []
