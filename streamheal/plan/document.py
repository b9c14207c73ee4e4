"""A plan as a settings file, with its evidence in comments. No name can end a comment or change a value."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import dropwhile
from pathlib import Path
from typing import Any

import yaml

from streamheal.names.display import counted, printable
from streamheal.plan.model import Plan
from streamheal.plan.plan import as_data
from streamheal.plan.secrets import without_secrets
from streamheal.plan.wording import closing_lines, evidence_lines
from streamheal.plan.yaml_edits import KeyPath, YamlEditor, can_be_edited
from streamheal.settings import Settings
from streamheal.settings.load import parse_settings_file

_FIRST_LINE = "# Written by `streamheal plan`. Review it, then give it to --config."
_CLOSING = (
    "# ---- `streamheal plan` replaces this comment, down to the next blank line, each time it runs. ----"
)
_NEEDS = {
    "same_platform": "{} in a dataset's lineage to its own platform.",
    "downstream": "{} among outputs and downstream columns.",
    "related": "{} in queries, foreign keys, assertions and other references that are no lineage.",
    "patches": "{} in patches.",
    "stubs": "{} with a stub, whose lineage goes to the real table.",
}
_OWN_SECTIONS = ("heal", "plan")


def read_config(path: Path | None) -> str:
    """The text of a settings file that has been loaded. A pipe cannot be read again, and gives nothing."""
    if path is None or not path.is_file():
        return ""
    raw = path.read_bytes()
    return raw.decode(yaml.reader.Reader(raw).encoding or "utf-8").removeprefix("\ufeff")


def as_yaml(plan: Plan, given: Settings, text: str, *, is_diff: bool, is_in_place: bool) -> str:
    """The file `text`, which `given` was loaded from, with the plan's changes.

    A file that is rewritten in place keeps its secrets, since they go nowhere new. Neither that one nor the
    file of a diff gains the settings that came from the environment.
    """
    line_end = "\r\n" if "\r\n" in text else "\n"
    in_file = parse_settings_file(text) or {}
    if is_in_place:
        others, secrets = in_file, list[str]()
    elif is_diff and text:
        others, secrets = without_secrets(given, in_file)
    else:
        others, secrets = plan.settings, plan.secrets_left_out
    own = {name: plan.settings[name] for name in _OWN_SECTIONS if name in plan.settings}
    new = {name: value for name, value in others.items() if name not in _OWN_SECTIONS} | own
    old = _as_loaded(in_file, given)
    if is_diff and text and not (plan.differs or secrets) and old.get("plan") == new.get("plan"):
        return text  # new counts in the closing comment are no reason for a pull request
    if not (text.strip() and can_be_edited(text)):
        text, old = _FIRST_LINE, {}
    editor = YamlEditor(_without_closing(text), partial(_remarks, plan), _is_same_rule)
    lines = editor.edited(old, new)
    warning = _comment([f"Secrets are left out, so give these in the environment: {', '.join(secrets)}."])
    if secrets and warning[0] not in lines:
        lines[:0] = warning
    return line_end.join([*lines, "", _CLOSING, *_comment(closing_lines(plan)), ""])


def _as_loaded(in_file: dict[str, Any], given: Settings) -> dict[str, Any]:
    """The file's data, with the lists of `heal` spelled as a plan spells them, so that they compare equal."""
    heal, loaded = in_file.get("heal") or {}, as_data(given).get("heal", {})
    lists = {key: loaded[key] for key, value in heal.items() if not isinstance(value, str | bool)}
    return {**in_file, "heal": heal | lists} if "heal" in in_file else in_file


def _without_closing(text: str) -> str:
    lines = text.splitlines()
    if _CLOSING not in lines:
        return text
    start = lines.index(_CLOSING)
    rest = dropwhile(lambda line: line.startswith("#"), lines[start:])
    return "\n".join(["\n".join(lines[:start]).rstrip("\n"), *rest, ""])


def _is_same_rule(old: Any, new: Any) -> bool:
    """A plan changes a given rule only by `always` and `exclude`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(old.get(key) == new.get(key) for key in {*old, *new} - {"always", "exclude"})
    return bool(old == new)


def _remarks(plan: Plan, path: KeyPath, value: Any) -> list[str]:
    return _comment(_evidence_for(plan, path, value))


def _evidence_for(plan: Plan, path: KeyPath, value: Any) -> Iterator[str]:
    match path:
        case ("heal", "rewrites", "-"):
            for each in plan.rewrites:
                if each.rewrite["name"] == value.get("name"):
                    yield from evidence_lines(each)
        case ("heal", "rules"):
            if needed := [f"{rule} ({plan.needs[rule]:,})" for rule in value if rule in plan.needs]:
                yield f"Tables and columns that need each: {', '.join(needed)}."
        case ("heal", name) if name in _NEEDS and name in plan.needs:
            yield _NEEDS[name].format(counted(plan.needs[name], "wrong name"))
        case ("plan",):
            yield "The ids of the choices that you have answered, and of those that are still open."


def _comment(lines: Iterable[str]) -> list[str]:
    return [f"# {printable(line)}".rstrip() for line in lines]
