"""What the words in a name suggest about the system that it names."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[^\W\d_]+|\d+")

NOT_LIVE = re.compile(
    r"dev(elop(ment)?)?|test|qa|uat|sit|(pre|non)(prod)?|sandbox|scratch|backups?|bak|bkp|clone"
)
STAGING = re.compile(r"stg|stag(e|ing)")
"""These name a copy for tests as often as they name a step of the live pipeline."""
SECOND_SYSTEM = re.compile(r"legacy|archived?|old|copy|replica|mirror")
"""As a platform instance, these name a second system with the same tables."""
COPY = re.compile(
    rf"{SECOND_SYSTEM.pattern}|new|snap(shots?)?|hist(ory)?|audit|logs?"
    rf"|te?mp|raw|landing|dlq|retry|v|{NOT_LIVE.pattern}|{STAGING.pattern}"
)
REGION_OR_NUMBER = re.compile(
    r"\d+|[a-z]{1,2}|(north|south)?(east|west)|north|south|central|emea|apac|amer|latam|europe|asia|usa"
    r"|blue|green|primary|secondary"
)
ALIAS = re.compile(r"alias|billing|quota|compute|quer(y|ies)|jobs|(data)?catalog")
"""These name something through which tables are reached, and that holds none."""
GENERIC = frozenset(
    {"prod", "prd", "production", "main", "default", "db", "database", "wh", "dw", "dwh", "warehouse"}
    | {"instance", "cluster", "server"}
)
"""These tell no two systems apart."""


def words_in(*texts: str) -> list[str]:
    """The runs of letters and the runs of digits, in lower case."""
    return _WORD.findall(" ".join(texts).lower())


def first_of(kind: re.Pattern[str], words: Iterable[str]) -> str | None:
    """The first in the alphabet of the words that are of this kind."""
    return min(filter(kind.fullmatch, words), default=None)
