"""The name rules. Each proposes other names for a dataset, the nearest first, and knows no catalog.

To add one, write its function and list it in NAME_RULES.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from streamheal.names.places import PATH_PLATFORMS, locate
from streamheal.names.platforms import NAME_PARTS
from streamheal.names.qualified import normalize
from streamheal.names.quoting import bare, quoted_parts, unquote

MAX_PARTITION_DEPTH = 16

_QUOTE_SPACE_OR_SLASH = re.compile(r'["`\[ /%]')
_FLATTENED_EXTENSION = re.compile(r"(?<=[^/_])_([A-Za-z][A-Za-z0-9]{0,9})\Z")
_PARTITION = re.compile(r"[\w.-]+(?:=|%3[Dd])")
_DATE_FOLDERS = re.compile(
    r"/(?:19|20)\d\d(?:/(?:0[1-9]|1[0-2])(?:/[0-3]\d)?|(-?)(?:0[1-9]|1[0-2])\1[0-3]\d)(?:/[0-2]\d)?(?=/|\Z)"
)
_DATA_FILE = re.compile(r"part-|\d+_\d+\Z|\*\Z|_SUCCESS\Z|.*\.[A-Za-z]", re.DOTALL)
_DECORATOR = re.compile(r"(?:\$(?:\d{1,19}|__NULL__|__UNPARTITIONED__)|@-?\d{1,19}(?:-{1,2}\d{0,19})?)\Z")
_SHARD = re.compile(
    r"_?(?:(?<!\d)\d{4}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])|(?<!\d)\d{0,8}\*|(?i:yyyymmdd))\Z"
)
_LONGEST_SHARD = len("_20260131*")


def quotes(platform: str, name: str) -> Iterator[str]:
    """Proposes the name without quotes, without spaces around its parts, and with `/` for `%2F` or back."""
    if not _QUOTE_SPACE_OR_SLASH.search(name):
        return
    yield unquote(name)
    if " " in name and platform not in PATH_PLATFORMS:
        yield ".".join(part.strip(" ") for part in name.split("."))
    if (
        platform in NAME_PARTS and "://" not in name
    ):  # a slash is no separator there, and some tools escape it
        yield name.replace("/", "%2F")
        yield name.replace("%2F", "/").replace("%2f", "/")
    parts = quoted_parts(name)
    # Connectors write a table `a.b` bare. With its database and schema given, its dot misleads no one.
    is_full_name = len(parts) >= 3 and not any("." in part for part in parts[:-1])
    if is_full_name or (platform == "bigquery" and not any(part[0] in '"[' for part in parts)):
        yield ".".join(map(bare, parts))


def paths(platform: str, name: str) -> Iterator[str]:
    normal = locate(platform, name).name
    if normal != name:
        yield normalize(name)  # for a catalog that holds the URL itself
        yield normal
    if platform in PATH_PLATFORMS and "/" in normal:  # DataHub's make_s3_urn writes f.csv as f_csv
        yield _FLATTENED_EXTENSION.sub(r".\1", normal)


def partitions(platform: str, name: str) -> Iterator[str]:
    if platform == "bigquery":
        yield _DECORATOR.sub("", name)
    if platform not in PATH_PLATFORMS:
        return
    path = name.rstrip("/")
    segments, dates = path.split("/"), _DATE_FOLDERS.search(path)
    date_folders = range(0)
    if dates:
        date_folders = range(path.count("/", 0, dates.start()) + 1, path.count("/", 0, dates.end()) + 1)

    def is_partition(at: int) -> bool:
        return at in date_folders or bool(_PARTITION.match(segments[at]))

    end = len(segments) - 1
    if end > 1 and not is_partition(end) and _DATA_FILE.match(segments[end]) and is_partition(end - 1):
        yield "/".join(segments[:end])
        end -= 1
    for at in range(end, max(end - MAX_PARTITION_DEPTH, 0), -1):
        if not is_partition(at):
            return
        yield "/".join(segments[:at])


def shards(platform: str, name: str) -> Iterator[str]:
    if shard := _SHARD.search(name, len(name) - _LONGEST_SHARD):
        base = name[: shard.start()]
        if base.endswith("."):  # shards named by their date alone take the name of their dataset
            base += base.split(".")[-2]
        yield base
        yield f"{base}_yyyymmdd"


class NameRule(NamedTuple):
    """A rule that proposes other names for a dataset."""

    propose: Callable[[str, str], Iterator[str]]
    """Takes the platform and the name. An empty or unchanged name that it yields is passed over."""
    widens: bool = False
    """Whether it proposes the whole that the reference is a part of, rather than another spelling."""
    needs: str | None = None
    """A facet that the dataset must have."""


NAME_RULES = {
    "quotes": NameRule(quotes),
    "paths": NameRule(paths),
    "partitions": NameRule(partitions, widens=True),
    "shards": NameRule(shards, widens=True, needs="shard_set"),
}
"""In the order in which they apply: each to the name, and to all that those before it proposed."""

RULES = (*NAME_RULES, "case", "twins", "column_spelling", "qualified_columns")
"""What `heal.rules` may hold."""

STUB, CARRIED, RETIRED = "stub", "carried", "retired"
"""In a label: the reference left a merged stub; the edge was carried over from one; it was soft-deleted."""

RENAME, ALWAYS = "rename", "always"
"""In a label: `heal.renames` sent the reference on; a rewrite or a pin with `always: true` did."""

MERGING = frozenset({STUB, RENAME, ALWAYS})
"""With one of these, all references leave a dataset, and its lineage is carried over to their new one."""

CHANGING_THE_TABLE = frozenset({"pin", "expression", "rewrite", "partitions", "shards", RENAME})
"""These can turn one table's name into another's. The other rules only correct how a name is spelled."""

_LABEL_ORDER = ("pin", "expression", "rewrite", *RULES, ALWAYS, STUB, RENAME, CARRIED, RETIRED)


@cache
def label(rules: tuple[str, ...]) -> str:
    """Names rules that worked together, such as `quotes+case`. The order is fixed, so labels are few."""
    return "+".join(rule for rule in _LABEL_ORDER if rule in rules)


def rules_in(text: str | None) -> tuple[str, ...]:
    """The rules of a label that was read back from the ledger or the audit."""
    return tuple(text.split("+")) if text else ()
