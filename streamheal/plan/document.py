"""A plan as a settings file, with its evidence in comments. No name can end a comment or change a value."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import yaml

from streamheal.analysis.causes import describe
from streamheal.analysis.model import BeforeAndAfter
from streamheal.names.display import counted, printable, short, visible
from streamheal.plan.model import Outlook, Plan, Proposed, Tie

MAX_ROWS = 100
"""Of each list that is only a comment. The JSON output has all, and a ConfigMap holds 1 MiB."""
_MAX_NAMES = 5

_BASES = {
    "spelling": "Both names are known to be of one table.",
    "columns": "One table proves little, but its columns agree.",
    "same_mistake": "This writer makes the same mistake with other tables.",
    "other_writers": "Other writers need the same change.",
}
_DOUBTS = {
    "rivals": "more than one place fits",
    "too_few": "too few tables speak for it",
    "may_be_a_copy": "these may be a copy that was never ingested",
    "sound_references": "they may be meant as written, since tables beside them really are there",
    "contradicts_settings": "the given settings send some of these names elsewhere",
}
_NEEDS = {
    "same_platform": "{} in a dataset's lineage to its own platform.",
    "downstream": "{} among outputs and downstream columns.",
    "related": "{} in queries, foreign keys, assertions and other references that are no lineage.",
    "patches": "{} in patches.",
    "stubs": "{} with a stub, whose lineage goes to the real table.",
}
_REMARKS = {
    "pins": "These heal a name for all its writers, since healing it for some would cut a path.",
    "never": "These names stay as they are: healing one would cut a path, or the evidence does not cover it.",
}


class _Dumper(yaml.SafeDumper):
    """Writes each text on one line, and indents lists as people do."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    is_word = text[:1].isalpha() and len(text) > 1 and text.replace("-", "").replace("_", "").isalnum()
    style = None if is_word else "'" if text.isprintable() else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def as_yaml(plan: Plan) -> str:
    others = {name: value for name, value in plan.settings.items() if name != "heal"}
    heal = plan.settings.get("heal", {})
    secrets = ", ".join(plan.secrets_left_out)
    blocks = [
        _comment(
            "Written by `streamheal plan`. Review it, then give it to --config.",
            *([f"Secrets are left out, so give these in the environment: {secrets}."] if secrets else []),
            *plan.notes,
        ),
        _dump(others) if others else [],
        [
            "heal:",
            *_indent([*_switches(plan, heal), *_rewrites(plan, heal), *_pins(plan, heal), *_never(heal)]),
        ],
        _comment(*_never_ingested(plan)),
        _comment(*summary(plan.dry_run)),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def headline(plan: Plan) -> str:
    """What the plan adds, and what it leaves to a person."""
    rewrites = sum(each.startswith("rewrite ") for each in plan.added)
    added = f"{counted(rewrites, 'rewrite')} and {counted(len(plan.added) - rewrites, 'other setting')}"
    questions = counted(len(plan.undecided) + len(plan.ties), "choice")
    return f"The plan adds {added if plan.added else 'nothing'}, and leaves {questions} to you."


def summary(outlook: Outlook) -> Iterator[str]:
    """The dry run, in lines."""
    yield "Dry run"
    yield f"  Table edges:  {_edges(outlook.table_edges)}"
    yield f"  Column edges: {_edges(outlook.column_edges)}"
    yield f"  Paths cut:    {len(outlook.cuts):,}"
    cuts = [
        f"{short(cut.start)} loses {short(cut.end)}, through {_some(list(map(short, cut.through)))}"
        for cut in outlook.cuts[:MAX_ROWS]
    ]
    yield from (f"    {line}" for line in [*cuts, *_more(outlook.cuts)])
    yield from (f"  Warning: {visible(name)} matches nothing" for name in outlook.unmatched[:MAX_ROWS])
    yield from _more(outlook.unmatched)
    if outlook.unreadable_aspects:
        yield f"  Warning: {counted(outlook.unreadable_aspects, 'aspect')} could not be read"


def _edges(edges: BeforeAndAfter) -> str:
    after = edges.after
    return (
        f"{edges.mended:,} mended, {after.broken:,} still broken, "
        f"{after.never_ingested:,} to what was never ingested"
    )


def _switches(plan: Plan, heal: dict[str, Any]) -> Iterator[str]:
    for name, value in heal.items():
        if name in _NEEDS and name in plan.needs:
            yield from _comment(_NEEDS[name].format(counted(plan.needs[name], "wrong name")))
        if name == "rules":
            needed = [f"{rule} ({plan.needs[rule]:,})" for rule in value if rule in plan.needs]
            yield from _comment(f"Tables and columns that need each: {', '.join(needed)}.") if needed else ()
        if name not in ("rewrites", "pins", "never"):
            yield from _dump({name: value})


def _rewrites(plan: Plan, heal: dict[str, Any]) -> Iterator[str]:
    evidence = {each.rewrite.get("name"): each for each in plan.rewrites if "name" in each.rewrite}
    lines = []
    for rewrite in heal.get("rewrites", ()):
        found = evidence.get(rewrite.get("name"))
        lines += ["", *(_comment(*evidence_lines(found)) if found else ()), *_dump([rewrite])]
    for question in plan.undecided[:MAX_ROWS]:
        action = "Uncomment one" if len(question.alternatives) > 1 else "Uncomment it if it is right"
        lines += ["", *_comment(f"UNDECIDED: {_DOUBTS[question.reason]}. {action}.")]
        for each in question.alternatives[:_MAX_NAMES]:
            lines += _comment(*(f"  {line}" for line in evidence_lines(each))) + _commented(
                _dump([each.rewrite])
            )
        lines += _comment(*_more(question.alternatives, _MAX_NAMES))
    if lines:
        yield "rewrites:"
        yield from _indent([*lines[1:], *_comment(*_more(plan.undecided))])


def evidence_lines(proposed: Proposed) -> Iterator[str]:
    causes = ", ".join(describe(cause).title.lower() for cause in proposed.causes)
    yield f"{_some(list(map(visible, proposed.writers)))}: {causes}."
    tables, references = counted(proposed.of_tables, "table"), counted(proposed.references, "reference")
    yield f"Explains {proposed.tables:,} of {tables}, in {references}. {_columns(proposed)}"
    if proposed.basis in _BASES:
        yield _BASES[proposed.basis]
    yield f"Example: {short(proposed.before)} -> {short(proposed.after)}"
    yield f"Fix at the source: {proposed.fix}."


def _columns(proposed: Proposed) -> str:
    found, total = proposed.columns_found, proposed.columns_found + proposed.columns_lacking
    if not total:
        return "There are no columns to compare."
    verdict = "agree" if 2 * found > total else "do not agree"
    return f"Columns {verdict}: {found:,} of {total:,} are in the real tables."


def _pins(plan: Plan, heal: dict[str, Any]) -> Iterator[str]:
    lines = _dump(heal["pins"]) if heal.get("pins") else []
    if any(each.startswith("pin ") for each in plan.added):
        lines[:0] = _comment(_REMARKS["pins"])
    for tie in plan.ties[:MAX_ROWS]:
        lines += _tie(tie)
    if lines:
        yield from ["", "pins:", *_indent([*lines, *_comment(*_more(plan.ties))])]


def _tie(tie: Tie) -> list[str]:
    if not tie.datasets:
        return _comment(f"UNDECIDED: too many tables are named as {short(tie.reference)} is. Pin it to one.")
    pins = [line for urn in tie.datasets[:_MAX_NAMES] for line in _dump({tie.reference: urn})]
    return _comment(f"UNDECIDED: {short(tie.reference)} fits several tables. Uncomment one.") + _commented(
        pins
    )


def _never(heal: dict[str, Any]) -> list[str]:
    return ["", *_comment(_REMARKS["never"]), *_dump({"never": heal["never"]})] if heal.get("never") else []


def _never_ingested(plan: Plan) -> Iterator[str]:
    if plan.never_ingested:
        yield "Never ingested: lineage names these, and no connector has described them by any name."
    for place in plan.never_ingested[:MAX_ROWS]:
        counts = f"{counted(len(place.datasets), 'table')}, {counted(place.references, 'reference')}"
        yield f"  {place.place} ({counts}), such as {short(place.datasets[0])}"
    yield from _more(plan.never_ingested)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_MAX_NAMES]) + (
        f" and {len(names) - _MAX_NAMES:,} more" if names[_MAX_NAMES:] else ""
    )


def _more(rows: Sequence[object], shown: int = MAX_ROWS) -> list[str]:
    return [f"  and {len(rows) - shown:,} more; --json lists all"] if len(rows) > shown else []


def _dump(value: object) -> list[str]:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30).splitlines()


def _comment(*lines: str) -> list[str]:
    return _commented(map(printable, lines))


def _commented(lines: Iterable[str]) -> list[str]:
    return [f"# {line}" for line in lines]


def _indent(lines: Iterable[str]) -> list[str]:
    return [line and f"  {line}" for line in lines]
