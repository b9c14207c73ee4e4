"""How likely a change is to join two tables that only share a name, as far as the names tell."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache

from streamheal.analysis.matching.changes import DEFAULT_SCHEMAS, TEMPORARY, Change
from streamheal.names import platforms

_WORD = re.compile(r"[^\W\d_]+|\d+")
_NOT_LIVE = re.compile(r"dev|test|qa|uat|sit|(pre|non)(prod)?|sandbox|scratch|backups?|bak|bkp|clone")
_STAGING = re.compile(r"stg|stag(e|ing)")
_COPY = re.compile(
    r"legacy|archived?|old|new|copy|replica|mirror|snap(shots?)?|hist(ory)?|audit|logs?"
    rf"|te?mp|raw|landing|dlq|retry|v|{_NOT_LIVE.pattern}|{_STAGING.pattern}"
)
_REGION_OR_NUMBER = re.compile(
    r"\d+|[a-z]{1,2}|(north|south)?(east|west)|north|south|central|emea|apac|amer|latam|europe|asia|usa"
    r"|blue|green|primary|secondary"
)
_GENERIC_WORDS = frozenset(
    {"prod", "prd", "production", "main", "default", "db", "database", "wh", "dw", "dwh", "warehouse"}
    | {"instance", "cluster", "server"}
)
"""They tell no two systems apart."""
_PLACEHOLDERS = frozenset({".", "none.", "null.", "unknown."})
"""What a tool writes for a part that it does not know, as in `erp..orders`."""


class Risk(IntEnum):
    """How easily a change joins two tables that only share a name."""

    SPELLING = 0
    """Both names are known to be of one table."""
    USUAL = 1
    """A mistake that recipes often make."""
    HIGH = 2
    """It may be a mistake, and may be a second copy of the tables."""
    PERSON = 3
    """Names alone can never tell."""
    NEVER = 4


@lru_cache(100_000)
def risk_of(change: Change, kept: int, *, is_ingested: bool) -> Risk:
    """The change leaves `kept` parts before the table's name as they are.

    `is_ingested` says whether a described table has the first part that the writer gave.
    """
    platform, name = _platform_risk(change), _name_risk(change, kept, is_ingested)
    if platform is Risk.PERSON and name > Risk.USUAL:
        return Risk.NEVER
    return max(platform, name, _env_risk(change), _suffix_risk(change))


def leads_out_of_production(change: Change, *, is_instance: bool) -> bool:
    """Whether the part that it adds names a copy for tests, so that the writer may mean a live one."""
    added = [part for part in change.to_head if part not in change.head]
    if change.to_env != "PROD" or (change.to_platform == "redshift" and added == ["dev."]):
        return False  # `dev` is Redshift's default database
    words = _WORD.findall(" ".join(added))
    # A database named `staging` is as often a step of the live pipeline.
    return any(_NOT_LIVE.fullmatch(word) or (is_instance and _STAGING.fullmatch(word)) for word in words)


def _platform_risk(change: Change) -> Risk:
    both = change.platform, change.to_platform
    if platforms.are_one_product(*both):
        return Risk.SPELLING
    if not all(map(platforms.holds_tables, both)):
        return Risk.NEVER
    return Risk.USUAL if platforms.may_be_one_system(*both) else Risk.PERSON


def _env_risk(change: Change) -> Risk:
    if change.env == change.to_env:
        return Risk.SPELLING
    return Risk.HIGH if change.env == "PROD" else Risk.USUAL


def _name_risk(change: Change, kept: int, is_ingested: bool) -> Risk:
    if change.head == change.to_head:
        return Risk.SPELLING
    if any(part.endswith("/") for part in (*change.head, *change.to_head)):
        return Risk.NEVER  # another bucket or folder holds other files
    old = [part for part in change.head if part not in change.to_head and part not in _PLACEHOLDERS]
    new = [part for part in change.to_head if part not in change.head]
    old_words, new_words = _WORD.findall(" ".join(old)), _WORD.findall(" ".join(new))
    # The dots in a topic's name are no levels, so only one part can be an instance.
    if platforms.known_platform(change.platform).kind is platforms.PlatformKind.TOPICS and (
        len(old) > 1 or len(new) > 1 or _names_a_copy(new_words)
    ):
        return Risk.PERSON
    if change.platform != change.to_platform and any(
        platforms.known_platform(word).parts and not platforms.may_be_one_system(word, change.to_platform)
        for word in old_words
    ):
        return Risk.PERSON  # such as Trino's catalog `postgres`, whose tables are in no metastore
    if change.adds or (new and not old) or old_words == new_words != []:
        return Risk.USUAL
    if _names_a_copy(set(old_words) - set(new_words)):
        return Risk.HIGH if change.drops and kept else Risk.PERSON
    if change.drops:
        return Risk.USUAL if kept or DEFAULT_SCHEMAS.issuperset(old) else Risk.HIGH
    if change.head[-1:] == change.to_head[-2:-1]:  # it lacks the schema too
        return Risk.HIGH
    if not kept:
        return Risk.HIGH if DEFAULT_SCHEMAS.issuperset(old) else Risk.PERSON
    return _risk_of_replacing(change, set(old_words), set(new_words), kept, is_ingested)


def _risk_of_replacing(change: Change, old: set[str], new: set[str], kept: int, is_ingested: bool) -> Risk:
    """`old` and `new` are the words of two instances, or of two databases."""
    is_instance = platforms.is_full_name(change.to_platform, kept + 1)
    generic = _GENERIC_WORDS | {change.platform, change.to_platform}
    only_old, only_new = old - new - generic, new - old - generic
    if _names_a_copy(only_new) or (_has_region(only_old) and _has_region(only_new)):
        return Risk.PERSON
    if is_instance and is_ingested:  # a recipe that gives one instance to all databases of a platform
        return Risk.HIGH
    if not is_instance and _has_region(only_old):
        return Risk.PERSON
    # As `acme-berlin` and `acme-paris` are, or `dw_retail` and `dw`.
    are_two_of_a_kind = bool(old & new) and bool(only_old or (only_new and old - generic))
    return Risk.PERSON if are_two_of_a_kind else Risk.USUAL if is_instance else Risk.HIGH


def _suffix_risk(change: Change) -> Risk:
    if not change.suffix or TEMPORARY.search(f"_{change.suffix}"):
        return Risk.SPELLING
    words = set(_WORD.findall(change.suffix)) - {"tmp", "temp"}
    # People name a table that is made from `orders` `orders_daily`. Tools add `__x`, `$x` or `@x`.
    is_of_a_tool = change.suffix.startswith(("__", "$", "@"))
    if (words and not is_of_a_tool) or any(map(str.isdigit, words)) or _names_a_copy(words):
        return Risk.PERSON
    return Risk.HIGH


def _names_a_copy(words: Iterable[str]) -> bool:
    return any(map(_COPY.fullmatch, words))


def _has_region(words: Iterable[str]) -> bool:
    return any(map(_REGION_OR_NUMBER.fullmatch, words))
