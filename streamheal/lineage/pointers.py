"""The paths of patches, which are JSON pointers."""

from typing import Any


def escape_step(text: str) -> str:
    return text.replace("~", "~0").replace("/", "~1")


def unescape_step(text: str) -> str:
    return text.replace("~1", "/").replace("~0", "~")


def pointer(*steps: str) -> str:
    path = "/" + "/".join(steps)
    if "~" not in path and path.count("/") == len(steps):  # most need no escape
        return path
    return "/" + "/".join(map(escape_step, steps))


def addition(value: object, *steps: str) -> dict[str, Any]:
    """The operation that adds `value` at that path."""
    return {"op": "add", "path": pointer(*steps), "value": value}
