"""Turns corrections into rewrites that are as narrow as their evidence."""

import re
from collections.abc import Collection, Iterable
from itertools import count
from typing import Any

from streamheal.analysis.matching.changes import split
from streamheal.analysis.matching.model import Correction
from streamheal.analysis.matching.weighing import Basis
from streamheal.names.urns import parse_dataset
from streamheal.settings.heal import RewriteRule

MAX_LISTED = 25
"""Schemas in one pattern, and globs in one `entity`. Past it, the rewrite names what they have in common."""

_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
_CAUSE_WORDS = {"missing_instance": "add", "extra_instance": "drop", "other_instance": "to"}


def as_rewrite(correction: Correction, taken: Collection[str] = ()) -> RewriteRule:
    """Its name is none of `taken`."""
    change, writers = correction.change, correction.writers
    name = _name(correction)
    members: dict[str, Any] = {
        "name": next(each for n in count(1) if (each := name if n == 1 else f"{name}-{n}") not in taken),
        "pipeline": writers[0].pipeline,
        "entity": _globs(correction),
        "platform": change.platform,
        "env": change.env,
        "match": f"^{_literal(correction.head)}({_kept(correction)}){_literal(change.suffix)}$",
        "replace": (correction.head != correction.to_head or change.suffix)
        and correction.to_head.replace("\\", "\\\\") + r"\1",
        "to_platform": change.to_platform != change.platform and change.to_platform,
        "to_env": change.to_env != change.env and change.to_env,
    }
    return RewriteRule.model_validate({key: value for key, value in members.items() if value})


def _name(correction: Correction) -> str:
    change, writers = correction.change, correction.writers
    who = writers[0].name if len(writers) == 1 else correction.connector or change.platform
    words = [who[:40]]
    for cause in change.causes:
        if cause in _CAUSE_WORDS:
            old, new = (
                (correction.to_head, correction.head)
                if change.drops
                else (correction.head, correction.to_head)
            )
            known = split(f"{old}_".lower())[0]
            words += [
                _CAUSE_WORDS[cause],
                *(part for part in split(f"{new}_".lower())[0] if part not in known),
            ]
        elif cause == "suffix":
            words += ["drop", change.suffix]
        else:
            words += ["to", change.to_platform if cause == "other_platform" else change.to_env]
    return "-".join(re.findall(r"[a-z0-9]+", " ".join(words).lower()))[:60].rstrip("-")


def _globs(correction: Correction) -> list[str]:
    writers = correction.writers
    globs = {glob for writer in writers for glob in writer.entities}
    if len(globs) > MAX_LISTED:
        globs = {
            glob for writer in writers for glob in ([writer.family] if writer.family else writer.entities)
        }
    return sorted(globs)


def _kept(correction: Correction) -> str:
    """A pattern for the part of a name that stays: the schemas that were seen, and then one table."""
    schemas = correction.schemas
    names = [urn.name for urn in map(parse_dataset, list(correction.targets)[:MAX_LISTED]) if urn]
    is_path = any("/" in name for name in names)
    table = ".+" if is_path else "[^.]+"
    if correction.basis is Basis.COLUMNS and not correction.rules:
        own = {split(name)[1].lower().removesuffix(correction.change.suffix) for name in names}
        table = _any_of(map(_literal, own)) if len(names) < MAX_LISTED else table
    for depth in range(max(map(len, schemas)), -1, -1):
        patterns = {
            "".join(_literal(part) if at < depth else _any_part(part) for at, part in enumerate(schema))
            for schema in schemas
        }
        if len(patterns) <= MAX_LISTED:
            break
    return _any_of(patterns) + table


def _any_part(part: str) -> str:
    return f"[^{part[-1]}]+{_literal(part[-1])}"


def _any_of(patterns: Iterable[str]) -> str:
    found = sorted(patterns)
    return found[0] if len(found) == 1 else f"(?:{'|'.join(found)})"


def _literal(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)
