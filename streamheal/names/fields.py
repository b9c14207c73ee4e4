"""Field paths, in plain (`a.b`) and v2 (`[version=2.0].[type=struct].a.[type=int].b`) notation."""

import re

V2_PREFIX = "[version=2.0]"

# One token of a v2 path: an annotation, which may hold dots, or else a name.
_TOKEN = re.compile(r"(\[\w{1,32}=[^=]{0,512}?\])(?:\.|\Z)|([^.]+)")
_UNDERSCORES = re.compile(r"(?<=\d)(_)_*+(?=\d)|_++")


def plain_path(path: str) -> str:
    """`path` without its v2 annotations."""
    if not path.startswith(V2_PREFIX):
        return path
    return ".".join(name for _, name in _TOKEN.findall(path) if name)


def respell(path: str, plain: str) -> str:
    """`path` in its own notation, with the names of `plain`."""
    if not path.startswith(V2_PREFIX):
        return plain
    names = plain.split(".")
    if len(names) != plain_path(path).count(".") + 1:
        return plain
    names.reverse()
    return _TOKEN.sub(lambda token: names.pop() if token[2] else token[0], path)


def spelling_key(name: str) -> str:
    """What `customer_id`, `CustomerId` and `_CUSTOMERID` share: a plain name without case or underscores.

    An underscore between two digits stays, since `q_1_2` is not `q_12`.
    """
    return _UNDERSCORES.sub(r"\1", name).lower() or name
