"""Quoted SQL identifiers: `"a"`, `` `a` `` and `[a]`, each with its closing mark doubled inside."""

import re

_PART = re.compile(
    r"""("(?:[^"]|"")++"|`(?:[^`]|``)++`|\[(?:[^\]]|\]\])++\]|[^."`\[][^.]*+)(?:\.(?!\Z)|\Z)"""
)
_OPENING = re.compile(r'["`\[]')


def quoted_parts(name: str) -> list[str]:
    """The identifiers of a dotted name, as written. Empty if none is quoted, or a quote is left open."""
    if not _OPENING.search(name):
        return []
    parts, position = [], 0
    while match := _PART.match(name, position):
        parts.append(match[1])
        position = match.end()
    return parts if position == len(name) else []


def bare(part: str) -> str:
    """One identifier without its quotes."""
    return part[1:-1].replace(part[-1] * 2, part[-1]) if _OPENING.match(part) else part


def unquote(name: str) -> str:
    """`name` without the quotes that it does not need. An identifier that holds a dot needs them."""
    return ".".join(part if "." in part else bare(part) for part in quoted_parts(name)) or name
