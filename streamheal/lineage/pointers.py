"""The paths of patches, which are JSON pointers."""

from typing import Any

from streamheal.lineage.locations import FINE_GRAINED


def escape_step(text: str) -> str:
    return text.replace("~", "~0").replace("/", "~1")


def unescape_step(text: str) -> str:
    return text.replace("~1", "/").replace("~0", "~")


def pointer(*steps: str) -> str:
    path = "/" + "/".join(steps)
    if "~" not in path and path.count("/") == len(steps):  # most need no escape
        return path
    return "/" + "/".join(map(escape_step, steps))


def split_path(path: str) -> list[str]:
    """The steps of a path, still escaped. Java leaves the slashes of a column edge's transform unescaped."""
    steps = path.removeprefix("/").split("/")
    if steps[0] == FINE_GRAINED and len(steps) > 2:
        urns = [at for at in range(2, len(steps)) if steps[at].startswith("urn:")]
        ends = [at for at in urns if steps[at + 2 : at + 3] and steps[at + 2].startswith("urn:")]
        downstream, *_ = *reversed(ends), *urns, 2  # the path is read from its end, if that is an upstream
        steps[1:downstream] = ["/".join(steps[1:downstream])]
    return steps


def addition(value: object, *steps: str) -> dict[str, Any]:
    """The operation that adds `value` at that path."""
    return {"op": "add", "path": pointer(*steps), "value": value}
